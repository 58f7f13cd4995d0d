//! The builder.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kernelsmith_config::plan::{CompileCommand, HostLanguage, Selection, SourceText, Transform};
use kernelsmith_config::{
    BindingLayout, Config, Dependency, Lint, Options, Override, Settings, Source, Written, caller,
};
use kernelsmith_context::{Context, Env, Platform, Workspace, variables};
use kernelsmith_emit::{Console, Outputs, watch};
use kernelsmith_model::{Backend, Error, ErrorCode, Report, Result, Rule, SortedMap, Target};

use crate::backends::BACKENDS;
use crate::pipeline::{self, Pipeline};
use crate::query::{Installed, Query};

/// One build of kernels, from their sources to `$OUT_DIR/kernels.rs`.
///
/// ```no_run
/// kernelsmith::Build::new().dir("kernels").run();
/// ```
///
/// Paths are relative to Cargo.toml. The builder's settings override `kernelsmith.toml`, and
/// environment variables override both.
#[derive(Clone, Debug, Default)]
pub struct Build {
    name: Option<String>,
    selections: Vec<Selection>,
    transforms: Vec<Transform>,
    settings: Settings,
    policy_file: Option<PathBuf>,
    env: SortedMap<String, OsString>,
    quiet: bool,
    skips_report_file: bool,
    /// The root and the output folder, if Cargo does not give them.
    standalone: Option<(PathBuf, PathBuf)>,
}

