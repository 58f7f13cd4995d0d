//! The GPUs of this machine.

use kernelsmith_backend::Probe;
use kernelsmith_exec::Command;
use kernelsmith_model::{CudaFeatures, SortedSet, Target};

use crate::toolkit::Toolkit;

/// The distinct compute capabilities of this machine's GPUs. A query tool that is missing, fails or
/// prints something else finds none.
pub(crate) fn capabilities(toolkit: &Toolkit, probe: &Probe<'_>) -> SortedSet<u32> {
    let mut queries = Vec::new();
    if let Some(smi) = probe.program("nvidia-smi") {
        queries.push(Command::new(smi).args(["--query-gpu=compute_cap", "--format=csv,noheader"]));
    }
    // This one works in containers that have the driver's library and no nvidia-smi.
    if let Some(program) = probe.program_in("__nvcc_device_query", &toolkit.path) {
        queries.push(Command::new(program));
    }
    for query in queries {
        let capabilities = read(&probe.ask_for_gpus(query).unwrap_or_default());
        if !capabilities.is_empty() {
            return capabilities;
        }
    }
    let mut capabilities = SortedSet::new();
    if let Some(capability) = of_jetson(&std::fs::read(DEVICE_TREE).unwrap_or_default()) {
        capabilities.insert(capability);
    }
    capabilities
}

/// Lists what an Arm board is compatible with, such as `nvidia,tegra234`.
const DEVICE_TREE: &str = "/proc/device-tree/compatible";

/// A Jetson may have no nvidia-smi, but its chip tells its GPU.
fn of_jetson(compatible: &[u8]) -> Option<u32> {
    for name in String::from_utf8_lossy(compatible).split('\0') {
        match name {
            "nvidia,tegra210" => return Some(53),
            "nvidia,tegra186" => return Some(62),
            "nvidia,tegra194" => return Some(72),
            "nvidia,tegra234" => return Some(87),
            "nvidia,tegra264" => return Some(110),
            _ => {}
        }
    }
    None
}

/// Parses the lines that hold only capabilities, such as `9.0` or `80,90`.
fn read(answer: &str) -> SortedSet<u32> {
    let mut capabilities = SortedSet::new();
    for line in answer.lines() {
        for &capability in &read_line(line).unwrap_or_default() {
            capabilities.insert(capability);
        }
    }
    capabilities
}

fn read_line(line: &str) -> Option<Vec<u32>> {
    let mut capabilities = Vec::new();
    for word in line.split(',') {
        match word.parse() {
            Ok(Target::Cuda(target)) if target.features == CudaFeatures::Portable => {
                capabilities.push(target.capability);
            }
            _ => return None,
        }
    }
    Some(capabilities)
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
