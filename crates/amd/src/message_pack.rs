//! Typed access to the fields of a MessagePack document.

use rmpv::ValueRef;

/// In the decoder's own count, which takes two for each map or array. A note needs 13.
const MAX_DEPTH: usize = 64;

/// What is wrong with a document, in lower case.
pub(crate) type Result<T> = std::result::Result<T, String>;

/// The decoder borrows strings, and grows a list as it reads it, so it allocates by no stated length.
pub(crate) fn decode(mut bytes: &[u8]) -> Result<ValueRef<'_>> {
    rmpv::decode::read_value_ref_with_max_depth(&mut bytes, MAX_DEPTH)
        .map_err(|error| error.to_string())
}

/// A map whose keys are strings.
#[derive(Clone, Copy)]
pub(crate) struct Map<'a>(&'a [(ValueRef<'a>, ValueRef<'a>)]);

/// The value of one key. A key whose value is nil counts as missing.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    key: &'static str,
    value: &'a ValueRef<'a>,
}

impl<'a> Map<'a> {
    pub(crate) fn of(value: &'a ValueRef<'a>) -> Option<Self> {
        match value {
            ValueRef::Map(entries) => Some(Self(entries)),
            _ => None,
        }
    }

    pub(crate) fn optional(self, key: &'static str) -> Option<Field<'a>> {
        for (name, value) in self.0 {
            if let ValueRef::String(name) = name
                && name.as_str() == Some(key)
                && !matches!(value, ValueRef::Nil)
            {
                return Some(Field { key, value });
            }
        }
        None
    }

    pub(crate) fn required(self, key: &'static str) -> Result<Field<'a>> {
        self.optional(key).ok_or_else(|| format!("`{key}` is missing"))
    }

    pub(crate) fn optional_number(self, key: &'static str) -> Result<Option<u32>> {
        self.optional(key).map(Field::number).transpose()
    }

    pub(crate) fn optional_text(self, key: &'static str) -> Result<Option<&'a str>> {
        self.optional(key).map(Field::text).transpose()
    }
}

impl<'a> Field<'a> {
    fn is_not(self, what: &str) -> String {
        format!("`{}` is not {what}", self.key)
    }

    pub(crate) fn number(self) -> Result<u32> {
        let number = self.value.as_u64().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| self.is_not("a number of 32 bits"))
    }

    pub(crate) fn boolean(self) -> Result<bool> {
        match self.value {
            ValueRef::Boolean(value) => Ok(*value),
            _ => Err(self.is_not("a boolean")),
        }
    }

    pub(crate) fn text(self) -> Result<&'a str> {
        let text = match self.value {
            ValueRef::String(text) => text.as_str(),
            _ => None,
        };
        text.ok_or_else(|| self.is_not("a string"))
    }

    pub(crate) fn three_numbers(self) -> Result<[u32; 3]> {
        let Some([x, y, z]) = self.value.as_array().map(Vec::as_slice) else {
            return Err(self.is_not("a list of three numbers"));
        };
        let number = |value| Self { value, ..self }.number();
        Ok([number(x)?, number(y)?, number(z)?])
    }

    pub(crate) fn maps(self) -> Result<Vec<Map<'a>>> {
        let wrong_type = || self.is_not("a list of maps");
        let mut maps = Vec::new();
        for value in self.value.as_array().ok_or_else(wrong_type)? {
            maps.push(Map::of(value).ok_or_else(wrong_type)?);
        }
        Ok(maps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_nesting_and_lengths_beyond_the_input_are_errors() {
        const ARRAY_OF_ONE: u8 = 0x91;
        assert_eq!(decode(&vec![ARRAY_OF_ONE; 1 << 20]).unwrap_err(), "depth limit exceeded");
        // A binary, an extension, a string, an array and a map, each with a length of 32 bits.
        for marker in [0xc6, 0xc9, 0xdb, 0xdd, 0xdf] {
            assert!(decode(&[marker, 0xff, 0xff, 0xff, 0xff, 0, 0]).is_err(), "{marker:#x}");
        }
    }

    #[test]
    fn a_field_that_is_missing_or_of_another_type_is_named() {
        // `{"a": 7, "b": -1, "c": nil}`
        let document = decode(b"\x83\xa1a\x07\xa1b\xff\xa1c\xc0").unwrap();
        let map = Map::of(&document).unwrap();
        assert_eq!(map.optional_number("a"), Ok(Some(7)));
        assert_eq!(map.optional_number("b").unwrap_err(), "`b` is not a number of 32 bits");
        assert_eq!(map.optional_text("a").unwrap_err(), "`a` is not a string");
        assert_eq!(map.required("c").err().unwrap(), "`c` is missing");
    }
}
