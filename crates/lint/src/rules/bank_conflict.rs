//! `bank-conflict`: a warp's access to shared memory that one bank has to serve in several passes.

use kernelsmith_model::{Backend, Figure, Kernel, Level, MemorySpace, Reading};

use crate::breach::LineBreach;
use crate::definition::{Check, Definition, LineCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 1,
    check: Check::Lines(LineCheck {
        figure: Figure::BankConflicts,
        backends: &[Backend::Cuda, Backend::Hip],
        find,
    }),
};

fn find(reading: Reading<'_>, kernel: &Kernel) -> Vec<LineBreach> {
    let mut breaches = Vec::new();
    for pattern in &kernel.access_patterns {
        if pattern.space == MemorySpace::Shared && pattern.waste() > 1 {
            let has = format!("has a {}-way bank conflict in a {}", pattern.waste(), pattern.kind);
            let fix = format!(
                "pad each row by {} bytes, or swizzle the column with the row, as in `column ^ row`",
                pattern.bytes.max(4)
            );
            breaches.push(LineBreach::of_pattern(reading, kernel, pattern, &has, &fix));
        }
    }
    breaches
}
