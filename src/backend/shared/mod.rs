//! What several backends have in common.

pub(crate) mod amdgpu;
pub(crate) mod clang;
pub(crate) mod defines;
pub(crate) mod depfile;
pub(crate) mod flags;
#[cfg(feature = "spirv")]
pub(crate) mod flatten;
pub(crate) mod messages;
#[cfg(feature = "spirv")]
pub(crate) mod spirv_tools;
