//! `diff`: shows how the figures and signatures have changed, as a table for a terminal or a pull request.

mod moved;
mod signatures;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use kernelsmith::report::{Figure, Reading};
use kernelsmith::{Backend, Report, for_cli};
use kernelsmith_lint::{Accepted, match_kernels};
use kernelsmith_model::{SortedMap, shorten};

use self::signatures::Interfaces;
use crate::format::table::{Cell, Table};
use crate::format::{Top, markdown, text};
use crate::project::{BuildReports, CargoOptions, FileOptions, Input, Project};
use crate::terminal::{self, BAD, GOOD};
use crate::{Status, rows};

#[derive(Args)]
pub(crate) struct Diff {
    /// A report (JSON), a baseline (TOML), or a file or folder that `check` takes [default: the crate's baseline]
    before: Option<PathBuf>,
    /// A report, or a file or folder that `check` takes [default: the crate as it builds now]
    after: Option<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Exit with 1 if any kernel is worse
    #[arg(long)]
    check: bool,
    /// Show this many changes, or `all`. `auto` shows 100 of over 2,000
    #[arg(long, value_name = "COUNT", default_value = "auto")]
    top: Top,
    #[command(flatten)]
    cargo: CargoOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Markdown,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct KernelKey {
    kernel: String,
    module: String,
    backend: Backend,
    target: String,
}

type Figures = SortedMap<Figure, u32>;

/// One side of the comparison.
#[derive(Default)]
struct Side {
    kernels: SortedMap<KernelKey, Figures>,
    compilers: BTreeSet<String>,
    interfaces: Interfaces,
    /// Another build has made some of the modules.
    is_foreign: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Worse,
    Mixed,
    New,
    Better,
    Gone,
    Unchanged,
}

struct Change<'a> {
    key: &'a KernelKey,
    before: Option<&'a Figures>,
    after: Option<&'a Figures>,
}

impl Diff {
    pub(super) fn run(self) -> Result<Status> {
        let mut now = match &self.after {
            Some(path) => reports_of(path)?,
            None => Project::package(&self.cargo)?.build(None)?,
        };
        let after = Side::of(&now.merge());
        let mut before = match &self.before {
            Some(file) => Side::read(file, &after)?,
            None => Side::baselines(&now, &after)?,
        };
        if before.is_foreign || after.is_foreign {
            before.move_as(&after);
        }
        before.rename_as(&after);
        let keys: BTreeSet<_> = before.kernels.keys().chain(after.kernels.keys()).collect();
        let change =
            |key| Change { key, before: before.kernels.get(key), after: after.kernels.get(key) };
        let mut changes: Vec<_> = keys.into_iter().map(change).collect();
        changes.sort_by_cached_key(Change::verdict);

        let summary = summary(&changes);
        changes.retain(|change| change.verdict() != Verdict::Unchanged);
        let mut parts = vec![summary + &self.top.remark(changes.len())];
        let draw = match self.format {
            Format::Table => text::table,
            Format::Markdown => markdown::table,
        };
        if !changes.is_empty() {
            parts.push(draw(&table(&changes[..self.top.of(changes.len())])));
        }
        let redeclared = signatures::changes(&before.interfaces, &after.interfaces);
        if !redeclared.is_empty() {
            parts.push(terminal::counted(redeclared.len(), "changed declaration"));
            parts.push(draw(&signatures::table(&redeclared)));
        }
        if !after.compilers.is_subset(&before.compilers) && !before.compilers.is_empty() {
            let then = before.compiler_list();
            let now = after.compiler_list();
            terminal::warning(format_args!("the compilers differ: {then} before, and {now} after"));
        }
        terminal::print(parts.join("\n\n"))?;
        Ok(Status::failing_if(
            self.check && changes.iter().any(|change| change.verdict() <= Verdict::Mixed),
        ))
    }
}

/// A saved report, or that of checking `path`.
fn reports_of(path: &Path) -> Result<BuildReports> {
    match Input::of(path) {
        Input::Report => BuildReports::saved(path),
        Input::Database | Input::Code => Project::files(&FileOptions::only(path))?.build(None),
    }
}

