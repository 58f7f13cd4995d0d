//! Questions about WGSL text that naga cannot parse yet, or whose answers it does not keep.

use std::slice::Windows;

pub(crate) const STAGES: &[&str] = &[
    "compute",
    "vertex",
    "fragment",
    "mesh",
    "task",
    "ray_generation",
    "any_hit",
    "closest_hit",
    "miss",
];

/// A word or a punctuation mark.
#[derive(Clone, Copy)]
pub(crate) struct Token<'t> {
    pub text: &'t str,
    pub line: u32,
    /// The offset in the whole text.
    pub start: usize,
}

impl Token<'_> {
    pub(crate) const fn end(self) -> usize {
        self.start + self.text.len()
    }
}

/// The tokens of a text, without its comments.
pub(crate) struct Tokens<'t>(Vec<Token<'t>>);

impl<'t> Tokens<'t> {
    pub(crate) fn of(text: &'t str) -> Self {
        let bytes = text.as_bytes();
        let mut tokens = Vec::new();
        let mut at = 0;
        let mut line = 1_u32;
        let mut open_comments = 0_usize;
        while at < bytes.len() {
            let start = at;
            at += 1;
            match bytes[start..] {
                [b'\n', ..] => line = line.saturating_add(1),
                [b'/', b'*', ..] => {
                    at += 1;
                    open_comments += 1;
                }
                [b'*', b'/', ..] if open_comments > 0 => {
                    at += 1;
                    open_comments -= 1;
                }
                _ if open_comments > 0 || bytes[start].is_ascii_whitespace() => {}
                [b'/', b'/', ..] => at = text[at..].find('\n').map_or(text.len(), |end| at + end),
                _ => {
                    if is_in_word(bytes[start]) {
                        while at < bytes.len() && is_in_word(bytes[at]) {
                            at += 1;
                        }
                    }
                    tokens.push(Token { text: &text[start..at], line, start });
                }
            }
        }
        Self(tokens)
    }

    #[cfg(feature = "wesl")]
    pub(crate) fn as_slice(&self) -> &[Token<'t>] {
        &self.0
    }

    /// Each two tokens that follow one another.
    pub(crate) fn pairs(&self) -> Windows<'_, Token<'t>> {
        self.0.windows(2)
    }

    /// The first token that is one of `wanted` and follows `before`.
    fn find(&self, before: &str, wanted: &[&str]) -> Option<Token<'t>> {
        for pair in self.pairs() {
            if pair[0].text == before && wanted.contains(&pair[1].text) {
                return Some(pair[1]);
            }
        }
        None
    }

    pub(crate) fn has_entry_point(&self) -> bool {
        self.find("@", STAGES).is_some()
    }

    /// Whether the text has a path, as every import does, a condition or a visibility. WGSL has none.
    pub(crate) fn is_wesl(&self) -> bool {
        self.find(":", &[":"]).is_some()
            || self.find("@", &["if"]).is_some()
            || self.visibility().is_some()
    }

    /// The first `public` or `private` before a declaration.
    pub(crate) fn visibility(&self) -> Option<Token<'t>> {
        const DECLARATIONS: &[&str] =
            &["alias", "const", "fn", "import", "override", "struct", "var"];
        for pair in self.pairs() {
            if matches!(pair[0].text, "public" | "private") && DECLARATIONS.contains(&pair[1].text)
            {
                return Some(pair[0]);
            }
        }
        None
    }

    /// The word after the first `#` that starts a directive of `naga_oil`.
    pub(crate) fn naga_oil_directive(&self) -> Option<Token<'t>> {
        self.find("#", &["import", "define_import_path", "ifdef", "ifndef", "if"])
    }

    pub(crate) fn line_of_function(&self, name: &str) -> Option<u32> {
        Some(self.find("fn", &[name])?.line)
    }

    /// The names of the module's `const` declarations that state no type.
    pub(crate) fn untyped_constants(&self) -> Vec<&'t str> {
        let mut depth = 0_usize;
        let mut names = Vec::new();
        for tokens in self.0.windows(3) {
            match [tokens[0].text, tokens[1].text, tokens[2].text] {
                ["{", ..] => depth += 1,
                ["}", ..] => depth = depth.saturating_sub(1),
                ["const", name, "="] if depth == 0 => names.push(name),
                _ => {}
            }
        }
        names
    }
}

const fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_comments_hide_what_is_in_them_and_keep_their_lines() {
        let tokens = Tokens::of(
            "/* /* é */ @compute\n a::b */ // /* @if\nconst é = 1; fn f() { const b = 2; }",
        );
        assert!(!tokens.has_entry_point() && !tokens.is_wesl());
        assert_eq!(
            (tokens.untyped_constants(), tokens.line_of_function("f")),
            (vec!["é"], Some(3))
        );
        assert!(Tokens::of("@ fragment").has_entry_point() && Tokens::of("import a::b;").is_wesl());
    }
}
