//! What the tools that measure SPIR-V have in common.

use std::fmt::Write;

use kernelsmith_exec::{Command, Output, Worker};
use kernelsmith_model::{ErrorCode, Format, Image, Result};

/// The indices of the images that are SPIR-V and have kernels.
pub(crate) fn spirv_images(images: &[Image]) -> Vec<usize> {
    let mut indices = Vec::new();
    for (at, image) in images.iter().enumerate() {
        if image.format == Format::Spirv && !image.kernels.is_empty() {
            indices.push(at);
        }
    }
    indices
}

/// How a tool's run ended. A tool that fails leaves figures unread, and does not fail the build.
pub(crate) enum ToolExit {
    Success(#[cfg_attr(not(feature = "ocloc"), expect(dead_code))] Output),
    /// What to say after the tool's name: "crashed (signal: 11 (SIGSEGV))".
    Failure(String),
}

/// Runs a tool. The error is for one that cannot be started.
pub(crate) fn run_tool(command: &Command, worker: &Worker<'_>) -> Result<ToolExit> {
    match worker.try_run(command) {
        Ok(output) if output.succeeded() => Ok(ToolExit::Success(output)),
        Ok(output) => Ok(ToolExit::Failure(describe_failure(&output))),
        Err(error) if error.code() == ErrorCode::TimedOut => {
            Ok(ToolExit::Failure("did not end within `time_limit`".to_owned()))
        }
        Err(error) => Err(error),
    }
}

fn describe_failure(output: &Output) -> String {
    let mut description = match output.status {
        Some(status) if status.code().is_some() => format!("failed ({status})"),
        Some(status) => format!("crashed ({status})"),
        None => "crashed ()".to_owned(),
    };
    for line in output.text.lines() {
        if line.to_lowercase().contains("error") || line.contains("FAILED") {
            write!(description, ": {:.200}", line.trim()).ok();
            break;
        }
    }
    description
}
