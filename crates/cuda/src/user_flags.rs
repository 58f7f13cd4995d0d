//! All the flags that nvcc gets from the user: by the settings, by variables and by options files.

use kernelsmith_backend::c::flags;
use kernelsmith_config::Origin;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Context, Variable};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Error, ErrorCode, Result};

use crate::dry_run::DryRun;
use crate::{architecture_flags, variables};

/// These choose a phase, or have files written.
#[rustfmt::skip]
const PHASE_FLAGS: &[&str] = &[
    "-o", "--output-file", "-odir", "--output-directory", "-x", "--x",
    "-c", "--compile", "-dc", "--device-c", "-dw", "--device-w", "-dlink", "--device-link",
    "-link", "--link", "-lib", "--lib", "-run", "--run",
    "-E", "--preprocess", "-cuda", "--cuda", "-ptx", "--ptx", "-cubin", "--cubin",
    "-fatbin", "--fatbin", "-optix-ir", "--optix-ir", "-ltoir", "--ltoir",
    "-dryrun", "--dryrun", "-clean", "--clean-targets",
    "-fdevice-syntax-only", "--fdevice-syntax-only",
    "-keep", "--keep", "-keep-dir", "--keep-dir", "-save-temps", "--save-temps",
    "-M", "--generate-dependencies", "-MM", "--generate-nonsystem-dependencies",
    "-MD", "--generate-dependencies-with-compile",
    "-MMD", "--generate-nonsystem-dependencies-with-compile",
    "-MF", "--dependency-output",
];
const DEVICE_LTO_FLAGS: &[&str] = &["-dlto", "--dlink-time-opt", "-lto", "--lto"];
const THREAD_FLAGS: &[&str] = &["-t", "--threads"];
const DEBUG_FLAGS: &[&str] = &["-G", "--device-debug"];
const LINE_FLAGS: &[&str] = &["-lineinfo", "--generate-line-info"];
pub(crate) const CCBIN: &[&str] = &["-ccbin", "--compiler-bindir"];
pub(crate) const TARGET_FOLDER: &[&str] = &["--target-directory", "-target-dir"];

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

pub(crate) struct UserFlags {
    /// In the order in which nvcc sees them. For looking at, and not for passing on.
    pub all: Vec<String>,
    /// Those of the settings.
    pub own: Vec<String>,
    /// `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS` with their values, if they are set.
    variables: Vec<(Variable, String)>,
    /// Those of `variables` that have lost architectures.
    pub without_architectures: Vec<(Variable, String)>,
}

impl UserFlags {
    pub(crate) fn new(own: &[String], context: &Context) -> Self {
        let mut variables = Vec::new();
        let mut without_architectures = Vec::new();
        let mut flags_of = |variable: Variable| {
            let Some(mut value) = context.env.text(&variable) else { return Vec::new() };
            if let Some(rest) = architecture_flags::without(&value) {
                without_architectures.push((variable.clone(), rest.clone()));
                value = rest;
            }
            let flags = flags::split(&value);
            variables.push((variable, value));
            flags
        };
        let mut all = flags_of(variables::PREPEND_FLAGS);
        all.extend_from_slice(own);
        all.append(&mut flags_of(variables::APPEND_FLAGS));
        let all = flags::with_response_files(&all, &context.workspace.root);
        Self { all, own: own.to_vec(), variables, without_architectures }
    }

    /// With the flag that the setting `rdc` stands for.
    pub(crate) fn of_unit(unit: &Unit, context: &Context) -> Self {
        let mut own = unit.options.flags.clone();
        if unit.wants_rdc() {
            own.push("-rdc=true".to_owned());
        }
        Self::new(&own, context)
    }

    /// Refuses flags that conflict with ours, and names the variable that one came from.
    pub(crate) fn check(&self) -> Result<()> {
        for (variable, value) in &self.variables {
            let note = format!("set by {}", Origin::Variable(variable.clone()));
            check(&flags::split(value)).map_err(|error| error.note(note))?;
        }
        check(&self.all)
    }

    /// For an error of nvcc that had no source to compile, and so may be about a flag.
    pub(crate) fn blame_variables(&self, mut error: Error) -> Error {
        for (variable, _) in &self.variables {
            error = error.help(format!(
                "{variable} is set, and nvcc adds it to every command; a flag for the host compiler needs `-Xcompiler` before it"
            ));
        }
        error
    }

    /// Whether the binary is to have line information, alone or with debug information.
    pub(crate) fn keep_lines(&self) -> bool {
        flags::find(&self.all, DEBUG_FLAGS).is_some()
            || flags::find(&self.all, LINE_FLAGS).is_some()
    }

    /// For the device or for the host, whose flag may come after `-Xcompiler`.
    pub(crate) fn ask_for_debug_information(&self) -> bool {
        let is_for_host = |flag: &str| {
            matches!(flag, "-g" | "--debug" | "-g1" | "-g2" | "-g3")
                || flag.starts_with("-ggdb")
                || flag.starts_with("-gdwarf")
        };
        flags::find(&self.all, DEBUG_FLAGS).is_some()
            || self.all.iter().any(|flag| flag.split(['=', ',']).any(is_for_host))
    }

