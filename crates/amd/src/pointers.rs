//! Which functions make calls through pointers, and which functions those may reach.
//!
//! Every call goes through a pair of scalar registers. It is direct if they hold the address of one
//! function on every path to it.

use std::ops::Range;

use kernelsmith_model::{SortedMap, SortedSet};

use crate::listing::{Function, Instruction};
use crate::operand::Operand;

const RETURN_ADDRESS: &str = "s[30:31]";

#[derive(Clone, Copy, PartialEq, Eq)]
struct Address<'a> {
    of: &'a str,
    is_on_every_path: bool,
}

/// By register, the address of a symbol that it may hold.
type Held<'a> = SortedMap<usize, Address<'a>>;

#[derive(Default)]
pub(crate) struct Pointers<'a> {
    /// The functions with a call that is not plainly direct.
    pub(crate) callers: SortedSet<&'a str>,
    /// The functions whose address is in data, or is used for anything but calling them.
    targets: SortedSet<&'a str>,
}

impl<'a> Pointers<'a> {
    pub(crate) fn of(assembly: &'a str, functions: &SortedMap<&str, Function<'a>>) -> Self {
        let mut scanner = Scanner { functions, found: Self::default() };
        for line in assembly.lines() {
            if let Some(data) = line.trim_ascii().strip_prefix(".quad") {
                scanner.add_target(data.trim_ascii());
            }
        }
        for function in functions.values() {
            scanner.scan(function);
        }
        scanner.found
    }

    /// The symbols that a call in `caller` may go to: those whose address it takes, and if it calls
    /// through a pointer, every target of one.
    pub(crate) fn possible_callees(&self, caller: &Function<'a>) -> Vec<&'a str> {
        let mut callees = caller.references.as_slice().to_vec();
        if self.callers.contains(caller.symbol) {
            callees.extend_from_slice(self.targets.as_slice());
        }
        callees
    }
}

struct Scanner<'a, 'f> {
    functions: &'f SortedMap<&'f str, Function<'a>>,
    found: Pointers<'a>,
}

impl<'a> Scanner<'a, '_> {
    fn is_callable(&self, symbol: &str) -> bool {
        self.functions.get(symbol).is_some_and(|function| !function.is_kernel)
    }

    fn add_target(&mut self, symbol: &'a str) {
        if self.is_callable(symbol) {
            self.found.targets.insert(symbol);
        }
    }

    /// Goes through a function again and again, until no branch brings news to a label.
    fn scan(&mut self, function: &Function<'a>) {
        let mut uncalled = function.references.clone();
        // By instruction, what the branches to it bring. There is one more for the end.
        let mut branched = vec![None; function.instructions.len() + 1];
        branched[0] = Some(Held::new());
        loop {
            let before = branched.clone();
            self.scan_once(function, &mut branched, &mut uncalled);
            if branched == before {
                break;
            }
        }
        for &symbol in &uncalled {
            self.add_target(symbol);
        }
    }

    fn scan_once(
        &mut self,
        function: &Function<'a>,
        branched: &mut [Option<Held<'a>>],
        uncalled: &mut SortedSet<&'a str>,
    ) {
        // `None` where no thread arrives.
        let mut state: Option<Held<'a>> = None;
        for (at, instruction) in function.instructions.iter().enumerate() {
            if let Some(brought) = &branched[at] {
                state = Some(join(brought, state.as_ref()));
            }
            let Some(held) = &mut state else { continue };
            if let Some(label) = function.branch(instruction) {
                branched[label] = Some(join(held, branched[label].as_ref()));
            }
            if instruction.is_call() || (instruction.is_jump() && !stays(function, at)) {
                let callee = registers(instruction).last().and_then(|pair| held.get(&pair.start));
                if !callee.is_some_and(|to| to.is_on_every_path && self.is_callable(to.of)) {
                    self.found.callers.insert(function.symbol);
                }
                uncalled.remove(callee.map_or("", |address| address.of));
            } else {
                self.execute(instruction, held);
            }
            if !instruction.falls_through() {
                state = None;
            }
        }
    }

    fn execute(&mut self, instruction: &Instruction<'a>, held: &mut Held<'a>) {
        let operands = registers(instruction);
        let Some((written, sources)) = operands.split_first() else { return };
        let mut read = Vec::new();
        for source in sources {
            for register in source.clone() {
                if let Some(&address) = held.get(&register) {
                    read.push(address);
                }
            }
        }
        let result = if let Some(of) = instruction.reference() {
            Some(Address { of, is_on_every_path: true })
        } else if carries_address(instruction) {
            read.first().copied()
        } else {
            for address in &read {
                self.add_target(address.of);
            }
            None
        };
        for register in written.clone() {
            match result {
                Some(address) => held.insert(register, address),
                None => held.remove(&register),
            };
        }
    }
}

/// What is held where two paths meet. Of two addresses the greater stays, so that joining ends.
fn join<'a>(one: &Held<'a>, other: Option<&Held<'a>>) -> Held<'a> {
    let mut joined = one.clone();
    let Some(other) = other else { return joined };
    for (register, address) in &mut joined {
        address.is_on_every_path &= other.get(register) == Some(address);
    }
    for (&register, &Address { of, .. }) in other {
        let address = joined.entry(register).or_insert(Address { of, is_on_every_path: false });
        address.of = address.of.max(of);
    }
    joined
}

/// The operands that are registers.
fn registers(instruction: &Instruction<'_>) -> Vec<Range<usize>> {
    let mut registers = Vec::new();
    for operand in &Operand::all(instruction.operands) {
        if let Operand::Registers(range) = operand {
            registers.push(range.clone());
        }
    }
    registers
}

/// A copy, or the load of an address from the global offset table.
fn carries_address(instruction: &Instruction<'_>) -> bool {
    matches!(instruction.opcode, "s_mov_b64" | "s_load_dwordx2" | "s_load_b64")
}

/// Whether the jump at an index is no call: a return, or the end of a far branch.
fn stays(function: &Function<'_>, at: usize) -> bool {
    let mut before = function.instructions[..at].iter().rev();
    let sum = before.find(|instruction| !instruction.opcode.starts_with("s_wait"));
    function.instructions[at].operands == RETURN_ADDRESS
        || sum.is_some_and(|instruction| instruction.operands.contains(".Lpost_getpc"))
}
