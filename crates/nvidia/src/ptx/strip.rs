//! Strips the line information that `-lineinfo` adds to PTX.

use kernelsmith_inspect::c_text::line_end;

use super::lex::section_end;

/// `ptx` as it would be without `-lineinfo`, but for blank lines at its end.
///
/// Debug code (`-G`) cannot do without its lines, and comes back as it is.
pub fn without_lines(ptx: &str) -> String {
    let bytes = ptx.as_bytes();
    let length = ptx.len();
    let mut kept = String::with_capacity(length);
    let mut kept_to = 0;
    let mut line = 0;
    while line < length {
        let mut word = line;
        while word < length && matches!(bytes[word], b'\t' | b' ') {
            word += 1;
        }
        let mut end = line_end(bytes, word);
        let dropped = match bytes[word..] {
            [b'.', b'l', b'o', b'c', b'\t' | b' ', ..] | [b'.', b'f', b'i', b'l', b'e', ..] => true,
            [b'.', b't', b'a', ..] if ptx[word..end].contains("debug") => return ptx.to_owned(),
            [b'.', b's', b'e', b'c', ..] if ptx[word..end].contains(".debug_") => {
                end = section_end(bytes, word);
                true
            }
            [b'$', b'L', b'_', b'_', b'f', ..] => ptx[word..].starts_with("$L__func_end"),
            _ => false,
        };
        if dropped {
            if kept_to < line {
                kept.push_str(&ptx[kept_to..line]);
            }
            kept_to = end;
        }
        line = end;
    }
    kept.push_str(&ptx[kept_to..]);
    // How many blank lines end a module depends on which debug sections it had.
    kept.truncate(kept.trim_ascii_end().len());
    kept.push('\n');
    kept
}
