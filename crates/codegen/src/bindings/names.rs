//! Rust names for what C++ has named.

use std::collections::HashSet;

use kernelsmith_config::plan::names::{identifier, words};
use kernelsmith_model::Argument;

use crate::constants::screaming;

/// Hands out names that differ from each other.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    pub(super) fn without(reserved: &[&str]) -> Self {
        let mut names = Self::default();
        for name in reserved {
            names.reserve(name);
        }
        names
    }

    pub(super) fn reserve(&mut self, name: &str) {
        self.0.insert(name.to_owned());
    }

    /// `wanted` as an identifier, with a number after it if that is taken.
    pub(super) fn unique(&mut self, wanted: &str) -> String {
        let mut name = identifier(wanted.to_owned());
        let mut number = 2_usize;
        while !self.0.insert(name.clone()) {
            name = identifier(format!("{wanted}_{number}"));
            number += 1;
        }
        name
    }
}

/// The name itself if Rust can have it, as with `__half2`, and else its words.
pub(super) fn as_written(name: &str) -> String {
    let is_plain =
        name != "_" && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { name.to_owned() } else { words(name) }
}

/// `Pair_float_4` for `ns::Pair<float, 4>`.
pub(super) fn of_type(name: &str) -> String {
    /// Instances of templates can have names of thousands of characters.
    const LONGEST: usize = 80;
    let mut depth = 0;
    let mut start = 0;
    for (index, byte) in name.as_bytes().iter().enumerate() {
        match byte {
            b'<' | b'(' => depth += 1,
            b'>' | b')' => depth -= 1,
            b':' if depth == 0 => start = index + 1,
            _ => {}
        }
    }
    format!("{:.LONGEST$}", as_written(&name[start..]))
}

/// `VecAdd` for `VEC_ADD` or `vec_add`. Digits stay apart, as in `Q4_0`.
pub(super) fn camel(name: &str) -> String {
    let mut camel = String::with_capacity(name.len());
    let mut starts_word = true;
    for character in name.chars() {
        if character == '_' {
            starts_word = true;
        } else if starts_word {
            let follows_digit = camel.as_bytes().last().is_some_and(u8::is_ascii_digit);
            if follows_digit && character.is_ascii_digit() {
                camel.push('_');
            }
            camel.push(character.to_ascii_uppercase());
            starts_word = false;
        } else {
            camel.push(character.to_ascii_lowercase());
        }
    }
    camel
}

/// `LightGrid` for `light_grid` or `lightGrid`.
pub(super) fn camel_of_any_case(name: &str) -> String {
    camel(&bare_snake(name))
}

/// A name for each argument that is not `reserved`. It is in lower case, so that it is never taken
/// for a constant in a pattern.
pub(super) fn of_arguments(arguments: &[Argument], reserved: &[&str]) -> Vec<String> {
    let mut all: Vec<String> = Vec::with_capacity(arguments.len());
    for (index, Argument { name, .. }) in arguments.iter().enumerate() {
        let is_lower = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        let mut name = match name.as_str() {
            Argument::UNNAMED => format!("argument_{index}"),
            _ if is_lower && !name.starts_with('_') => identifier(name.clone()),
            _ => snake(name),
        };
        while reserved.contains(&name.as_str()) || all.contains(&name) {
            name = format!("{}_{index}", name.trim_start_matches("r#"));
        }
        all.push(name);
    }
    all
}

/// `vec_add` for `vecAdd`.
pub(super) fn snake(name: &str) -> String {
    identifier(screaming(name).to_ascii_lowercase())
}

/// As [`snake`], without the `r#` of a keyword: for [`Names::unique`], or as a part of a longer name.
pub(super) fn bare_snake(name: &str) -> String {
    snake(name).trim_start_matches("r#").to_owned()
}

/// `text` as code in a doc comment.
pub(super) fn quoted(text: &str) -> String {
    let mut quoted = String::from('`');
    for character in text.chars() {
        let is_printable = matches!(character, ' '..='~');
        quoted.push(if is_printable && character != '`' { character } else { '?' });
    }
    quoted.push('`');
    quoted
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::Type;

    use super::*;

    #[test]
    fn arguments_get_names_that_differ_and_that_rust_takes() {
        let names =
            ["N", "n", "type", "type", "self", "_", "stream", "numRows", "_x", "None", "é$"];
        let arguments = names.map(|name| Argument { name: name.into(), ty: Type::Void });
        assert_eq!(
            of_arguments(&arguments, &["stream"]).join(" "),
            "n n_1 r#type type_3 self_ argument_5 stream_6 num_rows x none ue9"
        );
    }

    #[test]
    fn a_type_keeps_its_own_name_and_loses_its_namespaces() {
        let names =
            ["__half2", "a::b::Params", "a::Pair<b::C, 4>", "Outer.inner", "::f32"].map(of_type);
        assert_eq!(names.join(" "), "__half2 Params Pair_b_C_4 Outer_inner f32");
        assert_eq!(["MUL_MAT_Q4_0", "conv_2d"].map(camel), ["MulMatQ4_0", "Conv2d"]);
    }
}
