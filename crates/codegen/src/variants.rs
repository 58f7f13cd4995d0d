//! Typed look-up of a source's variants: an enum per axis, and a function from them to the module.

use kernelsmith_backend::Product;
use kernelsmith_config::plan::names::{self, identifier};
use kernelsmith_model::{SortedMap, SortedSet};

use crate::expr::{Expr, ToExpr};
use crate::writer::Writer;

struct Axis {
    /// The enum's name.
    name: String,
    /// Each value as it is written, with the enum's name for it.
    values: SortedMap<String, String>,
}

/// A variant's value on each axis, after the axis's name.
type Point = [(String, String)];

fn points<'a>(products: &[&'a Product]) -> Vec<&'a Point> {
    let variants = products.iter().filter_map(|product| product.unit.variant.as_ref());
    variants.map(|variant| &*variant.coordinates).collect()
}

pub(crate) fn enum_names(products: &[&Product]) -> Vec<String> {
    axes(&points(products)).into_iter().map(|axis| axis.name).collect()
}

pub(crate) fn write(code: &mut Writer, products: &[&Product], top: &str) {
    let points = points(products);
    let axes = axes(&points);
    if axes.is_empty() {
        return;
    }
    for axis in &axes {
        axis.declare(code);
    }
    let module_of = |product: &&Product| {
        let name = names::module_path(&product.unit.name).pop().unwrap_or_default();
        Expr::code(format_args!("{name}::MODULE"))
    };
    let modules: Vec<_> = products.iter().map(module_of).collect();

    let arguments = || (0..axes.len()).map(|at| format!("axis_{at}"));
    let parameters: Vec<_> =
        arguments().zip(&axes).map(|(it, axis)| format!("{it}: {}", axis.name)).collect();
    code.item("The module of one variant.")
        .attribute("must_use")
        .attribute("allow(clippy::too_many_arguments)")
        .block(
            format_args!("pub const fn variant({}) -> {top}::Module", parameters.join(", ")),
            |code| {
                code.block(format_args!("match {}", tuple(arguments())), |code| {
                    for (point, module) in points.iter().zip(&modules) {
                        let pattern =
                            axes.iter().zip(*point).map(|(axis, (_, it))| axis.path_of(it));
                        code.line(format_args!("{} => {module},", tuple(pattern)));
                    }
                });
            },
        );
    code.item("The modules of all variants.").constant(
        "VARIANTS",
        format_args!("&[{top}::Module]"),
        modules.to_expr(),
    );
}

fn axes(points: &[&Point]) -> Vec<Axis> {
    let names = points.first().into_iter().copied().flatten().map(|(name, _)| camel(name, "Axis"));
    let axis = |(at, name): (usize, String)| {
        let values: SortedSet<_> = points.iter().map(|point| point[at].1.clone()).collect();
        let words = names::value_words(&values.iter().map(String::as_str).collect::<Vec<_>>());
        let variants = distinct(words.iter().map(|word| camel(word, "V")));
        Axis { name, values: values.into_iter().zip(variants).collect() }
    };
    distinct(names).into_iter().enumerate().map(axis).collect()
}

impl Axis {
    fn declare(&self, code: &mut Writer) {
        code.item("One axis of this source's variants.")
            .attribute("derive(Clone, Copy, Debug, PartialEq, Eq, Hash)")
            .attribute("allow(clippy::enum_variant_names)")
            .block(format_args!("pub enum {}", self.name), |code| {
                self.values.values().for_each(|variant| code.member("One value.", variant));
            });
    }

    fn path_of(&self, value: &str) -> String {
        format!("{}::{}", self.name, self.values[value])
    }
}

/// `(a, b)`, or `a` alone.
fn tuple(parts: impl Iterator<Item = String>) -> String {
    match &parts.collect::<Vec<_>>()[..] {
        [one] => one.clone(),
        parts => format!("({})", parts.join(", ")),
    }
}

/// `UnsignedInt` for `unsigned int`, and `V16` for `16` with the prefix `V`.
fn camel(text: &str, prefix: &str) -> String {
    let word = names::value_word(text).to_ascii_lowercase();
    let capitalised = word.split('_').map(|part| {
        part[..part.len().min(1)].to_ascii_uppercase() + part.get(1..).unwrap_or_default()
    });
    let name: String = capitalised.collect();
    if name.starts_with(|c: char| c.is_ascii_digit()) || identifier(name.clone()) != name {
        format!("{prefix}{name}")
    } else {
        name
    }
}

/// `names`, with an `x` after any that would repeat an earlier one.
fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut taken = SortedSet::new();
    let make_new = |mut name: String| {
        while !taken.insert(name.clone()) {
            name.push('x');
        }
        name
    };
    names.map(make_new).collect()
}
