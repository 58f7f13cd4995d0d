//! The values that a kernel's branches and addresses are computed from, each assigned once (SSA).

use std::collections::HashMap;
use std::ops::Range;

use crate::code::{Access, Op, Operand, Origin, Statement, Variable};
use crate::flow::{Block, Flow};

/// An index of [`Values::all`]. A value comes after its operands, unless a loop carries them.
pub(crate) type Value = usize;

/// What an operand is that is absent, or that nothing has assigned.
pub(crate) const UNDEFINED: Value = 0;

pub(crate) struct Definition {
    pub op: Op,
    pub bits: u32,
    /// Three, but for a phi, which has one for each predecessor of its block. None is a copy.
    pub operands: Vec<Value>,
    pub block: Block,
    pub origin: Origin,
}

pub(crate) struct AccessSite {
    pub access: Access,
    pub address: Value,
    pub block: Block,
    pub origin: Origin,
}

pub(crate) struct Values {
    pub all: Vec<Definition>,
    /// By block, its phis.
    pub phis: Vec<Range<Value>>,
    /// By block, the condition of the branch that ends it, as a copy that is made in that block.
    pub conditions: Vec<Option<Value>>,
    /// Those of one block are together, and in order.
    pub accesses: Vec<AccessSite>,
}

impl Values {
    /// Only the branches of the blocks that `matter` are looked at.
    pub(crate) fn of(flow: &Flow, matter: &[bool], with_accesses: bool) -> Self {
        let mut builder = Builder::new(flow);
        let roots = builder.roots(matter, with_accesses);
        builder.keep_sources(roots);
        let phis = builder.place_phis();
        builder.number(&phis);
        builder.connect(&phis);
        builder.values.skip_copies();
        builder.values
    }

    pub(crate) fn constant(&self, value: Value) -> Option<i64> {
        match self.all[value].op {
            Op::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// Whether two values are computed by the same steps, from values that are both the same and `fixed`.
    pub(crate) fn are_alike(
        &self,
        one: Value,
        other: Value,
        is_fixed: &dyn Fn(Value) -> bool,
    ) -> bool {
        const MOST_STEPS: u32 = 6;
        self.are_alike_within(MOST_STEPS, [one, other], is_fixed)
    }

    fn are_alike_within(
        &self,
        steps: u32,
        [one, other]: [Value; 2],
        is_fixed: &dyn Fn(Value) -> bool,
    ) -> bool {
        use Op::{AcrossLanes, Combine, Mix, Phi, Private, Uniform, Varying};
        if one == other && (one == UNDEFINED || is_fixed(one)) {
            return true;
        }
        let [a, b] = [&self.all[one], &self.all[other]];
        steps > 0
            && a.op == b.op
            && a.bits == b.bits
            && !matches!(a.op, Uniform | Varying | Mix | Combine | Private | AcrossLanes(_) | Phi)
            && (0..3).all(|at| {
                self.are_alike_within(steps - 1, [a.operands[at], b.operands[at]], is_fixed)
            })
    }

    fn skip_copies(&mut self) {
        let mut sources: Vec<Value> = Vec::new();
        for (value, Definition { op, operands, .. }) in self.all.iter().enumerate() {
            let is_copy = *op == Op::Copy && operands[0] < value;
            sources.push(if is_copy { sources[operands[0]] } else { value });
        }
        for definition in &mut self.all {
            for operand in &mut definition.operands {
                *operand = sources[*operand];
            }
        }
        for site in &mut self.accesses {
            site.address = sources[site.address];
        }
    }
}

struct Builder<'a> {
    flow: &'a Flow,
    values: Values,
    /// By variable, the statements that assign it, and their blocks.
    assignments: Vec<Vec<(usize, Block)>>,
    /// By statement.
    is_kept: Vec<bool>,
    value_of: Vec<Value>,
    /// The variables that the kept statements read.
    variables: Vec<Variable>,
    constants: HashMap<i64, Value>,
    /// By variable, its value at the statement that is being connected.
    current: Vec<Value>,
}

/// A step of the walk down the dominator tree.
enum Step {
    Enter(Block),
    /// Gives a variable the value that it had before a block.
    Restore(Variable, Value),
}

impl<'a> Builder<'a> {
    fn new(flow: &'a Flow) -> Self {
        let code = &flow.function.code;
        let mut assignments = vec![Vec::new(); flow.function.variables];
        for (block, range) in flow.blocks.iter().enumerate() {
            for at in range.clone() {
                if let Statement::Compute { result, .. } = code[at].0 {
                    assignments[result].push((at, block));
                }
            }
        }
        let conditions = vec![None; flow.blocks.len()];
        let mut builder = Self {
            flow,
            values: Values { all: Vec::new(), phis: Vec::new(), conditions, accesses: Vec::new() },
            assignments,
            is_kept: vec![false; code.len()],
            value_of: vec![UNDEFINED; code.len()],
            variables: Vec::new(),
            constants: HashMap::new(),
            current: vec![UNDEFINED; flow.function.variables],
        };
        builder.define(Op::Uniform, 64, 0, 0);
        builder
    }

    fn define(&mut self, op: Op, bits: u32, block: Block, origin: Origin) -> Value {
        let count = if op == Op::Phi { self.flow.graph.predecessors[block].len() } else { 3 };
        let operands = vec![UNDEFINED; count];
        self.values.all.push(Definition { op, bits, operands, block, origin });
        self.values.all.len() - 1
    }

