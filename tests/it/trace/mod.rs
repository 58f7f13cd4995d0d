//! What the readers conclude about pointers, stacks and callees, in whole builds.

mod advice;
mod differential;
mod doubles;
mod pointers;
mod routes;
mod stacks;

use kernelsmith::report::Finding;
use kernelsmith::{Report, Rule};

/// The message and the help of each finding of `rule` about the kernel `name`.
fn said(report: &Report, rule: Rule, name: &str) -> String {
    let is_it = |it: &&Finding| it.rule == rule && it.kernel.as_deref() == Some(name);
    let text = |it: &Finding| format!("{}: {}\n", it.message, it.help.as_ref().unwrap());
    report.findings.iter().filter(is_it).map(text).collect()
}
