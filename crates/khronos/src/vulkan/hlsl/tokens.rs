//! The words and marks of preprocessed HLSL.

use kernelsmith_config::shader_tokens;
pub(super) use kernelsmith_config::shader_tokens::Token;

/// All but directives and strings.
pub(super) fn of(text: &str) -> Vec<Token<'_>> {
    let mut tokens = shader_tokens::of(text);
    let mut directive_end = 0;
    tokens.retain(|&Token { text: own, start }| {
        if own == "#" {
            directive_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
        }
        start >= directive_end && !own.starts_with('"')
    });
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
