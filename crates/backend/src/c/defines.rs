//! A unit's macros, for a C++ compiler whose own headers are full of templates.
//!
//! `-DT=float` would break the headers' `template <class T>`. So macros with names that short are
//! defined in a file, which is included after those headers. So are macros whose values the shell
//! that nvcc and hipcc run would rewrite.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Workspace, files};
use kernelsmith_model::{Digest, Result};

const SHORT: usize = 2;
const FOLDER: &str = "kernelsmith/defines";

fn is_late(name: &str, value: &str) -> bool {
    name.len() <= SHORT || value.contains(['\\', '$', '`'])
}

/// The names and values of the macros that can go on the command line.
pub fn early(unit: &Unit) -> Vec<(&str, &str)> {
    let mut macros = Vec::new();
    for (name, value) in &unit.options.defines {
        if !is_late(name, value) {
            macros.push((name.as_str(), value.as_str()));
        }
    }
    macros
}

/// Writes the header that defines the macros that cannot go on the command line, if there are any.
pub fn late(unit: &Unit, workspace: &Workspace) -> Result<Option<PathBuf>> {
    let mut text = String::new();
    for (name, value) in &unit.options.defines {
        if is_late(name, value) {
            writeln!(text, "#define {name} {value}").ok();
        }
    }
    if text.is_empty() {
        return Ok(None);
    }
    write(&text, workspace).map(Some)
}

/// Writes a header whose `text` follows from the settings.
pub(super) fn write(text: &str, workspace: &Workspace) -> Result<PathBuf> {
    let file =
        workspace.out_dir.join(FOLDER).join(format!("{:.16}.h", Digest::of_bytes(text.as_bytes())));
    files::write_if_changed(&file, text.as_bytes())?;
    Ok(file)
}

/// Whether `file` is a header of macros or of instances. Such a file is not a job's input: the
/// settings determine its text.
pub fn is_ours(file: &Path, workspace: &Workspace) -> bool {
    file.starts_with(workspace.out_dir.join(FOLDER))
}
