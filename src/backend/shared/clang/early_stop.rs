//! Skipping the compiler when an edit has left the preprocessed code as it was.

use super::{Invocation, Made};
use crate::backend::shared::moved_lines;
use crate::backend::{Compiled, Job};
use crate::error::Result;
use crate::exec::Digest;
use crate::inspect::preprocessed;

/// Clang spells a type that has no name by its place, as in `assert`'s `__PRETTY_FUNCTION__`.
const PLACES_IN_NAMES: &[&str] = &["(lambda at ", "(unnamed "];

impl Invocation<'_> {
    /// What `compile` gives, or gave for the same code on other lines.
    pub(crate) fn unless_unchanged(
        &self,
        job: &Job<'_>,
        compile: impl FnOnce() -> Result<Compiled>,
    ) -> Result<Compiled> {
        let (worker, workspace) = (self.worker, &self.worker.context().workspace);
        if self.keeps_lines || !worker.steps().can_skip_work() {
            return compile();
        }
        // What is wrong with the source is for the real compile to say.
        let Ok(Made { bytes, warnings, read, .. }) = self.make(["-E"], "module.early.ii") else {
            return compile();
        };
        let source = str::from_utf8(&bytes).ok().filter(|text| !text.contains("__builtin_COLUMN"));
        let source = source.map(|text| {
            preprocessed::read(text, |file| {
                let name = workspace.tidy(file);
                let may_move = std::path::Path::new(&name).is_relative();
                (name, may_move)
            })
        });
        let Some((essence, now)) = source.and_then(|source| Some((source.essence?, source.lines)))
        else {
            return compile();
        };

        // A `#warning` is not in the text.
        let warnings: Vec<_> = warnings
            .iter()
            .map(|warning| (&warning.message, warning.location.as_ref().map(|at| at.line)))
            .collect();
        let unit = job.unit;
        let key = (Digest::of_bytes(&essence), warnings, &unit.name, &unit.options, &job.targets);
        // The compiler reads the files again, and must find what the preprocessor did.
        let may_keep = |it: &Compiled| worker.steps().are_unchanged(&read) && !names_places(it);
        let compiled = moved_lines::step(worker, key, &now, compile, may_keep)?;
        Ok(Compiled { read, ..compiled })
    }
}

fn names_places(compiled: &Compiled) -> bool {
    let mut texts =
        compiled.artifacts.iter().map(|artifact| String::from_utf8_lossy(&artifact.bytes));
    texts.any(|text| PLACES_IN_NAMES.iter().any(|place| text.contains(place)))
}
