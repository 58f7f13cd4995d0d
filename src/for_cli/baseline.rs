//! Reads the baselines that builds write.

use std::path::Path;

use kernelsmith_lint::Baseline;
use kernelsmith_model::Result;

/// Reads a baseline, such as the one that a report names.
///
/// # Errors
///
/// If the file cannot be read, is invalid, or has an unsupported version.
pub fn read_baseline(path: impl AsRef<Path>) -> Result<Baseline> {
    let path = path.as_ref();
    Baseline::parse(&path.to_string_lossy(), &Baseline::read_text(path)?)
}
