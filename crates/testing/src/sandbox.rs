//! A crate in a temporary folder, for the unit tests of the stages.

use std::fs;
use std::path::PathBuf;

use kernelsmith_config::{Config, Settings};
use kernelsmith_context::{Context, Env, Workspace};

/// Metal's `source` target inlines includes and needs no compiler, so it exercises the real stages.
pub const METAL_AS_SOURCE: &str = "[metal]\ntargets = [\"source\"]\n";

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (path, text) in files {
            sandbox.write(path, text);
        }
        sandbox
    }

    /// `path` is relative to the crate's root.
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("app").join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    /// The surroundings of a new build.
    pub fn context(&self, variables: &[(&str, &str)]) -> Context {
        let cache = ("KERNELSMITH_CACHE_DIR".to_owned(), self.0.path().join("cache").into());
        let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.into()));
        let env = Env::new([cache].into_iter().chain(variables).collect());
        let root = self.0.path().join("app");
        Context::new(env, Workspace::new(root, self.0.path().join("out")))
    }

    /// The surroundings and the settings of a new build.
    pub fn load(&self, variables: &[(&str, &str)]) -> (Context, Config) {
        let context = self.context(variables);
        let config = Config::load(&context, "kernels", None, &Settings::default()).unwrap();
        (context, config)
    }
}
