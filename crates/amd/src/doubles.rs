//! Finds double-precision arithmetic that looks unintended, by the same rule as for PTX.
//!
//! Doubles that flow into each other form a web. A web is intended if any of its values is loaded,
//! as a kernel's arguments are, or stored. Otherwise it is a stray if it starts or ends in floats.
//! Registers have no types, so a double is followed by its upper half, back from where it is used.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use kernelsmith_model::Kernel;

use crate::listing::{Function, Instruction, PathLine};
use crate::operand::{FIRST_VECTOR, Operand};
use crate::registers::{selected, writes_first_operand};

/// The registers that hold the arguments and the result of a call.
const HANDED: Range<usize> = FIRST_VECTOR..FIRST_VECTOR + 32;

pub(crate) fn add_strays(kernel: &mut Kernel, reached: &[&Function<'_>]) {
    let own: Vec<_> = reached.iter().copied().filter(|function| !function.is_toolkit()).collect();
    let mut instructions = own.iter().flat_map(|function| &function.instructions);
    let meets_floats = instructions.any(|it| changes_precision(it.opcode));
    let strays = if meets_floats { Code::new(&own).strays() } else { Vec::new() };
    let lines: BTreeSet<_> = strays.iter().filter_map(|it| it.place.line).collect();
    kernel.double_operations = strays.len().try_into().ok();
    kernel.double_sites = lines.into_iter().map(PathLine::location).collect();
}

pub(crate) fn changes_precision(opcode: &str) -> bool {
    opcode.starts_with("v_cvt_f32_f64") || opcode.starts_with("v_cvt_f64_f32")
}

/// Each is known by the index of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    /// An operation on doubles, and its result if that is one.
    Operation(usize),
    /// What any other instruction writes to a register.
    Written(usize, usize),
    /// What a register holds at the start of a block.
    Arriving(usize, usize),
}

type Edges = BTreeMap<Value, Vec<Value>>;

/// The instructions of several functions, end to end.
#[derive(Default)]
struct Code<'a> {
    instructions: Vec<&'a Instruction<'a>>,
    /// By the start of each block, the instructions of its function that may run just before it.
    blocks: BTreeMap<usize, Vec<usize>>,
    /// By the start of a function, its calls, and by the instruction after a call, the returns.
    handovers: BTreeMap<usize, Vec<usize>>,
    /// Each register, with each instruction that writes it.
    writes: BTreeSet<(usize, usize)>,
}

impl<'a> Code<'a> {
    fn new(functions: &[&'a Function<'a>]) -> Self {
        let mut code = Self::default();
        let mut spans = BTreeMap::new();
        for function in functions {
            let start = code.instructions.len();
            code.add(function);
            spans.insert(function.symbol, start..code.instructions.len());
        }
        for caller in functions {
            let leaves = |at: &usize| code.instructions[*at].is_jump();
            let calls = |at: &usize| code.instructions[*at].is_call();
            for callee in caller.references.iter().filter_map(|symbol| spans.get(symbol)) {
                for call in spans[caller.symbol].clone().filter(calls) {
                    code.handovers.entry(callee.start).or_default().push(call);
                    let returns = callee.clone().filter(leaves);
                    code.handovers.entry(call + 1).or_default().extend(returns);
                }
            }
        }
        code
    }

    fn add(&mut self, function: &'a Function<'a>) {
        let start = self.instructions.len();
        self.instructions.extend(&function.instructions);
        self.blocks.insert(start, Vec::new());
        let labels: BTreeSet<_> = function.labels.values().map(|label| start + label).collect();
        for (at, instruction) in (start..).zip(&function.instructions) {
            self.writes.extend(parts(instruction).flat_map(|it| it.written).map(|it| (it, at)));
            if let Some(label) = function.branch(instruction) {
                self.blocks.entry(start + label).or_default().push(at);
            }
            if instruction.is_call() || labels.contains(&(at + 1)) {
                let goes_on = !matches!(instruction.opcode, "s_branch" | "s_endpgm")
                    && !instruction.is_jump();
                self.blocks.entry(at + 1).or_default().extend(goes_on.then_some(at));
            }
        }
    }

