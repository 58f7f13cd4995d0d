//! `index-overflow`: a 32-bit index of global memory that wraps in a large buffer.

use kernelsmith_model::{Backend, Figure, IndexOverflow, Kernel, Level, OverflowCause, Reading};

use crate::breach::LineBreach;
use crate::definition::{Check, Definition, LineCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Lines(LineCheck {
        figure: Figure::IndexOverflows,
        backends: &[Backend::Cuda, Backend::Hip],
        find,
    }),
};

fn find(reading: Reading<'_>, kernel: &Kernel) -> Vec<LineBreach> {
    let mut breaches = Vec::new();
    for site in &kernel.overflow_sites {
        let (what, help) = match site.cause {
            OverflowCause::Product => (
                "product",
                "widen a factor before you multiply, as in `(int64_t)row * columns`, and keep the index in 64 bits",
            ),
            OverflowCause::Counter => (
                "counter",
                "its bound has 64 bits, so make the counter a `size_t` or an `int64_t` too",
            ),
        };
        let does = format!(
            "indexes global memory with a 32-bit {what}, which wraps at {} on {reading}",
            limit(site)
        );
        let breach = LineBreach::new(kernel, site.location.as_ref(), &does, help);
        breaches.push(breach.related_to(site.access.as_ref(), "the index is used here"));
    }
    breaches
}

/// "2^31 elements (8 GiB)".
fn limit(site: &IndexOverflow) -> String {
    let (exponent, gibibytes) = if site.is_signed { (31, 2) } else { (32, 4) };
    match site.element_bytes {
        Some(bytes) => format!("2^{exponent} elements ({} GiB)", gibibytes * u64::from(bytes)),
        None => format!("2^{exponent} elements"),
    }
}
