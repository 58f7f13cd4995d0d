//! Sources with host code, compiled to objects.
//!
//! `nvcc -c` runs a dozen commands, and the figures are in their intermediate files. So we replay
//! the commands of a dry run. The device commands run in parallel, as any module's cached steps.

mod outline;

use std::path::{Path, PathBuf};

pub(super) use self::outline::outline;
use super::dry_run::{DryRun, renamed, tool_of};
use super::front_end::Phases;
use super::host::HostFamily;
use super::measure::Measured;
use super::preprocess::Preprocessor;
use super::tool_run::{Caller, ToolRun, Tuning};
use super::{Arguments, Toolkit, advice, fatbin, host_functions, messages};
use crate::backend::shared::{depfile, flags};
use crate::backend::{Artifact, Compiled, Reads, Relocatable};
use crate::error::{Error, Result};
use crate::exec::{Blob, Command, Digest, Worker};
use crate::files;
use crate::inspect::preprocessed;
use crate::model::{CudaTarget, Format, Image, Target};
use crate::plan::Unit;

const MODULE_ID: &str = "--module_id_file_name";
const DEVICE_CODE: &str = "--gen_device_file_name";

pub(super) fn compile(
    toolkit: &Toolkit,
    unit: &Unit,
    targets: &[CudaTarget],
    worker: &Worker<'_>,
) -> Result<Compiled> {
    let context = worker.context();
    let mut architectures: Vec<_> = targets.iter().map(|target| target.machine_code()).collect();
    architectures.dedup();
    let each = architectures
        .iter()
        .map(|&architecture| Arguments::new(toolkit, unit, architecture, context));
    let each = Error::gather(each)?;
    let (scratch, object) = (worker.scratch.folder()?, worker.scratch.path("module.o")?);

    let nvcc = each[0].for_host(toolkit, &gencode(unit, targets), context)?;
    let (run, plain) = dry_run(nvcc, &object, worker)?;
    let replay = Replay { toolkit, run: &run, plain: &plain, scratch, name: each[0].stable_name() };
    let (before, device, after) = replay.split(worker)?;

    // A job counts as compiled by its device code alone.
    let mut reads = worker.steps().uncounted(|| replay.prepare(before, &each[0], worker))?;
    let parts =
        worker.each(&each, |_| 0, |worker, arguments| replay.device(device, arguments, worker));
    let parts = Error::gather(parts)?;
    if let Some(assembled) = worker.steps().uncounted(|| replay.finish(after, &each[0], worker))? {
        reads.files.extend(assembled);
        reads.covers_assembler = true;
    }

    let kernels = parts.iter().flat_map(|(measured, _)| &measured.kernels);
    let describe = || {
        host_functions::interface(toolkit.host_family, &replay.host_compile(after), kernels, worker)
    };
    let interface = unit.options.has_bindings().then(describe).transpose()?;

    let (mut artifacts, mut relocatable) = (Vec::new(), Vec::new());
    for (architecture, (measured, device_reads)) in architectures.into_iter().zip(parts) {
        let target =
            if targets.contains(&architecture) { architecture } else { architecture.ptx() };
        let target = Target::Cuda(target);
        if each[0].flags.is_relocatable() {
            let function = |(symbol, cost)| Relocatable { target: target.clone(), symbol, cost };
            relocatable.extend(measured.costs.into_iter().map(function));
        }
        let image = Image::new(target, Format::Object, measured.kernels);
        // One file holds all the targets, so its bytes are kept once.
        let bytes =
            if artifacts.is_empty() { worker.product(&object)?.into() } else { Blob::default() };
        artifacts.push(Artifact { image: Image { unread: measured.unread, ..image }, bytes });
        reads.add(device_reads);
    }
    reads.names_checkout = each[0].keeps_lines || each[0].is_debug;
    Ok(Compiled {
        artifacts,
        warnings: messages::warnings(&worker.log.printed()),
        relocatable,
        interface,
        reads,
        ..Compiled::default()
    })
}

