//! What differs between the backends that use clang, and the arguments that follow from it.

use kernelsmith_backend::c::{defines, flags};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Workspace;
use kernelsmith_model::Result;

const TARGET_FLAGS: &[&str] = &["--offload-arch", "--amdgpu-target", "--cuda-gpu-arch", "-mcpu"];
/// These choose a phase, or have files written.
#[rustfmt::skip]
const PHASE_FLAGS: &[&str] = &[
    "-o", "--output", "-c", "--compile", "-S", "--assemble", "-E", "--preprocess",
    "-x", "--language", "-emit-llvm", "-fsyntax-only", "--genco", "-###",
    "-M", "--dependencies", "-MM", "--user-dependencies",
    "-MD", "--write-dependencies", "-MMD", "--write-user-dependencies", "-MF", "-MJ",
    "-save-temps", "--save-temps",
];

/// How one backend's use of clang differs from the others'.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// The language, as `-x` takes it.
    pub language: &'static str,
    /// The runtime's header, if it has templates that a short macro name would break.
    pub runtime_header: Option<&'static str>,
    /// Flags that choose targets, beyond clang's own.
    pub target_flags: &'static [&'static str],
    /// sccache takes the language.
    pub can_be_launched: bool,
}

impl Dialect {
    pub const fn of(language: &'static str) -> Self {
        Self { language, runtime_header: None, target_flags: &[], can_be_launched: false }
    }

    /// Refuses flags that conflict with ours, rather than drop them or let them win silently.
    pub fn check_flags(self, user_flags: &[String]) -> Result<()> {
        let mut target_flags = TARGET_FLAGS.to_vec();
        target_flags.extend_from_slice(self.target_flags);
        flags::refuse(user_flags, "clang", &target_flags, PHASE_FLAGS)
    }

    /// The arguments that define the unit's macros.
    pub(crate) fn macros(self, unit: &Unit, workspace: &Workspace) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        let Some(runtime_header) = self.runtime_header else {
            for (name, value) in &unit.options.defines {
                arguments.push(format!("-D{name}={value}"));
            }
            return Ok(arguments);
        };
        for &(name, value) in &defines::early(unit) {
            arguments.push(format!("-D{name}={value}"));
        }
        if let Some(late) = defines::late(unit, workspace)? {
            for &word in &["-include", runtime_header, "-include", &late.to_string_lossy()] {
                arguments.push(word.to_owned());
            }
        }
        Ok(arguments)
    }
}
