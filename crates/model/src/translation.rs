//! The choices that naga has when it translates WGSL.

use crate::named_enum;

named_enum! {
    /// What translated WGSL does with an index that is out of bounds.
    pub enum BoundsChecks as "kind of bounds checks" {
        /// The index is clamped to the last element.
        Clamp = "clamp",
        /// A read gives zero, and a write is skipped.
        Zero = "zero",
        /// Nothing is checked.
        None = "none",
    }
}

named_enum! {
    /// Who zeroes the workgroup memory of translated WGSL.
    pub enum WorkgroupZeroing as "way to zero workgroup memory" {
        /// Code at the start of the entry point.
        Shader = "shader",
        /// The Vulkan driver, which needs `shaderZeroInitializeWorkgroupMemory` enabled.
        Driver = "driver",
        /// Nobody: the memory starts with any contents.
        None = "none",
    }
}
