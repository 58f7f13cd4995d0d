//! Finds the file lookups that no compiler reports: `__has_include` and the assembler's `.incbin`.
//!
//! This reads source text, so it errs one way only: what it does not understand makes the result
//! incomplete, and the cache then preprocesses in place of trusting it.

use std::fmt::Write;

use kernelsmith_model::{SortedMap, SortedSet, impl_binary};

use crate::c_text;

const OPERATORS: [&str; 4] =
    ["__has_include", "__has_include_next", "__has_include__", "__has_embed"];

/// What some headers ask `__has_include` about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Probes {
    pub names: SortedSet<String>,
    /// A name is computed, or looked for outside the include path. `names` then also has every
    /// quoted name in a `#define`, as guesses.
    pub is_incomplete: bool,
    /// Macros such as `#define HAS(x) __has_include(x)`.
    wrappers: SortedSet<String>,
}

impl_binary!(Probes { names, is_incomplete, wrappers });

impl Probes {
    /// `texts` may use the wrappers of the `earlier` headers.
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>, earlier: &Self) -> Self {
        let mut directives = Vec::new();
        for text in texts {
            directives.append(&mut c_text::directives(text));
        }
        Self::of_directives(&directives, earlier)
    }

    fn of_directives(directives: &[String], earlier: &Self) -> Self {
        let mut probes = Self { wrappers: earlier.wrappers.clone(), ..Self::default() };
        let mut operators = Vec::new();
        for operator in &OPERATORS {
            operators.push((*operator).to_owned());
        }
        operators.extend_from_slice(probes.wrappers.as_slice());
        while let Some(operator) = operators.pop() {
            for directive in directives {
                for (before, after) in around_word(directive, &operator) {
                    if let Some(wrapper) = probes.read_use(before, after) {
                        operators.push(wrapper);
                    }
                }
            }
        }
        for directive in directives {
            if directive.starts_with("embed") || directive.contains("__has_embed(") {
                probes.is_incomplete = true;
            }
        }
        if probes.is_incomplete {
            probes.names.extend(guessed_names(directives));
        }
        probes
    }

    /// Reads one use of an operator, between these two parts of a directive. Returns a wrapper that
    /// is new.
    fn read_use(&mut self, before: &str, after: &str) -> Option<String> {
        if is_only_named(before) {
            return None;
        }
        let operand = after.trim_start().strip_prefix('(').unwrap_or_default().trim_start();
        if let Some(name) = header_name(operand) {
            self.names.insert(name.to_owned());
            return None;
        }
        if let Some((wrapper, parameter)) = function_macro(before)
            && let Some((argument, _)) = operand.split_once(')')
            && argument.trim() == parameter
        {
            let is_new = self.wrappers.insert(wrapper.to_owned());
            return is_new.then(|| wrapper.to_owned());
        }
        self.is_incomplete = true;
        None
    }
}

/// Whether an operator that follows `before` in a directive is mentioned, and not applied.
fn is_only_named(before: &str) -> bool {
    let head = before.trim_end_matches(|c: char| c.is_whitespace() || c == '(');
    matches!(head, "ifdef" | "ifndef" | "elifdef" | "elifndef" | "undef" | "define")
        || head.ends_with("defined")
        || ["endif", "else", "error", "warning"].iter().any(|word| head.starts_with(word))
}

/// All that looks like the name of a header in a `#define`.
fn guessed_names(directives: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for directive in directives {
        if !directive.starts_with("define") {
            continue;
        }
        for (at, _) in directive.match_indices(['"', '<']) {
            if let Some(name) = header_name(&directive[at..])
                && name.contains('.')
                && !name.contains(['%', '\\', '('])
            {
                names.push(name.to_owned());
            }
        }
    }
    names
}

/// Whether a directive of `text` has a piece of `__has_include`, from which `##` may make the whole.
pub fn may_paste_an_operator(text: &str) -> bool {
    const PIECES: &[&str] = &["__has", "__has_", "has_include", "_has_include"];
    for directive in &c_text::directives(text) {
        for piece in PIECES {
            if !around_word(directive, piece).is_empty() {
                return true;
            }
        }
    }
    false
}

/// Flags and defines as a header would write them, so that they are scanned like one.
pub fn as_directives(flags: &[String], defines: &SortedMap<String, String>) -> String {
    let mut text = String::new();
    for flag in flags {
        let definition = flag.trim_start_matches("-D").replacen('=', " ", 1);
        writeln!(text, "#define {definition}").ok();
    }
    for (name, value) in defines {
        writeln!(text, "#define {name} {value}").ok();
    }
    text
}