    /// The author's own arithmetic in the stray webs.
    fn strays(&self) -> Vec<&'a Instruction<'a>> {
        let all = || self.instructions.iter().copied().enumerate();
        let operations = || all().filter(|(_, it)| is_operation(it.opcode));
        let stored: Vec<_> = all().flat_map(|(at, _)| self.stored(at)).collect();
        let mut users = Edges::new();
        let mut loaded = Vec::new();
        let doubles = || operations().map(|(at, _)| Value::Operation(at));
        closure(doubles().chain(stored.iter().copied()), |value| {
            loaded.extend(self.is_loaded(value).then_some(value));
            let sources = self.sources(value);
            for &source in &sources {
                users.entry(source).or_default().push(value);
            }
            sources
        });
        // Literals are left out, since unrelated webs may share them.
        let mut webs = Edges::new();
        closure(doubles().chain(loaded.iter().copied()), |value| {
            let users = users.remove(&value).unwrap_or_default();
            for &user in &users {
                webs.entry(user).or_default().push(value);
            }
            webs.entry(value).or_default().extend(&users);
            users
        });
        let neighbours = |value| webs.get(&value).cloned().unwrap_or_default();
        let intended = closure(loaded.into_iter().chain(stored), neighbours);
        let conversions = operations().filter(|(_, it)| changes_precision(it.opcode));
        let meet_floats = closure(conversions.map(|(at, _)| Value::Operation(at)), neighbours);
        let is_stray = |value| meet_floats.contains(&value) && !intended.contains(&value);
        let strays = operations().filter(|&(at, _)| is_stray(Value::Operation(at)));
        strays.map(|(_, it)| it).filter(|it| computes(it.opcode) && !it.place.in_toolkit).collect()
    }

    /// What `register` holds before the instruction `end`, in the block of the instruction `at`.
    fn held(&self, at: usize, end: usize, register: usize) -> Value {
        let start = self.blocks.range(..=at).next_back().map_or(0, |(start, _)| *start);
        match self.writes.range((register, start)..(register, end)).next_back() {
            Some(&(_, at)) if makes_double(self.instructions[at].opcode) => Value::Operation(at),
            Some(&(_, at)) => Value::Written(at, register),
            None => Value::Arriving(start, register),
        }
    }

    fn sources(&self, value: Value) -> Vec<Value> {
        let (at, registers) = match value {
            Value::Operation(at) => {
                (at, parts(self.instructions[at]).flat_map(|it| it.doubles()).collect())
            }
            Value::Written(at, register) => {
                let mut parts = parts(self.instructions[at]);
                let part = parts.find(|it| it.written.contains(&register));
                (at, part.map(|it| it.copied_to(register)).unwrap_or_default())
            }
            Value::Arriving(start, register) => {
                let is_handed = HANDED.contains(&register);
                let within = self.blocks.get(&start).into_iter().flatten();
                let within = within.filter(|&&at| !(is_handed && self.instructions[at].is_call()));
                let across = self.handovers.get(&start).filter(|_| is_handed).into_iter().flatten();
                return within.chain(across).map(|&at| self.held(at, at + 1, register)).collect();
            }
        };
        registers.into_iter().map(|register| self.held(at, at, register)).collect()
    }

    fn is_loaded(&self, value: Value) -> bool {
        matches!(value, Value::Written(at, _) if moves_data(self.instructions[at]))
    }

    fn stored(&self, at: usize) -> Vec<Value> {
        let instruction = self.instructions[at];
        let stores = instruction.writes_memory() || instruction.opcode.starts_with("ds_");
        if !stores || !moves_data(instruction) {
            return Vec::new();
        }
        let read = parts(instruction).flat_map(|it| it.sources).flatten();
        read.filter(|&it| it >= FIRST_VECTOR).map(|it| self.held(at, at, it)).collect()
    }
}

