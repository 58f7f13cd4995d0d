//! The optional features that a shader needs, by its SPIR-V capabilities and its bindings.

use kernelsmith_config::Lint;
use kernelsmith_model::{
    Binding, BindingKind, Image, Module, Profile, SampleType, SortedSet, Target, suggestion,
};

use crate::breach::Breach;

/// What every device of WebGPU and of Vulkan has.
const UNIVERSAL: &[&str] = &[
    "Shader",
    "Matrix",
    "Sampled1D",
    "Image1D",
    "SampledBuffer",
    "ImageBuffer",
    "ImageQuery",
    "DerivativeControl",
    "InputAttachment",
    "StorageImageExtendedFormats",
];

/// What WebGPU always has, and Vulkan only as a feature.
const IN_WEBGPU: &[&str] = &["SampledCubeArray", "SampleRateShading"];

/// Each capability that Vulkan requires of every device, with the minor version from which it does.
const IN_VULKAN: &[(&str, u8)] = &[
    ("DeviceGroup", 1),
    ("GroupNonUniform", 1),
    ("MultiView", 1),
    ("ShaderNonUniform", 2),
    ("DemoteToHelperInvocation", 3),
    ("DotProduct", 3),
    ("DotProductInputAll", 3),
    ("DotProductInput4x8Bit", 3),
    ("DotProductInput4x8BitPacked", 3),
    ("PhysicalStorageBufferAddresses", 3),
    ("StorageImageReadWithoutFormat", 3),
    ("StorageImageWriteWithoutFormat", 3),
    ("VulkanMemoryModel", 3),
    ("VulkanMemoryModelDeviceScope", 3),
    ("ExpectAssumeKHR", 4),
    ("FloatControls2", 4),
    ("GroupNonUniformRotateKHR", 4),
    ("ImageCubeArray", 4),
    ("ImageGatherExtended", 4),
    ("SampledCubeArray", 4),
    ("SampleRateShading", 4),
    ("Int8", 4),
    ("Int16", 4),
    ("InterpolationFunction", 4),
    ("SampledImageArrayDynamicIndexing", 4),
    ("StorageBuffer8BitAccess", 4),
    ("StorageBuffer16BitAccess", 4),
    ("StorageBufferArrayDynamicIndexing", 4),
    ("StorageImageArrayDynamicIndexing", 4),
    ("StorageTexelBufferArrayDynamicIndexing", 4),
    ("UniformBufferArrayDynamicIndexing", 4),
    ("UniformTexelBufferArrayDynamicIndexing", 4),
    ("VariablePointers", 4),
    ("VariablePointersStorageBuffer", 4),
];

