//! CUDA C++, through nvcc.
//!
//! A file uses only those that stand before it in this table.
//!
//! | job | files |
//! |---|---|
//! | reading what nvcc prints | `advice`, `messages`, `located`, `ptxas_log`, `measure`, `planned`, `dry_run` |
//! | the compiler and its flags | `variables`, `architecture_flags`, `user_flags`, `host`, `toolkit`, `gpus`, `targets`, `runtime`, `nvcc` |
//! | one tool | `tool_run`, `cicc`, `object_cicc`, `ptxas` |
//! | one architecture | `declarations`, `shards`, `front_end`, `sass`, `dump`, `device` |
//! | whole modules | `embedded`, `survey`, `object`, `link`, `fatbin`, `jit`, `import`, `clangd` |

mod accesses;
mod advice;
mod architecture_flags;
mod cicc;
mod clangd;
mod declarations;
mod device;
pub mod dry_run;
mod dump;
mod embedded;
mod fatbin;
mod front_end;
mod gpus;
mod host;
mod import;
mod jit;
mod link;
mod located;
mod measure;
mod messages;
mod nvcc;
mod object;
mod object_cicc;
mod planned;
mod ptxas;
pub mod ptxas_log;
mod runtime;
mod sass;
pub mod shards;
mod survey;
mod targets;
mod tool_run;
mod toolkit;
mod user_flags;
mod variables;

use kernelsmith_backend::import::Import;
use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Linkage, Object, Outline, Outliner, Prediction,
    Probe, Surveyor, Toolchain,
};
use kernelsmith_config::TargetList;
use kernelsmith_config::plan::{HostLanguage, Kind, Unit};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_host::HostCompiler;
use kernelsmith_model::{Backend, CudaTarget, Result, Target};

use self::nvcc::Nvcc;
use self::targets::{cuda_target, cuda_targets};
use self::toolkit::Toolkit;

pub static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    backend: Backend::Cuda,
    review_import: None,
    meter: Some(jit::find),
    find: |probe| Ok(Box::new(Toolkit::find(probe)?)),
    import: Import::DeviceCode(import::import),
    find_runtime: Some(runtime::find),
    is_built_in: false,
    prediction: Prediction {
        from_variables: |env| targets::from_variables(&[], env).ok()?,
        default_targets: |_| vec![Target::sm(75)],
        images: fatbin::shapes,
    },
};

impl Toolchain for Toolkit {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn targets_from_variables(&self, probe: &Probe<'_>) -> Result<Option<TargetList>> {
        targets::from_variables(&self.capabilities, &probe.context.env)
    }

    fn targets(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
        let mut chosen = Vec::new();
        for target in targets::choose(self, wanted, probe)? {
            chosen.push(Target::Cuda(target));
        }
        Ok(chosen)
    }

    /// `sm_90` and `compute_90` come from one run of the front end.
    fn jobs(&self, unit: &Unit, targets: &[Target]) -> Vec<Vec<Target>> {
        if unit.kind == Kind::Linked {
            return vec![targets.to_vec()];
        }
        let architecture = |target: &Target| cuda_target(target).map(CudaTarget::machine_code);
        let mut jobs: Vec<Vec<Target>> = Vec::new();
        for target in targets {
            match jobs.last_mut() {
                Some(job) if architecture(&job[0]) == architecture(target) => {
                    job.push(target.clone());
                }
                _ => jobs.push(vec![target.clone()]),
            }
        }
        jobs
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let targets = cuda_targets(&job.targets);
        if job.unit.kind == Kind::Linked {
            return object::compile(self, job.unit, &targets, worker);
        }
        let nvcc = Nvcc::new(self, job.unit, targets[0].machine_code(), worker.context())?;
        embedded::compile(&nvcc, &targets, worker)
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

    fn for_host(
        &self,
        language: HostLanguage,
        probe: &Probe<'_>,
    ) -> Result<Option<Box<dyn Toolchain>>> {
        HostCompiler::find(language, &self.installation.include_dirs, &[], probe)
    }

    fn outliner(&self) -> Option<&dyn Outliner> {
        Some(self)
    }

    fn surveyor(&self) -> Option<&dyn Surveyor> {
        Some(self)
    }

    fn for_clangd(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<Command>> {
        let Some(target) = cuda_target(job.target()) else { return Ok(None) };
        let nvcc = Nvcc::new(self, job.unit, target.machine_code(), worker.context())?;
        clangd::command(&nvcc, worker).map(Some)
    }
}

impl Outliner for Toolkit {
    fn outline(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Outline> {
        let targets = cuda_targets(&job.targets);
        let nvcc = Nvcc::new(self, job.unit, targets[0].machine_code(), worker.context())?;
        match job.unit.kind {
            Kind::Linked => object::outline(&nvcc, &targets, worker),
            _ => embedded::outline(&nvcc, worker),
        }
    }
}
