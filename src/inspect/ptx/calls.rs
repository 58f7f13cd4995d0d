//! Which functions call which.

use std::collections::{HashMap, HashSet};

use super::lex::{Statement, Statements, tokens};
use super::outline::{Call, Function, Outline};

/// Functions are named by their index in the outline.
pub(super) struct CallGraph<'a> {
    by_symbol: HashMap<&'a str, usize>,
    /// The functions whose address is taken, by their numbers of results and parameters.
    pointed_at: HashMap<(usize, usize), Vec<usize>>,
    callees: Vec<Vec<usize>>,
}

impl<'a> CallGraph<'a> {
    pub(super) fn new(outline: &Outline<'a>) -> Self {
        let headers = outline.functions.iter().map(|function| &function.header).enumerate();
        let callable = headers.filter(|(_, header)| !header.is_kernel);
        let by_symbol = callable.clone().map(|(at, header)| (header.symbol, at)).collect();
        let mut graph = Self { by_symbol, pointed_at: HashMap::new(), callees: Vec::new() };
        if outline.functions.iter().flat_map(|caller| &caller.calls).any(|call| call.is_indirect) {
            let taken = addresses_taken(outline);
            for (at, header) in callable.filter(|(_, header)| taken.contains(header.symbol)) {
                let shape = (header.results.len(), header.parameters.len());
                graph.pointed_at.entry(shape).or_default().push(at);
            }
        }
        for caller in &outline.functions {
            let targets = caller.calls.iter().flat_map(|call| graph.targets(call));
            let mut callees: Vec<_> = targets.copied().collect();
            callees.sort_unstable();
            callees.dedup();
            graph.callees.push(callees);
        }
        graph
    }

    /// The functions of this module that a call may go to.
    pub(super) fn targets(&self, call: &Call) -> &[usize] {
        if call.is_indirect {
            let shape = (call.results.len(), call.arguments.len());
            self.pointed_at.get(&shape).map_or(&[], Vec::as_slice)
        } else {
            self.by_symbol.get(call.callee).map_or(&[], std::slice::from_ref)
        }
    }

    /// Whether `function` calls one that another file of the user's defines, as relocatable code
    /// can. What the toolkit supplies is not meant.
    pub(super) fn leaves_the_module(&self, function: &Function) -> bool {
        let is_toolkit = |name: &str| {
            matches!(name, "malloc" | "free" | "vprintf")
                || name.starts_with("__")
                || name.starts_with("cuda")
        };
        let is_elsewhere = |call: &Call| !call.is_indirect && self.targets(call).is_empty();
        function.calls.iter().any(|call| is_elsewhere(call) && !is_toolkit(call.callee))
    }

    /// `kernel` and all that it may call, each after one of its callers.
    pub(super) fn reach(&self, kernel: usize) -> Vec<usize> {
        let (mut reached, mut seen) = (vec![kernel], HashSet::from([kernel]));
        let mut next = 0;
        while let Some(&caller) = reached.get(next) {
            reached.extend(self.callees[caller].iter().filter(|&&callee| seen.insert(callee)));
            next += 1;
        }
        reached
    }

    /// For each function, whether it can get into a cycle of calls.
    pub(super) fn reaches_a_cycle(&self) -> Vec<bool> {
        let mut callers = vec![Vec::new(); self.callees.len()];
        for (caller, callees) in self.callees.iter().enumerate() {
            for &callee in callees {
                callers[callee].push(caller);
            }
        }
        // Peel off the functions whose callees are all peeled off. Cycles and their callers stay.
        let mut left: Vec<_> = self.callees.iter().map(Vec::len).collect();
        let mut leaves: Vec<_> = (0..left.len()).filter(|&at| left[at] == 0).collect();
        while let Some(leaf) = leaves.pop() {
            for &caller in &callers[leaf] {
                left[caller] -= 1;
                if left[caller] == 0 {
                    leaves.push(caller);
                }
            }
        }
        left.into_iter().map(|callees| callees > 0).collect()
    }
}

/// Every name that is used as a value, which includes the functions whose address is taken.
fn addresses_taken<'a>(outline: &Outline<'a>) -> HashSet<&'a str> {
    let mut names = outline.initial_names.clone();
    for statement in outline.functions.iter().flat_map(|function| Statements::new(function.body)) {
        if let Statement::Instruction { opcode: "mov.u64" | "mov.b64", operands } = statement {
            names.extend(tokens(operands).last());
        }
    }
    names
}
