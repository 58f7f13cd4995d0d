//! Makes a pipeline of one entry point.

use std::ffi::CString;
use std::io::Cursor;

use ash::khr::pipeline_executable_properties;
use ash::vk;
use kernelsmith_model::{Image, Kernel};

use super::error::{DriverError, Result, failed};
use super::statistics::Statistics;
use super::{layout, specialization};

/// A GPU that is ready to compile shaders.
pub struct Gpu {
    pub(super) device: ash::Device,
    pub(super) executables: pipeline_executable_properties::Device,
    pub(super) limits: vk::PhysicalDeviceLimits,
    /// Whether a vertex or a fragment shader can be compiled without its partner.
    pub(super) has_libraries: bool,
}

impl Gpu {
    /// What the driver makes of one of the kernels of `image`, whose SPIR-V is `bytes`. `None` for a
    /// stage that it cannot compile alone.
    ///
    /// # Errors
    /// If the driver refuses the shader.
    pub fn compile(
        &self,
        image: &Image,
        bytes: &[u8],
        kernel: &Kernel,
    ) -> Result<Option<Statistics>> {
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;

        let (Some(shader), Some(spirv)) = (&kernel.shader, &image.spirv) else {
            return Ok(None);
        };
        let (flags, part) = match &*shader.stage {
            "compute" => (vk::ShaderStageFlags::COMPUTE, None),
            "vertex" if self.has_libraries => {
                (vk::ShaderStageFlags::VERTEX, Some(Part::PRE_RASTERIZATION_SHADERS))
            }
            "fragment" if self.has_libraries => {
                (vk::ShaderStageFlags::FRAGMENT, Some(Part::FRAGMENT_SHADER))
            }
            _ => return Ok(None),
        };
        let unusable = |error: &dyn std::error::Error| DriverError(error.to_string());
        let words =
            ash::util::read_spv(&mut Cursor::new(bytes)).map_err(|error| unusable(&error))?;
        let name = CString::new(&*kernel.symbol).map_err(|error| unusable(&error))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: the build has read these words as SPIR-V. If the driver cannot, only the child ends.
        let module = unsafe { self.device.create_shader_module(&info, None) };
        let (entries, data) = specialization::entries(&spirv.specialization_constants);
        let values = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(flags)
            .module(module.map_err(failed("vkCreateShaderModule"))?)
            .name(&name)
            .specialization_info(&values);
        // A driver may crash on a binding that the layout lacks, even one that no code uses.
        let mut bindings = Vec::new();
        for binding in &spirv.bindings {
            if binding.set < self.limits.max_bound_descriptor_sets {
                bindings.push(binding);
            }
        }
        // Another entry point may use one of these numbers for another kind of descriptor.
        bindings.extend(&shader.bindings);
        let layout = layout::create(&self.device, &self.limits, &bindings, flags)?;
        let pipeline = match part {
            None => self.compute_pipeline(stage, layout)?,
            Some(part) => self.library(stage, layout, part)?,
        };
        let statistics = Statistics::of(pipeline, &self.executables);
        // SAFETY: nothing uses the pipeline any more.
        unsafe { self.device.destroy_pipeline(pipeline, None) };
        statistics
    }

    fn compute_pipeline(
        &self,
        stage: vk::PipelineShaderStageCreateInfo<'_>,
        layout: vk::PipelineLayout,
    ) -> Result<vk::Pipeline> {
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
            .stage(stage)
            .layout(layout);
        // SAFETY: the layout has every binding of the module.
        let made = unsafe {
            self.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
        };
        Ok(made.map_err(|(_, status)| failed("vkCreateComputePipelines")(status))?[0])
    }

    /// One stage of a graphics pipeline. With no other stage to link with, all its outputs are kept.
    fn library(
        &self,
        stage: vk::PipelineShaderStageCreateInfo<'_>,
        layout: vk::PipelineLayout,
        part: vk::GraphicsPipelineLibraryFlagsEXT,
    ) -> Result<vk::Pipeline> {
        let stages = [stage];
        let mut part = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
        let mut rendering = vk::PipelineRenderingCreateInfo::default();
        let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default();
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(
                vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR
                    | vk::PipelineCreateFlags::LIBRARY_KHR,
            )
            .stages(&stages)
            .layout(layout)
            .dynamic_state(&dynamic)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .depth_stencil_state(&depth)
            .push_next(&mut part)
            .push_next(&mut rendering);
        // SAFETY: the layout has every binding of the module, and `info` all the state of either part.
        let made = unsafe {
            self.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
        };
        Ok(made.map_err(|(_, status)| failed("vkCreateGraphicsPipelines")(status))?[0])
    }
}
