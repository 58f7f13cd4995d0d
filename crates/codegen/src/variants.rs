//! Typed look-up of a source's variants: an enum per axis, and a function from them to the module.

use kernelsmith_config::plan::Unit;
use kernelsmith_config::plan::names::{self, identifier};
use kernelsmith_model::{SortedMap, SortedSet, sorted};

use crate::expr::{Expr, List, ToExpr};
use crate::writer::Writer;

struct Axis {
    /// The enum's name.
    name: String,
    /// Each value as it is written, with the enum's name for it.
    values: SortedMap<String, String>,
}

/// The names of the enums of a source whose variants are `units`.
pub(crate) fn enum_names(units: &[&Unit]) -> Vec<String> {
    let mut taken = SortedSet::new();
    let mut names = Vec::new();
    if let Some(first) = units.first() {
        for (axis, _) in coordinates(first) {
            names.push(unique(camel(axis, "Axis"), &mut taken));
        }
    }
    names
}

/// Writes the enums, `variant` and `VARIANTS`, if the module is a source with variants.
pub(crate) fn write(code: &mut Writer, units: &[&Unit], top: &str) {
    let mut axes = Vec::new();
    for (index, name) in enum_names(units).into_iter().enumerate() {
        axes.push(Axis::new(name, index, units));
    }
    if axes.is_empty() {
        return;
    }
    let mut arguments = Vec::new();
    let mut parameters = List::default();
    for (index, axis) in axes.iter().enumerate() {
        axis.declare(code);
        arguments.push(format!("axis_{index}"));
        parameters.push(format_args!("axis_{index}: {}", axis.name));
    }

    code.item("The module of one variant.")
        .attribute("must_use")
        .attribute("allow(clippy::too_many_arguments)")
        .open(format_args!("pub const fn variant({parameters}) -> {top}::Module"));
    code.open(format_args!("match {}", tuple(&arguments)));
    let mut modules = Vec::new();
    for unit in units {
        let mut pattern = Vec::new();
        for (axis, (_, value)) in axes.iter().zip(coordinates(unit)) {
            pattern.push(format!("{}::{}", axis.name, axis.values[value]));
        }
        let name = names::module_path(&unit.name).pop().unwrap_or_default();
        let module = Expr::code(format_args!("{name}::MODULE"));
        code.line(format_args!("{} => {module},", tuple(&pattern)));
        modules.push(module);
    }
    code.close();
    code.close();
    code.item("The modules of all variants.").constant(
        "VARIANTS",
        &format!("&[{top}::Module]"),
        &modules.to_expr(),
    );
}

/// The name of each axis, with the variant's value on it.
fn coordinates(unit: &Unit) -> &[(String, String)] {
    match &unit.variant {
        Some(variant) => &variant.coordinates,
        None => &[],
    }
}

impl Axis {
    /// The axis at `index` in the coordinates of `units`.
    fn new(name: String, index: usize, units: &[&Unit]) -> Self {
        let mut written = Vec::new();
        for unit in units {
            written.push(coordinates(unit)[index].1.as_str());
        }
        sorted::sort(&mut written);
        written.dedup();

        let mut taken = SortedSet::new();
        let mut values = SortedMap::new();
        for (index, word) in names::value_words(&written).iter().enumerate() {
            let variant = unique(camel(word, "V"), &mut taken);
            values.insert(written[index].to_owned(), variant);
        }
        Self { name, values }
    }

    fn declare(&self, code: &mut Writer) {
        code.item("One axis of this source's variants.")
            .attribute("derive(Clone, Copy, Debug, PartialEq, Eq, Hash)")
            .attribute("allow(clippy::enum_variant_names)")
            .open(format_args!("pub enum {}", self.name));
        for variant in self.values.values() {
            code.member("One value.", variant);
        }
        code.close();
    }
}

/// `(a, b)`, or `a` alone.
pub(crate) fn tuple(parts: &[String]) -> String {
    match parts {
        [one] => one.clone(),
        _ => format!("({})", parts.join(", ")),
    }
}

/// `UnsignedInt` for `unsigned int`, and `V16` for `16` with the prefix `V`.
fn camel(text: &str, prefix: &str) -> String {
    let mut name = String::new();
    let mut starts_word = true;
    for character in names::value_word(text).chars() {
        match character {
            '_' => {}
            _ if starts_word => name.push(character.to_ascii_uppercase()),
            _ => name.push(character.to_ascii_lowercase()),
        }
        starts_word = character == '_';
    }
    let starts_with_digit = name.as_bytes().first().is_some_and(u8::is_ascii_digit);
    if starts_with_digit || identifier(name.clone()) != name {
        format!("{prefix}{name}")
    } else {
        name
    }
}

/// `name`, with as many `x` after it as make it new to `taken`, which then has it.
fn unique(mut name: String, taken: &mut SortedSet<String>) -> String {
    while !taken.insert(name.clone()) {
        name.push('x');
    }
    name
}
