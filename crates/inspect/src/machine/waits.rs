//! The accesses to global memory that come before a kernel's wait for the previous grid.

use kernelsmith_model::{AccessKind, EarlyAccess, Location, SortedSet};

use super::{Function, Instruction, Program};
use crate::graph::first_reaching;

/// An instruction that matters to the order between one grid and the next.
pub struct GridOrder<'a> {
    pub effect: GridEffect,
    /// The file and line of the instruction, and then those of each call that it was inlined at.
    pub inlining: Vec<(&'a str, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GridEffect {
    Waits,
    Calls,
    AccessesGlobalMemory(AccessKind),
}

/// The functions that wait, or call one that does.
type Waiting<'a> = SortedSet<&'a str>;

impl Program<'_> {
    /// The accesses from which a thread that has not waited yet can go on to a wait. A path that never
    /// waits is taken to be for launches that need not. `None` if the kernel is not here.
    pub fn early_accesses(&self, kernel: &str) -> Option<Vec<EarlyAccess>> {
        let paths = self.paths(kernel)?;
        let mut waiting = Waiting::new();
        for &symbol in paths.as_slice().iter().rev() {
            if self.0[symbol].code.iter().any(|instruction| instruction.waits(&waiting)) {
                waiting.insert(symbol);
            }
        }
        let mut found = Vec::new();
        if waiting.is_empty() {
            return Some(found);
        }
        let mut entered = SortedSet::new();
        // Each function with the wait that follows its call, unless it has one of its own.
        let mut pending = vec![(kernel, None)];
        while let Some((symbol, wait_after_call)) = pending.pop() {
            let Some(function) = self.0.get(symbol) else { continue };
            if !entered.insert(symbol) {
                continue;
            }
            for (instruction, own_wait) in function.before_waits(&waiting) {
                let Some(wait) = own_wait.or(wait_after_call) else { continue };
                found.extend(early_access(instruction, wait, own_wait.is_some()));
                for &callee in &instruction.callees {
                    pending.push((callee, (!waiting.contains(callee)).then_some(wait)));
                }
            }
        }
        Some(found)
    }
}

impl<'a> Function<'a> {
    /// The instructions that no wait must precede, each with one that can follow it.
    fn before_waits(
        &self,
        waiting: &Waiting<'_>,
    ) -> Vec<(&Instruction<'a>, Option<&Instruction<'a>>)> {
        let mut graph = self.graph();
        let mut waits = Vec::new();
        for &at in &graph.order {
            if self.code[at].waits(waiting) {
                waits.push(at);
                graph.successors[at].clear();
            }
        }
        let next_waits = graph.first_goals(&waits);
        let from_entry =
            first_reaching(&graph.successors, graph.order.get(..1).unwrap_or_default());
        let mut before = Vec::new();
        for (at, instruction) in self.code.iter().enumerate() {
            if from_entry[at].is_some() {
                before.push((instruction, next_waits[at].map(|wait| &self.code[wait])));
            }
        }
        before
    }
}

impl Instruction<'_> {
    fn waits(&self, waiting: &Waiting<'_>) -> bool {
        matches!(self.grid_order, Some(GridOrder { effect: GridEffect::Waits, .. }))
            || self.callees.iter().any(|callee| waiting.contains(callee))
    }
}

/// An access in another function than the wait is where its call was written.
fn early_access(
    access: &Instruction<'_>,
    wait: &Instruction<'_>,
    are_in_one_function: bool,
) -> Option<EarlyAccess> {
    let GridOrder { effect: GridEffect::AccessesGlobalMemory(kind), inlining } =
        access.grid_order.as_ref()?
    else {
        return None;
    };
    let mut wait_line = wait.line;
    let mut was_moved = if are_in_one_function { None } else { Some(false) };
    // The two were inlined through the same calls, down to the function that has a line for each.
    let mut both = inlining.iter().rev().zip(wait.grid_order.as_ref()?.inlining.iter().rev());
    if are_in_one_function
        && let Some((&(file, line), &(wait_file, number))) = both.find(|(one, other)| one != other)
        && file == wait_file
    {
        was_moved = Some(line > number);
        wait_line = Some((file, number));
    }
    let location =
        |line: Option<(&str, u32)>| line.map(|(file, number)| Location::new(file, number));
    Some(EarlyAccess {
        kind: *kind,
        location: location(access.line),
        wait: location(wait_line),
        was_moved,
    })
}
