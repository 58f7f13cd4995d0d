//! Translates a kernel's instructions into constraints on the origins of its values.

use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::SortedMap;

use super::header::Storage;
use super::memory::Extent;
use super::opcode::Space;
use super::pointer::{self, Objects, Pointer};
use super::program::{Callees, Instruction, Operand, Program, Value};
use super::seeds;
use crate::cuda_runtime;

#[derive(Clone, Copy)]
pub(super) enum Constraint {
    /// An operation with one operand reads `left`.
    Compute {
        to: Value,
        operation: Operation,
        left: Value,
        right: Value,
    },
    Load {
        to: Value,
        from: Region,
        extent: Option<Extent>,
    },
    Store {
        to: Region,
        extent: Option<Extent>,
        value: Value,
    },
    /// A region behind an address must be exactly one object.
    CopyFields {
        to: Region,
        from: Region,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Copy,
    /// Copies bits to other positions, as in putting a pointer together from its bytes.
    Repack,
    /// Adds a literal.
    Move(i64),
    /// Casts to or from the address space that has these objects.
    Confine(Objects),
    Add,
    Subtract,
    And,
    Xor,
    /// A bitwise and with a literal.
    Mask(i64),
    /// Makes a 64-bit offset of 32-bit numbers.
    Widen,
    Scale,
    Scramble,
    /// Copies `left` if the function pointer `right` may have come from outside the module.
    CopyIfForeign,
}

/// What a load or a store goes to.
#[derive(Clone, Copy)]
pub(super) enum Region {
    /// The memory that a value points to.
    Behind(Value),
    /// The `.param` variable that a value names.
    Parameter(Value),
}

impl Region {
    pub(super) const fn value(self) -> Value {
        let (Self::Behind(value) | Self::Parameter(value)) = self;
        value
    }
}

pub(super) struct Constraints {
    /// What is known of each value from the start. The program's own values come first.
    pub(super) values: Vec<Pointer>,
    pub(super) all: Vec<Constraint>,
    /// By the index of each instruction that is a generic access, the value that is its address.
    pub(super) addresses: Vec<Option<Value>>,
}

impl Constraints {
    pub(super) fn of(program: &Program) -> Self {
        let mut builder = Builder {
            program,
            built: Self {
                values: seeds::of(program),
                all: Vec::new(),
                addresses: vec![None; program.instructions.len()],
            },
            frames: SortedMap::new(),
            parameter_copies: SortedMap::new(),
            stack_objects: program.names.len(),
        };
        for instruction in &program.instructions {
            if let Some(slot) = frame_slot(program, instruction)
                && !builder.frames.contains_key(&slot)
            {
                let object = builder.new_stack_object();
                builder.frames.insert(slot, object);
            }
        }
        for (index, instruction) in program.instructions.iter().enumerate() {
            builder.add(index, instruction);
        }
        builder.built
    }
}

/// A place in the stack frame of a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FrameSlot {
    function: usize,
    offset: i64,
}

struct Builder<'a> {
    program: &'a Program<'a>,
    built: Constraints,
    /// The address of each object on the stack, by the place where it starts.
    frames: SortedMap<FrameSlot, Value>,
    /// The address of the stack copy of each device function's parameter whose address is taken.
    parameter_copies: SortedMap<Value, Value>,
    stack_objects: usize,
}

