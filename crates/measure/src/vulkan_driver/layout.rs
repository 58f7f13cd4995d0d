//! The pipeline layout that a shader needs.

use ash::vk;
use kernelsmith_model::{Binding, BindingKind, SortedMap};

use super::error::{DriverError, Result, failed};

/// Of two `bindings` with the same numbers, the later counts.
pub(super) fn create(
    device: &ash::Device,
    limits: &vk::PhysicalDeviceLimits,
    bindings: &[&Binding],
    stage: vk::ShaderStageFlags,
) -> Result<vk::PipelineLayout> {
    let mut sets = Vec::<SortedMap<_, _>>::new();
    for binding in bindings {
        if binding.set >= limits.max_bound_descriptor_sets {
            return Err(DriverError(format!("this device has no set {}", binding.set)));
        }
        let entry = vk::DescriptorSetLayoutBinding::default()
            .binding(binding.binding)
            .descriptor_type(descriptor_type(binding.kind)?)
            .descriptor_count(binding.count.unwrap_or(1))
            .stage_flags(stage);
        sets.resize_with(sets.len().max(binding.set as usize + 1), SortedMap::new);
        sets[binding.set as usize].insert(binding.binding, entry);
    }
    let mut layouts = Vec::new();
    for set in sets {
        let entries: Vec<_> = set.into_values().collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
        // SAFETY: `entries` outlives the call.
        let layout = unsafe { device.create_descriptor_set_layout(&info, None) };
        layouts.push(layout.map_err(failed("vkCreateDescriptorSetLayout"))?);
    }
    let all = vk::PushConstantRange::default().stage_flags(stage);
    let ranges = [all.size(limits.max_push_constants_size)];
    let info =
        vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts).push_constant_ranges(&ranges);
    // SAFETY: `layouts` belong to this device, and they and `ranges` outlive the call.
    unsafe { device.create_pipeline_layout(&info, None) }.map_err(failed("vkCreatePipelineLayout"))
}

fn descriptor_type(kind: BindingKind) -> Result<vk::DescriptorType> {
    Ok(match kind {
        BindingKind::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
        BindingKind::StorageBuffer => vk::DescriptorType::STORAGE_BUFFER,
        BindingKind::Sampler => vk::DescriptorType::SAMPLER,
        BindingKind::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
        BindingKind::CombinedImageSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        BindingKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        BindingKind::UniformTexelBuffer => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        BindingKind::StorageTexelBuffer => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        BindingKind::InputAttachment => vk::DescriptorType::INPUT_ATTACHMENT,
        BindingKind::AccelerationStructure => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
        BindingKind::Other => {
            return Err(DriverError(format!(
                "no layout can be made for a binding of the kind `{kind}`"
            )));
        }
    })
}