/// The text before and after each place where `word` stands as a whole identifier.
fn around_word<'a>(line: &'a str, word: &str) -> Vec<(&'a str, &'a str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut found = Vec::new();
    // Most directives are shorter than the word, and setting a search up is slow when unoptimised.
    if line.len() <= word.len() {
        return found;
    }
    for (at, _) in line.match_indices(word) {
        let before = &line[..at];
        let after = &line[at + word.len()..];
        if !before.ends_with(is_word) && !after.starts_with(is_word) {
            found.push((before, after));
        }
    }
    found
}

/// `a.h` for text that starts with `"a.h"` or `<a.h>`.
fn header_name(text: &str) -> Option<&str> {
    let close = match text.as_bytes().first()? {
        b'"' => '"',
        b'<' => '>',
        _ => return None,
    };
    let (name, _) = text[1..].split_once(close)?;
    Some(name)
}

/// The name and the parameter of the macro that `directive` defines, if it takes exactly one.
fn function_macro(directive: &str) -> Option<(&str, &str)> {
    let (name, rest) = directive.strip_prefix("define")?.trim_start().split_once('(')?;
    let (parameters, _) = rest.split_once(')')?;
    if name.contains(char::is_whitespace) || parameters.contains(',') {
        return None;
    }
    match parameters.trim() {
        "..." => Some((name, "__VA_ARGS__")),
        parameter => Some((name, parameter)),
    }
}

/// The file of each `.incbin` in inline assembly. `None` stands for one whose name is computed, and
/// for an `.include`, whose file may name others.
pub fn assembler_files(text: &str) -> impl Iterator<Item = Option<&str>> {
    let mut files = Vec::new();
    if !text.contains(".inc") {
        return files.into_iter();
    }
    for line in text.lines() {
        let code = c_text::after_leading_comments(line);
        for operand in code.split(".incbin").skip(1) {
            files.push(incbin_file(operand.trim_start()));
        }
        for operand in code.split(".include").skip(1) {
            if operand.trim_start().starts_with(['"', '\\']) {
                files.push(None);
            }
        }
    }
    files.into_iter()
}

/// The name that `operand` starts with. Its quotes are escaped, unless it is in a raw string.
fn incbin_file(operand: &str) -> Option<&str> {
    let quote = if operand.starts_with('"') { "\"" } else { "\\\"" };
    let (name, _) = operand.strip_prefix(quote)?.split_once(quote)?;
    if name.contains(['"', '\\']) { None } else { Some(name) }
}

/// Whether the same source gives other code each time.
pub fn reads_clock(text: &str) -> bool {
    ["__TIME__", "__DATE__", "__TIMESTAMP__"].iter().any(|name| text.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_is_either_understood_or_makes_the_result_incomplete() {
        let system = Probes::of(["#define SYS_HAS(_X) __has_include(_X)\n"], &Probes::default());
        for (text, names, is_incomplete) in [
            ("#if __has_include(\"a.h\") || __has_include_next( <b/c.h> )", "a.h b/c.h", false),
            (
                "#if defined(__has_include)\n#ifdef __has_include\n#endif // __has_include",
                "",
                false,
            ),
            ("#define __has_include(x) 0", "", false),
            ("  // #if __has_include(OLD)", "", false),
            ("/* why */ #if 1 && \\\r\n __has_\\\ninclude(<a.h>)", "a.h", false),
            ("#if SYS_HAS(<a.h>)", "a.h", false),
            ("#if MINE(\"a.h\")\n#define MINE(...) SYS_HAS(__VA_ARGS__)", "a.h", false),
            ("#define CFG \"../t.h\"\n#if __has_include(CFG)", "../t.h", true),
            ("#if SYS_HAS(CFG)", "", true),
            ("#define HAS __has_include", "", true),
            ("#define HAS(x) __has_include(#x)", "", true),
            ("#define HAS(folder, x) __has_include(x)", "", true),
            ("#embed \"t.bin\"", "", true),
        ] {
            let probes = Probes::of([text], &system);
            let found = Vec::from_iter(probes.names).join(" ");
            assert_eq!((&*found, probes.is_incomplete), (names, is_incomplete), "{text}");
        }
    }

    #[test]
    fn only_a_literal_incbin_names_its_file() {
        for (text, files) in [
            (r#"asm(".incbin \"data/t.bin\"\n");"#, &[Some("data/t.bin")][..]),
            (r#"asm(R"(.incbin "t.bin")");"#, &[Some("t.bin")]),
            (r#"asm(".incbin \"" FILE "\"");"#, &[None]),
            (r#"asm(".include \"t.s\"");"#, &[None]),
            ("// uses .incbin\noptions.include(x);", &[]),
            ("/* no .incbin\n * nor .incbin */ // .incbin", &[]),
            (r#"/* the table */ asm(".incbin \"t.bin\"");"#, &[Some("t.bin")]),
            (r#" * the table */ asm(".incbin \"t.bin\"");"#, &[Some("t.bin")]),
        ] {
            assert_eq!(assembler_files(text).collect::<Vec<_>>(), files, "{text}");
        }
    }
}
