//! `local-memory-in-loop`: spills and stack accesses that are paid for in every iteration.

use kernelsmith_model::{Figure, Level, LocalMemory, LoopAccess};

use super::{Breach, Check, Definition, Excess, counted, other_places, register_spill};

pub(super) const RULE: Definition = Definition {
    level: Level::Warn,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::LoopAccesses], explain },
};

const OFF_THE_STACK: &str = "an array that is indexed at run time, or whose address escapes, lives in \
    local memory; unroll the loops over it so that every index is constant, or move it to shared memory";

fn explain(excess: &Excess<'_>) -> Breach {
    let Excess { kernel, reading, target, .. } = excess;
    let sites = &kernel.loop_sites;
    let worst = sites.first();
    let has = |holds| sites.iter().any(|site| site.holds == holds);
    let what = match (has(LocalMemory::Spill), has(LocalMemory::Stack)) {
        (true, true) => "spills and its stack",
        (true, false) => "spilled registers",
        _ => "its stack",
    };
    let nesting = match worst.map_or(1, |site| site.depth) {
        0 | 1 => "in a loop".to_owned(),
        depth => format!("in loops up to {depth} deep"),
    };
    let advice = match worst.map(|site| site.holds) {
        Some(LocalMemory::Spill) => register_spill::advice(kernel, reading.module.backend, target),
        _ => OFF_THE_STACK.to_owned(),
    };
    let mut lines = sites.iter().filter_map(|site| site.location.as_ref());
    let first = lines.next();
    let breach = excess.breach(
        format_args!("has {} of {what} {nesting}", traffic(sites)),
        advice + &other_places(lines, first),
    );
    Breach { location: first.cloned().or(breach.location.clone()), ..breach }
}

/// "3 loads and 1 store".
fn traffic(sites: &[LoopAccess]) -> String {
    let sum = |count: fn(&LoopAccess) -> u32| sites.iter().map(count).fold(0, u32::saturating_add);
    let kinds = [(sum(|site| site.loads), "load"), (sum(|site| site.stores), "store")];
    let present = kinds.into_iter().filter(|(count, _)| *count > 0);
    present.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
}
