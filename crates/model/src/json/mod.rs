//! Values as JSON, for reports, export manifests and tools. nojson parses, escapes and indents.
//!
//! Deriving this with serde would be a quarter of the time that users spend compiling kernelsmith. So a
//! type lists its fields in [`impl_json!`](crate::impl_json), and the code that does the work is not generic.

mod error;
mod macros;
mod object;
#[cfg(feature = "serde")]
mod serde_bridge;
mod std_types;

pub use error::JsonError;
pub use nojson::{JsonValueKind, RawJson, RawJsonValue};
pub use object::{Members, ObjectWriter};

pub trait ToJson {
    fn write_json(&self, out: &mut String);

    /// Whether an `optional` field with this value is left out.
    fn is_unset(&self) -> bool {
        false
    }
}

pub trait FromJson: Sized {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError>;

    /// The value of a required field that an object lacks. Only an `Option` has one.
    fn if_missing() -> Option<Self> {
        None
    }
}

/// `value` on one line.
pub fn to_string(value: &dyn ToJson) -> String {
    let mut out = String::new();
    value.write_json(&mut out);
    out
}

/// `value` with a line for each field and element.
///
/// # Panics
///
/// If a [`ToJson`] writes something other than JSON.
pub fn to_pretty_string(value: &dyn ToJson) -> String {
    let compact = to_string(value);
    let parsed = RawJson::parse(&compact).expect("we write JSON");
    let pretty = nojson::json(|to| {
        to.set_indent_size(2);
        to.set_spacing(true);
        to.value(parsed.value())
    });
    pretty.to_string()
}

/// Members that `T` does not know are ignored.
pub fn parse<T: FromJson>(text: &str) -> Result<T, JsonError> {
    let result = match RawJson::parse(text) {
        Ok(json) => T::from_json(json.value()),
        Err(error) => Err(error.into()),
    };
    result.map_err(|error| error.with_line_in(text))
}

/// Any value, as its text on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonText(pub String);

impl ToJson for JsonText {
    fn write_json(&self, out: &mut String) {
        out.push_str(&self.0);
    }
}

impl FromJson for JsonText {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        Ok(Self(nojson::Json(value).to_string()))
    }
}

#[cfg(test)]
mod tests;
