//! The functions that a kernel reaches, and the most expensive chain of calls among them.

use kernelsmith_model::SortedMap;

/// The part of a call graph that one function reaches. `F` identifies a function.
pub struct CallPaths<F> {
    /// The root first, and each function before its callees.
    functions: Vec<F>,
    /// Each function's callees, as indices of `functions`. Calls that close a cycle are left out.
    callees: Vec<Vec<usize>>,
    /// Some function calls itself, directly or not.
    pub has_cycle: bool,
}

impl<F: Copy + Ord> CallPaths<F> {
    pub fn from<I>(root: F, callees: impl Fn(F) -> I) -> Self
    where
        I: IntoIterator<Item = F>,
    {
        // The functions are numbered as they are found, so that the walk need not be generic.
        let mut found = vec![root];
        let mut numbers = SortedMap::new();
        numbers.insert(root, 0);
        let mut graph = Vec::new();
        while let Some(&caller) = found.get(graph.len()) {
            let mut called = Vec::new();
            for callee in callees(caller) {
                let number = *numbers.entry(callee).or_insert(found.len());
                if number == found.len() {
                    found.push(callee);
                }
                called.push(number);
            }
            graph.push(called);
        }
        let numbered = walk(&graph);
        let mut functions = Vec::new();
        for &number in &numbered.functions {
            functions.push(found[number]);
        }
        Self { functions, callees: numbered.callees, has_cycle: numbered.has_cycle }
    }

    /// The root, and then every function that it reaches, each after one of its callers.
    pub fn as_slice(&self) -> &[F] {
        &self.functions
    }

    /// The items of [`as_slice`](Self::as_slice).
    pub fn functions(&self) -> impl Iterator<Item = F> {
        self.functions.iter().copied()
    }

    /// The chain of calls from the root whose costs have the greatest sum, with each function's own
    /// cost. A cycle is walked once. `None` if the cost of any reachable function is unknown.
    pub fn worst(&self, cost: impl Fn(F) -> Option<u32>) -> Option<Vec<(F, u32)>> {
        let costs = self.costs(&cost)?;
        let chains = worst_chains(&self.callees, &costs);
        let mut path = Vec::new();
        let mut next = Some(0);
        while let Some(at) = next {
            path.push((self.functions[at], costs[at]));
            next = chains[at].next;
        }
        Some(path)
    }

    /// The sum of the costs along the [worst](Self::worst) chain.
    pub fn worst_total(&self, cost: impl Fn(F) -> Option<u32>) -> Option<u32> {
        Some(worst_chains(&self.callees, &self.costs(&cost)?)[0].total)
    }

    fn costs(&self, cost: &dyn Fn(F) -> Option<u32>) -> Option<Vec<u32>> {
        let mut costs = Vec::new();
        for &function in &self.functions {
            costs.push(cost(function)?);
        }
        Some(costs)
    }
}

#[derive(Clone, Copy)]
enum Visit {
    NotYet,
    OnStack,
    /// With the function's place in the result.
    Done(usize),
}

/// Walks depth first from function 0, which reaches all. `graph` has the callees of each function.
fn walk(graph: &[Vec<usize>]) -> CallPaths<usize> {
    let count = graph.len();
    let mut paths =
        CallPaths { functions: vec![0; count], callees: vec![Vec::new(); count], has_cycle: false };
    let mut visits = vec![Visit::NotYet; count];
    let mut calls_done = vec![0; count];
    // The stack is explicit, since a chain of calls can be longer than our own stack allows.
    let mut stack = vec![0];
    visits[0] = Visit::OnStack;
    // The places are filled from the last on, so that callers come first.
    let mut place = count;
    while let Some(&caller) = stack.last() {
        if let Some(&callee) = graph[caller].get(calls_done[caller]) {
            calls_done[caller] += 1;
            if let Visit::NotYet = visits[callee] {
                visits[callee] = Visit::OnStack;
                stack.push(callee);
            }
            continue;
        }
        place -= 1;
        paths.functions[place] = caller;
        for &callee in &graph[caller] {
            match visits[callee] {
                Visit::Done(callees_place) => paths.callees[place].push(callees_place),
                _ => paths.has_cycle = true,
            }
        }
        visits[caller] = Visit::Done(place);
        stack.pop();
    }
    paths
}

/// The worst chain of calls that starts at one function.
#[derive(Clone, Copy, Default)]
struct Chain {
    total: u32,
    next: Option<usize>,
}

/// Of callees whose chains cost the same, the last is taken.
fn worst_chains(callees: &[Vec<usize>], costs: &[u32]) -> Vec<Chain> {
    let mut chains = vec![Chain::default(); costs.len()];
    for caller in (0..costs.len()).rev() {
        let mut chain = Chain::default();
        for &callee in &callees[caller] {
            if chains[callee].total >= chain.total {
                chain = Chain { total: chains[callee].total, next: Some(callee) };
            }
        }
        chain.total = chain.total.saturating_add(costs[caller]);
        chains[caller] = chain;
    }
    chains
}

#[cfg(test)]
mod tests {
    use super::CallPaths;

    fn paths(callees: &[&[usize]]) -> CallPaths<usize> {
        CallPaths::from(0, |caller| callees[caller].iter().copied())
    }

    #[test]
    fn nested_callees_add_up_and_alternatives_do_not() {
        let diamond = paths(&[&[1, 2], &[3], &[3], &[], &[0]]);
        let costs = [1, 10, 20, 100, 1000];
        assert_eq!(diamond.worst(|at| Some(costs[at])), Some(vec![(0, 1), (2, 20), (3, 100)]));
        assert!(!diamond.has_cycle);
    }

    #[test]
    fn a_cycle_is_reported_and_counts_once() {
        let cycle = paths(&[&[1], &[2], &[1, 2]]);
        assert_eq!((cycle.has_cycle, cycle.worst_total(|_| Some(8))), (true, Some(24)));
    }

    #[test]
    fn one_unknown_cost_makes_the_total_unknown() {
        assert_eq!(paths(&[&[1, 2], &[], &[]]).worst_total(|at| (at != 1).then_some(8)), None);
    }
}
