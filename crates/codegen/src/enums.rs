//! Copies of the model's enums, for generated code that depends on no crate.

use std::fmt::{Debug, Display};

use kernelsmith_model::{Backend, BindingAccess, BindingKind, BlockSizeSource, Format, Limiter};

use crate::expr::{Expr, ToExpr};
use crate::writer::Writer;

macro_rules! copied {
    ($(#[doc = $doc:literal] $name:ident,)*) => {
        pub(crate) fn declare(code: &mut Writer) {
            $(declare_one(code, stringify!($name), $doc.trim_ascii(), $name::ALL);)*
        }

        $(impl ToExpr for $name {
            fn to_expr(&self) -> Expr {
                Expr::code(format_args!("{}::{self:?}", stringify!($name)))
            }
        })*
    };
}

copied! {
    /// A kernel language together with its compiler.
    Backend,
    /// What the bytes of an image are.
    Format,
    /// Where the block size behind an occupancy came from.
    BlockSizeSource,
    /// The resource that runs out first.
    Limiter,
    /// A type of descriptor.
    BindingKind,
    /// What a shader may do with a binding.
    BindingAccess,
}

pub(crate) fn declare_one<T: Debug + Display>(code: &mut Writer, name: &str, doc: &str, all: &[T]) {
    code.item(doc)
        .attribute("derive(Clone, Copy, Debug, PartialEq, Eq, Hash)")
        .attribute("non_exhaustive")
        .block(format_args!("pub enum {name}"), |code| {
            for it in all {
                code.member(format_args!("`{it}`"), format_args!("{it:?}"));
            }
        });
    code.block(format_args!("impl {name}"), |code| {
        let as_str = code.item("The name that settings and reports use.").attribute("must_use");
        as_str.block("pub const fn as_str(self) -> &'static str", |code| {
            code.block("match self", |code| {
                for it in all {
                    code.line(format_args!("Self::{it:?} => \"{it}\","));
                }
            });
        });
    });
    code.line(include_str!("templates/names.rs").replace("NAME", name));
}
