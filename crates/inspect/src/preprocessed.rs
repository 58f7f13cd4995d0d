//! A C preprocessor's output: which files it came from, and what is left of it without line numbers.
//!
//! A comment moves lines and changes no code. Two texts with the same [bare code](Preprocessed::bare_code)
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
    pub bare_code: Option<Vec<u8>>,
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
    read_naming(text, &name)
}

fn read_naming(text: &str, name: &dyn Fn(&str) -> (String, bool)) -> Preprocessed {
    let LineUses { asserts, numbers_matter } = LineUses::of(text);
    let mut asserts = asserts.as_slice();
    let mut reader = Reader {
        name,
        names: SortedMap::new(),
        files: SortedMap::new(),
        stretches: Vec::new(),
        bare_code: Vec::with_capacity(text.len()),
        current: Origin::default(),
        written: Origin::default(),
        number: 1,
    };
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        end += line.len();
        while let [at, rest @ ..] = asserts
            && *at < end
        {
            reader.bare_code.extend_from_slice(&reader.number.to_le_bytes());
            asserts = rest;
        }
        if let Some(marker) = marker(line) {
            reader.follow(&marker);
            continue;
        }
        if line.len() > 16 || !line.trim_ascii().is_empty() {
            reader.add_code(line);
        }
        reader.number = reader.number.saturating_add(1);
    }
    let mut bare_code = reader.bare_code;
    // In a raw string, empty lines and what looks like a marker are data.
    for literal in raw_strings(text) {
        bare_code.extend_from_slice(literal.as_bytes());
    }
    let mut files = SortedMap::new();
    for (file, is_opened) in &reader.files {
        if !file.starts_with('<') {
            files.insert(unescape(file), *is_opened);
        }
    }
    let bare_code = if numbers_matter { None } else { Some(bare_code) };
    Preprocessed { files, bare_code, lines: LineMap(reader.stretches) }
}

/// Where a text asks the compiler proper for a line number.
struct LineUses {
    /// The offset of each use by `assert`.
    asserts: Vec<usize>,
    /// There is some other use.
    numbers_matter: bool,
}

impl LineUses {
    fn of(text: &str) -> Self {
        let mut asserts = Vec::new();
        let mut numbers_matter = text::find(text.as_bytes(), SOURCE_LOCATION.as_bytes()).is_some();
        for at in occurrences(text.as_bytes(), LINE.as_bytes()) {
            if text[at + LINE.len()..].starts_with(IN_ASSERT) {
                asserts.push(at);
            } else {
                numbers_matter = true;
            }
        }
        Self { asserts, numbers_matter }
    }
}

/// The file that a line marker puts the lines after it in.
#[derive(Clone, Copy, Default, PartialEq)]
struct Origin<'a> {
    file: &'a str,
    is_system: bool,
}

struct Reader<'a> {
    name: &'a dyn Fn(&str) -> (String, bool),
    /// What `name` has answered so far.
    names: SortedMap<&'a str, (String, bool)>,
    /// Whether each file was opened.
    files: SortedMap<&'a str, bool>,
    stretches: Vec<Stretch>,
    bare_code: Vec<u8>,
    /// The origin of the line that is being read.
    current: Origin<'a>,
    /// The origin of the last line of code.
    written: Origin<'a>,
    /// The number of the line that is being read.
    number: u32,
}

impl<'a> Reader<'a> {
    fn follow(&mut self, marker: &Marker<'a>) {
        if marker.file != self.current.file {
            *self.files.entry(marker.file).or_default() |= marker.is_opened;
        }
        self.current = Origin { file: marker.file, is_system: marker.is_system };
        self.number = marker.line;
    }

    fn add_code(&mut self, line: &str) {
        if self.current != self.written || self.stretches.is_empty() {
            self.start_stretch();
        }
        self.bare_code.extend_from_slice(line.as_bytes());
        match self.stretches.last_mut() {
            Some(Stretch { lines: Some(lines), .. }) => lines.push(self.number),
            _ => self.bare_code.extend_from_slice(&self.number.to_le_bytes()),
        }
    }

    fn start_stretch(&mut self) {
        let Origin { file: spelt, is_system } = self.current;
        let known = self.names.entry(spelt).or_insert_with(|| (self.name)(&unescape(spelt)));
        let (file, may_move) = known.clone();
        self.bare_code.extend_from_slice(format!("\0{file}\0{is_system}").as_bytes());
        self.stretches.push(Stretch { file, lines: may_move.then(Vec::new) });
        self.written = self.current;
    }
}

