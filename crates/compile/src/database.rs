//! The JSON compilation database, from which clangd learns how to parse each source.

use std::path::{Path, PathBuf};

use kernelsmith_backend::Job;
use kernelsmith_context::files;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Error, Result, impl_json, json};

use crate::tools::Toolbox;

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
    let mut entries = Vec::new();
    let mut errors = Vec::new();
    for (at, job) in jobs.iter().enumerate() {
        if at > 0 && std::ptr::eq(jobs[at - 1].unit, job.unit) {
            continue;
        }
        match entry(job, tools, worker) {
            Ok(Some(entry)) => entries.push(entry),
            Ok(None) => {}
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)?;
    files::write_if_changed(path, json::to_string(&entries).as_bytes())
}

/// `None` if clangd cannot parse the job's language.
fn entry(job: &Job<'_>, tools: &Toolbox, worker: &Worker<'_>) -> Result<Option<CompileCommand>> {
    // Instances are made by a file of ours, which includes the source.
    let mut unit = job.unit.clone();
    unit.options.instantiate.clear();
    let job = Job { unit: &unit, targets: job.targets.clone() };
    let Some(command) = tools[&unit.backend].for_unit(&unit).toolchain.for_clangd(&job, worker)?
    else {
        return Ok(None);
    };

    // The user edits the original of a transformed source.
    let workspace = &worker.context().workspace;
    let original = workspace.resolve(&unit.origin);
    let file = if original.is_file() { original } else { workspace.resolve(&unit.source) };
    let arguments = command.arg("-c").arg(&file).words();
    Ok(Some(CompileCommand { directory: workspace.root.clone(), file, arguments }))
}
