//! The syntax of one node of LLVM's debug metadata.

use kernelsmith_model::text;

use crate::graph::Id;

/// One `!DIKind(key: value, …)`.
pub(super) struct Entry<'a> {
    pub(super) kind: &'a str,
    fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Entry<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (kind, list) = line.strip_prefix('!')?.trim_end().strip_suffix(')')?.split_once('(')?;
        // LLVM escapes a quote in a string as `\22`.
        let mut is_quoted = false;
        let is_separator = |character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        };
        let mut fields = Vec::new();
        for field in list.split(is_separator) {
            if let Some(key_and_value) = field.trim_start().split_once(": ") {
                fields.push(key_and_value);
            }
        }
        Some(Self { kind, fields })
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a str> {
        let (_, value) = self.fields.iter().find(|(name, _)| *name == key)?;
        Some(value)
    }

    /// A string, with its escapes undone.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        let mut pieces = self.get(key)?.trim_matches('"').split('\\');
        let mut bytes = Vec::from(pieces.next()?);
        while let Some(piece) = pieces.next() {
            if let Some((digits, rest)) = piece.split_at_checked(2)
                && let Ok(byte) = u8::from_str_radix(digits, 16)
            {
                bytes.push(byte);
                bytes.extend_from_slice(rest.as_bytes());
            } else {
                bytes.push(b'\\');
                bytes.extend_from_slice(pieces.next()?.as_bytes());
            }
        }
        Some(text::lossy(bytes))
    }

    pub(super) fn id(&self, key: &str) -> Option<Id> {
        reference(self.get(key)?)
    }

    pub(super) fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    pub(super) fn has_flag(&self, wanted: &str) -> bool {
        self.get("flags").is_some_and(|flags| flags.split(" | ").any(|flag| flag == wanted))
    }
}

/// The number in `!42`.
pub(super) fn reference(text: &str) -> Option<Id> {
    text.trim().strip_prefix('!')?.parse().ok()
}
