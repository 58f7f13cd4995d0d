//! The size of an entry point's workgroup.

use spirv::{BuiltIn, Decoration, ExecutionMode, Op};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::stage::stage;
use crate::table::IdTable;
use crate::values::Values;
use crate::words::Id;

/// One axis of a workgroup's size.
#[derive(Clone, Copy)]
pub(crate) enum Axis {
    Literal(u32),
    Constant(Id),
}

impl Axis {
    pub(crate) fn size(self, values: &Values<'_>) -> Option<u32> {
        match self {
            Self::Literal(size) => Some(size),
            Self::Constant(id) => values.count(id),
        }
    }

    pub(crate) fn is_specializable(self, module: &Module<'_>) -> bool {
        match self {
            Self::Literal(_) => false,
            Self::Constant(id) => !module.get(id).is(Op::Constant),
        }
    }
}

pub(crate) struct WorkgroupSizes<'a> {
    /// By function, the execution mode that gives its workgroup size.
    modes: IdTable<'a, &'a Instruction<'a>>,
    /// The constant that is the built-in `WorkgroupSize`. It overrules the execution mode.
    built_in: Option<&'a Instruction<'a>>,
}

impl<'a> WorkgroupSizes<'a> {
    pub(crate) fn of(module: &'a Module<'a>) -> Self {
        let mut modes = IdTable::new(module);
        let mut built_in = None;
        for global in module.globals() {
            if sets_local_size(global) {
                modes.set(global.operand(0), global);
            } else if built_in.is_none() && is_built_in_size(module, global) {
                built_in = Some(global);
            }
        }
        Self { modes, built_in }
    }

    /// Empty if the entry point has no workgroup size.
    pub(crate) fn axes(&self, entry: &Instruction<'_>) -> Vec<Axis> {
        let has_workgroups = matches!(&*stage(entry.operand(0)), "compute" | "task" | "mesh");
        let mut axes = Vec::new();
        if has_workgroups && let Some(constant) = self.built_in {
            for &id in constant.operands {
                axes.push(Axis::Constant(id));
            }
        } else if let Some(mode) = self.modes.get(entry.operand(1)) {
            let has_ids = mode.is(Op::ExecutionModeId);
            for &operand in mode.operands_from(2) {
                axes.push(if has_ids { Axis::Constant(operand) } else { Axis::Literal(operand) });
            }
        }
        axes
    }
}

fn sets_local_size(instruction: &Instruction<'_>) -> bool {
    matches!(instruction.op, Some(Op::ExecutionMode | Op::ExecutionModeId))
        && matches!(
            ExecutionMode::from_u32(instruction.operand(1)),
            Some(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId)
        )
}

fn is_built_in_size(module: &Module<'_>, instruction: &Instruction<'_>) -> bool {
    matches!(instruction.op, Some(Op::ConstantComposite | Op::SpecConstantComposite))
        && module.decoration(instruction.id, Decoration::BuiltIn)
            == Some(BuiltIn::WorkgroupSize as u32)
}
