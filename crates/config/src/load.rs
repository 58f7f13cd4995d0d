//! Merges the policy file, the builder and the environment, and checks the result.

use std::mem;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernelsmith_context::{CacheConfig, Context, Execution};
use kernelsmith_model::{Backend, Error, ErrorCode, Result, SortedMap};

use crate::builds::{self, DEFAULT_NAME, file_name};
use crate::checked::{
    BackendConfig, BindingsConfig, CheckedBinding, LinkedCrate, PinnedCommit, Policy, SourceConfig,
    public_folders,
};
use crate::config::{BaselineConfig, Config, ExportConfig};
use crate::file;
use crate::from_env::{self, VariableSettings};
use crate::glob::Globs;
use crate::mistakes::Mistakes;
use crate::settings::{CompileOptions, Settings, Source, Table, TopLevelKeys};
use crate::written::{Origin, Written};

/// Long enough for the largest CUTLASS files on a slow machine.
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(2 * 60 * 60);

impl Config {
    /// The environment overrides `builder`, which overrides the file. All errors are reported at once.
    pub fn load(
        context: &Context,
        name: &str,
        file: Option<&Path>,
        builder: &Settings,
    ) -> Result<Self> {
        let mut mistakes = Mistakes::default();
        let mut settings = file::load(context, file, &mut mistakes)?;
        settings.overlay(builder);
        let variables = from_env::read(context, &mut settings.general, &mut mistakes);
        let general = &settings.general;

        let backends = check_backends(context, &settings, &mut mistakes);
        let sources = check_sources(context, mem::take(&mut settings.sources), &mut mistakes);
        let bindings = BindingsConfig::check(general, &mut mistakes);
        let mut binding_layouts = Vec::new();
        for entry in &general.binding {
            binding_layouts.push(CheckedBinding::check(entry, context, &mut mistakes));
        }
        let exclude = mistakes.value_of(Globs::on_paths(&general.exclude)).unwrap_or_default();
        let dependencies = PinnedCommit::check_all(&general.dependencies, &mut mistakes);
        let linked_crates = LinkedCrate::check_all(&general.dependencies, &mut mistakes);
        let public_include = public_folders(&general.public_include, context, &mut mistakes);
        let builds = builds::names(context, name, &general.builds, settings.is_partial);
        let devices = measured_devices(&backends);
        let mut policy = Policy::check(context, &settings, name, &devices, &mut mistakes);
        policy.builds = builds;
        policy.capped = variables.capped;
        policy.is_strict = variables.is_strict;
        check_purpose(&settings, &variables, &mut mistakes);
        mistakes.finish().map_err(Error::sorted_by_line)?;
        file::misplaced::check_manifests(context, &policy)?;

        let workspace = &context.workspace;
        let policy_file = workspace.root.join(file.unwrap_or(Path::new(file::NAME)));
        Ok(Self {
            name: name.to_owned(),
            policy_file: if policy_file.exists() { Some(policy_file) } else { None },
            verbose: general.verbose.unwrap_or(false),
            dump_dir: general.dump_dir.as_ref().map(|dir| workspace.output_folder(dir, ".dump")),
            cudarc: general.cudarc.unwrap_or(false),
            bindings,
            binding_layouts,
            execution: execution(context, general, &variables),
            exclude,
            backends,
            sources,
            dependencies,
            linked_crates,
            public_include,
            policy,
            baseline: BaselineConfig {
                origin: general.baseline.as_ref().map(|path| path.origin.clone()),
                path: workspace.root.join(baseline_path(general, name)),
                bless: variables.bless,
            },
            export: ExportConfig {
                folder: export_folder(&workspace.root, general, name),
                write: variables.export,
            },
            stub: general.stub.unwrap_or(false),
            is_check: variables.is_check,
            is_partial: settings.is_partial,
            task: variables.task,
        })
    }
}

fn check_backends(
    context: &Context,
    settings: &Settings,
    mistakes: &mut Mistakes,
) -> SortedMap<Backend, BackendConfig> {
    let mut backends = SortedMap::new();
    for &backend in Backend::ALL {
        let mut options = settings.backends.get(&backend).cloned().unwrap_or_default();
        if CompileOptions::takes(&backend, "bindings") {
            let is_on = options.compile.bindings.or(settings.general.bindings) == Some(true);
            // Off is spelt in one way, since the options are part of the cache key.
            options.compile.bindings = if is_on { Some(true) } else { None };
        }
        backends.insert(backend, BackendConfig::check(backend, options, context, mistakes));
    }
    backends
}

fn check_sources(
    context: &Context,
    sources: Vec<Source>,
    mistakes: &mut Mistakes,
) -> Vec<SourceConfig> {
    let mut checked = Vec::new();
    for source in sources {
        checked.push(SourceConfig::check(source, context, mistakes));
    }
    checked
}

/// The devices that any backend's `measure` lists, in lower case.
fn measured_devices(backends: &SortedMap<Backend, BackendConfig>) -> Vec<String> {
    let mut devices = Vec::new();
    for backend in backends.values() {
        for device in &backend.measure {
            devices.push(device.value.to_lowercase());
        }
    }
    devices
}

/// Blessing needs code, and exporting needs the code of every kernel.
fn check_purpose(settings: &Settings, variables: &VariableSettings, mistakes: &mut Mistakes) {
    if settings.general.stub == Some(true) && (variables.bless || variables.export) {
        let title = "stubs have no code to bless or to export, and this build makes stubs";
        mistakes.add(Error::new(ErrorCode::InvalidConfig, title));
    }
    if settings.is_partial && variables.export {
        let title = "an export has all of a crate's kernels, and this build has only some";
        let error = Error::new(ErrorCode::InvalidConfig, title);
        mistakes.add(error.help("export from the crate's own build"));
    }
}

fn execution(context: &Context, general: &TopLevelKeys, variables: &VariableSettings) -> Execution {
    let cache_folder = match &general.cache_dir {
        Some(folder) => Some(folder.clone()),
        None => from_env::cache_folder(context),
    };
    let cache = match cache_folder {
        Some(folder) if general.cache != Some(false) => Some(CacheConfig {
            folder: context.workspace.output_folder(&folder, ".cache"),
            max_bytes: variables.cache_bytes,
        }),
        _ => None,
    };
    let jobs = general.jobs.map_or(usize::MAX, |jobs| jobs as usize);
    let time_limit = general.time_limit.unwrap_or(DEFAULT_TIME_LIMIT);
    Execution {
        jobs: jobs.clamp(1, from_env::cores(context)),
        memory: variables.memory,
        time_limit: if time_limit.is_zero() { None } else { Some(time_limit) },
        cache,
        launcher: from_env::launcher(context, general.launcher.clone()),
    }
}

/// Relative to the crate's root.
fn baseline_path(general: &TopLevelKeys, build: &str) -> PathBuf {
    match &general.baseline {
        // A script's builds share the policy file, and must not overwrite each other's baseline.
        Some(Written { value, origin: Origin::File(..) }) if build != DEFAULT_NAME => {
            let stem = value.with_extension("");
            file_name(&stem.to_string_lossy(), build, "toml").into()
        }
        Some(path) => path.value.clone(),
        None => file_name("kernelsmith-baseline", build, "toml").into(),
    }
}

fn export_folder(root: &Path, general: &TopLevelKeys, build: &str) -> PathBuf {
    let folder = root.join(general.export.as_deref().unwrap_or(Path::new("kernelsmith-export")));
    if build == DEFAULT_NAME { folder } else { folder.join(Path::new(build)) }
}
