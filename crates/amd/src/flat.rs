//! Excuses each flat (generic) access of a kernel, or finds its cause.

use std::cell::LazyCell;

use kernelsmith_inspect::cures::Cause;
use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{AccessKind, Excuse, GenericAccess, Kernel, Parameter, SortedMap};

use crate::listing::{Function, PathLine};
use crate::pointers::Pointers;
use crate::{Language, flow};

pub(crate) fn add_accesses<'a>(
    kernel: &mut Kernel,
    reached: &[&'a Function<'a>],
    pointers: &Pointers<'a>,
    language: Language,
) {
    let parameters = kernel.parameters.as_deref().unwrap_or_default();
    let is_struct = |index: usize| matches!(parameters[index], Parameter { size: Some(9..), .. });
    let addresses = LazyCell::new(|| flow::addresses(reached, pointers, parameters));
    let mut counts = SortedMap::new();
    for function in reached {
        for (at, instruction) in function.instructions.iter().enumerate() {
            let Some(kind) = instruction.flat_access() else { continue };
            let origins =
                addresses.get(&(function.symbol, at)).copied().unwrap_or(Origins::UNKNOWN);
            let verdict = match Cause::of(origins) {
                _ if function.is_toolkit() => Ok(Excuse::Toolkit),
                _ if origins.is_own() => Ok(Excuse::NoArgument),
                Cause::Hidden if is_volatile(function, at, kind) => Err(Cause::Volatile),
                cause => Err(cause),
            };
            let site = (instruction.place.line, origins.argument(is_struct), kind, verdict);
            *counts.entry(site).or_insert(0) += 1;
        }
    }
    kernel.generic_accesses = Some(counts.values().sum());
    let sites = counts.into_iter().map(|((line, argument, kind, verdict), count)| GenericAccess {
        kind,
        count,
        location: line.map(PathLine::location),
        argument,
        excuse: verdict.ok(),
        cure: verdict.err().map(|cause| cause.cure(language.cure(cause))),
    });
    kernel.generic_sites = sites.collect();
}

/// Whether an access looks as `volatile` ones do: it bypasses the caches, or for a store before
/// gfx11, the kernel waits for it at once.
fn is_volatile(function: &Function<'_>, at: usize, kind: AccessKind) -> bool {
    let operands = function.instructions[at].operands;
    let bypasses = [" glc", " dlc", "sc0 sc1", "SCOPE_SYS"].iter().any(|it| operands.contains(it));
    let is_awaited = function.instructions.get(at + 1).is_some_and(|next| {
        next.opcode == "s_waitcnt_vscnt"
            || (next.opcode, next.operands) == ("s_waitcnt", "vmcnt(0)")
    });
    match kind {
        AccessKind::Load => bypasses && !operands.contains(" slc"),
        AccessKind::Store => (bypasses || is_awaited) && !operands.contains(" slc"),
        AccessKind::Atomic => false,
    }
}
