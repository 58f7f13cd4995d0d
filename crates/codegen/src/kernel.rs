//! A kernel's figures: their type in the generated code, and their values.

use kernelsmith_model::{Figure, Image, Kernel, LaunchBounds, Occupancy, Parameter};

use crate::expr::{Expr, ToExpr, structure};
use crate::writer::Writer;

/// An optional field of the generated `Kernel` that is not a [`Figure`].
struct OptionalField {
    name: &'static str,
    ty: &'static str,
    doc: &'static str,
    value: fn(&Kernel) -> Option<Expr>,
}

macro_rules! optional_fields {
    ($(#[doc = $doc:literal] $name:ident: $ty:literal,)*) => {
        &[$(OptionalField {
            name: stringify!($name),
            ty: $ty,
            doc: $doc.trim_ascii(),
            value: |kernel| kernel.$name.as_ref().map(ToExpr::to_expr),
        }),*]
    };
}

const OPTIONAL_FIELDS: &[OptionalField] = optional_fields! {
    /// The arguments, in order.
    parameters: "&'static [Parameter]",
    /// The launch bounds that the source declares.
    launch_bounds: "LaunchBounds",
    /// The one block shape that the kernel can be launched with, if that is fixed.
    workgroup_size: "[u32; 3]",
    /// Theoretical occupancy.
    occupancy: "Occupancy",
};

const SHADER: OptionalField = OptionalField {
    name: "shader",
    ty: "Shader",
    doc: "The stage and the bindings, if the kernel is a shader.",
    value: crate::reflection::of_kernel,
};

/// Declares `Kernel`, and its constructor `named`.
pub(crate) fn declare(code: &mut Writer) {
    let figures = Figure::shown().map(|(figure, _)| (figure.as_str(), "u32", figure.doc()));
    let optional: Vec<_> = figures
        .chain(OPTIONAL_FIELDS.iter().chain([&SHADER]).map(|it| (it.name, it.ty, it.doc)))
        .collect();
    code.item("What the compiler made of one kernel for one target. What is unknown is `None`.")
        .attribute("derive(Clone, Copy, Debug)")
        .attribute("non_exhaustive")
        .block("pub struct Kernel", |code| {
            code.member("The demangled name.", "pub name: &'static str");
            code.member(
                "The name by which the driver looks the kernel up.",
                "pub symbol: &'static str",
            );
            code.member("The target of the kernel's image.", "pub target: &'static str");
            for (name, ty, doc) in &optional {
                code.member(doc, format_args!("pub {name}: Option<{ty}>"));
            }
        });
    code.block("impl Kernel", |code| {
        let header = "const fn named(name: &'static str, symbol: &'static str, target: &'static str) -> Self";
        code.block(header, |code| {
            code.block("Self", |code| {
                code.line("name,\nsymbol,\ntarget,");
                for (name, ..) in &optional { code.line(format_args!("{name}: None,")); }
            });
        });
    });
}

/// A `Kernel` that has its names, and no figures.
pub(crate) fn named(kernel: &Kernel, image: &Image) -> Expr {
    Expr::call("Kernel::named", &[&kernel.name, &kernel.symbol, &image.target.to_string()])
}

pub(crate) fn measured(kernel: &Kernel, image: &Image) -> Expr {
    let figures =
        Figure::shown().map(|(it, _)| (it.as_str(), kernel.figure(it).map(|it| it.to_expr())));
    let all = figures
        .chain(OPTIONAL_FIELDS.iter().chain([&SHADER]).map(|it| (it.name, (it.value)(kernel))));
    let known = all.filter_map(|(name, value)| Some((name, value?.some())));
    Expr::update("Kernel", known, named(kernel, image))
}

impl ToExpr for Parameter {
    fn to_expr(&self) -> Expr {
        match (self.offset, self.size) {
            (Some(offset), Some(size)) => Expr::call("Parameter::at", &[&offset, &size]),
            (offset, size) => structure!(Parameter { offset, size }),
        }
    }
}

impl ToExpr for LaunchBounds {
    fn to_expr(&self) -> Expr {
        let Self { max_threads, min_blocks } = self;
        structure!(LaunchBounds { max_threads, min_blocks })
    }
}

impl ToExpr for Occupancy {
    fn to_expr(&self) -> Expr {
        let Self { percent, block_size, block_size_source, blocks, limited_by, .. } = self;
        structure!(Occupancy { percent, block_size, block_size_source, blocks, limited_by })
    }
}
