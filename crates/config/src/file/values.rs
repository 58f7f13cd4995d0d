//! How each type of setting is written in TOML.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use kernelsmith_model::{
    Backend, BoundsChecks, Compression, DeviceLimit, Level, MetalVersion, OpenClVersion, Profile,
    Rule, SortedMap, SpirvVersion, UnknownName, WorkgroupZeroing,
};
use toml::de::DeValue;

use super::{Node, Read};
use crate::lints::Lints;
use crate::{Lint, Table, Variants, Written};

impl Read for bool {
    fn read(node: Node<'_>) -> Option<Self> {
        node.value().as_bool().or_else(|| node.expected("`true` or `false`"))
    }
}

impl Read for u32 {
    fn read(node: Node<'_>) -> Option<Self> {
        let Some(integer) = node.value().as_integer() else {
            return node.expected("a whole number");
        };
        Self::from_str_radix(integer.as_str(), integer.radix())
            .ok()
            .or_else(|| node.mistake("this number is negative, or too large", None))
    }
}

impl Read for String {
    fn read(node: Node<'_>) -> Option<Self> {
        node.value().as_str().map(Self::from).or_else(|| node.expected("a string"))
    }
}

impl Read for PathBuf {
    fn read(node: Node<'_>) -> Option<Self> {
        node.read::<String>().map(Self::from)
    }
}

/// Whole seconds.
impl Read for Duration {
    fn read(node: Node<'_>) -> Option<Self> {
        node.read::<u32>().map(|seconds| Self::from_secs(seconds.into()))
    }
}

/// Each of these types is one of a closed set of names.
macro_rules! read_by_name {
    ($($ty:ty),*) => {$(
        impl Read for $ty {
            fn read(node: Node<'_>) -> Option<Self> {
                name(node)
            }
        }
    )*};
}

read_by_name!(
    Backend,
    BoundsChecks,
    Compression,
    Level,
    MetalVersion,
    OpenClVersion,
    Profile,
    Rule,
    WorkgroupZeroing
);

impl Read for SortedMap<DeviceLimit, u32> {
    fn read(node: Node<'_>) -> Option<Self> {
        let entries = node.entries()?.into_iter();
        Some(entries.filter_map(|entry| Some((entry.key_as()?, entry.node.read()?))).collect())
    }
}

impl Read for SpirvVersion {
    fn read(node: Node<'_>) -> Option<Self> {
        let parsed = Self::parse(&node.read::<String>()?);
        parsed.map_err(|why| node.mistake::<()>(&why, None)).ok()
    }
}

fn name<T: FromStr<Err = UnknownName>>(node: Node<'_>) -> Option<T> {
    match node.read::<String>()?.parse::<T>() {
        Ok(value) => Some(value),
        Err(unknown) => node.mistake(&unknown.problem(), Some(unknown.help())),
    }
}

impl<T: Read> Read for Option<T> {
    fn read(node: Node<'_>) -> Option<Self> {
        node.read().map(Some)
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(node: Node<'_>) -> Option<Self> {
        // Every element is read before any failure is returned, so that every mistake is noted.
        let elements: Vec<_> = node.elements().into_iter().map(T::read).collect();
        elements.into_iter().collect()
    }
}

impl<T: Read> Read for Written<T> {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(Self { value: node.read()?, origin: node.origin() })
    }
}

/// The value of a macro. `true` and `false` become 1 and 0, which every preprocessor can test.
struct MacroValue(String);

impl Read for MacroValue {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(Self(match node.value() {
            DeValue::String(text) => text.to_string(),
            DeValue::Boolean(on) => u8::from(*on).to_string(),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Integer(number) => match i128::from_str_radix(number.as_str(), number.radix())
            {
                Ok(number) => number.to_string(),
                Err(_) => return node.mistake("this number is too large", None),
            },
            _ => return node.expected("a string, a number or a boolean"),
        }))
    }
}

/// Defines.
impl Read for SortedMap<String, String> {
    fn read(node: Node<'_>) -> Option<Self> {
        let entries = node.entries()?.into_iter();
        Some(
            entries
                .filter_map(|e| Some((e.key.to_owned(), e.node.read::<MacroValue>()?.0)))
                .collect(),
        )
    }
}

impl Read for SortedMap<String, Written<String>> {
    fn read(node: Node<'_>) -> Option<Self> {
        let entries = node.entries()?.into_iter();
        Some(entries.filter_map(|it| Some((it.key.to_owned(), it.node.read()?))).collect())
    }
}

impl Read for Variants {
    fn read(node: Node<'_>) -> Option<Self> {
        if node.value().is_array() {
            let named = node.elements().into_iter().filter_map(named_variant).collect();
            return Some(Self { named: Some(named), axes: Vec::new() });
        }
        let axes = node.entries()?.into_iter().filter_map(|axis| {
            let values = axis.node.read::<Vec<MacroValue>>()?;
            Some((axis.key.to_owned(), values.into_iter().map(|value| value.0).collect()))
        });
        Some(Self { named: None, axes: axes.collect() })
    }
}

fn named_variant(node: Node<'_>) -> Option<(String, SortedMap<String, String>)> {
    let mut name = None;
    let mut defines = None;
    node.fields("key", &["name", "defines"], |key, value| match key {
        "name" => name = Some(value.read()),
        _ => defines = value.read(),
    })?;
    let name = name.unwrap_or_else(|| node.mistake("this variant has no `name`", None))?;
    Some((name, defines.unwrap_or_default()))
}

impl Read for Lints {
    fn read(node: Node<'_>) -> Option<Self> {
        let names: Vec<_> = Rule::ALL.iter().map(|rule| rule.as_str()).collect();
        let mut lints = Self::new();
        node.fields("rule", &names, |name, setting| {
            let Ok(rule) = name.parse::<Rule>() else { return };
            let lint = match setting.value() {
                DeValue::Table(_) => setting.table(&Lint::keys_for(&rule)),
                DeValue::String(_) => setting.read().map(Lint::new),
                _ => setting
                    .expected("a level, or a table such as `{ level = \"deny\", limit = 8 }`"),
            };
            lints.insert(
                rule,
                Written { value: lint.unwrap_or_default(), origin: setting.origin() },
            );
        })?;
        Some(lints)
    }
}
