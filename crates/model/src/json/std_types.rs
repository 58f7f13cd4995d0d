//! The JSON of the standard library's types.

use std::fmt::{Display, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use nojson::RawJsonValue;

use super::{FromJson, JsonError, Members, ObjectWriter, ToJson};
use crate::{SortedMap, SortedSet};

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl ToJson for $type {
            fn write_json(&self, out: &mut String) {
                write!(out, "{self}").ok();
            }
        }

        impl FromJson for $type {
            fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
                Ok(value.try_into()?)
            }
        }
    )*};
}
integers!(u32, u64, usize, i64);

impl ToJson for bool {
    fn write_json(&self, out: &mut String) {
        out.push_str(if *self { "true" } else { "false" });
    }

    fn is_unset(&self) -> bool {
        !self
    }
}

impl FromJson for bool {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        Ok(value.try_into()?)
    }
}

impl ToJson for &str {
    fn write_json(&self, out: &mut String) {
        write!(out, "{}", nojson::Json(self)).ok();
    }
}

impl ToJson for String {
    fn write_json(&self, out: &mut String) {
        self.as_str().write_json(out);
    }
}

impl FromJson for String {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        Ok(value.to_unquoted_string_str()?.into_owned())
    }
}

impl ToJson for PathBuf {
    fn write_json(&self, out: &mut String) {
        self.to_string_lossy().as_ref().write_json(out);
    }
}

impl FromJson for PathBuf {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        Ok(String::from_json(value)?.into())
    }
}

impl ToJson for Duration {
    fn write_json(&self, out: &mut String) {
        let mut object = ObjectWriter::begin(out);
        object.required("secs", &self.as_secs());
        object.required("nanos", &self.subsec_nanos());
        object.end();
    }
}

impl FromJson for Duration {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let mut members = Members::of(value)?;
        let seconds = Self::from_secs(members.required("secs")?);
        Ok(seconds.saturating_add(Self::from_nanos(members.required("nanos")?)))
    }
}

crate::impl_json!(ByteRange { start, end });
type ByteRange = Range<usize>;

impl<T: ToJson> ToJson for Option<T> {
    fn write_json(&self, out: &mut String) {
        match self {
            Some(value) => value.write_json(out),
            None => out.push_str("null"),
        }
    }

    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

impl<T: FromJson> FromJson for Option<T> {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        if value.kind().is_null() { Ok(None) } else { Ok(Some(T::from_json(value)?)) }
    }

    fn if_missing() -> Option<Self> {
        Some(None)
    }
}

fn write_array(elements: &[&dyn ToJson], out: &mut String) {
    out.push('[');
    for (at, element) in elements.iter().enumerate() {
        if at > 0 {
            out.push(',');
        }
        element.write_json(out);
    }
    out.push(']');
}

fn read_array<'text, 'raw>(
    value: RawJsonValue<'text, 'raw>,
) -> Result<Vec<RawJsonValue<'text, 'raw>>, JsonError> {
    Ok(value.to_array()?.collect())
}

fn read_tuple<'text, 'raw, const N: usize>(
    value: RawJsonValue<'text, 'raw>,
) -> Result<[RawJsonValue<'text, 'raw>; N], JsonError> {
    let elements = read_array(value)?.try_into();
    elements.map_err(|_| JsonError::at(value, format!("expected {N} elements")))
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write_json(&self, out: &mut String) {
        let mut elements: Vec<&dyn ToJson> = Vec::new();
        for element in self {
            elements.push(element);
        }
        write_array(&elements, out);
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl<T: FromJson> FromJson for Vec<T> {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let mut all = Self::new();
        for element in read_array(value)? {
            all.push(T::from_json(element)?);
        }
        Ok(all)
    }
}

impl ToJson for SortedSet<String> {
    fn write_json(&self, out: &mut String) {
        let elements: Vec<_> = self.iter().map(String::as_str).collect();
        elements.write_json(out);
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl FromJson for SortedSet<String> {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let mut all = Self::new();
        for element in read_array(value)? {
            all.insert(String::from_json(element)?);
        }
        Ok(all)
    }
}

impl<K: Display, V: ToJson> ToJson for SortedMap<K, V> {
    fn write_json(&self, out: &mut String) {
        let mut object = ObjectWriter::begin(out);
        for (key, value) in self {
            object.entry(&key.to_string(), value);
        }
        object.end();
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl<K: FromStr + Ord, V: FromJson> FromJson for SortedMap<K, V> {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let mut map = Self::new();
        for (name, member) in Members::of(value)?.all {
            let Ok(key) = name.parse() else {
                return Err(JsonError::at(member, format!("`{name}` cannot be a key here")));
            };
            map.insert(key, V::from_json(member)?);
        }
        Ok(map)
    }
}

impl<A: ToJson, B: ToJson> ToJson for (A, B) {
    fn write_json(&self, out: &mut String) {
        write_array(&[&self.0, &self.1], out);
    }
}

impl<A: FromJson, B: FromJson> FromJson for (A, B) {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let [a, b] = read_tuple(value)?;
        Ok((A::from_json(a)?, B::from_json(b)?))
    }
}

impl<A: ToJson, B: ToJson, C: ToJson> ToJson for (A, B, C) {
    fn write_json(&self, out: &mut String) {
        write_array(&[&self.0, &self.1, &self.2], out);
    }
}

impl<A: FromJson, B: FromJson, C: FromJson> FromJson for (A, B, C) {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let [a, b, c] = read_tuple(value)?;
        Ok((A::from_json(a)?, B::from_json(b)?, C::from_json(c)?))
    }
}

impl ToJson for [u32; 3] {
    fn write_json(&self, out: &mut String) {
        <(u32, u32, u32)>::from(*self).write_json(out);
    }
}

impl FromJson for [u32; 3] {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        Ok(<(u32, u32, u32)>::from_json(value)?.into())
    }
}
