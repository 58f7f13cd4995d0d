//! Vulkan's drivers, through `VK_KHR_pipeline_executable_properties`.
//!
//! Only pipelines are destroyed. The rest is small, and the process ends when it has answered.

#![expect(unsafe_code, reason = "every call of Vulkan is unsafe")]

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};
use std::io::Cursor;

use anyhow::{Context, Result, anyhow};
use ash::khr::pipeline_executable_properties as executable;
use ash::vk;
use kernelsmith::{Binding, BindingKind, Figure, Image, Kernel, Target};

use super::{Answer, Device, Driver, Figures};

const LACKS_STATISTICS: &str =
    "gives no statistics (Mesa's RADV does, with no GPU, under RADV_FORCE_FAMILY=navi21)";

pub(super) struct Vulkan {
    /// Keeps the loader in memory.
    _entry: ash::Entry,
    instance: ash::Instance,
    gpus: Vec<vk::PhysicalDevice>,
}

struct Gpu {
    device: ash::Device,
    executable: executable::Device,
    properties: vk::PhysicalDeviceProperties,
}

impl Vulkan {
    pub(super) fn load() -> Result<Self> {
        // SAFETY: this loads the system's Vulkan loader, whose initialisers have no preconditions.
        let entry = unsafe { ash::Entry::load() }.ok();
        let entry =
            entry.context("there is no Vulkan loader (libvulkan); it comes with a GPU's driver")?;
        let application =
            vk::ApplicationInfo::default().api_version(vk::make_api_version(0, 1, 4, 0));
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: `info` is fully initialised, and outlives the call.
        let instance =
            unsafe { entry.create_instance(&info, None) }.map_err(failed("vkCreateInstance"))?;
        // SAFETY: the instance is never destroyed.
        let gpus = unsafe { instance.enumerate_physical_devices() }
            .map_err(failed("vkEnumeratePhysicalDevices"))?;
        Ok(Self { _entry: entry, instance, gpus })
    }

    fn describe(
        &self,
        gpu: vk::PhysicalDevice,
    ) -> Result<(vk::PhysicalDeviceProperties, Vec<CString>)> {
        // SAFETY: `gpu` belongs to this instance.
        let (properties, extensions) = unsafe {
            (
                self.instance.get_physical_device_properties(gpu),
                self.instance.enumerate_device_extension_properties(gpu),
            )
        };
        let extensions = extensions.map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
        let names = extensions.iter().filter_map(|it| it.extension_name_as_c_str().ok());
        Ok((properties, names.map(CStr::to_owned).collect()))
    }
}

impl Driver for Vulkan {
    fn devices(&self) -> Result<Vec<(String, Option<&'static str>)>> {
        let device = |gpu: &vk::PhysicalDevice| {
            let (properties, extensions) = self.describe(*gpu)?;
            let name = properties.device_name_as_c_str()?.to_string_lossy().into_owned();
            let can_answer = extensions.iter().any(|it| **it == *executable::NAME)
                && properties.api_version >= vk::API_VERSION_1_1;
            Ok((name, (!can_answer).then_some(LACKS_STATISTICS)))
        };
        self.gpus.iter().map(device).collect()
    }

    /// Turns on the features that the device has, since a shader may need any. Robust access would
    /// change the code, and stays off.
    fn open(&self, device: usize) -> Result<Box<dyn Device + '_>> {
        let gpu = self.gpus[device];
        let (properties, _) = self.describe(gpu)?;
        let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
        let (mut v11, mut v12, mut v13) = <(
            vk::PhysicalDeviceVulkan11Features<'_>,
            vk::PhysicalDeviceVulkan12Features<'_>,
            vk::PhysicalDeviceVulkan13Features<'_>,
        )>::default();
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut statistics);
        if properties.api_version >= vk::API_VERSION_1_2 {
            features = features.push_next(&mut v11).push_next(&mut v12);
        }
        if properties.api_version >= vk::API_VERSION_1_3 {
            features = features.push_next(&mut v13);
        }
        // SAFETY: the chain holds only what the device's version and extensions have.
        unsafe { self.instance.get_physical_device_features2(gpu, &mut features) };
        features.features.robust_buffer_access = vk::FALSE;

        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [executable::NAME.as_ptr()];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        // SAFETY: all that `info` points to outlives the call.
        let device = unsafe { self.instance.create_device(gpu, &info, None) }
            .map_err(failed("vkCreateDevice"))?;
        let executable = executable::Device::new(&self.instance, &device);
        Ok(Box::new(Gpu { device, executable, properties }))
    }
}

impl Device for Gpu {
    fn load(&self, image: &Image, bytes: Vec<u8>) -> Result<Answer> {
        let minor = vk::api_version_minor(self.properties.api_version);
        if matches!(image.target, Target::Vulkan(needed) if u32::from(needed) > minor) {
            return Ok(Answer::Unfit(format!("this device has Vulkan 1.{minor}")));
        }
        if !image.kernels.iter().any(is_compute) {
            return Ok(Answer::Unfit(
                "only a compute shader makes a pipeline by itself".to_owned(),
            ));
        }
        let words = ash::util::read_spv(&mut Cursor::new(bytes))?;
        // SAFETY: the build has read these words as SPIR-V. If the driver cannot, only the child ends.
        let module = unsafe {
            self.device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
        };
        let module = module.map_err(failed("vkCreateShaderModule"))?;
        let all = image
            .kernels
            .iter()
            .map(|it| self.figures(module, it).with_context(|| it.name.clone()));
        all.collect::<Result<_>>().map(Answer::Loaded)
    }
}

