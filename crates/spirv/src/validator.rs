//! spirv-val for modules that need no tools to build: naga's, and precompiled ones.

use std::path::PathBuf;

use kernelsmith_backend::{Probe, installation, messages};
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{CompilerWarning, Digest, Error, ErrorCode, Result, Target};

/// With no `validator_flags`, the devices' features are unknown, and a module may need any of these.
const ANY_DEVICE: [&str; 3] =
    ["--scalar-block-layout", "--workgroup-scalar-block-layout", "--allow-localsizeid"];

/// spirv-val, if it is installed.
pub struct OptionalValidator {
    program: Option<PathBuf>,
    /// A library's users may have no spirv-val, or one that is older than the library's modules.
    is_dependency: bool,
}

impl OptionalValidator {
    /// Searches `sdk`, and then `PATH`.
    pub fn find(probe: &Probe<'_>, sdk: &[PathBuf]) -> Self {
        let program = probe.program_in("spirv-val", sdk);
        let program = program.or_else(|| probe.program("spirv-val"));
        Self { program, is_dependency: probe.context.workspace.is_dependency() }
    }

    /// For the key of a result that [`check`](Self::check) has passed.
    pub fn identity(&self) -> Digest {
        Digest::of(&(self.program.as_deref().map(installation::identity_of), self.is_dependency))
    }

    /// Returns the validator's warnings.
    pub fn check(
        &self,
        bytes: &[u8],
        target: &Target,
        unit: &Unit,
        worker: &Worker<'_>,
    ) -> Result<Vec<CompilerWarning>> {
        let program = match (&self.program, unit.options.validate) {
            _ if self.is_dependency => return Ok(Vec::new()),
            (Some(program), Some(true) | None) => program,
            (None, Some(true)) => {
                let title = format!(
                    "cannot find spirv-val, which `validate = true` needs for {}",
                    unit.origin
                );
                return Err(Error::new(ErrorCode::CompilerNotFound, title)
                    .help("install spirv-tools, or leave `validate` out to validate only where it is installed"));
            }
            _ => return Ok(Vec::new()),
        };
        let mut command = Command::new(program);
        if let Target::Vulkan(minor) = target {
            // Vulkan 1.4 takes the SPIR-V of 1.3, and older validators know only that name.
            command = command.arg("--target-env").arg(Target::Vulkan(3.min(*minor)).to_string());
        }
        command = match &*unit.options.validator_flags {
            [] => command.args(ANY_DEVICE),
            flags => command.args(flags),
        };
        let output = worker.try_run(&command.arg(worker.scratch.write("checked.spv", bytes)?))?;
        if output.succeeded() {
            return Ok(messages::warnings(&output.text));
        }
        let title = format!("spirv-val refuses {} for {target}", unit.origin);
        Err(Error::new(ErrorCode::BadOutput, title)
            .output(output.text)
            .help("if your drivers take it, `validate = false` embeds it unchecked"))
    }
}