impl LineMap {
    /// The number that `line` of `file` has in `now`, which is the map of a text of the same bare code.
    pub fn carry(&self, now: &Self, file: &str, line: u32) -> u32 {
        let mut lowest = None;
        for (index, stretch) in self.0.iter().enumerate() {
            if stretch.file == file
                && let Some(old_lines) = &stretch.lines
                && let Some(Stretch { lines: Some(new_lines), .. }) = now.0.get(index)
                && let Ok(at) = old_lines.binary_search(&line)
                && let Some(&moved) = new_lines.get(at)
            {
                lowest = Some(moved.min(lowest.unwrap_or(moved)));
            }
        }
        lowest.unwrap_or(line)
    }
}

/// A line marker, which gives the file and the number of the line after it.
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
    loop {
        match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest = tail;
            }
            [b'\\', byte @ (b'\\' | b'"'), tail @ ..] | [byte, tail @ ..] => {
                bytes.push(*byte);
                rest = tail;
            }
            [] => return text::lossy(bytes),
        }
    }
}

/// All raw string literals, and perhaps some text that only looks like one.
pub fn raw_strings(text: &str) -> impl Iterator<Item = &str> {
    let mut literals = Vec::new();
    let mut covered = 0;
    for quote in occurrences(text.as_bytes(), b"\"") {
        if quote == 0 || text.as_bytes()[quote - 1] != b'R' {
            continue;
        }
        let Some(delimiter) = raw_delimiter(&text[quote + 1..]) else { continue };
        let close = format!("){delimiter}\"");
        let mut end = text.len();
        if covered < text.len()
            && let Some(length) = text[quote..].find(&close)
        {
            end = quote + length + close.len();
        }
        // A literal may start inside a false one, so nothing is skipped; it is only not repeated.
        if let Some(literal) = text.get(quote.max(covered)..end) {
            literals.push(literal);
        }
        covered = covered.max(end);
    }
    literals.into_iter()
}

/// What stands between the `R"` and the `(` of a raw string.
fn raw_delimiter(after_quote: &str) -> Option<&str> {
    const LONGEST: usize = 16;
    for length in 0..=LONGEST {
        match after_quote.as_bytes().get(length)? {
            b'(' => return Some(&after_quote[..length]),
            b' ' | b'\t' | b'\n' | b')' | b'\\' => break,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(text: &str) -> Preprocessed {
        read(text, |file| (file.to_owned(), true))
    }

    #[test]
    fn moved_lines_keep_the_bare_code_and_are_carried_over() {
        let then = own("# 1 \"k.cu\"\nint a;\n# 1 \"h.cuh\" 1\nint b;\n# 3 \"k.cu\" 2\nint c;\n");
        let now = own(
            "# 1 \"k.cu\"\n\nint a;\n# 1 \"h.cuh\" 1\n# 40 \"h.cuh\"\nint b;\n# 4 \"k.cu\" 2\nint c;\n",
        );
        assert_eq!(then.bare_code, now.bare_code);
        let carried = [("k.cu", 1), ("h.cuh", 1), ("k.cu", 3)]
            .map(|(file, line)| then.lines.carry(&now.lines, file, line));
        assert_eq!(carried, [2, 40, 4]);
    }

    #[test]
    fn an_empty_line_in_a_raw_string_is_code() {
        assert_ne!(
            own("auto s = R\"x(a\nb)x\";\n").bare_code,
            own("auto s = R\"x(a\n\nb)x\";\n").bare_code
        );
    }

    #[test]
    fn a_string_that_ends_in_r_is_no_raw_string() {
        let text = "puts(\"ERROR\"); f(x);\nint a;\n";
        assert_eq!(own(text).bare_code, own(&text.replace("\nint", "\n\nint")).bare_code);
    }

    #[test]
    fn code_that_asks_for_its_line_has_no_bare_code() {
        assert_eq!(own("int line = __builtin_LINE();\n").bare_code, None);
    }

    #[test]
    fn an_assert_ties_the_bare_code_to_its_own_line_and_no_other() {
        let check = "__assert_fail (\"x\", __builtin_FILE (), __builtin_LINE (), __extension__ __PRETTY_FUNCTION__);\n";
        let bare_code = |before: &str, after: &str| {
            own(&format!("{before}{check}{after}int a;\n")).bare_code.unwrap()
        };
        assert_eq!(bare_code("", ""), bare_code("", "\n"));
        assert_ne!(bare_code("", ""), bare_code("\n", ""));
    }

    #[test]
    fn file_names_are_read_as_each_preprocessor_escapes_them() {
        let text =
            "# 0 \"<built-in>\"\n# 1 \"caf\\303\\251 \\\"x\\\".h\" 1\n  #line 1 \"C:\\\\k.cu\"\n";
        assert_eq!(own(text).files.into_keys().collect::<Vec<_>>(), ["C:\\k.cu", "café \"x\".h"]);
    }
}
