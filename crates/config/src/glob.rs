//! Globs on paths and on names.

use glob::{MatchOptions, Pattern};
use kernelsmith_model::{Error, Kernel, Result};

use crate::Written;

/// A list of globs, which matches a text if any of them does.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<Written<Pattern>>,
    options: MatchOptions,
}

impl Globs {
    /// `*` stays within one folder, and `**` crosses them.
    pub(crate) fn on_paths(texts: &[Written<String>]) -> Result<Self> {
        let spell =
            |text: &str| text.trim_start_matches("./").trim_end_matches('/').replace('\\', "/");
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        Ok(Self { patterns: compile(texts, spell)?, options })
    }

    /// `*` matches anything.
    pub(crate) fn on_names(texts: &[Written<String>]) -> Result<Self> {
        // A demangled name may contain `float**`, which the glob crate would refuse as a wildcard.
        let spell = |text: &str| {
            let mut characters: Vec<_> = text.chars().collect();
            characters.dedup_by(|this, last| *this == '*' && *last == '*');
            characters.into_iter().collect()
        };
        Ok(Self { patterns: compile(texts, spell)?, options: MatchOptions::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.patterns.iter().any(|Written { value: pattern, .. }| {
            pattern.as_str() == text || pattern.matches_with(text, self.options)
        })
    }

    /// Whether `path`, or a folder that contains it, matches.
    pub fn covers(&self, path: &str) -> bool {
        self.matches(path) || path.rmatch_indices('/').any(|(end, _)| self.matches(&path[..end]))
    }

    /// Whether the path of a source, a folder that contains it, or its file name matches.
    pub(crate) fn covers_or_names(&self, path: &str) -> bool {
        self.covers(path) || self.matches(path.rsplit('/').next().unwrap_or_default())
    }

    /// Whether any name of `kernel` matches, the shortened one that messages show included.
    pub fn names(&self, kernel: &Kernel) -> bool {
        let is_shortened = |glob: &Written<Pattern>| glob.value.as_str().contains(['#', '…']);
        kernel.spellings().into_iter().any(|name| self.matches(name))
            || self.patterns.iter().any(is_shortened) && self.matches(&kernel.display_name())
    }

    /// Each glob with its text, as a list of one.
    pub fn each(&self) -> impl Iterator<Item = (Written<&str>, Self)> {
        let alone = |glob: &Written<Pattern>| Self { patterns: vec![glob.clone()], ..*self };
        self.patterns().zip(self.patterns.iter().map(alone))
    }

    /// As [`matches`](Self::matches), but an empty list selects everything.
    pub fn selects<'a>(&self, spellings: impl IntoIterator<Item = &'a str>) -> bool {
        self.is_empty() || spellings.into_iter().any(|text| self.matches(text))
    }

    pub fn patterns(&self) -> impl Iterator<Item = Written<&str>> {
        self.patterns.iter().map(|pattern| pattern.with(pattern.value.as_str()))
    }
}

fn compile(
    texts: &[Written<String>],
    spell: impl Fn(&str) -> String,
) -> Result<Vec<Written<Pattern>>> {
    Error::gather(texts.iter().map(|text| {
        match Pattern::new(&spell(&text.value)) {
            Ok(pattern) => Ok(text.with(pattern)),
            Err(error) => Err(text
                .origin
                .mistake(format!("`{}` is not a glob: {}", text.value, error.msg))
                .help("`*`, `?`, `[a-z]` and `**/` are special; write `[[]` for a plain `[`")),
        }
    }))
}