/// All that `next` leads to from `starts`, which it is given once each.
fn closure(
    starts: impl Iterator<Item = Value>,
    mut next: impl FnMut(Value) -> Vec<Value>,
) -> BTreeSet<Value> {
    let mut seen = BTreeSet::new();
    let mut pending = starts.collect::<Vec<_>>();
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            pending.extend(next(value));
        }
    }
    seen
}

/// An instruction, or one half of a dual one. An operand that is no register is an empty range.
struct Part<'a> {
    opcode: &'a str,
    text: &'a str,
    written: Range<usize>,
    sources: Vec<Range<usize>>,
}

fn parts<'a>(instruction: &Instruction<'a>) -> impl Iterator<Item = Part<'a>> + use<'a> {
    let (first, second) =
        instruction.operands.split_once(" :: ").unwrap_or((instruction.operands, ""));
    std::iter::once((instruction.opcode, first)).chain(second.split_once(' ')).map(Part::new)
}

impl<'a> Part<'a> {
    fn new((opcode, text): (&'a str, &'a str)) -> Self {
        let operands = Operand::all(text);
        let writes = writes_first_operand(opcode, &operands);
        let mut ranges = operands.into_iter().map(|operand| match operand {
            Operand::Registers(range) => range,
            _ => 0..0,
        });
        let written = if writes { ranges.next().unwrap_or_default() } else { 0..0 };
        Self { opcode, text, written, sources: ranges.collect() }
    }

    /// The upper half of each double that an operation reads.
    fn doubles(&self) -> Vec<usize> {
        // The second operand of `v_div_scale` is a mask that it writes.
        let sources = self.sources.iter().skip(self.opcode.starts_with("v_div_scale").into());
        let sum = self.opcode.starts_with("v_fmac").then_some(&self.written);
        sources.chain(sum).filter(|it| it.len() > 1).map(|it| it.end - 1).collect()
    }

    /// The registers that `register` becomes a copy of, but for its sign.
    fn copied_to(&self, register: usize) -> Vec<usize> {
        let is = |names: &[&str]| names.iter().any(|name| self.opcode.contains(name));
        let word = register - self.written.start;
        let (sources, word) = if is(&["pk_mov_"]) {
            (word..word + 1, selected(self.text, word))
        } else if is(&["_mov_", "accvgpr_", "readfirstlane_", "readlane_", "swizzle"]) {
            (0..1, word)
        } else if is(&["cndmask_", "cselect_", "_and_b", "_xor_b"]) {
            (0..2, word)
        } else if is(&["permute"]) {
            (1..2, word)
        } else if is(&["_bfi_"]) {
            (1..3, word)
        } else {
            return Vec::new();
        };
        let sources = self.sources.get(sources).unwrap_or_default();
        sources.iter().filter_map(|it| it.clone().nth(word)).collect()
    }
}

/// Whether an instruction loads or stores for the author, which a spill or a shuffle does not.
fn moves_data(instruction: &Instruction<'_>) -> bool {
    let is = |names: &[&str]| names.iter().any(|name| instruction.opcode.contains(name));
    let accesses = instruction.opcode.starts_with("ds_") || is(&["_load_", "_store_", "_atomic_"]);
    accesses && !is(&["permute", "swizzle"]) && !instruction.is_spill
}

fn is_operation(opcode: &str) -> bool {
    opcode.starts_with("v_") && opcode.contains("_f64")
}

fn makes_double(opcode: &str) -> bool {
    let narrows = opcode.starts_with("v_cvt_") && !opcode.starts_with("v_cvt_f64");
    is_operation(opcode)
        && !narrows
        && !opcode.starts_with("v_cmp")
        && !opcode.starts_with("v_frexp_exp")
}

/// `powf` and its kin take doubles apart, and `printf` converts to them. Neither is arithmetic.
fn computes(opcode: &str) -> bool {
    !opcode.starts_with("v_cvt_") && !opcode.starts_with("v_frexp_")
}
