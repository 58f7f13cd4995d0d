//! `instructions`: machine instructions that a kernel must have, or must not.

use kernelsmith_config::{Lint, OpcodePattern};
use kernelsmith_model::{Figure, Kernel, Level, Reading};

use super::{Breach, Check, Definition, KernelCheck};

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

fn of_kernel(reading: Reading<'_>, kernel: &Kernel, lint: &Lint) -> Vec<Breach> {
    let Some(opcodes) = &kernel.opcodes else { return Vec::new() };
    // "2 LDG.E, 1 LDG.E.64", or `None` if no opcode matches. The patterns were checked on loading.
    let matching = |pattern: &str| {
        let pattern = OpcodePattern::parse(pattern).ok()?;
        let found = opcodes.iter().filter(|(opcode, _)| pattern.matches(opcode));
        found.map(|(opcode, count)| format!("{count} {opcode}")).reduce(|a, b| format!("{a}, {b}"))
    };
    let lacking =
        lint.require.iter().flatten().filter(|it| matching(it).is_none()).map(|pattern| {
            let near = matching(&relatives(pattern)).map(|it| format!("it has {it}; "));
            let does = format_args!("has no `{pattern}` on {reading}");
            Breach::about(kernel, does, near.unwrap_or_default() + LISTING)
        });
    let forbidden = lint.forbid.iter().flatten().filter_map(|pattern| {
        let help = format!("it has {}; {LISTING}", matching(pattern)?);
        Some(Breach::about(
            kernel,
            format_args!("has the forbidden `{pattern}` on {reading}"),
            help,
        ))
    });
    lacking.chain(forbidden).collect()
}

/// `pattern` without the modifiers: `LDG*` for `LDG.E.128`, and `global_load*` for `global_load_b128`.
fn relatives(pattern: &str) -> String {
    let stem = |glob: &str| {
        let parts = glob.split_once('.').or_else(|| glob.rsplit_once('_'));
        format!("{}*", parts.map_or(glob, |(stem, _)| stem).trim_end_matches([' ', '*']))
    };
    pattern.split('|').map(stem).collect::<Vec<_>>().join("|")
}
