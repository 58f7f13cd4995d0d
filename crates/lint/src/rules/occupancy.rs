//! `occupancy`: too few resident warps to hide the latency of memory.

use kernelsmith_model::{BlockSizeSource, Figure, Level, Limiter};

use crate::breach::{Breach, Excess};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 25,
    check: Check::Figures { figures: |_| &[Figure::Occupancy], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let kernel = excess.kernel;
    let blocks = kernel.occupancy.map(|occupancy| {
        let source = match occupancy.block_size_source {
            BlockSizeSource::Policy => "the policy's size",
            BlockSizeSource::LaunchBounds => "its launch bounds",
            BlockSizeSource::BestCase => "the best case",
        };
        format!(" with blocks of {} ({source})", occupancy.block_size)
    });
    let help = match kernel.occupancy.map(|occupancy| occupancy.limited_by) {
        Some(Limiter::Registers) => format!(
            "its {} registers limit it; keep fewer values live",
            kernel.registers.unwrap_or_default()
        ),
        Some(Limiter::SharedMemory) => {
            format!(
                "its {} bytes of shared memory limit it; use less, or larger blocks",
                kernel.shared_bytes.unwrap_or_default()
            )
        }
        Some(Limiter::Blocks) => {
            "its blocks are too small to fill a multiprocessor; launch larger ones".to_owned()
        }
        Some(Limiter::Barriers) => {
            "its named barriers limit it; use fewer, or larger blocks".to_owned()
        }
        Some(Limiter::BlockSize) => "it cannot be launched with blocks of that size".to_owned(),
        Some(Limiter::Warps) | None => {
            "choose a block size that divides the threads of a multiprocessor".to_owned()
        }
    };
    let does = format!("reaches {}% occupancy{}", excess.value, blocks.unwrap_or_default());
    excess.breach(&does, &help)
}
