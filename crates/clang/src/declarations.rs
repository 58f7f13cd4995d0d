//! Asks clang for what its binaries lack: the types of kernels, variables and host functions.

use kernelsmith_backend::c::instances;
use kernelsmith_backend::{Artifact, Outline};
use kernelsmith_declarations::llvm::{self, Side};
use kernelsmith_declarations::{
    Declarations, Language, LocalSymbols, Questions, RegisterChecks, verify,
};
use kernelsmith_model::{Backend, Format, Interface, Kernel, Result};

use crate::compiler::Clang;
use crate::invocation::Invocation;

/// The front end alone, with every type in full. Only optimised code lists its parameters' names.
const DESCRIBE: [&str; 7] =
    ["-S", "-emit-llvm", "-g", "-fstandalone-debug", "-O2", "-Xclang", "-disable-llvm-passes"];

/// Only optimised code leaves an argument in the register where it arrives.
const ASSEMBLE: [&str; 4] = ["-S", "-g0", "-fno-lto", "-O1"];

impl Invocation<'_> {
    /// Names the instances in `artifact`, and the parameters of SPIR-V's kernels, which has neither
    /// their names nor lines. Returns the interface if the unit has one.
    pub fn describe(&self, clang: &Clang, artifact: &mut Artifact) -> Result<Option<Interface>> {
        let Artifact { image, bytes } = artifact;
        let options = &self.unit.options;
        let lacks_names = image.format == Format::Spirv;
        if !options.has_bindings() && options.instantiate.is_empty() && !lacks_names {
            return Ok(None);
        }
        let declared = self.device_declarations(clang)?;
        declared.name_instances(&self.unit.origin, &options.instantiate, &mut image.kernels)?;
        if lacks_names {
            for kernel in &mut image.kernels {
                declared.describe(kernel);
            }
        }
        if !options.has_bindings() {
            return Ok(None);
        }
        let mut interface = self.device_interface(&declared, &image.kernels)?;
        // OpenCL has no way to reach a variable from the host.
        let binary = match self.unit.backend {
            Backend::Hip => Some((&**bytes, LocalSymbols::Hidden)),
            _ => None,
        };
        verify(&mut interface, &image.kernels, binary)
            .map_err(|why| self.worker.bad_output(why))?;
        Ok(Some(interface))
    }

    /// The kernels, and with `bindings` their interface, from the front end alone.
    pub fn outline(&self, clang: &Clang) -> Result<Outline> {
        let options = &self.unit.options;
        let reads = self.make(&["-E", "-w"], "module.ii")?.reads;
        let declared = self.device_declarations(clang)?;
        let mut kernels = declared.kernels();
        declared.name_instances(&self.unit.origin, &options.instantiate, &mut kernels)?;
        let mut interface = None;
        if options.has_bindings() {
            interface = Some(self.device_interface(&declared, &kernels)?);
        }
        Ok(Outline { kernels, interface, reads })
    }

    fn device_interface(&self, declared: &Declarations, kernels: &[Kernel]) -> Result<Interface> {
        declared.device_interface(kernels).map_err(|why| self.worker.bad_output(why))
    }

    /// The `extern "C"` functions of a linked unit, if it has `bindings`.
    pub fn host_interface(&self, clang: &Clang) -> Result<Option<Interface>> {
        if !self.unit.options.has_bindings() {
            return Ok(None);
        }
        let mut questions = Questions::new(Language::Host);
        let mut declared = questions.settle(|asked| self.declarations(clang, Side::Host, asked))?;
        if let Some(checks) = RegisterChecks::of(&declared, &questions) {
            let assembly = self.compile_with(&checks.text, Side::Host, &ASSEMBLE)?;
            checks.judge(&assembly, &mut declared);
        }
        Ok(Some(declared.host_interface()))
    }

    fn device_declarations(&self, clang: &Clang) -> Result<Declarations> {
        let describe = |asked: &str| self.declarations(clang, Side::Device, asked);
        if !self.unit.options.has_bindings() {
            return describe("");
        }
        let language =
            if self.unit.backend == Backend::OpenCl { Language::OpenCl } else { Language::Hip };
        Questions::new(language).settle(describe)
    }

    fn declarations(&self, clang: &Clang, side: Side, questions: &str) -> Result<Declarations> {
        let ir = self.compile_with(questions, side, &DESCRIBE)?;
        Ok(llvm::read(&ir, side, &|file| clang.installation.owns(file)))
    }

    /// The text that `flags` make of the source with `appendix` after it.
    fn compile_with(&self, appendix: &str, side: Side, flags: &[&str]) -> Result<String> {
        let mut command = self.command.clone().args(flags).args(["-nogpulib", "-w"]);
        command = command.arg(format!("-D{}", instances::DESCRIBING)).at_stage("declarations");
        if side == Side::Host {
            command = command.arg("--cuda-host-only");
        }
        let output = self.worker.scratch.path("declarations.txt")?;
        if appendix.is_empty() {
            command = self.writing(command, &output);
        } else {
            let extension = self.source.extension().unwrap_or_default().display();
            let name = format!("questions.{extension}");
            let file = self.worker.scratch.write(&name, appendix.as_bytes())?;
            // In one word, since hipcc takes any word that ends in `.cu` for an input.
            command = command.arg(format!("--include={}", self.source.display()));
            command = command.args(["-ferror-limit=0", "-fno-access-control"]);
            command = command.arg(file).arg("-o").arg(&output);
        }
        // A question that the compiler refuses is no news for the user.
        let (ran, record) = self.worker.log.capture(|| self.worker.run(&command));
        ran?;
        self.worker.log.append(record);
        self.worker.text_product(&output)
    }
}
