//! The reflection data of SPIR-V images and of shaders.
//!
//! Its types are declared even without the `shaders` feature, for a crate whose shaders are disabled.

#[cfg(feature = "shaders")]
mod values;

use kernelsmith_model::{Backend, Image, Kernel};

use crate::expr::Expr;
use crate::writer::Writer;

/// Whether the backend's kernels are entry points of a graphics API.
pub(crate) const fn is_shader(backend: Backend) -> bool {
    matches!(backend, Backend::Vulkan | Backend::Wgsl)
}

pub(crate) fn declare(code: &mut Writer) {
    code.line(include_str!("../templates/reflection.rs"));
}

/// The image's `Spirv`, if it has one.
pub(crate) fn of_image(image: &Image) -> Option<Expr> {
    image.spirv.as_ref().and_then(to_expr)
}

/// The kernel's `Shader`, if it has one.
pub(crate) fn of_kernel(kernel: &Kernel) -> Option<Expr> {
    kernel.shader.as_ref().and_then(to_expr)
}

#[cfg(feature = "shaders")]
#[expect(clippy::unnecessary_wraps, reason = "there is no value without the feature")]
fn to_expr(data: &impl crate::expr::ToExpr) -> Option<Expr> {
    Some(data.to_expr())
}

#[cfg(not(feature = "shaders"))]
fn to_expr<T>(_: &T) -> Option<Expr> {
    None
}
