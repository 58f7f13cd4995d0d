//! Dumps: every stage of every module, with its commands and their log. See `docs/dumps.md`.

mod folder;
mod names;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use kernelsmith_context::{Context, files, variables};
use kernelsmith_exec::{Record, Transcript};
use kernelsmith_model::diagnostic::Diagnostic;
use kernelsmith_model::{Backend, Digest, Result, SortedMap};

use self::folder::Files;
use self::names::TakenNames;

/// Backup tools skip a folder that holds this, and so does our own search for sources.
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# A dump of kernelsmith.\n";

/// The dumps of one build.
pub struct Dump<'a> {
    context: &'a Context,
    transcripts: &'a [Transcript],
    folder: PathBuf,
}

impl<'a> Dump<'a> {
    /// `dump_dir` may be shared by all the crates of a workspace, and `build` is the build's name.
    pub fn new(
        context: &'a Context,
        dump_dir: &Path,
        build: &str,
        transcripts: &'a [Transcript],
    ) -> Self {
        let root = &context.workspace.root;
        let package = context.env.text(&variables::PACKAGE_NAME);
        let package = package.or_else(|| Some(root.file_name()?.to_str()?.to_owned()));
        // Two versions or checkouts of one crate can be in the same Cargo build.
        let place = Digest::of_bytes(root.as_os_str().as_encoded_bytes());
        let package = format!("{}-{place:.8}", names::plain(&package.unwrap_or_default()));
        Self { context, transcripts, folder: dump_dir.join(package).join(names::plain(build)) }
    }

    pub fn write(&self) -> Result<()> {
        files::write_if_changed(&self.folder.join("CACHEDIR.TAG"), TAG.as_bytes())?;
        let mut folders = SortedMap::<_, Files>::new();
        for transcript in self.transcripts {
            let files = folders.entry(self.module_folder(transcript.module.as_ref())).or_default();
            self.add(files, &names::targets(&transcript.targets), &transcript.record);
        }
        for (folder, files) in folders {
            folder::replace(&folder, files)?;
        }
        Ok(())
    }

    /// If `diagnostic` is the failure of a job, adds the path of that job's dump.
    pub fn point_from(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let title = Some(&diagnostic.title);
        if let Some(job) = self.transcripts.iter().find(|job| job.failure.as_ref() == title) {
            let folder = self.module_folder(job.module.as_ref()).join(names::targets(&job.targets));
            diagnostic.notes.push(match job.record.stages.last() {
                Some(stage) => {
                    let file = folder.join(format!("module.{}", stage.extension));
                    format!("it is dumped up to {}", file.display())
                }
                None => format!("its commands and log are in {}", folder.display()),
            });
        }
        diagnostic
    }

    fn module_folder(&self, module: Option<&(Backend, String)>) -> PathBuf {
        match module {
            Some((backend, name)) => self.folder.join(backend.as_str()).join(names::module(name)),
            None => self.folder.clone(),
        }
    }

    fn add(&self, files: &mut Files, folder: &Path, record: &Record) {
        let mut wholes = TakenNames::default();
        for stage in &record.stages {
            let name = wholes.free("module", &stage.extension);
            files.push((folder.join(name), stage.whole.clone()));
        }
        let mut functions = TakenNames::default();
        for stage in &record.stages {
            for (symbol, text) in &stage.functions {
                let name = functions.free(&names::function(symbol), &stage.extension);
                files.push((folder.join("functions").join(name), text.clone()));
            }
        }

        let mut commands = String::new();
        let mut log = String::new();
        for entry in &record.entries {
            if let Some(command) = &entry.command {
                writeln!(commands, "{command}").ok();
                writeln!(log, "$ {command}").ok();
            }
            for line in entry.output.lines() {
                log.push_str(line);
                log.push('\n');
            }
        }
        self.add_text(files, folder.join("commands.txt"), &commands);
        self.add_text(files, folder.join("log.txt"), &log);
    }

    fn add_text(&self, files: &mut Files, path: PathBuf, text: &str) {
        if !text.is_empty() {
            files.push((path, self.context.workspace.local_text(text).into()));
        }
    }
}
