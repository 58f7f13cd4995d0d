//! Code objects for AMD GPUs, from HIP or from OpenCL C.
//!
//! The shipped bytes come from one plain run of the compiler. It runs again, for assembly with line
//! tables, only if the disassembly shows something that needs source lines to explain; and for
//! LLVM's IR only if it shows a barrier, or a rule about addresses is on.

use std::cell::LazyCell;
use std::path::PathBuf;

use kernelsmith_backend::{Artifact, Compiled, Probe, messages};
use kernelsmith_clang::{Clang, CompilerOutput, DryRun, Invocation, stages};
use kernelsmith_config::{TargetChoice, TargetList};
use kernelsmith_context::Variable;
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::text::with_unix_lines;
use kernelsmith_model::{
    Error, ErrorCode, Figure, Image, Location, Result, SortedMap, SortedSet, Target, Unread,
};

use crate::disassembly::is_part_of;
use crate::explain::{explain, explain_if_plain, has_no_barrier, mark_unexplained, needs_assembly};
use crate::language::Language;
use crate::opcode::contains_any;
use crate::{llvm, metadata};

/// A GPU that every version of clang knows, for asking about the compiler itself.
pub const ANY_GPU: &str = "gfx906";

/// The first flag prints each kernel's figures and line, and the second puts argument names in the
/// metadata. Neither changes an instruction.
pub const DESCRIBE: [&str; 2] =
    ["-Rpass-analysis=kernel-resource-usage", "-fno-discard-value-names"];

const NO_DEVICE_LIBRARY: &str = "cannot find ROCm device library";
const NO_ASSEMBLY: &str = "the compiler made the binary, but fails to write its assembly";
const NO_IR: &str = "the compiler made the binary, but fails to write its LLVM IR";

/// The device library and the disassembler that go with a compiler for AMD GPUs.
pub struct AmdTools {
    language: Language,
    /// Tells the compiler where its device library is, if it cannot find it.
    pub library_flag: Option<String>,
    objdump: Option<PathBuf>,
}

impl AmdTools {
    /// `flags` make `clang` compile a file named `file` for [`ANY_GPU`].
    pub fn find(
        clang: &mut Clang,
        probe: &Probe<'_>,
        language: Language,
        flags: &[&str],
        file: &str,
    ) -> Result<(Self, DryRun)> {
        let mut flags: Vec<_> = flags.iter().map(ToString::to_string).collect();
        let mut run = clang.dry_run(probe, &flags, file)?;
        let mut library_flag = None;
        if run.error(NO_DEVICE_LIBRARY).is_some()
            && let Some(folder) = library_beside(clang)
        {
            let flag = format!("--rocm-device-lib-path={}", folder.display());
            flags.push(flag.clone());
            library_flag = Some(flag);
            run = clang.dry_run(probe, &flags, file)?;
        }
        Ok((Self { language, library_flag, objdump: clang.tool(probe, "llvm-objdump") }, run))
    }

    /// Compiles a module to one code object.
    pub fn compile(
        &self,
        clang: &Clang,
        invocation: &Invocation<'_>,
        target: &Target,
    ) -> Result<Compiled> {
        let worker = invocation.worker;
        stages::preprocessed(invocation)?;
        let made = invocation
            .make(&DESCRIBE, "module.hsaco")
            .map_err(|error| with_advice(error, &worker.log.printed()))?;
        let CompilerOutput { bytes, printed, warnings, reads, .. } = made;
        let image = self.measure(clang, invocation, target, &bytes, &printed)?;
        let mut artifact = Artifact { image, bytes: bytes.into() };
        let interface = invocation.describe(clang, &mut artifact)?;
        Ok(Compiled {
            artifacts: vec![artifact],
            warnings,
            interface,
            reads,
            ..Compiled::default()
        })
    }

