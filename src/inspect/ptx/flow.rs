//! Where each pointer of a kernel may have come from.
//!
//! The analysis ignores the order of instructions, and tells objects in memory apart but not
//! their fields. So it may find an origin too many, which errs on the side of a finding.

use std::collections::BTreeMap;

use super::opcode::Space;
use super::origins::{Contents, Origins};
use super::program::{Callees, Instruction, Operand, Program, Value};

/// How one value follows from another.
#[derive(Clone, Copy)]
enum Step {
    Copy,
    /// One side of a sum: an offset, if the other side is known to be the pointer.
    AddedTo(Value),
    /// The left side of a difference, which is a distance if the right side is a pointer too.
    Reduced,
    Load,
    AddressOfParameter,
}

/// The origins of every value of a program.
pub(super) struct Flow {
    origins: Vec<Origins>,
    /// Values that are pointers for certain. PTX does not tell a pointer from a 64-bit number.
    is_pointer: Vec<bool>,
    steps: Vec<Vec<(Step, Value)>>,
    /// Addresses, each with a value that is stored there.
    stores: Vec<(Value, Value)>,
    contents: Contents,
    /// The address of each object on the stack, by function and offset.
    frames: BTreeMap<(usize, u64), Value>,
    shared: Value,
}

impl Flow {
    pub(super) fn of(program: &Program) -> Self {
        let count = program.names.len();
        let mut flow = Self {
            origins: vec![Origins::NONE; count],
            is_pointer: vec![false; count],
            steps: vec![Vec::new(); count],
            stores: Vec::new(),
            contents: Contents::EMPTY,
            frames: BTreeMap::new(),
            shared: 0,
        };
        flow.seed(program);
        for instruction in &program.instructions {
            flow.add(program, instruction);
        }
        flow.find_pointers();
        flow.solve();
        flow
    }

    /// The origins of the address of a memory instruction.
    pub(super) fn of_address(&self, program: &Program, instruction: &Instruction) -> Origins {
        let address = instruction.transfer().map(|(_, address, _)| address);
        let value = address.and_then(|address| self.address(program, instruction, address));
        value.map_or(Origins::UNKNOWN, |value| self.origins[value])
    }

    fn new_pointer(&mut self, origins: Origins) -> Value {
        self.origins.push(origins);
        self.is_pointer.push(true);
        self.steps.push(Vec::new());
        self.origins.len() - 1
    }

    fn new_stack_object(&mut self) -> Value {
        self.new_pointer(Origins::stack_object(self.origins.len()))
    }

    fn seed(&mut self, program: &Program) {
        self.shared = self.new_pointer(Origins::SHARED);
        for (index, parameter) in program.kernel.parameters.iter().enumerate() {
            if parameter.size.is_none_or(|size| size >= 8) {
                self.origins[index] = Origins::argument(index);
                self.is_pointer[index] = parameter.is_pointer;
            }
        }
        for (value, name) in program.names.iter().enumerate() {
            if !name.starts_with('%') && program.outline.variables.contains(name) {
                (self.origins[value], self.is_pointer[value]) = (Origins::VARIABLE, true);
            }
        }
        for instruction in &program.instructions {
            if let Some(offset) = frame_offset(program, instruction)
                && !self.frames.contains_key(&(instruction.function, offset))
            {
                let object = self.new_stack_object();
                self.frames.insert((instruction.function, offset), object);
            }
        }
    }

    /// The value that stands for an address operand.
    fn address(&self, program: &Program, at: &Instruction, address: &Operand) -> Option<Value> {
        let base = *address.values.first()?;
        if !is_frame_pointer(program.names[base]) {
            return Some(base);
        }
        let offset = address.number.map_or(Some(0), |number| number.parse().ok())?;
        let mut objects = self.frames.range((at.function, 0)..=(at.function, offset));
        objects.next_back().map(|(_, object)| *object)
    }

    fn link(&mut self, from: &[Value], step: Step, to: &[Value]) {
        for &from in from {
            self.steps[from].extend(to.iter().map(|&to| (step, to)));
        }
    }

    fn set(&mut self, to: &[Value], origins: Origins) {
        let from = self.new_pointer(origins);
        self.is_pointer[from] = origins != Origins::UNKNOWN;
        self.link(&[from], Step::Copy, to);
    }

