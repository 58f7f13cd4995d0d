//! The commands by which nvcc would make an object, sorted by what they are for.

use std::path::{Path, PathBuf};

use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{CudaTarget, Result};

use crate::dry_run::DryRun;
use crate::nvcc::Nvcc;
use crate::object_cicc::MAKES_ID;
use crate::planned::{PlannedCommand, Tool};
use crate::targets::{gencode, shipped_ptx};
use crate::toolkit::Toolkit;

pub(super) const HOST_CODE: &str = "--gen_c_file_name";

pub(super) struct ObjectPlan<'a> {
    toolkit: &'a Toolkit,
    run: DryRun,
    /// A single command that the user can repeat them all with.
    plain: Command,
    /// Holds the files of all commands.
    pub(super) folder: &'a Path,
    pub(super) object: PathBuf,
    pub(super) stages: Stages,
}

#[derive(Debug, PartialEq)]
pub(super) struct Stages {
    /// Those that come before the host's front end, such as its preprocessor.
    pub(super) preparation: Vec<PlannedCommand>,
    pub(super) host_front_end: PlannedCommand,
    /// For each architecture, its preprocessor, cicc and ptxas.
    device: Vec<PlannedCommand>,
    /// fatbinary, and those that combine its result with the host's code.
    pub(super) completion: Vec<PlannedCommand>,
}

/// The commands for one architecture.
pub(super) struct DeviceCommands<'a> {
    pub(super) preprocessor: &'a PlannedCommand,
    pub(super) cicc: &'a PlannedCommand,
    /// Where later commands look for its PTX and its machine code.
    pub(super) ptx: PathBuf,
    pub(super) cubins: Vec<PathBuf>,
}

impl<'a> ObjectPlan<'a> {
    /// The object has machine code for each target, and the PTX that an embedded module would ship.
    pub(super) fn ask(
        nvcc: &Nvcc<'a>,
        targets: &[CudaTarget],
        worker: &'a Worker<'_>,
    ) -> Result<Self> {
        let context = worker.context();
        let mut wanted = Vec::new();
        for &target in targets {
            if !target.ptx_only {
                wanted.push(target);
            }
        }
        wanted.append(&mut shipped_ptx(nvcc.unit, targets));
        let command = nvcc.for_host(&gencode(&wanted), context)?;
        let plain = command.clone().arg("-o").arg(context.workspace.out_dir.join("repeated.o"));

        let folder = worker.scratch.folder()?;
        let object = folder.join("module.o");
        let question = command.args(["--keep", "--keep-dir"]).arg(folder).arg("-o").arg(&object);
        let mut run = DryRun::of(&question.repeat_as(&plain), worker)?;
        run.respell(&folder.to_string_lossy());
        let mut commands = std::mem::take(&mut run.commands);
        let name = nvcc.stable_name();
        for command in &mut commands {
            command.rename_source(&name);
        }
        let Some(stages) = Stages::of(commands) else {
            return Err(worker.bad_output(UNEXPECTED));
        };
        Ok(Self { toolkit: nvcc.toolkit, run, plain, folder, object, stages })
    }

    pub(super) fn command(&self, planned: &PlannedCommand) -> Command {
        self.toolkit.replay(&self.run, planned).repeat_as(&self.plain)
    }
}

pub(super) const UNEXPECTED: &str = "nvcc --dryrun lists commands that kernelsmith does not expect";

impl Stages {
    fn of(mut commands: Vec<PlannedCommand>) -> Option<Self> {
        let position = |commands: &[PlannedCommand], tool: Tool| {
            commands.iter().position(|command| command.tool == tool)
        };
        // nvcc 11 has the first architecture's cicc make the module id, which all the others wait for.
        // Later versions run the host's front end first for that, with its preprocessor.
        let cicc = position(&commands, Tool::Cicc)?;
        let host_front_end = position(&commands, Tool::HostFrontEnd)?;
        if cicc < host_front_end {
            commands[cicc].arguments.retain(|word| word != MAKES_ID);
            commands[host_front_end].add_flag(MAKES_ID);
            for _ in 0..2 {
                let command = commands.remove(host_front_end);
                commands.insert(0, command);
            }
        }

        let mut completion = commands.split_off(position(&commands, Tool::Fatbinary)?);
        completion.retain(|command| command.tool != Tool::Cleanup);
        let device = commands.split_off(position(&commands, Tool::HostFrontEnd)? + 1);
        let host_front_end = commands.pop()?;
        let is_known = |command: &PlannedCommand| {
            matches!(command.tool, Tool::Preprocessor | Tool::Cicc | Tool::Ptxas)
        };
        let stages = Self { preparation: commands, host_front_end, device, completion };
        stages.device.iter().all(is_known).then_some(stages)
    }

    pub(super) fn for_architecture(&self, architecture: CudaTarget) -> Option<DeviceCommands<'_>> {
        let name = architecture.ptx().to_string();
        let is_its_cicc = |command: &PlannedCommand| {
            command.tool == Tool::Cicc && command.value("-arch") == Some(&name)
        };
        let at = self.device.iter().position(is_its_cicc)?;
        let cicc = &self.device[at];
        let ptx = cicc.product()?;
        // For a target that is only PTX, nvcc lists a ptxas that checks it and writes nothing.
        let mut cubins = Vec::new();
        for command in &self.device {
            if command.tool == Tool::Ptxas
                && command.names(&ptx)
                && let Some(cubin) = command.product()
            {
                cubins.push(cubin);
            }
        }
        Some(DeviceCommands { preprocessor: &self.device[at.checked_sub(1)?], cicc, ptx, cubins })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plan_of_nvcc_11_has_the_stages_of_later_ones() {
        let stages = |lines: &str| {
            Stages::of(DryRun::read(&lines.replace("; ", "\n#$ "), false).commands).unwrap()
        };
        assert_eq!(
            stages(
                "; gcc -E d; cicc --gen_module_id_file; fatbinary; gcc -E h; cudafe++ h; gcc -c"
            ),
            stages(
                "; gcc -E h; cudafe++ --gen_module_id_file h; gcc -E d; cicc; fatbinary; gcc -c"
            ),
        );
    }
}
