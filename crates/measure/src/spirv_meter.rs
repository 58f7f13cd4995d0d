//! What the tools that measure SPIR-V have in common.

use kernelsmith_model::{Image, Result};

pub(crate) fn spirv_images(images: &[Image]) -> Vec<usize> {
    let has_work = |image: &Image| {
        image.format == kernelsmith_model::Format::Spirv && !image.kernels.is_empty()
    };
    images.iter().enumerate().filter(|(_, image)| has_work(image)).map(|(at, _)| at).collect()
}

/// A tool's output, or what went wrong with it, as a predicate: "crashed (signal: 11 (SIGSEGV))".
pub(crate) fn mishap(
    run: Result<kernelsmith_exec::Output>,
) -> Result<std::result::Result<kernelsmith_exec::Output, String>> {
    let output = match run {
        Ok(output) if output.succeeded() => return Ok(Ok(output)),
        Err(error) if error.code() == kernelsmith_model::ErrorCode::TimedOut => {
            return Ok(Err("did not end within `time_limit`".to_owned()));
        }
        other => other?,
    };
    let verb = if output.status.and_then(|it| it.code()).is_some() { "failed" } else { "crashed" };
    let status = output.status.map(|status| status.to_string()).unwrap_or_default();
    let mut lines = output.text.lines().map(str::trim);
    let cause = lines.find(|line| line.to_lowercase().contains("error") || line.contains("FAILED"));
    Ok(Err(format!(
        "{verb} ({status}){}",
        cause.map(|it| format!(": {it:.200}")).unwrap_or_default()
    )))
}
