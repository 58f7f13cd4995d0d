//! `doctor`: lists this machine's compilers, GPUs and cache, and how to install what is missing.

use anyhow::Result;
use kernelsmith::{Backend, Build, ErrorCode};

use crate::driver::{self, Api};
use crate::terminal::{self, BAD, GOOD, HEADING, WARNING, paragraph};
use crate::{Status, project};

pub(super) fn run() -> Result<Status> {
    project::with_settings(|build| {
        // Invalid settings fail here once, and not again for each backend.
        let cache = super::cache::describe(kernelsmith::tool::cache_usage(build)?);
        terminal::print(format_args!("{HEADING}Compilers{HEADING:#}"))?;
        for &backend in Backend::ALL {
            match compiler(build, backend) {
                Ok(text) => entry(backend.as_str(), GOOD, &text)?,
                Err(error) if error.code() == ErrorCode::CompilerNotFound => {
                    let text = error.to_string();
                    let advice = text.split_once("]: ").map_or(&*text, |(_, advice)| advice);
                    entry(backend.as_str(), WARNING, &format!("missing: {advice}"))?;
                }
                Err(error) => entry(backend.as_str(), BAD, &error.to_string())?,
            }
        }
        terminal::print(format_args!("\n{HEADING}GPUs{HEADING:#}"))?;
        for api in Api::ALL {
            match driver::devices(api) {
                Ok(devices) => entry(api.name(), GOOD, &devices.join("\n"))?,
                Err(error) => entry(api.name(), WARNING, &format!("none: {error:#}"))?,
            }
        }
        terminal::print(format_args!("\n{HEADING}Cache{HEADING:#}\n  {cache}"))
    })?;
    Ok(Status::Passed)
}

fn compiler(build: &Build, backend: Backend) -> Result<String, kernelsmith::Error> {
    let installed = build.compiler(backend)?;
    let place = installed.path.map_or_else(|| "built in".into(), |path| path.display().to_string());
    let targets = match build.targets(backend) {
        Ok(targets) if targets.is_empty() => "none, since it is disabled".to_owned(),
        Ok(targets) => targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        Err(error) => error.to_string(),
    };
    Ok(format!("{} ({place})\ntargets: {targets}", installed.compiler))
}

fn entry(name: &str, style: anstyle::Style, text: &str) -> Result<()> {
    let text = paragraph(text).replace('\n', &format!("\n{:10}", ""));
    terminal::print(format_args!("  {style}{name:<8}{style:#}{text}"))
}