    /// Describes the code object that `invocation` makes, given its bytes and the remarks.
    pub fn measure(
        &self,
        clang: &Clang,
        invocation: &Invocation<'_>,
        target: &Target,
        bytes: &[u8],
        printed: &str,
    ) -> Result<Image> {
        let worker = invocation.worker;
        let (mut image, is_plain) = self.read(bytes, target, worker)?;
        let assembly = LazyCell::new(|| self.assembly(invocation, bytes));
        let scrutiny = &invocation.unit.scrutiny;
        if !is_plain || needs_assembly(&image, scrutiny) {
            match assembly.as_ref().map_err(Error::clone)? {
                Some(text) => {
                    let is_toolkit = |file: &str| clang.installation.owns(file);
                    explain(&mut image, text, self.language, scrutiny, &is_toolkit)
                        .map_err(|why| worker.bad_output(why))?;
                }
                None => mark_unexplained(&mut image, bytes, NO_ASSEMBLY),
            }
        }
        self.read_threads(&mut image, clang, invocation)?;
        let locations = kernel_locations(printed);
        for kernel in &mut image.kernels {
            if let Some(location) = locations.get(kernel.symbol.as_str()) {
                kernel.location = Some(location.clone());
            }
        }
        stages::llvm_ir(invocation)?;
        invocation.dump(|| {
            let text = assembly.clone()?.unwrap_or_else(|| format!("; {NO_ASSEMBLY}\n"));
            Ok(stages::of_assembly(text))
        })?;
        invocation.dump(|| Ok(Stage::whole("hsaco", bytes.to_vec())))?;
        Ok(image)
    }

    /// The image as read from the code object alone, and whether it is complete without the
    /// assembly.
    pub fn read(
        &self,
        bytes: &[u8],
        target: &Target,
        worker: &Worker<'_>,
    ) -> Result<(Image, bool)> {
        let mut image = metadata::read(bytes).map_err(|why| worker.bad_output(why))?;
        image.target = target.clone();
        // Without a working disassembler the caller compiles to assembly, which only costs time.
        let Some(disassembly) = self.disassembly(bytes, worker)? else { return Ok((image, false)) };
        if has_no_barrier(&disassembly) {
            for kernel in &mut image.kernels {
                kernel.divergent_barriers = Some(0);
            }
        }
        let is_plain = explain_if_plain(&mut image, &disassembly);
        Ok((image, is_plain))
    }

    /// Adds what the rules about threads need, if the code object alone does not tell.
    fn read_threads(
        &self,
        image: &mut Image,
        clang: &Clang,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        let scrutiny = &invocation.unit.scrutiny;
        let may_wait = image.kernels.iter().any(|kernel| kernel.divergent_barriers.is_none());
        let wants_accesses = self.language == Language::Hip && scrutiny.accesses.wants_any();
        if (scrutiny.barriers && may_wait || wants_accesses)
            && !llvm::compile_and_read(&mut image.kernels, clang, invocation, self.language)?
        {
            for figure in [
                Figure::DivergentBarriers,
                Figure::IndexOverflows,
                Figure::UncoalescedAccesses,
                Figure::BankConflicts,
            ] {
                image.unread.push(Unread::new(figure, NO_IR));
            }
        }
        Ok(())
    }

    fn disassembly(&self, bytes: &[u8], worker: &Worker<'_>) -> Result<Option<String>> {
        let Some(objdump) = &self.objdump else { return Ok(None) };
        let object = worker.scratch.write("module.hsaco", bytes)?;
        let listing = object.with_extension("txt");
        let output =
            worker.try_run(&Command::new(objdump).arg("-d").arg(&object).stdout_to(&listing))?;
        if !output.succeeded() {
            return Ok(None);
        }
        Ok(Some(worker.text_product(&listing)?))
    }

    /// The assembly of the code object `shipped`, with line tables. `None` if the compiler fails.
    ///
    /// clang 22 can crash when it prints the callable copy that it makes of each OpenCL kernel. Then
    /// the functions that no kernel calls are left out, provided that the others stay the same.
    fn assembly(&self, invocation: &Invocation<'_>, shipped: &[u8]) -> Result<Option<String>> {
        const ASSEMBLY: &[&str] = &["-S", "-gline-tables-only", "-fdebug-compilation-dir=."];
        const ONLY_CALLED: &[&str] = &["-mllvm", "-amdgpu-internalize-symbols"];
        let worker = invocation.worker;
        if let Some(whole) = try_to_make(invocation, ASSEMBLY, "module.s")? {
            return Ok(Some(with_unix_lines(whole)));
        }
        let Some(pruned) = try_to_make(invocation, ONLY_CALLED, "pruned.hsaco")? else {
            return Ok(None);
        };
        match (self.disassembly(&pruned, worker)?, self.disassembly(shipped, worker)?) {
            (Some(pruned), Some(shipped)) if is_part_of(&pruned, &shipped) => {
                let flags = [ASSEMBLY, ONLY_CALLED].concat();
                Ok(try_to_make(invocation, &flags, "module.s")?.map(with_unix_lines))
            }
            _ => Ok(None),
        }
    }
}

