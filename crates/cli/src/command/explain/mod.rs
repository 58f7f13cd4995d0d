//! `explain`: why a kernel spills and how to fix it, what its lines do wrong, or what a rule or an error code means.

mod experiment;
mod lines;
mod listing;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail, ensure};
use clap::Args;
use kernelsmith::report::{ErrorCode, Kernel, Module};
use kernelsmith::{Backend, Rule, Target};
use kernelsmith_model::protocol::Task;
use kernelsmith_model::shorten;

use self::experiment::Experiment;
use crate::format::table::{Cell, Table};
use crate::format::text;
use crate::project::{BuildReports, CargoOptions, NamedReport, Project, ReportRoots};
use crate::terminal::{self, HEADING, counted, printable};
use crate::{Status, manual, rows};

/// The limit on listed source lines, and on kernels suggested for a name that matches none.
const MAX_LISTED: usize = 12;

#[derive(Args)]
pub(crate) struct Explain {
    /// A kernel's name or symbol, a rule, or an error code
    name: String,
    /// The kernel's module, if several modules have a kernel of that name
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// The target, such as `sm_90` [default: the one that spills most]
    #[arg(long, value_name = "TARGET")]
    arch: Option<Target>,
    #[command(flatten)]
    cargo: CargoOptions,
}

/// The kernel to explain.
#[derive(Clone, Copy)]
struct ChosenKernel<'a> {
    build: &'a NamedReport,
    module: &'a Module,
    target: &'a Target,
    kernel: &'a Kernel,
}

/// A file as the report spells it, and a line of it.
type SourceLine = (String, u32);

impl Explain {
    pub(super) fn run(self) -> Result<Status> {
        if let Some(doc) = self.doc() {
            terminal::print(format_args!("{HEADING}{}{HEADING:#}\n\n{doc}", self.name))?;
            return Ok(Status::Passed);
        }
        let project = Project::package(&self.cargo)?;
        let built = project.build(None)?;
        let chosen = self.find(&built)?;
        let ChosenKernel { build, module, target, kernel } = chosen;
        let of_lines = lines::describe(&chosen, &built.roots);
        if !matches!(module.backend, Backend::Cuda | Backend::Hip) || module.prebuilt {
            ensure!(
                !of_lines.is_empty(),
                "only a kernel that is compiled from CUDA or HIP can be explained, and `{}` is from {}",
                kernel.display_name(),
                module.source
            );
            terminal::print(format_args!("{}\n\n{}", chosen.heading(), of_lines.join("\n\n")))?;
            return Ok(Status::Passed);
        }

        let experiments = Experiment::all(module.backend);
        let dump = project.file("dump");
        let mut trials: Vec<_> = experiments.iter().map(Experiment::trial).collect();
        let has_frame = kernel.spill_bytes != Some(0) || kernel.stack_bytes != Some(0);
        if has_frame {
            trials.push(listing::trial(module.backend, &dump));
        }
        let answer = project.ask(|answer| Task::Try {
            build: build.name.clone(),
            backend: module.backend,
            module: module.name.clone(),
            target: target.clone(),
            trials,
            answer,
        })?;

        let mut parts = vec![chosen.heading()];
        if has_frame {
            parts.push(chosen.spills(listing::spills(&dump, kernel, &built.roots), &built.roots));
        }
        parts.extend(chosen.generic_accesses(&built.roots));
        parts.extend(of_lines);
        parts.push(experiment::results(&experiments, &answer, kernel)?);
        terminal::print(parts.join("\n\n"))?;
        Ok(Status::Passed)
    }

