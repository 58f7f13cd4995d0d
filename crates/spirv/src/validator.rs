//! spirv-val for modules that need no tools to build: naga's, and precompiled ones.

use std::path::PathBuf;

use kernelsmith_backend::{Probe, installation, messages};
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{CompilerWarning, Digest, Error, ErrorCode, Result, Target};

use crate::words::{VERSION_1_4, Words};

/// With no `validator_flags`, the devices' features are unknown, and a module may need any of these.
const ANY_DEVICE: [&str; 3] =
    ["--scalar-block-layout", "--workgroup-scalar-block-layout", "--allow-localsizeid"];

/// What the verdict on a module depends on, beside the module and its unit.
#[derive(Hash)]
struct ValidatorKey {
    program: Option<Digest>,
    is_dependency: bool,
}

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
        let program = self.program.as_deref().map(installation::identity_of);
        Digest::of(&ValidatorKey { program, is_dependency: self.is_dependency })
    }

    /// Returns the validator's warnings.
    pub fn check(
        &self,
        bytes: &[u8],
        target: &Target,
        unit: &Unit,
        worker: &Worker<'_>,
    ) -> Result<Vec<CompilerWarning>> {
        if self.is_dependency || unit.options.validate == Some(false) {
            return Ok(Vec::new());
        }
        let Some(program) = &self.program else {
            if unit.options.validate.is_none() {
                return Ok(Vec::new());
            }
            let title =
                format!("cannot find spirv-val, which `validate = true` needs for {}", unit.origin);
            let help = "install spirv-tools, or leave `validate` out to validate only where it is installed";
            return Err(Error::new(ErrorCode::CompilerNotFound, title).help(help));
        };
        let mut command = Command::new(program);
        if let Target::Vulkan(minor) = target {
            command = command.arg("--target-env").arg(environment(*minor, bytes));
        }
        command = match &*unit.options.validator_flags {
            [] => command.args(ANY_DEVICE),
            flags => command.args(flags),
        };
        let file = worker.scratch.write("checked.spv", bytes)?;
        let output = worker.try_run(&command.arg(file))?;
        if output.succeeded() {
            return Ok(messages::warnings(&output.text));
        }
        let title = format!("spirv-val refuses {} for {target}", unit.origin);
        Err(Error::new(ErrorCode::BadOutput, title)
            .output(output.text)
            .help("if your drivers take it, `validate = false` embeds it unchecked"))
    }
}

/// spirv-val's name for Vulkan 1.`minor`, as `module` uses it.
fn environment(minor: u8, module: &[u8]) -> String {
    // VK_KHR_spirv_1_4.
    if minor == 1 && Words::from_bytes(module).is_ok_and(|words| words.version() == VERSION_1_4) {
        return "vulkan1.1spv1.4".to_owned();
    }
    // Vulkan 1.4 takes the SPIR-V of 1.3, and older validators know only that name.
    Target::Vulkan(3.min(minor)).to_string()
}
