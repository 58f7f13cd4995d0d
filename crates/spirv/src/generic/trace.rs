//! Follows one entry point through its calls, and finds the origins behind each generic access.

use std::collections::HashMap;

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::cures::Cause;
use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{AccessKind, Excuse, SortedMap, sorted};
use spirv::{Op, StorageClass};

use super::frame::Frame;
use super::origin;
use crate::instruction::Instruction;
use crate::module::Module;
use crate::pointers;
use crate::table::IdTable;
use crate::words::Id;

/// Beyond this many combinations, a function's arguments count as unknown. It keeps time linear.
const MAX_CONTEXTS: usize = 64;
const MAX_CALL_DEPTH: usize = 256;

/// Every cause is greater than every excuse, so the maximum of two is the one to report.
pub(super) type AccessVerdict = Result<Excuse, Cause>;

fn verdict(origins: Origins) -> AccessVerdict {
    if origins.is_own() || origins == Origins::NULL {
        Ok(Excuse::NoArgument)
    } else if origins.is_global() {
        Ok(Excuse::Inferred)
    } else if origins.is_address() {
        Err(Cause::EitherSpace)
    } else {
        Err(Cause::of(origins))
    }
}

/// An access through a generic pointer, in one call of its function. Of those of one instruction
/// and kind, the worst sorts last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Access {
    /// The index of the instruction.
    pub at: usize,
    pub kind: AccessKind,
    pub verdict: AccessVerdict,
    pub origins: Origins,
}

/// Each generic access that `entry` reaches, with the worst verdict of any call.
pub(super) fn accesses<'a>(
    module: &'a Module<'a>,
    globals: &'a IdTable<'a, Origins>,
    entry: Id,
) -> Result<Vec<Access>, Malformed> {
    let mut arguments = Vec::new();
    for parameter in module.parameters(entry) {
        arguments.push(origin::of_argument(module, arguments.len(), parameter));
    }
    let mut trace = Trace {
        module,
        globals,
        returns: HashMap::new(),
        fields: HashMap::new(),
        escaped: Origins::NONE,
        accesses: Vec::new(),
    };
    trace.call(entry, arguments.clone(), 0)?;
    if trace.escaped != Origins::NONE {
        // The loads that came before the store have yet to see it.
        trace.returns.clear();
        trace.call(entry, arguments, 0)?;
    }

    sorted::sort(&mut trace.accesses);
    let mut worst = Vec::new();
    for calls in trace.accesses.chunk_by(|a, b| a.at == b.at && a.kind == b.kind) {
        worst.push(calls[calls.len() - 1]);
    }
    Ok(worst)
}

/// A struct type, and the indices that select one of its members.
type Field<'a> = (Id, &'a [Id]);

/// The state of one entry point.
struct Trace<'a> {
    module: &'a Module<'a>,
    globals: &'a IdTable<'a, Origins>,
    /// By function and the origins of its arguments.
    returns: HashMap<Id, SortedMap<Vec<Origins>, Origins>>,
    /// The arguments that were stored in each field. They tell a lambda's captures apart.
    fields: HashMap<Field<'a>, Origins>,
    /// Part of every value that is read from memory.
    escaped: Origins,
    accesses: Vec<Access>,
}

impl<'a> Trace<'a> {
    fn call(
        &mut self,
        function: Id,
        mut arguments: Vec<Origins>,
        depth: usize,
    ) -> Result<Origins, Malformed> {
        if depth > MAX_CALL_DEPTH {
            return Err(Malformed(format!("calls nest more than {MAX_CALL_DEPTH} deep")));
        }
        let contexts = self.returns.entry(function).or_default();
        if contexts.len() >= MAX_CONTEXTS && !contexts.contains_key(&arguments) {
            arguments.fill(Origins::UNKNOWN);
        }
        if let Some(&known) = contexts.get(&arguments) {
            return Ok(known);
        }
        // What a recursive call gets.
        contexts.insert(arguments.clone(), Origins::UNKNOWN);

        let mut frame = Frame::new(self.module, self.globals, function, &arguments);
        while frame.needs_pass() {
            for instruction in self.module.body(function) {
                self.step(&mut frame, instruction, depth)?;
            }
        }
        self.record(&frame, function);
        let returned = frame.returned.unwrap_or(Origins::UNKNOWN);
        self.returns.entry(function).or_default().insert(arguments, returned);
        Ok(returned)
    }

