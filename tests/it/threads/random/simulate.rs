//! Runs a program for each thread, on a few inputs.

use super::syntax::{Expression, INPUTS, Program, Statement, THREADS, VARIABLES};

/// Whether two threads are seen to wait at different barriers, or at one in different rounds or calls.
pub(super) fn has_fault(program: &Program, may_leave_early: bool) -> bool {
    (0..8).any(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let inputs: Vec<u32> = (0..INPUTS).map(|_| random.u32(..256)).collect();
        let run = |index| {
            let mut thread =
                Thread { program, index, inputs: &inputs, path: Vec::new(), waits: Vec::new() };
            thread.call(&program.kernel, inputs[0]);
            thread.waits
        };
        let all: Vec<_> = (0..THREADS).map(run).collect();
        let longest = all.iter().max_by_key(|waits| waits.len()).unwrap();
        all.iter().any(
            |waits| if may_leave_early { !longest.starts_with(waits) } else { waits != longest },
        )
    })
}

struct Thread<'a> {
    program: &'a Program,
    index: u32,
    inputs: &'a [u32],
    /// The round of each loop that it is in, and the place of the call.
    path: Vec<usize>,
    waits: Vec<(u32, Vec<usize>)>,
}

struct Frame {
    argument: u32,
    variables: [u32; VARIABLES],
    counters: Vec<u32>,
}

impl<'a> Thread<'a> {
    fn call(&mut self, body: &'a [Statement], argument: u32) -> u32 {
        let variables = [argument, self.inputs[1], self.index, self.inputs[2]];
        let mut frame = Frame { argument, variables, counters: Vec::new() };
        self.run(body, &mut frame);
        frame.variables[0]
    }

    /// Returns the statement that jumps out of the block, if one does.
    fn run(&mut self, block: &'a [Statement], frame: &mut Frame) -> Option<&'a Statement> {
        block.iter().find_map(|statement| self.step(statement, frame))
    }

    fn step(&mut self, statement: &'a Statement, frame: &mut Frame) -> Option<&'a Statement> {
        match statement {
            Statement::Assign(variable, value) => {
                frame.variables[*variable] = self.value(value, frame);
            }
            Statement::Call(variable, argument) => {
                self.path.push(std::ptr::from_ref(statement).addr());
                frame.variables[*variable] =
                    self.call(&self.program.helper, self.value(argument, frame));
                self.path.pop();
            }
            Statement::Effect(..) => {}
            Statement::Barrier(number) => self.waits.push((*number, self.path.clone())),
            Statement::If(condition, then, otherwise) => {
                return self.run(
                    if self.value(condition, frame) & 1 == 1 { then } else { otherwise },
                    frame,
                );
            }
            Statement::For(rounds, body) => {
                for round in 0..self.value(rounds, frame) & 3 {
                    frame.counters.push(round);
                    self.path.push(round as usize);
                    let jump = self.run(body, frame);
                    frame.counters.pop();
                    self.path.pop();
                    match jump {
                        Some(Statement::Break) => break,
                        Some(Statement::Return) => return jump,
                        _ => {}
                    }
                }
            }
            Statement::Break | Statement::Continue | Statement::Return => return Some(statement),
        }
        None
    }

    fn value(&self, expression: &Expression, frame: &Frame) -> u32 {
        match expression {
            Expression::Constant(constant) => *constant,
            Expression::Variable(variable) => frame.variables[*variable],
            Expression::Counter(depth) => frame.counters[*depth],
            Expression::Argument => frame.argument,
            Expression::Thread => self.index,
            Expression::Input(index) => self.inputs[(self.value(index, frame) % INPUTS) as usize],
            Expression::Binary(operator, a, b) => {
                let [a, b] = [self.value(a, frame), self.value(b, frame)];
                match *operator {
                    "+" => a.wrapping_add(b),
                    "-" => a.wrapping_sub(b),
                    "*" => a.wrapping_mul(b),
                    "^" => a ^ b,
                    "|" => a | b,
                    "&" => a & b,
                    ">>" => a >> b,
                    "/" => a / b,
                    _ => a % b,
                }
            }
        }
    }
}
