//! `instructions`: machine instructions that a kernel must have, or must not.

use kernelsmith_config::{Lint, OpcodePattern};
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{Figure, Kernel, Level, Reading, SortedMap};

use crate::breach::Breach;
use crate::definition::{Check, Definition, KernelCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Kernels(KernelCheck {
        needs: |lint| lint.sets_a_bound().then_some(Figure::Instructions),
        kernels: |reading| reading.kernels().iter().collect(),
        of_kernel,
        of_image: None,
    }),
};

const LISTING: &str = "KERNELSMITH_DUMP_DIR writes the machine code to read";

fn of_kernel(reading: Reading<'_>, kernel: &Kernel, lint: &Lint, _: &Layouts) -> Vec<Breach> {
    let Some(opcodes) = &kernel.opcodes else { return Vec::new() };
    let mut breaches = Vec::new();
    for pattern in lint.require.as_deref().unwrap_or_default() {
        if matching(pattern, opcodes).is_some() {
            continue;
        }
        let help = match matching(&relatives(pattern), opcodes) {
            Some(near) => format!("it has {near}; {LISTING}"),
            None => LISTING.to_owned(),
        };
        breaches.push(Breach::about(kernel, &format!("has no `{pattern}` on {reading}"), &help));
    }
    for pattern in lint.forbid.as_deref().unwrap_or_default() {
        if let Some(found) = matching(pattern, opcodes) {
            let does = format!("has the forbidden `{pattern}` on {reading}");
            breaches.push(Breach::about(kernel, &does, &format!("it has {found}; {LISTING}")));
        }
    }
    breaches
}

/// "2 LDG.E, 1 LDG.E.64", or `None` if no opcode matches. The patterns were checked on loading.
fn matching(pattern: &str, opcodes: &SortedMap<String, u32>) -> Option<String> {
    let pattern = OpcodePattern::parse(pattern).ok()?;
    let mut found = Vec::new();
    for (opcode, count) in opcodes {
        if pattern.matches(opcode) {
            found.push(format!("{count} {opcode}"));
        }
    }
    if found.is_empty() { None } else { Some(found.join(", ")) }
}

/// `pattern` without the modifiers: `LDG*` for `LDG.E.128`, and `global_load*` for `global_load_b128`.
fn relatives(pattern: &str) -> String {
    let mut globs = Vec::new();
    for glob in pattern.split('|') {
        let stem = match glob.split_once('.').or_else(|| glob.rsplit_once('_')) {
            Some((stem, _modifiers)) => stem,
            None => glob,
        };
        globs.push(format!("{}*", stem.trim_end_matches([' ', '*'])));
    }
    globs.join("|")
}
