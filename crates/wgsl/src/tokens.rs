//! Questions about WGSL text that naga cannot parse yet, or whose answers it does not keep.

const STAGES: &[&str] = &[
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

/// The words and the punctuation marks of a text, without its comments, each after its line.
pub(crate) struct Tokens<'t>(pub Vec<(u32, &'t str)>);

impl<'t> Tokens<'t> {
    pub(crate) fn of(text: &'t str) -> Self {
        let is_in_word =
            |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
        let bytes = text.as_bytes();
        let mut tokens = Vec::new();
        let mut at = 0;
        let mut line = 1_u32;
        let mut comments = 0_usize;
        while at < bytes.len() {
            let start = at;
            at += 1;
            match bytes[start..] {
                [b'\n', ..] => line = line.saturating_add(1),
                [b'/', b'*', ..] => (at, comments) = (at + 1, comments + 1),
                [b'*', b'/', ..] if comments > 0 => (at, comments) = (at + 1, comments - 1),
                _ if comments > 0 || bytes[start].is_ascii_whitespace() => {}
                [b'/', b'/', ..] => at = text[at..].find('\n').map_or(text.len(), |end| at + end),
                _ => {
                    while is_in_word(bytes[start]) && at < bytes.len() && is_in_word(bytes[at]) {
                        at += 1;
                    }
                    tokens.push((line, &text[start..at]));
                }
            }
        }
        Self(tokens)
    }

    /// Each token that follows `first`, after its line.
    fn after(&self, first: &str) -> impl Iterator<Item = (u32, &'t str)> {
        self.0.windows(2).filter(move |pair| pair[0].1 == first).map(|pair| pair[1])
    }

    pub(crate) fn has_entry_point(&self) -> bool {
        self.after("@").any(|(_, attribute)| STAGES.contains(&attribute))
    }

    /// Whether the text has a path, as every import does, or a condition. WGSL has neither.
    pub(crate) fn is_wesl(&self) -> bool {
        self.after(":").any(|(_, next)| next == ":")
            || self.after("@").any(|(_, name)| name == "if")
    }

    pub(crate) fn line_of_function(&self, name: &str) -> Option<u32> {
        self.after("fn").find(|(_, it)| *it == name).map(|(line, _)| line)
    }

    /// The names of the module's `const` declarations that state no type.
    pub(crate) fn untyped_constants(&self) -> Vec<&'t str> {
        let mut depth = 0_usize;
        let mut names = Vec::new();
        for tokens in self.0.windows(3) {
            match [tokens[0].1, tokens[1].1, tokens[2].1] {
                ["{", ..] => depth += 1,
                ["}", ..] => depth = depth.saturating_sub(1),
                ["const", name, "="] if depth == 0 => names.push(name),
                _ => {}
            }
        }
        names
    }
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
