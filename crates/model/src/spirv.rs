//! What a SPIR-V module asks of a device, and how a shader is bound.

use std::fmt;

use crate::{Scalar, Type, impl_stored, named_enum, stored_as_text};

/// What a SPIR-V module declares. A value that kernelsmith has no name for is given as its number.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spirv {
    /// The version of SPIR-V that a driver must support.
    pub version: SpirvVersion,
    /// The tool that generated the module.
    pub generator: String,
    /// The generator's version number.
    pub generator_version: u32,
    /// The capabilities, sorted: `Float64`, `Kernel`.
    pub capabilities: Vec<String>,
    /// The extensions, sorted: `SPV_KHR_expect_assume`.
    pub extensions: Vec<String>,
    /// The addressing model: `Logical`, `Physical64` and the like.
    pub addressing_model: String,
    /// The memory model: `GLSL450`, `OpenCL` or `Vulkan`.
    pub memory_model: String,
    /// The opcodes that kernelsmith does not know, sorted.
    pub unknown_opcodes: Vec<u32>,
    /// Every descriptor binding, used or not, by set and binding.
    pub bindings: Vec<Binding>,
    /// The constants that can be set when a pipeline or program is made, by id.
    pub specialization_constants: Vec<SpecializationConstant>,
    /// In a Vulkan shader with `bindings`, what keeps wgpu from running the module: something that
    /// naga refuses or misreads.
    pub naga_obstacle: Option<String>,
}

impl_stored!(Spirv {
    version,
    generator,
    generator_version,
    capabilities,
    extensions,
    addressing_model,
    memory_model,
    unknown_opcodes: optional,
    bindings: optional,
    specialization_constants: optional,
    naga_obstacle: optional,
});

/// A version of SPIR-V, written `1.4`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpirvVersion {
    /// The major version.
    pub major: u8,
    /// The minor version.
    pub minor: u8,
}

impl fmt::Display for SpirvVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl SpirvVersion {
    #[doc(hidden)]
    pub fn parse(text: &str) -> Result<Self, String> {
        let (major, minor) = text.trim().split_once('.').unwrap_or_default();
        match (major.parse(), minor.parse()) {
            (Ok(major), Ok(minor)) => Ok(Self { major, minor }),
            _ => Err(format!("`{text}` is not a SPIR-V version such as `1.4`")),
        }
    }
}

stored_as_text!(SpirvVersion, SpirvVersion::parse);

/// How an entry point of a graphics API fits into a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shader {
    /// The shader stage: `compute`, `vertex`, `fragment`, `mesh`, `closest-hit` and so on.
    pub stage: String,
    /// The descriptor bindings that the shader or a callee uses, by set and binding.
    pub bindings: Vec<Binding>,
    /// The block of push constants, if the shader uses one.
    pub push_constants: Option<PushConstants>,
    /// The attributes that a vertex shader takes, by location.
    pub vertex_inputs: Vec<VertexInput>,
    /// Whether a specialisation constant or an `override` can change the workgroup size.
    pub specializable_workgroup_size: bool,
    /// In MSL made from WGSL, the buffer from which the shader reads other buffers' sizes, if it
    /// needs one.
    pub metal_sizes: Option<MetalSizes>,
    /// In MSL made from WGSL, the length that the host must set for each index of threadgroup memory.
    pub metal_threadgroup_bytes: Vec<u32>,
    /// Workgroup memory as WebGPU counts it, with each variable rounded up to 16 bytes. `None` if
    /// there is none, or its size is unknown.
    pub webgpu_workgroup_bytes: Option<u32>,
}

impl_stored!(Shader {
    stage,
    bindings,
    push_constants,
    vertex_inputs: optional,
    specializable_workgroup_size: optional,
    metal_sizes: optional,
    metal_threadgroup_bytes: optional,
    webgpu_workgroup_bytes: optional,
});

/// One vertex attribute. A matrix or an array has one for each of its locations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VertexInput {
    /// The attribute's location.
    pub location: u32,
    /// The name of the variable, unless names were stripped.
    pub name: Option<String>,
    /// The type of each component, as the shader sees it.
    pub scalar: Scalar,
    /// The number of components, from 1 to 4.
    pub components: u32,
}

impl_stored!(VertexInput { location, name, scalar, components });

impl VertexInput {
    #[doc(hidden)]
    pub fn ty(&self) -> Type {
        match self.components {
            1 => Type::Scalar(self.scalar),
            count => Type::Array(Box::new(Type::Scalar(self.scalar)), count.into()),
        }
    }
}

/// The buffer that gives MSL the lengths of runtime-sized arrays.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MetalSizes {
    /// The index of this buffer in Metal's buffer table.
    pub slot: u32,
    /// The set and binding of each buffer whose size in bytes this one holds, as a `u32` each.
    pub of: Vec<(u32, u32)>,
}

impl_stored!(MetalSizes { slot, of });

/// One descriptor, or one array of them. Variables that alias one descriptor share an entry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binding {
    /// The descriptor set, which WGSL calls a group.
    pub set: u32,
    /// The number within the set.
    pub binding: u32,
    /// The name of the variable, or else of its block, unless names were stripped.
    pub name: Option<String>,
    /// The type of descriptor.
    pub kind: BindingKind,
    /// The access that the declaration allows.
    pub access: BindingAccess,
    /// The number of descriptors: 1 unless this is an array, and `None` for a runtime-sized array.
    pub count: Option<u32>,
    /// In MSL made from WGSL, the binding's index among the buffers, the textures or the samplers.
    pub metal_slot: Option<u32>,
    /// The names of the other variables that are declared for this descriptor. One that was stripped is empty.
    pub aliases: Vec<String>,
    /// The least size of a buffer in bytes, with one element of its runtime-sized array.
    pub min_size: Option<u32>,
    /// What an image or a texel buffer must be. `None` also if its aliases disagree.
    pub texture: Option<Texture>,
    /// What a sampler must be.
    pub sampler: Option<SamplerKind>,
}

