//! The `source` selector of an override or a binding, which matches a file however its path is spelt.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use kernelsmith_context::Workspace;
use kernelsmith_context::sync::lock;
use kernelsmith_model::Result;

use crate::glob::{Globs, first_wildcard};
use crate::mistakes::Mistakes;
use crate::written::Written;

/// One entry of the selector.
#[derive(Debug)]
pub struct FileSelector {
    pub text: Written<String>,
    as_written: Globs,
    /// The glob as an absolute path. A compiler may name `../cutlass` by its absolute path, or
    /// through a symlink.
    absolute: Globs,
    workspace: Workspace,
    /// Thousands of kernels lie in a few files.
    answers: Mutex<HashMap<String, bool>>,
}

impl FileSelector {
    pub(crate) fn new(text: &Written<String>, workspace: &Workspace) -> Result<Self> {
        let glob = text.value.replace('\\', "/");
        let (fixed, rest) = split_at_wildcard(&glob);
        let folder = glob::Pattern::escape(&real_path(workspace, fixed));
        Ok(Self {
            text: text.clone(),
            as_written: Globs::on_path(text)?,
            absolute: Globs::on_path(&text.with(format!("{folder}/{rest}")))?,
            workspace: workspace.clone(),
            answers: Mutex::default(),
        })
    }

    pub(crate) fn check_all(
        texts: &[Written<String>],
        workspace: &Workspace,
        mistakes: &mut Mistakes,
    ) -> Vec<Self> {
        let mut selectors = Vec::new();
        for text in texts {
            selectors.extend(mistakes.value_of(Self::new(text, workspace)));
        }
        selectors
    }

    /// Whether the glob matches a module's name, or its source file.
    pub fn matches_module(&self, name: &str, source: &str) -> bool {
        self.as_written.matches(name) || self.matches_file(source)
    }

    /// Whether the glob matches the portable path `file`, or a folder that contains it.
    pub fn matches_file(&self, file: &str) -> bool {
        let mut answers = lock(&self.answers);
        if let Some(answer) = answers.get(file) {
            return *answer;
        }
        let answer =
            self.as_written.covers(file) || self.absolute.covers(&real_path(&self.workspace, file));
        answers.insert(file.to_owned(), answer);
        answer
    }

    /// Whether the glob could match a header on this machine or on another.
    pub fn may_match_a_header(&self) -> bool {
        let (fixed, _) = split_at_wildcard(&self.text.value);
        Path::new(fixed).is_absolute()
            || fixed.starts_with("..")
            || self.workspace.resolve(fixed).exists()
    }
}

/// The folders before the first wildcard, and the rest.
fn split_at_wildcard(glob: &str) -> (&str, &str) {
    let Some(wildcard) = first_wildcard(glob) else { return (glob, "") };
    match glob[..wildcard].rfind('/') {
        Some(slash) => glob.split_at(slash + 1),
        None => ("", glob),
    }
}

/// The absolute path, with symlinks resolved if the file exists.
fn real_path(workspace: &Workspace, portable: &str) -> String {
    let path = workspace.resolve(portable);
    let path = path.canonicalize().unwrap_or(path);
    path.to_string_lossy().replace('\\', "/").trim_end_matches('/').to_owned()
}
