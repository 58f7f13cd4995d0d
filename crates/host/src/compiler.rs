//! Compiles the C and C++ files that have `host = true`.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::flags;
use kernelsmith_backend::{
    Artifact, Compiled, Installation, Job, Probe, Shape, Toolchain, messages,
};
use kernelsmith_config::TargetList;
use kernelsmith_config::plan::{HostLanguage, Unit};
use kernelsmith_context::Workspace;
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{Format, Image, Interface, Result, SortedSet, Target};

use crate::choice::{self, Choice};
use crate::{HostCompile, HostDescription, HostFamily, Preprocessor, describe};

/// These choose a phase, or have files written.
#[rustfmt::skip]
const PHASE_FLAGS: &[&str] =
    &["-o", "-c", "-S", "-E", "-x", "-M", "-MM", "-MD", "-MMD", "-MF", "-save-temps"];

/// The images of a module that has only host code.
pub fn shapes() -> Vec<Shape> {
    vec![(Target::All, Format::Object)]
}

pub struct HostCompiler {
    installation: Installation,
    choice: Choice,
    language: HostLanguage,
    /// They make the headers of the GPU's runtime usable.
    runtime_flags: Vec<String>,
}

impl HostCompiler {
    /// The GPU's runtime has its headers in `folders`, and they need these `macros`.
    pub fn find(
        language: HostLanguage,
        folders: &[PathBuf],
        macros: &[&str],
        probe: &Probe<'_>,
    ) -> Result<Option<Box<dyn Toolchain>>> {
        let choice = choice::choose(language, probe)?;
        let mut runtime_flags = Vec::new();
        for folder in folders {
            // Naming the system's folder again would break the `#include_next` of C++'s headers.
            if folder != Path::new("/usr/include") {
                runtime_flags.push(choice.include_flag(folder, true));
            }
        }
        for name in macros {
            runtime_flags.push(format!("-D{name}"));
        }

        let mut description = HostDescription::default();
        if choice.family != HostFamily::Other {
            let mut arguments = choice.variable_flags.clone();
            for word in ["-E", "-x", name_of(language)] {
                arguments.push(word.to_owned());
            }
            description = describe(choice.command.clone(), &arguments, "", probe)?;
        }
        let mut programs = vec![choice.command.program.clone()];
        programs.extend_from_slice(description.program.as_slice());
        let words = choice.command.words();
        let installation = Installation {
            name: choice.command.name(),
            details: format!(
                "{words:?} {:?} {runtime_flags:?} {}",
                choice.variable_flags, description.details
            ),
            programs,
            search_path: description.search_path,
            include_dirs: folders.to_vec(),
            ..Installation::default()
        };
        Ok(Some(Box::new(Self { installation, choice, language, runtime_flags })))
    }

    /// The compiler with the settings of `unit`. It lacks a phase and its files.
    fn command(&self, unit: &Unit, workspace: &Workspace) -> Result<Command> {
        let Choice { command, variable_flags, is_msvc, .. } = &self.choice;
        let options = &unit.options;
        flags::refuse(&options.flags, &self.installation.name, &[], PHASE_FLAGS)?;
        let mut command = command.clone();
        if let Some(level) = unit.host.optimisation {
            command = command.arg(if *is_msvc { level.msvc_flag() } else { level.flag() });
        }
        if !is_msvc && Workspace::is_generated(&unit.source) {
            // `__FILE__` must not say where the crate was built.
            command =
                command.arg(format!("-fmacro-prefix-map={}=OUT_DIR", workspace.out_dir.display()));
        }
        for folder in &options.include {
            command = command.arg(self.choice.include_flag(folder, unit.is_system_folder(folder)));
        }
        for (name, value) in &options.defines {
            command = command.arg(format!("-D{name}={value}"));
        }
        command = command.args(&self.runtime_flags).args(&options.flags).args(variable_flags);
        Ok(if *is_msvc { command } else { command.args(["-x", name_of(self.language)]) })
    }

    fn interface(
        &self,
        command: Command,
        source: &Path,
        preprocessed: PathBuf,
        worker: &Worker<'_>,
    ) -> Result<Interface> {
        let questions = worker.scratch.write("questions.txt", b"\n")?;
        let compile = HostCompile {
            family: self.choice.family,
            language: self.language,
            command: command.arg("-include").arg(source).arg("-c").arg(&questions),
            source: questions,
            preprocessed,
            worker,
        };
        compile.interface(&SortedSet::new())
    }
}

impl Choice {
    fn include_flag(&self, folder: &Path, is_system: bool) -> String {
        let flag = if is_system && !self.is_msvc { "-isystem" } else { "-I" };
        format!("{flag}{}", folder.display())
    }
}

/// As `-x` takes it.
fn name_of(language: HostLanguage) -> &'static str {
    match language {
        HostLanguage::C => "c",
        HostLanguage::Cpp => "c++",
    }
}

impl Toolchain for HostCompiler {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    /// The backend's own toolchain chooses the targets, which decide whether a file is built at all.
    fn targets(&self, _: Option<&TargetList>, _: &Probe<'_>) -> Result<Vec<Target>> {
        Ok(vec![Target::All])
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let workspace = &worker.context().workspace;
        let command = self.command(job.unit, workspace)?;
        let source = workspace.argument(&job.unit.source);
        let compile_to = |object: &Path| {
            let command = command.clone().arg("-c").arg(&source);
            if self.choice.is_msvc {
                command.arg(format!("-Fo{}", object.display()))
            } else {
                command.arg("-o").arg(object)
            }
        };
        let repeated = compile_to(&workspace.out_dir.join("repeated.o"));

        let preprocessed = worker.scratch.path("module.ii")?;
        let preprocess = command.clone().args(["-E", "-w"]).arg(&source).stdout_to(&preprocessed);
        let preprocessor =
            Preprocessor::direct(preprocess.repeat_as(&repeated), preprocessed.clone());
        let text = preprocessor.run(self.choice.family, &self.installation, worker)?;
        worker.log.dump(|| Ok(Stage::whole("ii", text.bytes.clone())))?;

        let object = worker.scratch.path("module.o")?;
        let compile = compile_to(&object).repeat_as(&repeated).at_stage("host compiler");
        let printed = worker.run(&compile)?.text;
        let image = Image::repackaging(Target::All, Format::Object, []);
        let mut compiled = Compiled {
            artifacts: vec![Artifact { image, bytes: worker.product(&object)?.into() }],
            warnings: messages::warnings(&printed),
            reads: text.reads,
            ..Compiled::default()
        };
        compiled.reads.names_checkout =
            command.words().iter().any(|flag| flag.starts_with("-g") && flag != "-g0");
        if job.unit.options.has_bindings() {
            compiled.interface = Some(self.interface(command, &source, preprocessed, worker)?);
        }
        Ok(compiled)
    }

    fn for_clangd(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<Command>> {
        self.command(job.unit, &worker.context().workspace).map(Some)
    }
}