/// The commands by which `nvcc` would make `object`, and a command for the user to repeat them with.
fn dry_run(nvcc: Command, object: &Path, worker: &Worker<'_>) -> Result<(DryRun, Command)> {
    let plain = nvcc.clone().arg("-o").arg(worker.context().workspace.out_dir.join("repeated.o"));
    let nvcc = nvcc.args(["--keep", "--keep-dir"]).arg(worker.scratch.folder()?);
    let mut run = DryRun::of(&nvcc.arg("-o").arg(object).repeat_as(&plain), worker)?;
    run.respell(&worker.scratch.folder()?.to_string_lossy());
    put_host_first(&mut run.commands);
    Ok((run, plain))
}

/// Machine code for each target, and the PTX that a module without host code would ship.
pub(super) fn gencode(unit: &Unit, targets: &[CudaTarget]) -> Vec<String> {
    let machine_code = targets.iter().copied().filter(|target| !target.ptx_only);
    let all = machine_code.chain(fatbin::shipped_ptx(unit, targets.iter().copied()));
    all.map(|target| format!("-gencode=arch={},code={target}", target.ptx())).collect()
}

/// nvcc 11 has the first architecture's cicc generate the module id, which all the others wait for.
/// Later versions run the host front end first for that. This reorders the old plan into the new.
fn put_host_first(commands: &mut [Vec<String>]) {
    const MAKES_ID: &str = "--gen_module_id_file";
    let position = |tool| commands.iter().position(|words| tool_of(words) == tool);
    let (Some(device), Some(host)) = (position("cicc"), position("cudafe++")) else { return };
    if device < host {
        commands[device].retain(|word| word != MAKES_ID);
        commands[host].insert(1, MAKES_ID.to_owned());
        // The host's preprocessor command moves too.
        commands[..=host].rotate_right(2);
    }
}

/// What the translation of a linked source depends on, beyond that of any other.
#[derive(Hash)]
struct CiccKey {
    words: Vec<String>,
    /// From the host's front end.
    module_id: Option<Vec<u8>>,
}

type Commands<'a> = &'a [Vec<String>];

struct Replay<'a> {
    toolkit: &'a Toolkit,
    run: &'a DryRun,
    plain: &'a Command,
    scratch: &'a Path,
    /// Replaces the source's path in the symbols that hold a hash of it.
    name: String,
}

impl<'a> Replay<'a> {
    /// Splits the plan into the host front end, the device commands, and the commands that combine
    /// both.
    fn split(&self, worker: &Worker<'_>) -> Result<(Commands<'a>, Commands<'a>, Commands<'a>)> {
        self.try_split().ok_or_else(|| {
            worker.bad_output("nvcc --dryrun lists commands that kernelsmith does not expect")
        })
    }

    fn try_split(&self) -> Option<(Commands<'a>, Commands<'a>, Commands<'a>)> {
        let commands = self.run.commands.as_slice();
        let position = |tool| commands.iter().position(|words| tool_of(words) == tool);
        let (before, rest) = commands.split_at(position("cudafe++")? + 1);
        let (device, after) =
            rest.split_at_checked(position("fatbinary")?.checked_sub(before.len())?)?;
        let is_known = |words: &Vec<String>| {
            matches!(tool_of(words), "cicc" | "ptxas") || words.iter().any(|word| word == "-E")
        };
        device.iter().all(is_known).then_some((before, device, after))
    }

    /// Runs the host's front end.
    fn prepare(
        &self,
        commands: Commands<'_>,
        arguments: &Arguments<'_>,
        worker: &Worker<'_>,
    ) -> Result<Reads> {
        let mut reads = Reads::of_files(Vec::new());
        for words in commands {
            if words.iter().any(|word| word == "-E") {
                reads.add(self.preprocessor(words).run(self.toolkit, worker)?.reads);
            } else if tool_of(words) == "cudafe++" {
                self.host_front_end(words).run(
                    self.toolkit,
                    arguments,
                    Tuning::default(),
                    worker,
                )?;
            } else {
                worker
                    .run(&self.command(words))
                    .map_err(|error| advice::add(error, &worker.context().env))?;
            }
        }
        Ok(reads)
    }

