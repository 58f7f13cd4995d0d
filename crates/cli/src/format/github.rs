//! The findings as workflow commands, which GitHub Actions shows as annotations.

use kernelsmith::Level;

use super::Page;
use super::alerts::{self, Alert};

pub(super) fn annotations(page: &Page<'_>) -> String {
    let mut lines: Vec<_> = alerts::of(page).iter().map(command).collect();
    lines.push(page.summary());
    lines.join("\n")
}

fn command(Alert { finding, message, file, line, .. }: &Alert<'_>) -> String {
    let level = if finding.level == Level::Deny { "error" } else { "warning" };
    let file = escaped(&file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
    let file = file.replace(':', "%3A").replace(',', "%2C");
    format!("::{level} file={file},line={line},title={}::{}", finding.rule, escaped(message))
}

/// A line break would end the command, and let the text after it start another.
fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
