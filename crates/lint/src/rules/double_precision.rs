//! `double-precision`: a stray `0.1` that drags single-precision code into doubles.

use kernelsmith_model::{Figure, Level};

use crate::breach::{Breach, Excess, counted, other_places};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::DoubleOperations], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let sites = &excess.kernel.double_sites;
    let others = other_places(sites.iter().collect(), sites.first());
    let help = format!(
        "most GPUs do these 32 to 64 times slower; write `0.1f` for `0.1`, and `sqrtf` for `sqrt`{others}"
    );
    let does = format!("has {}", counted(excess.value, "double-precision operation"));
    excess.breach(&does, &help).at(sites.first())
}
