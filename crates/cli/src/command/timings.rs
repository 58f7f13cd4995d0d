//! `timings`: shows where the last build's time went. It builds nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use glob::Pattern;
use kernelsmith_model::protocol::{self, CommandTiming, JobTiming};

use crate::Status;
use crate::format::table::{Cell, Table};
use crate::format::text;
use crate::project::PackageOptions;
use crate::terminal::{self, HEADING, counted, duration, printable, size};

#[derive(Args)]
pub(crate) struct Timings {
    /// A saved `timings.json`, to show in place of the last build's
    #[arg(value_name = "FILE")]
    saved: Option<PathBuf>,
    /// How many of the slowest jobs to show
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    package: PackageOptions,
}

impl Timings {
    pub(super) fn run(self) -> Result<Status> {
        let files = match self.saved {
            Some(file) => vec![file],
            None => of_last_build(&self.package)?,
        };
        let mut pages = Vec::new();
        for file in files {
            let timings = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            pages.push(format!(
                "{}\n\nFrom {}",
                page(&timings, self.top),
                printable(file.display())
            ));
        }
        terminal::print(pages.join("\n\n"))?;
        Ok(Status::Passed)
    }
}

fn read(file: &Path) -> Result<protocol::Timings> {
    Ok(kernelsmith_model::json::parse(&fs::read_to_string(file)?)?)
}

/// The timings of each build of the script that compiled last, in any profile and for any target.
fn of_last_build(options: &PackageOptions) -> Result<Vec<PathBuf>> {
    let folder = options.build_folder()?;
    let script =
        options.name().map_or("*".to_owned(), |name| Pattern::escape(name) + "-" + &"?".repeat(16));
    let below = |profile| {
        let folder = Pattern::escape(&folder.to_string_lossy());
        let file = protocol::Timings::FILE;
        glob::glob(&format!("{folder}/{profile}/build/{script}/out/kernelsmith/*/{file}"))
    };
    let mut files: Vec<_> = below("*")?.chain(below("*/*")?).flatten().collect();
    let out_dir = |file: &Path| file.ancestors().nth(3).map(Path::to_owned);
    let newest = files
        .iter()
        .max_by_key(|file| file.metadata().and_then(|metadata| metadata.modified()).ok());
    let last = newest.and_then(|file| out_dir(file)).with_context(|| {
        format!("no build in {} has run a kernel compiler; build first", folder.display())
    })?;
    files.retain(|file| file.starts_with(&last));
    Ok(files)
}

fn page(timings: &protocol::Timings, top: usize) -> String {
    let commands = || timings.jobs.iter().flat_map(|job| &job.commands);
    let mut summary = vec![format!(
        "{HEADING}{}{HEADING:#} for {}, beside {} that ran no command. Their commands took {} together.",
        duration(timings.elapsed),
        counted(timings.jobs.len(), "job"),
        timings.cached,
        duration(time_of(commands())),
    )];
    let waited: Duration = commands().map(|command| command.waited).sum();
    if waited >= Duration::from_secs(1) {
        summary.push(format!("Commands waited {} for memory.", duration(waited)));
    }
    let stopped = || commands().filter(|command| command.was_stopped);
    if let count @ 1.. = stopped().count() {
        let count = counted(count, "command");
        let lost = duration(time_of(stopped()));
        summary.push(format!("{count} ran out of memory and started again, which lost {lost}."));
    }
    if let count @ 1.. = commands().filter(|command| command.is_launched).count() {
        summary.push(format!("{} went through sccache.", counted(count, "command")));
    }
    let tables = [stages(commands()), slowest(&timings.jobs, top)].map(|table| text::table(&table));
    format!("{}\n\n{}", summary.join("\n"), tables.join("\n\n"))
}

fn stages<'a>(commands: impl Iterator<Item = &'a CommandTiming> + Clone) -> Table {
    let total = time_of(commands.clone()).max(Duration::from_nanos(1));
    let mut table = Table::new(&["stage"]).numbers(&["runs", "time", "share", "peak memory"]);
    for (stage, runs) in by_stage(commands) {
        let time = time_of(runs.iter().copied());
        table.push([
            Cell::new(stage),
            Cell::new(runs.len()),
            Cell::new(duration(time)),
            Cell::new(format_args!("{:.0}%", 100.0 * time.div_duration_f64(total))),
            peak_of(runs.into_iter()),
        ]);
    }
    table
}

fn slowest(jobs: &[JobTiming], top: usize) -> Table {
    let mut jobs = Vec::from_iter(jobs);
    jobs.sort_by_key(|job| Reverse(job.elapsed));
    let mut table = Table::new(&["job"]).numbers(&["time", "peak memory"]).words(&["mostly"]);
    for JobTiming { title, elapsed, commands, .. } in jobs.into_iter().take(top) {
        let longest = by_stage(commands.iter()).into_iter().take(2);
        let longest =
            longest.map(|(stage, runs)| format!("{stage} {}", duration(time_of(runs.into_iter()))));
        table.push([
            Cell::new(title),
            Cell::new(duration(*elapsed)),
            peak_of(commands.iter()),
            Cell::new(longest.collect::<Vec<_>>().join(", ")),
        ]);
    }
    table
}

/// The stage that took longest comes first.
fn by_stage<'a>(
    commands: impl Iterator<Item = &'a CommandTiming>,
) -> Vec<(&'a str, Vec<&'a CommandTiming>)> {
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for command in commands {
        stages.entry(&*command.stage).or_default().push(command);
    }
    let mut stages = Vec::from_iter(stages);
    stages.sort_by_key(|(_, runs)| Reverse(time_of(runs.iter().copied())));
    stages
}

fn time_of<'a>(commands: impl Iterator<Item = &'a CommandTiming>) -> Duration {
    commands.map(|command| command.elapsed).sum()
}

/// A command that ends between two samples has a peak of zero, which says nothing.
fn peak_of<'a>(commands: impl Iterator<Item = &'a CommandTiming>) -> Cell {
    let peak = commands.filter_map(|command| command.peak_bytes).max().filter(|peak| *peak > 0);
    Cell::new(peak.map_or_else(|| "-".to_owned(), size))
}
