//! Typed look-up of a source's variants: an enum per axis, and a function from them to the module.

use std::collections::BTreeSet;

use super::put;
use crate::compile::Product;
use crate::plan::names::{self, identifier};

struct Axis {
    /// The enum's name.
    name: String,
    /// Each value as it is written, with the enum's name for it.
    values: Vec<(String, String)>,
}

pub(super) fn write(code: &mut String, products: &[&Product], top: &str) {
    let points: Vec<_> = products
        .iter()
        .filter_map(|product| Some(&product.unit.variant.as_ref()?.coordinates))
        .collect();
    let Some(first) = points.first() else { return };
    let axis_names = distinct(first.iter().map(|(name, _)| camel(name, "Axis")));
    let axes = axis_names.into_iter().enumerate().map(|(at, name)| {
        let values: BTreeSet<_> = points.iter().map(|point| point[at].1.clone()).collect();
        let variants = distinct(values.iter().map(|value| camel(value, "V")));
        Axis { name, values: values.into_iter().zip(variants).collect() }
    });
    let axes: Vec<_> = axes.collect();
    for Axis { name, values } in &axes {
        put!(
            code,
            "/// One axis of this source's variants.\n#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]"
        );
        put!(code, "#[allow(clippy::enum_variant_names)]\npub enum {name} {{");
        for (_, variant) in values {
            put!(code, "    /// One value.\n    {variant},");
        }
        put!(code, "}}\n");
    }

    let parameters: Vec<_> =
        axes.iter().enumerate().map(|(at, axis)| format!("axis_{at}: {}", axis.name)).collect();
    let arguments: Vec<_> = (0..axes.len()).map(|at| format!("axis_{at}")).collect();
    let tuple = |parts: &[String]| {
        if let [one] = parts { one.clone() } else { format!("({})", parts.join(", ")) }
    };
    put!(code, "/// The module of one variant.\n#[must_use]\n#[allow(clippy::too_many_arguments)]");
    put!(
        code,
        "pub const fn variant({}) -> {top}::Module {{\n    match {} {{",
        parameters.join(", "),
        tuple(&arguments)
    );
    let mut modules = Vec::new();
    for (product, point) in products.iter().zip(&points) {
        let pattern = axes.iter().zip(*point).flat_map(|(axis, (_, value))| {
            let same = axis.values.iter().filter(move |(written, _)| written == value);
            same.map(|(_, variant)| format!("{}::{variant}", axis.name))
        });
        let module =
            format!("{}::MODULE", names::module_path(&product.unit.name).pop().unwrap_or_default());
        put!(code, "        {} => {module},", tuple(&pattern.collect::<Vec<_>>()));
        modules.push(module);
    }
    put!(
        code,
        "    }}\n}}\n\n/// The modules of all variants.\npub const VARIANTS: &[{top}::Module] = &[{}];",
        modules.join(", ")
    );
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
    let mut taken = BTreeSet::new();
    let make_new = |mut name: String| {
        while !taken.insert(name.clone()) {
            name.push('x');
        }
        name
    };
    names.map(make_new).collect()
}
