//! Keeps passwords, and the values in variables of flags, out of messages, logs and reports.

use std::ops::Range;

const HIDDEN: &str = "***";

/// The `name=value` words of the variables that hold flags, such as `-DTOKEN=abc`.
///
/// A compiler's driver splits, quotes and respells them for its tools, so each is found by itself.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Vec<Assignment>);

#[derive(Clone, Debug)]
struct Assignment {
    /// Without `-D`, and with its `=`.
    name: String,
    /// Without its quotes.
    value: String,
}

const QUOTING: [char; 3] = ['"', '\'', '\\'];

impl Secrets {
    pub fn add_flags(&mut self, flags: &str) {
        let plain_words = || flags.split_whitespace().map(str::to_owned).collect();
        let words = shlex::split(flags).unwrap_or_else(plain_words);
        for word in &words {
            // nvcc takes lists, as in `-DA=1,B=2`, and to other compilers the comma is in the value.
            self.add_word(word);
            for part in word.split(',') {
                self.add_word(part);
            }
        }
    }

    fn add_word(&mut self, word: &str) {
        // A macro may be behind another flag, as in `-Xcompiler=-DA=1`.
        let of_macro = word.split_once("-D").and_then(|(_, rest)| Assignment::parse(rest));
        if let Some(assignment) = of_macro.or_else(|| Assignment::parse(word)) {
            self.0.push(assignment);
        }
    }

    /// `text` without these values, and without the password of any URL.
    pub fn hide(&self, text: &str) -> String {
        let mut text = hide_passwords(text);
        for assignment in &self.0 {
            text = replaced(&text, assignment.values_in(&text), |_| HIDDEN.to_owned());
        }
        text
    }
}

impl Assignment {
    fn parse(text: &str) -> Option<Self> {
        let (name, value) = text.split_once('=')?;
        let value = value.trim_matches(QUOTING);
        let is_whole = !name.is_empty() && !value.is_empty();
        is_whole.then(|| Self { name: format!("{name}="), value: value.to_owned() })
    }

    fn values_in(&self, text: &str) -> Vec<Range<usize>> {
        let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
        let mut values = Vec::new();
        for (at, _) in text.match_indices(self.name.as_str()) {
            let before = &text[..at];
            if before.ends_with(is_in_word) && !before.ends_with("-D") {
                continue;
            }
            let rest = text[at + self.name.len()..].trim_start_matches(QUOTING);
            if let Some(after) = rest.strip_prefix(self.value.as_str())
                && !after.starts_with(is_in_word)
            {
                values.push(text.len() - rest.len()..text.len() - after.len());
            }
        }
        values
    }
}

pub fn hide_passwords(text: &str) -> String {
    replaced(text, credentials_in(text), |_| HIDDEN.to_owned())
}

/// As [`hide_passwords`], with everything else at its old offset.
pub(crate) fn mask_passwords(text: &str) -> String {
    replaced(text, credentials_in(text), |length| "*".repeat(length))
}

/// The `user:password` of each URL. Over HTTP, a user by itself is often a token.
fn credentials_in(text: &str) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    for (at, separator) in text.match_indices("://") {
        let start = at + separator.len();
        let is_http = text[..at].ends_with("http") || text[..at].ends_with("https");
        if let Some(length) = credentials_length(&text[start..], is_http) {
            all.push(start..start + length);
        }
    }
    all
}

/// `rest` is the text after a URL's `://`.
fn credentials_length(rest: &str, is_http: bool) -> Option<usize> {
    let url = rest.split(|c: char| c.is_whitespace() || "\"`".contains(c)).next()?;
    let authority = url.split('/').next()?;
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match authority.split_once(':') {
        // A password may have an `@` or a `/` that should have been escaped.
        Some((user, after)) if !user.contains('@') && !is_port(after) => url.rfind('@'),
        _ if is_http => authority.rfind('@'),
        _ => None,
    }
}

/// `ranges` are in order. `with` is given the length of each.
fn replaced(text: &str, ranges: Vec<Range<usize>>, with: fn(usize) -> String) -> String {
    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for range in ranges {
        if range.start >= done {
            result.push_str(&text[done..range.start]);
            result.push_str(&with(range.len()));
            done = range.end;
        }
    }
    result + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_and_the_rest_of_a_url_is_kept() {
        for (text, expected) in [
            ("of https://me:pw@host/a: failed", "of https://***@host/a: failed"),
            ("'http://token@host:80/a'", "'http://***@host:80/a'"),
            ("https://me:p@s/s@host/a", "https://***@host/a"),
            ("redis://:pw@host ssh://me:pw@host", "redis://***@host ssh://***@host"),
            ("ssh://git@host:22/a", "ssh://git@host:22/a"),
            ("https://host:8080/@scope/a file:///a@b", "https://host:8080/@scope/a file:///a@b"),
        ] {
            assert_eq!(hide_passwords(text), expected);
            assert_eq!(mask_passwords(text).len(), text.len());
        }
    }

    #[test]
    fn a_value_is_hidden_however_a_driver_spells_its_flag() {
        let mut secrets = Secrets::default();
        secrets.add_flags(r#"-O3 -DN=1,M=2 -D KEY='"a b"' -Xcompiler=-DHOST=x --seed=abc +-DCC=y"#);
        for (text, expected) in [
            (r#"-DN=1 -D "M=2" -O3"#, r#"-DN=*** -D "M=***" -O3"#),
            (
                r#"-D "KEY=\"a b\"" -DHOST=x --seed=abc"#,
                r#"-D "KEY=\"***\"" -DHOST=*** --seed=***"#,
            ),
            (r#""-D" "CC=y""#, r#""-D" "CC=***""#),
            ("MAX_N=1 N=16", "MAX_N=1 N=16"),
        ] {
            assert_eq!(secrets.hide(text), expected);
        }
    }
}
