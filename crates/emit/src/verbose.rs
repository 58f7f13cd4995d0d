//! Verbose output: every command, its full output, and a line per kernel.

use std::fmt::Write;

use kernelsmith_context::Workspace;
use kernelsmith_exec::Transcript;
use kernelsmith_model::{Figure, Kernel, Module, Reading, Report, shorten};

use crate::console::Console;

pub fn commands(console: Console, workspace: &Workspace, transcripts: &[Transcript]) {
    for transcript in transcripts {
        let replayed = if transcript.is_replayed { " [cached]" } else { "" };
        for entry in &transcript.record.entries {
            if let Some(command) = &entry.command {
                console.warning(format_args!("${replayed} {}", workspace.local_text(command)));
            }
            console.warning(workspace.local_text(&entry.output));
        }
    }
}

pub fn resources(console: Console, report: &Report) {
    for (reading, kernel) in report.readings() {
        console.warning(resource_line(reading, kernel));
    }
    console.warning(format_args!(
        "{} jobs compiled, {} cached",
        report.jobs.compiled, report.jobs.cached
    ));
}

fn resource_line(reading: Reading<'_>, kernel: &Kernel) -> String {
    let mut known = Vec::new();
    for (figure, unit) in Figure::shown() {
        if let Some(value) = kernel.figure(figure) {
            known.push(format!("{value} {unit}"));
        }
    }
    let known = if known.is_empty() { "no figures".to_owned() } else { known.join(", ") };
    let Module { backend, name, .. } = reading.module;
    let mut line = format!("{backend}::{name} `{}` on {reading}: {known}", shorten(&kernel.name));
    if let Some(occupancy) = kernel.occupancy {
        let percent = occupancy.percent;
        let threads = occupancy.block_size;
        write!(
            line,
            ", {percent}% occupancy at {threads} threads ({}), limited by {}",
            occupancy.block_size_source, occupancy.limited_by
        )
        .ok();
    }
    line
}
