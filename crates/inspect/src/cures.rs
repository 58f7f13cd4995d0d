//! Why an access is generic and how to fix it, for the compilers that are built on clang.

use crate::origins::Origins;

pub const HIP: &str = "access it through a pointer that keeps the type \
    `__attribute__((address_space(1))) T*`; for `atomicAdd` or a class such as `float4`, which \
    need a plain pointer, write `(T*)(__attribute__((address_space(1))) T*)(uintptr_t)p` at the access";

pub const HIP_VOLATILE: &str = "drop `volatile`, or cast the pointer to \
    `volatile __attribute__((address_space(1))) float*`";

pub const OPENCL: &str = "declare the pointer `global` wherever it is stored, passed or \
    made, or cast it before the access: `(global float*)p`";

/// Why the compiler could not tell that a pointer is global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The pointer may or may not be an argument's.
    Untraced,
    /// The pointer is global on some paths, and shared or private on others.
    EitherSpace,
    /// The pointer is an argument's, and went through memory, an integer or a call.
    Hidden,
    Volatile,
}

impl Cause {
    pub const fn of(origins: Origins) -> Self {
        if origins.is_mixed() {
            Self::EitherSpace
        } else if origins.is_traced() {
            Self::Hidden
        } else {
            Self::Untraced
        }
    }

    /// The advice, given how the source language makes a pointer global.
    pub fn cure(self, make_global: &str) -> String {
        match self {
            Self::Untraced => {
                format!("the pointer could not be traced; if it is always global, {make_global}")
            }
            Self::EitherSpace => "this pointer is global on one path and shared or private on \
                another; branch around the access, so that each side uses a pointer of its own"
                .to_owned(),
            Self::Hidden => make_global.to_owned(),
            Self::Volatile => {
                format!(
                    "the compiler infers no address space for a `volatile` access; {make_global}"
                )
            }
        }
    }
}
