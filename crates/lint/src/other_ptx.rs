//! A precompiled cubin has some figures from the PTX beside it, which may be for another target.

use kernelsmith_model::{Reading, Rule, Target};

/// Whether `rule` judges what only the PTX of a CUDA kernel shows.
pub(crate) fn reads_ptx(rule: Rule) -> bool {
    matches!(
        rule,
        Rule::GlobalAddressSpace
            | Rule::DoublePrecision
            | Rule::DynamicStack
            | Rule::DivergentBarrier
            | Rule::IndexOverflow
            | Rule::UncoalescedAccess
            | Rule::BankConflict
    )
}

/// The target of the PTX that `rule` reads, if that is not the target of `reading`.
pub(crate) fn read_by(rule: Rule, reading: Reading<'_>) -> Option<&Target> {
    if reads_ptx(rule) { reading.image.ptx_target.as_ref() } else { None }
}
