//! Descriptors and vertex attributes in wgpu's terms. An error says what wgpu does not have.

use kernelsmith_model::sets::{Descriptor, Stages};
use kernelsmith_model::{
    Binding, BindingAccess, BindingKind, SampleType, SamplerKind, Scalar, Texture,
    TextureDimension, VertexInput,
};

/// The storage formats that wgpu has, as it spells them.
const FORMATS: &str = "R8Unorm R8Snorm R8Uint R8Sint R16Uint R16Sint R16Unorm R16Snorm R16Float \
    Rg8Unorm Rg8Snorm Rg8Uint Rg8Sint R32Uint R32Sint R32Float Rg16Uint Rg16Sint Rg16Unorm Rg16Snorm \
    Rg16Float Rgba8Unorm Rgba8Snorm Rgba8Uint Rgba8Sint Bgra8Unorm Rgb10a2Uint Rgb10a2Unorm \
    Rg11b10Ufloat R64Uint Rg32Uint Rg32Sint Rg32Float Rgba16Uint Rgba16Sint Rgba16Unorm Rgba16Snorm \
    Rgba16Float Rgba32Uint Rgba32Sint Rgba32Float";

/// The stages that wgpu has.
const STAGES: &[&str] = &[
    "vertex",
    "fragment",
    "compute",
    "task",
    "mesh",
    "ray-generation",
    "any-hit",
    "closest-hit",
    "miss",
];

/// The length in the layout of an array that neither the shader nor the settings give one.
const DEFAULT_COUNT: u32 = 256;

/// The code for one descriptor of a group.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct GroupField {
    /// The variable's name in the shader.
    pub(super) name: String,
    pub(super) binding: u32,
    /// The type of the field, with the lifetime `'a`.
    pub(super) ty: String,
    /// The variant of `BindingResource`.
    pub(super) resource: String,
    /// The `BindGroupLayoutEntry`.
    pub(super) entry: String,
    pub(super) has_dynamic_offset: bool,
    /// For a uniform buffer with a dynamic offset, the bytes that are bound unless the user says.
    pub(super) window: Option<u32>,
    /// For a slice, the length of the array in the layout.
    pub(super) filled_to: Option<u32>,
}

impl GroupField {
    pub(super) fn of(descriptor: &Descriptor) -> Result<Self, String> {
        let &Descriptor { ref name, ref binding, stages, has_dynamic_offset, is_unsized } =
            descriptor;
        let refuse = |what: &str| format!("`{name}` is {what}, which wgpu cannot bind");
        let (ty, variant) =
            binding_type(binding, has_dynamic_offset).map_err(|what| refuse(&what))?;
        let element = match variant {
            "Buffer" => "::wgpu::BufferBinding<'a>".to_owned(),
            "AccelerationStructure" => "&'a ::wgpu::Tlas".to_owned(),
            other => format!("&'a ::wgpu::{other}"),
        };
        let length = binding.count.unwrap_or(DEFAULT_COUNT);
        let (field, resource, count) = if !descriptor.is_array() {
            (element, variant.to_owned(), "None".to_owned())
        } else if variant == "ExternalTexture" {
            return Err(refuse("an array of external textures"));
        } else {
            (
                if is_unsized {
                    format!("&'a [{element}]")
                } else {
                    format!("&'a [{element}; {length}]")
                },
                format!("{variant}Array"),
                format!("::core::num::NonZeroU32::new({length})"),
            )
        };
        let entry = format!(
            "::wgpu::BindGroupLayoutEntry {{ binding: {}, visibility: {}, \
             ty: ::wgpu::BindingType::{ty}, count: {count} }}",
            binding.binding,
            visibility(stages),
        );
        let has_window = has_dynamic_offset && binding.kind == BindingKind::UniformBuffer;
        Ok(Self {
            name: name.clone(),
            binding: binding.binding,
            ty: field,
            resource,
            entry,
            has_dynamic_offset,
            window: if has_window { binding.min_size } else { None },
            filled_to: is_unsized.then_some(length),
        })
    }
}

