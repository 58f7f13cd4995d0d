//! Asks nvcc for the types of a module's kernels and variables, and has it confirm their layouts.

use kernelsmith_declarations::cudafe::{self, DeviceCode};
use kernelsmith_declarations::{Declarations, Language, OffsetChecks, Questions};
use kernelsmith_exec::Worker;
use kernelsmith_model::{ErrorCode, Result};

use super::empty_bodies;
use crate::cicc::{Cicc, Translation};
use crate::nvcc::Nvcc;

/// The debug information is to have the variables that no kernel uses any longer, too.
const WITH_UNUSED: &[&str] = &["-G", "-Xcicc", "--no_remove_unneeded_entities"];

/// The kernels and variables of `code`, with their types. `text` is the same module, preprocessed.
pub(super) fn of(
    code: &DeviceCode,
    text: &str,
    nvcc: &Nvcc<'_>,
    worker: &Worker<'_>,
) -> Result<Declarations> {
    let inquiry = Inquiry { code, nvcc, worker };
    let text = empty_bodies::without_grid_constants(text);
    // Nearly all of a compile is spent on the kernels' bodies, and their types seldom need them.
    match inquiry.ask(&empty_bodies::of(&text), WITH_UNUSED) {
        Ok(Described { declarations, is_same_module: true }) => return Ok(declarations),
        Err(error) if error.code() != ErrorCode::CompileFailed => return Err(error),
        _ => worker.log.remark("types are read from the kernels with their bodies"),
    }
    Ok(inquiry.ask(&text, &["-G"])?.declarations)
}

struct Inquiry<'a> {
    code: &'a DeviceCode,
    nvcc: &'a Nvcc<'a>,
    worker: &'a Worker<'a>,
}

struct Described {
    declarations: Declarations,
    /// A body can instantiate a kernel or a variable, or change what a template later makes.
    is_same_module: bool,
}

impl Inquiry<'_> {
    fn ask(&self, text: &str, debug_flags: &[&str]) -> Result<Described> {
        let Self { code, nvcc, worker } = *self;
        let device = nvcc.toolkit.device_attribute(worker.context());
        let mut questions = Questions::new(Language::Cuda { device });
        code.ask_first(&mut questions);
        let mut is_same_module = true;
        let mut declarations = questions.settle(|asked| {
            let cicc = self.compiler("types.cup", &format!("{text}{asked}"), debug_flags)?;
            let answer = self.run(&cicc.with_device_code())?;
            let described = cudafe::read(&answer.device_code, &|_| false);
            is_same_module = code.agrees_with(&described);
            code.typed(&described, &answer.ptx).map_err(|why| worker.bad_output(why))
        })?;
        if let Some(checks) = OffsetChecks::of(&declarations, &questions) {
            let cicc = self.compiler("offsets.cup", &format!("{text}{}", checks.text), &[])?;
            let answer = self.run(&cicc);
            let answer =
                answer.map_err(|error| error.note("this run checks layouts, for `bindings`"))?;
            checks.judge(&answer.ptx, &mut declarations);
        }
        Ok(Described { declarations, is_same_module })
    }

    /// Compiles `text` to PTX with the user's flags, except that `level` decides on optimisation.
    fn compiler(&self, name: &str, text: &str, level: &[&str]) -> Result<Cicc> {
        let file = self.worker.scratch.write(name, text.as_bytes())?;
        let command = self.nvcc.at_no_level().args(level);
        let mut cicc =
            Cicc::with_command(command.args(["-ptx", "-w", "--keep-device-functions"]), &file);
        cicc.command = cicc.command.at_stage("declarations");
        Ok(cicc)
    }

    /// A question that the compiler refuses is no news for the user, so only a success is logged.
    fn run(&self, cicc: &Cicc) -> Result<Translation> {
        let (answer, record) = self.worker.log.capture(|| cicc.run(self.nvcc, self.worker));
        if answer.is_ok() {
            self.worker.log.append(record);
        }
        answer
    }
}
