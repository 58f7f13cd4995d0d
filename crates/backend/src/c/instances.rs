//! The template instances of `instantiate`.
//!
//! They are made by a file of ours, which is compiled with the user's source included before it. It
//! takes the address of each instance in a marker, from which the compiler tells us the symbol.

use std::fmt::Write;
use std::path::PathBuf;

use kernelsmith_config::plan::Unit;
use kernelsmith_context::Workspace;
use kernelsmith_inspect::INSTANCE_MARKER;
use kernelsmith_model::{Backend, Result};

use super::defines;

/// The macro that is defined when clang is only asked for declarations.
pub const DESCRIBING: &str = "KERNELSMITH_DESCRIBING";

/// Writes the file to compile in place of the unit's source, if the unit has instances.
pub fn file(unit: &Unit, workspace: &Workspace) -> Result<Option<PathBuf>> {
    if unit.options.instantiate.is_empty() {
        return Ok(None);
    }
    let mut text = String::new();
    for (name, instance) in &unit.options.instantiate {
        let line = format!("#line 1 \"instantiate.{name}\"");
        let marker = format!("void* {INSTANCE_MARKER}{name}");
        // Neither marker reaches the binary: nvcc drops an unused function, and clang a host's variable.
        if unit.backend == Backend::Cuda {
            writeln!(text, "{line}").ok();
            writeln!(text, "extern \"C\" __device__ {marker}() {{ return (void*)({instance}); }}")
                .ok();
        } else {
            writeln!(text, "#ifdef {DESCRIBING}\n__attribute__((device))\n#endif").ok();
            writeln!(text, "{line}\n{marker} = (void*)({instance});").ok();
        }
    }
    defines::write(&text, workspace).map(Some)
}
