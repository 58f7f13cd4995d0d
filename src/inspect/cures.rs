//! How to fix a generic access, for the compilers that are built on clang.

/// For a pointer that is global on some paths only.
pub(super) const MIXED: &str = "this pointer is global on one path and shared or private on \
    another; branch around the access, so that each side uses a pointer of its own";

pub(super) const HIP: &str = "access it through a pointer that keeps the type \
    `__attribute__((address_space(1))) float*`; casting that back to `float*` loses it";

#[cfg(any(feature = "spirv", feature = "wgsl"))]
pub(super) const OPENCL: &str = "declare the pointer `global` wherever it is stored, passed or \
    made, or cast it before the access: `(global float*)p`";
