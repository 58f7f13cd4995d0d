//! A module's instructions, indexed by what the other readers ask for.

use std::ops::Range;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Location, SortedSet};
use spirv::{Decoration, NonsemanticShaderDebuginfo100Op, Op, StorageClass};

use crate::annotations::Annotations;
use crate::instruction::Instruction;
use crate::words::{Id, MAX_ID, RawInstruction, Words};

#[derive(Default)]
pub(crate) struct Module<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub unknown_opcodes: SortedSet<u32>,
    /// How many instructions come before the first function.
    globals: usize,
    /// By id, the index of its instruction.
    definitions: Vec<Option<usize>>,
    /// The indices from each `OpFunction` up to its `OpFunctionEnd`, in order.
    functions: Vec<Range<usize>>,
    annotations: Annotations,
    /// The indices at which the source line changes, in order.
    line_changes: Vec<usize>,
}

impl<'a> Module<'a> {
    pub(crate) fn index(words: &'a Words) -> Result<Self, Malformed> {
        let mut module = Self::default();
        let mut open_function = None;
        for raw in words.instructions() {
            let at = module.instructions.len();
            let instruction = module.split(raw?);
            module.instructions.push(instruction);
            module.define(instruction.id, at)?;
            module.annotations.add(&instruction, at);
            if module.changes_line(&instruction) {
                module.line_changes.push(at);
            }
            match instruction.op {
                Some(Op::Function) => open_function = Some(at),
                Some(Op::FunctionEnd) => {
                    if let Some(start) = open_function.take() {
                        module.functions.push(start..at);
                    }
                }
                _ if open_function.is_none() && module.functions.is_empty() => module.globals += 1,
                _ => {}
            }
        }
        if open_function.is_some() {
            return Err(Malformed::new("the SPIR-V module ends inside a function"));
        }
        module.check_calls()?;
        Ok(module)
    }

    /// A call to a missing function is the only sign of a module that was truncated between two
    /// functions. An imported function is still declared, with no blocks.
    fn check_calls(&self) -> Result<(), Malformed> {
        for instruction in &self.instructions {
            let id = instruction.operand(0);
            if instruction.is(Op::FunctionCall) && self.body(id).is_empty() {
                let what = format!("the SPIR-V module calls %{id}, and has no such function");
                return Err(Malformed(what));
            }
        }
        Ok(())
    }

