//! CUDA C++, through nvcc.

mod advice;
mod arguments;
mod clangd;
mod declarations;
pub(crate) mod dry_run;
mod dump;
mod fatbin;
mod front_end;
mod gpus;
mod host;
mod host_functions;
mod host_probe;
mod import;
mod jit;
mod link;
mod located;
mod measure;
mod messages;
mod object;
mod preprocess;
mod ptxas;
pub(crate) mod ptxas_log;
mod runtime;
mod sass;
pub(crate) mod shards;
mod targets;
mod tool_run;
mod toolkit;
mod user_flags;

use self::arguments::Arguments;
use self::front_end::{CompiledPtx, Phases};
use self::measure::Measured;
use self::sass::MachineCode;
use self::toolkit::Toolkit;
use super::{
    Artifact, Compiled, Driver, Installation, Job, Linkage, Object, Outline, Outliner, Prediction,
    Probe, Reads, Toolchain,
};
use crate::config::TargetList;
use crate::error::Result;
use crate::exec::{Blob, Command, Worker};
use crate::inspect::declarations::{LocalSymbols, verify};
use crate::inspect::imports;
use crate::model::{CudaTarget, Format, Image, Target};
use crate::plan::{Abilities, Kind, Unit};

pub(super) static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    abilities: Abilities { links: true, accepts: |target| matches!(target, Target::Cuda(_)) },
    review_import: None,
    meter: Some(jit::find),
    find: |probe| Ok(Box::new(Toolkit::find(probe)?)),
    import: import::import,
    find_runtime: Some(runtime::find),
    is_built_in: false,
    prediction: Prediction {
        from_variables: |env| targets::from_variables(&[], env).ok()?,
        default_targets: |_| vec![Target::sm(75)],
        images: fatbin::shapes,
    },
};

mod variables {
    crate::config::variables::declare! {
        NVCC: Setting = "NVCC",
        CUDA_HOME: Setting = "CUDA_HOME",
        CUDA_PATH: Setting = "CUDA_PATH",
        CUDA_ROOT: Setting = "CUDA_ROOT",
        CONDA_PREFIX: Ambient = "CONDA_PREFIX",
        COMPUTE_CAP: Setting = "CUDA_COMPUTE_CAP",
        CUDAARCHS: Setting = "CUDAARCHS",
        TARGET_CXX: Setting = "TARGET_CXX",
        CCBIN: Compiler = "NVCC_CCBIN",
        PREPEND_FLAGS: Flags = "NVCC_PREPEND_FLAGS",
        APPEND_FLAGS: Flags = "NVCC_APPEND_FLAGS",
        // nvcc.profile appends to these variables, and nvcc passes them to its tools.
        INCLUDES: Tuning = "INCLUDES",
        SYSTEM_INCLUDES: Tuning = "SYSTEM_INCLUDES",
        CUDAFE_FLAGS: Tuning = "CUDAFE_FLAGS",
        PTXAS_FLAGS: Tuning = "PTXAS_FLAGS",
        // The host compiler reads these variables.
        CPATH: IncludePath = "CPATH",
        CPLUS_INCLUDE_PATH: IncludePath = "CPLUS_INCLUDE_PATH",
        MSVC_INCLUDE: IncludePath = "INCLUDE",
        MSVC_FLAGS: Tuning = "CL",
        COMPILER_PATH: Compiler = "COMPILER_PATH",
        GCC_EXEC_PREFIX: Compiler = "GCC_EXEC_PREFIX",
        SOURCE_DATE_EPOCH: Compiler = "SOURCE_DATE_EPOCH",
    }
}

impl Toolchain for Toolkit {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn targets_from_variables(&self, probe: &Probe<'_>) -> Result<Option<TargetList>> {
        targets::from_variables(&self.capabilities, &probe.context.env)
    }

    fn targets(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
        Ok(targets::choose(self, wanted, probe)?.into_iter().map(Target::Cuda).collect())
    }

