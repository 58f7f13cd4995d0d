//! Skips the compiler when an edit has not changed the preprocessed code.

use super::{CompilerOutput, Invocation};
use crate::backend::shared::moved_lines;
use crate::backend::{Compiled, Job};
use crate::error::Result;
use crate::exec::Digest;
use crate::inspect::preprocessed;

/// Clang names an unnamed type by its source location, as in `assert`'s `__PRETTY_FUNCTION__`.
const LOCATIONS_IN_NAMES: &[&str] = &["(lambda at ", "(unnamed "];

impl Invocation<'_> {
    /// The result of `compile`, or its cached result for the same code, whose lines may have moved.
    pub(crate) fn unless_unchanged(
        &self,
        job: &Job<'_>,
        compile: impl FnOnce() -> Result<Compiled>,
    ) -> Result<Compiled> {
        let (worker, workspace) = (self.worker, &self.worker.context().workspace);
        if self.keeps_lines || !worker.steps().can_skip_work() {
            return compile();
        }
        // Leave errors in the source for the real compile to report.
        let Ok(CompilerOutput { bytes, warnings, reads, .. }) =
            self.make(["-E"], "module.early.ii")
        else {
            return compile();
        };
        let source = str::from_utf8(&bytes).ok().filter(|text| says_it_all(text));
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

        // A `#warning` is not in the preprocessed text, so the warnings go into the key.
        let warnings: Vec<_> = warnings
            .iter()
            .map(|warning| (&warning.message, warning.location.as_ref().map(|at| at.line)))
            .collect();
        let unit = job.unit;
        let key = (Digest::of_bytes(&essence), warnings, &unit.name, &unit.options, &job.targets);
        // The compiler reads the files again, so cache only if they are unchanged since
        // preprocessing.
        let may_keep =
            |it: &Compiled| worker.steps().are_unchanged(&reads.files) && !embeds_locations(it);
        let compiled = moved_lines::step(worker, key, &now, compile, may_keep)?;
        Ok(Compiled { reads, ..compiled })
    }
}

/// Whether the code depends on nothing beyond the tokens and lines of the preprocessed `text`.
fn says_it_all(text: &str) -> bool {
    !["__builtin_COLUMN", ".incbin", ".include ", ".include\\", "#embed"]
        .iter()
        .any(|it| text.contains(it))
}

fn embeds_locations(compiled: &Compiled) -> bool {
    let mut texts =
        compiled.artifacts.iter().map(|artifact| String::from_utf8_lossy(&artifact.bytes));
    texts.any(|text| LOCATIONS_IN_NAMES.iter().any(|place| text.contains(place)))
}
