//! Tells the [webs of doubles](kernelsmith_inspect::doubles) what each AMD instruction does.
//!
//! Registers have no types, so a double is followed by its upper half, back from where it is used.
//! A kernel's arguments are loaded, so they need no rule of their own.

mod code;
mod instructions;

use std::collections::HashMap;

use kernelsmith_inspect::doubles::Webs;
use kernelsmith_model::{Kernel, SortedSet};

use self::code::{Code, Value};
pub(crate) use self::instructions::changes_precision;
use self::instructions::{computes, is_operation};
use crate::listing::Function;

pub(crate) fn add_strays(kernel: &mut Kernel, reached: &[&Function<'_>]) {
    let mut own = Vec::new();
    let mut meets_floats = false;
    for &function in reached {
        if !function.is_toolkit() {
            own.push(function);
            meets_floats |= function.instructions.iter().any(|one| changes_precision(one.opcode));
        }
    }
    kernel.double_operations = Some(0);
    kernel.double_sites = Vec::new();
    if !meets_floats {
        return;
    }
    let code = Code::new(&own);
    let strays = webs(&code).strays();
    kernel.double_operations = strays.len().try_into().ok();
    let mut lines = SortedSet::new();
    for &at in &strays {
        if let Some(line) = code.instructions[at].place.line {
            lines.insert(line);
        }
    }
    for line in &lines {
        kernel.double_sites.push(line.location());
    }
}

/// The webs of `code`, with the author's own arithmetic as their operations.
fn webs(code: &Code<'_>) -> Webs {
    let mut flows = Flows::default();
    let mut stored = Vec::new();
    for (at, instruction) in code.instructions.iter().enumerate() {
        if is_operation(instruction.opcode) {
            flows.number(Value::Operation(at));
        }
        for &value in &code.stored(at) {
            stored.push(flows.number(value));
        }
    }
    flows.trace_back(code);

    let mut webs = Webs::new(flows.values.len());
    for &number in &stored {
        webs.of(number).is_intended = true;
    }
    let mut doubles = Vec::new();
    for (number, &value) in flows.values.iter().enumerate() {
        if let Value::Operation(at) = value {
            let instruction = code.instructions[at];
            webs.of(number).meets_floats |= changes_precision(instruction.opcode);
            if computes(instruction.opcode) && !instruction.place.in_toolkit {
                webs.of(number).is_authors = true;
                webs.add_operation(at, number);
            }
            doubles.push(number);
        } else if code.is_loaded(value) {
            webs.of(number).is_intended = true;
            doubles.push(number);
        }
    }
    flows.join_forward(doubles, &mut webs);
    webs
}

/// Numbered values, and which of them flow into which.
#[derive(Default)]
struct Flows {
    values: Vec<Value>,
    numbers: HashMap<Value, usize>,
    /// By value, those that are made from it.
    users: Vec<Vec<usize>>,
}

impl Flows {
    fn number(&mut self, value: Value) -> usize {
        let number = *self.numbers.entry(value).or_insert(self.values.len());
        if number == self.values.len() {
            self.values.push(value);
            self.users.push(Vec::new());
        }
        number
    }

    /// Adds all that the values so far are made from.
    fn trace_back(&mut self, code: &Code<'_>) {
        let mut user = 0;
        while let Some(&value) = self.values.get(user) {
            for &source in &code.sources(value) {
                let source = self.number(source);
                self.users[source].push(user);
            }
            user += 1;
        }
    }

    /// Joins each of `pending` with all that it flows into. What none of them reaches is a literal,
    /// which unrelated webs may share.
    fn join_forward(mut self, mut pending: Vec<usize>, webs: &mut Webs) {
        while let Some(value) = pending.pop() {
            for &user in &std::mem::take(&mut self.users[value]) {
                webs.join(value, user);
                pending.push(user);
            }
        }
    }
}
