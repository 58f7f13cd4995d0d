//! A module's instructions, indexed by what the other readers ask for.

use std::ops::Range;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Location, SortedMap, SortedSet};
use spirv::{Decoration, NonsemanticShaderDebuginfo100Op, Op, StorageClass};

use crate::words::{Id, Instruction, Words};

/// The specification's limit. It also bounds the table of definitions.
const MAX_ID: Id = 0x3f_ffff;

/// An id, or one member of a struct type.
type Decorated = (Id, Option<u32>);

#[derive(Default)]
pub(crate) struct Module<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub(crate) unknown_opcodes: SortedSet<u32>,
    /// How many instructions come before the first function.
    globals: usize,
    /// By id, the index of its instruction.
    definitions: Vec<Option<usize>>,
    functions: SortedMap<Id, Range<usize>>,
    names: SortedMap<Decorated, usize>,
    /// The first operand of each kind. Only known kinds are kept, and each once, which bounds what a
    /// group can hand to each of its targets.
    decorations: SortedMap<Decorated, SortedMap<Decoration, u32>>,
    /// The indices at which the source line changes, in order.
    line_changes: Vec<usize>,
}

impl<'a> Module<'a> {
    pub(crate) fn index(words: &'a Words) -> Result<Self, Malformed> {
        let mut module = Self::default();
        let mut open_function = None;
        for next in words.instructions() {
            let (opcode, rest) = next?;
            let at = module.instructions.len();
            let instruction = module.split(opcode, rest);
            module.define(instruction.id, at)?;
            module.annotate(instruction, at);
            module.instructions.push(instruction);
            match instruction.op {
                Some(Op::Function) => open_function = Some((instruction.id, at)),
                Some(Op::FunctionEnd) => {
                    module
                        .functions
                        .extend(open_function.take().map(|(id, start)| (id, start..at)));
                }
                _ if open_function.is_none() && module.functions.is_empty() => module.globals += 1,
                _ => {}
            }
        }
        match open_function {
            Some(_) => Err(Malformed::new("the SPIR-V module ends inside a function")),
            None => module.check_calls().map(|()| module),
        }
    }

    /// A call to a missing function is the only sign of a module that was truncated between two
    /// functions. An imported function is still declared, with no blocks.
    fn check_calls(&self) -> Result<(), Malformed> {
        let calls = self.instructions.iter().filter(|it| it.is(Op::FunctionCall));
        match calls.map(|call| call.operand(0)).find(|id| !self.functions.contains_key(id)) {
            Some(id) => {
                Err(Malformed(format!("the SPIR-V module calls %{id}, and has no such function")))
            }
            None => Ok(()),
        }
    }

