//! Bytes as text, and searches in either.

use std::io::BufRead;

/// Bytes as text, without a copy where they are UTF-8 already.
pub fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// A tool's output as text. On Windows, most tools end their lines with CRLF.
pub fn with_unix_lines(bytes: Vec<u8>) -> String {
    lossy(bytes).replace('\r', "")
}

/// A file's text without the byte-order mark that some editors save.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Where `needle` first is in `haystack`.
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    occurrences(haystack, needle).next()
}

/// Each place where `needle` starts in `haystack`, in order. `needle` must not be empty.
///
/// A build script is not optimised, but the standard library's search for one byte is. So this looks
/// for a byte of the needle that is likely to be rare.
pub fn occurrences<'a>(haystack: &'a [u8], needle: &'a [u8]) -> Occurrences<'a> {
    let is_rare = |byte: &u8| !b"\0 _.etaoinsrlcdu".contains(byte);
    let capital = needle.iter().position(u8::is_ascii_uppercase);
    let anchor = capital.or(needle.iter().position(is_rare)).unwrap_or(0);
    Occurrences { haystack, needle, anchor, rest: haystack.get(anchor..).unwrap_or_default() }
}

pub struct Occurrences<'a> {
    haystack: &'a [u8],
    needle: &'a [u8],
    /// The index of the needle's byte that is looked for.
    anchor: usize,
    rest: &'a [u8],
}

impl Iterator for Occurrences<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.rest.skip_until(self.needle[self.anchor]).ok()? > 0 {
            let start = self.haystack.len() - self.rest.len() - 1 - self.anchor;
            if self.haystack[start..].starts_with(self.needle) {
                return Some(start);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn occurrences_are_those_of_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |longest| -> Vec<u8> {
            (0..random.usize(1..longest)).map(|_| b"ae\0X"[random.usize(..4)]).collect()
        };
        for _ in 0..5000 {
            let haystack = word(30);
            let needle = word(5);
            let plain = (0..haystack.len()).filter(|&at| haystack[at..].starts_with(&needle));
            assert!(super::occurrences(&haystack, &needle).eq(plain), "{needle:?} in {haystack:?}");
        }
    }
}
