//! `parameter-size`: arguments that are copied with every launch.

use kernelsmith_model::{Figure, Level};

use crate::breach::{Breach, Excess};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 1024,
    check: Check::Figures { figures: |_| &[Figure::ParameterBytes], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let help = "put the large ones in device memory, and pass a pointer";
    excess.breach(&format!("takes {} bytes of arguments", excess.value), help)
}