    /// Finds the result with no grammar, and so for unknown opcodes too: once a type is defined,
    /// it comes first only in instructions that give a result of that type.
    fn split(&mut self, opcode: u32, words: &'a [u32]) -> Instruction<'a> {
        let op = Op::from_u32(opcode);
        if op.is_none() {
            self.unknown_opcodes.insert(opcode);
        }
        match (op, words) {
            (Some(Op::String | Op::ExtInstImport), &[id, ref operands @ ..]) => {
                Instruction { op, ty: 0, id, operands }
            }
            (_, &[id, ref operands @ ..]) if op.is_some_and(is_type) => {
                Instruction { op, ty: 0, id, operands }
            }
            // A constant expression reads just like the instruction that it wraps.
            (Some(Op::SpecConstantOp), &[ty, id, wrapped, ref operands @ ..]) => {
                Instruction { op: Op::from_u32(wrapped), ty, id, operands }
            }
            // The result type of these two may be one that our tables lack.
            (Some(Op::Function | Op::FunctionCall), &[ty, id, ref operands @ ..]) => {
                Instruction { op, ty, id, operands }
            }
            (_, &[ty, id, ref operands @ ..]) if self.get(ty).op.is_some_and(is_type) => {
                Instruction { op, ty, id, operands }
            }
            _ => Instruction { op, ty: 0, id: 0, operands: words },
        }
    }

    fn define(&mut self, id: Id, at: usize) -> Result<(), Malformed> {
        if id > MAX_ID {
            return Err(Malformed(format!("the id {id} is beyond SPIR-V's limit")));
        }
        if id as usize >= self.definitions.len() {
            self.definitions.resize(id as usize + 1, None);
        }
        if id != 0 && self.definitions[id as usize].replace(at).is_some() {
            return Err(Malformed(format!("the id {id} is defined twice")));
        }
        Ok(())
    }

    fn annotate(&mut self, instruction: Instruction<'a>, at: usize) {
        match (instruction.op, instruction.operands) {
            (Some(Op::Name), &[id, ..]) => drop(self.names.insert((id, None), at)),
            (Some(Op::MemberName), &[id, member, ..]) => {
                self.names.insert((id, Some(member)), at);
            }
            (Some(Op::Decorate), &[id, kind, ref rest @ ..]) => {
                self.decorate((id, None), kind, rest);
            }
            (Some(Op::MemberDecorate), &[id, member, kind, ref rest @ ..]) => {
                self.decorate((id, Some(member)), kind, rest);
            }
            (Some(Op::GroupDecorate), &[group, ref targets @ ..]) => {
                let shared = self.decorations.get(&(group, None)).cloned().unwrap_or_default();
                for &id in targets {
                    for (&kind, &operand) in &shared {
                        self.decorate((id, None), kind as u32, &[operand]);
                    }
                }
            }
            (Some(Op::Line | Op::NoLine | Op::FunctionEnd), _) => self.line_changes.push(at),
            _ if self.is_debug_line(&instruction) => self.line_changes.push(at),
            _ => {}
        }
    }

    fn decorate(&mut self, target: Decorated, kind: u32, operands: &[u32]) {
        if let Some(kind) = Decoration::from_u32(kind) {
            let operand = operands.first().copied().unwrap_or(0);
            self.decorations.entry(target).or_default().entry(kind).or_insert(operand);
        }
    }

    /// The instructions before the first function.
    pub(crate) fn globals(&self) -> &[Instruction<'a>] {
        &self.instructions[..self.globals]
    }

    pub(crate) fn all(&self, op: Op) -> impl Iterator<Item = &Instruction<'a>> {
        self.globals().iter().filter(move |instruction| instruction.is(op))
    }

    /// The index of the instruction that defines `id`.
    pub(crate) fn position(&self, id: Id) -> Option<usize> {
        *self.definitions.get(id as usize)?
    }

