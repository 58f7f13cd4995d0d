//! A backend's compiler, with its identity and the targets chosen for it.

use std::sync::OnceLock;

use kernelsmith_backend::c::flags;
use kernelsmith_backend::{Backends, Driver, Probe, Toolchain};
use kernelsmith_config::plan::{Language, Unit};
use kernelsmith_config::{BackendConfig, Config, TargetList};
use kernelsmith_context::{Context, Role, Variable};
use kernelsmith_exec::Worker;
use kernelsmith_model::{Backend, Compiler, Digest, Error, ErrorCode, Result, SortedMap, Target};

use crate::inputs::Ambient;

pub struct Tools {
    backend: Backend,
    driver: &'static Driver,
    pub toolchain: Box<dyn Toolchain>,
    /// Covers the programs, the variables that they read, and the platform.
    pub identity: Digest,
    /// The same for every machine. Only a job that misses the cache needs it.
    portable_identity: OnceLock<Digest>,
    /// By a unit's flags, the tools that those choose in place of these.
    chosen_by_flags: SortedMap<Vec<String>, Self>,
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
    pub fn find(
        backends: Backends,
        backend: Backend,
        context: &Context,
        config: &Config,
        worker: &Worker<'_>,
    ) -> Result<Self> {
        Self::with_settings(backends.driver(backend)?, context, config.backend(backend), worker)
    }

    fn with_settings(
        driver: &'static Driver,
        context: &Context,
        settings: &BackendConfig,
        worker: &Worker<'_>,
    ) -> Result<Self> {
        let backend = driver.backend;
        check_kind(backend, settings.targets.as_ref())?;
        let toolchain = (driver.find)(&Probe { backend, context, config: settings, worker })?;
        let installation = toolchain.installation();
        installation.watch(context);

        let identity =
            Digest::of(&BackendKey { backend, tools: driver.identity(installation, worker) });
        let with_flags = [Role::Flags, Role::Tuning].map(|role| driver.variables_with(role));
        let texts = with_flags.into_iter().flatten().filter_map(|it| context.env.text(it));
        let ambient = Ambient {
            flags: texts.flat_map(|text| flags::split(&text)).collect(),
            folders: driver
                .variables_with(Role::IncludePath)
                .flat_map(|it| context.env.paths(it))
                .collect(),
        };
        Ok(Self {
            backend,
            driver,
            identity,
            portable_identity: OnceLock::new(),
            chosen_by_flags: SortedMap::new(),
            ambient,
            toolchain,
            targets: OnceLock::new(),
        })
    }

    /// Asks the compiler about itself once more if the flags of a `[[source]]` may give `unit` another
    /// host compiler or device library than the backend's.
    pub(crate) fn examine_flags(
        &mut self,
        unit: &Unit,
        config: &Config,
        worker: &Worker<'_>,
    ) -> Result<()> {
        let context = worker.context();
        let root = &context.workspace.root;
        let settings = config.backend(self.backend);
        let all = &unit.options.flags;
        let own = all.strip_prefix(settings.options.flags.as_slice()).unwrap_or(all);
        if self.chosen_by_flags.contains_key(all)
            || !flags::may_choose_tools(&flags::with_response_files(own, root), root)
        {
            return Ok(());
        }
        let mut settings = settings.clone();
        settings.options.flags.clone_from(all);
        let tools = Self::with_settings(self.driver, context, &settings, worker)?;
        self.chosen_by_flags.insert(all.clone(), tools);
        Ok(())
    }

    /// The tools that compile `unit`, whose flags have been [examined](Self::examine_flags).
    pub(crate) fn for_unit(&self, unit: &Unit) -> &Self {
        self.chosen_by_flags.get(&unit.options.flags).unwrap_or(self)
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
        let probe =
            Probe { backend: self.backend, context, config: config.backend(self.backend), worker };
        let choose = || {
            let own_variable = context.env.get(&Variable::targets(self.backend));
            let wanted = match own_variable {
                Some(_) => None,
                None => self.toolchain.targets_from_variables(&probe)?,
            };
            self.resolve(wanted.as_ref().or(probe.config.targets.as_ref()), &probe)
        };
        self.targets.get_or_init(choose).clone()
    }

    /// The targets of each job of `unit`. There are none if all targets are out of its range.
    pub fn jobs(
        &self,
        unit: &Unit,
        context: &Context,
        config: &Config,
        worker: &Worker<'_>,
    ) -> Result<Vec<Vec<Target>>> {
        let mut targets = match &unit.targets {
            Some(own) => {
                let probe = Probe {
                    backend: self.backend,
                    context,
                    config: config.backend(self.backend),
                    worker,
                };
                check_kind(self.backend, Some(own))?;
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

fn check_kind(backend: Backend, list: Option<&TargetList>) -> Result<()> {
    let choices = list.into_iter().flat_map(|list| &list.0);
    Error::all(choices.filter(|choice| !Language::of(backend).takes(&choice.value)).map(|choice| {
        choice.origin.error(
            ErrorCode::BadTarget,
            format!("`{}` is no target of the {backend} backend", choice.value),
        )
    }))
}
