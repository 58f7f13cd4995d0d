//! Turns figures and a policy into findings. Nothing here is specific to a backend.
//!
//! The modules are in layers, and each uses only those before it:
//!
//! 1. `baseline` and `input`: what is linted, and against what.
//! 2. `breach`, `definition` and `rules`: what each rule finds, in its own words.
//! 3. `setting`: a rule's level and limit under a policy. `launches` and `scrutiny` need no more.
//! 4. `notices`, `ledger` and `subject`: where findings go, and what a check looks at.
//! 5. `checks`: the ways in which rules are applied.
//! 6. `judge` and `bless`, which run the checks.

mod baseline;
mod bless;
mod breach;
mod checks;
mod definition;
mod input;
mod judge;
mod launches;
mod ledger;
mod notices;
mod other_ptx;
mod rules;
mod scrutiny;
mod setting;
mod subject;
#[cfg(test)]
mod tests;

pub use baseline::{Accepted, Baseline, match_kernels};
pub use input::LintInput;
pub use judge::judge;
pub use launches::settle_launches;
pub use ledger::Verdict;
pub use scrutiny::{set_scrutiny, unmeasured_rule};
