//! A kernel's figures: their type in the generated code, and their values.

use kernelsmith_model::{Figure, Image, Kernel, LaunchBounds, Occupancy, Parameter};

use crate::expr::{Expr, List, ToExpr, structure};
use crate::reflection;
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

/// Only a build that can have reflection data has this field.
const SHADER: OptionalField = OptionalField {
    name: "shader",
    ty: "Shader",
    doc: "The stage and the bindings, if the kernel is a shader.",
    value: reflection::of_kernel,
};

/// Declares `Kernel`, and its constructor `named`.
pub(crate) fn declare(code: &mut Writer, has_reflection: bool) {
    code.item("What the compiler made of one kernel for one target. What is unknown is `None`.")
        .attribute("derive(Clone, Copy, Debug)")
        .attribute("non_exhaustive")
        .open("pub struct Kernel");
    code.member("The demangled name.", "pub name: &'static str");
    code.member("The name by which the driver looks the kernel up.", "pub symbol: &'static str");
    code.member("The target of the kernel's image.", "pub target: &'static str");
    let mut optional = Vec::new();
    let mut declare_optional = |name, ty, doc| {
        code.member(doc, format_args!("pub {name}: Option<{ty}>"));
        optional.push(name);
    };
    for (figure, _) in Figure::shown() {
        declare_optional(figure.as_str(), "u32", figure.doc());
    }
    for field in OPTIONAL_FIELDS {
        declare_optional(field.name, field.ty, field.doc);
    }
    if has_reflection {
        declare_optional(SHADER.name, SHADER.ty, SHADER.doc);
    }
    code.close();

    code.open("impl Kernel");
    code.open(
        "const fn named(name: &'static str, symbol: &'static str, target: &'static str) -> Self",
    );
    code.open("Self");
    code.line("name,\nsymbol,\ntarget,");
    for name in optional {
        code.line(format_args!("{name}: None,"));
    }
    code.close();
    code.close();
    code.close();
}

/// A `Kernel` that has its names, and no figures.
pub(crate) fn named(kernel: &Kernel, image: &Image) -> Expr {
    Expr::call("Kernel::named", &[&kernel.name, &kernel.symbol, &image.target.to_string()])
}

/// A `Kernel` with all that is known of it.
pub(crate) fn measured(kernel: &Kernel, image: &Image, has_reflection: bool) -> Expr {
    let mut known = List::default();
    for (figure, _) in Figure::shown() {
        if let Some(value) = kernel.figure(figure) {
            known.push(format_args!("{}: Some({})", figure.as_str(), value.to_expr()));
        }
    }
    for field in OPTIONAL_FIELDS {
        field.add_if_known(kernel, &mut known);
    }
    if has_reflection {
        SHADER.add_if_known(kernel, &mut known);
    }
    let names = named(kernel, image);
    if known.is_empty() {
        names
    } else {
        Expr::code(format_args!("Kernel {{ {known}, ..{names} }}"))
    }
}

impl OptionalField {
    fn add_if_known(&self, kernel: &Kernel, fields: &mut List) {
        if let Some(value) = (self.value)(kernel) {
            fields.push(format_args!("{}: Some({value})", self.name));
        }
    }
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
