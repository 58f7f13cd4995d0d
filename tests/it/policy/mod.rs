//! The linter: its rules, overrides and baseline, and its errors for an invalid policy.

mod baseline;
mod limits;
mod messages;
mod mistakes;
mod overrides;
mod rules;
mod sharing;
mod sizes;

use crate::support::Project;

pub(crate) const DENY_SPILLS: &str = "[lints]\nregister-spill = \"deny\"\n";

/// `starved` and `spills_in_callee` spill, and `roomy` and `stack_only` do not.
pub(crate) fn spilling(policy: &str) -> Project {
    let project = Project::new();
    project.fixture("cuda/spill.cu").policy(policy);
    project
}
