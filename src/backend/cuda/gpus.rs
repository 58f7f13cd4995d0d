//! The GPUs of this machine.

use std::collections::BTreeSet;

use super::Toolkit;
use crate::backend::Probe;
use crate::exec::Command;
use crate::model::{CudaFeatures, Target};

/// The distinct compute capabilities of this machine's GPUs. A query tool that is missing, fails or
/// prints something else finds none.
pub(super) fn capabilities(toolkit: &Toolkit, probe: &Probe<'_>) -> BTreeSet<u32> {
    let smi = probe
        .program("nvidia-smi")
        .map(|smi| Command::new(smi).args(["--query-gpu=compute_cap", "--format=csv,noheader"]));
    // `__nvcc_device_query` works in containers that have the driver's library and no nvidia-smi.
    let query = probe.program_in("__nvcc_device_query", &toolkit.path).map(Command::new);
    let answers = smi.into_iter().chain(query).filter_map(|command| probe.ask_for_gpus(command));
    let mut found = answers.map(|answer| read(&answer));
    found.find(|capabilities| !capabilities.is_empty()).unwrap_or_default()
}

/// Parses the lines that hold only capabilities, such as `9.0` or `80,90`.
fn read(answer: &str) -> BTreeSet<u32> {
    let capability = |word: &str| match word.parse() {
        Ok(Target::Cuda(target)) if target.features == CudaFeatures::Portable => {
            Some(target.capability)
        }
        _ => None,
    };
    let lines =
        answer.lines().map(|line| line.split(',').map(capability).collect::<Option<Vec<_>>>());
    lines.flatten().flatten().collect()
}