    /// A kernel that is called `registers` or `occupancy` is reached with `--module`.
    fn doc(&self) -> Option<&'static str> {
        if self.module.is_some() {
            return None;
        }
        if let Some(&rule) = Rule::ALL.iter().find(|rule| rule.as_str() == self.name) {
            return Some(manual::rule(rule));
        }
        let &code = ErrorCode::ALL.iter().find(|code| code.as_str() == self.name)?;
        Some(manual::error(code))
    }

    /// The worst of the kernels that match, across template instances and targets.
    fn find<'a>(&self, built: &'a BuildReports) -> Result<ChosenKernel<'a>> {
        let mut all = Vec::new();
        for build in &built.builds {
            for (module, image, kernel) in build.report.kernels() {
                all.push(ChosenKernel { build, module, target: &image.target, kernel });
            }
        }
        let is_meant = |chosen: &&ChosenKernel<'_>| {
            rows::is_called(chosen.kernel, |name| name == self.name)
                && self.module.as_ref().is_none_or(|name| *name == chosen.module_name())
                && self.arch.as_ref().is_none_or(|target| target == chosen.target)
        };
        let meant: Vec<_> = all.iter().filter(is_meant).collect();
        let worst = meant
            .iter()
            .rev()
            .max_by_key(|chosen| (chosen.kernel.spill_bytes, chosen.kernel.registers));
        let Some(&&worst) = worst else {
            let mut near: Vec<_> = all.iter().collect();
            near.sort_by_cached_key(|other| {
                strsim::osa_distance(other.kernel.short_name(), &self.name)
            });
            let near: Vec<_> = near.iter().take(MAX_LISTED).map(|other| other.title()).collect();
            bail!(
                "no kernel, rule or error code matches `{}`; the nearest kernels are:\n  {}",
                self.name,
                near.join("\n  ")
            );
        };
        if meant.len() > 1 {
            let count = meant.len();
            terminal::status(
                "Chose",
                format_args!(
                    "the worst of {count}; a full name, --module or --arch chooses another"
                ),
            );
        }
        Ok(worst)
    }
}

impl ChosenKernel<'_> {
    fn module_name(&self) -> String {
        self.build.qualify(&self.module.name)
    }

    fn title(&self) -> String {
        printable(format_args!(
            "`{}` of {} on {}",
            shorten(&self.kernel.name),
            self.module_name(),
            self.target
        ))
    }

    fn heading(&self) -> String {
        let place =
            self.kernel.location.as_ref().map_or(self.module.source.clone(), ToString::to_string);
        format!("{HEADING}{}{HEADING:#}\n  --> {}", self.title(), printable(place))
    }

    fn spills(&self, found: Option<BTreeMap<SourceLine, [u32; 2]>>, roots: &ReportRoots) -> String {
        let title = match (self.module.backend, self.kernel.spill_bytes) {
            (Backend::Cuda, Some(0)) => "It does not spill. These lines use its stack:",
            (Backend::Cuda, _) => "These lines spill, or otherwise use its stack:",
            _ => "These lines spill:",
        };
        match found {
            Some(lines) if !lines.is_empty() => {
                format!("{title}\n{}", by_line(lines, ["stores", "loads"], roots))
            }
            Some(_) if self.kernel.spill_bytes == Some(0) => "It does not spill.".to_owned(),
            Some(_) => "The compiler gives no lines for its spills.".to_owned(),
            None => {
                "There is no listing to find spills in; CUDA needs nvdisasm for one.".to_owned()
            }
        }
    }

    /// The report's suggested fixes have not been compiled, so this only points to the rule's doc.
    fn generic_accesses(&self, roots: &ReportRoots) -> Option<String> {
        let mut lines = BTreeMap::<SourceLine, [u32; 2]>::new();
        for site in &self.kernel.generic_sites {
            let location = site.location.as_ref().map(|place| (place.file.clone(), place.line));
            let line = location.unwrap_or_else(|| (self.module.source.clone(), 0));
            lines.entry(line).or_default()[usize::from(site.excuse.is_some())] += site.count;
        }
        if lines.is_empty() {
            return None;
        }
        let table = by_line(lines, ["flagged", "excused"], roots);
        Some(format!(
            "These lines make generic accesses (see `explain global-address-space`):\n{table}"
        ))
    }
}

/// The lines with the highest counts, in source order. Line 0 means that the line is unknown.
fn by_line(
    lines: BTreeMap<SourceLine, [u32; 2]>,
    titles: [&str; 2],
    roots: &ReportRoots,
) -> String {
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|(_, [first, second])| std::cmp::Reverse(first + second));
    let left_out = lines.split_off(lines.len().min(MAX_LISTED)).len();
    lines.sort();
    let mut table = Table::default().numbers(&titles).words(&["line", "source"]);
    let mut sources = HashMap::new();
    for ((file, line), counts) in &lines {
        let source = sources.entry(file).or_insert_with(|| roots.lines(file));
        let code = line.checked_sub(1).and_then(|at| source.get(at as usize));
        let place = if *line == 0 { file.clone() } else { format!("{file}:{line}") };
        let words = [place.as_str(), code.map_or("(no line is given)", |code| code.trim())];
        table.push(counts.map(Cell::new).into_iter().chain(words.map(Cell::new)));
    }
    let table = text::table(&table);
    if left_out == 0 { table } else { format!("{table}\nand {}", counted(left_out, "other line")) }
}
