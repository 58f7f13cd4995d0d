//! A kernel's basic blocks, and the paths between them.

use std::ops::Range;

use kernelsmith_inspect::graph::{Dominators, Graph, Loops};

use crate::code::{Function, Operand, Origin, Program, Statement};
use crate::{inline, private};

/// An index of [`Flow::blocks`]. A block's successors are after it, except along a loop's back edges,
/// and a loop's blocks are together.
pub(crate) type Block = usize;

pub(crate) struct Flow {
    pub function: Function,
    /// The statements of each block that can be reached. A barrier is the last of its block.
    pub blocks: Vec<Range<usize>>,
    /// A branch's first successor is the one that it jumps to.
    pub graph: Graph,
    pub loops: Loops,
    pub dominators: Dominators,
    pub frontiers: Vec<Vec<Block>>,
}

impl Flow {
    pub(crate) fn of(program: &Program) -> Self {
        let mut function = inline::flatten(program);
        private::promote(&mut function);
        let (ranges, successors) = split(&function);
        let unordered = Graph::new(successors);
        let order = Loops::of(&unordered).nested_order(&unordered);

        let mut numbers = vec![0; ranges.len()];
        for (number, &block) in order.iter().enumerate() {
            numbers[block] = number;
        }
        let mut blocks = Vec::new();
        let mut successors = Vec::new();
        for &block in &order {
            blocks.push(ranges[block].clone());
            let mut renumbered = unordered.successors[block].clone();
            for next in &mut renumbered {
                *next = numbers[*next];
            }
            successors.push(renumbered);
        }
        let graph = Graph::new(successors);
        let dominators = Dominators::of(&graph);
        let frontiers = dominators.frontiers(&graph);
        Self { function, blocks, loops: Loops::of(&graph), graph, dominators, frontiers }
    }

    pub(crate) fn last(&self, block: Block) -> &(Statement, Origin) {
        &self.function.code[self.blocks[block].end - 1]
    }

    /// Whether the edge goes round a loop.
    pub(crate) const fn is_back_edge(from: Block, to: Block) -> bool {
        to <= from
    }
}

/// The blocks in the order of the code, and the successors of each. The code ends with an exit.
fn split(function: &Function) -> (Vec<Range<usize>>, Vec<Vec<usize>>) {
    let mut ranges = Vec::new();
    let mut labelled = vec![None; function.labels];
    let mut start = 0;
    for (at, (statement, _)) in function.code.iter().enumerate() {
        match *statement {
            Statement::Compute { .. } | Statement::Store { .. } | Statement::Access { .. } => {}
            Statement::Label(label) => {
                if start < at {
                    ranges.push(start..at);
                    start = at;
                }
                labelled[label] = Some(ranges.len());
            }
            _ => {
                ranges.push(start..at + 1);
                start = at + 1;
            }
        }
    }

    let mut successors = Vec::new();
    for (block, range) in ranges.iter().enumerate() {
        let (jump, falls_through) = match function.code[range.end - 1].0 {
            Statement::Branch { condition: Operand::Constant(0), .. } => (None, true),
            Statement::Branch { condition: Operand::Constant(_), to } | Statement::Jump(to) => {
                (labelled[to], false)
            }
            Statement::Branch { to, .. } => (labelled[to], true),
            Statement::Exit | Statement::Trap => (None, false),
            _ => (None, true),
        };
        let mut next = Vec::from(jump.as_slice());
        if falls_through && jump != Some(block + 1) {
            next.push(block + 1);
        }
        successors.push(next);
    }
    (ranges, successors)
}
