//! Makes an entry point use all its inputs, so that the compiler keeps them. glslc has no flag for that.

use std::fmt::Write;

use super::tokens::{self, Token};

/// The struct of all parameters that is added to the source.
pub(super) const INPUTS: &str = "kernelsmith_inputs";

/// The qualifiers that a parameter may have, and a struct's member need not.
const QUALIFIERS: [&str; 9] = [
    "in",
    "inout",
    "const",
    "linear",
    "centroid",
    "nointerpolation",
    "noperspective",
    "sample",
    "precise",
];

struct Definition<'a, 't> {
    /// Where its attributes or its result type start.
    start: usize,
    parameters: &'a [Token<'t>],
    /// Where the first statement can go.
    body: usize,
}

/// `text`, with the function `name` first writing each input to a buffer.
pub(super) fn storing_its_inputs(text: &str, name: &str) -> Option<String> {
    let tokens = tokens::of(text);
    let Definition { start, parameters, body } = find(&tokens, name)?;
    let mut members = String::new();
    let mut stores = String::new();
    for parameter in split(parameters) {
        let words = as_member(parameter);
        if words.is_empty()
            || words == ["void"]
            || words.contains(&"out")
            || words.contains(&"uniform")
        {
            continue;
        }
        // The name is the last word before any array length.
        let end = words.iter().position(|word| *word == "[").unwrap_or(words.len());
        let name = words[..end].last()?;
        write!(members, "{}; ", words.join(" ")).ok();
        write!(stores, " kernelsmith_kept[0].{name} = {name};").ok();
    }
    if members.is_empty() {
        return Some(text.to_owned());
    }
    let buffer =
        format!("struct {INPUTS} {{ {members}}}; RWStructuredBuffer<{INPUTS}> kernelsmith_kept; ");
    Some([&text[..start], &buffer, &text[start..body], &stores, &text[body..]].concat())
}

/// The definition of the function `name`, outside any braces.
fn find<'a, 't>(tokens: &'a [Token<'t>], name: &str) -> Option<Definition<'a, 't>> {
    let mut rest = tokens;
    let mut start = rest.first()?.start;
    loop {
        let first = rest.first()?;
        if first.text == name && rest.get(1)?.text == "(" {
            let after = tokens::after_group(&rest[1..]);
            let end = after.iter().find(|token| matches!(token.text, "{" | ";"))?;
            if end.text == "{" {
                let parameters = rest.get(2..rest.len() - after.len() - 1)?;
                return Some(Definition { start, parameters, body: end.start + 1 });
            }
        }
        rest = tokens::after_group(rest);
        if matches!(first.text, ";" | "{") {
            start = rest.first()?.start;
        }
    }
}

/// Cuts a list of parameters at its outermost commas.
fn split<'a, 't>(list: &'a [Token<'t>]) -> Vec<&'a [Token<'t>]> {
    let mut parameters = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, token) in list.iter().enumerate() {
        match token.text {
            "<" => depth += 1,
            ">" => depth -= 1,
            "," if depth == 0 => {
                parameters.push(&list[start..at]);
                start = at + 1;
            }
            _ => depth += token.nesting(),
        }
    }
    parameters.push(&list[start..]);
    parameters
}

/// The parameter without its attributes, its qualifiers, its semantic and its default.
fn as_member<'t>(mut parameter: &[Token<'t>]) -> Vec<&'t str> {
    let mut words = Vec::new();
    while let Some(token) = parameter.first() {
        match token.text {
            ":" | "=" => break,
            "[" if words.is_empty() => {
                parameter = tokens::after_group(parameter);
                continue;
            }
            word if words.is_empty() && QUALIFIERS.contains(&word) => {}
            word => words.push(word),
        }
        parameter = &parameter[1..];
    }
    words
}
