//! Verbose output: every command, all that it printed, and a line per kernel.

use std::fmt::Write;

use super::Console;
use crate::compile::Transcript;
use crate::config::Workspace;
use crate::model::{Image, Kernel, Module, Report};

pub(crate) fn commands(console: Console, workspace: &Workspace, transcripts: &[Transcript]) {
    for transcript in transcripts {
        let replayed = if transcript.is_replayed { " [cached]" } else { "" };
        for invocation in &transcript.record.invocations {
            if let Some(command) = &invocation.command {
                console.warning(format_args!("${replayed} {}", workspace.local_text(command)));
            }
            console.warning(workspace.local_text(&invocation.output));
        }
    }
}

pub(crate) fn resources(console: Console, report: &Report) {
    for (module, image, kernel) in report.kernels() {
        console.warning(resource_line(module, image, kernel));
    }
    console.warning(format_args!(
        "{} jobs compiled, {} cached",
        report.jobs.compiled, report.jobs.cached
    ));
}

fn resource_line(module: &Module, image: &Image, kernel: &Kernel) -> String {
    let figures = [
        (kernel.registers, "registers"),
        (kernel.scalar_registers, "scalar registers"),
        (kernel.accumulator_registers, "accumulator registers"),
        (kernel.spill_bytes, "B spilled"),
        (kernel.spill_load_bytes, "B spill loads"),
        (kernel.scalar_spill_bytes, "B scalar spills"),
        (kernel.stack_bytes, "B stack"),
        (kernel.shared_bytes, "B shared"),
        (kernel.constant_bytes, "B constant"),
        (kernel.parameter_bytes, "B parameters"),
        (kernel.generic_accesses, "generic accesses"),
    ];
    let known: Vec<_> =
        figures.iter().filter_map(|(value, unit)| Some(format!("{} {unit}", (*value)?))).collect();
    let known = if known.is_empty() { "no figures".to_owned() } else { known.join(", ") };
    let mut line = format!(
        "{}::{} `{}` on {}: {known}",
        module.backend, module.name, kernel.name, image.target
    );
    if let Some(occupancy) = kernel.occupancy {
        let (percent, threads) = (occupancy.percent, occupancy.block_size);
        write!(
            line,
            ", {percent}% occupancy at {threads} threads ({}), limited by {}",
            occupancy.block_size_source, occupancy.limited_by
        )
        .ok();
    }
    line
}
