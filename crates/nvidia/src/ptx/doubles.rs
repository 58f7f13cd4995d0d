//! Finds double-precision arithmetic that looks unintended.
//!
//! Doubles that flow into each other form a web. A web is intended if any of its values is an
//! argument, or is loaded or stored. Otherwise the web is a stray if it starts or ends in floats.

use super::lines::FileLine;
use super::opcode::Space;
use super::program::{Callees, Instruction, Program, Value};

/// π/2 × 2⁻⁶⁴, by which `sinf` and its kin scale a huge argument. They are inlined with the
/// caller's line, so only this tells them from the caller's own code.
const ARGUMENT_REDUCTION: &str = "0d3BF921FB54442D19";

/// The line of each stray operation in a kernel and its callees.
pub(super) fn stray_operations(program: &Program) -> Vec<Option<FileLine>> {
    let mut webs = Webs::new(program);
    let is_library = |at: &&Instruction| program.outline.functions[at.function].is_library();
    for instruction in program.instructions.iter().filter(|at| !is_library(at)) {
        webs.add(instruction);
    }
    let operations = std::mem::take(&mut webs.operations).into_iter();
    operations.filter(|(value, _)| webs.of(*value).is_stray()).map(|(_, line)| line).collect()
}

#[derive(Clone, Copy, Default)]
struct Web {
    is_intended: bool,
    meets_floats: bool,
    /// Some operation of the web is written outside the toolkit's headers.
    is_authors: bool,
}

impl Web {
    fn is_stray(self) -> bool {
        self.meets_floats && self.is_authors && !self.is_intended
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    /// A literal, which unrelated webs may share.
    Literal,
    /// A double, or some of the bits of one.
    Double,
    /// An address in one of the maths library's tables, whose doubles are not the author's data.
    Table,
    Other,
}

/// Disjoint sets of values.
struct Webs {
    parents: Vec<Value>,
    /// Valid for the root of each set.
    facts: Vec<Web>,
    holds: Vec<Holds>,
    /// Each operation, by one of its values.
    operations: Vec<(Value, Option<FileLine>)>,
}

impl Webs {
    fn new(program: &Program) -> Self {
        let count = program.names.len();
        let start = |name: &&str| match name {
            _ if name.starts_with('%') => Holds::Literal,
            _ if name.starts_with("__cudart_") => Holds::Table,
            _ => Holds::Other,
        };
        let mut holds: Vec<_> = program.names.iter().map(start).collect();
        for at in &program.instructions {
            if !at.opcode.0.starts_with("mov") || !at.values(1).is_empty() {
                at.values(0).iter().for_each(|&written| holds[written] = Holds::Other);
            }
        }
        let mut facts = vec![Web::default(); count];
        facts[..program.kernel.parameters.len()].fill(Web { is_intended: true, ..Web::default() });
        Self { parents: (0..count).collect(), facts, holds, operations: Vec::new() }
    }

    fn root(&mut self, mut value: Value) -> Value {
        while self.parents[value] != value {
            self.parents[value] = self.parents[self.parents[value]];
            value = self.parents[value];
        }
        value
    }

    fn of(&mut self, value: Value) -> &mut Web {
        let root = self.root(value);
        &mut self.facts[root]
    }

    /// Makes one web of the values that are no literals, and returns one of them.
    fn join(&mut self, values: &[Value]) -> Option<Value> {
        let mut joined = None;
        for &value in values {
            if self.holds[value] != Holds::Literal {
                let root = self.root(value);
                let into = *joined.get_or_insert(root);
                let web = self.facts[root];
                let all = &mut self.facts[into];
                all.is_intended |= web.is_intended;
                all.meets_floats |= web.meets_floats;
                all.is_authors |= web.is_authors;
                self.parents[root] = into;
            }
        }
        joined
    }

    fn mark(&mut self, values: &[Value], holds: Holds) {
        for &value in values {
            if self.holds[value] != Holds::Literal {
                self.holds[value] = holds;
            }
        }
    }

