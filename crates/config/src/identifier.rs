//! Names that the generated code can use as they are.

/// Whether `text` is an ASCII identifier. Keywords pass too.
pub fn is_identifier(text: &str) -> bool {
    let Some(first) = text.as_bytes().first() else { return false };
    for byte in text.as_bytes() {
        if !byte.is_ascii_alphanumeric() && *byte != b'_' {
            return false;
        }
    }
    !first.is_ascii_digit()
}