impl Side {
    fn of(report: &Report) -> Self {
        let kernels = report.readings().map(|(reading @ Reading { module, image, .. }, kernel)| {
            let key = KernelKey {
                kernel: kernel.name.clone(),
                module: module.name.clone(),
                backend: module.backend,
                target: rows::place(&image.target, reading.device()),
            };
            (key, kernel.tracked_figures())
        });
        let tools = rows::measuring_tools(report).into_iter().map(str::to_owned);
        let compilers = report.compilers.iter().map(ToString::to_string).chain(tools).collect();
        let mut interfaces = Interfaces::new();
        for module in &report.modules {
            if let Some(interface) = &module.interface {
                interfaces.insert((module.backend, module.name.clone()), interface.clone());
            }
        }
        let is_foreign = report.kernels().any(|(_, image, _)| image.file.is_empty());
        Self { kernels: kernels.collect(), compilers, interfaces, is_foreign }
    }

    fn compiler_list(&self) -> String {
        Vec::from_iter(self.compilers.clone()).join(", ")
    }

    /// Gives each kernel whose signature has changed the name that it has in `after`.
    fn rename_as(&mut self, after: &Self) {
        #[derive(Default)]
        struct Names<'a> {
            then: Vec<&'a str>,
            now: Vec<&'a str>,
        }

        let place_of = |key: &KernelKey| KernelKey { kernel: String::new(), ..key.clone() };
        let keys: Vec<_> = self.kernels.keys().cloned().collect();
        let mut places = SortedMap::<KernelKey, Names<'_>>::new();
        for key in &keys {
            places.entry(place_of(key)).or_default().then.push(&key.kernel);
        }
        for key in after.kernels.keys() {
            places.entry(place_of(key)).or_default().now.push(&key.kernel);
        }
        let mut old_keys = BTreeSet::new();
        let mut renamed = Vec::new();
        for (place, Names { then, now }) in places {
            let key = |name: &str| KernelKey { kernel: name.to_owned(), ..place.clone() };
            for (name, at) in now.iter().zip(match_kernels(&then, &now)) {
                let Some(at) = at else { continue };
                if then[at] != *name {
                    let mut figures = self.kernels[&key(then[at])].clone();
                    // As for `regression`, another signature is expected to have another size.
                    figures.remove(&Figure::ParameterBytes);
                    old_keys.insert(key(then[at]));
                    renamed.push((key(name), figures));
                }
            }
        }
        self.kernels.retain(|key, _| !old_keys.contains(key));
        self.kernels.extend(renamed);
    }

    fn read(file: &Path, after: &Self) -> Result<Self> {
        if file.extension().is_some_and(|extension| extension == "toml") {
            let baseline = for_cli::read_baseline(file)?;
            return Ok(Self::accepted(baseline.accepted(), baseline.into_interfaces(), after));
        }
        Ok(Self::of(&reports_of(file)?.merge()))
    }

    fn baselines(now: &BuildReports, after: &Self) -> Result<Self> {
        ensure!(
            now.builds.iter().any(|build| build.report.baseline.is_some()),
            "there is no baseline to compare with: run `cargo kernelsmith bless`, or name a report"
        );
        let mut all = Vec::new();
        let mut interfaces = Interfaces::new();
        for build in &now.builds {
            let Some(file) = &build.report.baseline else { continue };
            let baseline = for_cli::read_baseline(now.roots.resolve(file))?;
            for mut accepted in baseline.accepted() {
                accepted.module = build.qualify(&accepted.module);
                all.push(accepted);
            }
            for ((backend, name), interface) in baseline.into_interfaces() {
                interfaces.insert((backend, build.qualify(&name)), interface);
            }
        }
        Ok(Self::accepted(all, interfaces, after))
    }

    /// A baseline may hold other targets and compilers too. Only the ones in `after` are compared.
    fn accepted(mut all: Vec<Accepted>, interfaces: Interfaces, after: &Self) -> Self {
        let targets: BTreeSet<_> = after.kernels.keys().map(|key| &key.target).collect();
        for accepted in &mut all {
            accepted.target = rows::place(&accepted.target, accepted.device.as_deref());
        }
        all.retain(|accepted| targets.contains(&accepted.target));
        all.sort_by_key(|accepted| after.compilers.contains(&accepted.compiler));
        let place = |accepted: &Accepted| {
            (accepted.backend, accepted.module.clone(), accepted.target.clone())
        };
        let chosen: SortedMap<_, _> =
            all.iter().map(|accepted| (place(accepted), accepted.compiler.clone())).collect();
        all.retain(|accepted| chosen[&place(accepted)] == accepted.compiler);
        let kernels =
            all.into_iter().map(|Accepted { kernel, module, backend, target, figures, .. }| {
                (KernelKey { kernel, module, backend, target }, figures)
            });
        let compilers = chosen.into_values().collect();
        Self { kernels: kernels.collect(), compilers, interfaces, is_foreign: false }
    }
}

