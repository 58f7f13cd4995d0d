//! File names that are short, legal on every system, and distinct even where case is ignored.

use std::collections::HashMap;
use std::path::PathBuf;

use kernelsmith_config::plan::names::{module_path, words};
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Digest, Target, short_name};

/// Leaves room for a hash, a count and an extension, and for several of these in one path.
const LONGEST: usize = 80;

/// `text` itself if it is a valid file name, and otherwise its letters and digits, with a hash.
pub(super) fn plain(text: &str) -> String {
    let is_plain =
        |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'+' | b'.');
    let is_fit = (1..=LONGEST).contains(&text.len())
        && text.bytes().all(is_plain)
        && !text.starts_with('.')
        && !is_windows_device(text);
    if is_fit { text.to_owned() } else { hashed(text, text) }
}

fn hashed(readable: &str, identity: &str) -> String {
    format!("{:.LONGEST$}-{:.8}", words(readable), Digest::of_bytes(identity.as_bytes()))
}

fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_lowercase();
    matches!(
        stem.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    )
}

/// `blas.saxpy`: the module's path in the generated code, which no other module has.
pub(super) fn module(name: &str) -> String {
    plain(&module_path(name).join(".").replace("r#", ""))
}

/// The folder of a job below its module's folder. A per-module step has no such folder.
pub(super) fn targets(targets: &[Target]) -> PathBuf {
    let mut names = Vec::new();
    for target in targets {
        names.push(target.to_string().replace(':', "_"));
    }
    if names.is_empty() { PathBuf::new() } else { plain(&names.join("+")).into() }
}

/// A C name as it is. Overloads and template instances differ by a hash of their symbol.
pub(super) fn function(symbol: &str) -> String {
    match demangle(symbol) {
        name if name == symbol => plain(symbol),
        name => hashed(short_name(&name), symbol),
    }
}

/// The names that are taken in one folder, each with how often it was asked for.
#[derive(Default)]
pub(super) struct TakenNames(HashMap<String, u32>);

impl TakenNames {
    /// `stem.extension`, or `stem~2.extension` for the second. No stem has a `~` of its own.
    pub(super) fn free(&mut self, stem: &str, extension: &str) -> String {
        let name = format!("{stem}.{extension}");
        let count = self.0.entry(name.to_ascii_lowercase()).or_insert(0);
        *count += 1;
        if *count == 1 { name } else { format!("{stem}~{count}.{extension}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_only_in_case_get_files_of_their_own() {
        let mut names = TakenNames::default();
        let files = ["scan", "Scan", "SCAN"].map(|symbol| names.free(&function(symbol), "ptx"));
        assert_eq!(files, ["scan.ptx", "Scan~2.ptx", "SCAN~3.ptx"]);
    }

    #[test]
    fn what_no_file_system_takes_is_replaced_and_stays_distinct() {
        let long = "k".repeat(5000);
        let texts =
            ["../up", "a/b", "a:b", "", "..", "aux", &format!("{long}a"), &format!("{long}b")];
        let names: kernelsmith_model::SortedSet<_> = texts.map(plain).into();
        assert_eq!(names.len(), texts.len());
        assert!(names.iter().all(|name| name.len() < 100 && !name.contains(['/', ':', '.'])));
    }
}
