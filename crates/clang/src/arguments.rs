//! One module's settings, as clang's arguments.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use kernelsmith_backend::c::search_path::{self, SearchPath};
use kernelsmith_backend::c::{defines, depfile, flags, instances};
use kernelsmith_backend::{Reads, messages};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Workspace;
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{CompilerWarning, Result};

use crate::reuse::KnownInputs;

const TARGET_FLAGS: &[&str] = &["--offload-arch", "--amdgpu-target", "--cuda-gpu-arch", "-mcpu"];
/// These choose a phase, or have files written.
const PHASE_FLAGS: &str = "-o --output -c --compile -S --assemble -E --preprocess -x --language \
    -emit-llvm -fsyntax-only --genco -### -M --dependencies -MM --user-dependencies \
    -MD --write-dependencies -MMD --write-user-dependencies -MF -MJ -save-temps --save-temps";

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
        let phases: Vec<_> = PHASE_FLAGS.split_whitespace().collect();
        flags::refuse(user_flags, "clang", &[TARGET_FLAGS, self.target_flags].concat(), &phases)
    }
}

fn macros(unit: &Unit, dialect: Dialect, workspace: &Workspace) -> Result<Vec<String>> {
    let define = |(name, value)| format!("-D{name}={value}");
    let Some(templates) = dialect.runtime_header else {
        return Ok(unit.options.defines.iter().map(define).collect());
    };
    let late = defines::late(unit, workspace)?.map(|file| file.display().to_string());
    let late = late.iter().flat_map(|file| ["-include", templates, "-include", file]);
    Ok(defines::early(unit).map(define).chain(late.map(str::to_owned)).collect())
}

/// Whether `flags` turn debug information on.
pub fn asks_for_lines<'a>(flags: impl Iterator<Item = &'a str>) -> bool {
    let debug = flags.filter(|flag| flag.starts_with("-g") && !flag.starts_with("-gno-"));
    debug.last().is_some_and(|flag| flag != "-g0")
}

/// The compiler command for one module and target, lacking only a phase and an output.
pub struct Invocation<'a> {
    pub command: Command,
    pub unit: &'a Unit,
    pub source: PathBuf,
    /// The user asked for debug information, which records the build folder.
    pub keeps_lines: bool,
    pub worker: &'a Worker<'a>,
    /// A prefix for the extension of each dumped stage, where a job has several targets.
    pub label: String,
    /// The files that the flags of [`make`](Self::make) have the compiler write besides its output.
    pub byproducts: Vec<PathBuf>,
    pub dialect: Dialect,
    /// Set while [`reusing`](Self::reusing).
    pub(crate) known_inputs: RefCell<Option<KnownInputs>>,
}

/// The output file, messages and dependencies of one run of the compiler.
pub struct CompilerOutput {
    pub bytes: Vec<u8>,
    pub printed: String,
    pub warnings: Vec<CompilerWarning>,
    pub reads: Reads,
}

impl<'a> Invocation<'a> {
    /// `compiler` has our own flags. The user's flags follow, and so override them.
    pub fn new(
        compiler: Command,
        dialect: Dialect,
        unit: &'a Unit,
        worker: &'a Worker<'a>,
    ) -> Result<Self> {
        let options = &unit.options;
        let workspace = &worker.context().workspace;
        dialect.check_flags(&options.flags)?;
        // `__FILE__` must not say where the crate was built.
        let is_generated = Workspace::is_generated(&unit.source)
            || options.include.iter().any(|folder| folder.starts_with(&workspace.out_dir));
        let anonymous = is_generated
            .then(|| format!("-fmacro-prefix-map={}=OUT_DIR", workspace.out_dir.display()));
        let source = workspace.argument(&unit.source);
        let instances = instances::file(unit, workspace)?;
        let include = |folder: &PathBuf| {
            format!(
                "{}{}",
                if unit.is_system_folder(folder) { "-isystem" } else { "-I" },
                folder.display()
            )
        };
        let command = compiler
            .args(anonymous)
            .args(options.include.iter().map(include))
            .args(macros(unit, dialect, workspace)?)
            .args(&options.flags)
            // In one word, since hipcc takes any word that ends in `.cu` for an input.
            .args(instances.iter().map(|_| format!("--include={}", source.display())))
            .args(["-x", dialect.language]);
        let keeps_lines = asks_for_lines(
            flags::with_response_files(&options.flags, &workspace.root).iter().map(String::as_str),
        );
        Ok(Self {
            command,
            source: instances.unwrap_or(source),
            unit,
            keeps_lines,
            worker,
            label: String::new(),
            byproducts: Vec::new(),
            dialect,
            known_inputs: RefCell::default(),
        })
    }

