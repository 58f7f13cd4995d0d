//! What a driver says of a pipeline, and the figures that follow from it.

use ash::khr::pipeline_executable_properties;
use ash::vk;
use kernelsmith_model::{Figure, SortedMap, impl_json};

use super::error::{Result, failed};

/// A driver's statistics of one shader.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Statistics {
    /// The invocations in a subgroup.
    pub subgroup_size: u32,
    /// The whole numbers, by the driver's names for them.
    pub numbers: SortedMap<String, u32>,
}

impl_json!(Statistics { subgroup_size, numbers });

impl Statistics {
    /// Each driver names its own statistics. These are RADV's, and NVIDIA's for registers.
    pub fn figures(&self) -> SortedMap<Figure, u32> {
        let get = |name: &str| self.numbers.get(name).copied();
        let bytes = |name| get(name).map(|registers| registers.saturating_mul(4));
        let all = [
            (Figure::Registers, get("VGPRs").or(get("Register Count"))),
            (Figure::ScalarRegisters, get("SGPRs")),
            (Figure::SpillBytes, bytes("Spilled VGPRs")),
            (Figure::ScalarSpillBytes, bytes("Spilled SGPRs")),
            (
                Figure::StackBytes,
                get("Scratch size").and_then(|bytes| bytes.checked_div(self.subgroup_size)),
            ),
            (Figure::SharedBytes, get("LDS size")),
            (Figure::CodeBytes, get("Code size")),
        ];
        let mut figures = SortedMap::new();
        for (figure, value) in all {
            if let Some(value) = value {
                figures.insert(figure, value);
            }
        }
        figures
    }

    /// `None` if the driver has put off compiling `pipeline` until it is linked.
    pub(super) fn of(
        pipeline: vk::Pipeline,
        device: &pipeline_executable_properties::Device,
    ) -> Result<Option<Self>> {
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
        // SAFETY: the pipeline belongs to this device.
        let executables = unsafe { device.get_pipeline_executable_properties(&info) };
        let executables = executables.map_err(failed("vkGetPipelineExecutablePropertiesKHR"))?;
        let Some(first) = executables.first() else { return Ok(None) };

        let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        // SAFETY: the pipeline captured its statistics, and has an executable 0.
        let all = unsafe { device.get_pipeline_executable_statistics(&info) };
        let all = all.map_err(failed("vkGetPipelineExecutableStatisticsKHR"))?;
        let mut numbers = SortedMap::new();
        for statistic in &all {
            if statistic.format != vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                continue;
            }
            // SAFETY: the statistic's format says that `u64` is the union's active field.
            let value = unsafe { statistic.value.u64 };
            if let Ok(value) = u32::try_from(value)
                && let Ok(name) = statistic.name_as_c_str()
                && let Ok(name) = name.to_str()
            {
                numbers.insert(name.to_owned(), value);
            }
        }
        Ok(Some(Self { subgroup_size: first.subgroup_size, numbers }))
    }
}
