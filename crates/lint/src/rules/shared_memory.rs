//! `shared-memory`: more static shared memory per block than some devices have.

use kernelsmith_model::{Figure, Level};

use crate::breach::{Breach, Excess};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 16 << 10,
    check: Check::Figures { figures: |_| &[Figure::SharedBytes], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let help = "use smaller tiles, or one buffer for phases that do not overlap";
    excess.breach(&format!("uses {} bytes of shared memory", excess.value), help)
}
