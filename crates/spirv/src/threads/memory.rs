//! Lowers variables, addresses, loads and stores.

use kernelsmith_model::AccessKind;
use kernelsmith_threads::code::{self, Operand, Statement};
use spirv::{Decoration, Op, StorageClass};

use super::{Lowerer, builtins};
use crate::instruction::Instruction;
use crate::pointers;
use crate::words::Id;

/// How many instructions naga puts between the load and the barriers of `workgroupUniformLoad`, at most.
const UNIFORM_LOAD_SPAN: usize = 48;
/// How many access chains may lead from a variable to a pointer into it.
const MAX_CHAIN: usize = 16;

impl Lowerer<'_> {
    /// Returns whether the instruction is one of this file's.
    pub(super) fn add_memory(&mut self, at: usize, instruction: &Instruction<'_>) -> bool {
        let Some(op) = instruction.op else { return false };
        let is_atomic =
            || matches!(pointers::accesses(self.module, instruction), [(AccessKind::Atomic, _)]);
        match op {
            Op::Variable | Op::UntypedVariableKHR => self.declare(instruction),
            Op::Load | Op::AtomicLoad
                if self.is_webgpu && self.is_writable(instruction.operand(0)) =>
            {
                if self.is_between_barriers(at) {
                    self.add_load(instruction);
                } else {
                    self.set_all(instruction.id, code::Op::Varying);
                }
            }
            Op::Load | Op::AtomicLoad => self.add_load(instruction),
            Op::Store => {
                let operands = self.read(instruction.operand(1));
                self.store(
                    instruction.operand(0),
                    self.module.get(instruction.operand(1)).ty,
                    &operands,
                );
            }
            Op::CopyMemory | Op::CopyMemorySized => self.add_copy(instruction),
            Op::AccessChain | Op::InBoundsAccessChain => self.add_chain(instruction, false),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.add_chain(instruction, true),
            _ if is_atomic() => self.set_all(instruction.id, code::Op::Varying),
            _ => return false,
        }
        true
    }

    /// Makes the memory of a variable that each invocation has for itself.
    pub(super) fn declare(&mut self, variable: &Instruction<'_>) {
        self.set_all(variable.id, code::Op::Private);
        let ty = self.module.pointee(variable);
        let mut initial = Vec::new();
        if builtins::is_input(self.module, variable) {
            for component in 0..self.scalars(ty).len() {
                initial.push(self.input(variable.id, component));
            }
        } else if variable.is(Op::Variable) && variable.operand(1) != 0 {
            initial = self.read(variable.operand(1));
        } else {
            return;
        }
        self.store(variable.id, ty, &initial);
    }

    fn add_load(&mut self, load: &Instruction<'_>) {
        let operands = self.load(load.operand(0), load.ty);
        self.set(load.id, &operands);
    }

    fn load(&mut self, pointer: Id, ty: Id) -> Vec<Operand> {
        let start = self.read_whole(pointer);
        let mut operands = Vec::new();
        for scalar in self.scalars(ty) {
            let address = self.code.offset(start, scalar.offset.into());
            operands.push(self.code.compute(
                code::Op::Load { bytes: scalar.bytes },
                64,
                &[address],
            ));
        }
        operands
    }

    fn store(&mut self, pointer: Id, ty: Id, operands: &[Operand]) {
        let start = self.read_whole(pointer);
        for (scalar, &value) in self.scalars(ty).iter().zip(operands) {
            let address = self.code.offset(start, scalar.offset.into());
            self.code.push(Statement::Store { address, bytes: scalar.bytes, value });
        }
    }

    fn add_copy(&mut self, copy: &Instruction<'_>) {
        let [to, from] = [copy.operand(0), copy.operand(1)];
        if copy.is(Op::CopyMemory) {
            let ty = self.module.pointee(&self.module.get(from));
            let operands = self.load(from, ty);
            return self.store(to, ty, &operands);
        }
        let bytes = self.values.count(copy.operand(2)).unwrap_or(u32::MAX);
        let source = self.read_whole(from);
        let value = self.code.compute(code::Op::Load { bytes }, 64, &[source]);
        let address = self.read_whole(to);
        self.code.push(Statement::Store { address, bytes, value });
    }

    /// With `steps_first`, the first index steps over whole objects.
    fn add_chain(&mut self, chain: &Instruction<'_>, mut steps_first: bool) {
        let mut address = self.read_whole(chain.operand(0));
        let mut ty = self.module.pointee(&self.module.get(chain.operand(0)));
        for &id in chain.operands_from(1) {
            let index = self.read_whole(id);
            if std::mem::take(&mut steps_first) {
                address = self.code.element(address, index, self.stride(ty).into());
            } else if self.module.get(ty).is(Op::TypeStruct) {
                let Some(member) = self.values.count(id).and_then(|index| self.part(ty, index))
                else {
                    break;
                };
                address = self.code.offset(address, member.offset.into());
                ty = member.ty;
            } else {
                ty = self.module.get(ty).operand(0);
                address = self.code.element(address, index, self.stride(ty).into());
            }
        }
        self.set(chain.id, &[address]);
    }

    /// WGSL takes whatever is read from memory that a shader can write to differ between invocations.
    fn is_writable(&self, pointer: Id) -> bool {
        let module = self.module;
        let mut root = module.get(pointer);
        for _ in 0..MAX_CHAIN {
            if root.op.is_some_and(pointers::is_access_chain) {
                root = module.get(root.operand(0));
            }
        }
        match module.storage_class(root.ty) {
            Some(StorageClass::Workgroup) => true,
            Some(StorageClass::StorageBuffer) => {
                module.decoration(root.id, Decoration::NonWritable).is_none()
            }
            _ => false,
        }
    }

    /// Whether the load at an index is as `workgroupUniformLoad` makes it.
    fn is_between_barriers(&self, at: usize) -> bool {
        let (before, after) = self.module.instructions.split_at(at);
        let has_effect =
            |op| matches!(op, Op::ControlBarrier | Op::Store | Op::FunctionCall | Op::Function);
        let is_plain = |op| {
            matches!(op, Op::Line | Op::NoLine | Op::Branch | Op::Label | Op::Phi | Op::CopyLogical)
        };
        let previous =
            before.iter().rev().take(UNIFORM_LOAD_SPAN).find(|it| it.op.is_some_and(has_effect));
        let next =
            after[1..].iter().take(UNIFORM_LOAD_SPAN).find(|it| !it.op.is_some_and(is_plain));
        previous.is_some_and(|it| it.is(Op::ControlBarrier))
            && next.is_some_and(|it| it.is(Op::ControlBarrier))
    }
}