/// conda puts the device library beside clang, where clang does not look.
fn library_beside(clang: &Clang) -> Option<PathBuf> {
    let folder = clang.folders().first()?.parent()?.join("lib/amdgcn/bitcode");
    folder.is_dir().then_some(folder)
}

/// Runs the compiler again with more flags, for a file called `name`. `None` if the compiler fails.
pub(crate) fn try_to_make(
    invocation: &Invocation<'_>,
    flags: &[&str],
    name: &'static str,
) -> Result<Option<Vec<u8>>> {
    match invocation.also(&[flags, &["-fno-crash-diagnostics"]].concat(), name) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.code() == ErrorCode::CompileFailed => Ok(None),
        Err(error) => Err(error),
    }
}

/// By symbol, the line of each kernel that the compiler's remarks name.
fn kernel_locations(printed: &str) -> SortedMap<&str, Location> {
    let mut locations = Vec::new();
    for (location, remark) in messages::remarks(printed) {
        if let Some(rest) = remark.strip_prefix("Function Name: ") {
            let (symbol, _) = rest.split_once(' ').unwrap_or((rest, ""));
            locations.push((symbol, location));
        }
    }
    SortedMap::from_iter(locations)
}

/// Adds help to a compiler error that is about the installation or target, and not the source.
pub fn with_advice(error: Error, printed: &str) -> Error {
    let says = |signs: &[&str]| contains_any(printed, signs);
    if says(&[
        "invalid target ID",
        "unsupported HIP gpu architecture",
        "device library for gfx",
        "invalid offload arch",
    ]) {
        error
            .recoded(ErrorCode::BadTarget)
            .help("take the target out of `targets`, or use a ROCm or clang that has it")
    } else if says(&[NO_DEVICE_LIBRARY]) {
        error.help(
            "install rocm-device-libs, or name its folder with the flag `--rocm-device-lib-path=…`",
        )
    } else if says(&["undefined hidden symbol: vload", "undefined hidden symbol: vstore"]) {
        error.help("the device library is from another LLVM than this clang: use ROCm's own clang, or `version = \"1.2\"`")
    } else if says(&["lld\" doesn't exist"]) {
        error.help("clang links a code object with lld: install it")
    } else {
        error
    }
}

/// `wanted`, with the GPUs of this machine in place of `native`.
pub fn resolve(wanted: &TargetList, probe: &Probe<'_>, folders: &[PathBuf]) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    let mut errors = Vec::new();
    for choice in &wanted.0 {
        match &choice.value {
            TargetChoice::Exactly(target) => targets.push(target.clone()),
            TargetChoice::Native => {
                let mut found = gpus(probe, folders);
                if found.is_empty() {
                    let message = "`native` finds no AMD GPU to build for";
                    let error = choice.origin.error(ErrorCode::NoTargets, message);
                    errors.push(error.help(how_to_choose(probe)));
                }
                targets.append(&mut found);
            }
        }
    }
    Error::all(errors)?;
    Ok(targets)
}

pub fn how_to_choose(probe: &Probe<'_>) -> String {
    let backend = probe.backend;
    let variable = Variable::targets(backend);
    format!(
        "set `targets = [\"gfx90a\", \"gfx1030\"]` under [{backend}] in kernelsmith.toml, or {variable}"
    )
}

/// Each kind of AMD GPU in this machine. A query tool that is missing, fails or prints something
/// else finds none.
pub fn gpus(probe: &Probe<'_>, folders: &[PathBuf]) -> Vec<Target> {
    for name in ["amdgpu-arch", "rocm_agent_enumerator"] {
        if let Some(program) = probe.program_in(name, folders)
            && let Some(answer) = probe.ask_for_gpus(Command::new(&program))
        {
            let targets = listed_gpus(&answer);
            if !targets.is_empty() {
                return targets;
            }
        }
    }
    Vec::new()
}

fn listed_gpus(answer: &str) -> Vec<Target> {
    let mut distinct = SortedSet::new();
    for line in answer.lines() {
        // The enumerator lists the CPU too, as `gfx000`.
        if let Ok(Target::Amd(target)) = line.parse()
            && target.version().0 > 0
        {
            distinct.insert(target);
        }
    }
    distinct.into_iter().map(Target::Amd).collect()
}
