//! HIP C++ for AMD GPUs, through hipcc, amdclang++ or clang++.

mod bundler;
mod compiler;
mod import;
mod link;
mod object;
mod relocatable;
mod targets;
mod variables;

use std::path::Path;

use kernelsmith_backend::c::flags;
use kernelsmith_backend::import::Import;
use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Linkage, Object, Outline, Outliner, Prediction,
    Probe, Shape, Toolchain, one_each, one_job_each,
};
use kernelsmith_clang::{Invocation, asks_for_lines};
use kernelsmith_config::TargetList;
use kernelsmith_config::plan::{HostLanguage, Kind, Unit};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_host::HostCompiler;
use kernelsmith_model::{Backend, Format, Result, Target};

use self::compiler::{DIALECT, Hip, RUNTIME_HEADER, id_flag};

pub static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    backend: Backend::Hip,
    review_import: None,
    meter: None,
    find: |probe| Ok(Box::new(Hip::find(probe)?)),
    import: Import::DeviceCode(import::import),
    find_runtime: Some(|linkage, _, context| {
        Ok(Linkage { search_dirs: link::runtime_dirs(context, &["/opt/rocm".into()]), ..linkage })
    }),
    is_built_in: false,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |_| targets::defaults(),
        images: shapes,
    },
};

/// A code object for each target, and the file that holds them all.
fn shapes(unit: &Unit, targets: &[Target]) -> Vec<Shape> {
    if unit.is_for_host() {
        return kernelsmith_host::shapes();
    }
    let mut shapes = one_each(targets, |_| Format::Hsaco);
    let format = if unit.kind == Kind::Linked { Format::Object } else { Format::Bundle };
    shapes.push((Target::All, format));
    shapes
}

impl Toolchain for Hip {
    fn installation(&self) -> &Installation {
        &self.clang.installation
    }

    fn targets(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
        targets::choose(&self.clang, wanted, probe)
    }

    /// An object holds the code for all its targets.
    fn jobs(&self, unit: &Unit, targets: &[Target]) -> Vec<Vec<Target>> {
        if unit.kind == Kind::Linked { vec![targets.to_vec()] } else { one_job_each(targets) }
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let unit = job.unit;
        let mut compiled = if unit.kind == Kind::Linked {
            object::compile(self, job, worker)
                .map_err(|error| relocatable::with_advice(error, &worker.log.printed()))?
        } else {
            relocatable::refuse_relocatable(unit, worker.context())?;
            let invocation = self.device(unit, job.target(), &id_flag(&unit.name), worker)?;
            let compile = || self.tools.compile(&self.clang, &invocation, job.target());
            invocation.unless_unchanged(&self.clang, job, &compile)?
        };
        let appended = flags::raw_words(&variables::appended_flags(worker.context()));
        compiled.reads.names_checkout |= asks_for_lines(&appended);
        Ok(compiled)
    }

    fn package(
        &self,
        unit: &Unit,
        _: &[Target],
        mut parts: Vec<Artifact>,
        _: &Worker<'_>,
    ) -> Result<Vec<Artifact>> {
        if unit.kind == Kind::Embedded {
            let mut objects = Vec::new();
            for part in &parts {
                objects.push((&part.image.target, &*part.bytes));
            }
            let bytes = bundler::write(&objects).into();
            parts.push(bundler::artifact(&parts, bytes));
        }
        Ok(parts)
    }

    fn link(&self, objects: &[Object<'_>], worker: &Worker<'_>) -> Result<Linkage> {
        link::linkage(self, objects, worker)
    }

    fn for_host(
        &self,
        language: HostLanguage,
        probe: &Probe<'_>,
    ) -> Result<Option<Box<dyn Toolchain>>> {
        let folder = self.clang.folder_with(RUNTIME_HEADER).map(Path::to_owned);
        HostCompiler::find(language, folder.as_slice(), &["__HIP_PLATFORM_AMD__"], probe)
    }

    fn outliner(&self) -> Option<&dyn Outliner> {
        Some(self)
    }

    fn for_clangd(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<Command>> {
        let mut arguments = vec![format!("--offload-arch={}", job.target())];
        if let Some(home) = self.clang.folder_with(RUNTIME_HEADER).and_then(Path::parent) {
            arguments.push(format!("--rocm-path={}", home.display()));
        }
        arguments.push(format!("--hip-version={}", self.clang.installation.version));
        // clangd may be newer than ROCm's clang, and then lacks this macro, which the headers use.
        let is_wide = matches!(job.target(), Target::Amd(gpu) if gpu.version().0 < 10);
        arguments.push(format!("-D__AMDGCN_WAVEFRONT_SIZE={}", if is_wide { 64 } else { 32 }));

        let appended = flags::split(&variables::appended_flags(worker.context()));
        let clang =
            Command::new("clang++").arg("--cuda-host-only").arg("-nogpulib").args(&arguments);
        let command = Invocation::new(clang, DIALECT, job.unit, worker)?.into_command();
        Ok(Some(command.args(&appended)))
    }
}

impl Outliner for Hip {
    fn outline(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Outline> {
        let unit = job.unit;
        let id = id_flag(&unit.name);
        if unit.kind != Kind::Linked {
            return self.device(unit, job.target(), &id, worker)?.outline(&self.clang);
        }
        let host = self.with_host(&job.targets, worker).arg(&id);
        let host = Invocation::new(host, DIALECT, unit, worker)?;
        let reads = host.make(&["-E", "-w", "--cuda-host-only"], "host.ii")?.reads;
        Ok(Outline { kernels: Vec::new(), interface: host.host_interface(&self.clang)?, reads })
    }
}