    /// The instruction that defines `id`.
    pub(crate) fn get(&self, id: Id) -> Instruction<'a> {
        match self.position(id) {
            Some(at) => self.instructions[at],
            None => Instruction::UNDEFINED,
        }
    }

    pub(crate) fn is_global(&self, id: Id) -> bool {
        self.position(id).is_some_and(|at| at < self.globals)
    }

    /// The indices of a function's instructions: none if `id` is no function.
    pub(crate) fn function(&self, id: Id) -> Range<usize> {
        self.functions.get(&id).cloned().unwrap_or_default()
    }

    /// The functions that a call through a pointer may reach.
    pub(crate) fn address_taken_functions(&self) -> impl Iterator<Item = Id> {
        self.all(Op::ConstantFunctionPointerINTEL).map(|constant| constant.operand(0))
    }

    pub(crate) fn body(&self, function: Id) -> &[Instruction<'a>] {
        &self.instructions[self.function(function)]
    }

    pub(crate) fn parameters(&self, function: Id) -> impl Iterator<Item = &Instruction<'a>> {
        let head = self.body(function).iter().take_while(|it| !it.is(Op::Label));
        head.filter(|it| it.is(Op::FunctionParameter))
    }

    /// The storage class of a pointer type.
    pub(crate) fn storage_class(&self, ty: Id) -> Option<StorageClass> {
        let ty = self.get(ty);
        let is_pointer = matches!(ty.op, Some(Op::TypePointer | Op::TypeUntypedPointerKHR));
        if is_pointer { StorageClass::from_u32(ty.operand(0)) } else { None }
    }

    /// The type of what a variable or another pointer points to.
    pub(crate) fn pointee(&self, pointer: &Instruction<'_>) -> Id {
        match pointer.op {
            Some(Op::UntypedVariableKHR) => pointer.operand(1),
            _ => self.get(pointer.ty).operand(1),
        }
    }

    pub(crate) fn name(&self, id: Id) -> Option<String> {
        let name = self.instructions[*self.names.get(&(id, None))?].string(1);
        (!name.is_empty()).then_some(name)
    }

    pub(crate) fn member_name(&self, id: Id, member: u32) -> Option<String> {
        let name = self.instructions[*self.names.get(&(id, Some(member)))?].string(2);
        (!name.is_empty()).then_some(name)
    }

    /// The type that is at operand 0 of `ty`, as an array's element is. It must be defined before
    /// `ty`, which keeps a bad module from looping.
    pub(crate) fn element(&self, ty: &Instruction<'_>) -> Instruction<'a> {
        let is_earlier = self.position(ty.operand(0)) < self.position(ty.id);
        if is_earlier { self.get(ty.operand(0)) } else { Instruction::UNDEFINED }
    }

    /// The first operand of a decoration, or 0 for one that has none.
    pub(crate) fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.find_decoration((id, None), kind)
    }

    pub(crate) fn member_decoration(&self, id: Id, member: u32, kind: Decoration) -> Option<u32> {
        self.find_decoration((id, Some(member)), kind)
    }

    fn find_decoration(&self, target: Decorated, kind: Decoration) -> Option<u32> {
        self.decorations.get(&target)?.get(&kind).copied()
    }

    /// The source line of the instruction at an index, if the module has lines.
    pub(crate) fn location(&self, at: usize) -> Option<Location> {
        let changes = self.line_changes.partition_point(|&change| change <= at);
        let line = self.instructions[self.line_changes[changes.checked_sub(1)?]];
        let (file, number) = match line.op? {
            Op::Line => (self.get(line.operand(0)), line.operand(1)),
            Op::ExtInst => (self.get(line.operand(2)), self.get(line.operand(3)).operand(0)),
            _ => return None,
        };
        // A `DebugSource` wraps the string, though some compilers name the string itself.
        let file = if file.is(Op::ExtInst) { self.get(file.operand(2)) } else { file };
        (number != 0).then(|| Location::new(file.string(0), number))
    }

    fn is_debug_line(&self, instruction: &Instruction<'_>) -> bool {
        instruction.is(Op::ExtInst)
            && instruction.operand(1) == NonsemanticShaderDebuginfo100Op::DebugLine as u32
            && self
                .get(instruction.operand(0))
                .string(0)
                .starts_with("NonSemantic.Shader.DebugInfo")
    }
}

fn is_type(op: Op) -> bool {
    op.is_type() && op != Op::TypeForwardPointer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_hands_on_each_known_kind_of_decoration_once() {
        let start = |op: Op, words: u32| words << 16 | op as u32;
        let mut words = vec![spirv::MAGIC_NUMBER, 0x1_0000, 0, 4, 0];
        for n in 8..100 {
            words.extend([start(Op::Decorate, 4), 1, Decoration::Binding as u32, n]);
            words.extend([start(Op::Decorate, 3), 1, 1_000_000 + n]);
        }
        words.extend([start(Op::GroupDecorate, 5), 1, 2, 3, 3]);
        let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        let words = Words::new(&bytes).unwrap();
        let module = Module::index(&words).unwrap();
        assert_eq!(module.decoration(3, Decoration::Binding), Some(8));
        assert_eq!(module.decorations[&(3, None)].len(), 1);
    }
}
