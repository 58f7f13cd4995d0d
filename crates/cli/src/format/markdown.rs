//! The report as GitHub-flavoured Markdown, for a pull request.

use super::table::{Cell, Table};
use super::{LEGEND, Page};

pub(super) fn page(page: &Page<'_>) -> String {
    let mut parts =
        vec![format!("**{}**", page.summary()), table(&page.kernels()), escaped(LEGEND)];
    let mut findings = Table::new(&["level", "rule", "where", "finding"]);
    for message in page.shown(&page.messages) {
        let finding = message.finding;
        let text = match super::messages::related(finding) {
            Some(related) => format!("{}; {related}", message.text()),
            None => message.text(),
        };
        let place = super::place(finding).unwrap_or_default();
        findings
            .push([finding.level.as_str(), finding.rule.as_str(), &place, &text].map(Cell::new));
    }
    if !findings.rows.is_empty() {
        parts.push(table(&findings));
    }
    if let Some(waived) = page.waived() {
        parts.push(table(&waived));
    }
    parts.join("\n\n")
}

pub(crate) fn table(table: &Table) -> String {
    let titles = table.columns.iter().map(|column| escaped(&column.title.text));
    let rules =
        table.columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }.to_owned());
    let mut lines = vec![line(titles), line(rules)];
    for row in &table.rows {
        lines.push(line(row.iter().map(|cell| escaped(&cell.text))));
    }
    lines.join("\n")
}

fn line(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
}

fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if r"\`*_[]<>|~&$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
