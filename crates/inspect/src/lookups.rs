//! Finds the file lookups that no compiler reports: `__has_include` and the assembler's `.incbin`.
//!
//! This reads source text, so it errs one way only: what it does not understand makes the result
//! incomplete, and the cache then preprocesses in place of trusting it.

use kernelsmith_model::{SortedMap, SortedSet, impl_binary};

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
        let lines: Vec<_> = texts.into_iter().flat_map(directives).collect();
        let mut probes = Self { wrappers: earlier.wrappers.clone(), ..Self::default() };
        let mut pending: Vec<_> = OPERATORS.map(String::from).into();
        pending.extend(probes.wrappers.iter().cloned());
        while let Some(operator) = pending.pop() {
            for line in &lines {
                for (before, after) in occurrences(line, &operator) {
                    pending.extend(probes.read_use(before, after));
                }
            }
        }
        let embeds = |line: &String| line.starts_with("embed") || line.contains("__has_embed(");
        probes.is_incomplete |= lines.iter().any(embeds);
        if probes.is_incomplete {
            let definitions = lines.iter().filter(|line| line.starts_with("define"));
            let starts =
                definitions.flat_map(|it| it.match_indices(['"', '<']).map(|(at, _)| &it[at..]));
            let is_plausible = |name: &&str| name.contains('.') && !name.contains(['%', '\\', '(']);
            probes
                .names
                .extend(starts.filter_map(header_name).filter(is_plausible).map(String::from));
        }
        probes
    }

    /// Reads one use of an operator, between these two parts of a directive. Returns a wrapper that
    /// is new.
    fn read_use(&mut self, before: &str, after: &str) -> Option<String> {
        let head = before.trim_end_matches(|c: char| c.is_whitespace() || c == '(');
        let is_only_named = ["ifdef", "ifndef", "elifdef", "elifndef", "undef", "define"]
            .contains(&head)
            || head.ends_with("defined")
            || ["endif", "else", "error", "warning"].iter().any(|word| head.starts_with(word));
        if is_only_named {
            return None;
        }
        let operand = after.trim_start().strip_prefix('(').unwrap_or_default().trim_start();
        if let Some(name) = header_name(operand) {
            self.names.insert(name.to_owned());
            return None;
        }
        let word = operand.split_once(')').map(|(word, _)| word.trim());
        let wrapper = function_macro(before).filter(|(_, parameter)| Some(*parameter) == word);
        self.is_incomplete |= wrapper.is_none();
        wrapper.map(|(name, _)| name.to_owned()).filter(|name| self.wrappers.insert(name.clone()))
    }
}

/// Whether a directive of `text` has a piece of `__has_include`, from which `##` may make the whole.
pub fn may_paste_an_operator(text: &str) -> bool {
    const PIECES: [&str; 4] = ["__has", "__has_", "has_include", "_has_include"];
    let has_piece =
        |line: &str| PIECES.iter().any(|piece| occurrences(line, piece).next().is_some());
    directives(text).any(|line| has_piece(&line))
}

/// Flags and defines as a header would write them, so that they are scanned like one.
pub fn as_directives(flags: &[String], defines: &SortedMap<String, String>) -> String {
    let flags = flags.iter().map(|flag| flag.trim_start_matches("-D").replacen('=', " ", 1));
    let defines = defines.iter().map(|(name, value)| format!("{name} {value}"));
    flags.chain(defines).flat_map(|text| ["#define ".to_owned(), text, "\n".to_owned()]).collect()
}

/// Each directive of `text` without its `#`, with continued lines joined.
fn directives(text: &str) -> impl Iterator<Item = String> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            let (before, after) = rest.split_once('#')?;
            let mut directive = String::new();
            rest = after;
            loop {
                let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
                rest = next;
                let continued = line.trim_end().strip_suffix('\\');
                directive.push_str(continued.unwrap_or(line));
                if continued.is_none() {
                    break;
                }
            }
            if !before.rsplit('\n').next().unwrap_or_default().trim_start().starts_with("//") {
                return Some(directive.trim_start().to_owned());
            }
        }
    })
}

/// The text before and after each place where `word` stands as a whole identifier.
fn occurrences<'a>(line: &'a str, word: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    // Most directives are shorter than the word, and setting a search up is slow when unoptimised.
    let found = (line.len() > word.len()).then(|| line.match_indices(word)).into_iter().flatten();
    found
        .map(|(at, _)| (&line[..at], &line[at + word.len()..]))
        .filter(move |(before, after)| !before.ends_with(is_word) && !after.starts_with(is_word))
}

/// `a.h` for text that starts with `"a.h"` or `<a.h>`.
fn header_name(text: &str) -> Option<&str> {
    let quoted = text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    quoted.or_else(|| text.strip_prefix('<')?.split_once('>')).map(|(name, _)| name)
}

/// The name and the parameter of the macro that `directive` defines, if it takes exactly one.
fn function_macro(directive: &str) -> Option<(&str, &str)> {
    let (name, rest) = directive.strip_prefix("define")?.trim_start().split_once('(')?;
    let parameter = rest.split_once(')')?.0.trim();
    let is_one = !name.contains(char::is_whitespace) && !parameter.contains(',');
    is_one.then_some((name, if parameter == "..." { "__VA_ARGS__" } else { parameter }))
}

/// The file of each `.incbin` in inline assembly. `None` stands for one whose name is computed, and
/// for an `.include`, whose file may name others.
pub fn assembler_files(text: &str) -> impl Iterator<Item = Option<&str>> {
    let is_comment =
        |line: &&str| ["//", "/*", "* "].iter().any(|it| line.trim_start().starts_with(it));
    let lines = text.contains(".inc").then(|| text.lines()).into_iter().flatten();
    lines.filter(move |line| !is_comment(line)).flat_map(|line| {
        let binaries = line.split(".incbin").skip(1).map(|rest| {
            let quote = if rest.trim_start().starts_with('"') { "\"" } else { "\\\"" };
            let (name, _) = rest.trim_start().strip_prefix(quote)?.split_once(quote)?;
            (!name.contains(['"', '\\'])).then_some(name)
        });
        let is_directive = |rest: &&str| rest.trim_start().starts_with(['"', '\\']);
        binaries.chain(line.split(".include").skip(1).filter(is_directive).map(|_| None))
    })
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
        ] {
            assert_eq!(assembler_files(text).collect::<Vec<_>>(), files, "{text}");
        }
    }
}
