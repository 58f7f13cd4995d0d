//! Runs the host's preprocessor, and learns from it which files it read and where it looked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::host::HostFamily;
use super::{Toolkit, advice};
use crate::backend::Reads;
use crate::backend::shared::search_path::{self, SearchPath};
use crate::error::{Error, Result};
use crate::exec::{Command, Worker};
use crate::files;
use crate::inspect::includes::{self, Include};
use crate::inspect::preprocessed::{self, Preprocessed};

/// These make GCC and clang print their search path, and keep each `#include` in their output.
const REPORT_LOOKUPS: [&str; 3] = ["-dI", "-Xpreprocessor", "-v"];

pub(super) struct Preprocessor {
    plain: Command,
    reporting: Command,
    pub(super) file: PathBuf,
}

pub(super) struct PreprocessedSource {
    pub(super) bytes: Vec<u8>,
    pub(super) outline: Preprocessed,
    pub(super) reads: Reads,
}

impl Preprocessor {
    /// `nvcc` is an `nvcc -E` that writes `file`.
    pub(super) fn through_nvcc(nvcc: Command, file: PathBuf) -> Self {
        let reporting = nvcc.clone().arg(format!("-Xcompiler={}", REPORT_LOOKUPS.join(",")));
        Self { plain: nvcc, reporting, file }
    }

    /// `compiler` is the host compiler itself, and writes `file`.
    pub(super) fn direct(compiler: Command, file: PathBuf) -> Self {
        Self { reporting: compiler.clone().args(REPORT_LOOKUPS), plain: compiler, file }
    }

    /// Leaves `file` as the plain command would.
    pub(super) fn run(&self, toolkit: &Toolkit, worker: &Worker<'_>) -> Result<PreprocessedSource> {
        let workspace = &worker.context().workspace;
        let (bytes, lookups) = match toolkit.host_family {
            HostFamily::Gcc | HostFamily::Clang => self.run_reporting(worker)?,
            HostFamily::Other => (self.output_of(&self.plain, worker)?.0, None),
        };
        let name = |file: &str| toolkit.installation.describe_file(workspace, file);
        let outline = preprocessed::read(&String::from_utf8_lossy(&bytes), name);
        if outline.files.is_empty() {
            return Err(worker.bad_output(
                "it has no line markers to tell its headers by; is `-P` among the flags?",
            ));
        }
        // An included file that has since been deleted stays, so that the result is not cached.
        let entered = outline
            .files
            .iter()
            .filter(|(file, is_opened)| **is_opened || workspace.root.join(file).is_file());
        let mut reads =
            Reads { files: entered.map(|(file, _)| file.into()).collect(), ..Reads::default() };
        if let Some((includes, path)) = lookups {
            let found =
                includes.iter().flat_map(|include| resolve(include, &path, &workspace.root));
            reads
                .files
                .extend(found.filter(|file| !toolkit.installation.owns(&file.to_string_lossy())));
            reads.search_path = Some(path.into_folders());
        }
        Ok(PreprocessedSource { bytes, outline, reads })
    }

    fn run_reporting(&self, worker: &Worker<'_>) -> Result<(Vec<u8>, Option<Lookups>)> {
        let command = self.reporting.clone().showing(search_path::without_listing);
        let (bytes, printed) = self.output_of(&command, worker)?;
        let is_utf8 = str::from_utf8(&bytes).is_ok();
        let (includes, stripped) = includes::extract(&files::text(bytes));
        let bytes = match stripped.filter(|_| is_utf8) {
            Some(text) => {
                std::fs::write(&self.file, &text).map_err(Error::io("write", &self.file))?;
                text.into_bytes()
            }
            None => self.output_of(&self.plain.clone().quiet(), worker)?.0,
        };
        Ok((bytes, SearchPath::read(&printed).map(|path| (includes, path))))
    }

    /// What `command` writes, and what it prints.
    fn output_of(&self, command: &Command, worker: &Worker<'_>) -> Result<(Vec<u8>, String)> {
        let printed = worker
            .run(&command.clone().at_stage("preprocess"))
            .map_err(|error| advice::add(error, &worker.context().env))?
            .text;
        Ok((worker.product(&self.file)?, printed))
    }
}

type Lookups = (BTreeSet<Include>, SearchPath);

/// The file that `include` found, by the path that it was found under. The line markers lack a file
/// that was skipped as a repeat, and give a system header's real path in place of a link's.
fn resolve(include: &Include, path: &SearchPath, root: &Path) -> Vec<PathBuf> {
    let beside = include.beside.as_deref().and_then(|file| Path::new(file).parent());
    let quoted = path.quoted.iter().filter(|_| beside.is_some());
    let folders = beside.into_iter().chain(quoted.chain(&path.angled).map(PathBuf::as_path));
    let found =
        folders.map(|folder| folder.join(&include.name)).filter(|it| root.join(it).is_file());
    found.take(if include.is_next { usize::MAX } else { 1 }).collect()
}
