//! Writes and reads the members of an object. A field is of one of three kinds:
//!
//! | kind | is written | when it is missing |
//! |---|---|---|
//! | `required` | always | an error, or `None` |
//! | `defaulted` | always | the default |
//! | `optional` | unless it is `None`, `false` or empty | the default |

use std::borrow::Cow;

use nojson::RawJsonValue;

use super::{FromJson, JsonError, ToJson};

pub struct ObjectWriter<'a> {
    out: &'a mut String,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    pub fn begin(out: &'a mut String) -> Self {
        out.push('{');
        Self { out, is_empty: true }
    }

    /// `name` is one of our own, which needs no escapes.
    pub fn required(&mut self, name: &'static str, value: &dyn ToJson) {
        self.out.push_str(if self.is_empty { "\"" } else { ",\"" });
        self.is_empty = false;
        self.out.push_str(name);
        self.out.push_str("\":");
        value.write_json(self.out);
    }

    pub fn defaulted(&mut self, name: &'static str, value: &dyn ToJson) {
        self.required(name, value);
    }

    pub fn optional(&mut self, name: &'static str, value: &dyn ToJson) {
        if !value.is_unset() {
            self.required(name, value);
        }
    }

    /// A member of a map, whose name is any text.
    pub fn entry(&mut self, name: &str, value: &dyn ToJson) {
        if !self.is_empty {
            self.out.push(',');
        }
        self.is_empty = false;
        name.write_json(self.out);
        self.out.push(':');
        value.write_json(self.out);
    }

    pub fn end(self) {
        self.out.push('}');
    }
}

/// The members of an object, in their order.
pub struct Members<'text, 'raw> {
    object: RawJsonValue<'text, 'raw>,
    pub all: Vec<(Cow<'text, str>, RawJsonValue<'text, 'raw>)>,
    /// Where a search begins. Fields are mostly read in the order in which they were written.
    next: usize,
}

impl<'text, 'raw> Members<'text, 'raw> {
    pub fn of(object: RawJsonValue<'text, 'raw>) -> Result<Self, JsonError> {
        let mut all = Vec::new();
        for (name, value) in object.to_object()? {
            all.push((name.to_unquoted_string_str()?, value));
        }
        Ok(Self { object, all, next: 0 })
    }

    /// The name and the value of the one member that `object` must have.
    pub fn only(
        object: RawJsonValue<'text, 'raw>,
    ) -> Result<(Cow<'text, str>, RawJsonValue<'text, 'raw>), JsonError> {
        let mut all = Self::of(object)?.all;
        match all.pop() {
            Some(member) if all.is_empty() => Ok(member),
            _ => Err(JsonError::at(object, "expected one member".to_owned())),
        }
    }

    pub fn get(&mut self, name: &str) -> Option<RawJsonValue<'text, 'raw>> {
        for step in 0..self.all.len() {
            let at = (self.next + step) % self.all.len();
            if self.all[at].0 == name {
                self.next = at + 1;
                return Some(self.all[at].1);
            }
        }
        None
    }

    pub fn required<T: FromJson>(&mut self, name: &str) -> Result<T, JsonError> {
        match (self.get(name), T::if_missing()) {
            (Some(value), _) => T::from_json(value),
            (None, Some(none)) => Ok(none),
            (None, None) => Err(self.lacks(name)),
        }
    }

    pub fn defaulted<T: FromJson + Default>(&mut self, name: &str) -> Result<T, JsonError> {
        self.optional(name)
    }

    pub fn optional<T: FromJson + Default>(&mut self, name: &str) -> Result<T, JsonError> {
        match self.get(name) {
            Some(value) => T::from_json(value),
            None => Ok(T::default()),
        }
    }

    fn lacks(&self, name: &str) -> JsonError {
        JsonError::at(self.object, format!("missing field `{name}`"))
    }
}