    /// `sm_90` and `compute_90` come from one run of the front end.
    fn jobs(&self, unit: &Unit, targets: &[Target]) -> Vec<Vec<Target>> {
        if unit.kind == Kind::Linked {
            return vec![targets.to_vec()];
        }
        let architecture = |target: &Target| cuda_target(target).map(CudaTarget::machine_code);
        targets
            .chunk_by(|a, b| architecture(a) == architecture(b))
            .map(<[Target]>::to_vec)
            .collect()
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let targets: Vec<_> = job.targets.iter().filter_map(cuda_target).collect();
        if job.unit.kind == Kind::Linked {
            return object::compile(self, job.unit, &targets, worker);
        }
        let arguments =
            Arguments::new(self, job.unit, targets[0].machine_code(), worker.context())?;
        let phases = Phases::device_only(&arguments, worker)?;
        let (mut front, cubin, measured) = device_code(self, &arguments, &phases, worker)?;
        if let Some(interface) = &mut front.interface {
            verify(interface, &measured.kernels, Some((&cubin, LocalSymbols::Found)))
                .map_err(|why| worker.bad_output(why))?;
        }
        let warnings = messages::warnings(&worker.log.printed());

        let architecture = arguments.architecture;
        let measured_as = |target, format, undefined_symbols| Image {
            undefined_symbols,
            unread: measured.unread.clone(),
            ..Image::new(Target::Cuda(target), format, measured.kernels.clone())
        };
        let artifacts = if targets.contains(&architecture) {
            let image = measured_as(architecture, Format::Cubin, imports::of_cubin(&cubin));
            let ptx = Image::repackaging(Target::Cuda(architecture.ptx()), Format::Ptx, [&image]);
            vec![Artifact { image, bytes: cubin }, Artifact { image: ptx, bytes: front.ptx }]
        } else {
            let image = measured_as(architecture.ptx(), Format::Ptx, imports::of_ptx(&front.facts));
            vec![Artifact { image, bytes: front.ptx }]
        };
        Ok(Compiled {
            artifacts,
            warnings,
            interface: front.interface,
            reads: Reads { names_checkout: arguments.keeps_lines, ..front.reads },
            ..Compiled::default()
        })
    }

    fn package(
        &self,
        unit: &Unit,
        targets: &[Target],
        parts: Vec<Artifact>,
        worker: &Worker<'_>,
    ) -> Result<Vec<Artifact>> {
        match unit.kind {
            Kind::Linked => Ok(parts),
            _ => fatbin::package(self, unit, targets, parts, worker),
        }
    }

    fn link(&self, objects: &[Object<'_>], worker: &Worker<'_>) -> Result<Linkage> {
        link::linkage(self, objects, worker)
    }

    fn outliner(&self) -> Option<&dyn Outliner> {
        Some(self)
    }

    fn for_clangd(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<Command>> {
        let arguments = |target: CudaTarget| {
            Arguments::new(self, job.unit, target.machine_code(), worker.context())
        };
        let command = |target| clangd::command(self, &arguments(target)?, worker);
        cuda_target(job.target()).map(command).transpose()
    }
}

impl Outliner for Toolkit {
    fn outline(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Outline> {
        let targets: Vec<_> = job.targets.iter().filter_map(cuda_target).collect();
        let arguments =
            Arguments::new(self, job.unit, targets[0].machine_code(), worker.context())?;
        if job.unit.kind == Kind::Linked {
            return object::outline(self, &arguments, &targets, worker);
        }
        let source = Phases::device_only(&arguments, worker)?.preprocessor.run(self, worker)?;
        let text = &crate::files::text(source.bytes);
        let front_end =
            declarations::FrontEnd { toolkit: self, arguments: &arguments, text, worker };
        let (kernels, interface) = front_end.outline()?;
        Ok(Outline { kernels, interface, reads: source.reads })
    }
}

/// One architecture's PTX and cubin, and the figures of its kernels. PTX that is shipped alone is
/// assembled too, so that its errors and spills show.
fn device_code(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    phases: &Phases,
    worker: &Worker<'_>,
) -> Result<(CompiledPtx, Blob, Measured)> {
    let attempt = |in_shards| {
        worker.log.capture(|| -> Result<_> {
            let front = front_end::run(toolkit, arguments, phases, in_shards, worker)?;
            dump::ptx(&front.ptx, worker)?;
            Ok((ptxas::run(toolkit, arguments, &front, worker), front))
        })
    };
    let (mut result, mut record) = attempt(arguments.unit.options.incremental != Some(false));
    // Report the error of the file as the user wrote it, not that of the merged shards.
    if let Ok((Err(error), CompiledPtx { is_merged: true, .. })) = &result
        && shards::may_have_caused(error)
    {
        (result, record) = attempt(false);
        worker.log.remark(shards::why_whole("ptxas refused the shards' PTX"));
    }
    worker.log.append(record);
    let (assembled, front) = result?;
    let (cubin, mut measured) = assembled?;
    let CompiledPtx { facts, located, .. } = &front;
    let code = MachineCode { toolkit, arguments, facts, cubin: &cubin, located, worker };
    // A job that is only measured again has compiled nothing.
    worker.steps().uncounted(|| code.scrutinise(&mut measured))?;
    dump::machine_code(toolkit, &cubin, worker)?;
    Ok((front, cubin, measured))
}

fn cuda_target(target: &Target) -> Option<CudaTarget> {
    match target {
        Target::Cuda(target) => Some(*target),
        _ => None,
    }
}