/// The other features of wgpu and of Vulkan that give a capability, where they are not named after it.
const OTHER_FEATURES: &[(&str, &[&str])] = &[
    ("AtomicFloat16AddEXT", &["shaderBufferFloat16AtomicAdd", "shaderSharedFloat16AtomicAdd"]),
    (
        "AtomicFloat16MinMaxEXT",
        &["shaderBufferFloat16AtomicMinMax", "shaderSharedFloat16AtomicMinMax"],
    ),
    (
        "AtomicFloat32AddEXT",
        &[
            "SHADER_FLOAT32_ATOMIC",
            "shaderBufferFloat32AtomicAdd",
            "shaderSharedFloat32AtomicAdd",
            "shaderImageFloat32AtomicAdd",
        ],
    ),
    (
        "AtomicFloat32MinMaxEXT",
        &[
            "shaderBufferFloat32AtomicMinMax",
            "shaderSharedFloat32AtomicMinMax",
            "shaderImageFloat32AtomicMinMax",
        ],
    ),
    ("AtomicFloat64AddEXT", &["shaderBufferFloat64AtomicAdd", "shaderSharedFloat64AtomicAdd"]),
    (
        "AtomicFloat64MinMaxEXT",
        &["shaderBufferFloat64AtomicMinMax", "shaderSharedFloat64AtomicMinMax"],
    ),
    ("DotProduct", &["shaderIntegerDotProduct"]),
    ("DotProductInput4x8Bit", &["shaderIntegerDotProduct"]),
    ("DotProductInput4x8BitPacked", &["shaderIntegerDotProduct"]),
    ("DotProductInputAll", &["shaderIntegerDotProduct"]),
    ("DrawParameters", &["SHADER_DRAW_INDEX"]),
    (
        "FragmentBarycentricKHR",
        &["SHADER_BARYCENTRICS", "SHADER_PER_VERTEX", "fragmentShaderBarycentric"],
    ),
    ("GeometryPointSize", &["shaderTessellationAndGeometryPointSize"]),
    ("GroupNonUniformRotateKHR", &["shaderSubgroupRotate"]),
    ("ImageMSArray", &["shaderStorageImageMultisample"]),
    ("Int16", &["SHADER_I16"]),
    (
        "Int64Atomics",
        &[
            "SHADER_INT64_ATOMIC_ALL_OPS",
            "SHADER_INT64_ATOMIC_MIN_MAX",
            "TEXTURE_INT64_ATOMIC",
            "shaderSharedInt64Atomics",
            "shaderImageInt64Atomics",
        ],
    ),
    ("Int64ImageEXT", &["TEXTURE_INT64_ATOMIC", "shaderImageInt64Atomics"]),
    ("InterpolationFunction", &["sampleRateShading"]),
    ("MeshShadingEXT", &["EXPERIMENTAL_MESH_SHADER", "meshShader"]),
    ("MinLod", &["shaderResourceMinLod"]),
    (
        "RayQueryPositionFetchKHR",
        &["EXPERIMENTAL_RAY_HIT_VERTEX_RETURN", "rayTracingPositionFetch"],
    ),
    ("RayTracingKHR", &["EXPERIMENTAL_RAY_TRACING_PIPELINES", "rayTracingPipeline"]),
    ("RuntimeDescriptorArray", &["TEXTURE_BINDING_ARRAY", "BUFFER_BINDING_ARRAY"]),
    ("ShaderInvocationReorderEXT", &["EXPERIMENTAL_RAY_TRACING_INVOCATION_REORDER"]),
    ("ShaderLayer", &["shaderOutputLayer"]),
    (
        "ShaderNonUniform",
        &[
            "SAMPLED_TEXTURE_AND_STORAGE_BUFFER_ARRAY_NON_UNIFORM_INDEXING",
            "STORAGE_TEXTURE_ARRAY_NON_UNIFORM_INDEXING",
            "UNIFORM_BUFFER_BINDING_ARRAYS",
        ],
    ),
    ("ShaderViewportIndex", &["shaderOutputViewportIndex"]),
    ("SparseResidency", &["shaderResourceResidency"]),
    ("StorageBuffer16BitAccess", &["SHADER_I16"]),
    ("StorageImageWriteWithoutFormat", &["BGRA8UNORM_STORAGE"]),
    ("StorageInputOutput16", &["SHADER_I16"]),
    ("TessellationPointSize", &["shaderTessellationAndGeometryPointSize"]),
    ("UniformAndStorageBuffer16BitAccess", &["SHADER_I16"]),
    ("VulkanMemoryModel", &["EXPERIMENTAL_COOPERATIVE_MATRIX"]),
];

/// The feature that gives a capability in WebGPU or wgpu. `None` if none is needed.
fn webgpu_feature(capability: &str) -> Option<&str> {
    Some(match capability {
        // naga writes these for functions of plain WGSL, which other translations emulate.
        _ if IN_WEBGPU.contains(&capability) || capability.starts_with("DotProduct") => {
            return None;
        }
        _ if capability.starts_with("GroupNonUniform") => "subgroups",
        _ if capability.contains("16") && capability != "Int16" => "shader-f16",
        "ClipDistance" => "clip-distances",
        "Geometry" => "primitive-index",
        "Int64" => "shader-int64",
        "Float64" => "shader-f64",
        other => other,
    })
}

/// The feature that gives a capability in Vulkan 1.`minor`. `None` if none is needed.
fn vulkan_feature(capability: &str, minor: u8) -> Option<&str> {
    Some(match capability {
        _ if IN_VULKAN.iter().any(|&(name, since)| name == capability && since <= minor) => {
            return None;
        }
        "Int8" => "shaderInt8",
        "Int16" => "shaderInt16",
        "Int64" => "shaderInt64",
        "Int64Atomics" => "shaderBufferInt64Atomics",
        "Float16" => "shaderFloat16",
        "Float64" => "shaderFloat64",
        "Geometry" => "geometryShader",
        "Tessellation" => "tessellationShader",
        "ClipDistance" => "shaderClipDistance",
        "CullDistance" => "shaderCullDistance",
        "ImageCubeArray" | "SampledCubeArray" => "imageCubeArray",
        "DrawParameters" => "shaderDrawParameters",
        "PhysicalStorageBufferAddresses" => "bufferDeviceAddress",
        "CooperativeMatrixKHR" => "cooperativeMatrix",
        "RayQueryKHR" => "rayQuery",
        // Many features have the name of their capability, such as `storageBuffer16BitAccess`.
        other => other,
    })
}

