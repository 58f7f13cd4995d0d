//! Lowers branches, calls and barriers.

use std::collections::HashMap;

use kernelsmith_threads::code::{self, Barrier, Label, Statement, Variable};
use spirv::{GroupOperation, Op, Scope};

use super::Lowerer;
use crate::instruction::Instruction;
use crate::values::Values;
use crate::words::Id;

/// Whether all invocations of a workgroup must reach the instruction together.
pub(super) fn synchronises(values: &Values<'_>, instruction: &Instruction<'_>) -> bool {
    let is_collective =
        |op| op == Op::ControlBarrier || (Op::GroupAsyncCopy..=Op::GroupSMax).contains(&op);
    instruction.op.is_some_and(is_collective)
        && values
            .count(instruction.operand(0))
            .is_some_and(|scope| scope <= Scope::Workgroup as u32)
}

/// A phi becomes variables of its own, which each predecessor assigns.
#[derive(Default)]
pub(super) struct Phis {
    /// By block, the phis that it gives a value, and those values.
    outgoing: HashMap<Id, Vec<[Id; 2]>>,
    incoming: HashMap<Id, Vec<Variable>>,
    /// The block that is being lowered.
    block: Id,
}

impl Phis {
    pub(super) fn of(body: &[Instruction<'_>]) -> Self {
        let mut phis = Self::default();
        for phi in body {
            if phi.is(Op::Phi) {
                for pair in phi.operands.chunks_exact(2) {
                    phis.outgoing.entry(pair[1]).or_default().push([phi.id, pair[0]]);
                }
            }
        }
        phis
    }
}

impl Lowerer<'_> {
    /// Returns whether the instruction is one of this file's.
    pub(super) fn add_control(&mut self, instruction: &Instruction<'_>) -> bool {
        let Some(op) = instruction.op else { return false };
        match op {
            Op::Label => {
                self.phis.block = instruction.operand(0);
                let label = self.label(self.phis.block);
                self.code.push(Statement::Label(label));
            }
            Op::Phi => {
                let mut operands = Vec::new();
                for variable in self.incoming(instruction.id) {
                    operands.push(code::Operand::Variable(variable));
                }
                self.set(instruction.id, &operands);
            }
            Op::Branch | Op::BranchConditional | Op::Switch => self.add_branch(op, instruction),
            Op::Return => self.code.push(Statement::Return),
            Op::ReturnValue => {
                let operands = self.read(instruction.operand(0));
                self.copy(&self.code.results.clone(), &operands);
                self.code.push(Statement::Return);
            }
            Op::EmitMeshTasksEXT => self.code.push(Statement::Exit),
            Op::Unreachable | Op::Kill | Op::TerminateInvocation => self.code.push(Statement::Trap),
            Op::FunctionCall => self.add_call(instruction),
            _ if synchronises(self.values, instruction) => {
                self.code.push(Statement::Barrier(Barrier::Aligned));
                let is_scan = op >= Op::GroupIAdd
                    && op <= Op::GroupSMax
                    && instruction.operand(1) != GroupOperation::Reduce as u32;
                self.set_all(
                    instruction.id,
                    if is_scan { code::Op::Varying } else { code::Op::Uniform },
                );
            }
            _ => return false,
        }
        true
    }

    fn label(&mut self, block: Id) -> Label {
        *self.labels.entry(block).or_insert_with(|| self.code.label())
    }

    fn incoming(&mut self, phi: Id) -> Vec<Variable> {
        if let Some(known) = self.phis.incoming.get(&phi) {
            return known.clone();
        }
        let variables = self.new_variables(self.module.get(phi).ty);
        self.phis.incoming.insert(phi, variables.clone());
        variables
    }

    fn add_branch(&mut self, op: Op, branch: &Instruction<'_>) {
        for [phi, value] in self.phis.outgoing.remove(&self.phis.block).unwrap_or_default() {
            if !self.module.get(value).is(Op::Undef) {
                let variables = self.incoming(phi);
                let operands = self.read(value);
                self.copy(&variables, &operands);
            }
        }
        let otherwise = match op {
            Op::BranchConditional => {
                let condition = self.read_whole(branch.operand(0));
                let to = self.label(branch.operand(1));
                self.code.push(Statement::Branch { condition, to });
                branch.operand(2)
            }
            Op::Switch => {
                let selector = self.read_whole(branch.operand(0));
                let bits = self.bits(self.module.get(branch.operand(0)).ty);
                for case in branch.operands_from(2).chunks_exact(if bits > 32 { 3 } else { 2 }) {
                    let high = if bits > 32 { case[1] } else { 0 };
                    let to = self.label(case[case.len() - 1]);
                    self.code.jump_if_equal(
                        selector,
                        bits,
                        i64::from(high) << 32 | i64::from(case[0]),
                        to,
                    );
                }
                branch.operand(1)
            }
            _ => branch.operand(0),
        };
        let to = self.label(otherwise);
        self.code.push(Statement::Jump(to));
    }

    fn add_call(&mut self, call: &Instruction<'_>) {
        let function = call.operand(0);
        let is_defined = self.module.body(function).iter().any(|part| part.is(Op::Label));
        let mut arguments = Vec::new();
        if is_defined {
            for variable in self.own_memory {
                arguments.append(&mut self.read(variable.id));
            }
        }
        for &argument in call.operands_from(1) {
            arguments.append(&mut self.read(argument));
        }
        match self.functions.iter().position(|&other| other == function) {
            Some(callee) if is_defined => {
                let results = self.variables_of(call.id);
                self.code.push(Statement::Call { callee, arguments, results });
            }
            _ => {
                let import = self.imports.iter().find(|(id, _)| *id == function);
                let result =
                    self.code.call_driver(import.map_or("", |(_, symbol)| symbol), &arguments);
                self.set(call.id, &[result]);
            }
        }
    }
}
