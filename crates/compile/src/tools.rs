//! A backend's compiler, with its identity and the targets chosen for it.

use std::sync::OnceLock;

use kernelsmith_backend::c::flags;
use kernelsmith_backend::{Backends, Driver, Probe, Toolchain};
use kernelsmith_config::plan::{HostLanguage, Language, Unit};
use kernelsmith_config::{BackendConfig, Config, TargetList};
use kernelsmith_context::{Context, Role, Variable};
use kernelsmith_exec::Worker;
use kernelsmith_model::{Backend, Compiler, Digest, Error, ErrorCode, Result, SortedMap, Target};

use crate::compilation::needs_compiler;
use crate::inputs::Ambient;

/// The tools of each backend that has something to compile.
pub(crate) type Toolbox = SortedMap<Backend, Tools>;

pub struct Tools {
    backend: Backend,
    driver: &'static Driver,
    pub toolchain: Box<dyn Toolchain>,
    /// Covers the programs, the variables that they read, and the platform.
    pub identity: Digest,
    /// The same for every machine. Only a job that misses the cache needs it.
    portable_identity: OnceLock<Digest>,
    /// The files that the compilers were found for.
    sources: Vec<String>,
    /// By a unit's flags, the tools that those choose in place of these.
    chosen_by_flags: SortedMap<Vec<String>, Self>,
    /// By a unit's language, the host's compiler.
    for_host: SortedMap<HostLanguage, Self>,
    pub(crate) ambient: Ambient,
    /// The backend's targets, once a module has asked for them.
    targets: OnceLock<Result<Vec<Target>>>,
}

#[derive(Hash)]
struct BackendKey {
    backend: Backend,
    tools: Digest,
}

impl Tools {
    /// The compilers that `units` need. With none, the backend's usual one.
    pub fn find(
        backends: Backends,
        backend: Backend,
        units: &[Unit],
        context: &Context,
        config: &Config,
        worker: &Worker<'_>,
    ) -> Result<Self> {
        let mut settings = config.backend(backend).clone();
        for unit in units {
            if unit.backend == backend && needs_compiler(unit) {
                settings.sources.push(unit.source.clone());
            }
        }
        Self::with_settings(backends.driver(backend)?, context, &settings, worker)
    }

    fn with_settings(
        driver: &'static Driver,
        context: &Context,
        settings: &BackendConfig,
        worker: &Worker<'_>,
    ) -> Result<Self> {
        let backend = driver.backend;
        if let Some(targets) = &settings.targets {
            check_kind(backend, targets)?;
        }
        let toolchain = (driver.find)(&Probe { backend, context, config: settings, worker })?;
        Ok(Self { sources: settings.sources.clone(), ..Self::of(driver, toolchain, worker) })
    }

    fn of(driver: &'static Driver, toolchain: Box<dyn Toolchain>, worker: &Worker<'_>) -> Self {
        let backend = driver.backend;
        let context = worker.context();
        let installation = toolchain.installation();
        installation.watch(context);

        let identity =
            Digest::of(&BackendKey { backend, tools: driver.identity(installation, worker) });
        Self {
            backend,
            driver,
            identity,
            portable_identity: OnceLock::new(),
            sources: Vec::new(),
            chosen_by_flags: SortedMap::new(),
            ambient: ambient(driver, context),
            toolchain,
            for_host: SortedMap::new(),
            targets: OnceLock::new(),
        }
    }

    /// Asks the compiler about itself once more if the flags of a `[[source]]` may give `unit` another
    /// host compiler or device library than the backend's. For C and C++, finds the host's compiler.
    pub(crate) fn examine_flags(
        &mut self,
        unit: &Unit,
        config: &Config,
        worker: &Worker<'_>,
    ) -> Result<()> {
        let context = worker.context();
        let root = &context.workspace.root;
        let settings = config.backend(self.backend);
        if let Some(language) = unit.host.language {
            let probe = Probe { backend: self.backend, context, config: settings, worker };
            if !self.for_host.contains_key(&language)
                && let Some(toolchain) = self.toolchain.for_host(language, &probe)?
            {
                self.for_host.insert(language, Self::of(self.driver, toolchain, worker));
            }
            return Ok(());
        }
        let all_flags = &unit.options.flags;
        let own_flags =
            all_flags.strip_prefix(settings.options.flags.as_slice()).unwrap_or(all_flags);
        if self.chosen_by_flags.contains_key(all_flags)
            || !flags::may_choose_tools(&flags::with_response_files(own_flags, root), root)
        {
            return Ok(());
        }
        let mut settings = settings.clone();
        settings.options.flags.clone_from(all_flags);
        settings.sources.clone_from(&self.sources);
        let tools = Self::with_settings(self.driver, context, &settings, worker)?;
        self.chosen_by_flags.insert(all_flags.clone(), tools);
        Ok(())
    }