    fn sources_holding(&self, at: &Instruction, holds: Holds) -> Vec<Value> {
        at.sources().filter(|&source| self.holds[source] == holds).collect()
    }

    fn add(&mut self, at: &Instruction) {
        if at.opcode.access().is_some() {
            return self.add_transfer(at);
        }
        let to = at.values(0);
        let a = at.values(1);
        match at.opcode.name() {
            "call" => self.add_call(at),
            "cvt" if at.opcode.has("f64") => self.add_conversion(at),
            "mov" | "shfl" => self.add_copy(at, a, to),
            "selp" => self.add_copy(at, &[a, at.values(2)].concat(), to),
            "setp" | "set" | "testp" if at.opcode.is_double() => {
                self.add_operation(at, &[a, at.values(2)].concat());
            }
            "setp" => {}
            _ if at.opcode.is_double() => {
                let values: Vec<_> = at.sources().chain(to.iter().copied()).collect();
                self.add_operation(at, &values);
            }
            // The maths library takes doubles apart, and works on their bits as integers.
            _ => {
                let bits = self.sources_holding(at, Holds::Double);
                if !bits.is_empty() {
                    self.add_copy(at, &bits, to);
                }
            }
        }
        if at.opcode.is_wide() && !self.sources_holding(at, Holds::Table).is_empty() {
            self.mark(to, Holds::Table);
        }
    }

    fn add_copy(&mut self, at: &Instruction, from: &[Value], to: &[Value]) {
        if at.opcode.is_double() || from.iter().any(|&from| self.holds[from] == Holds::Double) {
            self.mark(to, Holds::Double);
        }
        self.join(&[from, to].concat());
    }

    fn add_operation(&mut self, at: &Instruction, values: &[Value]) {
        self.mark(values, Holds::Double);
        let Some(value) = self.join(values) else { return };
        let web = self.of(value);
        web.is_authors |= !at.place.in_toolkit;
        web.is_intended |= at.operands.iter().any(|one| one.number == Some(ARGUMENT_REDUCTION));
        self.operations.push((value, at.place.line));
    }

    fn add_conversion(&mut self, at: &Instruction) {
        if at.opcode.0.ends_with(".f64.f64") {
            return self.add_operation(at, &[at.values(0), at.values(1)].concat());
        }
        let double = at.values(usize::from(at.opcode.is_double()));
        self.mark(double, Holds::Double);
        if let Some(value) = self.join(double) {
            let web = self.of(value);
            web.meets_floats |= at.opcode.changes_precision();
            web.is_authors |= !at.place.in_toolkit;
        }
    }

    fn add_transfer(&mut self, at: &Instruction) {
        let Some((read, address, written)) = at.transfer() else { return };
        if at.opcode.space() == Space::Parameter {
            // The narrower fields of a struct must not join its doubles.
            if at.opcode.is_wide() {
                self.add_copy(at, &address.values, read);
                self.add_copy(at, written, &address.values);
            }
        } else if (at.opcode.is_wide() || read.len().max(written.len()) > 1)
            && !address.values.iter().any(|&base| self.holds[base] == Holds::Table)
        {
            read.iter().chain(written).for_each(|&value| self.of(value).is_intended = true);
        }
    }

    fn add_call(&mut self, call: &Instruction) {
        match &call.callees {
            Callees::Known(callees) => {
                for (from, to) in callees.iter().flat_map(|callee| call.handed(callee)) {
                    self.add_copy(call, &[from], &[to]);
                }
            }
            Callees::Library(_) => {
                let doubles = self.sources_holding(call, Holds::Double);
                if !doubles.is_empty() {
                    self.add_operation(call, &[&doubles, call.values(0)].concat());
                }
            }
            Callees::External(_) | Callees::None => {
                let values = call.operands.iter().flat_map(|operand| &operand.values);
                values.for_each(|&value| self.of(value).is_intended = true);
            }
        }
    }
}
