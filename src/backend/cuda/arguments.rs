//! One module's settings, as nvcc's arguments.

use std::path::PathBuf;

use super::Toolkit;
use super::dry_run::DryRun;
use super::user_flags::UserFlags;
use crate::backend::shared::{defines, flags, instances};
use crate::config::{Context, Workspace};
use crate::error::{Error, Result};
use crate::exec::{Command, Digest, Worker};
use crate::model::{CudaTarget, ErrorCode};
use crate::plan::{Kind, Unit, names};

pub(super) const CCBIN: &[&str] = &["-ccbin", "--compiler-bindir"];
pub(super) const TARGET_FOLDER: &[&str] = &["--target-directory", "-target-dir"];
const DEBUG_FLAGS: &[&str] = &["-G", "--device-debug"];
const LINE_FLAGS: &[&str] = &["-lineinfo", "--generate-line-info"];

pub(super) struct Arguments<'a> {
    pub(super) unit: &'a Unit,
    /// The machine-code form of the target: `sm_90`.
    pub(super) architecture: CudaTarget,
    pub(super) flags: UserFlags,
    source: PathBuf,
    /// The user asked for line or debug information, so the shipped binary keeps it.
    pub(super) keeps_lines: bool,
    /// The user asked for debug information, for the device or for the host.
    pub(super) is_debug: bool,
    /// A single nvcc command equivalent to all our steps, for the user to reproduce a failure.
    plain: Command,
    /// nvcc with the architecture and the user's flags, which all steps share.
    base: Command,
    preprocessor_flags: Vec<String>,
    has_seed: bool,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        toolkit: &Toolkit,
        unit: &'a Unit,
        architecture: CudaTarget,
        context: &Context,
    ) -> Result<Self> {
        let source = context.workspace.argument(&unit.source);
        // nvcc passes its arguments to a shell, which would interpret these characters.
        let paths = [&source, &context.workspace.out_dir].into_iter().chain(&unit.options.include);
        if let Some(path) =
            paths.into_iter().find(|path| path.to_string_lossy().contains(['$', '`', '"']))
        {
            let title = format!("nvcc cannot take the path {}", path.display());
            return Err(Error::new(ErrorCode::BadSource, title)
                .help("rename it, without `$`, `\"` and backticks"));
        }

        let flags = UserFlags::new(user_flags(unit), context);
        flags.check()?;
        let keeps_lines = flags::find(&flags.all, &[DEBUG_FLAGS, LINE_FLAGS].concat()).is_some();
        let is_debug = flags::find(&flags.all, DEBUG_FLAGS).is_some()
            || flags.all.iter().flat_map(|it| it.split(['=', ','])).any(is_host_debug_flag);

        let nvcc = toolkit.nvcc().arg(format!("-arch={architecture}"));
        let base = nvcc.args(user_flags(unit));
        let (plain, has_seed) = (Command::default(), toolkit.has_seed);
        let instances = instances::file(unit, &context.workspace)?;
        let first_source = instances.as_ref().map(|_| &source);
        let preprocessor_flags = preprocessor_flags(unit, first_source, &context.workspace)?;
        let source = instances.unwrap_or(source);
        let mut arguments = Self {
            unit,
            architecture,
            flags,
            source,
            keeps_lines,
            is_debug,
            plain,
            base,
            preprocessor_flags,
            has_seed,
        };
        let plain = match unit.kind {
            Kind::Prebuilt(_) => arguments.phase("-cubin").arg(&arguments.source),
            _ => arguments.on_source("-cubin"),
        };
        arguments.plain = plain.arg("-o").arg(context.workspace.out_dir.join("repeated.cubin"));
        Ok(arguments)
    }

    /// nvcc in `phase`, for a file that an earlier step made.
    pub(super) fn phase(&self, phase: &str) -> Command {
        self.base.clone().arg(phase).repeat_as(&self.plain)
    }

    /// nvcc in `phase`, on the user's source.
    pub(super) fn on_source(&self, phase: &str) -> Command {
        self.phase(phase).args(&self.preprocessor_flags).args(["-x", "cu"]).arg(&self.source)
    }

    /// How nvcc would preprocess the source.
    pub(super) fn preprocessing(&self, toolkit: &Toolkit, worker: &Worker<'_>) -> Result<DryRun> {
        let nvcc = self.flags.on(toolkit.nvcc()).arg(format!("-arch={}", self.architecture));
        let nvcc = nvcc.arg("-E").args(&self.preprocessor_flags).args(["-x", "cu"]);
        DryRun::of(&nvcc.arg(&self.source), worker)
    }

    /// `nvcc -c` on the user's source, for all the targets that `gencode` lists.
    pub(super) fn for_host(
        &self,
        toolkit: &Toolkit,
        gencode: &[String],
        context: &Context,
    ) -> Result<Command> {
        let flags = &self.flags;
        let mut nvcc = toolkit.for_target(&context.platform, &flags.all)?.args(gencode);
        if let Some(level) = self.unit.host.optimisation
            && !flags.optimise_host_code()
        {
            let is_msvc = context.platform.target.is_msvc();
            nvcc =
                nvcc.args(["-Xcompiler", if is_msvc { level.msvc_flag() } else { level.flag() }]);
        }
        let nvcc = flags.on(nvcc);
        let nvcc = nvcc.args(super::fatbin::compression_flags(toolkit, self.unit)?);
        let nvcc = nvcc.args(self.seed()).arg("-c").args(&self.preprocessor_flags);
        Ok(nvcc.args(["-x", "cu"]).arg(&self.source))
    }

    /// The symbols of anonymous namespaces and `static` functions hold a hash of the file's full
    /// path. For reproducible symbols, the front end gets this name instead of the path.
    pub(super) fn stable_name(&self) -> String {
        format!("{}.cu", names::words(&self.identity()))
    }

    /// A device link makes a global symbol of each module's id, so that must differ between crates.
    fn identity(&self) -> String {
        if self.flags.is_relocatable() && self.unit.kind == Kind::Linked {
            format!("{} {}", self.unit.host.scope, self.unit.name)
        } else {
            self.unit.name.clone()
        }
    }

    /// Without `-frandom-seed`, the symbols of anonymous namespaces and `static` functions may also
    /// hold the compiler's process id. nvcc silently ignores a seed of more than 32 bits.
    pub(super) fn seed(&self) -> Option<String> {
        let seed = Digest::of_bytes(self.identity().as_bytes());
        self.has_seed.then(|| format!("-frandom-seed=0x{seed:.7}"))
    }

    /// The arguments' part of a step's cache key. The input file and the tools are keyed
    /// separately.
    pub(super) fn key(&self) -> ArgumentsKey<'a> {
        ArgumentsKey { architecture: self.architecture, flags: user_flags(self.unit).collect() }
    }
}

