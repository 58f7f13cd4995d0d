//! The variables that kernelsmith reads for itself. Each backend lists those of its compiler, and a
//! test checks `docs/variables.md` against all of them.

use std::borrow::Cow;
use std::fmt;

use kernelsmith_model::Backend;

/// An environment variable, and what depends on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: Cow<'static, str>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// kernelsmith reads the variable, and emits `rerun-if-env-changed` for it.
    Setting,
    /// A compiler reads the variable. It gets `rerun-if-env-changed`, and is in every cache key.
    Compiler,
    /// As `Compiler`, and the variable holds flags.
    Flags,
    /// As `Compiler`, and the variable holds options for one part of the compiler.
    Tuning,
    /// As `Compiler`, and the variable lists include folders.
    IncludePath,
    /// No `rerun-if-env-changed`: Cargo sets the variable itself, or a change needs no rebuild.
    Ambient,
}

impl Variable {
    pub const fn new(name: &'static str, role: Role) -> Self {
        Self { name: Cow::Borrowed(name), role }
    }

    /// A [setting](Role::Setting) whose name is made up at run time.
    pub(crate) fn setting(name: String) -> Self {
        Self { name: Cow::Owned(name), role: Role::Setting }
    }

    /// The backend's own variable for targets, such as `KERNELSMITH_CUDA_TARGETS`.
    pub fn targets(backend: Backend) -> Self {
        Self::setting(format!("KERNELSMITH_{}_TARGETS", backend.as_str().to_uppercase()))
    }

    /// The variable that names a local copy of a dependency, such as `KERNELSMITH_DEP_CUTLASS`.
    pub fn local_copy(dependency: &str) -> Self {
        Self::setting(format!("KERNELSMITH_DEP_{}", dependency.to_uppercase().replace('-', "_")))
    }

    /// What the build script of the dependency with these `links` has printed as `key`.
    pub fn from_dependency(links: &str, key: &str) -> Self {
        let name = format!("DEP_{links}_{key}").to_uppercase().replace('-', "_");
        Self { name: name.into(), role: Role::Ambient }
    }

    /// Set by Cargo when the crate that is being built has `feature` on.
    pub fn feature(feature: &str) -> Self {
        let name = format!("CARGO_FEATURE_{}", feature.to_uppercase().replace('-', "_"));
        Self { name: name.into(), role: Role::Ambient }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Declares a constant per variable, and `VARIABLES`, which lists them.
#[macro_export]
macro_rules! declare_variables {
    ($($constant:ident: $role:ident = $name:literal,)*) => {
        $(pub const $constant: $crate::Variable =
            $crate::Variable::new($name, $crate::Role::$role);)*
        #[allow(dead_code, reason = "only the test of the manual reads our own list")]
        pub const VARIABLES: &[$crate::Variable] = &[$($constant),*];
    };
}

declare_variables! {
    VERBOSE: Setting = "KERNELSMITH_VERBOSE",
    DUMP_DIR: Setting = "KERNELSMITH_DUMP_DIR",
    RADV: Setting = "KERNELSMITH_RADV",
    OCLOC: Setting = "KERNELSMITH_OCLOC",
    CACHE: Setting = "KERNELSMITH_CACHE",
    CACHE_DIR: Setting = "KERNELSMITH_CACHE_DIR",
    CACHE_SIZE: Setting = "KERNELSMITH_CACHE_SIZE",
    LINTS: Setting = "KERNELSMITH_LINTS",
    BLESS: Setting = "KERNELSMITH_BLESS",
    EXPORT: Setting = "KERNELSMITH_EXPORT",
    STUB: Setting = "KERNELSMITH_STUB",
    DOCS_RS: Setting = "DOCS_RS",
    JOBS: Setting = "KERNELSMITH_JOBS",
    MEMORY: Setting = "KERNELSMITH_MEMORY",
    TIME_LIMIT: Setting = "KERNELSMITH_TIME_LIMIT",
    REQUEST: Setting = "KERNELSMITH_REQUEST",
    LIBRARY_PATH: Setting = "LIBRARY_PATH",
    LAUNCHER: Ambient = "KERNELSMITH_LAUNCHER",
    EDITOR: Ambient = "KERNELSMITH_EDITOR",
    PROGRESS: Ambient = "KERNELSMITH_PROGRESS",

    PATH: Ambient = "PATH",
    HOME: Ambient = "HOME",
    XDG_CACHE_HOME: Ambient = "XDG_CACHE_HOME",
    LOCAL_APP_DATA: Ambient = "LOCALAPPDATA",

    OUT_DIR: Ambient = "OUT_DIR",
    MANIFEST_DIR: Ambient = "CARGO_MANIFEST_DIR",
    MANIFEST_LINKS: Ambient = "CARGO_MANIFEST_LINKS",
    PACKAGE_NAME: Ambient = "CARGO_PKG_NAME",
    PACKAGE_VERSION: Ambient = "CARGO_PKG_VERSION",
    OPT_LEVEL: Ambient = "OPT_LEVEL",
    RUST_VERSION: Ambient = "CARGO_PKG_RUST_VERSION",
    HOST: Ambient = "HOST",
    TARGET: Ambient = "TARGET",
    TARGET_FEATURES: Ambient = "CARGO_CFG_TARGET_FEATURE",
    NUM_JOBS: Ambient = "NUM_JOBS",
    RUSTC_WRAPPER: Ambient = "RUSTC_WRAPPER",
    NET_OFFLINE: Ambient = "CARGO_NET_OFFLINE",
    CARGO_HOME: Ambient = "CARGO_HOME",
    CARGO_MAKEFLAGS: Ambient = "CARGO_MAKEFLAGS",
    CARGO_CHANNEL: Ambient = "__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS",
    RUSTUP_AUTO_INSTALL: Ambient = "RUSTUP_AUTO_INSTALL",
}