impl Change<'_> {
    fn values(&self, figure: Figure) -> [Option<u32>; 2] {
        [self.before, self.after].map(|figures| figures?.get(&figure).copied())
    }

    /// A figure that has become unknown may hide a regression, so it counts as worse.
    fn verdict_on(&self, figure: Figure) -> Verdict {
        match self.values(figure) {
            _ if self.before.is_none() => Verdict::New,
            _ if self.after.is_none() => Verdict::Gone,
            [Some(then), Some(now)] if figure.worsening(then, now) > 0 => Verdict::Worse,
            [Some(then), Some(now)] if then != now => Verdict::Better,
            [Some(_), None] => Verdict::Worse,
            _ => Verdict::Unchanged,
        }
    }

    fn verdict(&self) -> Verdict {
        let all: BTreeSet<_> = Figure::tracked().map(|figure| self.verdict_on(figure)).collect();
        match all.first() {
            Some(Verdict::Worse) if all.contains(&Verdict::Better) => Verdict::Mixed,
            first => first.copied().unwrap_or(Verdict::Unchanged),
        }
    }

    fn cell(&self, figure: Figure) -> Cell {
        let [then, now] = self.values(figure);
        let shown =
            |value: Option<u32>| value.map_or_else(|| "-".to_owned(), |value| value.to_string());
        let arrow = || Cell::new(format_args!("{} → {}", shown(then), shown(now)));
        match self.verdict_on(figure) {
            Verdict::Worse => arrow().styled(BAD),
            Verdict::Better => arrow().styled(GOOD),
            _ => Cell::figure(now.or(then)),
        }
    }
}

impl Verdict {
    fn name(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::Mixed => "mixed",
            Self::New => "new",
            Self::Better => "better",
            Self::Gone => "gone",
            Self::Unchanged => "unchanged",
        }
    }
}

/// `changes` are sorted by verdict.
fn summary(changes: &[Change<'_>]) -> String {
    let total = terminal::counted(changes.len(), "kernel");
    let groups = changes.chunk_by(|a, b| a.verdict() == b.verdict());
    let counts: Vec<_> =
        groups.map(|same| format!("{} {}", same.len(), same[0].verdict().name())).collect();
    if counts.is_empty() { total } else { format!("{total}: {}", counts.join(", ")) }
}

/// The table has a column for registers, for spills, and for each other figure that has changed.
fn table(changes: &[Change<'_>]) -> Table {
    let is_shown = |figure: &Figure| {
        let has_moved = |change: &Change<'_>| {
            matches!(change.verdict_on(*figure), Verdict::Worse | Verdict::Better)
        };
        matches!(figure, Figure::Registers | Figure::SpillBytes) || changes.iter().any(has_moved)
    };
    let figures: Vec<_> = Figure::tracked().filter(is_shown).collect();
    let titles: Vec<_> = figures.iter().map(|figure| figure.as_str()).collect();
    let mut table = Table::new(&["change", "kernel", "module", "target"]).numbers(&titles);
    for change in changes {
        let KernelKey { kernel, module, target, .. } = change.key;
        let names = [change.verdict().name(), &shorten(kernel), module, target].map(Cell::new);
        table.push(names.into_iter().chain(figures.iter().map(|&figure| change.cell(figure))));
    }
    table
}
