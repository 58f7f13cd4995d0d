//! Walks a TOML document, and collects every mistake with its line instead of stopping at the first.

use std::cell::RefCell;
use std::ops::Range;
use std::str::FromStr;

use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{Error, ErrorCode, Location, Rule, UnknownName, sorted};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::written::Origin;

pub struct Document<'a> {
    file: &'a str,
    text: &'a str,
    code: ErrorCode,
    mistakes: RefCell<Vec<Error>>,
}

impl<'a> Document<'a> {
    /// Calls `read` on the root of `text`, and returns its value with all the mistakes, as errors
    /// of `code`. For invalid TOML, `read` is not called and the mistakes are the syntax errors.
    pub fn read<T: Default>(
        file: &'a str,
        text: &'a str,
        code: ErrorCode,
        read: impl FnOnce(Node<'_>) -> T,
    ) -> (T, Vec<Error>) {
        let mut read = Some(read);
        let mut value = T::default();
        let mistakes = Self::walk(file, text, code, &mut |root| {
            if let Some(read) = read.take() {
                value = read(root);
            }
        });
        (value, mistakes)
    }

    /// As [`read`](Self::read), for a caller that keeps the value itself.
    pub(crate) fn walk(
        file: &'a str,
        text: &'a str,
        code: ErrorCode,
        visit: &mut dyn FnMut(Node<'_>),
    ) -> Vec<Error> {
        let text = without_bom(text);
        let document = Self { file, text, code, mistakes: RefCell::default() };
        let (root, errors) = DeTable::parse_recoverable(text);
        if errors.is_empty() {
            let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
            visit(Node { document: &document, value: &root });
        }
        // One syntax error can cause more on the following lines.
        for error in &errors[..errors.len().min(5)] {
            document.note(error.span().unwrap_or(0..0), error.message(), None);
        }
        document.mistakes.into_inner()
    }

    fn origin(&self, span: Range<usize>) -> Origin {
        let (line, excerpt) = Excerpt::of_span(self.text, span);
        Origin::File(Location::new(self.file, line), excerpt)
    }

    fn note(&self, span: Range<usize>, title: &str, help: Option<&str>) {
        /// Finding a line takes a pass over the text, so the number of mistakes is limited.
        const MOST: usize = 200;
        let mut mistakes = self.mistakes.borrow_mut();
        if mistakes.len() >= MOST {
            return;
        }
        let mut error = self.origin(span).error(self.code, title);
        if let Some(help) = help {
            error = error.help(help);
        }
        mistakes.push(error);
    }
}

/// A value in a [`Document`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    value: &'a Spanned<DeValue<'a>>,
}

/// One key of a table, and its value.
pub struct TableEntry<'a> {
    pub key: &'a str,
    pub node: Node<'a>,
    key_span: Range<usize>,
}

/// A type that a [`Node`] can be read as. `None` means that a mistake has been noted.
pub trait Read: Sized {
    fn read(node: Node<'_>) -> Option<Self>;
}

impl<'a> Node<'a> {
    pub fn read<T: Read>(self) -> Option<T> {
        T::read(self)
    }

    pub fn value(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn origin(self) -> Origin {
        self.document.origin(self.value.span())
    }

    /// Notes a mistake in this value, and gives `None`.
    pub fn mistake<T>(self, title: &str, help: Option<&str>) -> Option<T> {
        self.note(title, help);
        None
    }

    pub(crate) fn note(self, title: &str, help: Option<&str>) {
        self.document.note(self.value.span(), title, help);
    }

    /// Notes that the value is of another type than `what`, and gives `None`.
    pub fn expected<T>(self, what: &str) -> Option<T> {
        self.note_wrong_type(what);
        None
    }

    fn note_wrong_type(self, expected: &str) {
        let title = format!("expected {expected}, found {}", self.value().type_str());
        match self.value() {
            DeValue::String(text) if DeValue::parse(text).is_ok() => {
                self.note(&title, Some(&format!("did you mean `{text}`, without quotes?")));
            }
            DeValue::Integer(_) if expected == "a string" => {
                let written = self.document.text.get(self.value.span()).unwrap_or_default();
                self.note(&title, Some(&format!("did you mean `\"{written}\"`?")));
            }
            _ => self.note(&title, None),
        }
    }

    /// The elements of an array. Anything else is a list of one.
    pub fn elements(self) -> Vec<Self> {
        let DeValue::Array(array) = self.value() else { return vec![self] };
        let mut elements = Vec::new();
        for value in array {
            elements.push(Self { value, ..self });
        }
        elements
    }

    /// The entries of a table, in the order in which they are written.
    pub fn entries(self) -> Option<Vec<TableEntry<'a>>> {
        let Some(table) = self.value().as_table() else { return self.expected("a table") };
        let mut entries = Vec::new();
        for (key, value) in table {
            let node = Self { value, ..self };
            entries.push(TableEntry { key: key.get_ref(), node, key_span: key.span() });
        }
        sorted::sort_by_key(&mut entries, |entry| entry.key_span.start);
        Some(entries)
    }

    /// Calls `each` with those entries whose key is one of `keys`, spelt as it is there. `what` is
    /// the word for a key in messages. Gives `None` if this is no table.
    pub fn fields(
        self,
        what: &'static str,
        keys: &[&'static str],
        mut each: impl FnMut(&'static str, Self),
    ) -> Option<()> {
        self.visit_fields(what, keys, &mut each)
    }

    pub(crate) fn visit_fields(
        self,
        what: &'static str,
        keys: &[&'static str],
        each: &mut dyn FnMut(&'static str, Self),
    ) -> Option<()> {
        let mut seen = Vec::new();
        for entry in &self.entries()? {
            match UnknownName::find(what, entry.key, keys) {
                Ok(at) if seen.contains(&keys[at]) => {
                    entry.mistake(&format!("`{}` is set twice", keys[at]), None);
                }
                Ok(at) => {
                    seen.push(keys[at]);
                    each(keys[at], entry.node);
                }
                Err(unknown) if what == "key" && entry.key.parse::<Rule>().is_ok() => {
                    let help = "a rule belongs under [lints], or after `lints.`";
                    entry.mistake(&unknown.problem(), Some(help));
                }
                Err(unknown) => entry.note_unknown(&unknown),
            }
        }
        Some(())
    }
}

impl TableEntry<'_> {
    /// The key, as one of a closed set of names.
    pub fn key_as<T: FromStr<Err = UnknownName>>(&self) -> Option<T> {
        match T::from_str(self.key) {
            Ok(name) => Some(name),
            Err(unknown) => {
                self.note_unknown(&unknown);
                None
            }
        }
    }

    fn note_unknown(&self, unknown: &UnknownName) {
        self.mistake(&unknown.problem(), Some(unknown.help()));
    }

    pub fn mistake(&self, title: &str, help: Option<&str>) {
        self.node.document.note(self.key_span.clone(), title, help);
    }
}
