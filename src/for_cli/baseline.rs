//! Reads the baselines that builds write.

use std::path::Path;

use kernelsmith_config::file;
use kernelsmith_lint::{Accepted, Baseline};
use kernelsmith_model::{Backend, ErrorCode, Interface, Result, SortedMap};

/// Reads a baseline, such as the one that a report names.
///
/// # Errors
///
/// If the file cannot be read, is invalid, or has an unsupported version.
pub fn read_baseline(path: impl AsRef<Path>) -> Result<Vec<Accepted>> {
    Ok(baseline(path.as_ref())?.accepted())
}

/// Reads the signatures in a baseline: those of each module with `bindings`, by backend and name.
///
/// # Errors
///
/// As for [`read_baseline`].
pub fn read_interfaces(path: impl AsRef<Path>) -> Result<SortedMap<(Backend, String), Interface>> {
    Ok(baseline(path.as_ref())?.into_interfaces())
}

fn baseline(path: &Path) -> Result<Baseline> {
    Baseline::parse(&path.to_string_lossy(), &file::read_text(path, ErrorCode::BadBaseline)?)
}