impl_stored!(Binding {
    set,
    binding,
    name,
    kind,
    access,
    count,
    metal_slot: optional,
    aliases: optional,
    min_size: optional,
    texture: optional,
    sampler: optional,
});

impl Binding {
    /// One read-only descriptor, of which nothing more is known.
    #[doc(hidden)]
    pub const fn new(set: u32, binding: u32, kind: BindingKind) -> Self {
        Self {
            set,
            binding,
            name: None,
            aliases: Vec::new(),
            kind,
            access: BindingAccess::Read,
            count: Some(1),
            min_size: None,
            texture: None,
            sampler: None,
            metal_slot: None,
        }
    }

    #[doc(hidden)]
    pub const fn slot(&self) -> (u32, u32) {
        (self.set, self.binding)
    }
}

/// The image view that a [`Binding`] takes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Texture {
    /// The type of view.
    pub dimension: TextureDimension,
    /// Whether the image has several samples per texel.
    pub multisampled: bool,
    /// What the shader reads from the image, or writes to it.
    pub sample_type: SampleType,
    /// The format that a storage image declares, by WebGPU's name: `rgba16float`.
    pub format: Option<String>,
    /// Whether a storage image is declared for atomic operations, or used in one.
    pub atomic: bool,
}

impl_stored!(Texture { dimension, multisampled, sample_type, format: optional, atomic: optional });

named_enum! {
    /// A type of image view.
    #[non_exhaustive]
    pub enum TextureDimension as "texture dimension" {
        /// A row of texels.
        D1 = "1d",
        /// Layers of rows.
        D1Array = "1d-array",
        /// A flat image, which an input attachment is too.
        D2 = "2d",
        /// Layers of flat images.
        D2Array = "2d-array",
        /// A volume.
        D3 = "3d",
        /// A cube map.
        Cube = "cube",
        /// Layers of cube maps.
        CubeArray = "cube-array",
        /// A texel buffer.
        Buffer = "buffer",
    }
}

named_enum! {
    /// What the texels of an image are to a shader.
    pub enum SampleType as "sample type" {
        /// Floats that are read through a sampler, which may filter them.
        Float = "float",
        /// Floats that no sampler reads, so that the format need not support filtering.
        UnfilterableFloat = "unfilterable-float",
        /// Depths.
        Depth = "depth",
        /// Signed integers.
        Sint = "sint",
        /// Unsigned integers.
        Uint = "uint",
        /// WGSL's `texture_external`: a video frame.
        External = "external",
    }
}

named_enum! {
    /// What a shader needs of a sampler.
    #[non_exhaustive]
    pub enum SamplerKind as "kind of sampler" {
        /// The sampler may filter.
        Filtering = "filtering",
        /// The sampler reads integers or depths, so WebGPU does not let it filter.
        NonFiltering = "non-filtering",
        /// The sampler compares depths.
        Comparison = "comparison",
    }
}

named_enum! {
    /// A type of descriptor.
    pub enum BindingKind as "kind of binding" {
        /// A uniform block.
        UniformBuffer = "uniform-buffer",
        /// A buffer block.
        StorageBuffer = "storage-buffer",
        /// A sampler on its own.
        Sampler = "sampler",
        /// A texture on its own.
        SampledImage = "sampled-image",
        /// A texture together with its sampler.
        CombinedImageSampler = "combined-image-sampler",
        /// An image that is read or written with no sampler.
        StorageImage = "storage-image",
        /// A buffer that is read as a texture.
        UniformTexelBuffer = "uniform-texel-buffer",
        /// A buffer that is read or written as an image.
        StorageTexelBuffer = "storage-texel-buffer",
        /// An attachment of the render pass.
        InputAttachment = "input-attachment",
        /// A scene for ray tracing.
        AccelerationStructure = "acceleration-structure",
        /// A descriptor type from an extension that kernelsmith does not know.
        Other = "other",
    }
}

named_enum! {
    /// What a shader may do with a [`Binding`].
    pub enum BindingAccess as "access" {
        /// Read-only.
        Read = "read",
        /// Write-only.
        Write = "write",
        /// Read and write.
        ReadWrite = "read-write",
    }
}

/// A block of push constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PushConstants {
    /// The name of the variable, or else of its block, unless names were stripped.
    pub name: Option<String>,
    /// The offset of the block's first member.
    pub offset: u32,
    /// The bytes from `offset` to the end of the block's last member.
    pub size: Option<u32>,
    /// In MSL made from WGSL, the block's index among the buffers.
    pub metal_slot: Option<u32>,
}

impl_stored!(PushConstants { name, offset, size, metal_slot: optional });

/// A constant that can be set after compiling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpecializationConstant {
    /// The `constant_id`.
    pub id: u32,
    /// The constant's name, if it has one and names were not stripped.
    pub name: Option<String>,
    /// The constant's type, as Rust spells it: `bool`, `u32`, `f32`.
    pub scalar: String,
    /// The default value, as a Rust literal. An `f16` is given as bits: `0x3c00`.
    pub default: String,
    /// The value that the figures assume, if `specialize` gives one.
    pub assumed: Option<String>,
}

impl_stored!(SpecializationConstant { id, name, scalar, default, assumed: optional });

impl SpecializationConstant {
    /// Whether `key`, a name or an id as the `specialize` setting has it, stands for this constant.
    #[doc(hidden)]
    pub fn is_named(&self, key: &str) -> bool {
        self.name.as_deref() == Some(key) || key.parse() == Ok(self.id)
    }
}
