//! Runs clang with one module's settings.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use kernelsmith_backend::c::search_path::{self, SearchPath};
use kernelsmith_backend::c::{depfile, flags, instances};
use kernelsmith_backend::{Reads, messages};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Workspace;
use kernelsmith_exec::{Aliases, Command, Launch, Reusable, Stage, Worker};
use kernelsmith_model::{CompilerWarning, Digest, Result};

use crate::dialect::Dialect;

/// Whether `flags` turn debug information on.
pub fn asks_for_lines(flags: &[String]) -> bool {
    let last = flags.iter().rfind(|flag| flag.starts_with("-g") && !flag.starts_with("-gno-"));
    last.is_some_and(|flag| flag != "-g0")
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

/// All that the compiler is about to read.
pub(crate) struct KnownInputs {
    pub digest: Digest,
    pub aliases: Aliases,
    pub supplied_paths: Vec<PathBuf>,
    /// The real folders of the headers that are not the user's.
    pub places: Digest,
    pub reads: Reads,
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
        let source = workspace.argument(&unit.source);
        let instances = instances::file(unit, workspace)?;

        let mut arguments = Vec::new();
        // `__FILE__` must not say where the crate was built.
        if Workspace::is_generated(&unit.source)
            || options.include.iter().any(|folder| folder.starts_with(&workspace.out_dir))
        {
            arguments.push(format!("-fmacro-prefix-map={}=OUT_DIR", workspace.out_dir.display()));
        }
        for folder in &options.include {
            let flag = if unit.is_system_folder(folder) { "-isystem" } else { "-I" };
            arguments.push(format!("{flag}{}", folder.display()));
        }
        arguments.append(&mut dialect.macros(unit, workspace)?);
        arguments.extend_from_slice(&options.flags);
        if instances.is_some() {
            // In one word, since hipcc takes any word that ends in `.cu` for an input.
            arguments.push(format!("--include={}", source.display()));
        }
        let command = compiler.args(&arguments).arg("-x").arg(dialect.language);
        let keeps_lines =
            asks_for_lines(&flags::with_response_files(&options.flags, &workspace.root));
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
        let mut plain = self.command.clone().args(flags);
        if flags.contains(&"-E") {
            plain = plain.at_stage("preprocess");
        }
        let repeated = self.worker.context().workspace.out_dir.join(format!("repeated-{name}"));
        let repeated = self.writing(plain.clone(), &repeated);
        let Some(inputs) = &*self.known_inputs.borrow() else {
            return self.make_and_list_reads(plain, &file, &repeated);
        };
        let mut outputs = vec![file.clone()];
        outputs.extend_from_slice(&self.byproducts);
        let printed = self.run_reusable(inputs, flags, outputs, Some(&repeated));
        let printed = printed.map_err(messages::without_our_remarks)?;
        Ok(CompilerOutput {
            bytes: self.worker.product(&file)?,
            warnings: messages::warnings(&printed),
            reads: inputs.reads.clone(),
            printed,
        })
    }

    /// The user can reproduce a failure with `repeated`.
    fn make_and_list_reads(
        &self,
        mut command: Command,
        file: &Path,
        repeated: &Command,
    ) -> Result<CompilerOutput> {
        let list = file.with_extension("d");
        // Unlike `-MD`, these flags also work where only the device side is compiled.
        command = command.arg("-Xclang").arg("-dependency-file").arg("-Xclang").arg(&list);
        for &word in &["-MT", "module", "-sys-header-deps", "-v"] {
            command = command.arg("-Xclang").arg(word);
        }
        command =
            self.writing(command, file).repeat_as(repeated).showing(search_path::without_listing);
        let output = self.worker.run(&command).map_err(messages::without_our_remarks)?.text;
        let printed = search_path::without_listing(&output);
        Ok(CompilerOutput {
            bytes: self.worker.product(file)?,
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
        let mut flags = flags.to_vec();
        flags.push("-w");
        if let Some(inputs) = &*self.known_inputs.borrow() {
            self.run_reusable(inputs, &flags, vec![file.clone()], None)?;
        } else {
            self.worker.run(&self.with_flags(&flags, &file))?;
        }
        self.worker.product(&file)
    }

    /// Returns what the compiler printed.
    fn run_reusable(
        &self,
        inputs: &KnownInputs,
        flags: &[&str],
        outputs: Vec<PathBuf>,
        repeated: Option<&Command>,
    ) -> Result<String> {
        let mut launch = None;
        if self.dialect.can_be_launched {
            // Assembly names headers by their paths.
            let salt = if flags.contains(&"-S") { inputs.places } else { Digest::default() };
            // sccache caches nothing without `-c`.
            let mut flags = flags.to_vec();
            flags.push("-c");
            launch = Some(Launch::InPlace { command: self.with_flags(&flags, &outputs[0]), salt });
        }
        let mut command = self.with_flags(flags, &outputs[0]);
        if let Some(repeated) = repeated {
            command = command.repeat_as(repeated);
        }
        let reusable = Reusable {
            command,
            user_flags: &self.unit.options.flags,
            supplied_paths: &inputs.supplied_paths,
            inputs: inputs.digest,
            outputs,
            aliases: &inputs.aliases,
            tuning: Vec::new(),
            abridge: None,
        };
        Ok(self.worker.run_reusable(&reusable, || launch)?.text)
    }

    /// The whole command that makes `file` with `flags`.
    fn with_flags(&self, flags: &[&str], file: &Path) -> Command {
        self.writing(self.command.clone().args(flags), file)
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