    fn roots(&self, matter: &[bool], with_accesses: bool) -> Vec<usize> {
        let mut roots = Vec::new();
        for (block, range) in self.flow.blocks.iter().enumerate() {
            if matter[block] && self.flow.graph.successors[block].len() == 2 {
                roots.push(range.end - 1);
            }
            if !with_accesses {
                continue;
            }
            for at in range.clone() {
                if let Statement::Access { .. } = self.flow.function.code[at].0 {
                    roots.push(at);
                }
            }
        }
        roots
    }

    /// Keeps the `pending` statements, and all that they are computed from.
    fn keep_sources(&mut self, mut pending: Vec<usize>) {
        let mut is_read = vec![false; self.assignments.len()];
        while let Some(at) = pending.pop() {
            self.is_kept[at] = true;
            for operand in &self.flow.function.code[at].0.operands() {
                match *operand {
                    Operand::Variable(variable) if !is_read[variable] => {
                        is_read[variable] = true;
                        self.variables.push(variable);
                        for &(assignment, _) in &self.assignments[variable] {
                            pending.push(assignment);
                        }
                    }
                    Operand::Constant(constant) if !self.constants.contains_key(&constant) => {
                        let value = self.define(Op::Constant(constant), 64, 0, 0);
                        self.constants.insert(constant, value);
                    }
                    _ => {}
                }
            }
        }
    }

    /// By block, the variables that have a phi there: wherever two of their assignments meet.
    fn place_phis(&self) -> Vec<Vec<Variable>> {
        let mut phis = vec![Vec::new(); self.flow.blocks.len()];
        let mut pending = Vec::new();
        for &variable in &self.variables {
            if self.is_assigned_once(variable) {
                continue;
            }
            for &(_, block) in &self.assignments[variable] {
                pending.push(block);
            }
            while let Some(block) = pending.pop() {
                for &join in &self.flow.frontiers[block] {
                    if phis[join].last() != Some(&variable) {
                        phis[join].push(variable);
                        pending.push(join);
                    }
                }
            }
        }
        phis
    }

    /// Such a variable needs no phi, unless it is computed from its own earlier value.
    fn is_assigned_once(&self, variable: Variable) -> bool {
        let [(at, _)] = self.assignments[variable][..] else { return false };
        !self.flow.function.code[at].0.operands().contains(&Operand::Variable(variable))
    }

    /// Defines every value, as yet without its operands.
    fn number(&mut self, phis: &[Vec<Variable>]) {
        let flow = self.flow;
        for (block, range) in flow.blocks.iter().enumerate() {
            let first = self.values.all.len();
            for _ in &phis[block] {
                self.define(Op::Phi, 64, block, flow.function.code[range.start].1);
            }
            self.values.phis.push(first..self.values.all.len());
            for at in range.clone() {
                if !self.is_kept[at] {
                    continue;
                }
                match flow.function.code[at] {
                    (Statement::Compute { result, op, bits, .. }, origin) => {
                        self.value_of[at] = self.define(op, bits, block, origin);
                        if self.is_assigned_once(result) {
                            self.current[result] = self.value_of[at];
                        }
                    }
                    (Statement::Branch { .. }, origin) => {
                        self.value_of[at] = self.define(Op::Copy, 1, block, origin);
                        self.values.conditions[block] = Some(self.value_of[at]);
                    }
                    _ => {}
                }
            }
        }
    }

    /// Gives each value its operands.
    fn connect(&mut self, phis: &[Vec<Variable>]) {
        let flow = self.flow;
        // By block, the successors that have phis, and which of their operands it gives.
        let mut feeds = vec![Vec::new(); phis.len()];
        for (join, sources) in flow.graph.predecessors.iter().enumerate() {
            for (position, &source) in sources.iter().enumerate() {
                feeds[source].push((join, position));
            }
        }
        let mut steps = vec![Step::Enter(0)];
        while let Some(step) = steps.pop() {
            let block = match step {
                Step::Enter(block) => block,
                Step::Restore(variable, value) => {
                    self.current[variable] = value;
                    continue;
                }
            };
            for (nth, &variable) in phis[block].iter().enumerate() {
                steps.push(self.assign(variable, self.values.phis[block].start + nth));
            }
            for at in flow.blocks[block].clone() {
                if self.is_kept[at]
                    && let Some(result) = self.connect_statement(at, block)
                {
                    steps.push(self.assign(result, self.value_of[at]));
                }
            }
            for &(join, position) in &feeds[block] {
                for (nth, &variable) in phis[join].iter().enumerate() {
                    let phi = self.values.phis[join].start + nth;
                    self.values.all[phi].operands[position] = self.current[variable];
                }
            }
            for &child in &flow.dominators.tree.successors[block] {
                steps.push(Step::Enter(child));
            }
        }
    }

    /// Returns the step that undoes the assignment.
    fn assign(&mut self, variable: Variable, value: Value) -> Step {
        Step::Restore(variable, std::mem::replace(&mut self.current[variable], value))
    }

    /// Returns the variable that the statement assigns.
    fn connect_statement(&mut self, at: usize, block: Block) -> Option<Variable> {
        let (statement, origin) = &self.flow.function.code[at];
        if let Statement::Access { access, address } = *statement {
            let address = self.read(address);
            self.values.accesses.push(AccessSite { access, address, block, origin: *origin });
            return None;
        }
        for (position, &operand) in statement.operands().iter().enumerate() {
            self.values.all[self.value_of[at]].operands[position] = self.read(operand);
        }
        match *statement {
            Statement::Compute { result, .. } => Some(result),
            _ => None,
        }
    }

    fn read(&self, operand: Operand) -> Value {
        match operand {
            Operand::Absent => UNDEFINED,
            Operand::Variable(variable) => self.current[variable],
            Operand::Constant(constant) => self.constants[&constant],
        }
    }
}
