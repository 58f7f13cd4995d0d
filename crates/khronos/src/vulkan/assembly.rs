//! SPIR-V assembly.

use std::path::Path;

use kernelsmith_backend::{Installation, Job, Probe, messages};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Workspace, files};
use kernelsmith_exec::Worker;
use kernelsmith_model::{Error, Location, Result, limits, text};

use crate::spirv_tools::SpirvTools;

/// spirv-as, which counts as the backend's compiler in a build that has only assembly.
pub(super) fn installation(tools: &SpirvTools, probe: &Probe<'_>) -> Result<Installation> {
    let banner = probe.ask(&tools.command("spirv-as").arg("--version"))?;
    let version = messages::version(&banner)
        .ok_or_else(|| Probe::unintelligible(&tools.path("spirv-as"), "its version", &banner))?;
    let name = "spirv-as".to_owned();
    let version = version.to_owned();
    Ok(Installation { name, version, details: banner, ..Installation::default() })
}

pub(super) fn assemble(
    tools: &SpirvTools,
    file: &Path,
    job: &Job<'_>,
    worker: &Worker<'_>,
) -> Result<()> {
    let command = tools.command("spirv-as").args(["--target-env", &job.target().to_string()]);
    let source = worker.context().workspace.argument(&job.unit.source);
    let Err(error) = worker.run(&command.arg(source).arg("-o").arg(file)) else { return Ok(()) };
    match number_after("error: ", &error) {
        Some(line) => Err(error.at(Location::new(&job.unit.source, line), None)),
        None => Err(error),
    }
}

/// Points the validator's `error` at the source. spirv-val's "line" is an instruction count.
pub(super) fn locate_refusal(error: Error, unit: &Unit, workspace: &Workspace) -> Error {
    if let Some(count) = number_after("error: line ", &error)
        && let Ok(bytes) = files::read(&workspace.resolve(&unit.source), limits::SOURCE_BYTES)
        && let Some(line) = line_of_instruction(&text::lossy(bytes), count)
    {
        return error.at(Location::new(&unit.source, line), None);
    }
    error
}

/// Instructions and lines both count from 1.
fn line_of_instruction(text: &str, number: u32) -> Option<u32> {
    let mut instructions = 0;
    for (index, line) in text.lines().enumerate() {
        if starts_instruction(line) {
            instructions += 1;
            if instructions == number {
                return u32::try_from(index + 1).ok();
            }
        }
    }
    None
}

fn starts_instruction(line: &str) -> bool {
    let code = line.split([';', '"']).next().unwrap_or(line);
    code.split_whitespace().any(|word| word.starts_with("Op"))
}

/// The number between `start` and a colon, in what the tool printed.
fn number_after(start: &str, error: &Error) -> Option<u32> {
    let output = error.diagnostics().first()?.output.as_deref()?;
    for line in output.lines() {
        if let Some(rest) = line.strip_prefix(start)
            && let Some((number, _)) = rest.split_once(':')
            && let Ok(number) = number.parse()
        {
            return Some(number);
        }
    }
    None
}
