//! What a build script can ask before it builds.

use std::path::PathBuf;

use kernelsmith_compile::{Tools, stub};
use kernelsmith_config::{Config, TargetList};
use kernelsmith_context::Context;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Backend, Compiler, ErrorCode, Result, Target};

use crate::backends::BACKENDS;

/// A backend's compiler on this machine, as [`Build::compiler`](crate::Build::compiler) finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installed {
    /// The compiler's name and version.
    pub compiler: Compiler,
    /// The compiler's executable. `None` for a compiler that is built into kernelsmith.
    pub path: Option<PathBuf>,
    /// The folders of the compiler's own headers, for a tool such as bindgen.
    pub include_dirs: Vec<PathBuf>,
}

pub(crate) struct Query<'a> {
    pub(crate) context: &'a Context,
    pub(crate) config: &'a Config,
    pub(crate) worker: &'a Worker<'a>,
}

impl Query<'_> {
    pub(crate) fn compiler(&self, backend: Backend) -> Result<Installed> {
        let tools = Tools::find(BACKENDS, backend, &[], self.context, self.config, self.worker)?;
        let installation = tools.toolchain.installation();
        Ok(Installed {
            compiler: tools.compiler(),
            path: installation.programs.first().cloned(),
            include_dirs: installation.include_dirs.clone(),
        })
    }

    /// A missing compiler is not an error here, because the build may succeed from stubs or an
    /// export.
    pub(crate) fn targets(&self, backend: Backend) -> Result<Vec<Target>> {
        let settings = self.config.backend(backend);
        let named = BACKENDS.named_targets(backend, self.context, self.config);
        let as_written = || named.iter().flat_map(TargetList::exact).cloned().collect();
        if !settings.enabled {
            return Ok(Vec::new());
        }
        let stubs = BACKENDS.driver(backend)?.stubs();
        if self.config.stub
            && let Some(stubs) = stubs
        {
            return Ok(stub::targets(BACKENDS, self.context, self.config, stubs, None, backend));
        }
        match Tools::find(BACKENDS, backend, &[], self.context, self.config, self.worker) {
            Ok(tools) => tools.targets(self.context, self.config, self.worker),
            Err(error) if error.code() == ErrorCode::CompilerNotFound => Ok(as_written()),
            Err(error) => Err(error),
        }
    }
}