    /// Finds the result with no grammar, and so for unknown opcodes too: once a type is defined,
    /// it comes first only in instructions that give a result of that type.
    fn split(&mut self, raw: RawInstruction<'a>) -> Instruction<'a> {
        let op = raw.op();
        if op.is_none() {
            self.unknown_opcodes.insert(raw.opcode());
        }
        let words = raw.operands();
        match (op, words) {
            (Some(Op::String | Op::ExtInstImport), &[id, ref operands @ ..]) => {
                Instruction { op, ty: 0, id, operands }
            }
            (_, &[id, ref operands @ ..]) if is_type(op) => Instruction { op, ty: 0, id, operands },
            // A constant expression reads just like the instruction that it wraps.
            (Some(Op::SpecConstantOp), &[ty, id, wrapped, ref operands @ ..]) => {
                Instruction { op: Op::from_u32(wrapped), ty, id, operands }
            }
            // The result type of these two may be one that our tables lack.
            (Some(Op::Function | Op::FunctionCall), &[ty, id, ref operands @ ..]) => {
                Instruction { op, ty, id, operands }
            }
            (_, &[ty, id, ref operands @ ..]) if is_type(self.get(ty).op) => {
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

    /// The instructions before the first function.
    pub(crate) fn globals(&self) -> &[Instruction<'a>] {
        &self.instructions[..self.globals]
    }

    /// The globals with this opcode.
    pub(crate) fn all(&self, op: Op) -> Vec<&Instruction<'a>> {
        let mut found = Vec::new();
        for global in self.globals() {
            if global.is(op) {
                found.push(global);
            }
        }
        found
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
        let Some(start) = self.position(id) else { return 0..0 };
        match self.functions.binary_search_by(|function| function.start.cmp(&start)) {
            Ok(found) => self.functions[found].clone(),
            Err(_) => 0..0,
        }
    }

    /// The functions that a call through a pointer may reach.
    pub(crate) fn address_taken_functions(&self) -> Vec<Id> {
        let mut functions = Vec::new();
        for constant in self.all(Op::ConstantFunctionPointerINTEL) {
            functions.push(constant.operand(0));
        }
        functions
    }

    pub(crate) fn body(&self, function: Id) -> &[Instruction<'a>] {
        &self.instructions[self.function(function)]
    }

    pub(crate) fn parameters(&self, function: Id) -> Vec<&Instruction<'a>> {
        let mut parameters = Vec::new();
        for instruction in self.body(function) {
            match instruction.op {
                Some(Op::FunctionParameter) => parameters.push(instruction),
                Some(Op::Label) => break,
                _ => {}
            }
        }
        parameters
    }

    /// The storage class of a pointer type.
    pub(crate) fn storage_class(&self, ty: Id) -> Option<StorageClass> {
        let ty = self.get(ty);
        let is_pointer = matches!(ty.op, Some(Op::TypePointer | Op::TypeUntypedPointerKHR));
        if is_pointer { StorageClass::from_u32(ty.operand(0)) } else { None }
    }

    pub(crate) fn has_generic_pointers(&self) -> bool {
        self.globals().iter().any(|ty| self.storage_class(ty.id) == Some(StorageClass::Generic))
    }

    /// The type of what a variable or another pointer points to.
    pub(crate) fn pointee(&self, pointer: &Instruction<'_>) -> Id {
        match pointer.op {
            Some(Op::UntypedVariableKHR) => pointer.operand(1),
            _ => self.get(pointer.ty).operand(1),
        }
    }

    pub(crate) fn name(&self, id: Id) -> Option<String> {
        let name = self.instructions[self.annotations.get(id, None)?.name_at?].string(1);
        (!name.is_empty()).then_some(name)
    }

    /// GLSL lets a block's variable go without a name, and the block's own then stands for it.
    pub(crate) fn variable_name(&self, variable: Id, ty: Id) -> Option<String> {
        self.name(variable).or_else(|| self.name(ty))
    }

    pub(crate) fn member_name(&self, id: Id, member: u32) -> Option<String> {
        let name = self.instructions[self.annotations.get(id, Some(member))?.name_at?].string(2);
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
        self.annotations.get(id, None)?.decoration(kind)
    }

    pub(crate) fn member_decoration(&self, id: Id, member: u32, kind: Decoration) -> Option<u32> {
        self.annotations.get(id, Some(member))?.decoration(kind)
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
        if number == 0 {
            return None;
        }
        // A `DebugSource` wraps the string, though some compilers name the string itself.
        let file = if file.is(Op::ExtInst) { self.get(file.operand(2)) } else { file };
        Some(Location::new(file.string(0), number))
    }

    fn changes_line(&self, instruction: &Instruction<'_>) -> bool {
        const DEBUG_LINE: u32 = NonsemanticShaderDebuginfo100Op::DebugLine as u32;
        match (instruction.op, instruction.operands) {
            (Some(Op::Line | Op::NoLine | Op::FunctionEnd), _) => true,
            (Some(Op::ExtInst), &[set, DEBUG_LINE, ..]) => {
                self.get(set).string(0).starts_with("NonSemantic.Shader.DebugInfo")
            }
            _ => false,
        }
    }
}

/// Whether the instruction defines a type.
fn is_type(op: Option<Op>) -> bool {
    match op {
        None | Some(Op::TypeForwardPointer) => false,
        Some(op) => op.is_type(),
    }
}
