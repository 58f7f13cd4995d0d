//! Why JSON could not be read.

use std::fmt;

use nojson::{JsonParseError, RawJsonValue};

/// JSON that is malformed, or is not what it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonError {
    problem: String,
    /// The offset of the value that is at fault.
    position: usize,
    line: Option<usize>,
    is_unknown_name: bool,
}

impl JsonError {
    #[doc(hidden)]
    pub fn at(value: RawJsonValue<'_, '_>, problem: String) -> Self {
        Self { problem, position: value.position(), line: None, is_unknown_name: false }
    }

    /// `value` names a `what`, such as a rule or a target, that only a later version may know.
    #[doc(hidden)]
    pub fn unknown(value: RawJsonValue<'_, '_>, what: &str, name: &str) -> Self {
        Self { is_unknown_name: true, ..Self::at(value, format!("unknown {what} `{name}`")) }
    }

    /// "unknown rule `x`", if that is the error.
    #[doc(hidden)]
    pub fn unknown_name(&self) -> Option<&str> {
        self.is_unknown_name.then_some(&self.problem)
    }

    #[doc(hidden)]
    pub fn position(&self) -> usize {
        self.position
    }

    /// The message without its place.
    #[doc(hidden)]
    pub fn problem(&self) -> &str {
        &self.problem
    }

    pub(super) fn with_line_in(self, text: &str) -> Self {
        let before = text.get(..self.position).unwrap_or(text);
        Self { line: Some(before.split('\n').count()), ..self }
    }
}

impl From<JsonParseError> for JsonError {
    fn from(error: JsonParseError) -> Self {
        let problem = match &error {
            JsonParseError::InvalidValue { error, .. } => error.to_string(),
            syntax => syntax.to_string(),
        };
        Self { problem, position: error.position(), line: None, is_unknown_name: false }
    }
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, on line {line}", self.problem),
            None => f.write_str(&self.problem),
        }
    }
}

impl std::error::Error for JsonError {}
