//! The reflection data of SPIR-V images and of shaders.
//!
//! Its types are declared even without the `shaders` feature, for a crate whose shaders are disabled.

#[cfg(feature = "shaders")]
mod values;

use kernelsmith_config::plan::Plan;
use kernelsmith_model::{Backend, BindingAccess, BindingKind};

pub(crate) use self::values::{of_image, of_kernel};
use crate::enums;
use crate::writer::Writer;

/// The types that [`declare`] adds.
pub(crate) const TYPES: &str = "Binding, BindingAccess, BindingKind, MetalSizes, PushConstants, \
                                Shader, SpecializationConstant, Spirv";

/// Whether the backend's kernels are entry points of a graphics API.
pub(crate) const fn is_shader(backend: Backend) -> bool {
    matches!(backend, Backend::Vulkan | Backend::Wgsl)
}

/// Whether any source can have reflection data. Disabled sources count, and neither compilers nor
/// targets do, so that a crate has the same types on every machine.
pub(crate) fn is_needed(plan: &Plan) -> bool {
    plan.units.iter().any(|unit| can_build_spirv(unit.backend))
        || plan.left_out.iter().any(|source| can_build_spirv(source.backend))
}

const fn can_build_spirv(backend: Backend) -> bool {
    matches!(backend, Backend::OpenCl | Backend::Sycl | Backend::Vulkan | Backend::Wgsl)
}

pub(crate) fn declare(code: &mut Writer) {
    code.line(include_str!("../templates/reflection.rs"));
    enums::declare(code, "BindingKind", "A type of descriptor.", BindingKind::ALL);
    enums::declare(
        code,
        "BindingAccess",
        "What a shader may do with a binding.",
        BindingAccess::ALL,
    );
}

/// Without the feature, no backend is enabled that gives reflection data.
#[cfg(not(feature = "shaders"))]
mod values {
    use kernelsmith_model::{Image, Kernel};

    use crate::expr::Expr;

    pub(crate) fn of_image(_: &Image) -> Option<Expr> {
        None
    }

    pub(crate) fn of_kernel(_: &Kernel) -> Option<Expr> {
        None
    }
}
