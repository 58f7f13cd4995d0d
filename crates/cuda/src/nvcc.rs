//! nvcc, set up for one module and one architecture.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::{defines, instances};
use kernelsmith_config::plan::{Kind, Unit, names};
use kernelsmith_context::{Context, Workspace};
use kernelsmith_exec::{Aliases, Command, Worker};
use kernelsmith_model::{CudaFeatures, CudaTarget, Digest, Error, ErrorCode, Result};

use crate::dry_run::DryRun;
use crate::planned::Tool;
use crate::toolkit::Toolkit;
use crate::user_flags::{self, UserFlags};

pub(crate) struct Nvcc<'a> {
    pub toolkit: &'a Toolkit,
    pub unit: &'a Unit,
    /// The machine-code form of the target: `sm_90`.
    pub architecture: CudaTarget,
    pub flags: UserFlags,
    /// The user asked for line or debug information, so the shipped binary keeps it.
    pub keeps_lines: bool,
    /// The user asked for debug information, for the device or for the host.
    pub is_debug: bool,
    /// The include folders and defines, and last the file to compile.
    source_arguments: Vec<String>,
    /// With the architecture and the user's flags, which all steps share.
    base: Command,
    /// A single command equivalent to all our steps, for the user to reproduce a failure.
    plain: Command,
}

/// The settings' part of a step's cache key. The input file and the tools are keyed separately.
#[derive(Hash)]
pub(crate) struct FlagsKey<'a> {
    architecture: CudaTarget,
    flags: &'a [String],
}

impl<'a> Nvcc<'a> {
    pub(crate) fn new(
        toolkit: &'a Toolkit,
        unit: &'a Unit,
        architecture: CudaTarget,
        context: &Context,
    ) -> Result<Self> {
        let workspace = &context.workspace;
        let source = workspace.argument(&unit.source);
        check_path(&source)?;
        check_path(&workspace.out_dir)?;
        for folder in &unit.options.include {
            check_path(folder)?;
        }
        let flags = UserFlags::of_unit(unit, context);
        flags.check()?;

        let base = toolkit.nvcc().arg(format!("-arch={architecture}")).args(&flags.own);
        let source_arguments = source_arguments(unit, &source, workspace)?;
        let plain = match unit.kind {
            Kind::Prebuilt(_) => base.clone().arg("-cubin").arg(&source),
            _ => base.clone().arg("-cubin").args(&source_arguments),
        };
        Ok(Self {
            toolkit,
            unit,
            architecture,
            keeps_lines: flags.keep_lines(),
            is_debug: flags.ask_for_debug_information(),
            flags,
            source_arguments,
            base,
            plain: plain.arg("-o").arg(workspace.out_dir.join("repeated.cubin")),
        })
    }

    /// nvcc in `phase`, for a file that an earlier step made.
    pub(crate) fn phase(&self, phase: &str) -> Command {
        self.base.clone().arg(phase).repeat_as(&self.plain)
    }

    /// nvcc in `phase`, on the user's source.
    pub(crate) fn on_source(&self, phase: &str) -> Command {
        self.phase(phase).args(&self.source_arguments)
    }

    /// nvcc with the architecture, and those of the user's flags that choose no level of optimisation.
    pub(crate) fn at_no_level(&self) -> Command {
        let nvcc = self.toolkit.nvcc().arg(format!("-arch={}", self.architecture));
        self.flags.add_to(nvcc, user_flags::without_optimisation)
    }

    /// How nvcc would preprocess the source.
    pub(crate) fn preprocessing(&self, worker: &Worker<'_>) -> Result<DryRun> {
        self.dry_run("-E", worker)
    }

    /// The macros that tell `sm_90a` from `sm_90`. nvcc defines them when it compiles, and not for `-E`.
    pub(crate) fn feature_macros(&self, worker: &Worker<'_>) -> Result<Vec<String>> {
        if self.architecture.features == CudaFeatures::Portable {
            return Ok(Vec::new());
        }
        let run = self.dry_run("-ptx", worker)?;
        let Some(preprocessor) = run.command(Tool::Preprocessor) else {
            return Err(worker.bad_output("its dry run has no preprocessor"));
        };
        let mut macros = preprocessor.arguments.clone();
        macros.retain(|word| word.starts_with("-D__CUDA_ARCH"));
        Ok(macros)
    }

