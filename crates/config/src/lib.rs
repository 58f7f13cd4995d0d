//! The policy file, the builder and the environment, made into one checked [`Config`].

mod bindings;
mod builds;
pub mod caller;
mod cargo_manifest;
mod dependencies;
mod features;
pub mod file;
mod file_selector;
mod from_env;
mod glob;
pub mod layer;
mod lints;
mod opcodes;
mod options;
pub mod plan;
mod policy;
mod process;
mod request;
mod selection;
mod settings;
mod source;
pub mod targets;
mod written;

use std::path::{Path, PathBuf};
use std::time::Duration;

use kernelsmith_model::SortedMap;

pub use bindings::{BindingsConfig, Family};
pub use dependencies::Dependency;
pub use dependencies::PinnedCommit;
pub use file_selector::FileSelector;
pub use glob::Globs;
pub use layer::Table;
pub use lints::{Lint, Override};
pub use opcodes::OpcodePattern;
pub use options::CompileOptions;
pub use options::Options;
pub use policy::{CheckedOverride, Policy};
pub use selection::{BackendConfig, is_identifier};
pub(crate) use selection::{SourceConfig, TargetRange};
pub use settings::Settings;
pub use source::Source;
pub(crate) use source::Variants;
pub use targets::{TargetChoice, TargetList};
pub(crate) use written::warn_author;
pub use written::{Origin, Written};

use kernelsmith_context::{CacheConfig, Context, Execution};
use kernelsmith_model::protocol::Task;
use kernelsmith_model::{Backend, Error, ErrorCode, Result};

/// The default name of a build.
pub const DEFAULT_NAME: &str = "kernels";

/// Long enough for the largest CUTLASS files on a slow machine.
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(2 * 60 * 60);

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a setting of its own")]
pub struct Config {
    pub name: String,
    pub policy_file: Option<PathBuf>,
    pub verbose: bool,
    pub dump_dir: Option<PathBuf>,
    pub cudarc: bool,
    pub bindings: BindingsConfig,
    pub execution: Execution,
    pub exclude: Globs,
    backends: SortedMap<Backend, BackendConfig>,
    pub sources: Vec<SourceConfig>,
    pub dependencies: Vec<PinnedCommit>,
    pub policy: Policy,
    pub baseline: BaselineConfig,
    pub export: ExportConfig,
    pub stub: bool,
    /// The Rust code is only to be type-checked, so a module that is not cached may be a stub.
    pub is_check: bool,
    /// The build has only some of the crate's sources.
    pub is_partial: bool,
    /// The task that a tool such as `cargo kernelsmith` has requested of this crate.
    pub task: Option<Task>,
}

#[derive(Clone, Debug)]
pub struct BaselineConfig {
    pub path: PathBuf,
    /// Where the user set the path. A baseline whose path was set must exist.
    pub origin: Option<Origin>,
    pub bless: bool,
}

#[derive(Clone, Debug)]
pub struct ExportConfig {
    /// The export folder of this build. Each named build has a separate one.
    pub folder: PathBuf,
    pub write: bool,
}

