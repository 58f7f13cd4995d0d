//! The output formats of a report. Each one escapes names and messages, so that they stay text.

mod alerts;
mod github;
mod html;
pub(crate) mod markdown;
mod messages;
mod sarif;
pub(crate) mod table;
pub(crate) mod text;
mod top;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use kernelsmith::report::{Figure, Finding, Waived, Waiver};
use kernelsmith::{Level, Report};

use self::messages::Message;
use self::table::{Cell, Table};
pub(crate) use self::top::Top;
use crate::Status;
use crate::filter::Filter;
use crate::project::{BuildReports, ReportRoots};
use crate::rows::{self, Order, Row};
use crate::terminal::{self, counted};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Table,
    /// The report's own schema
    Json,
    Markdown,
    /// The findings, as SARIF 2.1.0
    Sarif,
    /// The findings, as annotations for GitHub Actions
    Github,
    /// One self-contained page
    Html,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub(crate) struct View {
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The order of the kernels
    #[arg(long, value_enum, default_value_t)]
    sort: Order,
    /// In a table or Markdown, show this many kernels and findings, or `all`. `auto` shows 100 of over 2,000
    #[arg(long, value_name = "COUNT", default_value = "auto")]
    top: Top,
    #[command(flatten)]
    filter: Filter,
}

/// The filtered report and its sorted rows, ready to format.
struct Page<'a> {
    report: &'a Report,
    rows: Vec<Row<'a>>,
    messages: Vec<Message<'a>>,
    roots: &'a ReportRoots,
    top: Top,
    lists_waived: bool,
}

impl View {
    /// The exit status comes from the whole report, so no filter can hide a denied finding from it.
    pub(crate) fn show(&self, mut built: BuildReports) -> Result<Status> {
        let report = built.merge();
        for notice in &report.notices {
            terminal::warning(notice);
        }
        let status = Status::of(&report);
        self.refuse_to_replace_a_source(&report, &built.roots)?;
        if report.findings.iter().all(|finding| finding.level < Level::Deny) {
            // No finding says why the build is refused.
            for error in &report.errors {
                terminal::error(&error.rendered);
            }
        }
        self.write(report, &built.roots)?;
        Ok(status)
    }

    fn refuse_to_replace_a_source(&self, report: &Report, roots: &ReportRoots) -> Result<()> {
        let Some(Ok(output)) = self.output.as_ref().map(fs::canonicalize) else { return Ok(()) };
        for source in report.modules.iter().map(|module| &module.source) {
            let is_output = roots.resolve(source).canonicalize().is_ok_and(|real| real == output);
            ensure!(!is_output, "{source} is a source, so it is not replaced with the report");
        }
        Ok(())
    }

    fn write(&self, mut report: Report, roots: &ReportRoots) -> Result<()> {
        self.filter.apply(&mut report);
        let rows = rows::of(&report, self.sort);
        // The page has all rows, and shows a part of them at a time.
        let top = if self.format == Format::Html { Top::Rows(usize::MAX) } else { self.top };
        let lists_waived = self.filter.waived || self.filter.rule.is_some();
        let messages = messages::of(&report.findings);
        let page = Page { report: &report, rows, messages, roots, top, lists_waived };
        let text = match self.format {
            Format::Table => text::page(&page),
            Format::Json => report.to_json(),
            Format::Markdown => markdown::page(&page),
            Format::Sarif => format!("{:#}", sarif::log(&page)),
            Format::Github => github::annotations(&page),
            Format::Html => html::page(&page),
        };
        let Some(file) = &self.output else { return terminal::print(text) };
        fs::write(file, format!("{}\n", anstream::adapter::strip_str(&text)))
            .with_context(|| format!("cannot write {}", file.display()))?;
        terminal::status("Wrote", file.display());
        Ok(())
    }
}

impl Page<'_> {
    fn shown<'i, T>(&self, items: &'i [T]) -> &'i [T] {
        &items[..self.top.of(items.len())]
    }

    fn kernels(&self) -> Table {
        let titles: Vec<_> = Figure::columns().map(|(_, title)| title).collect();
        let has_devices = self.rows.iter().any(|row| row.device.is_some());
        let mut table = Table::new(&["kernel", "module", "target"])
            .numbers(&titles)
            .numbers(&["occupancy"])
            .words(if has_devices { &["findings", "device"] } else { &["findings"] });
        for row in self.shown(&self.rows) {
            let Row { kernel, module, target, device, .. } = row;
            let mut cells =
                vec![Cell::new(kernel.display_name()), Cell::new(&module.name), Cell::new(target)];
            for (figure, _) in Figure::columns() {
                cells.push(Cell::figure(kernel.figure(figure)));
            }
            cells.push(Cell::occupancy(kernel.occupancy));
            cells.push(Cell::new(row.rules()).at(row.level()));
            if has_devices {
                cells.push(Cell::new(device.unwrap_or_default()));
            }
            table.push(cells);
        }
        table
    }

    /// What is waived and by what, if that was asked for and there is any.
    fn waived(&self) -> Option<Table> {
        if !self.lists_waived || self.report.waived.is_empty() {
            return None;
        }
        let mut table = Table::new(&["waived by", "rule", "where", "finding"]);
        for Waived { by, finding, .. } in self.shown(&self.report.waived) {
            let by = match &finding.reason {
                Some(reason) if *by == Waiver::Override => format!("{by} ({reason})"),
                _ => by.to_string(),
            };
            let place = place(finding).unwrap_or_default();
            table.push([&by, finding.rule.as_str(), &place, &finding.message].map(Cell::new));
        }
        Some(table)
    }

    fn summary(&self) -> String {
        let at =
            |level| self.report.findings.iter().filter(|finding| finding.level == level).count();
        let kernels = counted(self.rows.len(), "kernel");
        let warnings = counted(at(Level::Warn), "warning");
        let cut = self.top.remark(self.rows.len());
        let tools = crate::rows::measuring_tools(self.report);
        let tools = if tools.is_empty() {
            String::new()
        } else {
            format!("; devices measured by {}", tools.into_iter().collect::<Vec<_>>().join(", "))
        };
        format!(
            "{kernels}{cut}: {} denied, {warnings}, {} waived{tools}",
            at(Level::Deny),
            self.report.waived.len()
        )
    }
}

const LEGEND: &str = "Spill and stack are bytes per thread, shared is bytes per block, \
    occupancy is @ a block size (* the best case), and - is unknown.";

/// `file:line`, or as much of it as is known.
fn place(finding: &Finding) -> Option<String> {
    finding.location().map(|location| location.to_string()).or_else(|| finding.file.clone())
}
