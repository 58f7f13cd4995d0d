//! Rust identifiers for arbitrary names of files, kernels and macro values.

use std::fmt::Write;

use kernelsmith_model::SortedMap;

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
    let word = match value.strip_prefix('-') {
        Some(magnitude) => words(&format!("minus_{magnitude}")),
        None => words(value),
    };
    if word.is_empty() { "empty".to_owned() } else { word }
}

/// A word for each of the `values` of one axis. Values whose [`value_word`] would be the same, as
/// for `+` and `*`, have their symbols spelt out.
pub fn value_words(values: &[&str]) -> Vec<String> {
    let mut lower_case = Vec::new();
    for value in values {
        lower_case.push(value_word(value).to_ascii_lowercase());
    }
    let is_ambiguous = find_ambiguous(&lower_case, &|a, b| values[a] != values[b]);
    let mut words = Vec::new();
    for (at, value) in values.iter().enumerate() {
        words.push(if is_ambiguous[at] {
            value_word(&spelt_out(value))
        } else {
            value_word(value)
        });
    }
    words
}

/// For each of `names`, whether it stands for more than one thing. `differ` tells whether the things
/// at two indices do.
pub(super) fn find_ambiguous(names: &[String], differ: &dyn Fn(usize, usize) -> bool) -> Vec<bool> {
    let mut first_users = SortedMap::new();
    let mut is_ambiguous = vec![false; names.len()];
    for (at, name) in names.iter().enumerate() {
        match first_users.get(name) {
            Some(&first) => is_ambiguous[first] |= differ(first, at),
            None => {
                first_users.insert(name.clone(), at);
            }
        }
    }
    for (at, name) in names.iter().enumerate() {
        is_ambiguous[at] = is_ambiguous[first_users[name]];
    }
    is_ambiguous
}

/// `value` with a word in place of each symbol.
fn spelt_out(value: &str) -> String {
    let mut spelt = String::new();
    for character in value.chars() {
        spelt.push_str(match character {
            '+' => "_plus_",
            '-' => "_minus_",
            '*' => "_star_",
            '/' => "_slash_",
            '%' => "_percent_",
            '&' => "_and_",
            '|' => "_or_",
            '^' => "_xor_",
            '~' => "_tilde_",
            '!' => "_not_",
            '<' => "_lt_",
            '>' => "_gt_",
            '=' => "_eq_",
            '.' => "_dot_",
            _ => {
                spelt.push(character);
                continue;
            }
        });
    }
    spelt
}

/// `word` as a valid Rust identifier.
pub fn identifier(word: String) -> String {
    let Some(first) = word.as_bytes().first() else { return "unnamed".to_owned() };
    if first.is_ascii_digit() {
        format!("_{word}")
    } else if PATH_KEYWORDS.contains(&word.as_str()) {
        format!("{word}_")
    } else if first.is_ascii_lowercase() && KEYWORDS.split(' ').any(|keyword| keyword == word) {
        format!("r#{word}")
    } else {
        word
    }
}

/// `["blas", "saxpy"]` for the module `blas/saxpy`.
pub fn module_path(name: &str) -> Vec<String> {
    let mut path = Vec::new();
    for part in name.split('/') {
        path.push(identifier(words(part).to_ascii_lowercase()));
    }
    path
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
