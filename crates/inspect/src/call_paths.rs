//! The functions that a kernel reaches, and the most expensive chain of calls among them.

use kernelsmith_model::SortedMap;

/// The part of a call graph that one function reaches. `F` identifies a function.
pub struct CallPaths<F> {
    /// Each function with its callees, which come before it. Calls that close a cycle are left out.
    bottom_up: Vec<(F, Vec<F>)>,
    /// Some function calls itself, directly or not.
    pub has_cycle: bool,
}

impl<F: Copy + Ord> CallPaths<F> {
    pub fn from<I>(root: F, callees: impl Fn(F) -> I) -> Self
    where
        I: IntoIterator<Item = F>,
    {
        let mut paths = Self { bottom_up: Vec::new(), has_cycle: false };
        // The stack is explicit, since a chain of calls can be longer than our own stack allows.
        let mut stack = vec![(root, callees(root).into_iter(), Vec::new())];
        let mut is_on_stack = SortedMap::from([(root, true)]);
        while let Some((caller, unvisited, visited)) = stack.last_mut() {
            let Some(callee) = unvisited.next() else {
                is_on_stack.insert(*caller, false);
                paths.bottom_up.push((*caller, std::mem::take(visited)));
                stack.pop();
                continue;
            };
            match is_on_stack.get(&callee) {
                Some(true) => paths.has_cycle = true,
                Some(false) => visited.push(callee),
                None => {
                    visited.push(callee);
                    is_on_stack.insert(callee, true);
                    stack.push((callee, callees(callee).into_iter(), Vec::new()));
                }
            }
        }
        paths
    }

    /// The root, and then every function that it reaches, each after one of its callers.
    pub fn functions(&self) -> impl Iterator<Item = F> {
        self.bottom_up.iter().rev().map(|(function, _)| *function)
    }

    /// The chain of calls from the root whose costs have the greatest sum, with each function's own
    /// cost. A cycle is walked once. `None` if the cost of any reachable function is unknown.
    pub fn worst(&self, cost: impl Fn(F) -> Option<u32>) -> Option<Vec<(F, u32)>> {
        let mut chains = SortedMap::<F, Chain<F>>::new();
        for (function, callees) in &self.bottom_up {
            let next = callees.iter().copied().max_by_key(|callee| chains[callee].total);
            let own = cost(*function)?;
            let total = own.saturating_add(next.map_or(0, |callee| chains[&callee].total));
            chains.insert(*function, Chain { own, total, next });
        }
        let path = std::iter::successors(self.functions().next(), |caller| chains[caller].next);
        Some(path.map(|function| (function, chains[&function].own)).collect())
    }

    /// The sum of the costs along the [worst](Self::worst) chain.
    pub fn worst_total(&self, cost: impl Fn(F) -> Option<u32>) -> Option<u32> {
        Some(self.worst(cost)?.into_iter().map(|(_, cost)| cost).fold(0, u32::saturating_add))
    }
}

/// The worst chain of calls that starts at one function.
struct Chain<F> {
    own: u32,
    total: u32,
    next: Option<F>,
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
