//! `double-precision`: a stray `0.1` that drags single-precision code into doubles.

use kernelsmith_model::{Figure, Level};

use super::{Breach, Check, Definition, Excess, counted, other_places};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::DoubleOperations], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let sites = &excess.kernel.double_sites;
    let others = other_places(sites.iter(), sites.first());
    let help = format!(
        "most GPUs do these 32 to 64 times slower; write `0.1f` for `0.1`, and `sqrtf` for `sqrt`{others}"
    );
    let breach = excess
        .breach(format_args!("has {}", counted(excess.value, "double-precision operation")), help);
    Breach { location: sites.first().cloned().or(breach.location.clone()), ..breach }
}
