//! Code objects for AMD GPUs, from HIP or from OpenCL C.
//!
//! The shipped bytes come from one plain run of the compiler. It runs again, for assembly with line
//! tables, only if the disassembly shows something that needs source lines to explain.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use kernelsmith_backend::{Artifact, Compiled, Probe, messages};
use kernelsmith_clang::{Clang, CompilerOutput, DryRun, Invocation, stages};
use kernelsmith_config::{TargetChoice, TargetList};
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::text::with_unix_lines;
use kernelsmith_model::{Error, ErrorCode, Image, Result, SortedMap, SortedSet, Target};

use crate::Language;

/// A GPU that every version of clang knows, for asking about the compiler itself.
pub const ANY_GPU: &str = "gfx906";

/// The first flag prints each kernel's figures and line, and the second puts argument names in the
/// metadata. Neither changes an instruction.
pub const DESCRIBE: [&str; 2] =
    ["-Rpass-analysis=kernel-resource-usage", "-fno-discard-value-names"];

const NO_DEVICE_LIBRARY: &str = "cannot find ROCm device library";
const NO_ASSEMBLY: &str = "the compiler made the binary, but fails to write its assembly";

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
        // conda puts the library beside clang, where clang does not look.
        let beside =
            clang.folders().first().and_then(|bin| Some(bin.parent()?.join("lib/amdgcn/bitcode")));
        if let Some(folder) =
            beside.filter(|folder| run.error(NO_DEVICE_LIBRARY).is_some() && folder.is_dir())
        {
            library_flag = Some(format!("--rocm-device-lib-path={}", folder.display()));
            flags.extend(library_flag.clone());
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
        let remarks = messages::remarks(printed);
        let defined: SortedMap<_, _> = remarks
            .filter_map(|(at, text)| {
                Some((text.strip_prefix("Function Name: ")?.split(' ').next()?, at))
            })
            .collect();

        let assembly = LazyCell::new(|| self.assembly(invocation, bytes));
        let scrutiny = invocation.unit.scrutiny;
        if !is_plain || crate::needs_assembly(&image, scrutiny) {
            match assembly.as_ref().map_err(Error::clone)? {
                Some(text) => {
                    crate::explain(&mut image, text, self.language, scrutiny, &|file| {
                        clang.installation.owns(file)
                    })
                    .map_err(|why| worker.bad_output(why))?;
                }
                None => crate::mark_unexplained(&mut image, bytes, NO_ASSEMBLY),
            }
        }
        for kernel in &mut image.kernels {
            kernel.location = defined.get(&*kernel.symbol).cloned().or(kernel.location.take());
        }
        stages::llvm_ir(invocation)?;
        invocation.dump(|| {
            Ok(stages::of_assembly(
                assembly.clone()?.unwrap_or_else(|| format!("; {NO_ASSEMBLY}\n")),
            ))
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
        let mut image = crate::read(bytes).map_err(|why| worker.bad_output(why))?;
        image.target = target.clone();
        // Without a working disassembler the caller compiles to assembly, which only costs time.
        let is_plain = self
            .disassembly(bytes, worker)?
            .is_some_and(|text| crate::explain_if_plain(&mut image, &text));
        Ok((image, is_plain))
    }

    fn disassembly(&self, bytes: &[u8], worker: &Worker<'_>) -> Result<Option<String>> {
        let Some(objdump) = &self.objdump else { return Ok(None) };
        let object = worker.scratch.write("module.hsaco", bytes)?;
        let listing = object.with_extension("txt");
        let output =
            worker.try_run(&Command::new(objdump).arg("-d").arg(&object).stdout_to(&listing))?;
        output.succeeded().then(|| worker.text_product(&listing)).transpose()
    }

    /// The assembly of the code object `shipped`, with line tables. `None` if the compiler fails.
    ///
    /// clang 22 can crash when it prints the callable copy that it makes of each OpenCL kernel. Then
    /// the functions that no kernel calls are left out, provided that the others stay the same.
    fn assembly(&self, invocation: &Invocation<'_>, shipped: &[u8]) -> Result<Option<String>> {
        const ASSEMBLY: &[&str] = &["-S", "-gline-tables-only", "-fdebug-compilation-dir=."];
        const ONLY_CALLED: &[&str] = &["-mllvm", "-amdgpu-internalize-symbols"];
        let worker = invocation.worker;
        let attempt = |flags: &[&str], name| match invocation
            .also(&[flags, &["-fno-crash-diagnostics"]].concat(), name)
        {
            Err(error) if error.code() == ErrorCode::CompileFailed => Ok(None),
            made => made.map(Some),
        };
        if let Some(whole) = attempt(ASSEMBLY, "module.s")? {
            return Ok(Some(with_unix_lines(whole)));
        }
        let Some(pruned) = attempt(ONLY_CALLED, "pruned.hsaco")? else { return Ok(None) };
        match (self.disassembly(&pruned, worker)?, self.disassembly(shipped, worker)?) {
            (Some(pruned), Some(shipped)) if crate::is_part_of(&pruned, &shipped) => {
                Ok(attempt(&[ASSEMBLY, ONLY_CALLED].concat(), "module.s")?.map(with_unix_lines))
            }
            _ => Ok(None),
        }
    }
}

/// Adds help to a compiler error that is about the installation or target, and not the source.
pub fn with_advice(error: Error, printed: &str) -> Error {
    let says = |signs: &[&str]| signs.iter().any(|sign| printed.contains(sign));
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
    let resolved = wanted.0.iter().map(|choice| match &choice.value {
        TargetChoice::Exactly(target) => Ok(vec![target.clone()]),
        TargetChoice::Native => {
            Some(gpus(probe, folders)).filter(|found| !found.is_empty()).ok_or_else(|| {
                choice
                    .origin
                    .error(ErrorCode::NoTargets, "`native` finds no AMD GPU to build for")
                    .help(how_to_choose(probe))
            })
        }
    });
    Ok(Error::gather(resolved)?.concat())
}

pub fn how_to_choose(probe: &Probe<'_>) -> String {
    let backend = probe.backend;
    let variable = kernelsmith_context::Variable::targets(probe.backend);
    format!(
        "set `targets = [\"gfx90a\", \"gfx1030\"]` under [{backend}] in kernelsmith.toml, or {variable}"
    )
}

/// Each kind of AMD GPU in this machine. A query tool that is missing, fails or prints something
/// else finds none.
pub fn gpus(probe: &Probe<'_>, folders: &[PathBuf]) -> Vec<Target> {
    let ask = |program: &Path| {
        let answer = probe.ask_for_gpus(Command::new(program))?;
        // The enumerator lists the CPU too, as `gfx000`.
        let targets = answer.lines().filter_map(|line| match line.parse() {
            Ok(Target::Amd(target)) if target.version().0 > 0 => Some(target),
            _ => None,
        });
        Some(targets.collect::<SortedSet<_>>()).filter(|targets| !targets.is_empty())
    };
    let programs = ["amdgpu-arch", "rocm_agent_enumerator"]
        .into_iter()
        .filter_map(|name| probe.program_in(name, folders));
    programs.filter_map(|program| ask(&program)).take(1).flatten().map(Target::Amd).collect()
}