    fn add(&mut self, program: &Program, at: &Instruction) {
        let (to, a, b) = (at.values(0), at.values(1), at.values(2));
        if let Some(offset) = frame_offset(program, at) {
            return self.link(&[self.frames[&(at.function, offset)]], Step::Copy, to);
        }
        if at.opcode.access().is_some() {
            return self.add_transfer(program, at);
        }
        match at.opcode.name() {
            "call" => self.add_call(at),
            "mov" | "shfl" => self.link(a, Step::Copy, to),
            "selp" | "slct" => self.link(&[a, b].concat(), Step::Copy, to),
            "mad" if at.opcode.is_wide() || at.opcode.has("wide") => {
                self.link(at.values(3), Step::Copy, to);
            }
            _ if !at.opcode.is_wide() || at.opcode.is_double() => {}
            "cvta" | "mapa" => match at.opcode.space() {
                Space::Shared => self.link(&[self.shared], Step::Copy, to),
                Space::Parameter if !at.opcode.has("to") => {
                    self.link(a, Step::AddressOfParameter, to);
                }
                _ => {
                    self.link(a, Step::Copy, to);
                    for &cast in a {
                        self.is_pointer[cast] = true;
                    }
                }
            },
            "alloca" => {
                let object = self.new_stack_object();
                self.link(&[object], Step::Copy, to);
            }
            "add" | "and" | "or" | "xor" | "min" | "max" => self.add_sum(a, b, to),
            "sub" => self.link(a, if b.is_empty() { Step::Copy } else { Step::Reduced }, to),
            _ => {}
        }
    }

    fn add_sum(&mut self, a: &[Value], b: &[Value], to: &[Value]) {
        if let (&[left], &[right]) = (a, b) {
            self.link(a, Step::AddedTo(right), to);
            self.link(b, Step::AddedTo(left), to);
        } else {
            self.link(&[a, b].concat(), Step::Copy, to);
        }
    }

    fn add_call(&mut self, call: &Instruction) {
        let callees = match &call.callees {
            Callees::Known(callees) => callees.as_slice(),
            Callees::Library(callee) => std::slice::from_ref(callee),
            Callees::External("malloc" | "__nv_aligned_device_malloc") => {
                return self.set(call.values(0), Origins::HEAP);
            }
            Callees::External(_) | Callees::None => {
                return self.set(call.values(0), Origins::UNKNOWN);
            }
        };
        for (from, to) in callees.iter().flat_map(|callee| call.handed(callee)) {
            self.steps[from].push((Step::Copy, to));
        }
    }

    fn add_transfer(&mut self, program: &Program, at: &Instruction) {
        let Some((read, address, written)) = at.transfer() else { return };
        // Narrower data would only blur what an object is known to hold.
        let is_pointer_sized = at.opcode.is_wide() || read.len().max(written.len()) > 1;
        if !is_pointer_sized || at.opcode.has("f32") || at.opcode.is_double() {
            return;
        }
        let address = match at.opcode.space() {
            Space::Parameter => {
                self.link(&address.values, Step::Copy, read);
                return self.link(written, Step::Copy, &address.values);
            }
            Space::Shared => Some(self.shared),
            _ => self.address(program, at, address),
        };
        let Some(address) = address else { return self.set(read, Origins::UNKNOWN) };
        self.link(&[address], Step::Load, read);
        self.stores.extend(written.iter().map(|&value| (address, value)));
    }

    fn find_pointers(&mut self) {
        let mut pending: Vec<_> = (0..self.steps.len()).filter(|&at| self.is_pointer[at]).collect();
        while let Some(from) = pending.pop() {
            for &(step, to) in &self.steps[from] {
                if !matches!(step, Step::Reduced | Step::Load) && !self.is_pointer[to] {
                    self.is_pointer[to] = true;
                    pending.push(to);
                }
            }
        }
    }

    /// Origins and contents only ever gain bits, which bounds the rounds.
    fn solve(&mut self) {
        loop {
            self.spread();
            let before = self.contents.clone();
            for &(address, value) in &self.stores {
                self.contents.store(self.origins[address], self.origins[value]);
            }
            if self.contents == before {
                return;
            }
        }
    }

    fn spread(&mut self) {
        let has_origin = |at: &usize| self.origins[*at] != Origins::NONE;
        let mut pending: Vec<_> = (0..self.steps.len()).filter(has_origin).collect();
        while let Some(from) = pending.pop() {
            for &(step, to) in &self.steps[from] {
                let grown = self.origins[to] | self.after(step, from);
                if grown != self.origins[to] {
                    self.origins[to] = grown;
                    pending.push(to);
                }
            }
        }
    }

    fn after(&self, step: Step, from: Value) -> Origins {
        let origins = self.origins[from];
        match step {
            Step::AddedTo(other) if self.is_pointer[other] && !self.is_pointer[from] => {
                Origins::NONE
            }
            Step::Copy | Step::AddedTo(_) | Step::Reduced => origins,
            Step::AddressOfParameter => origins.address_of_parameters(),
            Step::Load => self.contents.load(origins),
        }
    }
}

fn is_frame_pointer(name: &str) -> bool {
    matches!(name, "%SP" | "%SPL") || name.starts_with("__local_depot")
}

/// The offset in the frame, if the instruction takes the address of an object on the stack.
fn frame_offset(program: &Program, at: &Instruction) -> Option<u64> {
    let base = at.operands.get(1).filter(|base| !base.is_address)?.values.first()?;
    if !is_frame_pointer(program.names[*base]) || at.operands[0].is_address {
        return None;
    }
    at.operands.get(2).map_or(Some(0), |offset| offset.number?.parse().ok())
}
