//! The words and marks of preprocessed HLSL.

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    /// The offset in the source.
    pub(super) start: usize,
}

impl Token<'_> {
    pub(super) fn is_word(&self) -> bool {
        self.text.starts_with(is_word_character)
    }

    /// How it changes the depth of brackets.
    pub(super) fn nesting(&self) -> isize {
        match self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// All but directives and strings.
pub(super) fn of(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let length = match first {
            '#' => rest.find('\n'),
            '"' => rest[1..].find(['"', '\n']).map(|inside| inside + 2),
            ':' if rest.starts_with("::") => Some(2),
            _ if is_word_character(first) => rest.find(|it| !is_word_character(it)),
            _ => Some(first.len_utf8()),
        };
        let length = length.unwrap_or(rest.len());
        if !matches!(first, '#' | '"') && !first.is_whitespace() {
            tokens.push(Token { text: &rest[..length], start });
        }
        start += length;
    }
    tokens
}

/// The tokens after the bracket that closes the first of `tokens`.
pub(super) fn after_group<'a, 't>(tokens: &'a [Token<'t>]) -> &'a [Token<'t>] {
    let mut depth = 0;
    let last = tokens.iter().position(|token| {
        depth += token.nesting();
        depth <= 0
    });
    last.map_or(&[], |last| &tokens[last + 1..])
}