    /// The command with all the unit's settings, and without its source.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Runs with `flags` to make the file `name`, and reads the dependency file.
    pub fn make(&self, flags: &[&str], name: &str) -> Result<CompilerOutput> {
        let file = self.worker.scratch.path(name)?;
        let plain = self.command.clone().args(flags);
        let plain = if flags.contains(&"-E") { plain.at_stage("preprocess") } else { plain };
        let repeated = self.worker.context().workspace.out_dir.join(format!("repeated-{name}"));
        let repeated = self.writing(plain.clone(), &repeated);
        if let Some(inputs) = &*self.known_inputs.borrow() {
            let outputs = [file.clone()].into_iter().chain(self.byproducts.clone()).collect();
            let printed = self.run_reusable(inputs, flags, outputs, Some(&repeated));
            let printed = printed.map_err(messages::without_our_remarks)?;
            let warnings = messages::warnings(&printed);
            let reads = inputs.reads.clone();
            return Ok(CompilerOutput {
                bytes: self.worker.product(&file)?,
                printed,
                warnings,
                reads,
            });
        }
        let list = file.with_extension("d");
        // Unlike `-MD`, these flags also work where only the device side is compiled.
        let listing = [
            "-dependency-file".as_ref(),
            list.as_os_str(),
            "-MT".as_ref(),
            "module".as_ref(),
            "-sys-header-deps".as_ref(),
            "-v".as_ref(),
        ];
        let command = plain.args(listing.into_iter().flat_map(|word| ["-Xclang".as_ref(), word]));
        let command = self.writing(command, &file).repeat_as(&repeated);
        let output = self
            .worker
            .run(&command.showing(search_path::without_listing))
            .map_err(messages::without_our_remarks)?
            .text;
        let printed = search_path::without_listing(&output);
        Ok(CompilerOutput {
            bytes: self.worker.product(&file)?,
            warnings: messages::warnings(&printed),
            reads: Reads {
                files: depfile::read(&list, self.worker)?,
                search_path: SearchPath::read(&output).map(SearchPath::into_folders),
                names_checkout: self.keeps_lines,
                ..Reads::default()
            },
            printed,
        })
    }

    /// Runs again with `flags`, for another form of the module. The first run gave the warnings.
    pub fn also(&self, flags: &[&str], name: &str) -> Result<Vec<u8>> {
        let file = self.worker.scratch.path(name)?;
        let flags = [flags, &["-w"]].concat();
        match &*self.known_inputs.borrow() {
            Some(inputs) => drop(self.run_reusable(inputs, &flags, vec![file.clone()], None)?),
            None => drop(self.worker.run(&self.writing(self.command.clone().args(flags), &file))?),
        }
        self.worker.product(&file)
    }

    pub fn dump(&self, stage: impl FnOnce() -> Result<Stage>) -> Result<()> {
        self.worker.log.dump(|| {
            let stage = stage()?;
            Ok(Stage { extension: format!("{}{}", self.label, stage.extension), ..stage })
        })
    }

    pub(crate) fn writing(&self, command: Command, file: &Path) -> Command {
        command.arg(&self.source).arg("-o").arg(file)
    }
}