impl Config {
    /// The environment overrides `builder`, which overrides the file. All errors are reported at once.
    pub fn load(
        context: &Context,
        name: &str,
        file: Option<&Path>,
        builder: &Settings,
    ) -> Result<Self> {
        let (mut settings, mut mistakes) = file::load(context, file)?;
        settings.overlay(builder);
        let switches = from_env::read(context, &mut settings.general, &mut mistakes);
        let Settings { general, mut backends, sources, overrides, is_partial } = settings;

        let backends = Backend::ALL.iter().map(|&backend| {
            let mut options = backends.remove(&backend).unwrap_or_default();
            if CompileOptions::keys_for(&backend).contains(&"bindings") {
                options.compile.bindings =
                    options.compile.bindings.or(general.bindings).filter(|on| *on);
            }
            Ok((backend, BackendConfig::check(backend, options, context)?))
        });
        let backends = keep(Error::gather(backends), &mut mistakes);
        let devices = backends.iter().flat_map(|(_, backend)| &backend.measure);
        let devices: Vec<_> = devices.map(|device| device.value.to_lowercase()).collect();
        let sources = sources.into_iter().map(|source| SourceConfig::check(source, context));
        let sources = keep(Error::gather(sources), &mut mistakes);
        let bindings =
            keep(BindingsConfig::check(&general.types, &general.families), &mut mistakes);
        let exclude = keep(Globs::on_paths(&general.exclude), &mut mistakes);
        let dependencies = keep(PinnedCommit::check_all(general.dependencies), &mut mistakes);
        let policy = Policy {
            builds: builds::names(context, name, &general.builds, is_partial),
            capped: switches.capped,
            is_strict: switches.is_strict,
            is_dependency: context.workspace.is_dependency(),
            ..keep(Policy::check(context, general.lints, overrides, name, &devices), &mut mistakes)
        };
        let stub = general.stub.unwrap_or(false);
        if stub && (switches.bless || switches.export) {
            let title = "stubs have no code to bless or to export, and this build makes stubs";
            mistakes.push(Error::new(ErrorCode::InvalidConfig, title));
        }
        if is_partial && switches.export {
            let title = "an export has all of a crate's kernels, and this build has only some";
            let error = Error::new(ErrorCode::InvalidConfig, title);
            mistakes.push(error.help("export from the crate's own build"));
        }
        Error::all(mistakes).map_err(Error::sorted_by_line)?;
        file::misplaced::check_manifests(context, &policy)?;

        let root = &context.workspace.root;
        let cache_folder = general.cache_dir.or_else(|| from_env::cache_folder(context));
        let cache_folder = cache_folder.filter(|_| general.cache.unwrap_or(true));
        let cache = cache_folder.map(|folder| CacheConfig {
            folder: context.workspace.output_folder(&folder, ".cache"),
            max_bytes: switches.cache_bytes,
        });
        let jobs = general.jobs.map_or(usize::MAX, |jobs| jobs as usize);
        let time_limit = general.time_limit.unwrap_or(DEFAULT_TIME_LIMIT);
        let baseline = match &general.baseline {
            // A script's builds share the policy file, and must not overwrite each other's baseline.
            Some(Written { value, origin: Origin::File(..) }) if name != DEFAULT_NAME => {
                let stem = value.with_extension("");
                file_name(&stem.to_string_lossy(), name, "toml").into()
            }
            Some(path) => path.value.clone(),
            None => file_name("kernelsmith-baseline", name, "toml").into(),
        };
        let export = root.join(general.export.unwrap_or_else(|| "kernelsmith-export".into()));
        let export = if name == DEFAULT_NAME { export } else { export.join(name) };
        Ok(Self {
            stub,
            is_check: switches.is_check,
            is_partial,
            export: ExportConfig { folder: export, write: switches.export },
            name: name.to_owned(),
            policy_file: Some(root.join(file.unwrap_or(file::NAME.as_ref())))
                .filter(|it| it.exists()),
            verbose: general.verbose.unwrap_or(false),
            dump_dir: general.dump_dir.map(|it| context.workspace.output_folder(&it, ".dump")),
            cudarc: general.cudarc.unwrap_or(false),
            bindings: BindingsConfig {
                wgpu: general.wgpu.unwrap_or(false),
                bytemuck: general.bytemuck.unwrap_or(false),
                ..bindings
            },
            execution: Execution {
                jobs: jobs.clamp(1, from_env::cores(context)),
                memory: switches.memory,
                time_limit: Some(time_limit).filter(|limit| !limit.is_zero()),
                cache,
                launcher: from_env::launcher(context, general.launcher),
            },
            exclude,
            backends: backends.into_iter().collect(),
            sources,
            dependencies,
            policy,
            baseline: BaselineConfig {
                origin: general.baseline.as_ref().map(|path| path.origin.clone()),
                path: root.join(baseline),
                bless: switches.bless,
            },
            task: switches.task,
        })
    }

    pub fn backend(&self, backend: Backend) -> &BackendConfig {
        &self.backends[&backend]
    }

    /// The `[[source]]` entries that match the portable `path`, in order.
    pub(crate) fn entries_for(&self, path: &str) -> Vec<&SourceConfig> {
        self.sources.iter().filter(|entry| entry.files.covers(path)).collect()
    }

    /// The folder that a tool wants this build's compile commands in.
    pub fn wants_compile_commands(&self) -> Option<&Path> {
        match &self.task {
            Some(Task::CompileCommands { folder }) => Some(folder),
            _ => None,
        }
    }

    /// Whether the script may run other builds, which a setting of the shared file may be meant for.
    pub(crate) fn has_other_builds(&self) -> bool {
        self.policy.builds.as_ref().is_none_or(|names| names.len() > 1)
    }
}

/// The name of a per-build file: `stem.extension`, or `stem-build.extension` for a named build.
pub fn file_name(stem: &str, build: &str, extension: &str) -> String {
    match build {
        DEFAULT_NAME => format!("{stem}.{extension}"),
        _ => format!("{stem}-{build}.{extension}"),
    }
}

fn keep<T: Default>(result: Result<T>, mistakes: &mut Vec<Error>) -> T {
    result.map_err(|error| mistakes.push(error)).unwrap_or_default()
}
