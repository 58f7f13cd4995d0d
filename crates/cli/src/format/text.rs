//! The report as text, for a terminal.

use kernelsmith::Level;
use kernelsmith::report::Finding;

use super::table::{self, Cell, Table};
use super::{LEGEND, Page};
use crate::terminal::printable;

/// A longer cell sticks out of its own row, and does not widen all the others.
const WIDEST_COLUMN: usize = 60;

pub(super) fn page(page: &Page<'_>) -> String {
    let mut parts = vec![table(&page.kernels())];
    parts.extend(page.findings().map(finding));
    parts.extend(page.waived().as_ref().map(table));
    parts.push(format!("{}\n{LEGEND}", page.summary()));
    parts.join("\n\n")
}

pub(crate) fn finding(finding: &Finding) -> String {
    let label = if finding.level == Level::Deny { "error" } else { "warning" };
    let style = table::style_of(finding.level);
    let message = printable(&finding.message);
    let mut lines = vec![format!("{style}{label}[{}]{style:#}: {message}", finding.rule)];
    lines.extend(super::place(finding).map(|place| format!("  --> {}", printable(place))));
    lines.extend(finding.help.iter().map(|help| format!("  help: {}", printable(help))));
    lines.join("\n")
}

pub(crate) fn table(table: &Table) -> String {
    let titles = table.columns.iter().map(|column| &column.title).collect();
    let rows: Vec<Vec<&Cell>> =
        [titles].into_iter().chain(table.rows.iter().map(|row| row.iter().collect())).collect();
    let width_of = |at: usize| {
        let widths = rows.iter().filter_map(|row| Some(row.get(at)?.text.chars().count()));
        widths.max().unwrap_or(0).min(WIDEST_COLUMN)
    };
    let widths: Vec<_> = (0..table.columns.len()).map(width_of).collect();
    let line = |row: &Vec<&Cell>| {
        let cells = row.iter().zip(&widths).zip(&table.columns).map(|((cell, width), column)| {
            let Cell { text, style } = cell;
            let padding = " ".repeat(width.saturating_sub(text.chars().count()));
            let text = format!("{style}{text}{style:#}");
            if column.is_numeric { padding + &text } else { text + &padding }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
