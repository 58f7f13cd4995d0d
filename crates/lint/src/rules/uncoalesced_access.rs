//! `uncoalesced-access`: a warp's access that takes more sectors of global memory than its bytes need.

use kernelsmith_model::{AccessPattern, Backend, Figure, Kernel, Level, MemorySpace, Reading};

use crate::breach::LineBreach;
use crate::definition::{Check, Definition, LineCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 1,
    check: Check::Lines(LineCheck {
        figure: Figure::UncoalescedAccesses,
        backends: &[Backend::Cuda, Backend::Hip],
        find,
    }),
};

/// Threads that are no further apart than this are taken to have neighbouring structs.
const STRUCT_BYTES: u64 = 64;

fn find(reading: Reading<'_>, kernel: &Kernel) -> Vec<LineBreach> {
    let unit = if reading.module.backend == Backend::Hip { "cache lines" } else { "sectors" };
    let mut breaches = Vec::new();
    for pattern in &kernel.access_patterns {
        if pattern.space == MemorySpace::Global && pattern.waste() > 1 {
            let AccessPattern { kind, cost, least, .. } = pattern;
            let takes =
                format!("takes {cost} {unit} per {kind} of a warp, where {least} would do,");
            breaches.push(LineBreach::of_pattern(reading, kernel, pattern, &takes, fix(pattern)));
        }
    }
    breaches
}

fn fix(pattern: &AccessPattern) -> &'static str {
    match pattern.stride {
        Some(..=STRUCT_BYTES) => {
            "access each thread's elements as one aligned vector, such as a `float4`, or give \
             neighbouring elements to neighbouring threads"
        }
        _ => {
            "let `threadIdx.x` run along the contiguous dimension, or transpose a tile in shared memory"
        }
    }
}
