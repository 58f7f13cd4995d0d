//! Examines the sccache that a build is configured to use.

use std::path::PathBuf;

use kernelsmith_exec::launcher::{Client, LauncherStatus};
use kernelsmith_model::Result;
use kernelsmith_model::secrets::hide_passwords;

use crate::builder::Build;

/// A build's launcher.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launcher {
    /// The program, by its path or its name.
    pub program: PathBuf,
    /// Its state, or a clause that says why builds would not use it.
    pub status: Result<LauncherStatus, String>,
}

/// The launcher of `build`, if it has one. This starts sccache's server if it is not running.
///
/// # Errors
///
/// If the settings are invalid.
pub fn launcher(build: &Build) -> Result<Option<Launcher>> {
    build.ask(|query| {
        Ok(query.config.execution.launcher.clone().map(|program| {
            let status = Client { program: &program, context: query.context }.status();
            // The storage may be a Redis with a password in its URL.
            let status = match status {
                Ok(status) => {
                    Ok(LauncherStatus { storage: hide_passwords(&status.storage), ..status })
                }
                Err(why) => Err(hide_passwords(&why)),
            };
            Launcher { program, status }
        }))
    })
}
