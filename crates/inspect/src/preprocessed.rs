//! A C preprocessor's output: which files it came from, and what is left of it without line numbers.
//!
//! A comment moves lines and changes no code. Two texts with the same [`essence`](Preprocessed::essence)
//! compile to the same code, and their [`LineMap`]s carry a message from one to the other.

use kernelsmith_model::text::{self, occurrences};
use kernelsmith_model::{SortedMap, impl_binary};

/// These give the compiler proper a line number, which the preprocessor has not put in the text. In a
/// default argument it is that of the caller, which may be any line.
const LINE: &str = "__builtin_LINE";
const SOURCE_LOCATION: &str = "__builtin_source_location";
/// How glibc's `assert` goes on after `LINE`. There, only the line that it is on matters.
const IN_ASSERT: &str = " (), __extension__ __PRETTY_FUNCTION__";

pub struct Preprocessed {
    /// Every file that a line marker names, as it is spelt there, and whether the marker says that
    /// it was opened. MSVC's never do, and a `#line` directive can name a file that is not there.
    pub files: SortedMap<String, bool>,
    /// The lines that hold code, and the file that each is in. `None` if numbers matter to the code.
    pub essence: Option<Vec<u8>>,
    pub lines: LineMap,
}

/// Where each line of code came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LineMap(Vec<Stretch>);

impl_binary!(LineMap(_));

/// Lines of code in a row, all from one file.
#[derive(Clone, Debug, PartialEq)]
struct Stretch {
    file: String,
    /// Their numbers. `None` in a toolchain's header, which nobody edits.
    lines: Option<Vec<u32>>,
}

impl_binary!(Stretch { file, lines });

/// `name` gives a file's name as it should be kept, and whether its lines may move between builds.
pub fn read(text: &str, name: impl Fn(&str) -> (String, bool)) -> Preprocessed {
    let mut files = SortedMap::<_, bool>::new();
    let mut stretches = Vec::<Stretch>::new();
    let mut names = SortedMap::new();
    let mut essence = Vec::with_capacity(text.len());
    // The marker in force, the one that the last line of code had, and the number of this line.
    let mut current = ("", false);
    let mut written = ("", false);
    let mut number = 1_u32;
    let (asserts, others): (Vec<_>, Vec<_>) = occurrences(text.as_bytes(), LINE.as_bytes())
        .partition(|at| text[at + LINE.len()..].starts_with(IN_ASSERT));
    let mut asserts = asserts.as_slice();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        end += line.len();
        while let [at, rest @ ..] = asserts
            && *at < end
        {
            essence.extend_from_slice(&number.to_le_bytes());
            asserts = rest;
        }
        if let Some(marker) = marker(line) {
            if marker.file != current.0 {
                *files.entry(marker.file).or_default() |= marker.is_opened;
            }
            (current, number) = ((marker.file, marker.is_system), marker.line);
            continue;
        }
        if line.len() > 16 || !line.trim_ascii().is_empty() {
            if current != written || stretches.is_empty() {
                let known = names.entry(current.0).or_insert_with(|| name(&unescape(current.0)));
                let (file, may_move) = known.clone();
                essence.extend_from_slice(format!("\0{file}\0{}", current.1).as_bytes());
                stretches.push(Stretch { file, lines: may_move.then(Vec::new) });
                written = current;
            }
            essence.extend_from_slice(line.as_bytes());
            match stretches.last_mut().and_then(|stretch| stretch.lines.as_mut()) {
                Some(lines) => lines.push(number),
                None => essence.extend_from_slice(&number.to_le_bytes()),
            }
        }
        number = number.saturating_add(1);
    }
    // In a raw string, empty lines and what looks like a marker are data.
    for literal in raw_strings(text) {
        essence.extend_from_slice(literal.as_bytes());
    }
    let numbers_matter = !others.is_empty()
        || occurrences(text.as_bytes(), SOURCE_LOCATION.as_bytes()).next().is_some();
    let files = files.into_iter().filter(|(file, _)| !file.starts_with('<'));
    let files = files.map(|(file, is_opened)| (unescape(file), is_opened)).collect();
    Preprocessed { files, essence: (!numbers_matter).then_some(essence), lines: LineMap(stretches) }
}

impl LineMap {
    /// The number that `line` of `file` has in `now`, which is the map of a text of the same essence.
    pub fn carry(&self, now: &Self, file: &str, line: u32) -> u32 {
        let pairs = self.0.iter().zip(&now.0).filter(|(then, _)| then.file == file);
        let moved = pairs.filter_map(|(then, now)| {
            let at = then.lines.as_ref()?.binary_search(&line).ok()?;
            now.lines.as_ref()?.get(at).copied()
        });
        moved.min().unwrap_or(line)
    }
}

pub struct Marker<'a> {
    pub line: u32,
    pub file: &'a str,
    pub is_opened: bool,
    /// The text goes on in `file` after an include has ended.
    pub(crate) is_resumed: bool,
    pub is_system: bool,
}