impl Builder<'_> {
    fn push(&mut self, constraint: Constraint) {
        self.built.all.push(constraint);
    }

    fn new_value(&mut self, initial: impl Into<Pointer>) -> Value {
        self.built.values.push(initial.into());
        self.built.values.len() - 1
    }

    fn new_stack_object(&mut self) -> Value {
        self.stack_objects += 1;
        self.new_value(Pointer::to(pointer::stack_object(self.stack_objects)))
    }

    fn compute(&mut self, to: &[Value], operation: Operation, left: Value, right: Value) {
        for &to in to {
            self.push(Constraint::Compute { to, operation, left, right });
        }
    }

    fn derive(&mut self, to: &[Value], operation: Operation, from: Value) {
        self.compute(to, operation, from, from);
    }

    fn derived(&mut self, operation: Operation, from: Value) -> Value {
        let to = self.new_value(Origins::NONE);
        self.derive(&[to], operation, from);
        to
    }

    fn set(&mut self, to: &[Value], initial: impl Into<Pointer>) {
        let initial = initial.into();
        for &to in to {
            self.built.values[to] = self.built.values[to] | initial;
        }
    }

    /// One value that stands for an operand: a name, a literal, or all elements of a vector.
    fn source(&mut self, operand: Option<&Operand>) -> Value {
        let Some(operand) = operand else { return self.new_value(Origins::UNKNOWN) };
        match (&operand.values[..], operand.number) {
            (&[one], None) if self.is_call_parameter(one) => self.copy_on_stack(one),
            (&[one], None) => one,
            (all, number) => {
                let literal = operand.integer().map_or(Origins::INDEX, Origins::literal);
                let has_literal = number.is_some() || all.is_empty();
                let joined = self.new_value(if has_literal { literal } else { Origins::NONE });
                for &element in all {
                    self.derive(&[joined], Operation::Repack, element);
                }
                joined
            }
        }
    }

    /// Whether a value names a `.param` variable other than the kernel's own arguments.
    fn is_call_parameter(&self, value: Value) -> bool {
        self.program.storage[value] == Storage::Parameter
            && value >= self.program.kernel.parameters.len()
    }

    /// ptxas copies a device function's parameter to the stack if its address is taken.
    fn copy_on_stack(&mut self, parameter: Value) -> Value {
        if let Some(&object) = self.parameter_copies.get(&parameter) {
            return object;
        }
        let object = self.new_stack_object();
        let named = Region::Parameter(parameter);
        let copy = Region::Behind(object);
        self.push(Constraint::CopyFields { to: copy, from: named });
        self.push(Constraint::CopyFields { to: named, from: copy });
        self.parameter_copies.insert(parameter, object);
        object
    }

    fn add(&mut self, index: usize, instruction: &Instruction) {
        if let Some(slot) = frame_slot(self.program, instruction) {
            self.derive(instruction.values(0), Operation::Copy, self.frames[&slot]);
        } else if instruction.opcode.access().is_some() && !instruction.opcode.0.starts_with("wmma")
        {
            self.add_access(index, instruction);
        } else if instruction.address_position().is_some() {
            self.add_opaque_access(index, instruction);
        } else if !matches!(instruction.callees, Callees::None) {
            self.add_call(instruction);
        } else if !instruction.values(0).is_empty() {
            self.add_arithmetic(instruction);
        }
    }

    fn add_arithmetic(&mut self, instruction: &Instruction) {
        let to = instruction.values(0);
        let opcode = instruction.opcode;
        let literal = match instruction.operands.get(2) {
            Some(operand) if operand.values.is_empty() => operand.integer(),
            _ => None,
        };
        let product = if opcode.has("wide") { Operation::Widen } else { Operation::Scale };
        // Each operand in the range is a source of its own, and a pair goes into one operation.
        let (operation, sources) = match (opcode.name(), literal) {
            ("setp" | "testp" | "isspacep", _) => return self.set(to, Origins::INDEX),
            ("alloca", _) => {
                let object = self.new_stack_object();
                return self.derive(to, Operation::Copy, object);
            }
            ("mad" | "madc", _) => {
                let scaled = self.new_value(Origins::NONE);
                self.add_binary(instruction, &[scaled], product);
                let base = self.source(instruction.operands.get(3));
                return self.compute(to, Operation::Add, base, scaled);
            }
            ("neg" | "not", _) => {
                let zero = self.new_value(Origins::NULL);
                let value = self.source(instruction.operands.get(1));
                return self.compute(to, Operation::Subtract, zero, value);
            }
            ("cvta", _) => {
                (confinement(opcode.space()).map_or(Operation::Copy, Operation::Confine), 1..2)
            }
            ("cvt", _) if opcode.0.ends_with(".s64.s32") => (Operation::Widen, 1..2),
            ("mov" | "cvt" | "shfl" | "mapa", _) => (Operation::Copy, 1..2),
            ("selp" | "slct" | "min" | "max", _) => (Operation::Copy, 1..3),
            ("bfi" | "prmt" | "shf", _) => (Operation::Repack, 1..3),
            ("add", Some(bytes)) => (Operation::Move(bytes), 1..2),
            ("and", Some(mask)) => (Operation::Mask(mask), 1..2),
            ("add" | "addc" | "or", _) => return self.add_binary(instruction, to, Operation::Add),
            ("sub" | "subc", _) => return self.add_binary(instruction, to, Operation::Subtract),
            ("and", _) => return self.add_binary(instruction, to, Operation::And),
            ("xor", _) => return self.add_binary(instruction, to, Operation::Xor),
            ("mul" | "shl", _) => return self.add_binary(instruction, to, product),
            _ => (Operation::Scramble, 1..instruction.operands.len().max(2)),
        };
        for operand in sources {
            let from = self.source(instruction.operands.get(operand));
            self.derive(to, operation, from);
        }
    }

    fn add_binary(&mut self, instruction: &Instruction, to: &[Value], operation: Operation) {
        let left = self.source(instruction.operands.get(1));
        let right = self.source(instruction.operands.get(2));
        self.compute(to, operation, left, right);
    }

    /// What an address operand refers to, and the offset from there.
    fn region(
        &mut self,
        instruction: &Instruction,
        address: &Operand,
        space: Space,
    ) -> (Region, Option<i64>) {
        let mut offset = address.offset();
        let mut base = match address.values.first() {
            Some(&name) if self.is_call_parameter(name) => {
                return (Region::Parameter(name), offset);
            }
            Some(&frame) if is_frame_pointer(self.program.names[frame]) => {
                let slot =
                    FrameSlot { function: instruction.function, offset: offset.unwrap_or(0) };
                if let Some((start, object)) = self.object_at(slot) {
                    offset = offset.and_then(|offset| offset.checked_sub(start.offset));
                    object
                } else {
                    offset = None;
                    frame
                }
            }
            Some(&base) => base,
            None => self.new_value(Origins::UNKNOWN),
        };
        if let Some(objects) = confinement(space) {
            base = self.derived(Operation::Confine(objects), base);
        }
        (Region::Behind(base), offset)
    }

    /// The last object of the frame that starts at `slot` or below it.
    fn object_at(&self, slot: FrameSlot) -> Option<(FrameSlot, Value)> {
        let objects = self.frames.as_slice();
        let below = objects.partition_point(|(start, _)| *start <= slot);
        let &(start, object) = objects[..below].last()?;
        (start.function == slot.function).then_some((start, object))
    }

    fn note_address(&mut self, index: usize, instruction: &Instruction, region: Region) {
        if instruction.opcode.access().is_some() && instruction.opcode.space() == Space::Generic {
            self.built.addresses[index] = Some(region.value());
        }
    }

    /// A load, a store or an atomic, element by element.
    fn add_access(&mut self, index: usize, instruction: &Instruction) {
        let Some(position) = instruction.address_position() else {
            self.set(instruction.values(0), Origins::UNKNOWN);
            return;
        };
        let opcode = instruction.opcode;
        let (region, offset) =
            self.region(instruction, &instruction.operands[position], opcode.space());
        self.note_address(index, instruction, region);
        let (elements, size) = opcode.layout();
        let extent = |element: usize, registers: &[Value]| {
            // A vector with a literal or a sink in it has lost the positions of its registers.
            if i64::try_from(registers.len()) != Ok(elements) {
                return Extent::new(offset?, size * elements);
            }
            Extent::new(offset?.checked_add(size * i64::try_from(element).ok()?)?, size)
        };
        let read = if position == 0 { &[] } else { instruction.values(0) };
        for (element, &to) in read.iter().enumerate() {
            self.push(Constraint::Load { to, from: region, extent: extent(element, read) });
        }
        if opcode.name().starts_with("ld") {
            return;
        }
        let written = match instruction.operands.get(instruction.written_position(position)) {
            Some(vector) if vector.values.len() > 1 && vector.number.is_none() => {
                vector.values.clone()
            }
            operand => vec![self.source(operand)],
        };
        let replaces = opcode.name() == "st" || opcode.has("exch") || opcode.has("cas");
        for (element, &value) in written.iter().enumerate() {
            let value = if replaces { value } else { self.derived(Operation::Scramble, value) };
            self.push(Constraint::Store { to: region, extent: extent(element, &written), value });
        }
    }

    /// Any other instruction with an address, such as `cp.async`, `ldmatrix` or `tex`. Its first
    /// operand may receive anything that the others hold or point to.
    fn add_opaque_access(&mut self, index: usize, instruction: &Instruction) {
        let moved = self.new_value(Origins::UNKNOWN);
        for operand in &instruction.operands[1..] {
            if operand.is_address {
                let (from, _) = self.region(instruction, operand, Space::Generic);
                self.note_address(index, instruction, from);
                self.push(Constraint::Load { to: moved, from, extent: None });
            } else {
                let value = self.source(Some(operand));
                self.derive(&[moved], Operation::Repack, value);
            }
        }
        if instruction.operands[0].is_address {
            let (to, _) =
                self.region(instruction, &instruction.operands[0], instruction.opcode.space());
            self.note_address(index, instruction, to);
            self.push(Constraint::Store { to, extent: None, value: moved });
        } else {
            self.derive(instruction.values(0), Operation::Repack, moved);
        }
    }

    fn add_call(&mut self, call: &Instruction) {
        let callees = match &call.callees {
            Callees::Known(callees) => callees.as_slice(),
            Callees::Library(callee) => std::slice::from_ref(callee),
            Callees::External(name) if cuda_runtime::allocates(name) => {
                let heap = self.new_value(Pointer::to(pointer::HEAP));
                return self.add_results(call, heap);
            }
            Callees::External(name) if cuda_runtime::is_c_library(name) => {
                let status = self.new_value(Origins::UNKNOWN);
                return self.add_results(call, status);
            }
            Callees::External(_) | Callees::None => {
                let anywhere = self.new_value(Origins::UNKNOWN);
                return self.add_foreign_call(call, anywhere);
            }
        };
        for callee in callees {
            for handover in call.handovers(callee) {
                self.hand_over(handover.to, handover.from);
            }
        }
        if let Some(pointer) = call.function_pointer {
            self.add_foreign_call(call, pointer);
        }
    }

    /// If `callee` is outside the module, it may store anything in all that its arguments lead to,
    /// and return any of it.
    fn add_foreign_call(&mut self, call: &Instruction, callee: Value) {
        let passed = self.new_value(Origins::NONE);
        let reached = self.new_value(Origins::UNKNOWN);
        for argument in call.sources() {
            self.hand_over(passed, argument);
        }
        self.compute(&[reached], Operation::CopyIfForeign, passed, callee);
        let loaded = self.new_value(Origins::NONE);
        let from = Region::Behind(reached);
        self.push(Constraint::Load { to: loaded, from, extent: None });
        self.compute(&[reached], Operation::CopyIfForeign, loaded, callee);
        let result = self.new_value(Origins::NONE);
        self.compute(&[result], Operation::CopyIfForeign, reached, callee);
        self.push(Constraint::Store { to: from, extent: None, value: result });
        self.add_results(call, result);
    }

    fn add_results(&mut self, call: &Instruction, value: Value) {
        for &result in call.values(0) {
            self.hand_over(result, value);
        }
    }

    /// Passes an argument or a result. Either side may be a register or a `.param` variable.
    fn hand_over(&mut self, to: Value, from: Value) {
        let is_variable = |value| value < self.program.names.len() && self.is_call_parameter(value);
        self.push(match (is_variable(to), is_variable(from)) {
            (true, true) => {
                Constraint::CopyFields { to: Region::Parameter(to), from: Region::Parameter(from) }
            }
            (true, false) => {
                Constraint::Store { to: Region::Parameter(to), extent: None, value: from }
            }
            (false, true) => Constraint::Load { to, from: Region::Parameter(from), extent: None },
            (false, false) => {
                Constraint::Compute { to, operation: Operation::Copy, left: from, right: from }
            }
        });
    }
}

/// The objects of an address space that holds the kernel's own memory alone.
const fn confinement(space: Space) -> Option<Objects> {
    match space {
        Space::Shared => Some(pointer::SHARED),
        Space::Local => Some(pointer::STACK),
        _ => None,
    }
}

fn is_frame_pointer(name: &str) -> bool {
    matches!(name, "%SP" | "%SPL") || name.starts_with("__local_depot")
}

/// Where the object starts, if the instruction takes the address of one on the stack.
fn frame_slot(program: &Program, instruction: &Instruction) -> Option<FrameSlot> {
    let [result, base, rest @ ..] = &instruction.operands[..] else { return None };
    if result.is_address || base.is_address {
        return None;
    }
    if !is_frame_pointer(program.names[*base.values.first()?]) {
        return None;
    }
    let offset = match rest.first() {
        Some(operand) => operand.integer()?,
        None => 0,
    };
    Some(FrameSlot { function: instruction.function, offset })
}
