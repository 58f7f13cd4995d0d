//! Writes the baseline, and loses no record of a source that still exists.

use std::path::Path;

use kernelsmith_config::Config;
use kernelsmith_config::plan::{HostBinary, Plan, RecordedModule};
use kernelsmith_context::{Context, Workspace, files};
use kernelsmith_lint::{Baseline, LintInput};
use kernelsmith_model::{Module, Result, SortedSet};

use crate::backends::BACKENDS;

/// Adds the modules of `input` to the baseline's file, and returns the new baseline.
pub(super) fn bless(
    context: &Context,
    config: &Config,
    plan: &Plan,
    input: LintInput<'_>,
) -> Result<Baseline> {
    let path = &config.baseline.path;
    // The user's link stays, and the file that it names is replaced.
    let real = path.canonicalize().unwrap_or_else(|_| path.clone());
    let folder = real.parent().unwrap_or(&real);
    let _lock = files::lock_folder(folder);
    files::remove_partial_files(folder, |name| real.ends_with(name));
    // Another build may have blessed while this one compiled.
    let mut baseline = Baseline::load(context, &config.baseline)?.unwrap_or_default();

    let recorded = baseline.modules();
    for module in plan.deleted(context, config, &BACKENDS.languages(), &recorded) {
        baseline.remove_module(module.backend, &module.name);
    }
    for binary in &plan.host_binaries {
        let source = file_in_project(&binary.path, &context.workspace);
        let is_its_own =
            |module: &&RecordedModule| binary.would_have(&module.name) && module.source == source;
        // A source that the binary has lost may still be in it for other targets.
        let targets = targets_of(binary, input.modules);
        for module in recorded.iter().filter(is_its_own) {
            let is_there = |now: &Module| now.backend == module.backend && now.name == module.name;
            if !input.modules.iter().any(is_there) {
                baseline.remove_targets(module.backend, &module.name, &targets);
            }
        }
    }
    for module in input.modules {
        let source = file_in_project(&module.source, &context.workspace);
        baseline.set_source(module.backend, &module.name, source.as_deref());
        // A partial build does not know whether build.rs turns `bindings` on.
        if module.interface.is_none() && !config.is_partial {
            baseline.remove_interface(module.backend, &module.name);
        }
    }
    baseline.bless(input);
    files::write_if_changed(&real, baseline.to_string().as_bytes())?;
    context.notice(format!("wrote the baseline {}", path.display()));
    Ok(baseline)
}

/// The names of the targets that `binary` has code for.
fn targets_of(binary: &HostBinary, modules: &[Module]) -> SortedSet<String> {
    let mut targets = SortedSet::new();
    for module in modules {
        if module.source == binary.path {
            for image in &module.images {
                targets.insert(image.target.to_string());
            }
        }
    }
    targets
}

/// `source`, unless it is generated, or has a path that means nothing on another machine.
fn file_in_project(source: &str, workspace: &Workspace) -> Option<String> {
    let is_portable = Path::new(source).is_relative() && !Workspace::is_generated(source);
    (is_portable && workspace.resolve(source).is_file()).then(|| workspace.tidy(source))
}
