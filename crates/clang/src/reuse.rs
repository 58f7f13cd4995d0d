//! Keys clang's runs on the preprocessed source, so that their results serve every machine and every
//! version of kernelsmith, and so that sccache can run them.

use std::path::PathBuf;

use kernelsmith_backend::portable;
use kernelsmith_config::plan::Unit;
use kernelsmith_inspect::preprocessed;
use kernelsmith_model::{Digest, Result, SortedSet};

use crate::compiler::Clang;
use crate::invocation::{CompilerOutput, Invocation, KnownInputs};

/// With one of these, code depends on more than its tokens and lines.
const BEYOND_THE_TEXT: &[&str] =
    &["__builtin_COLUMN", ".incbin", ".include ", ".include\\", "#embed"];

#[derive(Hash)]
struct InputsKey {
    preprocessed: Digest,
    /// The contents of the user's own files.
    spelling: SortedSet<String>,
}

#[derive(Hash)]
struct PlacesKey<'a> {
    toolkit: &'a [PathBuf],
    pinned: Vec<&'a PathBuf>,
}

impl Invocation<'_> {
    /// Does `work`, whose runs of this invocation are [reusable](kernelsmith_exec::Reusable). Their results are stored
    /// if it succeeds.
    pub fn reusing<T>(
        &self,
        clang: &Clang,
        unit: &Unit,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match self.preprocess_for_key() {
            Some(source) => self.reusing_for(&source, clang, unit, work),
            None => work(),
        }
    }

    /// `None` if there is no use for a key. Errors in the source are left for the compile to report.
    pub(crate) fn preprocess_for_key(&self) -> Option<CompilerOutput> {
        if !self.can_reuse() {
            return None;
        }
        let (made, mut record) = self.worker.log.capture(|| self.make(&["-E"], "module.early.ii"));
        // The compile repeats the preprocessor's messages.
        for entry in &mut record.entries {
            entry.output.clear();
        }
        self.worker.log.append(record);
        made.ok()
    }

    /// As [`reusing`](Self::reusing), for a caller that has the preprocessed `source`.
    pub fn reusing_for<T>(
        &self,
        source: &CompilerOutput,
        clang: &Clang,
        unit: &Unit,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(read) = self.set_known_inputs(source, clang, unit) else { return work() };
        // The compiler reads the files again.
        let steps = self.worker.steps();
        let result = steps.confirming(work, |_| steps.are_unchanged(&read));
        self.known_inputs.take();
        result
    }

    fn can_reuse(&self) -> bool {
        !self.keeps_lines && self.worker.steps().can_reuse()
    }

    /// Returns the files that must not change while the compiler runs, or `None` if `source` cannot
    /// serve as a key.
    fn set_known_inputs(
        &self,
        source: &CompilerOutput,
        clang: &Clang,
        unit: &Unit,
    ) -> Option<Vec<PathBuf>> {
        let workspace = &self.worker.context().workspace;
        let text = str::from_utf8(&source.bytes).ok()?;
        if !self.can_reuse() || !determines_the_code(text) {
            return None;
        }
        let mut read = Vec::new();
        // clang's warnings depend on how the user's code is spelt, and not only on its tokens.
        let mut spelling = SortedSet::new();
        // With a host and a device pass, the dependency file is only the last one's.
        for name in &marked_files(text) {
            let file = PathBuf::from(preprocessed::unescape(name));
            let path = workspace.root.join(&file);
            if !path.is_file() {
                continue;
            }
            let is_own =
                !unit.is_pinned(&file) && !clang.installation.owns(&file.to_string_lossy());
            if is_own && let Ok(bytes) = std::fs::read(&path) {
                spelling.insert(Digest::of_bytes(&bytes).to_string());
            }
            // The files in `OUT_DIR` are this build's own.
            if !file.starts_with(&workspace.out_dir) {
                read.push(file);
            }
        }

        let aliases = clang.installation.aliases(unit, workspace);
        let preprocessed = Digest::of_bytes(portable::with_aliases(text, &aliases).as_bytes());
        let mut pinned = Vec::new();
        for folder in &unit.pinned {
            pinned.push(&folder.path);
        }
        self.known_inputs.replace(Some(KnownInputs {
            digest: Digest::of(&InputsKey { preprocessed, spelling }),
            aliases,
            supplied_paths: clang.installation.supplied_paths(unit, workspace),
            places: Digest::of(&PlacesKey { toolkit: &clang.installation.include_dirs, pinned }),
            reads: source.reads.clone(),
        }));
        Some(read)
    }
}

/// The files that the line markers of a preprocessed `text` name.
fn marked_files(text: &str) -> SortedSet<&str> {
    let mut names = SortedSet::new();
    for line in text.lines() {
        if line.starts_with("# ")
            && let Some(marker) = preprocessed::marker(line)
        {
            names.insert(marker.file);
        }
    }
    names
}

/// Whether the code depends on nothing beyond the tokens and lines of the preprocessed `text`.
pub(crate) fn determines_the_code(text: &str) -> bool {
    !BEYOND_THE_TEXT.iter().any(|&sign| text.contains(sign))
}