    /// Leaves one architecture's PTX and cubin where the later commands look for them.
    fn device(
        &self,
        commands: Commands<'_>,
        arguments: &Arguments<'_>,
        worker: &Worker<'_>,
    ) -> Result<(Measured, Reads)> {
        let virtual_name = arguments.architecture.ptx().to_string();
        let is_ours = |words: &Vec<String>| {
            tool_of(words) == "cicc" && flags::values(words, &["-arch"]) == [&*virtual_name]
        };
        let at = commands.iter().position(is_ours).filter(|at| *at > 0);
        let at = at.ok_or_else(|| {
            worker.bad_output(format!("nvcc would not compile for {virtual_name}"))
        })?;
        let (preprocess, cicc) = (&commands[at - 1], &commands[at]);
        let (id_file, stub) = (file_after(cicc, MODULE_ID), file_after(cicc, "--stub_file_name"));
        let module_id = id_file.as_ref().map(|file| worker.product(file)).transpose()?;
        let scratch = self.scratch.to_string_lossy();
        let words: Vec<_> = renamed(cicc, &self.name).map(|it| it.replace(&*scratch, "")).collect();
        let (preprocessor, ptx) = (self.preprocessor(preprocess), product_of(cicc));
        // sccache looks for the input third from the end, so our flag goes first.
        let mut with_lines = cicc.clone();
        with_lines.splice(1..1, (!arguments.keeps_lines).then(|| "-generate-line-info".to_owned()));
        // The names of parameters are looked for beside the PTX.
        let device_code = with_lines.iter_mut().skip_while(|word| *word != DEVICE_CODE).nth(1);
        let device_code = device_code.map(|word| {
            *word = ptx.with_extension("gpu").to_string_lossy().into_owned();
            PathBuf::from(&*word)
        });
        let translate = ToolRun {
            stage: "cicc",
            command: self.command(&with_lines),
            caller: Caller::ToolItself,
            source: Some(preprocessor.file.clone()),
            inputs: id_file.into_iter().collect(),
            outputs: [ptx.clone()].into_iter().chain(stub.clone()).chain(device_code).collect(),
            keeps_meaning: false,
        };
        let key = Digest::of(&CiccKey { words, module_id });
        let phases = Phases { preprocessor, translate, stub, key };
        let (front, cubin, measured) =
            super::device_code(self.toolkit, arguments, &phases, worker)?;

        std::fs::write(&ptx, &*front.ptx).map_err(Error::io("write", &ptx))?;
        // For a target that is only PTX, nvcc lists a ptxas that checks it and writes nothing.
        let assembles = |words: &&Vec<String>| {
            tool_of(words) == "ptxas" && words.iter().any(|word| Path::new(word) == ptx)
        };
        for file in commands.iter().filter(assembles).filter_map(|it| file_after(it, "-o")) {
            std::fs::write(&file, &*cubin).map_err(Error::io("write", &file))?;
        }
        Ok((measured, front.reads))
    }

    fn host_front_end(&self, words: &[String]) -> ToolRun {
        let outputs = ["--gen_c_file_name", MODULE_ID].map(|flag| file_after(words, flag));
        ToolRun {
            stage: "cudafe++",
            command: self.command(words),
            caller: Caller::ToolItself,
            source: words.last().map(PathBuf::from),
            inputs: Vec::new(),
            outputs: outputs.into_iter().flatten().collect(),
            keeps_meaning: false,
        }
    }

    /// Runs the commands that make the object. Returns the files that the assembler read, if those
    /// are known.
    fn finish(
        &self,
        commands: Commands<'_>,
        arguments: &Arguments<'_>,
        worker: &Worker<'_>,
    ) -> Result<Option<Vec<PathBuf>>> {
        let mut assembled = None;
        for words in commands.iter().filter(|words| !matches!(tool_of(words), "rm" | "erase")) {
            if self.toolkit.host_family != HostFamily::Other && words.iter().any(|it| it == "-c") {
                let compile = || self.compile_host_code(words, arguments, worker);
                let read_nothing = |read: &Option<Vec<_>>| read.as_ref().is_some_and(Vec::is_empty);
                assembled = worker.steps().confirming(compile, read_nothing)?;
            } else {
                worker.run(&self.command(words))?;
            }
        }
        Ok(assembled)
    }

