//! The host's side of a linked source: its front end, and its compile to an object.

use std::fs;
use std::path::PathBuf;

use kernelsmith_backend::Reads;
use kernelsmith_backend::c::{depfile, flags};
use kernelsmith_config::plan::HostLanguage;
use kernelsmith_exec::Worker;
use kernelsmith_host::{HostCompile, HostFamily, Preprocessor};
use kernelsmith_inspect::preprocessed;
use kernelsmith_model::{Result, text};

use super::plan::{HOST_CODE, ObjectPlan, UNEXPECTED};
use crate::advice;
use crate::nvcc::Nvcc;
use crate::object_cicc::{MODULE_ID, STUB};
use crate::planned::{PlannedCommand, Tool};
use crate::tool_run::{Caller, ToolRun};

pub(super) const EMBEDDED_FATBIN: &str = "--embedded-fatbin";

/// The files that the assembler read, if those are known.
pub(super) type Assembled = Option<Vec<PathBuf>>;

#[derive(Clone, Copy)]
pub(super) struct HostCode<'a> {
    pub(super) plan: &'a ObjectPlan<'a>,
    pub(super) nvcc: &'a Nvcc<'a>,
    pub(super) worker: &'a Worker<'a>,
}

impl<'a> HostCode<'a> {
    /// Runs the host's front end, and returns what its preprocessor read.
    pub(super) fn prepare(self) -> Result<Reads> {
        let Self { plan, nvcc, worker } = self;
        let mut reads = Reads::of_files(Vec::new());
        for planned in &plan.stages.preparation {
            let command = plan.command(planned);
            if planned.tool == Tool::Preprocessor {
                let file = self.expected(planned.product())?;
                reads.add(
                    nvcc.toolkit.preprocess(&Preprocessor::direct(command, file), worker)?.reads,
                );
            } else {
                worker.run(&command).map_err(|error| advice::add(error, &worker.context().env))?;
            }
        }

        let front_end = &plan.stages.host_front_end;
        let mut outputs = vec![self.source()?];
        if let Some(module_id) = front_end.file(MODULE_ID) {
            outputs.push(module_id);
        }
        let command = plan.command(front_end).at_stage("cudafe++");
        let mut run = ToolRun::new(command, Caller::ToolItself, outputs);
        run.source = front_end.arguments.last().map(PathBuf::from);
        run.run(nvcc, worker)?;
        Ok(reads)
    }

    /// The id that the front end has made.
    pub(super) fn module_id(self) -> Result<String> {
        let file = self.expected(self.plan.stages.host_front_end.file(MODULE_ID))?;
        Ok(self.worker.text_product(&file)?.trim().to_owned())
    }

    /// Runs the commands that make the object, once the device code is in place.
    pub(super) fn complete(self) -> Result<Assembled> {
        let Self { plan, nvcc, worker } = self;
        let mut assembled = None;
        for planned in &plan.stages.completion {
            if planned.tool == Tool::HostCompiler && nvcc.toolkit.host_family != HostFamily::Other {
                assembled = self.compile(planned)?;
            } else {
                worker.run(&plan.command(planned))?;
            }
        }
        Ok(assembled)
    }

    /// Runs GCC or clang as `planned`.
    pub(super) fn compile(self, planned: &PlannedCommand) -> Result<Assembled> {
        let read_nothing = |read: &Assembled| read.as_ref().is_some_and(Vec::is_empty);
        self.worker.steps().confirming(|| self.run_compiler(planned), read_nothing)
    }

    fn run_compiler(self, planned: &PlannedCommand) -> Result<Assembled> {
        let Self { plan, nvcc, worker } = self;
        let is_gcc = nvcc.toolkit.host_family == HostFamily::Gcc;
        let source = self.source()?;
        let may_read_more = may_include_in_assembly(&text::lossy(worker.product(&source)?));

        let mut planned = planned.clone();
        if is_gcc {
            // A cluster is sent preprocessed code, of which GCC makes other bytes unless it always is.
            planned.add_flag("-no-integrated-cpp");
        }
        let command = plan.command(&planned).at_stage("host compiler");
        let mut run =
            ToolRun::new(command, Caller::ToolItself, vec![self.expected(planned.product())?]);
        // The source includes the stub, which includes the fatbin.
        let fatbin =
            plan.stages.completion.iter().find_map(|command| command.file(EMBEDDED_FATBIN));
        run.inputs = vec![source, self.stub()?, self.expected(fatbin)?];
        run.tuning.must_be_direct = may_read_more;
        let list = plan.folder.join("assembler.d");
        // One from an earlier run would stand for this one's, if that is cached.
        fs::remove_file(&list).ok();
        if is_gcc {
            for &word in &["-Xassembler", "--MD", "-Xassembler", &list.to_string_lossy()] {
                run.tuning.direct.push(word.to_owned());
            }
        }
        run.run(nvcc, worker)?;

        if !list.exists() {
            // GCC's result is only cached if its assembler read nothing.
            let is_known = is_gcc || !may_read_more;
            return Ok(if is_known { Some(Vec::new()) } else { None });
        }
        // The list also has the compiler's temporary files, and every name after a `.file`.
        let root = &worker.context().workspace.root;
        let mut read = depfile::read(&list, worker)?;
        read.retain(|file| !file.starts_with(plan.folder) && root.join(file).is_file());
        Ok(Some(read))
    }

    /// The host compiler's command, for asking it about the source's functions.
    pub(super) fn for_questions(self) -> Result<HostCompile<'a>> {
        let completion = &self.plan.stages.completion;
        let compiler = completion.iter().rfind(|command| command.tool == Tool::HostCompiler);
        let mut planned = self.expected(compiler)?.clone();
        planned.arguments = flags::without_options(&planned.arguments, &["-o"]);
        Ok(HostCompile {
            family: self.nvcc.toolkit.host_family,
            command: self.plan.command(&planned),
            language: HostLanguage::Cpp,
            source: self.source()?,
            preprocessed: self.source()?,
            worker: self.worker,
        })
    }

    /// What the front end writes for the host compiler.
    fn source(self) -> Result<PathBuf> {
        self.expected(self.plan.stages.host_front_end.file(HOST_CODE))
    }

    /// The definitions of the kernels' launchers, which the source includes.
    pub(super) fn stub(self) -> Result<PathBuf> {
        let name = self.expected(self.plan.stages.host_front_end.value(STUB))?;
        Ok(self.plan.folder.join(name))
    }

    fn expected<T>(self, part_of_plan: Option<T>) -> Result<T> {
        part_of_plan.ok_or_else(|| self.worker.bad_output(UNEXPECTED))
    }
}

/// Whether a string literal of `code` may have the assembler read a file.
fn may_include_in_assembly(code: &str) -> bool {
    let includes = |literal: &str| literal.contains("incbin") || literal.contains(".include");
    for piece in code.split('"') {
        if !piece.contains('\n') && includes(piece) {
            return true;
        }
    }
    for literal in preprocessed::raw_strings(code) {
        if includes(literal) {
            return true;
        }
    }
    false
}
