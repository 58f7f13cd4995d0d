//! Asks nvcc for the types of a module's kernels and variables, and has it confirm their layouts.

use super::super::tool_run::ToolRun;
use super::super::{front_end, variables};
use super::{FrontEnd, empty_bodies, with_host_files};
use crate::backend::shared::flags;
use crate::error::Result;
use crate::inspect::declarations::cudafe::{self, DeviceCode};
use crate::inspect::declarations::{Declarations, Language, OffsetChecks, Questions};
use crate::model::ErrorCode;

/// The debug information is to have the variables that no kernel uses any longer, too.
const WITH_UNUSED: &[&str] = &["-G", "-Xcicc", "--no_remove_unneeded_entities"];

/// nvcc's options for debug information and optimisation, and whether each takes a value.
const OPTIMISATION: [(&str, bool); 8] = [
    ("-G", false),
    ("--device-debug", false),
    ("-lineinfo", false),
    ("--generate-line-info", false),
    ("-dopt", true),
    ("--dopt", true),
    ("-Ofc", true),
    ("--Ofast-compile", true),
];

impl FrontEnd<'_> {
    /// The kernels and variables of `code`, which is this module's, with their types.
    pub(super) fn types(&self, code: &DeviceCode) -> Result<Declarations> {
        let text = empty_bodies::without_grid_constants(self.text);
        // Nearly all of a compile is spent on the kernels' bodies, and their types seldom need them.
        match self.types_from(&empty_bodies::of(&text), WITH_UNUSED, code) {
            Ok(Described { declarations, is_same_module: true }) => return Ok(declarations),
            Err(error) if error.code() != ErrorCode::CompileFailed => return Err(error),
            _ => self.worker.log.remark("types are read from the kernels with their bodies"),
        }
        Ok(self.types_from(&text, &["-G"], code)?.declarations)
    }

    fn types_from(&self, text: &str, debug: &[&str], code: &DeviceCode) -> Result<Described> {
        let device = self.toolkit.device_attribute(self.worker.context());
        let mut questions = Questions::new(Language::Cuda { device });
        code.ask_first(&mut questions);
        let mut is_same_module = true;
        let mut declarations = questions.settle(|asked| {
            let cicc = with_host_files(self.compiler("types", &[text, asked].concat(), debug)?);
            let ptx = self.run_aside(&cicc)?;
            let described = cudafe::read(&self.read(&cicc.outputs[0], "gpu")?, &|_| false);
            is_same_module = code.agrees_with(&described);
            code.typed(&described, &ptx).map_err(|why| self.worker.bad_output(why))
        })?;
        if let Some(checks) = OffsetChecks::of(&declarations, &questions) {
            let cicc = self.compiler("offsets", &[text, &checks.text].concat(), &[])?;
            let ptx = self.run_aside(&cicc);
            let ptx = ptx.map_err(|error| error.note("this run checks layouts, for `bindings`"))?;
            checks.judge(&ptx, &mut declarations);
        }
        Ok(Described { declarations, is_same_module })
    }

    /// Compiles `text` to PTX with the user's flags, except that `level` decides on optimisation.
    fn compiler(&self, name: &str, text: &str, level: &[&str]) -> Result<ToolRun> {
        let file = self.worker.scratch.write(&format!("{name}.cup"), text.as_bytes())?;
        let usual = front_end::translation(self.arguments, &file);
        let mut nvcc = self.toolkit.nvcc();
        for variable in [variables::PREPEND_FLAGS, variables::APPEND_FLAGS] {
            if let Some(value) = self.worker.context().env.text(&variable) {
                let words: Vec<_> = flags::raw_words(&value).collect();
                nvcc = nvcc.env(&variable.name, without_optimisation(&words).join(" "));
            }
        }
        let own: Vec<_> = self.arguments.unit.options.flags.iter().map(String::as_str).collect();
        let command = nvcc
            .arg(format!("-arch={}", self.arguments.architecture))
            .args(without_optimisation(&own))
            .args(level)
            .args(["-ptx", "-w", "--keep-device-functions", "-Xptxas", "--version"])
            .arg(&file)
            .arg("-o")
            .arg(&usual.outputs[0]);
        Ok(ToolRun { stage: "declarations", command, ..usual })
    }

    /// The PTX that `cicc` makes. A question that it refuses is no news for the user.
    fn run_aside(&self, cicc: &ToolRun) -> Result<String> {
        let (ran, record) = self.worker.log.capture(|| self.run(cicc));
        ran?;
        self.worker.log.append(record);
        self.read(&cicc.outputs[0], "ptx")
    }
}

struct Described {
    declarations: Declarations,
    /// A body can instantiate a kernel or a variable, or change what a template later makes.
    is_same_module: bool,
}

fn without_optimisation<'a>(mut flags: &[&'a str]) -> Vec<&'a str> {
    let is_level = |value: &str| value.starts_with("-O") && !value.contains(',');
    let mut kept = Vec::new();
    while let [flag, rest @ ..] = flags {
        flags = rest;
        let (name, attached) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (*flag, None),
        };
        let value = attached.or(rest.first().copied());
        let takes_value = match OPTIMISATION.iter().find(|(option, _)| *option == name) {
            Some((_, takes_value)) => *takes_value,
            None if name == "-Xcicc" && value.is_some_and(is_level) => true,
            None => {
                kept.push(*flag);
                continue;
            }
        };
        if takes_value && attached.is_none() {
            flags = rest.get(1..).unwrap_or_default();
        }
    }
    kept
}

#[test]
fn the_flags_that_choose_a_level_of_optimisation_go_with_their_values() {
    let flags =
        "-G -std=c++20 -dopt on -Ofc=max -Xcicc -O2 -Xcicc=-O1 -Xcicc --x -Xptxas -O3 -dopt";
    let flags: Vec<_> = flags.split(' ').collect();
    assert_eq!(without_optimisation(&flags).join(" "), "-std=c++20 -Xcicc --x -Xptxas -O3");
}
