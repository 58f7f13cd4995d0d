//! Finds the declarations in a C or C++ source, with their doc comments.
//!
//! Compilers drop comments, and a stub on docs.rs has no compiler. So this reads the text, without
//! preprocessing it. It only serves docs, and says nothing where it is not sure.

use std::collections::HashMap;
use std::path::Path;

use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Workspace, files};
use kernelsmith_model::{Location, limits, text};

/// The declarations of a source, and of the headers that it includes with quotes.
#[derive(Default)]
pub(super) struct SourceIndex {
    declarations: Vec<Declaration>,
    /// The indices of the declarations that may declare each name.
    by_name: HashMap<String, Vec<usize>>,
}

struct Declaration {
    /// Where it starts.
    place: Location,
    /// The line of the `{` or the `;` after its head.
    last_line: u32,
    is_definition: bool,
    doc: String,
}

impl SourceIndex {
    pub(super) fn of(unit: &Unit, workspace: &Workspace) -> Self {
        let mut index = Self::default();
        let mut pending = vec![workspace.tidy(&unit.source)];
        let mut next = 0;
        while let Some(file) = pending.get(next).cloned() {
            next += 1;
            let bytes =
                files::read(&workspace.resolve(&file), limits::SOURCE_BYTES).unwrap_or_default();
            let mut folders = vec![Path::new(&file).parent().unwrap_or(Path::new(""))];
            for folder in &unit.options.include {
                // An export is made with a dependency's headers, and used without them.
                if !unit.is_pinned(folder) {
                    folders.push(folder);
                }
            }
            for name in index.add(&file, text::without_bom(&text::lossy(bytes))) {
                let mut places = folders.iter().map(|folder| workspace.tidy(folder.join(&name)));
                if let Some(header) = places.find(|header| workspace.resolve(header).is_file())
                    && !pending.contains(&header)
                {
                    pending.push(header);
                }
            }
        }
        index
    }

    /// Adds the declarations in `text`, and returns the names that it includes.
    fn add(&mut self, file: &str, text: &str) -> Vec<String> {
        let mut scanner = Scanner { index: self, file, state: State::default() };
        for line in text.lines() {
            scanner.read(line);
        }
        scanner.state.includes
    }

    /// The place and the doc of what is called `name`. A `location` from the compiler decides
    /// between overloads.
    pub(super) fn find(
        &self,
        name: &str,
        location: Option<&Location>,
    ) -> Option<(&Location, &str)> {
        let mut named = Vec::new();
        let mut definitions = Vec::new();
        for &index in self.by_name.get(name)? {
            let declaration = &self.declarations[index];
            named.push(declaration);
            if declaration.is_definition {
                definitions.push(declaration);
            }
        }
        let is_there = |it: &&&Declaration| {
            location.is_some_and(|Location { file, line }| {
                *file == it.place.file && (it.place.line..=it.last_line).contains(line)
            })
        };
        match definitions[..] {
            [] | [_] => {
                let place = &definitions.first().or(named.first())?.place;
                let documented = definitions.iter().chain(&named).find(|it| !it.doc.is_empty());
                Some((place, documented.map_or("", |it| &it.doc)))
            }
            _ => definitions.iter().find(is_there).map(|it| (&it.place, it.doc.as_str())),
        }
    }
}

struct Scanner<'a> {
    index: &'a mut SourceIndex,
    file: &'a str,
    state: State,
}

#[derive(Default)]
struct State {
    line: u32,
    /// The block comment that an earlier line has opened.
    comment: Option<Comment>,
    /// The last line was a directive, and ended in `\`.
    is_continued: bool,
    /// The open braces, but for those of namespaces and `extern "C"`.
    depth: usize,
    doc: String,
    /// The code of the declaration so far, without comments and literals.
    head: String,
    first_line: u32,
    includes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Comment {
    Doc,
    Plain,
}

impl Scanner<'_> {
    fn read(&mut self, line: &str) {
        let state = &mut self.state;
        state.line += 1;
        let mut rest = line.trim();
        if state.comment.is_none() && (state.is_continued || rest.starts_with('#')) {
            state.is_continued = rest.ends_with('\\');
            if rest.trim_start_matches(['#', ' ']).starts_with("include") {
                state.includes.extend(rest.split('"').nth(1).map(str::to_owned));
            }
            // A condition may stand between a comment and its declaration.
            if state.head.is_empty() && !rest.starts_with("#if") {
                state.doc.clear();
            }
            return;
        }
        let is_between = state.depth == 0 && state.head.is_empty();
        if state.comment.is_none() && is_between {
            match rest.as_bytes() {
                [] => state.doc.clear(),
                [b'/', b'/' | b'*', b'/' | b'*' | b'!', b'/' | b'*' | b'<', ..] => {}
                [b'/', b'/', b'/' | b'!', ..] => return state.add_doc(&rest[3..]),
                [b'/', b'*', b'*' | b'!', ..] => {
                    state.comment = Some(Comment::Doc);
                    rest = &rest[3..];
                }
                _ => {}
            }
        }
        while !rest.is_empty() {
            rest = self.step(rest);
        }
        if is_use_of_macro(self.state.head.trim_end()) {
            self.finish(true);
        } else if !self.state.head.is_empty() {
            self.state.head.push(' ');
        }
    }

