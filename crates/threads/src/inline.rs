//! Puts a copy of each callee in the place of its call, so that every call has its own arguments.

use kernelsmith_inspect::graph;

use crate::code::{Barrier, Function, Label, Op, Operand, Program, Statement, Variable};

/// Copies multiply with the depth of calls. So the whole may be this many times the program's size,
/// and that many statements more.
const GROWTH: usize = 8;
const SLACK: usize = 100_000;
const MAX_DEPTH: usize = 64;

/// The kernel as one function with no calls.
pub(crate) fn flatten(program: &Program) -> Function {
    let mut size = 0;
    for function in &program.functions {
        size += function.code.len();
    }
    let mut inliner = Inliner {
        program,
        flat: Function::default(),
        budget: size * GROWTH + SLACK,
        callers: Vec::new(),
        synchronises: synchronising(program),
    };
    if !program.functions.is_empty() {
        inliner.inline(0, &[], &[]);
    }
    inliner.flat.push(Statement::Exit);
    inliner.flat
}

/// By function, one with a barrier that it is or may call.
fn synchronising(program: &Program) -> Vec<Option<usize>> {
    let mut callers = vec![Vec::new(); program.functions.len()];
    let mut with_barrier = Vec::new();
    for (index, function) in program.functions.iter().enumerate() {
        for (statement, _) in &function.code {
            match statement {
                Statement::Call { callee, .. } => callers[*callee].push(index),
                Statement::Barrier(_) => with_barrier.push(index),
                _ => {}
            }
        }
    }
    graph::first_reaching(&callers, &with_barrier)
}

struct Inliner<'a> {
    program: &'a Program,
    flat: Function,
    /// How many statements and variables may still be added.
    budget: usize,
    /// The functions that are being copied.
    callers: Vec<usize>,
    synchronises: Vec<Option<usize>>,
}

/// Where the numbers of one copy of a function start.
#[derive(Clone, Copy)]
struct Frame {
    variables: Variable,
    labels: Label,
}

impl Frame {
    fn operand(self, operand: Operand) -> Operand {
        match operand {
            Operand::Variable(variable) => Operand::Variable(self.variables + variable),
            other => other,
        }
    }
}

impl Inliner<'_> {
    fn inline(&mut self, index: usize, arguments: &[Operand], results: &[Variable]) {
        let function = &self.program.functions[index];
        let frame = Frame { variables: self.flat.variables, labels: self.flat.labels };
        self.flat.variables += function.variables;
        self.flat.labels += function.labels;
        self.budget = self.budget.saturating_sub(function.code.len() + function.variables);
        let end = self.flat.label();

        for (at, &parameter) in function.parameters.iter().enumerate() {
            match arguments.get(at) {
                Some(&argument) => self.flat.copy(frame.variables + parameter, argument),
                None => self.flat.assign(frame.variables + parameter, Op::Uniform, 64, &[]),
            }
        }
        self.callers.push(index);
        for (statement, origin) in &function.code {
            self.flat.origin = *origin;
            self.copy(statement, frame, end);
        }
        self.callers.pop();
        self.flat.push(Statement::Label(end));
        for (&result, &own) in results.iter().zip(&function.results) {
            self.flat.copy(result, Operand::Variable(frame.variables + own));
        }
    }

    fn copy(&mut self, statement: &Statement, frame: Frame, end: Label) {
        let copy = match *statement {
            Statement::Compute { result, op, bits, operands: [a, b, c] } => {
                let operands = [frame.operand(a), frame.operand(b), frame.operand(c)];
                Statement::Compute { result: frame.variables + result, op, bits, operands }
            }
            Statement::Store { address, bytes, value } => Statement::Store {
                address: frame.operand(address),
                bytes,
                value: frame.operand(value),
            },
            Statement::Access { access, address } => {
                Statement::Access { access, address: frame.operand(address) }
            }
            Statement::Call { callee, ref arguments, ref results } => {
                return self.call(callee, arguments.clone(), results.clone(), frame);
            }
            Statement::Label(label) => Statement::Label(frame.labels + label),
            Statement::Jump(to) => Statement::Jump(frame.labels + to),
            Statement::Branch { condition, to } => {
                Statement::Branch { condition: frame.operand(condition), to: frame.labels + to }
            }
            Statement::Return => Statement::Jump(end),
            Statement::Barrier(_) | Statement::Exit | Statement::Trap => statement.clone(),
        };
        self.flat.push(copy);
    }

    fn call(
        &mut self,
        callee: usize,
        mut arguments: Vec<Operand>,
        mut results: Vec<Variable>,
        frame: Frame,
    ) {
        for argument in &mut arguments {
            *argument = frame.operand(*argument);
        }
        for result in &mut results {
            *result += frame.variables;
        }
        if self.budget > 0 && self.callers.len() < MAX_DEPTH && !self.callers.contains(&callee) {
            return self.inline(callee, &arguments, &results);
        }
        // A call that is not followed still waits if its callee does, and may write through its arguments.
        if self.synchronises[callee].is_some() {
            self.flat.push(Statement::Barrier(Barrier::Aligned));
        }
        let unknown = self.flat.compute(Op::Varying, 64, &arguments);
        for result in results {
            self.flat.copy(result, unknown);
        }
    }
}
