//! Loads a driver, lists its GPUs, and opens one.

use std::ffi::{CStr, CString};
use std::path::Path;

use ash::ext::graphics_pipeline_library;
use ash::khr::{pipeline_executable_properties, pipeline_library};
use ash::vk;

use super::error::{DriverError, Result, failed};
use super::pipeline::Gpu;

/// An instance of Vulkan.
pub struct Instance {
    /// Keeps the library in memory.
    _entry: ash::Entry,
    raw: ash::Instance,
}

/// A GPU that an [`Instance`] offers.
#[non_exhaustive]
pub struct Adapter {
    /// The driver's name for the GPU.
    pub name: String,
    /// What the driver says of its own version: `Mesa 22.3.6`.
    pub driver: String,
    /// The minor version of Vulkan 1 that it supports.
    pub minor_version: u32,
    handle: vk::PhysicalDevice,
    limits: vk::PhysicalDeviceLimits,
    extensions: Vec<CString>,
}

impl Adapter {
    /// Whether the driver can tell what it made of a shader.
    pub fn gives_statistics(&self) -> bool {
        self.has(pipeline_executable_properties::NAME) && self.minor_version >= 1
    }

    fn has(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|own| **own == *extension)
    }
}

impl Instance {
    /// With the drivers that the system's loader finds.
    ///
    /// # Errors
    /// If there is no loader, or no driver.
    pub fn of_system() -> Result<Self> {
        const ABSENT: &str = "there is no Vulkan loader (libvulkan); it comes with a GPU's driver";
        // SAFETY: this loads the system's Vulkan loader, whose initialisers have no preconditions.
        Self::new(unsafe { ash::Entry::load() }.map_err(|_| DriverError(ABSENT.into()))?)
    }

    /// With one driver, and without the loader, whose layers and other drivers would interfere.
    pub(crate) fn of_driver(library: &Path) -> Result<Self> {
        let unusable = |error: libloading::Error| DriverError(error.to_string());
        // SAFETY: a driver's initialisers have no preconditions, and its entry point has this type.
        // The library is never unloaded.
        let entry = unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(library).map_err(unusable)?));
            let get_instance_proc_addr =
                *library.get(b"vk_icdGetInstanceProcAddr").map_err(unusable)?;
            ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })
        };
        Self::new(entry)
    }

    fn new(entry: ash::Entry) -> Result<Self> {
        let application =
            vk::ApplicationInfo::default().api_version(vk::make_api_version(0, 1, 4, 0));
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: `info` is fully initialised, and outlives the call.
        let raw =
            unsafe { entry.create_instance(&info, None) }.map_err(failed("vkCreateInstance"))?;
        Ok(Self { _entry: entry, raw })
    }

    /// Every GPU.
    ///
    /// # Errors
    /// If the driver fails to list them.
    pub fn adapters(&self) -> Result<Vec<Adapter>> {
        // SAFETY: the instance is never destroyed.
        let handles = unsafe { self.raw.enumerate_physical_devices() };
        let handles = handles.map_err(failed("vkEnumeratePhysicalDevices"))?;
        let mut adapters = Vec::new();
        for handle in handles {
            adapters.push(self.describe(handle)?);
        }
        Ok(adapters)
    }

    fn describe(&self, handle: vk::PhysicalDevice) -> Result<Adapter> {
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
        // SAFETY: `handle` belongs to this instance, and a driver skips a struct that it does not know.
        let extensions = unsafe {
            self.raw.get_physical_device_properties2(handle, &mut all);
            self.raw.enumerate_device_extension_properties(handle)
        };
        let extensions = extensions.map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
        let mut names = Vec::new();
        for extension in &extensions {
            if let Ok(name) = extension.extension_name_as_c_str() {
                names.push(name.to_owned());
            }
        }
        let properties = all.properties;
        let text = |name: &CStr| name.to_string_lossy().into_owned();
        Ok(Adapter {
            name: properties.device_name_as_c_str().map(text).unwrap_or_default(),
            driver: driver.driver_info_as_c_str().map(text).unwrap_or_default(),
            minor_version: vk::api_version_minor(properties.api_version),
            handle,
            limits: properties.limits,
            extensions: names,
        })
    }

    /// Turns on the features that the GPU has, since a shader may need any. Robust access would
    /// change the code, and stays off.
    ///
    /// # Errors
    /// If the driver refuses, as it does unless it [gives statistics](Adapter::gives_statistics).
    pub fn open(&self, adapter: &Adapter) -> Result<Gpu> {
        let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
        let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default();
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut statistics);
        let mut extensions = vec![pipeline_executable_properties::NAME.as_ptr()];
        if adapter.minor_version >= 2 {
            features = features.push_next(&mut v11).push_next(&mut v12);
        }
        if adapter.minor_version >= 3 {
            features = features.push_next(&mut v13);
        }
        let has_libraries =
            adapter.minor_version >= 3 && adapter.has(graphics_pipeline_library::NAME);
        if has_libraries {
            features = features.push_next(&mut libraries);
            extensions.push(pipeline_library::NAME.as_ptr());
            extensions.push(graphics_pipeline_library::NAME.as_ptr());
        }
        // SAFETY: the chain holds only what the device's version and extensions have.
        unsafe { self.raw.get_physical_device_features2(adapter.handle, &mut features) };
        features.features.robust_buffer_access = vk::FALSE;

        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        // SAFETY: all that `info` points to outlives the call.
        let device = unsafe { self.raw.create_device(adapter.handle, &info, None) };
        let device = device.map_err(failed("vkCreateDevice"))?;
        let executables = pipeline_executable_properties::Device::new(&self.raw, &device);
        Ok(Gpu { device, executables, limits: adapter.limits, has_libraries })
    }
}
