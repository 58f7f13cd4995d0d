//! The findings as SARIF 2.1.0, for code scanning.

use std::path::Path;

use kernelsmith::{Level, Rule};
use serde_json::{Value, json};

use super::Page;
use super::alerts::{self, Alert};
use crate::manual;

pub(super) fn log(page: &Page<'_>) -> Value {
    let rules: Vec<_> = Rule::ALL.iter().copied().map(rule).collect();
    let results: Vec<_> = alerts::of(page).into_iter().map(result).collect();
    let driver =
        json!({ "name": "kernelsmith", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "results": results }],
    })
}

fn rule(rule: Rule) -> Value {
    let doc = manual::rule(rule);
    let finds = doc.split("\n\n").next().unwrap_or_default().replace("**", "").replace('\n', " ");
    let sentence = finds.split_inclusive(". ").next().unwrap_or_default().trim_end();
    json!({
        "id": rule,
        "shortDescription": { "text": escaped(sentence) },
        "fullDescription": { "text": escaped(&finds) },
        "help": { "text": escaped(doc) },
    })
}

fn location(file: &Path, line: u32) -> Value {
    let artifact = json!({ "uri": uri_path(file), "uriBaseId": "%SRCROOT%" });
    json!({ "physicalLocation": { "artifactLocation": artifact, "region": { "startLine": line } } })
}

fn result(Alert { finding, message, file, line, related_file }: Alert<'_>) -> Value {
    let mut related_locations = Vec::new();
    if let Some((related, file)) = finding.related.as_ref().zip(related_file) {
        let mut other = location(&file, related.location.line);
        other["message"] = json!({ "text": escaped(&related.label) });
        related_locations.push(other);
    }
    let mut location = location(&file, line);
    if let Some(kernel) = &finding.kernel {
        location["logicalLocations"] =
            json!([{ "fullyQualifiedName": kernel, "kind": "function" }]);
    }
    json!({
        "ruleId": finding.rule,
        "level": if finding.level == Level::Deny { "error" } else { "warning" },
        "message": { "text": escaped(&message) },
        "locations": [location],
        "relatedLocations": related_locations,
        "properties": { "target": finding.target, "value": finding.value, "limit": finding.limit },
    })
}

fn uri_path(path: &Path) -> String {
    let encoded = |&byte: &u8| match char::from(byte) {
        c if std::path::is_separator(c) => "/".to_owned(),
        c if c.is_ascii_alphanumeric() || "-._~".contains(c) => c.to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(encoded).collect()
}

/// In a message, braces would be placeholders and square brackets links.
fn escaped(text: &str) -> String {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    text.replace('{', "{{").replace('}', "}}")
}
