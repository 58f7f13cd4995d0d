//! One architecture's share of an object.

use kernelsmith_backend::Reads;
use kernelsmith_exec::Worker;
use kernelsmith_host::Preprocessor;
use kernelsmith_model::{CudaTarget, Result};

use super::early::EarlyObject;
use super::plan::{DeviceCommands, ObjectPlan, UNEXPECTED};
use super::preparation::Preparation;
use super::write;
use crate::device::{self, DeviceCode};
use crate::front_end::FrontEnd;
use crate::measure::Measured;
use crate::nvcc::Nvcc;
use crate::object_cicc::{ModuleId, ObjectCicc};
use crate::planned::PlannedCommand;

/// What is known of the code, once that is in the plan's folder.
pub(super) struct DevicePart {
    pub(super) architecture: CudaTarget,
    pub(super) measured: Measured,
    pub(super) reads: Reads,
    /// For the architecture whose stub the host code includes.
    pub(super) early: Option<EarlyObject>,
}

impl DevicePart {
    pub(super) fn compile(
        preparation: &Preparation<'_>,
        nvcc: &Nvcc<'_>,
        worker: &Worker<'_>,
    ) -> Result<Self> {
        let plan = preparation.plan;
        let architecture = nvcc.architecture;
        let Some(commands) = plan.stages.for_architecture(architecture) else {
            let what = format!("nvcc would not compile for {}", architecture.ptx());
            return Err(worker.bad_output(what));
        };
        let module_id = |worker: &Worker<'_>| preparation.module_id(worker);
        let front_end = front_end(plan, &commands, &module_id, nvcc)
            .ok_or_else(|| worker.bad_output(UNEXPECTED))?;
        let stub_file = front_end.cicc.files.stub.as_ref();

        let translated = device::translate(nvcc, &front_end, worker)?;
        let assemble = |worker: &Worker<'_>| translated.assemble(nvcc, worker);
        let compile_host = |worker: &Worker<'_>| {
            EarlyObject::compile(&translated.compiled, preparation.host_code(worker))
        };
        let (mut early, attempt) = if stub_file == Some(&preparation.host_code(worker).stub()?) {
            worker.both(compile_host, assemble)
        } else {
            (None, assemble(worker))
        };
        let DeviceCode { compiled, cubin, measured, reads } =
            translated.finish(attempt, nvcc, &front_end, worker)?;
        // If ptxas has refused the shards, the stub is now that of a whole compile.
        early.take_if(|early| early.stub != compiled.stub);

        write(&commands.ptx, &compiled.ptx)?;
        if let Some(file) = stub_file {
            write(file, &compiled.stub)?;
        }
        for file in &commands.cubins {
            write(file, &cubin)?;
        }
        Ok(Self { architecture, measured, reads, early })
    }
}

fn front_end<'a>(
    plan: &ObjectPlan<'_>,
    commands: &DeviceCommands<'_>,
    module_id: ModuleId<'a>,
    nvcc: &Nvcc<'_>,
) -> Option<FrontEnd<'a>> {
    let mut planned = commands.cicc.clone();
    if !nvcc.keeps_lines {
        planned.add_flag("-generate-line-info");
    }
    let source = commands.preprocessor.product()?;
    let preprocessor = Preprocessor::direct(plan.command(commands.preprocessor), source.clone());
    let cicc = ObjectCicc {
        program: plan.command(&PlannedCommand { arguments: Vec::new(), ..planned.clone() }),
        module_id,
        planned,
        folder: plan.folder.to_owned(),
        source,
        ptx: commands.ptx.clone(),
    };
    Some(FrontEnd::for_object(preprocessor, cicc))
}
