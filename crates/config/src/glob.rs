//! Globs on paths and on names.

use std::slice;

use glob::{MatchOptions, Pattern};
use kernelsmith_model::{Kernel, Result};

use crate::mistakes::Mistakes;
use crate::written::Written;

/// A list of globs, which matches a text if any of them does.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<Written<Pattern>>,
    options: MatchOptions,
}

impl Globs {
    /// `*` stays within one folder, and `**` crosses them.
    pub(crate) fn on_paths(texts: &[Written<String>]) -> Result<Self> {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        Self::compile(texts, normal_path, options)
    }

    /// As [`on_paths`](Self::on_paths), for one glob.
    pub(crate) fn on_path(text: &Written<String>) -> Result<Self> {
        Self::on_paths(slice::from_ref(text))
    }

    /// `*` matches anything.
    pub(crate) fn on_names(texts: &[Written<String>]) -> Result<Self> {
        Self::compile(texts, with_single_stars, MatchOptions::new())
    }

    fn compile(
        texts: &[Written<String>],
        normalise: fn(&str) -> String,
        options: MatchOptions,
    ) -> Result<Self> {
        const HELP: &str = "`*`, `?`, `[a-z]` and `**/` are special; write `[[]` for a plain `[`";
        let mut patterns = Vec::new();
        let mut mistakes = Mistakes::default();
        for text in texts {
            match Pattern::new(&normalise(&text.value)) {
                Ok(pattern) => patterns.push(text.with(pattern)),
                Err(error) => {
                    let title = format!("`{}` is not a glob: {}", text.value, error.msg);
                    mistakes.add(text.origin.mistake(title).help(HELP));
                }
            }
        }
        mistakes.finish()?;
        Ok(Self { patterns, options })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        for Written { value: pattern, .. } in &self.patterns {
            if pattern.as_str() == text || pattern.matches_with(text, self.options) {
                return true;
            }
        }
        false
    }

    /// Whether `path`, or a folder that contains it, matches.
    pub(crate) fn covers(&self, mut path: &str) -> bool {
        while !self.matches(path) {
            let Some((folder, _)) = path.rsplit_once('/') else { return false };
            path = folder;
        }
        true
    }

    /// Whether the path of a source, a folder that contains it, or its file name matches.
    pub(crate) fn covers_or_names(&self, path: &str) -> bool {
        self.covers(path) || path.rsplit_once('/').is_some_and(|(_, name)| self.matches(name))
    }

    /// Whether any name of `kernel` matches, the shortened one that messages show included.
    pub fn names(&self, kernel: &Kernel) -> bool {
        for name in &kernel.spellings() {
            if self.matches(name) {
                return true;
            }
        }
        self.patterns.iter().any(is_shortened) && self.matches(&kernel.display_name())
    }

    /// A kernel that is [named](Self::names) has a spelling that starts with one of these. An empty
    /// list selects every kernel.
    pub(crate) fn starts_of_names(&self) -> Vec<&str> {
        if self.is_empty() || self.patterns.iter().any(is_shortened) {
            return vec![""];
        }
        let mut starts = Vec::new();
        for pattern in &self.patterns {
            let glob = pattern.value.as_str();
            starts.push(&glob[..first_wildcard(glob).unwrap_or(glob.len())]);
        }
        starts
    }

    /// Each glob with its text, as a list of one.
    pub fn each(&self) -> impl Iterator<Item = (Written<&str>, Self)> {
        self.patterns.iter().map(|pattern| {
            let alone = Self { patterns: vec![pattern.clone()], options: self.options };
            (pattern.with(pattern.value.as_str()), alone)
        })
    }

    /// As [`matches`](Self::matches), but an empty list selects everything.
    pub fn selects<'a>(&self, spellings: impl IntoIterator<Item = &'a str>) -> bool {
        self.is_empty() || spellings.into_iter().any(|text| self.matches(text))
    }

    pub(crate) fn patterns(&self) -> &[Written<Pattern>] {
        &self.patterns
    }
}

fn is_shortened(glob: &Written<Pattern>) -> bool {
    glob.value.as_str().contains(['#', '…'])
}

/// Where the first wildcard of `glob` is.
pub(crate) fn first_wildcard(glob: &str) -> Option<usize> {
    glob.as_bytes().iter().position(|byte| matches!(byte, b'*' | b'?' | b'['))
}

fn normal_path(glob: &str) -> String {
    glob.trim_start_matches("./").trim_end_matches('/').replace('\\', "/")
}

/// A demangled name may contain `float**`, which the glob crate would refuse as a wildcard.
fn with_single_stars(glob: &str) -> String {
    let mut single = String::new();
    for character in glob.chars() {
        if character != '*' || !single.ends_with('*') {
            single.push(character);
        }
    }
    single
}
