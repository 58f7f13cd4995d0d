//! The JSON compilation database, from which clangd learns how to parse each source.

use std::path::{Path, PathBuf};

use kernelsmith_backend::Job;
use kernelsmith_context::files;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Error, Result, impl_json, json};

use crate::Toolbox;

struct CompileCommand {
    directory: PathBuf,
    file: PathBuf,
    arguments: Vec<String>,
}

impl_json!(CompileCommand { directory, file, arguments });

/// Writes an entry for each module's first job.
pub(crate) fn write(
    path: &Path,
    jobs: &[Job<'_>],
    tools: &Toolbox,
    worker: &Worker<'_>,
) -> Result<()> {
    let workspace = &worker.context().workspace;
    let entry = |job: &Job<'_>| {
        // Instances are made by a file of ours, which includes the source.
        let mut unit = job.unit.clone();
        unit.options.instantiate.clear();
        let job = Job { unit: &unit, targets: job.targets.clone() };
        let command = tools[&unit.backend].toolchain.for_clangd(&job, worker)?;
        // The user edits the original of a transformed source.
        let original = Some(workspace.resolve(&unit.origin)).filter(|file| file.is_file());
        let file = original.unwrap_or_else(|| workspace.resolve(&unit.source));
        Ok(command.map(|command| {
            let arguments = command.arg("-c").arg(&file).words();
            CompileCommand { directory: workspace.root.clone(), file, arguments }
        }))
    };
    let modules = jobs.chunk_by(|a, b| std::ptr::eq(a.unit, b.unit));
    let entries = Error::gather(modules.map(|jobs| entry(&jobs[0])))?;
    let entries: Vec<_> = entries.into_iter().flatten().collect();
    files::write_if_changed(path, json::to_string(&entries).as_bytes())
}
