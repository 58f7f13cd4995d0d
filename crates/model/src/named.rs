//! Closed sets of names, as users write them and as files store them.

use std::fmt;

use crate::json::{JsonError, RawJsonValue};

/// Declares an enum whose variants have one spelling each: in settings, in messages and in files.
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident as $what:literal {
            $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis enum $name {
            $($(#[$variant_meta])* $variant,)*
        }

        impl $name {
            /// Every value, in order.
            $vis const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that settings, messages and reports use.
            $vis const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl ::std::str::FromStr for $name {
            type Err = $crate::UnknownName;

            fn from_str(text: &str) -> ::std::result::Result<Self, Self::Err> {
                $crate::UnknownName::find($what, text, &[$($text),*]).map(|at| Self::ALL[at])
            }
        }

        impl $crate::json::ToJson for $name {
            fn write_json(&self, out: &mut String) {
                $crate::named::write_name(self.as_str(), out);
            }
        }

        impl $crate::json::FromJson for $name {
            fn from_json(
                value: $crate::json::RawJsonValue<'_, '_>,
            ) -> ::std::result::Result<Self, $crate::json::JsonError> {
                Ok(Self::ALL[$crate::named::read_name($what, value, &[$($text),*])?])
            }
        }

        impl $crate::binary::Binary for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                out.push(*self as u8);
            }

            fn decode(from: &mut $crate::binary::Decoder) -> Option<Self> {
                Self::ALL.get(usize::from(from.byte()?)).copied()
            }
        }
    };
}
pub(crate) use named_enum;

/// Our own names need no escapes.
pub(crate) fn write_name(name: &str, out: &mut String) {
    out.push('"');
    out.push_str(name);
    out.push('"');
}

/// The index in `names` of the one that `value` holds.
pub(crate) fn read_name(
    what: &'static str,
    value: RawJsonValue<'_, '_>,
    names: &[&str],
) -> Result<usize, JsonError> {
    let text = value.to_unquoted_string_str()?;
    UnknownName::find(what, &text, names).map_err(|_| JsonError::unknown(value, what, &text))
}

/// Stores a type as its `Display`, and reads it with `$parse`. Text that does not parse is damage,
/// unless the type is named with `as`: then it is a name that a later version may know.
macro_rules! stored_as_text {
    ($name:ty $(as $what:literal)?, $parse:expr) => {
        impl $crate::json::ToJson for $name {
            fn write_json(&self, out: &mut String) {
                self.to_string().write_json(out);
            }
        }

        impl $crate::json::FromJson for $name {
            fn from_json(
                value: $crate::json::RawJsonValue<'_, '_>,
            ) -> ::std::result::Result<Self, $crate::json::JsonError> {
                let text = value.to_unquoted_string_str()?;
                $parse(&text).map_err(|why| match None::<&str>$(.or(Some($what)))? {
                    Some(what) => $crate::json::JsonError::unknown(value, what, &text),
                    None => $crate::json::JsonError::at(value, why.to_string()),
                })
            }
        }

        impl $crate::binary::Binary for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                self.to_string().encode(out);
            }

            fn decode(from: &mut $crate::binary::Decoder) -> Option<Self> {
                $parse(from.text()?).ok()
            }
        }
    };
}
pub(crate) use stored_as_text;

/// A rule, level, backend or other name that does not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownName {
    what: &'static str,
    written: String,
    help: String,
}

impl UnknownName {
    #[doc(hidden)]
    pub fn new(what: &'static str, written: &str, help: String) -> Self {
        Self { what, written: written.to_owned(), help }
    }

    /// The index of `text` in `names`. Case is ignored, and `_` matches `-`.
    #[doc(hidden)]
    pub fn find(what: &'static str, text: &str, names: &[&str]) -> Result<usize, Self> {
        if let Some(at) = names.iter().position(|name| *name == text) {
            return Ok(at);
        }
        let folded = fold(text);
        if let Some(at) = names.iter().position(|name| fold(name) == folded) {
            return Ok(at);
        }
        let help = match nearest(text, names) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("expected one of: {}", names.join(", ")),
        };
        Err(Self::new(what, text, help))
    }

    #[doc(hidden)]
    pub fn problem(&self) -> String {
        format!("unknown {} `{}`", self.what, self.written)
    }

    #[doc(hidden)]
    pub fn help(&self) -> &str {
        &self.help
    }
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.problem(), self.help)
    }
}

impl std::error::Error for UnknownName {}

fn fold(text: &str) -> String {
    text.trim().to_ascii_lowercase().replace('_', "-")
}

/// The candidate that `written` is most likely a typo for, if any is close.
pub fn suggestion<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    nearest(written, &Vec::from_iter(candidates))
}

fn nearest<'a>(written: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let written = fold(written);
    let mut best: Option<(usize, &str)> = None;
    for &candidate in candidates {
        let folded = fold(candidate);
        let distance = strsim::osa_distance(&written, &folded);
        let is_part = written.len() > 3 && (folded.contains(&written) || written.contains(&folded));
        let is_close = is_part || distance <= written.len().max(3) / 3;
        if is_close && best.is_none_or(|best| (distance, candidate) < best) {
            best = Some((distance, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use crate::{Level, Rule};

    #[test]
    fn case_and_underscores_read_as_meant() {
        assert_eq!("Register_Spill".parse(), Ok(Rule::RegisterSpill));
        assert_eq!("Deny".parse(), Ok(Level::Deny));
    }

    #[test]
    fn a_typo_gets_the_nearest_name_and_nonsense_gets_the_list() {
        let typo = "register-spills".parse::<Rule>().unwrap_err();
        assert_eq!(typo.help(), "did you mean `register-spill`?");
        let nonsense = "maybe".parse::<Level>().unwrap_err();
        assert_eq!(nonsense.help(), "expected one of: allow, warn, deny");
    }
}
