use super::{BindingAccess, BindingKind};

/// What a pipeline needs to know of one entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    /// The function's name.
    pub name: &'static str,
    /// The same name, for Vulkan.
    pub c_name: &'static ::core::ffi::CStr,
    /// The `VkShaderStageFlagBits`.
    pub stage: u32,
    /// The descriptor sets that the entry point uses.
    pub sets: &'static [Set],
    /// The push constants, if the entry point uses any.
    pub push_constants: Option<PushConstantRange>,
    /// A vertex shader's buffers, in the order of their slots.
    pub vertex_buffers: &'static [VertexBuffer],
    /// The workgroup size with the default `Overrides`, if there is one.
    pub workgroup_size: Option<[u32; 3]>,
}

/// A descriptor set, which WGSL calls a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Set {
    /// The set's number.
    pub index: u32,
    /// The descriptors, by binding.
    pub descriptors: &'static [Descriptor],
}

/// A `VkDescriptorSetLayoutBinding`, and what the resource in it must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The number within the set.
    pub binding: u32,
    /// The `VkDescriptorType`.
    pub descriptor_type: i32,
    /// The number of descriptors. It is 0 for a runtime-sized array that the settings give no `count`.
    pub count: u32,
    /// The `VkShaderStageFlags`.
    pub stages: u32,
    /// The name of the variable, or else of its block.
    pub name: &'static str,
    /// The type of descriptor, by name.
    pub kind: BindingKind,
    /// The access that the declaration allows.
    pub access: BindingAccess,
    /// The least size of a buffer in bytes, with one element of its runtime-sized array.
    pub min_size: Option<u32>,
    /// What an image or a texel buffer must be.
    pub texture: Option<Texture>,
    /// What a sampler must be.
    pub sampler: Option<SamplerKind>,
}

/// The image view that a [`Descriptor`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texture {
    /// The type of view.
    pub dimension: TextureDimension,
    /// Whether the image has several samples per texel.
    pub multisampled: bool,
    /// What the shader reads from the image, or writes to it.
    pub sample_type: SampleType,
    /// The format that a storage image declares, by its name in WGSL: `rgba16float`.
    pub format: Option<&'static str>,
}

/// A `VkPushConstantRange`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PushConstantRange {
    /// The `VkShaderStageFlags`.
    pub stages: u32,
    /// The offset of the block's first member.
    pub offset: u32,
    /// The bytes from there to the block's end, as a multiple of 4.
    pub size: u32,
}

impl PushConstantRange {
    /// The part of `block` that is in this range, as `vkCmdPushConstants` takes it.
    #[must_use]
    pub fn bytes_of(&self, block: &impl Bytes) -> Vec<u8> {
        let mut bytes = to_bytes(::core::slice::from_ref(block));
        bytes.resize((self.offset + self.size) as usize, 0);
        bytes.drain(..self.offset as usize);
        bytes
    }
}

/// The attributes in one struct of vertices or instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VertexBuffer {
    /// The struct's size.
    pub stride: u32,
    /// The attributes, in the order of the struct.
    pub attributes: &'static [VertexAttribute],
}

/// A `VkVertexInputAttributeDescription`, without its buffer's slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VertexAttribute {
    /// The attribute's location.
    pub location: u32,
    /// The `VkFormat` that has the shader's own type.
    pub format: i32,
    /// The offset in the struct.
    pub offset: u32,
}

/// A `VkSpecializationMapEntry`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapEntry {
    /// The `constant_id`.
    pub id: u32,
    /// Where the constant's value is in the data.
    pub offset: u32,
    /// The value's size.
    pub size: usize,
}

/// The values of WGSL overrides by name or `@id`, as a WebGPU pipeline takes them.
pub type PipelineConstants = Vec<(&'static str, f64)>;

/// The descriptors of each set of a pipeline with these stages, which may be of several modules.
/// A set that no stage uses is empty.
///
/// # Panics
///
/// If two stages need different types of descriptor in one binding.
#[must_use]
pub fn set_layouts(stages: &[EntryPoint]) -> Vec<Vec<Descriptor>> {
    let mut sets = Vec::<Vec<Descriptor>>::new();
    for set in stages.iter().flat_map(|stage| stage.sets) {
        sets.resize(sets.len().max(set.index as usize + 1), Vec::new());
        let all = &mut sets[set.index as usize];
        for new in set.descriptors {
            match all.binary_search_by_key(&new.binding, |it| it.binding) {
                Ok(at) => all[at].absorb(new),
                Err(at) => all.insert(at, *new),
            }
        }
    }
    sets
}

impl Descriptor {
    fn absorb(&mut self, other: &Self) {
        assert!(
            self.descriptor_type == other.descriptor_type,
            "`{}` and `{}` share a binding, and need different types of descriptor",
            self.name,
            other.name
        );
        self.stages |= other.stages;
        self.min_size = self.min_size.max(other.min_size);
        self.count = if self.count.min(other.count) == 0 { 0 } else { self.count.max(other.count) };
        if self.access != other.access {
            self.access = BindingAccess::ReadWrite;
        }
    }
}

/// A number of elements on one, two or three axes.
pub trait Extent {
    /// The number on each axis.
    fn axes(self) -> [u32; 3];
}

impl Extent for u32 {
    fn axes(self) -> [u32; 3] {
        [self, 1, 1]
    }
}

impl Extent for [u32; 2] {
    fn axes(self) -> [u32; 3] {
        [self[0], self[1], 1]
    }
}

impl Extent for [u32; 3] {
    fn axes(self) -> [u32; 3] {
        self
    }
}

/// The fewest workgroups of this size that have a thread for each of `elements`.
#[must_use]
pub fn workgroups(size: [u32; 3], elements: impl Extent) -> [u32; 3] {
    let elements = elements.axes();
    ::core::array::from_fn(|axis| elements[axis].div_ceil(size[axis]))
}

pub(super) const fn c_name(terminated: &'static str) -> &'static ::core::ffi::CStr {
    match ::core::ffi::CStr::from_bytes_until_nul(terminated.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("the name has no NUL"),
    }
}
