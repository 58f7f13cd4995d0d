//! `doctor`: lists this machine's compilers, GPUs, cache and sccache, and how to install what is missing.

use anyhow::Result;
use kernelsmith::for_cli::{self, Launcher};
use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Build};
use kernelsmith_exec::launcher::{Cluster, LauncherStatus};

use crate::driver::{self, Api};
use crate::terminal::{self, BAD, GOOD, HEADING, WARNING, counted, paragraph};
use crate::{Status, project};

pub(super) fn run() -> Result<Status> {
    project::with_settings(|build| {
        // Invalid settings fail here once, and not again for each backend.
        let cache = super::cache::describe(for_cli::cache_usage(build)?);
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
        terminal::print(format_args!("\n{HEADING}Cache{HEADING:#}\n  {cache}"))?;
        terminal::print(format_args!("\n{HEADING}Launcher{HEADING:#}"))?;
        let (style, text) = launcher(for_cli::launcher(build)?);
        entry("sccache", style, &text)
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

fn launcher(launcher: Option<Launcher>) -> (anstyle::Style, String) {
    let Some(Launcher { program, status, .. }) = launcher else {
        return (WARNING, "off: to share results between machines, set `launcher`".to_owned());
    };
    let program = program.display();
    let LauncherStatus { version, storage, hits, misses, storage_errors, cluster_errors, cluster } =
        match status {
            Ok(status) => status,
            Err(why) => return (BAD, format!("builds go on without {program}: {why}")),
        };
    let (is_reachable, cluster) = match cluster {
        Cluster::Off => (true, "none".to_owned()),
        Cluster::Connected { servers, cores, busy } => {
            let machines = counted(servers, "server");
            let all = counted(cores, "core");
            (cores > 0, format!("{machines}, {all}, {busy} busy; fallbacks: {cluster_errors}"))
        }
        Cluster::Unreachable => (false, "its scheduler does not answer".to_owned()),
    };
    let counts = format!("hits: {hits}, misses: {misses}, storage errors: {storage_errors}");
    let style = if is_reachable && storage_errors == 0 { GOOD } else { WARNING };
    (style, format!("{version} ({program})\nstorage: {storage}\n{counts}\ncluster: {cluster}"))
}

fn entry(name: &str, style: anstyle::Style, text: &str) -> Result<()> {
    let text = paragraph(text).replace('\n', &format!("\n{:10}", ""));
    terminal::print(format_args!("  {style}{name:<8}{style:#}{text}"))
}
