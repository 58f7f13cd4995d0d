//! Lowers jumps, calls and barriers.

use kernelsmith_threads::code::{Barrier, Op, Operand, Statement};

use super::Lowerer;
use crate::ptx::program::{Callees, Instruction, Signature};

/// Covers all of a parameter.
const WHOLE: u32 = u32::MAX;

impl Lowerer<'_> {
    pub(super) fn jump(&mut self, name: &str, instruction: &Instruction<'_>) {
        let statement = match (name, instruction.values(0)) {
            ("bra", &[target]) => Statement::Jump(self.label(target)),
            ("ret", _) => Statement::Return,
            ("exit", _) => Statement::Exit,
            ("brx", _) => return self.jump_through_table(instruction),
            _ => Statement::Trap,
        };
        self.code.push(statement);
    }

    /// `brx.idx index, table`
    fn jump_through_table(&mut self, instruction: &Instruction<'_>) {
        let index = self.operand(instruction, 0, 32);
        let program = self.program;
        if let [table] = instruction.values(1)
            && let Some(targets) = program.branch_targets.get(table)
        {
            for (case, &target) in (0..).zip(targets) {
                let to = self.label(target);
                self.code.jump_if_equal(index, 32, case, to);
            }
        }
        self.code.push(Statement::Trap);
    }

    pub(super) fn call(&mut self, instruction: &Instruction<'_>) {
        match &instruction.callees {
            Callees::Library(only) => self.call_known(instruction, only),
            Callees::Known(callees) => {
                let pointer = instruction.function_pointer.map(|pointer| self.value(pointer));
                let end = self.code.label();
                for (nth, callee) in callees.iter().enumerate() {
                    let next = self.code.label();
                    if nth + 1 < callees.len() {
                        let condition = self.code.compute(Op::Mix, 1, pointer.as_slice());
                        self.code.push(Statement::Branch { condition, to: next });
                    }
                    self.call_known(instruction, callee);
                    self.code.push(Statement::Jump(end));
                    self.code.push(Statement::Label(next));
                }
                self.code.push(Statement::Label(end));
            }
            Callees::External("__assertfail") => self.code.push(Statement::Trap),
            Callees::External(_) | Callees::None => self.call_unknown(instruction),
        }
    }

    fn call_known(&mut self, instruction: &Instruction<'_>, callee: &Signature) {
        let mut arguments = self.sources(instruction, 64);
        arguments.resize(callee.parameters.len(), Operand::Absent);
        let mut results = Vec::new();
        for &result in instruction.values(0) {
            if self.is_in_memory(result) {
                arguments.push(self.value(result));
            } else {
                results.extend(self.register(result));
            }
        }
        self.code.push(Statement::Call { callee: callee.index, arguments, results });
    }

    /// The results of a function that is not here are taken to depend on its arguments alone.
    fn call_unknown(&mut self, instruction: &Instruction<'_>) {
        let mut arguments = Vec::new();
        for &argument in &instruction.sources() {
            let mut read = self.value(argument);
            if self.is_in_memory(argument) {
                read = self.code.compute(Op::Load { bytes: WHOLE }, 64, &[read]);
            }
            arguments.push(read);
        }
        let value = self.code.compute(Op::Mix, 64, &arguments);
        for &result in instruction.values(0) {
            if self.is_in_memory(result) {
                let address = self.value(result);
                self.code.push(Statement::Store { address, bytes: WHOLE, value });
            } else {
                self.assign(result, Op::Copy, 64, &[value]);
            }
        }
    }

    /// `bar.sync name, threads` or `bar.red.op result, name, threads, predicate`. Only barrier 0 with no
    /// count of threads is for the whole block.
    pub(super) fn barrier(&mut self, instruction: &Instruction<'_>) {
        let opcode = instruction.opcode;
        let reduces = opcode.has("red");
        if opcode.has("warp") || opcode.has("cluster") || !reduces && !opcode.has("sync") {
            return;
        }
        let (name, operands) = if reduces { (1, 3) } else { (0, 1) };
        if self.known_operand(instruction, name) == Some(0)
            && instruction.operands.len() == operands
        {
            let is_aligned = opcode.name() == "bar" || opcode.has("aligned");
            let barrier = if is_aligned { Barrier::Aligned } else { Barrier::Unaligned };
            self.code.push(Statement::Barrier(barrier));
        }
        if reduces {
            self.assign_all(instruction.values(0), Op::Uniform, 32, &[]);
        }
    }
}
