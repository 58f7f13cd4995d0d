//! Accesses through generic pointers, each traced back to where its pointer came from.
//!
//! A function is traced once for each combination of origins that it is called with, as a driver
//! that inlines it would see it.

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::cures::Cause;
use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{AccessKind, Excuse, GenericAccess, SortedMap};
use spirv::{Op, StorageClass};

use crate::frame::Frame;
use crate::module::Module;
use crate::origin::{self, derive};
use crate::pointers;
use crate::words::{Id, Instruction};

/// Beyond this many combinations, a function's arguments count as unknown. It keeps time linear.
const MAX_CONTEXTS: usize = 64;
const MAX_CALL_DEPTH: usize = 256;

/// What all entry points of a module share.
pub(crate) struct Tracer<'a> {
    module: &'a Module<'a>,
    /// `None` if the module has no generic pointers.
    globals: Option<SortedMap<Id, Origins>>,
    cure: &'static str,
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(module: &'a Module<'a>, cure: &'static str) -> Self {
        let is_generic =
            |ty: &Instruction<'_>| module.storage_class(ty.id) == Some(StorageClass::Generic);
        let globals = module.globals().iter().any(is_generic).then(|| {
            let mut known = SortedMap::new();
            for global in module.globals().iter().filter(|global| global.ty != 0) {
                let origin = derive(module, global, |id| {
                    known.get(&id).copied().unwrap_or(Origins::UNKNOWN)
                });
                known.insert(global.id, origin);
            }
            known
        });
        Self { module, globals, cure }
    }

    /// The generic accesses that an entry point reaches.
    pub(crate) fn sites(&self, entry: Id) -> Result<Vec<GenericAccess>, Malformed> {
        let Some(globals) = &self.globals else { return Ok(Vec::new()) };
        let module = self.module;
        let parameters: Vec<_> = module.parameters(entry).collect();
        let arguments = parameters.iter().enumerate();
        let arguments: Vec<_> =
            arguments.map(|(at, it)| origin::of_argument(module, at, it)).collect();
        let mut trace = Trace {
            module,
            globals,
            returns: SortedMap::new(),
            fields: SortedMap::new(),
            escaped: Origins::NONE,
            accesses: SortedMap::new(),
        };
        trace.call(entry, arguments.clone(), 0)?;
        if trace.escaped != Origins::NONE {
            // The loads that came before the store have yet to see it.
            trace.returns.clear();
            trace.call(entry, arguments, 0)?;
        }

        // A struct by value arrives as a pointer to the kernel's own copy.
        let is_struct =
            |at: usize| module.storage_class(parameters[at].ty) == Some(StorageClass::Function);
        let mut counts = SortedMap::new();
        for ((at, kind), (verdict, origins)) in trace.accesses {
            let argument =
                origins.argument(is_struct).filter(|_| verdict != Ok(Excuse::NoArgument));
            *counts.entry((module.location(at), argument, kind, verdict)).or_insert(0) += 1;
        }
        let sites = counts.into_iter().map(|((location, argument, kind, verdict), count)| {
            let cure = verdict.err().map(|cause| cause.cure(self.cure));
            GenericAccess { kind, count, location, argument, excuse: verdict.ok(), cure }
        });
        Ok(sites.collect())
    }
}

/// Every cause is greater than every excuse, so the maximum of two is the one to report.
type AccessVerdict = Result<Excuse, Cause>;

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

/// A struct type, and the indices that select one of its members.
type Field<'a> = (Id, &'a [Id]);

/// The state of one entry point.
struct Trace<'a> {
    module: &'a Module<'a>,
    globals: &'a SortedMap<Id, Origins>,
    /// By function and the origins of its arguments.
    returns: SortedMap<Id, SortedMap<Vec<Origins>, Origins>>,
    /// The arguments that were stored in each field. They tell a lambda's captures apart.
    fields: SortedMap<Field<'a>, Origins>,
    /// Part of every value that is read from memory.
    escaped: Origins,
    /// By the index of the instruction, the worst verdict of any call, and the origins behind it.
    accesses: SortedMap<(usize, AccessKind), (AccessVerdict, Origins)>,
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
                let arguments: Vec<_> =
                    instruction.operands_from(1).iter().map(|&id| frame.get(id)).collect();
                for callee in self.module.address_taken_functions() {
                    self.call(callee, arguments.clone(), depth + 1)?;
                }
                Origins::UNKNOWN
            }
            Some(Op::FunctionCall) => {
                let arguments = instruction.operands_from(1).iter().map(|&id| frame.get(id));
                self.call(first, arguments.collect(), depth + 1)?
            }
            _ => derive(self.module, instruction, |id| frame.get(id)),
        };
        frame
            .grow(instruction.id, origin::typed(origin, self.module.storage_class(instruction.ty)));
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
        let address = frame.get(pointer);
        let stored = self.field(pointer).and_then(|field| self.fields.get(&field));
        let blamed =
            stored.filter(|_| address.is_own()).map_or(address, |it| address.blamed_on(*it));
        blamed.loaded() | self.escaped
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
        is_member.then(|| (ty, chain.operands_from(1)))
    }

    fn record(&mut self, frame: &Frame<'_>, function: Id) {
        let module = self.module;
        for at in module.function(function) {
            for (kind, pointer) in pointers::accesses(module, &module.instructions[at]) {
                if module.storage_class(module.get(pointer).ty) == Some(StorageClass::Generic) {
                    let origins = frame.get(pointer);
                    let found = (verdict(origins), origins);
                    let worst = self.accesses.entry((at, kind)).or_insert(found);
                    *worst = found.max(*worst);
                }
            }
        }
    }
}
