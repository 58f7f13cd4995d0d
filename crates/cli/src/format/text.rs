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
    for message in page.shown(&page.messages) {
        parts.push(saying(&message.text(), message.finding));
    }
    if let Some(waived) = page.waived() {
        parts.push(table(&waived));
    }
    parts.push(format!("{}\n{LEGEND}", page.summary()));
    parts.join("\n\n")
}

pub(crate) fn finding(finding: &Finding) -> String {
    saying(&finding.message, finding)
}

fn saying(message: &str, finding: &Finding) -> String {
    let label = if finding.level == Level::Deny { "error" } else { "warning" };
    let style = table::style_of(finding.level);
    let message = printable(message);
    let mut lines = vec![format!("{style}{label}[{}]{style:#}: {message}", finding.rule)];
    if let Some(place) = super::place(finding) {
        lines.push(format!("  --> {}", printable(place)));
    }
    if let Some(related) = super::messages::related(finding) {
        lines.push(format!("  note: {}", printable(related)));
    }
    if let Some(help) = &finding.help {
        lines.push(format!("  help: {}", printable(help)));
    }
    lines.join("\n")
}

pub(crate) fn table(table: &Table) -> String {
    let mut rows: Vec<Vec<&Cell>> =
        vec![table.columns.iter().map(|column| &column.title).collect()];
    for row in &table.rows {
        rows.push(row.iter().collect());
    }
    let mut widths = vec![0; table.columns.len()];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.text.chars().count().clamp(*width, WIDEST_COLUMN);
        }
    }
    let mut lines = Vec::new();
    for row in &rows {
        let mut cells = Vec::new();
        for ((Cell { text, style }, width), column) in row.iter().zip(&widths).zip(&table.columns) {
            let padding = " ".repeat(width.saturating_sub(text.chars().count()));
            let text = format!("{style}{text}{style:#}");
            cells.push(if column.is_numeric { padding + &text } else { text + &padding });
        }
        lines.push(cells.join("  ").trim_end().to_owned());
    }
    lines.join("\n")
}
