//! Skips the compiler when an edit has changed only comments and empty lines.

use std::path::{Path, PathBuf};

use kernelsmith_backend::{Compiled, Job, moved_lines};
use kernelsmith_config::CompileOptions;
use kernelsmith_inspect::c_text::Comments;
use kernelsmith_inspect::preprocessed::{self, LineMap};
use kernelsmith_model::{Digest, Result, Scrutiny, Target, text};

use crate::compiler::Clang;
use crate::invocation::{CompilerOutput, Invocation};
use crate::reuse::determines_the_code;

/// Clang names an unnamed type by its source location, as in `assert`'s `__PRETTY_FUNCTION__`.
const LOCATIONS_IN_NAMES: &[&str] = &["(lambda at ", "(unnamed "];

/// All that a compile depends on, but for the tools and the numbers of the lines.
#[derive(Hash)]
struct CodeKey<'a> {
    bare_code: Digest,
    spelling: Vec<Digest>,
    /// Those of the preprocessor, each with its line.
    warnings: Vec<(&'a str, Option<u32>)>,
    module: &'a str,
    options: &'a CompileOptions,
    scrutiny: &'a Scrutiny,
    targets: &'a [Target],
}

impl Invocation<'_> {
    /// The result of `compile`, or its cached result for the same code, whose lines may have moved.
    pub fn unless_unchanged(
        &self,
        clang: &Clang,
        job: &Job<'_>,
        compile: &dyn Fn() -> Result<Compiled>,
    ) -> Result<Compiled> {
        let Some(source) = self.preprocess_for_key() else { return compile() };
        let compile = || self.reusing_for(&source, clang, job.unit, compile);
        let Some((key, lines)) = self.code_key(&source, clang, job) else { return compile() };
        // The compiler reads the files again, so cache only if they are unchanged since
        // preprocessing.
        let may_keep = |compiled: &Compiled| {
            self.worker.steps().are_unchanged(&source.reads.files) && !embeds_locations(compiled)
        };
        let compiled = moved_lines::step(self.worker, key, &lines, compile, may_keep)?;
        Ok(Compiled { reads: source.reads.clone(), ..compiled })
    }

    /// The key of the preprocessed `source`, and where its lines are. `None` if they matter.
    fn code_key<'k>(
        &self,
        source: &'k CompilerOutput,
        clang: &Clang,
        job: &'k Job<'_>,
    ) -> Option<(CodeKey<'k>, LineMap)> {
        let text = str::from_utf8(&source.bytes).ok()?;
        if !determines_the_code(text) {
            return None;
        }
        let outline = preprocessed::read(text, |file| {
            let name = self.worker.context().workspace.tidy(file);
            let may_move = Path::new(&name).is_relative();
            (name, may_move)
        });
        // A `#warning` is not in the preprocessed text, so the warnings go into the key.
        let mut warnings = Vec::new();
        for warning in &source.warnings {
            warnings.push((warning.message.as_str(), warning.location.as_ref().map(|at| at.line)));
        }
        let key = CodeKey {
            bare_code: Digest::of_bytes(&outline.bare_code?),
            spelling: self.spelling(clang, &source.reads.files)?,
            warnings,
            module: &job.unit.name,
            options: &job.unit.options,
            scrutiny: &job.unit.scrutiny,
            targets: &job.targets,
        };
        Some((key, outline.lines))
    }

    /// The digests of the user's own code as it is written. clang leaves some warnings out inside a
    /// macro, so the same preprocessed text does not give the same warnings.
    fn spelling(&self, clang: &Clang, read: &[PathBuf]) -> Option<Vec<Digest>> {
        let root = &self.worker.context().workspace.root;
        let digest_of = |file: &Path| {
            let text = text::lossy(std::fs::read(root.join(file)).ok()?);
            Some(Digest::of_bytes(without_comments(&text).as_bytes()))
        };
        let mut digests = Vec::new();
        for file in read {
            if !clang.installation.owns(&file.to_string_lossy()) {
                digests.push(digest_of(file)?);
            }
        }
        digests.push(digest_of(&self.source)?);
        Some(digests)
    }
}

/// The lines of `text` that hold code. A raw string may only seem to open a comment, so a text with
/// one stays whole.
fn without_comments(text: &str) -> String {
    if preprocessed::raw_strings(text).next().is_some() {
        return text.to_owned();
    }
    let mut comments = Comments::default();
    let mut code = String::new();
    for line in text.lines() {
        let line = comments.strip(line);
        let line = line.trim_end();
        if !line.is_empty() && !code.is_empty() {
            code.push('\n');
        }
        code.push_str(line);
    }
    code
}

fn embeds_locations(compiled: &Compiled) -> bool {
    for artifact in &compiled.artifacts {
        let text = String::from_utf8_lossy(&artifact.bytes);
        if LOCATIONS_IN_NAMES.iter().any(|&sign| text.contains(sign)) {
            return true;
        }
    }
    false
}
