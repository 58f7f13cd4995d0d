//! What several backends have in common.

pub(crate) mod amdgpu;
mod c_text;
pub(crate) mod clang;
#[cfg(any(feature = "spirv", feature = "wgsl"))]
pub(crate) mod declarations;
pub(crate) mod defines;
pub(crate) mod depfile;
pub(crate) mod flags;
pub(crate) mod flatten;
pub(crate) mod messages;
pub(crate) mod moved_lines;
pub(crate) mod search_path;
#[cfg(feature = "spirv")]
pub(crate) mod spirv_interface;
#[cfg(any(feature = "spirv", feature = "wgsl"))]
pub(crate) mod spirv_listing;
#[cfg(feature = "spirv")]
pub(crate) mod spirv_tools;
pub(crate) mod targets;
