//! Keys clang's runs on the preprocessed source, so that their results serve every machine and every
//! version of kernelsmith, and so that sccache can run them.

use std::path::PathBuf;

use kernelsmith_backend::{Reads, portable};
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::{Aliases, Command, Launch, Reusable};
use kernelsmith_inspect::preprocessed;
use kernelsmith_model::{Digest, Result, SortedSet};

use crate::{Clang, CompilerOutput, Invocation};

/// All that the compiler is about to read.
pub(crate) struct KnownInputs {
    digest: Digest,
    aliases: Aliases,
    supplied_paths: Vec<PathBuf>,
    /// The real folders of the headers that are not the user's.
    places: Digest,
    pub reads: Reads,
}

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
    /// Does `work`, whose runs of this invocation are [reusable](Reusable). Their results are stored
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
        let is_wanted = !self.keeps_lines && self.worker.steps().can_reuse();
        // The compile repeats the preprocessor's messages.
        let run = || self.worker.log.capture(|| self.make(&["-E"], "module.early.ii"));
        let (made, mut record) = is_wanted.then(run)?;
        record.entries.iter_mut().for_each(|entry| entry.output.clear());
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
        let steps = self.worker.steps();
        let workspace = &self.worker.context().workspace;
        let text = str::from_utf8(&source.bytes).ok();
        let Some(text) =
            text.filter(|it| !self.keeps_lines && steps.can_reuse() && says_it_all(it))
        else {
            return work();
        };
        // With a host and a device pass, the dependency file is only the last one's.
        let markers =
            text.lines().filter(|line| line.starts_with("# ")).filter_map(preprocessed::marker);
        let names: SortedSet<_> = markers.map(|marker| marker.file).collect();
        let mut read: Vec<_> =
            names.into_iter().map(|it| PathBuf::from(preprocessed::unescape(it))).collect();
        read.retain(|file| workspace.root.join(file).is_file());
        // clang's warnings depend on how the user's code is spelt, and not only on its tokens.
        let is_own = |file: &&PathBuf| {
            !unit.is_pinned(file) && !clang.installation.owns(&file.to_string_lossy())
        };
        let spelling =
            read.iter().filter(is_own).map(|file| std::fs::read(workspace.root.join(file)));
        let spelling: SortedSet<_> =
            spelling.flatten().map(|it| Digest::of_bytes(&it).to_string()).collect();

        let aliases = clang.installation.aliases(unit, workspace);
        let preprocessed = Digest::of_bytes(portable::with_aliases(text, &aliases).as_bytes());
        let pinned: Vec<_> = unit.pinned.iter().map(|folder| &folder.path).collect();
        self.known_inputs.replace(Some(KnownInputs {
            digest: Digest::of(&InputsKey { preprocessed, spelling }),
            aliases,
            supplied_paths: clang.installation.supplied_paths(unit, workspace),
            places: Digest::of(&PlacesKey { toolkit: &clang.installation.include_dirs, pinned }),
            reads: source.reads.clone(),
        }));
        // The compiler reads the files again. Those in `OUT_DIR` are this build's own.
        read.retain(|file| !file.starts_with(&workspace.out_dir));
        let result = steps.confirming(work, |_| steps.are_unchanged(&read));
        self.known_inputs.take();
        result
    }

    /// Returns what the compiler printed.
    pub(crate) fn run_reusable(
        &self,
        inputs: &KnownInputs,
        flags: &[&str],
        outputs: Vec<PathBuf>,
        repeated: Option<&Command>,
    ) -> Result<String> {
        let with = |flags: &[&str]| self.writing(self.command.clone().args(flags), &outputs[0]);
        let launch = self.dialect.can_be_launched.then(|| {
            // Assembly names headers by their paths. sccache caches nothing without `-c`.
            let salt = if flags.contains(&"-S") { inputs.places } else { Digest::default() };
            Launch::InPlace { command: with(&[flags, &["-c"]].concat()), salt }
        });
        let command = repeated.into_iter().fold(with(flags), Command::repeat_as);
        let reusable = Reusable {
            command,
            user_flags: &self.unit.options.flags,
            supplied_paths: &inputs.supplied_paths,
            inputs: inputs.digest,
            outputs,
            aliases: &inputs.aliases,
            tuning: Vec::new(),
            abridge: None,
        };
        Ok(self.worker.run_reusable(&reusable, || launch)?.text)
    }
}

/// Whether the code depends on nothing beyond the tokens and lines of the preprocessed `text`.
pub(crate) fn says_it_all(text: &str) -> bool {
    !["__builtin_COLUMN", ".incbin", ".include ", ".include\\", "#embed"]
        .iter()
        .any(|it| text.contains(it))
}