impl Build {
    /// A build with no sources yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds every source below `folder`. Each module is named after its path relative to `folder`.
    pub fn dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.selections.push(Selection::Dir(folder.into()));
        self
    }

    /// Adds one file, which may be a generated one in `OUT_DIR`. Its module has the file's name.
    ///
    /// An object, an archive, a shared library or a program that another build has made is not
    /// embedded: its CUDA and HIP kernels are measured and linted. See `docs/existing-builds.md`.
    pub fn file(&mut self, file: impl Into<PathBuf>) -> &mut Self {
        self.files([file])
    }

    /// Adds several files, as [`file`](Self::file) does.
    pub fn files(&mut self, files: impl IntoIterator<Item = impl Into<PathBuf>>) -> &mut Self {
        self.selections.extend(files.into_iter().map(|file| Selection::File(file.into())));
        self
    }

    /// Adds the sources that match, such as `src/moe/**/*.cu`. A module is named after its path
    /// below the last folder before the first wildcard.
    pub fn glob(&mut self, glob: impl Into<String>) -> &mut Self {
        self.selections.push(Selection::Glob(glob.into()));
        self
    }

    /// Adds a source from memory. `name` is read like a file's path below [`dir`](Self::dir):
    /// `blas/saxpy.wgsl` picks the backend, and gives the module `blas/saxpy`.
    pub fn in_memory(
        &mut self,
        name: impl Into<String>,
        contents: impl Into<Vec<u8>>,
    ) -> &mut Self {
        let name = name.into();
        let contents = contents.into().into();
        self.selections.push(Selection::InMemory { name, contents });
        self
    }

    /// Compiles what `hook` returns in place of each source that `glob` matches, once per variant.
    /// A glob without `/` also matches a file's name. Several hooks run in the order given. With
    /// [`MappedText`](crate::MappedText) or `#line` marks, messages point at the files that you edit.
    ///
    /// ```no_run
    /// kernelsmith::Build::new()
    ///     .dir("kernels")
    ///     .transform("*.wgsl", |source| Ok(source.read("prelude.inc")? + source.text()))
    ///     .run();
    /// ```
    pub fn transform<F>(&mut self, glob: impl Into<String>, hook: F) -> &mut Self
    where
        F: Fn(SourceText<'_>) -> Result<String, Box<dyn std::error::Error>> + Send + Sync + 'static,
    {
        self.transforms.push(Transform { glob: glob.into(), hook: Arc::new(hook) });
        self
    }

    /// Excludes the files and folders that match. A glob without `/` also matches a file's name.
    pub fn exclude(&mut self, glob: impl Into<String>) -> &mut Self {
        self.settings.general.exclude.push(Written::in_builder(glob.into()));
        self
    }

    /// Renames the outputs, so that one script can run several builds: `moe` gives `moe.rs`,
    /// `kernelsmith-report-moe.json` and `libmoe.a`, and reads `kernelsmith-baseline-moe.toml`.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        self.name = Some(name.into());
        self
    }

    /// Lists the names of all builds of the script, against which an override's `build` selector
    /// is checked. Without it, an unnamed build takes itself for the only one, and a named build
    /// does not warn of settings that may be meant for another.
    pub fn builds(&mut self, names: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        let names = names.into_iter().map(|name| Written::in_builder(name.into()));
        self.settings.general.builds.extend(names);
        self
    }

    /// Adds to the settings of `backend`.
    pub fn options(&mut self, backend: Backend, options: Options) -> &mut Self {
        self.settings.backends.entry(backend).or_default().overlay(&{ options });
        self
    }

    /// Adds settings for some files.
    pub fn source(&mut self, source: Source) -> &mut Self {
        self.settings.sources.push(source);
        self
    }

    /// Adds a folder of headers for this crate's sources, and for those of the crates that depend on
    /// it. Cargo.toml needs `links`.
    pub fn public_include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.settings.general.public_include.push(Written::in_builder(folder.into()));
        self
    }

    /// Adds headers from a git repository or a crate. `KERNELSMITH_DEP_<NAME>` can name a local copy.
    pub fn dependency(&mut self, name: impl Into<String>, dependency: Dependency) -> &mut Self {
        self.settings.general.dependencies.insert(name.into(), dependency);
        self
    }

    /// Sets `rule` to a [`Level`](crate::Level), or to a [`Lint`] with a limit.
    pub fn lint(&mut self, rule: Rule, lint: impl Into<Lint>) -> &mut Self {
        Written::in_builder(lint.into()).refine(rule, &mut self.settings.general.lints);
        self
    }

    /// Changes or suppresses rules for some kernels. Where several overrides match, each key
    /// of a rule comes from the last override that gives it.
    pub fn add_override(&mut self, entry: Override) -> &mut Self {
        self.settings.overrides.push(entry);
        self
    }

    /// Reads this file, which must exist, in place of `kernelsmith.toml`.
    pub fn policy_file(&mut self, file: impl Into<PathBuf>) -> &mut Self {
        self.policy_file = Some(file.into());
        self
    }

    /// Keeps the baseline in this file, in place of `kernelsmith-baseline.toml`.
    pub fn baseline(&mut self, file: impl Into<PathBuf>) -> &mut Self {
        self.settings.general.baseline = Some(Written::in_builder(file.into()));
        self
    }

    /// Shows every command, all compiler output, and a line of figures per kernel.
    pub fn verbose(&mut self, verbose: bool) -> &mut Self {
        self.settings.general.verbose = Some(verbose);
        self
    }

    /// Writes every intermediate form of every module below `folder`.
    pub fn dump_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.settings.general.dump_dir = Some(folder.into());
        self
    }

    /// Generates Rust types for what CUDA, HIP and OpenCL kernels and shaders take, and declares the
    /// `extern "C"` host functions of linked sources. See `docs/bindings.md` and `docs/shaders.md`.
    pub fn bindings(&mut self, generate: bool) -> &mut Self {
        self.settings.general.bindings = Some(generate);
        self
    }

    /// Uses the type at `path`, such as `half::f16`, for the struct, union or enum that the sources
    /// call `name`, or for an 8-bit or 16-bit float: a [`Scalar`](crate::interface::Scalar).
    #[expect(clippy::needless_pass_by_value, reason = "a builder takes its arguments by value")]
    pub fn map_type(&mut self, name: impl ToString, path: impl Into<String>) -> &mut Self {
        self.settings.general.types.insert(name.to_string(), Written::in_builder(path.into()));
        self
    }

    /// Has the generated structs whose names match `glob` derive these too, such as `serde::Serialize`.
    pub fn derives(
        &mut self,
        glob: impl Into<String>,
        macros: impl IntoIterator<Item = impl Into<String>>,
    ) -> &mut Self {
        let derives = self.settings.general.derives.entry(glob.into()).or_default();
        for path in macros {
            derives.push(Written::in_builder(path.into()));
        }
        self
    }

    /// Says what shaders cannot say about their own layout. Of several that select a binding, the
    /// last to give a key counts.
    pub fn binding(&mut self, entry: BindingLayout) -> &mut Self {
        self.settings.general.binding.push(entry);
        self
    }

    /// Makes the kernels whose names fit `pattern`, such as `affine_{T}`, callable as `name`,
    /// generically over the types in their names.
    pub fn family(&mut self, name: impl Into<String>, pattern: impl Into<String>) -> &mut Self {
        self.settings.general.families.insert(name.into(), Written::in_builder(pattern.into()));
        self
    }

    /// Generates a `load` function per CUDA module, for the crate's own `cudarc` dependency. With
    /// [`bindings`](Self::bindings), each kernel also gets a method that launches it.
    pub fn cudarc(&mut self, generate: bool) -> &mut Self {
        self.settings.general.cudarc = Some(generate);
        self
    }

    /// With [`bindings`](Self::bindings), generates each shader's typed bind groups and pipelines,
    /// for the crate's own `wgpu` dependency.
    pub fn wgpu(&mut self, generate: bool) -> &mut Self {
        self.settings.general.wgpu = Some(generate);
        self
    }

    /// With [`bindings`](Self::bindings), makes the structs of shaders `Pod`, for the crate's own
    /// `bytemuck` dependency.
    pub fn bytemuck(&mut self, generate: bool) -> &mut Self {
        self.settings.general.bytemuck = Some(generate);
        self
    }

    /// With `true`, the build needs no compiler, and the modules are stubs that type-check but
    /// cannot be loaded. `DOCS_RS` turns this on.
    pub fn stub(&mut self, stub: bool) -> &mut Self {
        self.settings.general.stub = Some(stub);
        self
    }

    /// Keeps the exported kernels in `folder`, in place of `kernelsmith-export`.
    pub fn export(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.settings.general.export = Some(folder.into());
        self
    }

    /// With `false`, the cache is neither read nor written.
    pub fn cache(&mut self, on: bool) -> &mut Self {
        self.settings.general.cache = Some(on);
        self
    }

    /// Keeps the cache in `folder`, in place of the user's cache folder.
    pub fn cache_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.settings.general.cache_dir = Some(folder.into());
        self
    }

    /// Runs at most this many compilers at once, even if Cargo would allow more.
    pub fn jobs(&mut self, most: u32) -> &mut Self {
        self.settings.general.jobs = Some(most);
        self
    }

    /// Runs the expensive steps of CUDA and HIP through sccache, named by its path or as
    /// `"sccache"`. With `"off"`, sccache is not used even if it is Cargo's `RUSTC_WRAPPER`.
    pub fn launcher(&mut self, sccache: impl Into<PathBuf>) -> &mut Self {
        self.settings.general.launcher = Some(sccache.into());
        self
    }

    /// Stops a command that runs for longer than this. The default is two hours; zero disables it.
    pub fn time_limit(&mut self, limit: Duration) -> &mut Self {
        self.settings.general.time_limit = Some(limit);
        self
    }

    /// Sets an environment variable for kernelsmith and the compilers only. An empty value hides
    /// the variable from kernelsmith.
    pub fn env(&mut self, name: impl Into<String>, value: impl Into<OsString>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Runs outside Cargo: paths are relative to `root`, the outputs go to `out_dir`, no directive
    /// is printed, and messages go to standard error. A file in `out_dir` that kernelsmith did not
    /// write is never replaced: if it has the name of an output, the build fails.
    pub fn standalone(
        &mut self,
        root: impl Into<PathBuf>,
        out_dir: impl Into<PathBuf>,
    ) -> &mut Self {
        self.standalone = Some((root.into(), out_dir.into()));
        self
    }

    /// With `true`, the build has only some of a crate's sources, as `cargo kernelsmith check` has.
    /// Its modules take the names that the crate's own build gives them, blessing keeps what it cannot
    /// see, and it cannot export.
    pub fn partial(&mut self, partial: bool) -> &mut Self {
        self.settings.is_partial = partial;
        self
    }

    /// With `true`, warnings are not printed, for a caller that shows the report by itself.
    pub fn quiet(&mut self, quiet: bool) -> &mut Self {
        self.quiet = quiet;
        self
    }

    /// Adds sources that are compiled as another build compiles them, for their figures alone.
    #[doc(hidden)]
    pub fn compile_commands(&mut self, commands: Vec<CompileCommand>) -> &mut Self {
        for command in commands {
            self.selections.push(Selection::Command(command));
        }
        self
    }

    /// With `false`, the report is only returned, and not written.
    #[doc(hidden)]
    pub fn keep_report(&mut self, keep: bool) -> &mut Self {
        self.skips_report_file = !keep;
        self
    }

    /// The targets that `backend` builds for with the settings so far, or none if it is disabled.
    /// If its compiler is missing, these are the targets that the settings name.
    ///
    /// # Errors
    ///
    /// If the settings are invalid, or the compiler is broken or does not know a target.
    pub fn targets(&self, backend: Backend) -> Result<Vec<Target>> {
        self.ask(|query| query.targets(backend))
    }

    /// The compiler that `backend` would use, with its version and its headers.
    ///
    /// # Errors
    ///
    /// If the settings are invalid, or the compiler is missing or broken.
    pub fn compiler(&self, backend: Backend) -> Result<Installed> {
        self.ask(|query| query.compiler(backend))
    }

    /// Runs the build. On failure, this prints the error, fails the Cargo build and exits the build
    /// script, without a panic.
    pub fn run(&self) -> Report {
        self.try_run().unwrap_or_else(|error| self.fail(&error))
    }

    /// Runs the build, and returns an error instead of printing it. Warnings are still printed.
    ///
    /// # Errors
    ///
    /// If the settings are invalid, a compiler is missing or fails, or the policy denies a finding.
    /// [`Error::code`] tells which. No code is generated then.
    pub fn try_run(&self) -> Result<Report> {
        let context = self.context()?;
        Pipeline {
            context: &context,
            console: self.console(),
            quiet: self.quiet,
            skips_report_file: self.skips_report_file,
            outputs: self.outputs(&context)?,
            selections: &self.selections,
            transforms: &self.transforms,
            policy_file: self.policy_file.as_deref(),
            settings: &self.settings,
        }
        .run()
    }

    pub(crate) fn ask<T>(&self, question: impl FnOnce(&Query<'_>) -> Result<T>) -> Result<T> {
        /// Each query watches its absent paths through a separate folder.
        static ASKED: AtomicUsize = AtomicUsize::new(0);
        let context = self.context()?;
        let outputs = self.outputs(&context)?;
        let answer =
            Config::load(&context, outputs.name(), self.policy_file.as_deref(), &self.settings)
                .and_then(|config| {
                    let executor = pipeline::executor(&context, &config, &outputs, false);
                    question(&Query {
                        context: &context,
                        config: &config,
                        worker: &executor.worker(),
                    })
                });
        watch::declare_inputs(
            self.console(),
            &context,
            &outputs.folder(&format!("absent-{}", ASKED.fetch_add(1, Ordering::Relaxed))),
        );
        answer.map_err(|error| error.hiding(&context.env.secrets))
    }

    fn fail(&self, error: &Error) -> ! {
        // After `cargo::error`, exit status 0 makes Cargo show only those lines. But Cargo refuses the
        // directive from a crate whose `rust-version` is older than the `cargo::` syntax, and other
        // build systems go by the status.
        let env = Env::new(self.env.clone());
        let minor = env
            .text(&variables::RUST_VERSION)
            .and_then(|version| version.split('.').nth(1)?.parse::<u32>().ok());
        let has_directive = self.console() == Console::Cargo
            && caller::is_cargo(&env)
            && minor.is_none_or(|minor| minor >= 77);
        if has_directive { Console::Cargo } else { Console::Terminal }.error(error);
        process::exit(i32::from(!has_directive))
    }

    fn console(&self) -> Console {
        if self.standalone.is_some() { Console::Terminal } else { Console::Cargo }
    }

    fn context(&self) -> Result<Context> {
        let mut env = Env::new(self.env.clone());
        for driver in BACKENDS.drivers {
            env.keep_secret(driver.variables);
        }
        for language in [HostLanguage::C, HostLanguage::Cpp] {
            env.keep_secret(&language.flag_variables(&Platform::of(&env)));
        }
        let from_cargo = || env.path(&variables::MANIFEST_DIR).zip(env.path(&variables::OUT_DIR));
        let (root, out_dir) = self.standalone.clone().or_else(from_cargo).ok_or_else(|| {
            Error::new(ErrorCode::InvalidConfig, "OUT_DIR or CARGO_MANIFEST_DIR is not set").help(
                "run the build from build.rs, or give it its folders with `Build::standalone`",
            )
        })?;
        let absolute = |path: PathBuf| std::path::absolute(&path).map_err(Error::io("find", &path));
        Ok(Context::new(env, Workspace::new(absolute(root)?, absolute(out_dir)?)))
    }

    fn outputs(&self, context: &Context) -> Result<Outputs> {
        let name = self.name.as_deref().unwrap_or(kernelsmith_config::DEFAULT_NAME);
        if !kernelsmith_config::is_identifier(&name.replace('-', "_")) {
            let error = Error::new(
                ErrorCode::InvalidConfig,
                format!("`{name}` cannot be the name of a build"),
            );
            return Err(error.help("it becomes a file's name: start with a letter, and use letters, digits, `_` and `-`"));
        }
        let out_dir = context.workspace.out_dir.clone();
        match self.standalone {
            Some(_) => Outputs::in_shared_folder(out_dir, name.to_owned()),
            None => Ok(Outputs::new(out_dir, name.to_owned())),
        }
    }
}
