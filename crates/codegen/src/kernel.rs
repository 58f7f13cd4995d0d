//! A kernel's figures: their type in the generated code, and their values.
//!
//! rustc's time follows the number of expressions, and the instances of a template have much in common.
//! So a value that several kernels of a module have is a private constant.

use std::collections::HashMap;

use kernelsmith_model::{Figure, Image, Kernel, LaunchBounds, Occupancy, Parameter};

use crate::expr::{Expr, List, ToExpr, structure};
use crate::writer::Writer;
use crate::{constants, reflection};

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

/// Declares `Kernel`, and its private constructors.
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
    code.open("const fn on(target: &'static str) -> Self");
    code.open("Self");
    code.line("name: \"\",\nsymbol: \"\",\ntarget,");
    for name in optional {
        code.line(format_args!("{name}: None,"));
    }
    code.close();
    code.close();
    code.line(include_str!("templates/kernel.rs"));
    code.close();
}

/// A `Kernel` that has its names, and no figures.
pub(crate) fn named(kernel: &Kernel, image: &Image) -> Expr {
    with_names(&blank(image), kernel)
}

/// The kernels of `image`, which has no figures, and the same names as the constant `other`.
pub(crate) fn named_as(image: &Image, other: &str) -> Expr {
    let count = image.kernels.len().to_expr();
    Expr::code(format_args!("&{}.named_as::<{count}>({other}.kernels)", blank(image)))
}

/// For each of `instances`, a `Kernel` with all that is known of it. Writes the constants that they share.
pub(crate) fn measured(
    code: &mut Writer,
    instances: &[(&Image, &Kernel)],
    has_reflection: bool,
) -> Vec<Expr> {
    let mut known = Vec::new();
    for (_, kernel) in instances {
        known.push(figures(kernel));
    }
    for field in OPTIONAL_FIELDS {
        field.add_where_known(code, instances, &mut known);
    }
    if has_reflection {
        SHADER.add_where_known(code, instances, &mut known);
    }

    let mut unnamed = Vec::new();
    for (index, fields) in known.iter().enumerate() {
        let rest = blank(instances[index].0);
        if fields.is_empty() {
            unnamed.push(rest.to_string());
        } else {
            unnamed.push(format!("Kernel {{ {fields}, ..{rest} }}"));
        }
    }
    let mut kernels = Vec::new();
    for (index, unnamed) in share(code, "figures", "Kernel", &unnamed).iter().enumerate() {
        kernels.push(with_names(unnamed, instances[index].1));
    }
    kernels
}

fn blank(image: &Image) -> Expr {
    Expr::call("Kernel::on", &[&image.target.to_string()])
}

fn with_names(unnamed: &Expr, kernel: &Kernel) -> Expr {
    Expr::call(&format!("{unnamed}.named"), &[&kernel.name, &kernel.symbol])
}

fn figures(kernel: &Kernel) -> List {
    let mut known = List::default();
    for (figure, _) in Figure::shown() {
        if let Some(value) = kernel.figure(figure) {
            known.push(format_args!("{}: Some({})", figure.as_str(), value.to_expr()));
        }
    }
    known
}

impl OptionalField {
    /// `fields` are those of `instances`.
    fn add_where_known(
        &self,
        code: &mut Writer,
        instances: &[(&Image, &Kernel)],
        fields: &mut [List],
    ) {
        let mut owners = Vec::new();
        let mut values = Vec::new();
        for (index, (_, kernel)) in instances.iter().enumerate() {
            if let Some(value) = (self.value)(kernel) {
                owners.push(index);
                values.push(value.to_string());
            }
        }
        // A constant's references are `'static` without saying so.
        let ty = self.ty.replace("'static ", "");
        for (index, value) in share(code, self.name, &ty, &values).iter().enumerate() {
            fields[owners[index]].push(format_args!("{}: Some({value})", self.name));
        }
    }
}

/// `values`, with a constant in place of each that is repeated. No kernel's constant has two
/// underscores in a row, as these have.
fn share(code: &mut Writer, stem: &str, ty: &str, values: &[String]) -> Vec<Expr> {
    let counts = constants::count(values);
    let stem = stem.to_ascii_uppercase();
    let mut numbers = HashMap::<&str, usize>::new();
    let mut shared = Vec::new();
    for value in values {
        if counts[value.as_str()] == 1 {
            shared.push(Expr::code(value));
            continue;
        }
        let unused = numbers.len();
        let number = *numbers.entry(value).or_insert(unused);
        let name = format!("{stem}__{number}");
        if number == unused {
            code.undocumented().statement(format_args!("const {name}: {ty} = {value}"));
        }
        shared.push(Expr::code(name));
    }
    shared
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
