//! What several backends have in common.

pub(crate) mod amdgpu;
mod c_text;
pub(crate) mod clang;
pub(crate) mod compiler_proper;
pub(crate) mod defines;
pub(crate) mod depfile;
#[cfg(feature = "spirv")]
pub(crate) mod entry_lines;
pub(crate) mod flags;
pub(crate) mod flatten;
pub(crate) mod instances;
pub(crate) mod messages;
pub(crate) mod moved_lines;
#[cfg(feature = "spirv")]
pub(super) mod ocloc;
#[cfg(feature = "radv")]
pub(super) mod radv;
pub(crate) mod search_path;
#[cfg(feature = "spirv")]
pub(crate) mod spirv_interface;
#[cfg(any(feature = "spirv", feature = "wgsl"))]
pub(crate) mod spirv_listing;
#[cfg(feature = "spirv")]
pub(crate) mod spirv_tools;
#[cfg(any(feature = "spirv", feature = "wgsl"))]
pub(crate) mod spirv_validator;
pub(crate) mod targets;
#[cfg(feature = "radv")]
pub(crate) mod vulkan_driver;
