//! How each type of value is written in TOML.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use kernelsmith_model::{
    Backend, BoundsChecks, Compression, DeviceLimit, Level, MetalVersion, OpenClVersion, Profile,
    Rule, SortedMap, SpirvVersion, UnknownName, WorkgroupZeroing,
};
use toml::de::DeValue;

use super::node::{Node, Read};
use crate::written::Written;

impl Read for bool {
    fn read(node: Node<'_>) -> Option<Self> {
        match node.value() {
            DeValue::Boolean(on) => Some(*on),
            _ => node.expected("`true` or `false`"),
        }
    }
}

impl Read for u32 {
    fn read(node: Node<'_>) -> Option<Self> {
        let Some(integer) = node.value().as_integer() else {
            return node.expected("a whole number");
        };
        match Self::from_str_radix(integer.as_str(), integer.radix()) {
            Ok(number) => Some(number),
            Err(_) => node.mistake("this number is negative, or too large", None),
        }
    }
}

fn text(node: Node<'_>) -> Option<&str> {
    match node.value() {
        DeValue::String(text) => Some(text),
        _ => node.expected("a string"),
    }
}

impl Read for String {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(text(node)?.to_owned())
    }
}

impl Read for PathBuf {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(text(node)?.into())
    }
}

/// Whole seconds.
impl Read for Duration {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(Self::from_secs(u32::read(node)?.into()))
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

fn name<T: FromStr<Err = UnknownName>>(node: Node<'_>) -> Option<T> {
    match T::from_str(text(node)?) {
        Ok(value) => Some(value),
        Err(unknown) => {
            note_unknown(node, &unknown);
            None
        }
    }
}

fn note_unknown(node: Node<'_>, unknown: &UnknownName) {
    node.note(&unknown.problem(), Some(unknown.help()));
}

impl Read for SpirvVersion {
    fn read(node: Node<'_>) -> Option<Self> {
        match Self::parse(text(node)?) {
            Ok(version) => Some(version),
            Err(why) => node.mistake(&why, None),
        }
    }
}

impl<T: Read> Read for Option<T> {
    fn read(node: Node<'_>) -> Option<Self> {
        T::read(node).map(Some)
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(node: Node<'_>) -> Option<Self> {
        let elements = node.elements();
        let mut values = Self::new();
        // A mistake does not end the loop, so that every mistake is noted.
        for element in &elements {
            if let Some(value) = T::read(*element) {
                values.push(value);
            }
        }
        if values.len() == elements.len() { Some(values) } else { None }
    }
}

impl<T: Read> Read for Written<T> {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(Self { value: T::read(node)?, origin: node.origin() })
    }
}

/// The value of a macro. `true` and `false` become 1 and 0, which every preprocessor can test.
pub(crate) struct MacroValue(pub(crate) String);

impl Read for MacroValue {
    fn read(node: Node<'_>) -> Option<Self> {
        let text = match node.value() {
            DeValue::String(text) => text,
            DeValue::Boolean(true) => "1",
            DeValue::Boolean(false) => "0",
            DeValue::Float(number) => number.as_str(),
            DeValue::Integer(number) => {
                return match i128::from_str_radix(number.as_str(), number.radix()) {
                    Ok(number) => Some(Self(format!("{number}"))),
                    Err(_) => node.mistake("this number is too large", None),
                };
            }
            _ => return node.expected("a string, a number or a boolean"),
        };
        Some(Self(text.to_owned()))
    }
}

/// Defines.
impl Read for SortedMap<String, String> {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut defines = Self::new();
        for entry in &node.entries()? {
            if let Some(MacroValue(value)) = entry.node.read() {
                defines.insert(entry.key.to_owned(), value);
            }
        }
        Some(defines)
    }
}

impl Read for SortedMap<String, Written<String>> {
    fn read(node: Node<'_>) -> Option<Self> {
        by_key(node)
    }
}

impl Read for SortedMap<String, Vec<Written<String>>> {
    fn read(node: Node<'_>) -> Option<Self> {
        by_key(node)
    }
}

fn by_key<T: Read>(node: Node<'_>) -> Option<SortedMap<String, T>> {
    let mut values = SortedMap::new();
    for entry in &node.entries()? {
        if let Some(value) = T::read(entry.node) {
            values.insert(entry.key.to_owned(), value);
        }
    }
    Some(values)
}

impl Read for SortedMap<DeviceLimit, u32> {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut limits = Self::new();
        for entry in &node.entries()? {
            if let Some(limit) = entry.key_as()
                && let Some(most) = u32::read(entry.node)
            {
                limits.insert(limit, most);
            }
        }
        Some(limits)
    }
}
