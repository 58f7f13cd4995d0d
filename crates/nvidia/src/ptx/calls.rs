//! The call graph of a module.

use std::collections::HashMap;

use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_model::{DynamicStack, SortedMap, sorted};

use super::outline::{Call, Function, Outline};
use crate::cuda_runtime;

/// Functions are named by their index in the outline.
pub(super) struct CallGraph<'a> {
    by_symbol: HashMap<&'a str, usize>,
    /// The functions whose address is taken, by their numbers of results and parameters.
    pointed_at: SortedMap<(usize, usize), Vec<usize>>,
    /// The functions that each function calls itself, or may call through a pointer.
    pub(super) callees: Vec<Vec<usize>>,
}

impl<'a> CallGraph<'a> {
    pub(super) fn new(outline: &Outline<'a>) -> Self {
        let mut graph =
            Self { by_symbol: HashMap::new(), pointed_at: SortedMap::new(), callees: Vec::new() };
        for (index, Function { header, .. }) in outline.functions.iter().enumerate() {
            if header.is_kernel {
                continue;
            }
            graph.by_symbol.insert(header.symbol, index);
            if outline.values.contains(header.symbol) {
                let shape = (header.results.len(), header.parameters.len());
                graph.pointed_at.entry(shape).or_default().push(index);
            }
        }
        for caller in &outline.functions {
            let mut callees = Vec::new();
            for call in &caller.calls {
                callees.extend_from_slice(graph.targets(call));
            }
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
        function.calls.iter().any(|call| {
            !call.is_indirect
                && self.targets(call).is_empty()
                && !cuda_runtime::is_toolkits(call.callee)
        })
    }

    /// All that `kernel` may call.
    pub(super) fn paths(&self, kernel: usize) -> CallPaths<usize> {
        CallPaths::from(kernel, |caller| self.callees[caller].clone())
    }

    /// Why the stack of the first of `paths` has no bound, if it has none.
    pub(super) fn dynamic_stack(
        &self,
        outline: &Outline,
        paths: &CallPaths<usize>,
    ) -> DynamicStack {
        let mut has_alloca = false;
        let mut has_unknown_callee = false;
        for &index in paths.as_slice() {
            if paths.has_cycle && self.reaches_recursion(outline, index) {
                return DynamicStack::Recursion;
            }
            let function = &outline.functions[index];
            has_alloca |= function.has_alloca;
            for call in &function.calls {
                has_unknown_callee |= call.is_indirect && self.targets(call).is_empty();
            }
        }
        if has_alloca {
            DynamicStack::Alloca
        } else if paths.has_cycle || has_unknown_callee {
            DynamicStack::Unexplained
        } else {
            DynamicStack::No
        }
    }

    /// Whether direct calls alone lead from `start` into a cycle.
    fn reaches_recursion(&self, outline: &Outline, start: usize) -> bool {
        let direct_callees = |caller: usize| {
            let mut callees = Vec::new();
            for call in &outline.functions[caller].calls {
                if !call.is_indirect {
                    callees.extend_from_slice(self.targets(call));
                }
            }
            callees
        };
        CallPaths::from(start, direct_callees).has_cycle
    }
}
