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
    found.find(|capabilities| !capabilities.is_empty()).unwrap_or_else(|| {
        let board = std::fs::read(DEVICE_TREE).unwrap_or_default();
        of_jetson(&board).into_iter().collect()
    })
}

/// Lists what an Arm board is compatible with, such as `nvidia,tegra234`.
const DEVICE_TREE: &str = "/proc/device-tree/compatible";

/// A Jetson may have no nvidia-smi, but its chip tells its GPU.
fn of_jetson(compatible: &[u8]) -> Option<u32> {
    compatible.split(|byte| *byte == 0).find_map(|name| match name {
        b"nvidia,tegra210" => Some(53),
        b"nvidia,tegra186" => Some(62),
        b"nvidia,tegra194" => Some(72),
        b"nvidia,tegra234" => Some(87),
        b"nvidia,tegra264" => Some(110),
        _ => None,
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jetson_is_known_by_its_chip_and_another_board_is_not() {
        let orin = b"nvidia,p3737-0000+p3701-0000\0nvidia,p3701-0000\0nvidia,tegra234\0";
        assert_eq!(of_jetson(orin), Some(87));
        assert_eq!(of_jetson(b"raspberrypi,5-model-b\0brcm,bcm2712\0"), None);
    }
}
