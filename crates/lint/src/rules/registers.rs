//! `registers`: so many per thread that few threads fit.

use kernelsmith_model::{Figure, Level};

use crate::breach::{Breach, Excess};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 128,
    check: Check::Figures { figures: |_| &[Figure::Registers], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let help = "keep fewer values live, with smaller tiles or less unrolling; tighter launch bounds work too, and may spill";
    excess.breach(&format!("uses {} registers", excess.value), help)
}
