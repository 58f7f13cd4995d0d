//! `local-memory-in-loop`: spills and stack accesses that are paid for in every iteration.

use kernelsmith_model::{Figure, Level, LocalMemory, LoopAccess};

use super::register_spill;
use crate::breach::{Breach, Excess, counted, other_places};
use crate::definition::{Check, Definition};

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
    let mut places = Vec::new();
    for site in sites {
        if let Some(location) = &site.location {
            places.push(location);
        }
    }
    let first = places.first().copied();
    let does = format!("has {} of {what} {nesting}", traffic(sites));
    excess.breach(&does, &(advice + &other_places(places, first))).at(first)
}

/// "3 loads and 1 store".
fn traffic(sites: &[LoopAccess]) -> String {
    let mut loads: u32 = 0;
    let mut stores: u32 = 0;
    for site in sites {
        loads = loads.saturating_add(site.loads);
        stores = stores.saturating_add(site.stores);
    }
    let mut kinds = Vec::new();
    if loads > 0 {
        kinds.push(counted(loads, "load"));
    }
    if stores > 0 {
        kinds.push(counted(stores, "store"));
    }
    kinds.join(" and ")
}
