//! Runs the host's preprocessor, and learns from it which files it read and where it looked.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::search_path::{self, SearchPath};
use kernelsmith_backend::{Installation, Reads};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_inspect::includes::{self, Include};
use kernelsmith_inspect::preprocessed::{self, Preprocessed};
use kernelsmith_model::{Error, Result, SortedSet, text};

use crate::HostFamily;

/// These make GCC and clang print their search path, and keep each `#include` in their output.
const REPORT_LOOKUPS: [&str; 3] = ["-dI", "-Xpreprocessor", "-v"];

pub struct Preprocessor {
    plain: Command,
    reporting: Command,
    pub file: PathBuf,
}

pub struct PreprocessedSource {
    pub bytes: Vec<u8>,
    pub outline: Preprocessed,
    pub reads: Reads,
}

impl Preprocessor {
    /// `nvcc` is an `nvcc -E` that writes `file`.
    pub fn through_nvcc(nvcc: Command, file: PathBuf) -> Self {
        let reporting = nvcc.clone().arg(format!("-Xcompiler={}", REPORT_LOOKUPS.join(",")));
        Self { plain: nvcc, reporting, file }
    }

    /// `compiler` is the host compiler itself, and writes `file`.
    pub fn direct(compiler: Command, file: PathBuf) -> Self {
        Self { reporting: compiler.clone().args(REPORT_LOOKUPS), plain: compiler, file }
    }

    /// Leaves `file` as the plain command would.
    pub fn run(
        &self,
        family: HostFamily,
        installation: &Installation,
        worker: &Worker<'_>,
    ) -> Result<PreprocessedSource> {
        let workspace = &worker.context().workspace;
        let (bytes, lookups) = match family {
            HostFamily::Gcc | HostFamily::Clang => self.run_reporting(worker)?,
            HostFamily::Other => {
                run_command(self.plain.clone(), worker)?;
                (worker.product(&self.file)?, None)
            }
        };
        let name = |file: &str| installation.describe_file(workspace, file);
        let outline = preprocessed::read(&String::from_utf8_lossy(&bytes), name);
        if outline.files.is_empty() {
            return Err(worker.bad_output(
                "it has no line markers to tell its headers by; is `-P` among the flags?",
            ));
        }

        let mut reads = Reads::default();
        for (file, is_opened) in &outline.files {
            // An included file that has since been deleted stays, so that the result is not cached.
            if *is_opened || workspace.root.join(file).is_file() {
                reads.files.push(file.into());
            }
        }
        if let Some(Lookups { includes, search_path }) = lookups {
            for include in &includes {
                for file in resolve(include, &search_path, &workspace.root) {
                    if !installation.owns(&file.to_string_lossy()) {
                        reads.files.push(file);
                    }
                }
            }
            reads.search_path = Some(search_path.into_folders());
        }
        Ok(PreprocessedSource { bytes, outline, reads })
    }

    fn run_reporting(&self, worker: &Worker<'_>) -> Result<(Vec<u8>, Option<Lookups>)> {
        let command = self.reporting.clone().showing(search_path::without_listing);
        let printed = run_command(command, worker)?;
        let bytes = worker.product(&self.file)?;
        let is_utf8 = str::from_utf8(&bytes).is_ok();
        let (includes, without_includes) = includes::extract(&text::lossy(bytes));
        let bytes = if is_utf8 && let Some(text) = without_includes {
            std::fs::write(&self.file, &text).map_err(Error::io("write", &self.file))?;
            text.into_bytes()
        } else {
            run_command(self.plain.clone().quiet(), worker)?;
            worker.product(&self.file)?
        };
        let lookups =
            SearchPath::read(&printed).map(|search_path| Lookups { includes, search_path });
        Ok((bytes, lookups))
    }
}

/// What the preprocessor was asked to include, and where it looked.
struct Lookups {
    includes: SortedSet<Include>,
    search_path: SearchPath,
}

/// Returns what the preprocessor printed.
fn run_command(command: Command, worker: &Worker<'_>) -> Result<String> {
    Ok(worker.run(&command.at_stage("preprocess"))?.text)
}

/// The file that `include` found, by the path that it was found under. The line markers lack a file
/// that was skipped as a repeat, and give a system header's real path in place of a link's.
fn resolve(include: &Include, search_path: &SearchPath, root: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Some(beside) = include.beside.as_deref().and_then(|file| Path::new(file).parent()) {
        folders.push(beside);
        for folder in &search_path.quoted {
            folders.push(folder);
        }
    }
    for folder in &search_path.angled {
        folders.push(folder);
    }

    let mut found = Vec::new();
    for folder in folders {
        let file = folder.join(&include.name);
        if root.join(&file).is_file() {
            found.push(file);
            // Which one `#include_next` takes depends on where its own file was found.
            if !include.is_next {
                break;
            }
        }
    }
    found
}
