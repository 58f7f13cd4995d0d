//! Tells the [webs of doubles](kernelsmith_inspect::doubles) what each PTX instruction does.

use kernelsmith_inspect::doubles::Webs;

use super::opcode::Space;
use super::program::{Callees, Instruction, Program, Transfer, Value};

/// π/2 × 2⁻⁶⁴, by which `sinf` and its kin scale a huge argument. They are inlined with the
/// caller's line, so only this tells them from the caller's own code.
const ARGUMENT_REDUCTION: &str = "0d3BF921FB54442D19";

/// The index of each stray operation among the instructions of a kernel and its callees.
pub(super) fn stray_operations(program: &Program) -> Vec<usize> {
    let mut tracer = Tracer::new(program);
    for (index, instruction) in program.instructions.iter().enumerate() {
        if !program.outline.functions[instruction.function].is_library() {
            tracer.add(index, instruction);
        }
    }
    tracer.webs.strays()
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

struct Tracer {
    webs: Webs,
    /// By value.
    holds: Vec<Holds>,
}

impl Tracer {
    fn new(program: &Program) -> Self {
        let mut holds = Vec::new();
        for name in &program.names {
            holds.push(if name.starts_with('%') {
                Holds::Literal
            } else if name.starts_with("__cudart_") {
                Holds::Table
            } else {
                Holds::Other
            });
        }
        for instruction in &program.instructions {
            let moves_literal =
                instruction.opcode.0.starts_with("mov") && instruction.values(1).is_empty();
            if !moves_literal {
                for &written in instruction.values(0) {
                    holds[written] = Holds::Other;
                }
            }
        }
        let mut webs = Webs::new(holds.len());
        for parameter in 0..program.kernel.parameters.len() {
            webs.of(parameter).is_intended = true;
        }
        Self { webs, holds }
    }

    /// Makes one web of the values that are no literals, and returns one of them.
    fn join(&mut self, values: &[Value]) -> Option<Value> {
        let mut first = None;
        for &value in values {
            if self.holds[value] != Holds::Literal {
                self.webs.join(*first.get_or_insert(value), value);
            }
        }
        first
    }

    fn mark(&mut self, values: &[Value], holds: Holds) {
        for &value in values {
            if self.holds[value] != Holds::Literal {
                self.holds[value] = holds;
            }
        }
    }

    fn mark_intended(&mut self, values: &[Value]) {
        for &value in values {
            self.webs.of(value).is_intended = true;
        }
    }

    fn any_holds(&self, values: &[Value], holds: Holds) -> bool {
        values.iter().any(|&value| self.holds[value] == holds)
    }

    fn sources_holding(&self, instruction: &Instruction, holds: Holds) -> Vec<Value> {
        let mut found = Vec::new();
        for operand in instruction.source_operands() {
            for &value in &operand.values {
                if self.holds[value] == holds {
                    found.push(value);
                }
            }
        }
        found
    }

    fn add(&mut self, index: usize, instruction: &Instruction) {
        let opcode = instruction.opcode;
        if opcode.access().is_some() {
            self.add_transfer(instruction);
            return;
        }
        let results = instruction.values(0);
        let first = instruction.values(1);
        let first_two = || [first, instruction.values(2)].concat();
        match opcode.name() {
            "call" => self.add_call(index, instruction),
            "cvt" if opcode.0.ends_with(".f64.f64") => {
                self.add_operation(index, instruction, &[results, first].concat());
            }
            "cvt" if opcode.has("f64") => self.add_conversion(instruction),
            "mov" | "shfl" => self.add_copy(instruction, first, results),
            "selp" => self.add_copy(instruction, &first_two(), results),
            "setp" | "set" | "testp" if opcode.is_double() => {
                self.add_operation(index, instruction, &first_two());
            }
            "setp" => {}
            _ if opcode.is_double() => {
                let mut values = instruction.sources();
                values.extend_from_slice(results);
                self.add_operation(index, instruction, &values);
            }
            // The maths library takes doubles apart, and works on their bits as integers.
            _ => {
                let bits = self.sources_holding(instruction, Holds::Double);
                if !bits.is_empty() {
                    self.add_copy(instruction, &bits, results);
                }
            }
        }
        if opcode.is_wide() && !self.sources_holding(instruction, Holds::Table).is_empty() {
            self.mark(results, Holds::Table);
        }
    }

    fn add_copy(&mut self, instruction: &Instruction, from: &[Value], to: &[Value]) {
        if instruction.opcode.is_double() || self.any_holds(from, Holds::Double) {
            self.mark(to, Holds::Double);
        }
        self.join(&[from, to].concat());
    }

    fn add_operation(&mut self, index: usize, instruction: &Instruction, values: &[Value]) {
        self.mark(values, Holds::Double);
        let Some(value) = self.join(values) else { return };
        let web = self.webs.of(value);
        web.is_authors |= !instruction.place.in_toolkit;
        for operand in &instruction.operands {
            web.is_intended |= operand.number == Some(ARGUMENT_REDUCTION);
        }
        self.webs.add_operation(index, value);
    }

    /// A conversion between a double and any other type.
    fn add_conversion(&mut self, instruction: &Instruction) {
        // The last type of the opcode is that of the source.
        let double = instruction.values(usize::from(instruction.opcode.is_double()));
        self.mark(double, Holds::Double);
        if let Some(value) = self.join(double) {
            let web = self.webs.of(value);
            web.meets_floats |= instruction.opcode.changes_precision();
            web.is_authors |= !instruction.place.in_toolkit;
        }
    }

    fn add_transfer(&mut self, instruction: &Instruction) {
        let Some(Transfer { read, address, written }) = instruction.transfer() else { return };
        let is_wide = instruction.opcode.is_wide();
        if instruction.opcode.space() == Space::Parameter {
            // The narrower fields of a struct must not join its doubles.
            if is_wide {
                self.add_copy(instruction, address, read);
                self.add_copy(instruction, written, address);
            }
            return;
        }
        let is_vector = read.len() > 1 || written.len() > 1;
        if (is_wide || is_vector) && !self.any_holds(address, Holds::Table) {
            self.mark_intended(read);
            self.mark_intended(written);
        }
    }

    fn add_call(&mut self, index: usize, call: &Instruction) {
        match &call.callees {
            Callees::Known(callees) => {
                for callee in callees {
                    for handover in call.handovers(callee) {
                        self.add_copy(call, &[handover.from], &[handover.to]);
                    }
                }
            }
            Callees::Library(_) => {
                let mut doubles = self.sources_holding(call, Holds::Double);
                if !doubles.is_empty() {
                    doubles.extend_from_slice(call.values(0));
                    self.add_operation(index, call, &doubles);
                }
            }
            Callees::External(_) | Callees::None => {
                for operand in &call.operands {
                    self.mark_intended(&operand.values);
                }
            }
        }
    }
}
