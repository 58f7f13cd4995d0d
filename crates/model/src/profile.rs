//! The limits that a device sets on shaders, and the profiles that give them values.

use crate::named_enum;

named_enum! {
    /// The devices that `device-limits` holds shaders to.
    #[non_exhaustive]
    pub enum Profile as "profile" {
        /// WebGPU's default limits, and none of its optional features.
        WebGpu = "webgpu",
        /// What Vulkan 1.0 to 1.3 require of every device.
        Vulkan = "vulkan",
        /// What Vulkan 1.4 requires of every device.
        Vulkan14 = "vulkan1.4",
        /// Only the `limits` and `features` that the policy lists.
        Custom = "custom",
    }
}

named_enum! {
    /// A number that a device limits. Counts of descriptors are per stage of an entry point's layout.
    pub enum DeviceLimit as "limit" {
        /// Invocations along a workgroup's first axis.
        WorkgroupSizeX = "workgroup_size_x",
        /// Invocations along its second axis.
        WorkgroupSizeY = "workgroup_size_y",
        /// Invocations along its third axis.
        WorkgroupSizeZ = "workgroup_size_z",
        /// Invocations in a workgroup.
        WorkgroupInvocations = "workgroup_invocations",
        /// Bytes of workgroup memory.
        WorkgroupBytes = "workgroup_bytes",
        /// Bind groups (descriptor sets), up to the highest that is used.
        Groups = "groups",
        /// Binding numbers in a group, up to the highest that is used.
        BindingsPerGroup = "bindings_per_group",
        /// Uniform buffers.
        UniformBuffers = "uniform_buffers",
        /// Storage buffers.
        StorageBuffers = "storage_buffers",
        /// Uniform buffers with a dynamic offset, in all stages together.
        DynamicUniformBuffers = "dynamic_uniform_buffers",
        /// Storage buffers with a dynamic offset, in all stages together.
        DynamicStorageBuffers = "dynamic_storage_buffers",
        /// Sampled textures and uniform texel buffers.
        SampledTextures = "sampled_textures",
        /// Storage textures and storage texel buffers.
        StorageTextures = "storage_textures",
        /// Samplers.
        Samplers = "samplers",
        /// Bytes of one uniform buffer.
        UniformBufferBytes = "uniform_buffer_bytes",
        /// Bytes of one storage buffer.
        StorageBufferBytes = "storage_buffer_bytes",
        /// Bytes of push constants (immediates), from offset 0.
        PushConstantBytes = "push_constant_bytes",
        /// Vertex attribute locations, up to the highest that is used.
        VertexAttributes = "vertex_attributes",
        /// Vertex buffers of the generated layout.
        VertexBuffers = "vertex_buffers",
        /// Bytes from one vertex to the next, in a buffer of the generated layout.
        VertexStride = "vertex_stride",
    }
}

impl Profile {
    /// The most that the profile allows, if it has this limit.
    #[doc(hidden)]
    pub const fn allows(self, limit: DeviceLimit) -> Option<u32> {
        use DeviceLimit as Limit;

        let [webgpu, vulkan, vulkan_1_4] = match limit {
            Limit::WorkgroupSizeX | Limit::WorkgroupSizeY | Limit::WorkgroupInvocations => {
                [256, 128, 256]
            }
            Limit::WorkgroupSizeZ => [64; 3],
            Limit::WorkgroupBytes => [16 << 10; 3],
            Limit::Groups => [4, 4, 7],
            Limit::BindingsPerGroup => [1000, u32::MAX, u32::MAX],
            Limit::UniformBuffers => [12, 12, 15],
            Limit::StorageBuffers => [8, 4, 4],
            Limit::SampledTextures | Limit::Samplers | Limit::VertexAttributes => [16; 3],
            Limit::DynamicUniformBuffers => [8; 3],
            Limit::StorageTextures | Limit::DynamicStorageBuffers => [4; 3],
            Limit::UniformBufferBytes => [64 << 10, 16 << 10, 64 << 10],
            Limit::StorageBufferBytes => [128 << 20; 3],
            Limit::PushConstantBytes => [64, 128, 256],
            Limit::VertexBuffers => [8, 16, 16],
            Limit::VertexStride => [2048; 3],
        };
        match self {
            Self::WebGpu => Some(webgpu),
            Self::Vulkan => Some(vulkan),
            Self::Vulkan14 => Some(vulkan_1_4),
            Self::Custom => None,
        }
    }
}
