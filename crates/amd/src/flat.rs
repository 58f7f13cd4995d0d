//! Excuses each flat (generic) access of a kernel, or finds its cause.

use std::cell::LazyCell;

use kernelsmith_inspect::cures::Cause;
use kernelsmith_model::{AccessKind, Excuse, GenericAccess, Kernel, Parameter, SortedMap};

use crate::flow::Addresses;
use crate::language::Language;
use crate::listing::{Function, PathLine};
use crate::opcode::contains_any;
use crate::pointers::Pointers;

/// The flat accesses that are reported as one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site<'a> {
    line: Option<PathLine<'a>>,
    argument: Option<u32>,
    kind: AccessKind,
    verdict: Result<Excuse, Cause>,
}

pub(crate) fn add_accesses<'a>(
    kernel: &mut Kernel,
    reached: &[&'a Function<'a>],
    pointers: &Pointers<'a>,
    language: Language,
) {
    let parameters = kernel.parameters.as_deref().unwrap_or_default();
    let is_struct = |index: usize| matches!(parameters[index], Parameter { size: Some(9..), .. });
    let addresses = LazyCell::new(|| Addresses::trace(reached, pointers, parameters));
    let mut counts = SortedMap::new();
    for function in reached {
        for (at, instruction) in function.instructions.iter().enumerate() {
            let Some(kind) = instruction.flat_access() else { continue };
            let origins = addresses.at(function, at);
            let verdict = match Cause::of(origins) {
                _ if function.is_toolkit() => Ok(Excuse::Toolkit),
                _ if origins.is_own() => Ok(Excuse::NoArgument),
                Cause::Hidden if is_volatile(function, at, kind) => Err(Cause::Volatile),
                cause => Err(cause),
            };
            let argument = origins.argument(is_struct);
            let site = Site { line: instruction.place.line, argument, kind, verdict };
            *counts.entry(site).or_insert(0) += 1;
        }
    }
    let mut total = 0;
    let mut sites = Vec::new();
    for (site, &count) in &counts {
        total += count;
        sites.push(GenericAccess {
            kind: site.kind,
            count,
            location: site.line.map(PathLine::location),
            argument: site.argument,
            excuse: site.verdict.ok(),
            cure: site.verdict.err().map(|cause| cause.cure(language.cure(cause))),
        });
    }
    kernel.generic_accesses = Some(total);
    kernel.generic_sites = sites;
}

/// Whether an access looks as `volatile` ones do: it bypasses the caches, or for a store before
/// gfx11, the kernel waits for it at once.
fn is_volatile(function: &Function<'_>, at: usize, kind: AccessKind) -> bool {
    let operands = function.instructions[at].operands;
    let bypasses = contains_any(operands, &[" glc", " dlc", "sc0 sc1", "SCOPE_SYS"]);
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