#[derive(Hash)]
pub(super) struct ArgumentsKey<'a> {
    architecture: CudaTarget,
    flags: Vec<&'a str>,
}

/// nvcc's own, or the host compiler's after `-Xcompiler`.
fn is_host_debug_flag(flag: &str) -> bool {
    matches!(flag, "-g" | "--debug" | "-g1" | "-g2" | "-g3")
        || flag.starts_with("-ggdb")
        || flag.starts_with("-gdwarf")
}

fn user_flags(unit: &Unit) -> impl Iterator<Item = &str> {
    unit.options.flags.iter().map(String::as_str).chain(unit.wants_rdc().then_some("-rdc=true"))
}

/// Whether the unit's device code may call into other files, and so needs a device link.
pub(super) fn is_relocatable(unit: &Unit, context: &Context) -> bool {
    UserFlags::new(user_flags(unit), context).is_relocatable()
}

/// The unit's flags that choose the host compiler and the toolkit's target directory.
pub(super) fn host_flags(unit: &Unit) -> Vec<String> {
    let all = &unit.options.flags;
    let with_value = [CCBIN, TARGET_FOLDER].into_iter().flat_map(|spellings| {
        flags::values(all, spellings)
            .into_iter()
            .map(move |value| format!("{}={value}", spellings[0]))
    });
    let leave = flags::find(all, &["-allow-unsupported-compiler", "--allow-unsupported-compiler"]);
    with_value.chain(leave.map(str::to_owned)).collect()
}

/// The unit's include folders and defines, and last a source to include before the one that is compiled.
fn preprocessor_flags(
    unit: &Unit,
    first_source: Option<&PathBuf>,
    workspace: &Workspace,
) -> Result<Vec<String>> {
    // nvcc splits a value at each comma that is not escaped.
    let escaped = |text: &str| text.replace(',', "\\,");
    let path = |flag, path: &PathBuf| format!("{flag}{}", escaped(&path.to_string_lossy()));
    let includes =
        unit.options.include.iter().map(|folder| {
            path(if unit.is_system_folder(folder) { "-isystem=" } else { "-I" }, folder)
        });
    let early = defines::early(unit).map(|(name, value)| format!("-D{name}={}", escaped(value)));
    let late = defines::late(unit, workspace)?;
    let late = late.iter().chain(first_source).map(|file| path("--pre-include=", file));
    Ok(includes.chain(early).chain(late).collect())
}
