//! Rust identifiers for arbitrary names of files, kernels and macro values.

use std::fmt::Write;

use kernelsmith_model::{Error, ErrorCode, Result, SortedMap, SortedSet};

use super::Unit;

/// The keywords of every edition, reserved ones included.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref \
    return static struct trait true try type typeof unsafe unsized use virtual where while yield";
/// These cannot be raw identifiers either.
const PATH_KEYWORDS: &[&str] = &["crate", "self", "super", "Self"];

/// The letters and digits of `text`, with one `_` for whatever stands between them.
pub fn words(text: &str) -> String {
    let mut words = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii_alphanumeric() {
            words.push(character);
        } else if character.is_alphanumeric() {
            write!(words, "u{:x}", u32::from(character)).ok();
        } else if !words.is_empty() && !words.ends_with('_') {
            words.push('_');
        }
    }
    words.truncate(words.trim_end_matches('_').len());
    words
}

/// A macro's value as part of a name. -1 and 1 must differ.
pub fn value_word(value: &str) -> String {
    match words(&value.replacen('-', if value.starts_with('-') { "minus_" } else { "-" }, 1)) {
        word if word.is_empty() => "empty".to_owned(),
        word => word,
    }
}

/// A word for each of the `values` of one axis. Values whose [`value_word`] would be the same, as
/// for `+` and `*`, have their symbols spelt out.
pub fn value_words(values: &[&str]) -> Vec<String> {
    let mut by_word = SortedMap::<_, SortedSet<_>>::new();
    for value in values {
        by_word.entry(value_word(value).to_ascii_lowercase()).or_default().insert(value);
    }
    let word = |value: &&str| match value_word(value) {
        word if by_word[&word.to_ascii_lowercase()].len() == 1 => word,
        _ => value_word(&value.chars().map(spelt_out).collect::<String>()),
    };
    values.iter().map(word).collect()
}

fn spelt_out(character: char) -> String {
    const NAMES: &str =
        "+plus -minus *star /slash %percent &and |or ^xor ~tilde !not <lt >gt =eq .dot";
    let name = NAMES.split(' ').find_map(|entry| entry.strip_prefix(character));
    name.map_or_else(|| character.to_string(), |name| format!("_{name}_"))
}

/// `word` as a valid Rust identifier.
pub fn identifier(word: String) -> String {
    if word.is_empty() {
        "unnamed".to_owned()
    } else if word.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{word}")
    } else if PATH_KEYWORDS.contains(&&*word) {
        format!("{word}_")
    } else if word.starts_with(|c: char| c.is_ascii_lowercase())
        && KEYWORDS.split(' ').any(|keyword| keyword == word)
    {
        format!("r#{word}")
    } else {
        word
    }
}

/// `["blas", "saxpy"]` for the module `blas/saxpy`.
pub fn module_path(name: &str) -> Vec<String> {
    name.split('/').map(|part| identifier(words(part).to_ascii_lowercase())).collect()
}

pub(super) fn check_distinct<'a>(units: impl IntoIterator<Item = &'a Unit>) -> Result<()> {
    let mut taken = SortedMap::new();
    Error::all(units.into_iter().filter_map(|unit| {
        let path = module_path(&unit.name).join("::");
        let other = taken.insert((unit.backend, path.clone()), unit)?;
        let who = if other.origin == unit.origin && unit.variant.is_some() {
            format!("two variants of {}", unit.origin)
        } else {
            format!("{} and {}", other.origin, unit.origin)
        };
        let error = Error::new(
            ErrorCode::NameClash,
            format!("{who} would both be `{}::{path}`", unit.backend),
        );
        Some(error.help("rename or exclude one, or give `dir` a folder that holds both"))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_gives_an_identifier() {
        let path = module_path("type/2d/a-b/self/GEMM/é/--");
        assert_eq!(path, ["r#type", "_2d", "a_b", "self_", "gemm", "ue9", "unnamed"]);
    }

    #[test]
    fn values_keep_their_sign() {
        assert_eq!(
            ["-1", "1", "unsigned int", ""].map(value_word),
            ["minus_1", "1", "unsigned_int", "empty"]
        );
    }
}