fn is_compute(kernel: &Kernel) -> bool {
    kernel.shader.as_ref().is_some_and(|shader| shader.stage == "compute")
}

impl Gpu {
    fn figures(&self, module: vk::ShaderModule, kernel: &Kernel) -> Result<Figures> {
        let Some(shader) = kernel.shader.as_ref().filter(|_| is_compute(kernel)) else {
            return Ok(Figures::default());
        };
        let name = CString::new(&*kernel.symbol)?;
        let stage =
            vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
            .stage(stage.module(module).name(&name))
            .layout(self.layout(&shader.bindings, shader.push_constants.is_some())?);
        // SAFETY: the layout has every binding that the entry point uses.
        let pipelines = unsafe {
            self.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
        };
        let pipeline =
            pipelines.map_err(|(_, status)| failed("vkCreateComputePipelines")(status))?[0];
        let statistics = self.statistics(pipeline);
        // SAFETY: nothing uses the pipeline any more.
        unsafe { self.device.destroy_pipeline(pipeline, None) };
        statistics.map(|statistics| figures(&statistics))
    }

    fn layout(&self, bindings: &[Binding], has_push_constants: bool) -> Result<vk::PipelineLayout> {
        let (limits, compute) = (&self.properties.limits, vk::ShaderStageFlags::COMPUTE);
        let mut sets = Vec::<BTreeMap<_, _>>::new();
        for binding in bindings {
            anyhow::ensure!(
                binding.set < limits.max_bound_descriptor_sets,
                "this device has no set {}",
                binding.set
            );
            let entry = vk::DescriptorSetLayoutBinding::default()
                .binding(binding.binding)
                .descriptor_type(descriptor_type(binding.kind)?)
                .descriptor_count(binding.count.unwrap_or(1))
                .stage_flags(compute);
            sets.resize_with(sets.len().max(binding.set as usize + 1), BTreeMap::new);
            sets[binding.set as usize].insert(binding.binding, entry);
        }
        let sets = sets.into_iter().map(|set| {
            let entries: Vec<_> = set.into_values().collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
            // SAFETY: `entries` outlives the call.
            unsafe { self.device.create_descriptor_set_layout(&info, None) }
                .map_err(failed("vkCreateDescriptorSetLayout"))
        });
        let sets = sets.collect::<Result<Vec<_>>>()?;
        let all = vk::PushConstantRange::default()
            .stage_flags(compute)
            .size(limits.max_push_constants_size);
        let ranges = Vec::from_iter(has_push_constants.then_some(all));
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&ranges);
        // SAFETY: `sets` belong to this device, and they and `ranges` outlive the call.
        unsafe { self.device.create_pipeline_layout(&info, None) }
            .map_err(failed("vkCreatePipelineLayout"))
    }

    /// The driver's integer statistics, by name.
    fn statistics(&self, pipeline: vk::Pipeline) -> Result<HashMap<String, u32>> {
        let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        // SAFETY: the pipeline captured its statistics, and a compute pipeline has an executable 0.
        let all = unsafe { self.executable.get_pipeline_executable_statistics(&info) };
        let all = all.map_err(failed("vkGetPipelineExecutableStatisticsKHR"))?;
        let whole =
            all.iter().filter(|it| it.format == vk::PipelineExecutableStatisticFormatKHR::UINT64);
        let named = whole.filter_map(|statistic| {
            // SAFETY: the statistic's format says that `u64` is the union's active field.
            let value = u32::try_from(unsafe { statistic.value.u64 }).ok()?;
            Some((statistic.name_as_c_str().ok()?.to_str().ok()?.to_owned(), value))
        });
        Ok(named.collect())
    }
}

/// Each driver names its own statistics. These are RADV's, and NVIDIA's for registers.
fn figures(statistics: &HashMap<String, u32>) -> Figures {
    let get = |name: &str| statistics.get(name).copied();
    let bytes = |name| get(name).map(|registers| registers.saturating_mul(4));
    super::known([
        (Figure::Registers, get("VGPRs").or(get("Register Count"))),
        (Figure::ScalarRegisters, get("SGPRs")),
        (Figure::SpillBytes, bytes("Spilled VGPRs")),
        (Figure::ScalarSpillBytes, bytes("Spilled SGPRs")),
        (Figure::SharedBytes, get("LDS size")),
    ])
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
        other => anyhow::bail!("no pipeline can be made here for a binding of the kind `{other}`"),
    })
}

fn failed(call: &'static str) -> impl Fn(vk::Result) -> anyhow::Error {
    move |status| anyhow!("{call} gives VK_{status:?}: {status}")
}