    /// The tools that compile `unit`, whose flags have been [examined](Self::examine_flags).
    pub(crate) fn for_unit(&self, unit: &Unit) -> &Self {
        let chosen = match &unit.host.language {
            Some(language) => self.for_host.get(language),
            None => self.chosen_by_flags.get(&unit.options.flags),
        };
        chosen.unwrap_or(self)
    }

    pub(crate) fn portable_identity(&self, worker: &Worker<'_>) -> Digest {
        let installation = self.toolchain.installation();
        *self.portable_identity.get_or_init(|| self.driver.portable_identity(installation, worker))
    }

    pub(crate) fn takes_headers(&self) -> bool {
        !self.driver.is_built_in
    }

    pub fn compiler(&self) -> Compiler {
        let installation = self.toolchain.installation();
        Compiler {
            backend: self.backend,
            name: installation.name.clone(),
            version: installation.version.clone(),
        }
    }

    /// The backend's targets. Nothing is probed for them until they are needed.
    pub fn targets(
        &self,
        context: &Context,
        config: &Config,
        worker: &Worker<'_>,
    ) -> Result<Vec<Target>> {
        let backend = self.backend;
        let probe = Probe { backend, context, config: config.backend(backend), worker };
        self.targets.get_or_init(|| self.choose_targets(&probe)).clone()
    }

    /// Our own variable, which the settings hold already, wins over the variables of other tools.
    fn choose_targets(&self, probe: &Probe<'_>) -> Result<Vec<Target>> {
        if probe.context.env.get(&Variable::targets(self.backend)).is_none()
            && let Some(wanted) = self.toolchain.targets_from_variables(probe)?
        {
            return self.resolve(Some(&wanted), probe);
        }
        let version = &self.toolchain.installation().version;
        let named = probe.config.with_targets_for(version, probe.config.targets.clone());
        if let Some(targets) = &named {
            check_kind(self.backend, targets)?;
        }
        self.resolve(named.as_ref(), probe)
    }

    /// The targets of each job of `unit`. There are none if all targets are out of its range, or if it
    /// is for other versions of the compiler.
    pub(crate) fn jobs(
        &self,
        unit: &Unit,
        context: &Context,
        config: &Config,
        worker: &Worker<'_>,
    ) -> Result<Vec<Vec<Target>>> {
        if !unit.suits_compiler(&self.toolchain.installation().version) {
            return Ok(Vec::new());
        }
        let mut targets = match &unit.targets {
            Some(own) => {
                let backend = self.backend;
                check_kind(backend, own)?;
                let probe = Probe { backend, context, config: config.backend(backend), worker };
                self.resolve(Some(own), &probe)?
            }
            None => self.targets(context, config, worker)?,
        };
        targets.retain(|target| unit.is_for(target));
        Ok(if targets.is_empty() { Vec::new() } else { self.toolchain.jobs(unit, &targets) })
    }

    fn resolve(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
        self.toolchain.targets(wanted, probe).map(Target::distinct)
    }
}

fn ambient(driver: &Driver, context: &Context) -> Ambient {
    let mut flags = Vec::new();
    for role in [Role::Flags, Role::Tuning] {
        for variable in driver.variables_with(role) {
            if let Some(text) = context.env.text(variable) {
                flags.append(&mut flags::split(&text));
            }
        }
    }
    let mut folders = Vec::new();
    for variable in driver.variables_with(Role::IncludePath) {
        folders.append(&mut context.env.paths(variable));
    }
    Ambient { flags, folders }
}

/// Refuses the targets in `list` that are another backend's.
fn check_kind(backend: Backend, list: &TargetList) -> Result<()> {
    let mut errors = Vec::new();
    for choice in &list.0 {
        if !Language::of(backend).takes(&choice.value) {
            let title = format!("`{}` is no target of the {backend} backend", choice.value);
            errors.push(choice.origin.error(ErrorCode::BadTarget, title));
        }
    }
    Error::all(errors)
}
