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
}

impl GroupField {
    pub(super) fn of(Descriptor { name, binding, stages }: &Descriptor) -> Result<Self, String> {
        let refuse = |what: &str| format!("`{name}` is {what}, which wgpu cannot bind");
        let (ty, variant) = binding_type(binding).map_err(|what| refuse(&what))?;
        let element = match variant {
            "Buffer" => "::wgpu::BufferBinding<'a>".to_owned(),
            "AccelerationStructure" => "&'a ::wgpu::Tlas".to_owned(),
            other => format!("&'a ::wgpu::{other}"),
        };
        let (field, resource, count) = match binding.count {
            Some(1) => (element, variant.to_owned(), "None".to_owned()),
            Some(count) if variant != "ExternalTexture" => (
                format!("&'a [{element}; {count}]"),
                format!("{variant}Array"),
                format!("::core::num::NonZeroU32::new({count})"),
            ),
            _ => return Err(refuse("an array of no fixed length")),
        };
        let binding = binding.binding;
        let visibility = visibility(*stages)?;
        let entry = format!(
            "::wgpu::BindGroupLayoutEntry {{ binding: {binding}, visibility: {visibility}, \
             ty: ::wgpu::BindingType::{ty}, count: {count} }}"
        );
        Ok(Self { name: name.clone(), binding, ty: field, resource, entry })
    }
}

/// The variant of `BindingType` with its fields, and the variant of `BindingResource`.
fn binding_type(binding: &Binding) -> Result<(String, &'static str), String> {
    let Binding { kind, access, min_size, texture, sampler, .. } = binding;
    let buffer = |ty: &str| {
        let size = min_size.unwrap_or(0);
        let fields = format!(
            "ty: ::wgpu::BufferBindingType::{ty}, has_dynamic_offset: false, \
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

/// The `ShaderStages`.
pub(super) fn visibility(stages: Stages) -> Result<String, String> {
    let mut flags = None;
    for stage in stages.names() {
        if !STAGES.contains(&stage) {
            return Err(format!("wgpu has no {stage} stage"));
        }
        let flag =
            format!("::wgpu::ShaderStages::{}", stage.to_ascii_uppercase().replace('-', "_"));
        flags = Some(match flags {
            Some(earlier) => format!("{earlier}.union({flag})"),
            None => flag,
        });
    }
    Ok(flags.unwrap_or_else(|| "::wgpu::ShaderStages::NONE".to_owned()))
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