    fn dry_run(&self, phase: &str, worker: &Worker<'_>) -> Result<DryRun> {
        let nvcc = self.flags.add_to(self.toolkit.nvcc(), user_flags::without_threads);
        let nvcc = nvcc.arg(format!("-arch={}", self.architecture)).arg(phase);
        DryRun::of(&nvcc.args(&self.source_arguments), worker)
    }

    /// `nvcc -c` on the user's source, for all the targets that `gencode` lists.
    pub(crate) fn for_host(&self, gencode: &[String], context: &Context) -> Result<Command> {
        let platform = &context.platform;
        let mut nvcc = self.toolkit.for_target(platform, &self.flags.all)?.args(gencode);
        if let Some(level) = self.unit.host.optimisation
            && !self.flags.optimise_host_code()
        {
            let flag = if platform.target.is_msvc() { level.msvc_flag() } else { level.flag() };
            nvcc = nvcc.args(["-Xcompiler", flag]);
        }
        Ok(self
            .flags
            .add_to(nvcc, user_flags::without_threads)
            .args(self.toolkit.compression_flags(self.unit.options.compression)?)
            .args(self.seed())
            .arg("-c")
            .args(&self.source_arguments))
    }

    /// The symbols of anonymous namespaces and `static` functions hold a hash of the file's full
    /// path. For reproducible symbols, the front end gets this name instead of the path.
    pub(crate) fn stable_name(&self) -> String {
        format!("{}.cu", names::words(&self.identity()))
    }

    /// Without `-frandom-seed`, those symbols may also hold the compiler's process id. nvcc silently
    /// ignores a seed of more than 32 bits.
    pub(crate) fn seed(&self) -> Option<String> {
        let seed = Digest::of_bytes(self.identity().as_bytes());
        self.toolkit.has_seed.then(|| format!("-frandom-seed=0x{seed:.7}"))
    }

    /// A device link makes a global symbol of each module's id, so that must differ between crates.
    fn identity(&self) -> String {
        if self.flags.is_relocatable() && self.unit.kind == Kind::Linked {
            format!("{} {}", self.unit.host.scope, self.unit.name)
        } else {
            self.unit.name.clone()
        }
    }

    /// The names under which the tools see the folders of headers. A debugger needs the real ones.
    pub(crate) fn aliases(&self, workspace: &Workspace) -> Aliases {
        if self.is_debug {
            return Aliases::default();
        }
        self.toolkit.installation.aliases(self.unit, workspace)
    }

    /// Whether the unit needs its declarations, whatever its kernels turn out to be.
    pub(crate) fn needs_declarations(&self) -> bool {
        self.has_interface() || !self.unit.options.instantiate.is_empty()
    }

    /// Rust cannot launch a linked source's kernels, so only its host functions are bound.
    pub(crate) fn has_interface(&self) -> bool {
        self.unit.options.has_bindings() && self.unit.kind == Kind::Embedded
    }

    pub(crate) fn key(&self) -> FlagsKey<'_> {
        FlagsKey { architecture: self.architecture, flags: &self.flags.own }
    }
}

/// nvcc passes its arguments to a shell, which would interpret some characters.
fn check_path(path: &Path) -> Result<()> {
    if !path.to_string_lossy().contains(['$', '`', '"']) {
        return Ok(());
    }
    let title = format!("nvcc cannot take the path {}", path.display());
    Err(Error::new(ErrorCode::BadSource, title).help("rename it, without `$`, `\"` and backticks"))
}

fn source_arguments(unit: &Unit, source: &Path, workspace: &Workspace) -> Result<Vec<String>> {
    // nvcc splits a value at each comma that is not escaped.
    let escaped = |text: &str| text.replace(',', "\\,");
    let with_path = |flag: &str, path: &Path| format!("{flag}{}", escaped(&path.to_string_lossy()));

    let mut arguments = Vec::new();
    for folder in &unit.options.include {
        let flag = if unit.is_system_folder(folder) { "-isystem=" } else { "-I" };
        arguments.push(with_path(flag, folder));
    }
    for (name, value) in defines::early(unit) {
        arguments.push(format!("-D{name}={}", escaped(value)));
    }
    if let Some(header) = defines::late(unit, workspace)? {
        arguments.push(with_path("--pre-include=", &header));
    }
    let mut main_file = PathBuf::from(source);
    if let Some(instances) = instances::file(unit, workspace)? {
        arguments.push(with_path("--pre-include=", source));
        main_file = instances;
    }
    arguments.push("-x".to_owned());
    arguments.push("cu".to_owned());
    arguments.push(main_file.to_string_lossy().into_owned());
    Ok(arguments)
}