    fn compile_host_code(
        &self,
        words: &[String],
        arguments: &Arguments<'_>,
        worker: &Worker<'_>,
    ) -> Result<Option<Vec<PathBuf>>> {
        // The code that cudafe++ wrote includes a stub, which includes the fatbin.
        let all =
            std::fs::read_dir(self.scratch).into_iter().flatten().flatten().map(|it| it.path());
        let is_included = |file: &PathBuf| {
            [".cudafe1.cpp", ".stub.c", ".fatbin.c"]
                .iter()
                .any(|it| file.to_string_lossy().ends_with(it))
        };
        let mut inputs: Vec<_> = all.filter(is_included).collect();
        inputs.sort();
        let code = inputs.iter().find(|file| file.extension().is_some_and(|it| it == "cpp"));
        let code = code.ok_or_else(|| worker.bad_output("cudafe++ wrote no host code"))?;
        let may_read_more = may_include_in_assembly(&files::text(worker.product(code)?));

        let list = self.scratch.join("assembler.d");
        let question =
            ["-Xassembler", "--MD", "-Xassembler", &list.to_string_lossy()].map(String::from);
        let is_gcc = self.toolkit.host_family == HostFamily::Gcc;
        let direct = question.into_iter().filter(|_| is_gcc).collect();
        // A cluster is sent preprocessed code, of which GCC makes other bytes unless it always is.
        let mut words = words.to_vec();
        words.splice(1..1, is_gcc.then(|| "-no-integrated-cpp".to_owned()));
        let (command, outputs) = (self.command(&words), vec![product_of(&words)]);
        ToolRun {
            stage: "host compiler",
            command,
            caller: Caller::ToolItself,
            source: None,
            inputs,
            outputs,
            keeps_meaning: false,
        }
        .run(
            self.toolkit,
            arguments,
            Tuning { direct, must_be_direct: may_read_more, ..Tuning::default() },
            worker,
        )?;
        if !list.exists() {
            return Ok((!may_read_more || is_gcc).then(Vec::new));
        }
        // The list also has the compiler's temporary files, and every name after a `.file`.
        let workspace = &worker.context().workspace;
        let is_input =
            |file: &PathBuf| !file.starts_with(self.scratch) && workspace.root.join(file).is_file();
        Ok(Some(depfile::read(&list, worker)?.into_iter().filter(is_input).collect()))
    }

    /// The one of `commands` that compiles the host's code, without its output file.
    fn host_compile(&self, commands: Commands<'_>) -> Command {
        let compiles = |words: &&Vec<String>| words.iter().any(|word| word == "-c");
        let mut words = commands.iter().rfind(compiles).cloned().unwrap_or_default();
        if let Some(at) = words.iter().rposition(|word| word == "-o") {
            words.drain(at..words.len().min(at + 2));
        }
        self.command(&words)
    }

    fn preprocessor(&self, words: &[String]) -> Preprocessor {
        Preprocessor::direct(self.command(words), product_of(words))
    }

    fn command(&self, words: &[String]) -> Command {
        self.run.replay(words, self.toolkit, &self.name).repeat_as(self.plain)
    }
}

/// Whether a string literal of `code` may have the assembler read a file.
fn may_include_in_assembly(code: &str) -> bool {
    let literals = code.split('"').filter(|piece| !piece.contains('\n'));
    literals
        .chain(preprocessed::raw_strings(code))
        .any(|literal| literal.contains("incbin") || literal.contains(".include"))
}

fn file_after(words: &[String], flag: &str) -> Option<PathBuf> {
    flags::values(words, &[flag]).first().map(PathBuf::from)
}

/// The file that a command writes: after `-o` or `>`, or in MSVC's `-Fi`.
fn product_of(words: &[String]) -> PathBuf {
    let named =
        words.windows(2).rev().find(|pair| pair[0] == "-o" || pair[0] == ">").map(|pair| &*pair[1]);
    named
        .or_else(|| words.iter().find_map(|word| word.strip_prefix("-Fi")))
        .unwrap_or_default()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plan_of_nvcc_11_becomes_that_of_later_ones() {
        let plan = |lines: &str| DryRun::read(&lines.replace("; ", "\n#$ "), false).commands;
        let mut old =
            plan("; gcc -E d; cicc --gen_module_id_file; fatbinary; gcc -E h; cudafe++ h; gcc -c");
        let new =
            plan("; gcc -E h; cudafe++ --gen_module_id_file h; gcc -E d; cicc; fatbinary; gcc -c");
        for _ in 0..2 {
            put_host_first(&mut old);
            assert_eq!(old, new);
        }
    }
}
