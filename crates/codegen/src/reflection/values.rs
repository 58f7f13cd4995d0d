//! What a SPIR-V module and its shaders declare, as expressions.

use kernelsmith_model::{
    Binding, Image, Kernel, MetalSizes, PushConstants, Shader, SpecializationConstant, Spirv,
};

use crate::expr::{Expr, ToExpr, structure};

/// The image's `Spirv`, if it has one.
pub(crate) fn of_image(image: &Image) -> Option<Expr> {
    image.spirv.as_ref().map(Spirv::to_expr)
}

/// The kernel's `Shader`, if it has one.
pub(crate) fn of_kernel(kernel: &Kernel) -> Option<Expr> {
    kernel.shader.as_ref().map(Shader::to_expr)
}

impl ToExpr for Spirv {
    fn to_expr(&self) -> Expr {
        let Self { version, capabilities, extensions, bindings, specialization_constants, .. } =
            self;
        let version = (version.major, version.minor);
        structure!(Spirv { version, capabilities, extensions, bindings, specialization_constants })
    }
}

impl ToExpr for Shader {
    fn to_expr(&self) -> Expr {
        let Self { stage, bindings, push_constants, metal_sizes, metal_threadgroup_bytes, .. } =
            self;
        structure!(Shader { stage, bindings, push_constants, metal_sizes, metal_threadgroup_bytes })
    }
}

impl ToExpr for Binding {
    fn to_expr(&self) -> Expr {
        let Self { set, binding, name, kind, access, count, metal_slot, .. } = self;
        structure!(Binding { set, binding, name, kind, access, count, metal_slot })
    }
}

impl ToExpr for PushConstants {
    fn to_expr(&self) -> Expr {
        let Self { offset, size, metal_slot, .. } = self;
        structure!(PushConstants { offset, size, metal_slot })
    }
}

impl ToExpr for MetalSizes {
    fn to_expr(&self) -> Expr {
        let Self { slot, of } = self;
        structure!(MetalSizes { slot, of })
    }
}

impl ToExpr for SpecializationConstant {
    fn to_expr(&self) -> Expr {
        let Self { id, name, scalar, default, .. } = self;
        structure!(SpecializationConstant { id, name, scalar, default })
    }
}
