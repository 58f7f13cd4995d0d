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
    pub callers: SortedSet<&'a str>,
    /// The functions whose address is in data, or is used for anything but calling them.
    pub targets: SortedSet<&'a str>,
}

impl<'a> Pointers<'a> {
    pub(crate) fn of(assembly: &'a str, functions: &SortedMap<&str, Function<'a>>) -> Self {
        let in_data = assembly.lines().filter_map(|line| line.trim_ascii().strip_prefix(".quad"));
        let mut pointers =
            Self { targets: in_data.map(str::trim_ascii).collect(), ..Self::default() };
        let is_callable = |symbol: &str| functions.get(symbol).is_some_and(|it| !it.is_kernel);
        for function in functions.values() {
            pointers.scan(function, &is_callable);
        }
        pointers.targets.retain(|symbol| is_callable(symbol));
        pointers
    }

    /// Goes through a function again and again, until no branch brings news to a label.
    fn scan(&mut self, function: &Function<'a>, is_callable: &dyn Fn(&str) -> bool) {
        let mut uncalled = function.references.clone();
        let mut at_labels = SortedMap::from([(0, Held::new())]);
        loop {
            let before = at_labels.clone();
            let mut state: Option<Held<'a>> = None;
            for (at, instruction) in function.instructions.iter().enumerate() {
                if let Some(branched) = at_labels.get(&at) {
                    state = Some(join(branched, state.as_ref()));
                }
                let Some(held) = &mut state else { continue };
                if let Some(label) = function.branch(instruction) {
                    at_labels.insert(label, join(held, at_labels.get(&label)));
                }
                if instruction.is_call() || instruction.is_jump() && !stays(function, at) {
                    let address = registers(instruction).last().and_then(|it| held.get(&it.start));
                    if !address.is_some_and(|it| it.is_on_every_path && is_callable(it.of)) {
                        self.callers.insert(function.symbol);
                    }
                    uncalled.remove(address.map_or("", |it| it.of));
                } else {
                    self.execute(instruction, held);
                }
                if instruction.is_jump() || matches!(instruction.opcode, "s_branch" | "s_endpgm") {
                    state = None;
                }
            }
            if at_labels == before {
                break self.targets.extend(uncalled);
            }
        }
    }

    fn execute(&mut self, instruction: &Instruction<'a>, held: &mut Held<'a>) {
        let mut registers = registers(instruction);
        let Some(written) = registers.next() else { return };
        let mut read = registers.flatten().filter_map(|register| held.get(&register).copied());
        let address = match instruction.reference() {
            Some(of) => Some(Address { of, is_on_every_path: true }),
            None if carries_address(instruction) => read.next(),
            None => {
                self.targets.extend(read.map(|address| address.of));
                None
            }
        };
        for register in written {
            match address {
                Some(address) => held.insert(register, address),
                None => held.remove(&register),
            };
        }
    }
}

/// What is held where two paths meet. Of two addresses the greater stays, so that joining ends.
fn join<'a>(one: &Held<'a>, other: Option<&Held<'a>>) -> Held<'a> {
    let Some(other) = other else { return one.clone() };
    let joined = one.iter().chain(other).map(|(register, &address)| {
        let a = one.get(register);
        let b = other.get(register);
        let of = a.into_iter().chain(b).fold(address.of, |of, it| of.max(it.of));
        (*register, Address { of, is_on_every_path: address.is_on_every_path && a == b })
    });
    joined.collect()
}

fn registers(instruction: &Instruction<'_>) -> impl Iterator<Item = Range<usize>> {
    Operand::all(instruction.operands).into_iter().filter_map(|operand| match operand {
        Operand::Registers(range) => Some(range),
        _ => None,
    })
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
