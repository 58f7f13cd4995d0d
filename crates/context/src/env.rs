//! The one door to the environment, which remembers what Cargo must be told about.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;

use kernelsmith_model::secrets::Secrets;
use kernelsmith_model::{SortedMap, SortedSet};

use crate::sync::lock;
use crate::variables::{Role, Variable};

#[derive(Debug, Default)]
pub struct Env {
    /// Set by the builder, in place of the process's own.
    overrides: SortedMap<String, OsString>,
    watched: Mutex<SortedSet<String>>,
    pub secrets: Secrets,
}

impl Env {
    pub fn new(overrides: SortedMap<String, OsString>) -> Self {
        Self { overrides, ..Self::default() }
    }

    /// The same variables, of which none has been read.
    pub fn afresh(&self) -> Self {
        Self { secrets: self.secrets.clone(), ..Self::new(self.overrides.clone()) }
    }

    /// Keeps the values in those of `variables` that hold flags out of messages and logs.
    pub fn keep_secret(&mut self, variables: &[Variable]) {
        for variable in variables {
            if matches!(variable.role, Role::Flags | Role::Tuning)
                && let Some(flags) = self.unwatched(variable)
            {
                self.secrets.add_flags(&flags.to_string_lossy());
            }
        }
    }

    /// The value, unless it is unset or empty.
    pub fn get(&self, variable: &Variable) -> Option<OsString> {
        if variable.role != Role::Ambient {
            self.watch(variable);
        }
        self.unwatched(variable)
    }

    fn unwatched(&self, variable: &Variable) -> Option<OsString> {
        let name: &str = &variable.name;
        let value = match self.overrides.get(name) {
            Some(value) => value.clone(),
            #[expect(clippy::disallowed_methods, reason = "this is the one door")]
            None => std::env::var_os(name)?,
        };
        if value.is_empty() { None } else { Some(value) }
    }

    pub fn text(&self, variable: &Variable) -> Option<String> {
        Some(self.get(variable)?.to_string_lossy().into_owned())
    }

    pub fn path(&self, variable: &Variable) -> Option<PathBuf> {
        Some(self.get(variable)?.into())
    }

    /// The folders of a list such as `PATH`.
    pub fn paths(&self, variable: &Variable) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if let Some(list) = self.get(variable) {
            for folder in std::env::split_paths(&list) {
                folders.push(folder);
            }
        }
        folders
    }

    /// Has Cargo run the script again when `variable` changes, whatever its role.
    pub fn watch(&self, variable: &Variable) {
        lock(&self.watched).insert(variable.name.to_string());
    }

    pub fn watched(&self) -> SortedSet<String> {
        lock(&self.watched).clone()
    }

    /// What compilers must be given beyond the process's own environment.
    pub fn overrides(&self) -> &SortedMap<String, OsString> {
        &self.overrides
    }
}
