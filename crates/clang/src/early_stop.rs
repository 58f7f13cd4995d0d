//! Skips the compiler when an edit has changed only comments and empty lines.

use std::path::PathBuf;

use kernelsmith_backend::{Compiled, Job, moved_lines};
use kernelsmith_config::CompileOptions;
use kernelsmith_inspect::c_text::Comments;
use kernelsmith_inspect::preprocessed;
use kernelsmith_model::{Digest, Result, Scrutiny, Target, text};

use crate::reuse::says_it_all;
use crate::{Clang, CompilerOutput, Invocation};

/// Clang names an unnamed type by its source location, as in `assert`'s `__PRETTY_FUNCTION__`.
const LOCATIONS_IN_NAMES: &[&str] = &["(lambda at ", "(unnamed "];

/// All that a compile depends on, but for the tools and the numbers of the lines.
#[derive(Hash)]
struct CodeKey<'a> {
    essence: Digest,
    spelling: Vec<Digest>,
    /// Those of the preprocessor, each with its line.
    warnings: Vec<(&'a str, Option<u32>)>,
    module: &'a str,
    options: &'a CompileOptions,
    scrutiny: Scrutiny,
    targets: &'a [Target],
}

impl Invocation<'_> {
    /// The result of `compile`, or its cached result for the same code, whose lines may have moved.
    pub fn unless_unchanged(
        &self,
        clang: &Clang,
        job: &Job<'_>,
        compile: impl FnOnce() -> Result<Compiled>,
    ) -> Result<Compiled> {
        let worker = self.worker;
        let workspace = &self.worker.context().workspace;
        let Some(preprocessed) = self.preprocess_for_key() else { return compile() };
        let compile = || self.reusing_for(&preprocessed, clang, job.unit, compile);
        let CompilerOutput { bytes, warnings, reads, .. } = &preprocessed;
        let source = str::from_utf8(bytes).ok().filter(|text| says_it_all(text));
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
        let Some(spelling) = self.spelling(clang, &reads.files) else { return compile() };

        // A `#warning` is not in the preprocessed text, so the warnings go into the key.
        let warnings: Vec<_> = warnings
            .iter()
            .map(|warning| (warning.message.as_str(), warning.location.as_ref().map(|at| at.line)))
            .collect();
        let unit = job.unit;
        let key = CodeKey {
            essence: Digest::of_bytes(&essence),
            spelling,
            warnings,
            module: &unit.name,
            options: &unit.options,
            scrutiny: unit.scrutiny,
            targets: &job.targets,
        };
        // The compiler reads the files again, so cache only if they are unchanged since
        // preprocessing.
        let may_keep =
            |it: &Compiled| worker.steps().are_unchanged(&reads.files) && !embeds_locations(it);
        let compiled = moved_lines::step(worker, key, &now, compile, may_keep)?;
        Ok(Compiled { reads: reads.clone(), ..compiled })
    }

    /// The digests of the user's own code as it is written. clang leaves some warnings out inside a
    /// macro, so the same preprocessed text does not give the same warnings.
    fn spelling(&self, clang: &Clang, read: &[PathBuf]) -> Option<Vec<Digest>> {
        let root = &self.worker.context().workspace.root;
        let own = read.iter().filter(|file| !clang.installation.owns(&file.to_string_lossy()));
        let digest = |file| {
            let text = text::lossy(std::fs::read(root.join(file)).ok()?);
            Some(Digest::of_bytes(without_comments(&text).as_bytes()))
        };
        own.chain([&self.source]).map(digest).collect()
    }
}

/// The lines of `text` that hold code. A raw string may only seem to open a comment, so a text with
/// one stays whole.
fn without_comments(text: &str) -> String {
    if preprocessed::raw_strings(text).next().is_some() {
        return text.to_owned();
    }
    let mut comments = Comments::default();
    let code = text.lines().map(|line| comments.strip(line).trim_end().to_owned());
    code.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn embeds_locations(compiled: &Compiled) -> bool {
    let mut texts =
        compiled.artifacts.iter().map(|artifact| String::from_utf8_lossy(&artifact.bytes));
    texts.any(|text| LOCATIONS_IN_NAMES.iter().any(|place| text.contains(place)))
}
