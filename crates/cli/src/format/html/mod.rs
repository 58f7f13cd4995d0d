//! The report as one self-contained HTML page. The data is JSON, which the script shows only as
//! text.

use std::collections::{BTreeSet, HashMap};

use kernelsmith::report::Figure;
use kernelsmith_model::shorten;
use serde_json::{Value, json};

use super::Page;
use super::messages::{self, Message};
use crate::rows::{self, Row};

/// The source lines shown before and after a finding's line.
const CONTEXT: usize = 2;
const LINE_CHARACTERS: usize = 240;

pub(super) fn page(page: &Page<'_>) -> String {
    let mut sources = HashMap::new();
    let mut findings = Vec::new();
    for message in &page.messages {
        let lines: &[String] = match &message.finding.file {
            Some(file) => sources.entry(file).or_insert_with(|| page.roots.lines(file)),
            None => &[],
        };
        findings.push(finding(message, lines));
    }
    // A name can have thousands of characters, and is the same on every target.
    let mut names = Vec::new();
    let mut numbers = HashMap::new();
    let mut kernels = Vec::new();
    for row in &page.rows {
        let number = *numbers.entry(&row.kernel.name).or_insert_with_key(|name| {
            names.push((shorten(name), *name));
            names.len() - 1
        });
        kernels.push(kernel(row, number));
    }
    let mut data = json!({
        "names": names,
        "title": page.roots.root.file_name().map(|name| name.to_string_lossy()),
        "summary": page.summary(),
        "compilers": page.report.compilers.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "notices": page.report.notices,
        "figures": Figure::columns().map(|(_, title)| title).collect::<Vec<_>>(),
    });
    data["kernels"] = kernels.into();
    data["findings"] = findings.into();
    // With `<` escaped, nothing in the data can close the `<script>` element.
    let data = data.to_string().replace('<', r"\u003c");
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        data = data,
    )
}

/// `name` is the index of the kernel's name among the page's.
fn kernel(row: &Row<'_>, name: usize) -> Value {
    let Row { kernel, module, target, device, .. } = row;
    let assumes = kernel.occupancy.map(|occupancy| {
        (occupancy.block_size, occupancy.block_size_source.as_str(), occupancy.limited_by.as_str())
    });
    let mut cells = json!({
        "name": name,
        "module": module.name,
        "target": rows::place(target, *device),
        "occupancy": kernel.occupancy.map(|occupancy| occupancy.percent),
        "assumes": assumes,
        "level": row.level(),
        "rules": row.rules(),
    });
    for (figure, title) in Figure::columns() {
        cells[title] = kernel.figure(figure).into();
    }
    cells
}

fn finding(message: &Message<'_>, lines: &[String]) -> Value {
    let finding = message.finding;
    // What a search for one of the other kernels is to find.
    let also: BTreeSet<_> =
        message.others.iter().flat_map(|other| [&other.kernel, &other.module]).flatten().collect();
    let around = finding.line.map_or(0..0, |line| {
        (line as usize).saturating_sub(CONTEXT + 1)..(line as usize).saturating_add(CONTEXT)
    });
    let excerpt = around.filter_map(|at| {
        Some((at + 1, lines.get(at)?.chars().take(LINE_CHARACTERS).collect::<String>()))
    });
    json!({
        "level": finding.level,
        "rules": finding.rule,
        "name": finding.kernel,
        "module": finding.module,
        "target": finding.target,
        "also": also,
        "message": message.text(),
        "related": messages::related(finding),
        "help": finding.help,
        "place": super::place(finding),
        "line": finding.line,
        "excerpt": excerpt.collect::<Vec<_>>(),
    })
}
