//! All the flags that nvcc gets from the user: by the settings, by variables and by options files.

use super::dry_run::DryRun;
use super::variables;
use crate::backend::shared::flags;
use crate::config::{Context, Origin, Variable};
use crate::error::{Error, Result};
use crate::exec::{Command, Worker};
use crate::model::ErrorCode;

const TARGET_FLAGS: &str = "-arch --gpu-architecture -code --gpu-code -gencode --generate-code";
/// These choose a phase, or have files written.
const PHASE_FLAGS: &str = "-o --output-file -odir --output-directory -x --x \
    -c --compile -dc --device-c -dw --device-w -dlink --device-link -link --link -lib --lib -run --run \
    -E --preprocess -cuda --cuda -ptx --ptx -cubin --cubin -fatbin --fatbin \
    -optix-ir --optix-ir -ltoir --ltoir -dryrun --dryrun -clean --clean-targets \
    -fdevice-syntax-only --fdevice-syntax-only -keep --keep -keep-dir --keep-dir -save-temps --save-temps \
    -M --generate-dependencies -MM --generate-nonsystem-dependencies \
    -MD --generate-dependencies-with-compile -MMD --generate-nonsystem-dependencies-with-compile \
    -MF --dependency-output";
const DEVICE_LTO_FLAGS: &[&str] = &["-dlto", "--dlink-time-opt", "-lto", "--lto"];
const THREAD_FLAGS: &[&str] = &["-t", "--threads"];

pub(super) struct UserFlags {
    /// In the order in which nvcc sees them. For looking at, and not for passing on.
    pub(super) all: Vec<String>,
    own: Vec<String>,
    /// `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS`, with their values.
    variables: [(Variable, String); 2],
}

impl UserFlags {
    pub(super) fn new(own: impl IntoIterator<Item = impl ToString>, context: &Context) -> Self {
        let own: Vec<_> = own.into_iter().map(|flag| flag.to_string()).collect();
        let variables = [variables::PREPEND_FLAGS, variables::APPEND_FLAGS]
            .map(|variable| (variable.clone(), context.env.text(&variable).unwrap_or_default()));
        let all =
            [flags::split(&variables[0].1), own.clone(), flags::split(&variables[1].1)].concat();
        Self { all: flags::with_response_files(&all, &context.workspace.root), own, variables }
    }

    /// Refuses flags that conflict with ours, and names the variable that one came from.
    pub(super) fn check(&self) -> Result<()> {
        for (variable, value) in &self.variables {
            let note = format!("set by {}", Origin::Variable(variable.clone()));
            check(&flags::split(value)).map_err(|error| error.note(note))?;
        }
        check(&self.all)
    }

    /// For an error of nvcc that had no source to compile, and so may be about a flag.
    pub(super) fn blame_variables(&self, error: Error) -> Error {
        let set = self.variables.iter().filter(|(_, value)| !value.is_empty());
        set.fold(error, |error, (variable, _)| {
            error.help(format!(
                "{variable} is set, and nvcc adds it to every command; a flag for the host compiler needs `-Xcompiler` before it"
            ))
        })
    }

    /// Whether the device code may call into other files, and so must be linked.
    pub(super) fn is_relocatable(&self) -> bool {
        flags::values(&self.all, &["-rdc", "--relocatable-device-code"]).last() == Some(&"true")
    }

    /// Whether the flags choose the host code's optimisation, through nvcc or directly.
    pub(super) fn optimise_host_code(&self) -> bool {
        let for_host = flags::values(&self.all, &["-Xcompiler", "--compiler-options"]);
        let mut for_host = for_host.iter().flat_map(|list| list.split([',', ' ']));
        let others = ["-Xptxas", "--ptxas-options", "-Xcicc", "-Xnvlink", "-Xlinker"];
        let own = flags::without_options(&self.all, &others);
        !flags::values(&own, &["-O", "--optimize"]).is_empty()
            || for_host.any(|flag| flag.starts_with("-O") || flag.starts_with("/O"))
    }

    /// `nvcc` with these flags, less any that ask for threads. With threads, a dry run lists its
    /// commands in another order, and before 13.0 it fails. nvcc splits the variables itself.
    pub(super) fn on(&self, nvcc: Command) -> Command {
        let nvcc = self.variables.iter().filter(|(_, value)| !value.is_empty()).fold(
            nvcc,
            |nvcc, (variable, value)| {
                let words: Vec<_> = flags::raw_words(value).map(String::from).collect();
                nvcc.secret_env(&variable.name, flags::without(&words, THREAD_FLAGS).join(" "))
            },
        );
        nvcc.args(flags::without(&self.own, THREAD_FLAGS))
    }

    /// Asks `nvcc` which commands it would run for these flags and `arguments`.
    pub(super) fn dry_run(
        &self,
        nvcc: Command,
        arguments: &[&str],
        worker: &Worker<'_>,
    ) -> Result<DryRun> {
        DryRun::of(&self.on(nvcc).args(arguments), worker)
    }
}

fn check(user_flags: &[String]) -> Result<()> {
    if let Some(flag) = flags::find(user_flags, DEVICE_LTO_FLAGS) {
        let title = format!(
            "`{flag}` asks for link-time optimisation (LTO) of device code, which kernelsmith cannot measure"
        );
        return Err(Error::new(ErrorCode::InvalidConfig, title)
            .help("remove the flag; with `link = true` and `rdc = true`, device code links across files without it"));
    }
    let list = |flags: &'static str| flags.split_whitespace().collect::<Vec<_>>();
    flags::refuse(user_flags, "nvcc", &list(TARGET_FLAGS), &list(PHASE_FLAGS))
}