/// The variant of `BindingType` with its fields, and the variant of `BindingResource`.
fn binding_type(
    binding: &Binding,
    has_dynamic_offset: bool,
) -> Result<(String, &'static str), String> {
    let Binding { kind, access, min_size, texture, sampler, .. } = binding;
    let buffer = |ty: &str| {
        let size = min_size.unwrap_or(0);
        let fields = format!(
            "ty: ::wgpu::BufferBindingType::{ty}, has_dynamic_offset: {has_dynamic_offset}, \
             min_binding_size: ::wgpu::BufferSize::new({size})"
        );
        (format!("Buffer {{ {fields} }}"), "Buffer")
    };
    Ok(match (kind, texture) {
        (BindingKind::UniformBuffer, _) => buffer("Uniform"),
        (BindingKind::StorageBuffer, _) => {
            buffer(&format!("Storage {{ read_only: {} }}", *access == BindingAccess::Read))
        }
        (BindingKind::Sampler, _) => {
            let kind = sampler.unwrap_or(SamplerKind::Filtering);
            (format!("Sampler(::wgpu::SamplerBindingType::{kind:?})"), "Sampler")
        }
        (BindingKind::SampledImage, Some(texture)) => sampled(texture)?,
        (BindingKind::StorageImage, Some(texture)) => (storage(texture, *access)?, "TextureView"),
        (BindingKind::AccelerationStructure, _) => {
            ("AccelerationStructure { vertex_return: false }".to_owned(), "AccelerationStructure")
        }
        (BindingKind::SampledImage | BindingKind::StorageImage, None) => {
            return Err("declared as several types of image".to_owned());
        }
        (other, _) => return Err(format!("a descriptor of the type {other}")),
    })
}

fn sampled(texture: &Texture) -> Result<(String, &'static str), String> {
    let sample_type = match texture.sample_type {
        SampleType::External => return Ok(("ExternalTexture".to_owned(), "ExternalTexture")),
        SampleType::Float => "Float { filterable: true }",
        SampleType::UnfilterableFloat => "Float { filterable: false }",
        SampleType::Depth => "Depth",
        SampleType::Sint => "Sint",
        SampleType::Uint => "Uint",
    };
    let dimension = view_dimension(texture)?;
    let multisampled = texture.multisampled;
    let fields = format!(
        "sample_type: ::wgpu::TextureSampleType::{sample_type}, {dimension}, multisampled: {multisampled}"
    );
    Ok((format!("Texture {{ {fields} }}"), "TextureView"))
}

fn storage(texture: &Texture, access: BindingAccess) -> Result<String, String> {
    let Some(declared) = &texture.format else {
        return Err("a storage image with no format".to_owned());
    };
    let Some(format) = FORMATS.split(' ').find(|known| known.eq_ignore_ascii_case(declared)) else {
        return Err(format!("a storage image of the format {declared}"));
    };
    let access = match access {
        _ if texture.atomic => "Atomic",
        BindingAccess::Read => "ReadOnly",
        BindingAccess::Write => "WriteOnly",
        BindingAccess::ReadWrite => "ReadWrite",
    };
    Ok(format!(
        "StorageTexture {{ access: ::wgpu::StorageTextureAccess::{access}, \
         format: ::wgpu::TextureFormat::{format}, {} }}",
        view_dimension(texture)?
    ))
}

fn view_dimension(texture: &Texture) -> Result<String, String> {
    match texture.dimension {
        other @ (TextureDimension::D1Array | TextureDimension::Buffer) => {
            Err(format!("a {other} image"))
        }
        known => Ok(format!("view_dimension: ::wgpu::TextureViewDimension::{known:?}")),
    }
}

pub(super) fn check_stage(stage: &str) -> Result<(), String> {
    if STAGES.contains(&stage) { Ok(()) } else { Err(format!("wgpu has no {stage} stage")) }
}

/// The `ShaderStages`, without those of other modules that wgpu lacks.
fn visibility(stages: Stages) -> String {
    let mut flags = None;
    for stage in stages.names() {
        if !STAGES.contains(&stage) {
            continue;
        }
        let flag =
            format!("::wgpu::ShaderStages::{}", stage.to_ascii_uppercase().replace('-', "_"));
        flags = Some(match flags {
            Some(earlier) => format!("{earlier}.union({flag})"),
            None => flag,
        });
    }
    flags.unwrap_or_else(|| "::wgpu::ShaderStages::NONE".to_owned())
}

/// The `VertexAttribute`.
pub(super) fn attribute(offset: u64, input: &VertexInput) -> Result<String, String> {
    let VertexInput { location, scalar, components, .. } = input;
    let refusal = || {
        format!("wgpu has no vertex format for {components} of {scalar}, at location {location}")
    };
    let kind = match scalar {
        Scalar::U8 | Scalar::U16 | Scalar::U32 => "Uint",
        Scalar::I8 | Scalar::I16 | Scalar::I32 => "Sint",
        Scalar::F16 | Scalar::F32 | Scalar::F64 => "Float",
        _ => return Err(refusal()),
    };
    let count = match (components, scalar.size()) {
        (1, _) => String::new(),
        (2 | 4, _) | (3, 4..) => format!("x{components}"),
        _ => return Err(refusal()),
    };
    Ok(format!(
        "::wgpu::VertexAttribute {{ format: ::wgpu::VertexFormat::{kind}{}{count}, offset: {offset}, \
         shader_location: {location} }}",
        8 * scalar.size()
    ))
}
