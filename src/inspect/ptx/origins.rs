//! Where each pointer of a kernel may have come from.
//!
//! The analysis ignores the order of instructions, and tells objects in memory apart but not
//! their fields. So it may find an origin too many, which errs on the side of a finding.

use std::collections::BTreeMap;
use std::ops::BitOr;

use super::opcode::Space;
use super::program::{Callees, Instruction, Operand, Program, Value};

/// All that a value may point into. With no origin at all, it was made from plain numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Origins {
    /// A bit for each argument whose memory it may point into. The last stands for all later ones.
    pub(super) arguments: u64,
    /// A bit for each argument that it may point at, in the block of arguments.
    parameters: u64,
    /// A bit for each object that is no argument's.
    objects: u64,
    /// It may come from somewhere that cannot be followed.
    unknown: bool,
    /// It may have been read back from the stack.
    pub(super) via_stack: bool,
}

const SHARED: u64 = 1;
const HEAP: u64 = 1 << 1;
/// The module's variables, which the host and other kernels can fill with anything.
const VARIABLES: u64 = 1 << 2;
/// Objects on the stack take the other bits in turn.
const STACK: u64 = !(SHARED | HEAP | VARIABLES);

impl Origins {
    const NONE: Self =
        Self { arguments: 0, parameters: 0, objects: 0, unknown: false, via_stack: false };
    const UNKNOWN: Self = Self { unknown: true, ..Self::NONE };

    const fn object(objects: u64) -> Self {
        Self { objects, ..Self::NONE }
    }

    pub(super) fn is_no_arguments(self) -> bool {
        self.arguments == 0 && !self.unknown && (self.objects | self.parameters) != 0
    }

    /// Whether it was put together from numbers, as the address of the driver's workspace is.
    pub(super) fn is_made_up(self) -> bool {
        self == Self::NONE
    }

    /// Whether it may point at something that is not in global memory.
    pub(super) fn may_be_elsewhere(self) -> bool {
        self.objects & (SHARED | STACK) != 0 || self.parameters != 0
    }
}

impl BitOr for Origins {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            arguments: self.arguments | other.arguments,
            parameters: self.parameters | other.parameters,
            objects: self.objects | other.objects,
            unknown: self.unknown | other.unknown,
            via_stack: self.via_stack | other.via_stack,
        }
    }
}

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
    /// What each object may hold.
    contents: [Origins; 64],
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
            contents: [Origins::NONE; 64],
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
        let turn = self.origins.len() % STACK.count_ones() as usize;
        self.new_pointer(Origins::object(1 << STACK.trailing_zeros() << turn))
    }

    fn seed(&mut self, program: &Program) {
        self.shared = self.new_pointer(Origins::object(SHARED));
        for (index, parameter) in program.kernel.parameters.iter().enumerate() {
            if parameter.size.is_none_or(|size| size >= 8) {
                self.origins[index].arguments = 1 << index.min(63);
                self.is_pointer[index] = parameter.is_pointer;
            }
        }
        for (value, name) in program.names.iter().enumerate() {
            if !name.starts_with('%') && program.outline.variables.contains(name) {
                (self.origins[value], self.is_pointer[value]) = (Origins::object(VARIABLES), true);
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
        self.is_pointer[from] = !origins.unknown;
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
                return self.set(call.values(0), Origins::object(HEAP));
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
            let before = self.contents;
            for &(address, value) in &self.stores {
                for object in bits(self.origins[address].objects) {
                    self.contents[object] = self.contents[object] | self.origins[value];
                }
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
            Step::AddressOfParameter => Origins { parameters: origins.arguments, ..Origins::NONE },
            Step::Load => {
                let behind = Origins {
                    arguments: origins.arguments | origins.parameters,
                    unknown: origins.unknown || origins.objects & VARIABLES != 0,
                    via_stack: origins.via_stack || origins.objects & STACK != 0,
                    ..Origins::NONE
                };
                bits(origins.objects).fold(behind, |all, object| all | self.contents[object])
            }
        }
    }
}

/// The indices of the bits that are set.
pub(super) fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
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