pub(super) fn check(module: &Module, image: &Image, lint: &Lint, profile: Profile) -> Vec<Breach> {
    let is_shader = image.kernels.iter().any(|kernel| kernel.shader.is_some());
    if !is_shader || (profile == Profile::Custom && lint.features.is_none()) {
        return Vec::new();
    }
    let mut listed = Vec::new();
    for feature in lint.features.as_deref().unwrap_or_default() {
        listed.push(feature.as_str());
    }

    let mut breaches = Vec::new();
    for &feature in &lacking_features(image, profile, &listed) {
        let message = format!(
            "`{}` needs the feature {feature}, which the `{profile}` profile lacks",
            module.name
        );
        let mut help = format!("if all your devices have it, add \"{feature}\" to `features`");
        if let Some(near) = suggestion(feature, listed.clone()) {
            help = format!("`features` has `{near}`, which is another name; {help}");
        }
        breaches.push(Breach { message, help: Some(help), location: None });
    }
    breaches
}

/// The features that `image` needs, and that neither `profile` has nor the policy has `listed`.
fn lacking_features<'a>(image: &'a Image, profile: Profile, listed: &[&str]) -> SortedSet<&'a str> {
    let is_listed = |name: &str| listed.iter().any(|feature| is_same_name(feature, name));
    let mut lacking = SortedSet::new();
    if profile == Profile::WebGpu {
        for kernel in &image.kernels {
            let Some(shader) = &kernel.shader else { continue };
            for binding in &shader.bindings {
                for feature in wgpu_features(binding) {
                    if !is_listed(feature) {
                        lacking.insert(feature);
                    }
                }
            }
        }
    }

    let minor = match (profile, &image.target) {
        (Profile::Vulkan14, _) => 4,
        (_, Target::Vulkan(minor)) => *minor,
        _ => 0,
    };
    let capabilities = match &image.spirv {
        Some(spirv) => &spirv.capabilities,
        None => image.capabilities.as_deref().unwrap_or_default(),
    };
    for capability in capabilities {
        let webgpu = webgpu_feature(capability);
        let vulkan = vulkan_feature(capability, minor);
        let Some(feature) = (if profile == Profile::WebGpu { webgpu } else { vulkan }) else {
            continue;
        };
        let is_available = UNIVERSAL.contains(&capability.as_str())
            || is_listed(capability)
            || webgpu.is_some_and(is_listed)
            || vulkan.is_some_and(is_listed)
            || other_features(capability).iter().any(|other| is_listed(other));
        if !is_available {
            lacking.insert(feature);
        }
    }
    lacking
}

fn other_features(capability: &str) -> &'static [&'static str] {
    for &(name, features) in OTHER_FEATURES {
        if name == capability {
            return features;
        }
    }
    &[]
}

/// The features of wgpu that a binding needs, and that no capability shows.
fn wgpu_features(binding: &Binding) -> Vec<&str> {
    use BindingKind as Kind;

    let mut features = Vec::new();
    if binding.count != Some(1) {
        features.push(match binding.kind {
            Kind::UniformBuffer | Kind::StorageBuffer => "buffer-binding-array",
            Kind::AccelerationStructure => "acceleration-structure-binding-array",
            _ => "texture-binding-array",
        });
        if matches!(binding.kind, Kind::StorageBuffer | Kind::StorageImage) {
            features.push("storage-resource-binding-array");
        }
    }
    let Some(texture) = &binding.texture else { return features };
    if texture.sample_type == SampleType::External {
        features.push("external-texture");
    }
    let format = texture.format.as_deref().unwrap_or_default();
    if texture.atomic && format != "r64uint" {
        features.push("texture-atomic");
    }
    if format.ends_with("16unorm") || format.ends_with("16snorm") {
        features.push("texture-format-16bit-norm");
    }
    features
}

/// Whether two names are of one feature, as WebGPU, wgpu, Vulkan and SPIR-V spell it: `shader-f16` and
/// `SHADER_F16`, `subgroups` and `SUBGROUP`, or `shaderQuadControl` and `QuadControlKHR`.
fn is_same_name(a: &str, b: &str) -> bool {
    fn stem(name: &str) -> String {
        let letters = name.replace(['-', '_'], "").to_ascii_lowercase();
        let mut stem = letters.as_str();
        for prefix in ["wgpu", "experimental", "shader"] {
            stem = stem.strip_prefix(prefix).unwrap_or(stem);
        }
        for suffix in ["khr", "ext", "s"] {
            stem = stem.strip_suffix(suffix).unwrap_or(stem);
        }
        stem.to_owned()
    }
    stem(a) == stem(b)
}
