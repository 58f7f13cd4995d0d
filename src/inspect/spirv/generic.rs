//! Accesses through generic pointers, each traced back to where its pointer came from.
//!
//! A function is traced once for each combination of origins that it is called with, as a driver
//! that inlines it would see it.

use std::collections::BTreeMap;

use spirv::{Op, StorageClass};

use super::frame::Frame;
use super::module::Module;
use super::origin::{Origin, Verdict};
use super::pointers;
use super::words::{Id, Instruction};
use crate::inspect::{Malformed, cures};
use crate::model::{AccessKind, GenericAccess};

/// Beyond this many combinations, a function's arguments count as unknown. It keeps time linear.
const MAX_CONTEXTS: usize = 64;
const MAX_CALL_DEPTH: usize = 256;

/// What all entry points of a module share.
pub(super) struct Tracer<'a> {
    module: &'a Module<'a>,
    /// `None` if the module has no generic pointers.
    globals: Option<BTreeMap<Id, Origin>>,
    cure: &'static str,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(module: &'a Module<'a>, cure: &'static str) -> Self {
        let is_generic =
            |ty: &Instruction<'_>| module.storage_class(ty.id) == Some(StorageClass::Generic);
        let globals = module.globals().iter().any(is_generic).then(|| {
            let mut known = BTreeMap::new();
            for global in module.globals().iter().filter(|global| global.ty != 0) {
                let origin =
                    derive(module, global, |id| known.get(&id).copied().unwrap_or_default());
                known.insert(global.id, origin);
            }
            known
        });
        Self { module, globals, cure }
    }

    /// The generic accesses that an entry point reaches.
    pub(super) fn sites(&self, entry: Id) -> Result<Vec<GenericAccess>, Malformed> {
        let Some(globals) = &self.globals else { return Ok(Vec::new()) };
        let module = self.module;
        let mut trace =
            Trace { module, globals, returns: BTreeMap::new(), accesses: BTreeMap::new() };
        let arguments = (0..).zip(module.parameters(entry));
        let arguments =
            arguments.map(|(at, it)| Origin::of_argument(at, module.storage_class(it.ty)));
        trace.call(entry, arguments.collect(), 0)?;

        let mut counts = BTreeMap::new();
        for ((at, kind), (verdict, argument)) in trace.accesses {
            let argument = argument.filter(|_| verdict != Verdict::NoArgument);
            *counts.entry((module.location(at), argument, kind, verdict)).or_insert(0) += 1;
        }
        let sites = counts.into_iter().map(|((location, argument, kind, verdict), count)| {
            let cure = self.cure(verdict).map(String::from);
            GenericAccess { kind, count, location, argument, excuse: verdict.excuse(), cure }
        });
        Ok(sites.collect())
    }

    const fn cure(&self, verdict: Verdict) -> Option<&'static str> {
        match verdict {
            Verdict::NoArgument | Verdict::Inferred => None,
            Verdict::Mixed => Some(cures::MIXED),
            Verdict::Opaque => Some(self.cure),
        }
    }
}

/// The origin of a result that depends on its operands alone.
fn derive(module: &Module<'_>, instruction: &Instruction<'_>, of: impl Fn(Id) -> Origin) -> Origin {
    let class = module.storage_class(instruction.ty);
    let carried = pointers::carried(instruction).iter().map(|&id| of(id));
    let origin = match instruction.op {
        Some(Op::Variable | Op::UntypedVariableKHR) => Some(Origin::of_variable(class)),
        Some(Op::ConstantNull | Op::Undef) => Some(Origin::NOTHING),
        Some(Op::ConvertUToPtr) => carried.map(Origin::made_pointer).next(),
        Some(Op::IAdd | Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor) => {
            carried.reduce(Origin::offset)
        }
        _ => carried.reduce(Origin::join),
    };
    origin.unwrap_or(Origin::UNKNOWN).typed(class)
}

/// The state of one entry point.
struct Trace<'a> {
    module: &'a Module<'a>,
    globals: &'a BTreeMap<Id, Origin>,
    /// By function and the origins of its arguments.
    returns: BTreeMap<Id, BTreeMap<Vec<Origin>, Origin>>,
    /// By the index of the instruction, the worst verdict of any call, and its argument.
    accesses: BTreeMap<(usize, AccessKind), (Verdict, Option<u32>)>,
}

impl Trace<'_> {
    fn call(
        &mut self,
        function: Id,
        mut arguments: Vec<Origin>,
        depth: usize,
    ) -> Result<Origin, Malformed> {
        if depth > MAX_CALL_DEPTH {
            return Err(Malformed(format!("calls nest more than {MAX_CALL_DEPTH} deep")));
        }
        let contexts = self.returns.entry(function).or_default();
        if contexts.len() >= MAX_CONTEXTS && !contexts.contains_key(&arguments) {
            arguments.fill(Origin::UNKNOWN);
        }
        if let Some(&known) = contexts.get(&arguments) {
            return Ok(known);
        }
        // What a recursive call gets.
        contexts.insert(arguments.clone(), Origin::UNKNOWN);

        let mut frame = Frame::new(self.module, self.globals, function, &arguments);
        while frame.needs_pass() {
            for instruction in self.module.body(function) {
                self.step(&mut frame, instruction, depth)?;
            }
        }
        self.record(&frame, function);
        let returned = frame.returned.unwrap_or(Origin::UNKNOWN);
        self.returns.entry(function).or_default().insert(arguments, returned);
        Ok(returned)
    }

    fn step(
        &mut self,
        frame: &mut Frame<'_>,
        instruction: &Instruction<'_>,
        depth: usize,
    ) -> Result<(), Malformed> {
        let (first, second) = (instruction.operand(0), instruction.operand(1));
        let origin = match instruction.op {
            Some(Op::Function | Op::FunctionParameter) => return Ok(()),
            Some(Op::Variable) if frame.is_plain(instruction.id) => {
                frame.grow(instruction.id, frame.get(second));
                return Ok(());
            }
            Some(Op::Store | Op::CopyMemory | Op::CopyMemorySized) => {
                frame.store(first, frame.get(second));
                return Ok(());
            }
            Some(Op::ReturnValue) => {
                frame.returned = Some(frame.get(first).join(frame.returned.unwrap_or_default()));
                return Ok(());
            }
            _ if instruction.id == 0 => return Ok(()),
            Some(Op::Load) => frame.load(first),
            Some(Op::FunctionCall) => {
                let arguments = instruction.operands_from(1).iter().map(|&id| frame.get(id));
                self.call(first, arguments.collect(), depth + 1)?
            }
            _ => derive(self.module, instruction, |id| frame.get(id)),
        };
        frame.grow(instruction.id, origin.typed(self.module.storage_class(instruction.ty)));
        Ok(())
    }

    fn record(&mut self, frame: &Frame<'_>, function: Id) {
        let module = self.module;
        for at in module.function(function) {
            for (kind, pointer) in pointers::accesses(module, &module.instructions[at]) {
                if module.storage_class(module.get(pointer).ty) == Some(StorageClass::Generic) {
                    let origin = frame.get(pointer);
                    let found = (origin.verdict(), origin.argument);
                    let worst = self.accesses.entry((at, kind)).or_insert(found);
                    *worst = found.max(*worst);
                }
            }
        }
    }
}
