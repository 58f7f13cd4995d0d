//! What the machine code of every vendor has in common: control flow, calls and memory.

mod waits;

use std::cmp::Reverse;

use kernelsmith_model::{AccessKind, LocalMemory, Location, LoopAccess, SortedMap, sorted};

pub use self::waits::{GridEffect, GridOrder};
use crate::call_paths::CallPaths;
use crate::graph::{Graph, Loops};

/// A module's functions, by symbol.
#[derive(Default)]
pub struct Program<'a>(pub SortedMap<&'a str, Function<'a>>);

#[derive(Default)]
pub struct Function<'a> {
    /// The compiler added the function, as for the slow path of a division.
    pub is_library: bool,
    pub code: Vec<Instruction<'a>>,
}

#[derive(Default)]
pub struct Instruction<'a> {
    /// With its modifiers. Empty for padding.
    pub opcode: &'a str,
    pub falls_through: bool,
    /// The indices of the instructions that it may jump to.
    pub jumps: Vec<usize>,
    pub callees: Vec<&'a str>,
    pub local_access: Option<(LocalMemory, AccessKind)>,
    pub grid_order: Option<GridOrder<'a>>,
    /// The innermost file and line outside the toolkit's headers.
    pub line: Option<(&'a str, u32)>,
}

impl<'a> Function<'a> {
    /// The control flow, with a node for each instruction.
    pub fn graph(&self) -> Graph {
        let mut successors = Vec::new();
        for (at, instruction) in self.code.iter().enumerate() {
            let mut next = Vec::new();
            if instruction.falls_through {
                next.push(at + 1);
            }
            next.extend_from_slice(&instruction.jumps);
            next.retain(|&to| to < self.code.len());
            successors.push(next);
        }
        Graph::new(successors)
    }

    /// The opcodes that a thread can reach.
    pub fn reachable_opcodes(&self) -> Vec<&'a str> {
        let graph = self.graph();
        let mut opcodes = Vec::new();
        for (at, instruction) in self.code.iter().enumerate() {
            if graph.is_reached(at) {
                opcodes.push(instruction.opcode);
            }
        }
        opcodes
    }
}

/// The accesses to local memory that are reported as one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site<'a> {
    depth: u32,
    line: Option<(&'a str, u32)>,
    holds: LocalMemory,
}

impl Site<'_> {
    fn without_accesses(self) -> LoopAccess {
        let location = self.line.map(|(file, line)| Location::new(file, line));
        LoopAccess { holds: self.holds, depth: self.depth, location, loads: 0, stores: 0 }
    }
}

impl<'a> Program<'a> {
    /// `kernel` and the functions that it calls. `None` if the kernel is not here.
    fn paths(&self, kernel: &str) -> Option<CallPaths<&'a str>> {
        let (&symbol, _) = self.0.get_key_value(kernel)?;
        Some(CallPaths::from(symbol, |caller| self.callees(caller)))
    }

    fn callees(&self, caller: &str) -> Vec<&'a str> {
        let mut callees = Vec::new();
        for instruction in &self.0[caller].code {
            for &callee in &instruction.callees {
                if self.0.contains_key(callee) {
                    callees.push(callee);
                }
            }
        }
        callees
    }

    /// How often each opcode occurs in `kernel` and its callees. `None` if the kernel is not here.
    pub fn opcodes(&self, kernel: &str) -> Option<SortedMap<String, u32>> {
        let mut counts = SortedMap::<String, u32>::new();
        for &symbol in self.paths(kernel)?.as_slice() {
            for instruction in &self.0[symbol].code {
                if let Some(count) = counts.get_mut(instruction.opcode) {
                    *count += 1;
                } else if !instruction.opcode.is_empty() {
                    counts.insert(instruction.opcode.to_owned(), 1);
                }
            }
        }
        Some(counts)
    }

    /// The accesses to local memory that `kernel` and its callees make in loops: the deepest first,
    /// and among those the line with the most. `None` if the kernel is not here.
    pub fn loop_accesses(&self, kernel: &str) -> Option<Vec<LoopAccess>> {
        let paths = self.paths(kernel)?;
        // The depth of each function's deepest call.
        let mut called_at = SortedMap::new();
        called_at.insert(kernel, 0);
        let mut sites = SortedMap::new();
        for &symbol in paths.as_slice() {
            let function = &self.0[symbol];
            if function.is_library {
                continue;
            }
            let Some(&outer) = called_at.get(symbol) else { continue };
            let graph = function.graph();
            let loops = Loops::of(&graph);
            for &at in &graph.order {
                let instruction = &function.code[at];
                let depth = outer + loops.depth(at);
                for &callee in &instruction.callees {
                    let deepest = called_at.entry(callee).or_insert(depth);
                    *deepest = depth.max(*deepest);
                }
                if depth > 0
                    && let Some((holds, kind)) = instruction.local_access
                {
                    let site = Site { depth, line: instruction.line, holds };
                    let counts = sites.entry(site).or_insert_with(|| site.without_accesses());
                    match kind {
                        AccessKind::Load => counts.loads += 1,
                        _ => counts.stores += 1,
                    }
                }
            }
        }
        let mut accesses = Vec::new();
        for (_, access) in sites {
            accesses.push(access);
        }
        sorted::sort_by_key(&mut accesses, |site| Reverse((site.depth, site.loads + site.stores)));
        Some(accesses)
    }
}
