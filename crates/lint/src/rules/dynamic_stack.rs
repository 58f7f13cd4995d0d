//! `dynamic-stack`: a stack that the driver cannot size, and that may overflow at run time.

use kernelsmith_model::{DynamicStack, Figure, Level};

use crate::breach::{Breach, Excess};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::DynamicStack], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    excess.breach("has a stack of no fixed size", advice(excess.kernel.dynamic_stack))
}

pub(super) const fn advice(cause: Option<DynamicStack>) -> &'static str {
    match cause {
        Some(DynamicStack::Recursion) => {
            "the kernel recurses; use a loop, with a stack of a fixed size if it needs one"
        }
        Some(DynamicStack::Alloca) => "the kernel calls `alloca`; use an array of a fixed size",
        _ => "look for recursion, `alloca`, virtual calls and calls through pointers",
    }
}
