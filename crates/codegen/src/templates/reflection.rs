
/// What a SPIR-V module declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spirv {
    /// The major and minor version that a driver must support.
    pub version: (u8, u8),
    /// The capabilities, such as `Float64`.
    pub capabilities: &'static [&'static str],
    /// The extensions.
    pub extensions: &'static [&'static str],
    /// Every descriptor binding, used or not, by set and binding.
    pub bindings: &'static [Binding],
    /// The constants that can be set when a pipeline is made, by id.
    pub specialization_constants: &'static [SpecializationConstant],
}

/// How an entry point of a graphics API fits into a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shader {
    /// `compute`, `vertex`, `fragment` and so on.
    pub stage: &'static str,
    /// The descriptor bindings that the entry point or a callee uses, by set and binding.
    pub bindings: &'static [Binding],
    /// The block of push constants, if the entry point uses one.
    pub push_constants: Option<PushConstants>,
    /// In MSL made from WGSL, the buffer from which it reads the sizes of others.
    pub metal_sizes: Option<MetalSizes>,
    /// In MSL made from WGSL, the length that the host must set for each index of threadgroup memory.
    pub metal_threadgroup_bytes: &'static [u32],
}

/// One descriptor, or one array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The descriptor set, which WGSL calls a group.
    pub set: u32,
    /// The number within the set.
    pub binding: u32,
    /// The name of the variable, or else of its block, unless names were stripped.
    pub name: Option<&'static str>,
    /// The type of descriptor.
    pub kind: BindingKind,
    /// The access that the declaration allows.
    pub access: BindingAccess,
    /// How many descriptors: 1 unless it is an array, and `None` for an array of no fixed size.
    pub count: Option<u32>,
    /// In MSL made from WGSL, its index among the buffers, the textures or the samplers.
    pub metal_slot: Option<u32>,
}

/// A block of push constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PushConstants {
    /// The offset of its first member.
    pub offset: u32,
    /// The bytes from there to the end of its last member.
    pub size: Option<u32>,
    /// In MSL made from WGSL, its index among the buffers.
    pub metal_slot: Option<u32>,
}

/// The buffer that tells MSL the lengths of arrays of no fixed size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MetalSizes {
    /// Its index among the buffers.
    pub slot: u32,
    /// It holds one `u32` for each of these sets and bindings: that buffer's size in bytes.
    pub of: &'static [(u32, u32)],
}

/// A constant that can be set after compiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpecializationConstant {
    /// The `constant_id`.
    pub id: u32,
    /// The constant's name, if it has one and names were not stripped.
    pub name: Option<&'static str>,
    /// The constant's type, as Rust spells it.
    pub scalar: &'static str,
    /// The default value, as a Rust literal.
    pub default: &'static str,
}
