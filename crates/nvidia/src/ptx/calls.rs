//! The call graph of a module.

use std::collections::HashMap;

use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_model::{DynamicStack, sorted};

use super::outline::{Call, Function, Outline};
use crate::cuda_runtime;

/// Functions are named by their index in the outline.
pub(super) struct CallGraph<'a> {
    by_symbol: HashMap<&'a str, usize>,
    /// The functions whose address is taken, by their numbers of results and parameters.
    pointed_at: HashMap<(usize, usize), Vec<usize>>,
    /// The functions that each function calls itself, or may call through a pointer.
    pub(super) callees: Vec<Vec<usize>>,
}

impl<'a> CallGraph<'a> {
    pub(super) fn new(outline: &Outline<'a>) -> Self {
        let headers = outline.functions.iter().map(|function| &function.header).enumerate();
        let callable = headers.filter(|(_, header)| !header.is_kernel);
        let by_symbol = callable.clone().map(|(at, header)| (header.symbol, at)).collect();
        let mut graph = Self { by_symbol, pointed_at: HashMap::new(), callees: Vec::new() };
        for (at, header) in callable.filter(|(_, header)| outline.values.contains(header.symbol)) {
            let shape = (header.results.len(), header.parameters.len());
            graph.pointed_at.entry(shape).or_default().push(at);
        }
        for caller in &outline.functions {
            let targets = caller.calls.iter().flat_map(|call| graph.targets(call));
            let mut callees: Vec<_> = targets.copied().collect();
            sorted::sort(&mut callees);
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
        let is_elsewhere = |call: &Call| !call.is_indirect && self.targets(call).is_empty();
        function
            .calls
            .iter()
            .any(|call| is_elsewhere(call) && !cuda_runtime::is_toolkits(call.callee))
    }

    /// All that `kernel` may call.
    pub(super) fn paths(&self, kernel: usize) -> CallPaths<usize> {
        CallPaths::from(kernel, |caller| self.callees[caller].iter().copied())
    }

    /// Why the stack of the first of `paths` has no bound, if it has none.
    pub(super) fn dynamic_stack(
        &self,
        outline: &Outline,
        paths: &CallPaths<usize>,
    ) -> DynamicStack {
        let calls = |caller: usize| outline.functions[caller].calls.iter();
        let direct = |caller| {
            calls(caller)
                .filter(|call| !call.is_indirect)
                .flat_map(|call| self.targets(call))
                .copied()
        };
        let has_no_target = |call: &Call| call.is_indirect && self.targets(call).is_empty();
        if paths.has_cycle && paths.functions().any(|at| CallPaths::from(at, direct).has_cycle) {
            DynamicStack::Recursion
        } else if paths.functions().any(|at| outline.functions[at].has_alloca) {
            DynamicStack::Alloca
        } else if paths.has_cycle || paths.functions().flat_map(calls).any(has_no_target) {
            DynamicStack::Unexplained
        } else {
            DynamicStack::No
        }
    }
}