    /// Reads some of a line, and returns the rest.
    fn step<'t>(&mut self, text: &'t str) -> &'t str {
        let state = &mut self.state;
        if let Some(comment) = state.comment {
            let end = text.split_once("*/");
            if comment == Comment::Doc {
                let inside = end.map_or(text, |(inside, _)| inside);
                state.add_doc(inside.strip_prefix('*').unwrap_or(inside));
            }
            let Some((_, rest)) = end else { return "" };
            state.comment = None;
            return rest;
        }
        let is_special = |byte: u8| matches!(byte, b'/' | b'"' | b'\'' | b'{' | b'}' | b';');
        let (code, rest) = text.split_at(text.bytes().position(is_special).unwrap_or(text.len()));
        state.add_code(code);
        match rest.as_bytes() {
            [] | [b'/', b'/', ..] => return "",
            [b'/', b'*', ..] => {
                state.comment = Some(Comment::Plain);
                return &rest[2..];
            }
            // Between digits, `'` starts no literal.
            [b'\'', ..] if code.ends_with(|last: char| last.is_ascii_hexdigit()) => {}
            [b'"' | b'\'', ..] => return after_literal(rest),
            [b'{', ..] if state.depth == 0 && opens_scope(&state.head) => {
                state.head.clear();
                state.doc.clear();
            }
            [b'{', ..] => {
                self.finish(true);
                self.state.depth += 1;
            }
            [b'}', ..] => state.depth = state.depth.saturating_sub(1),
            [b';', ..] => self.finish(false),
            _ => {}
        }
        &rest[1..]
    }

    fn finish(&mut self, is_definition: bool) {
        let Self { index, file, state } = self;
        let head = std::mem::take(&mut state.head);
        let doc = std::mem::take(&mut state.doc);
        if head.is_empty() {
            return;
        }
        for name in declared_names(head.trim_end()) {
            let indices = index.by_name.entry(name.to_owned()).or_default();
            if indices.last() != Some(&index.declarations.len()) {
                indices.push(index.declarations.len());
            }
        }
        let place = Location::new(*file, state.first_line);
        index.declarations.push(Declaration { place, last_line: state.line, is_definition, doc });
    }
}

impl State {
    fn add_doc(&mut self, line: &str) {
        self.doc.push_str(line.trim());
        self.doc.push('\n');
    }

    fn add_code(&mut self, mut code: &str) {
        if self.depth > 0 {
            return;
        }
        if self.head.is_empty() {
            code = code.trim_start();
            self.first_line = self.line;
        }
        self.head.push_str(code);
    }
}

/// `text` starts with the quote of a literal.
fn after_literal(text: &str) -> &str {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    text.get(at + 1..).unwrap_or_default()
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn last_word(code: &str) -> &str {
    code.trim_end().rsplit(|character| !is_in_word(character)).next().unwrap_or_default()
}

/// Whether the brace after `head` is that of a namespace or of `extern "C"`.
fn opens_scope(head: &str) -> bool {
    head.trim_end() == "extern" || head.split_whitespace().any(|word| word == "namespace")
}

/// Whether `head` is `NAME(…)`, which usually defines kernels, and has no `;`.
fn is_use_of_macro(head: &str) -> bool {
    let Some((name, _)) = head.split_once('(') else { return false };
    !name.is_empty()
        && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        && head.ends_with(')')
        && head.matches('(').count() == head.matches(')').count()
}

/// The names that `head` may declare.
fn declared_names(head: &str) -> Vec<&str> {
    let mut names = Vec::new();
    if is_use_of_macro(head) {
        for word in head.split(|character| !is_in_word(character)) {
            names.push(word);
        }
    } else if head.ends_with(')') || head.ends_with("noexcept") {
        for (at, _) in head.match_indices('(') {
            names.push(last_word(&head[..at]));
        }
    } else {
        // A type's bases or a variable's value may follow its name.
        let after_template = head.rsplit_once("struct ").map_or(head, |(_, rest)| rest);
        let end = after_template.find(['[', '=']).or_else(|| after_template.find(": "));
        names.push(last_word(&after_template[..end.unwrap_or(after_template.len())]));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "/** A licence. */

#include \"a.h\"
#define OP(NAME) \\
    void NAME() { }
namespace ops { extern \"C\" {
/// One.
/// Two.
__global__ void __launch_bounds__(64)
first(int a /* { */) { const char* s = \"}\"; if (a) { second('{'); } }
/** A prototype. */ void second(char);
} }
//// A banner.
void second(char) {}
/*! By macro.
 * More. */
OP(third)
// Plain.
struct alignas(8) Pair : Base { int first; };
//! Weights.
__constant__ float weights[4] = { 1'0 };
/// Of int.
void twice(int) {}
/// Of float.
void twice(float) {}";

    #[test]
    fn each_name_has_its_own_place_and_doc_comment() {
        for source in [SOURCE.to_owned(), SOURCE.replace('\n', "\r\n")] {
            let mut index = SourceIndex::default();
            assert_eq!(index.add("k.cu", &source), ["a.h"]);
            let find = |name, line| {
                let found = index.find(name, Some(&Location::new("k.cu", line)));
                found.map(|(place, doc)| (place.line, doc.trim()))
            };
            assert_eq!(find("first", 0), Some((9, "One.\nTwo.")));
            assert_eq!(find("second", 0), Some((14, "A prototype.")));
            assert_eq!(find("third", 0), Some((17, "By macro.\nMore.")));
            assert_eq!(find("Pair", 0), Some((19, "")));
            assert_eq!(find("weights", 0), Some((21, "Weights.")));
            assert_eq!((find("twice", 25), find("twice", 0)), (Some((25, "Of float.")), None));
            assert_eq!(find("NAME", 0), None);
        }
    }
}
