//! Makes the programs.

use super::syntax::{Expression, Program, Statement, UNIFORM_VARIABLES, VARIABLES};

pub(super) struct Generator {
    random: fastrand::Rng,
    is_sound: bool,
    numbers: u32,
}

#[derive(Clone, Copy)]
struct Place {
    nesting: u32,
    loops: usize,
    /// The loops from the outermost on whose counters are the same for all threads.
    uniform_loops: usize,
    /// All threads are here together.
    is_uniform: bool,
    /// A thread may leave the innermost loop without the others.
    may_break: bool,
    is_kernel: bool,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), is_sound: true, numbers: 0 }
    }

    pub(super) fn program(&mut self, is_sound: bool) -> Program {
        self.is_sound = is_sound;
        self.numbers = 0;
        let top = Place {
            nesting: 0,
            loops: 0,
            uniform_loops: 0,
            is_uniform: true,
            may_break: false,
            is_kernel: true,
        };
        let helper = self.block(Place { nesting: 1, is_kernel: false, ..top });
        let mut kernel = self.block(top);
        kernel.append(&mut self.block(top));
        self.barrier(&mut kernel);
        Program { is_sound, kernel, helper }
    }

    fn number(&mut self) -> u32 {
        self.numbers += 1;
        self.numbers
    }

    fn barrier(&mut self, block: &mut Vec<Statement>) {
        let number = self.number();
        let effect = |number| Statement::Effect(number, Expression::Variable(VARIABLES - 1));
        block.extend([effect(number), Statement::Barrier(number), effect(self.number())]);
    }

    fn block(&mut self, place: Place) -> Vec<Statement> {
        let mut block = Vec::new();
        for _ in 0..self.random.usize(1..4) {
            self.add_statement(place, &mut block);
        }
        let is_together = place.is_uniform || !self.is_sound;
        match self.random.u32(..12) {
            0 if place.loops > 0 && (is_together || place.may_break) => {
                block.push(Statement::Break);
            }
            1 if place.loops > 0 && (is_together || place.may_break) => {
                block.push(Statement::Continue);
            }
            2 if place.nesting > 0 && place.is_kernel && is_together => {
                block.push(Statement::Return);
            }
            _ => {}
        }
        block
    }

    fn add_statement(&mut self, place: Place, block: &mut Vec<Statement>) {
        let is_together = place.is_uniform || !self.is_sound;
        let is_uniform = is_together && self.random.u32(..3) > 0;
        let value = self.expression(is_uniform, place, 2);
        let variable = self
            .random
            .usize(if is_uniform || !self.is_sound { 0 } else { UNIFORM_VARIABLES }..VARIABLES);
        let inner = Place {
            nesting: place.nesting + 1,
            is_uniform: place.is_uniform && is_uniform,
            ..place
        };
        match self.random.u32(..10) {
            0..3 if place.nesting < 3 => {
                let otherwise = if self.random.bool() { self.block(inner) } else { Vec::new() };
                block.push(Statement::If(value, self.block(inner), otherwise));
            }
            3..5 if place.nesting < 3 => {
                let uniform_loops = place.uniform_loops + usize::from(inner.is_uniform);
                let body = Place {
                    loops: place.loops + 1,
                    uniform_loops,
                    may_break: !inner.is_uniform,
                    ..inner
                };
                block.push(Statement::For(value, self.block(body)));
            }
            5..7 if is_together => self.barrier(block),
            7 if place.is_kernel && (is_uniform || !self.is_sound) => {
                block.push(Statement::Call(variable, value));
            }
            8 => block.push(Statement::Effect(self.number(), value)),
            _ => block.push(Statement::Assign(variable, value)),
        }
    }

    /// In a program that is not sound, one that `is_uniform` may still read a variable that is not.
    fn expression(&mut self, is_uniform: bool, place: Place, depth: u32) -> Expression {
        let loops = if is_uniform { place.uniform_loops } else { place.loops };
        match self.random.u32(if depth == 0 { 0..6 } else { 0..12 }) {
            0 | 1 if !is_uniform => Expression::Thread,
            2 if loops > 0 => Expression::Counter(self.random.usize(..loops)),
            0 | 2 => Expression::Argument,
            1..6 => Expression::Variable(
                self.random.usize(..if is_uniform { UNIFORM_VARIABLES } else { VARIABLES }),
            ),
            6 | 7 => Expression::Input(self.expression(is_uniform, place, depth - 1).into()),
            choice => {
                let left = self.expression(is_uniform, place, depth - 1).into();
                if choice < 10 {
                    let operator = self.random.choice(["+", "-", "*", "^", "|", "&"]).unwrap();
                    return Expression::Binary(
                        operator,
                        left,
                        self.expression(is_uniform, place, depth - 1).into(),
                    );
                }
                let operator = self.random.choice([">>", "/", "%", "+"]).unwrap();
                Expression::Binary(
                    operator,
                    left,
                    Expression::Constant(self.random.u32(2..7)).into(),
                )
            }
        }
    }
}