/// `# 12 "k.cu" 1 3` from GCC and Clang, or `#line 12 "k.cu"` from MSVC, which indents it like the
/// `#include` that it replaces.
pub fn marker(line: &str) -> Option<Marker<'_>> {
    let rest = match line.as_bytes() {
        [b'#', b' ', ..] => &line[2..],
        [b'#' | b' ' | b'\t', ..] => line.trim_ascii_start().strip_prefix("#line ")?,
        _ => return None,
    };
    let (number, rest) = rest.split_once(' ')?;
    let (file, flags) = rest.strip_prefix('"')?.rsplit_once('"')?;
    let has = |flag| flags.as_bytes().contains(&flag);
    Some(Marker {
        line: number.parse().ok()?,
        file,
        is_opened: has(b'1'),
        is_resumed: has(b'2'),
        is_system: has(b'3'),
    })
}

/// Undoes `\\`, `\"` and the octal escapes that Clang writes for bytes beyond ASCII.
pub fn unescape(name: &str) -> String {
    let mut bytes = Vec::with_capacity(name.len());
    let mut rest = name.as_bytes();
    while let Some((byte, tail)) = match rest {
        [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
            Some(((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), tail))
        }
        [b'\\', byte @ (b'\\' | b'"'), tail @ ..] | [byte, tail @ ..] => Some((*byte, tail)),
        [] => None,
    } {
        bytes.push(byte);
        rest = tail;
    }
    text::lossy(bytes)
}

/// All raw string literals, and perhaps some text that only looks like one.
pub fn raw_strings(text: &str) -> impl Iterator<Item = &str> {
    let mut covered = 0;
    text.match_indices('"').filter_map(move |(quote, _)| {
        if !text[..quote].ends_with('R') {
            return None;
        }
        let open = text.as_bytes()[quote..].iter().take(18).position(|byte| *byte == b'(')?;
        let delimiter = Some(&text[quote + 1..quote + open])
            .filter(|it| !it.contains([' ', '\t', '\n', ')', '\\']))?;
        let close = format!("){delimiter}\"");
        // A literal may start inside a false one, so nothing is skipped; it is only not repeated.
        let end = if covered == text.len() { None } else { text[quote..].find(&close) };
        let end = end.map_or(text.len(), |at| quote + at + close.len());
        let start = quote.max(covered);
        covered = covered.max(end);
        text.get(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(text: &str) -> Preprocessed {
        read(text, |file| (file.to_owned(), true))
    }

    #[test]
    fn moved_lines_keep_the_essence_and_are_carried_over() {
        let then = own("# 1 \"k.cu\"\nint a;\n# 1 \"h.cuh\" 1\nint b;\n# 3 \"k.cu\" 2\nint c;\n");
        let now = own(
            "# 1 \"k.cu\"\n\nint a;\n# 1 \"h.cuh\" 1\n# 40 \"h.cuh\"\nint b;\n# 4 \"k.cu\" 2\nint c;\n",
        );
        assert_eq!(then.essence, now.essence);
        let carried = [("k.cu", 1), ("h.cuh", 1), ("k.cu", 3)]
            .map(|(file, line)| then.lines.carry(&now.lines, file, line));
        assert_eq!(carried, [2, 40, 4]);
    }

    #[test]
    fn an_empty_line_in_a_raw_string_is_code() {
        assert_ne!(
            own("auto s = R\"x(a\nb)x\";\n").essence,
            own("auto s = R\"x(a\n\nb)x\";\n").essence
        );
    }

    #[test]
    fn a_string_that_ends_in_r_is_no_raw_string() {
        let text = "puts(\"ERROR\"); f(x);\nint a;\n";
        assert_eq!(own(text).essence, own(&text.replace("\nint", "\n\nint")).essence);
    }

    #[test]
    fn code_that_asks_for_its_line_has_no_essence() {
        assert_eq!(own("int line = __builtin_LINE();\n").essence, None);
    }

    #[test]
    fn an_assert_ties_the_essence_to_its_own_line_and_no_other() {
        let check = "__assert_fail (\"x\", __builtin_FILE (), __builtin_LINE (), __extension__ __PRETTY_FUNCTION__);\n";
        let essence = |before: &str, after: &str| {
            own(&format!("{before}{check}{after}int a;\n")).essence.unwrap()
        };
        assert_eq!(essence("", ""), essence("", "\n"));
        assert_ne!(essence("", ""), essence("\n", ""));
    }

    #[test]
    fn file_names_are_read_as_each_preprocessor_escapes_them() {
        let text =
            "# 0 \"<built-in>\"\n# 1 \"caf\\303\\251 \\\"x\\\".h\" 1\n  #line 1 \"C:\\\\k.cu\"\n";
        assert_eq!(own(text).files.into_keys().collect::<Vec<_>>(), ["C:\\k.cu", "café \"x\".h"]);
    }
}
