//! A crate in a temporary folder, for the unit tests of the stages.

use std::fs;
use std::path::PathBuf;

use crate::config::{Config, Context, Env, Settings, Workspace};

/// Metal's `source` target inlines includes and needs no compiler, so it exercises the real stages.
pub(crate) const METAL_AS_SOURCE: &str = "[metal]\ntargets = [\"source\"]\n";

pub(crate) struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (path, text) in files {
            sandbox.write(path, text);
        }
        sandbox
    }

    /// `path` is relative to the crate's root.
    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("app").join(path)
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    /// The surroundings and the settings of a new build.
    pub(crate) fn load(&self, variables: &[(&str, &str)]) -> (Context, Config) {
        let cache = ("KERNELSMITH_CACHE_DIR".to_owned(), self.0.path().join("cache").into());
        let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.into()));
        let env = Env::new([cache].into_iter().chain(variables).collect());
        let root = self.0.path().join("app");
        let context = Context::new(env, Workspace::new(root, self.0.path().join("out")));
        let config = Config::load(&context, "kernels", None, &Settings::default()).unwrap();
        (context, config)
    }
}