    /// Whether the device code may call into other files, and so must be linked.
    pub(crate) fn is_relocatable(&self) -> bool {
        flags::values(&self.all, &["-rdc", "--relocatable-device-code"]).last() == Some(&"true")
    }

    /// Whether the flags choose the host code's optimisation, through nvcc or directly.
    pub(crate) fn optimise_host_code(&self) -> bool {
        for list in flags::values(&self.all, &["-Xcompiler", "--compiler-options"]) {
            for flag in list.split([',', ' ']) {
                if flag.starts_with("-O") || flag.starts_with("/O") {
                    return true;
                }
            }
        }
        let for_other_tools = ["-Xptxas", "--ptxas-options", "-Xcicc", "-Xnvlink", "-Xlinker"];
        let own = flags::without_options(&self.all, &for_other_tools);
        !flags::values(&own, &["-O", "--optimize"]).is_empty()
    }

    /// `nvcc` with the flags that `select` leaves, of the settings and of the variables.
    pub(crate) fn add_to(
        &self,
        mut nvcc: Command,
        select: fn(&[String]) -> Vec<String>,
    ) -> Command {
        for (variable, value) in &self.variables {
            // nvcc splits the value itself, so its quotes stay.
            let words = flags::raw_words(value);
            nvcc = nvcc.secret_env(&variable.name, select(&words).join(" "));
        }
        nvcc.args(select(&self.own))
    }

    /// Asks `nvcc` which commands it would run for these flags and `arguments`.
    pub(crate) fn dry_run(
        &self,
        nvcc: Command,
        arguments: &[&str],
        worker: &Worker<'_>,
    ) -> Result<DryRun> {
        DryRun::of(&self.add_to(nvcc, without_threads).args(arguments), worker)
    }
}

/// The unit's flags that choose the host compiler and the toolkit's target directory.
pub(crate) fn choosing_the_host(unit: &Unit) -> Vec<String> {
    const UNSUPPORTED: &[&str] = &["-allow-unsupported-compiler", "--allow-unsupported-compiler"];
    let all = &unit.options.flags;
    let mut chosen = Vec::new();
    for spellings in &[CCBIN, TARGET_FOLDER] {
        for value in flags::values(all, spellings) {
            chosen.push(format!("{}={value}", spellings[0]));
        }
    }
    if let Some(flag) = flags::find(all, UNSUPPORTED) {
        chosen.push(flag.to_owned());
    }
    chosen
}

/// The options that the flags of `units` have for nvlink, each once.
pub(crate) fn for_device_link(units: &[&Unit]) -> Vec<String> {
    let mut options = Vec::new();
    for unit in units {
        for value in flags::values(&unit.options.flags, &["-Xnvlink", "--nvlink-options"]) {
            let option = format!("-Xnvlink={value}");
            if !options.contains(&option) {
                options.push(option);
            }
        }
    }
    options
}

/// With threads, a dry run lists its commands in another order, and before 13.0 it fails.
pub(crate) fn without_threads(user_flags: &[String]) -> Vec<String> {
    flags::without(user_flags, THREAD_FLAGS)
}

pub(crate) fn without_optimisation(user_flags: &[String]) -> Vec<String> {
    let is_level = |value: &str| value.starts_with("-O") && !value.contains(',');
    let mut kept = Vec::new();
    let mut rest = user_flags.iter();
    while let Some(flag) = rest.next() {
        let (name, attached) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (flag.as_str(), None),
        };
        let value = attached.or(rest.as_slice().first().map(String::as_str));
        let takes_value = match OPTIMISATION.iter().find(|(option, _)| *option == name) {
            Some((_, takes_value)) => *takes_value,
            None if name == "-Xcicc" && value.is_some_and(is_level) => true,
            None => {
                kept.push(flag.clone());
                continue;
            }
        };
        if takes_value && attached.is_none() {
            rest.next();
        }
    }
    kept
}

fn check(user_flags: &[String]) -> Result<()> {
    if let Some(flag) = flags::find(user_flags, DEVICE_LTO_FLAGS) {
        let title = format!(
            "`{flag}` asks for link-time optimisation (LTO) of device code, which kernelsmith cannot measure"
        );
        return Err(Error::new(ErrorCode::InvalidConfig, title)
            .help("remove the flag; with `link = true` and `rdc = true`, device code links across files without it"));
    }
    flags::refuse(user_flags, "nvcc", &architecture_flags::all(), PHASE_FLAGS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_that_choose_a_level_of_optimisation_go_with_their_values() {
        let flags = flags::split(
            "-G -std=c++20 -dopt on -Ofc=max -Xcicc -O2 -Xcicc=-O1 -Xcicc --x -Xptxas -O3 -dopt",
        );
        assert_eq!(without_optimisation(&flags).join(" "), "-std=c++20 -Xcicc --x -Xptxas -O3");
    }
}
