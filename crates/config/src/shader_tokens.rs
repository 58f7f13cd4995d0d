//! The words, marks and strings of HLSL and Slang, for the plan and for the Vulkan backend.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The offset in the source.
    pub start: usize,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(is_word_character)
    }

    /// How it changes the depth of brackets.
    pub fn nesting(&self) -> isize {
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

/// All but comments.
pub fn of(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n'),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map(|inside| inside + 4),
            '"' => rest[1..].find(['"', '\n']).map(|inside| inside + 2),
            ':' if rest.starts_with("::") => Some(2),
            _ if is_word_character(first) => rest.find(|it| !is_word_character(it)),
            _ => Some(first.len_utf8()),
        };
        let length = length.unwrap_or(rest.len());
        let is_comment = first == '/' && length > 1;
        if !is_comment && !first.is_whitespace() {
            tokens.push(Token { text: &rest[..length], start });
        }
        start += length;
    }
    tokens
}