    fn step(
        &mut self,
        frame: &mut Frame<'_>,
        instruction: &Instruction<'_>,
        depth: usize,
    ) -> Result<(), Malformed> {
        let first = instruction.operand(0);
        let second = instruction.operand(1);
        let origin = match instruction.op {
            Some(Op::Function | Op::FunctionParameter) => return Ok(()),
            Some(Op::Variable) if frame.is_plain(instruction.id) => {
                if second != 0 {
                    frame.grow(instruction.id, frame.get(second));
                }
                return Ok(());
            }
            Some(Op::Store | Op::CopyMemory | Op::CopyMemorySized) => {
                self.store(frame, first, second);
                return Ok(());
            }
            Some(Op::ReturnValue) => {
                frame.returned = Some(frame.get(first) | frame.returned.unwrap_or_default());
                return Ok(());
            }
            _ if instruction.id == 0 => return Ok(()),
            Some(Op::Load) => frame.load(first).unwrap_or_else(|| self.load(frame, first)),
            Some(Op::FunctionPointerCallINTEL) => {
                let arguments = arguments_of(frame, instruction);
                for callee in self.module.address_taken_functions() {
                    self.call(callee, arguments.clone(), depth + 1)?;
                }
                Origins::UNKNOWN
            }
            Some(Op::FunctionCall) => {
                self.call(first, arguments_of(frame, instruction), depth + 1)?
            }
            _ => origin::derive(self.module, instruction, &|id| frame.get(id)),
        };
        let class = self.module.storage_class(instruction.ty);
        frame.grow(instruction.id, origin::typed(origin, class));
        Ok(())
    }

    fn store(&mut self, frame: &mut Frame<'_>, pointer: Id, value: Id) {
        let origins = frame.get(value);
        if !frame.is_plain(pointer) {
            self.escaped = self.escaped | origins.distance();
        }
        if let Some(field) = self.field(pointer) {
            let stored = self.fields.entry(field).or_default();
            *stored = *stored | origins.blame();
        }
        frame.store(pointer, origins);
    }

    fn load(&self, frame: &Frame<'_>, pointer: Id) -> Origins {
        let mut address = frame.get(pointer);
        if address.is_own()
            && let Some(field) = self.field(pointer)
            && let Some(&stored) = self.fields.get(&field)
        {
            address = address.blamed_on(stored);
        }
        address.loaded() | self.escaped
    }

    /// The member of a struct that a pointer was taken from.
    fn field(&self, pointer: Id) -> Option<Field<'a>> {
        let mut chain = self.module.get(pointer);
        if matches!(chain.op, Some(Op::Bitcast | Op::PtrCastToGeneric)) {
            chain = self.module.get(chain.operand(0));
        }
        let ty = self.module.pointee(&self.module.get(chain.operand(0)));
        let is_member =
            pointers::is_access_chain(chain.op?) && self.module.get(ty).is(Op::TypeStruct);
        is_member.then_some((ty, chain.operands_from(1)))
    }

    fn record(&mut self, frame: &Frame<'_>, function: Id) {
        let module = self.module;
        for at in module.function(function) {
            let instruction = &module.instructions[at];
            for &(kind, operand) in pointers::accesses(module, instruction) {
                let pointer = instruction.operand(operand);
                if module.storage_class(module.get(pointer).ty) == Some(StorageClass::Generic) {
                    let origins = frame.get(pointer);
                    self.accesses.push(Access { at, kind, verdict: verdict(origins), origins });
                }
            }
        }
    }
}

fn arguments_of(frame: &Frame<'_>, call: &Instruction<'_>) -> Vec<Origins> {
    let mut arguments = Vec::new();
    for &id in call.operands_from(1) {
        arguments.push(frame.get(id));
    }
    arguments
}
