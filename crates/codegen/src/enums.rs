//! Copies of the model's enums, for generated code that depends on no crate.

use std::fmt::{Debug, Display};

use kernelsmith_model::{Backend, BindingAccess, BindingKind, BlockSizeSource, Format, Limiter};

use crate::expr::{Expr, ToExpr};
use crate::writer::Writer;

macro_rules! as_paths {
    ($($name:ident),*) => {
        $(impl ToExpr for $name {
            fn to_expr(&self) -> Expr {
                Expr::code(format_args!("{}::{self:?}", stringify!($name)))
            }
        })*
    };
}

as_paths!(Backend, Format, BlockSizeSource, Limiter, BindingKind, BindingAccess);

/// Declares the enums that every build has.
pub(crate) fn declare_common(code: &mut Writer) {
    declare(code, "Backend", "A kernel language together with its compiler.", Backend::ALL);
    declare(code, "Format", "What the bytes of an image are.", Format::ALL);
    let doc = "Where the block size behind an occupancy came from.";
    declare(code, "BlockSizeSource", doc, BlockSizeSource::ALL);
    declare(code, "Limiter", "The resource that runs out first.", Limiter::ALL);
}

/// A variant, which `Debug` names as Rust does, and `Display` as settings and reports do.
pub(crate) trait Variant: Debug + Display {}

impl<T: Debug + Display> Variant for T {}

pub(crate) fn declare<T: Variant>(code: &mut Writer, name: &str, doc: &str, all: &[T]) {
    declare_variants(code, name, doc, all.len(), &|index| &all[index]);
}

fn declare_variants<'a>(
    code: &mut Writer,
    name: &str,
    doc: &str,
    count: usize,
    variant: &dyn Fn(usize) -> &'a dyn Variant,
) {
    code.item(doc)
        .attribute("derive(Clone, Copy, Debug, PartialEq, Eq, Hash)")
        .attribute("non_exhaustive")
        .open(format_args!("pub enum {name}"));
    for index in 0..count {
        let variant = variant(index);
        code.member(format_args!("`{variant}`"), format_args!("{variant:?}"));
    }
    code.close();

    code.open(format_args!("impl {name}"));
    code.item("The name that settings and reports use.")
        .attribute("must_use")
        .open("pub const fn as_str(self) -> &'static str");
    code.open("match self");
    for index in 0..count {
        let variant = variant(index);
        code.line(format_args!("Self::{variant:?} => \"{variant}\","));
    }
    code.close();
    code.close();
    code.close();
    code.line(include_str!("templates/names.rs").replace("NAME", name));
}
