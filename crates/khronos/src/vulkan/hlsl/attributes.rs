//! The `[[vk::…]]` attributes of a source.

use super::tokens::{self, Token};

/// What glslang knows. It makes one descriptor of a texture and a sampler of one binding anyway.
const KNOWN: [&str; 8] = [
    "binding",
    "builtin",
    "combinedImageSampler",
    "constant_id",
    "global_cbuffer_binding",
    "input_attachment_index",
    "location",
    "push_constant",
];

pub(super) struct Attribute<'a> {
    /// Without `vk::`.
    pub(super) name: &'a str,
    /// The name in the declaration that it stands before.
    pub(super) subject: &'a str,
}

impl Attribute<'_> {
    /// What to do, if glslang has ignored it. `loose` are the variables that it took for plain uniforms.
    pub(super) fn why_ignored(&self, loose: &[String]) -> Option<&'static str> {
        let is_loose = loose.iter().any(|name| name == self.subject);
        match self.name {
            "push_constant" if is_loose => Some(
                "it makes a uniform buffer of it; declare it as `[[vk::push_constant]] ConstantBuffer<T>`",
            ),
            "binding" if is_loose => Some("declare it as a `ConstantBuffer<T>`, or in a `cbuffer`"),
            "constant_id" if is_loose => Some("declare it as a `const` scalar with a value"),
            name if KNOWN.contains(&name) => None,
            _ => Some("remove it, or choose another compiler"),
        }
    }
}

pub(super) fn of(text: &str) -> Vec<Attribute<'_>> {
    let tokens = tokens::of(text);
    let mut attributes = Vec::new();
    let mut rest = &tokens[..];
    while !rest.is_empty() {
        let mut names = Vec::new();
        while let [Token { text: "[", .. }, Token { text: "[", .. }, ..] = rest {
            let after = tokens::after_group(rest);
            for window in rest[..rest.len() - after.len()].windows(3) {
                if window[0].text == "vk" && window[1].text == "::" {
                    names.push(window[2].text);
                }
            }
            rest = after;
        }
        if names.is_empty() {
            rest = rest.get(1..).unwrap_or_default();
            continue;
        }
        let subject = declared_name(rest);
        for name in names {
            attributes.push(Attribute { name, subject });
        }
    }
    attributes
}

/// The last word before a declaration goes on with anything but its type.
fn declared_name<'a>(declaration: &[Token<'a>]) -> &'a str {
    let mut name = "";
    for token in declaration {
        if matches!(token.text, ";" | ":" | "=" | "[" | "{" | "(" | ")") {
            break;
        }
        if token.is_word() {
            name = token.text;
        }
    }
    name
}
