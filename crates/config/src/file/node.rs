//! Walks a TOML document, and collects every mistake with its line instead of stopping at the first.

use std::cell::RefCell;
use std::ops::Range;

use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{Error, ErrorCode, Location, Rule, UnknownName, sorted};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Origin, Table};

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
        let text = without_bom(text);
        let document = Self { file, text, code, mistakes: RefCell::default() };
        let (root, errors) = DeTable::parse_recoverable(text);
        let mut value = T::default();
        if errors.is_empty() {
            let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
            value = read(Node { document: &document, value: &root });
        }
        // One syntax error can cause more on the following lines.
        for error in errors.iter().take(5) {
            document.note(error.span().unwrap_or_default(), error.message(), None);
        }
        (value, document.mistakes.into_inner())
    }

    fn origin(&self, span: Range<usize>) -> Origin {
        let (line, excerpt) = Excerpt::of_span(self.text, span);
        Origin::File(Location::new(self.file, line), excerpt)
    }

    fn note(&self, span: Range<usize>, title: &str, help: Option<&str>) {
        /// Finding a line takes a pass over the text, so the number of mistakes is limited.
        const MOST: usize = 200;
        if self.mistakes.borrow().len() < MOST {
            let error = self.origin(span).error(self.code, title);
            self.mistakes.borrow_mut().push(help.into_iter().fold(error, Error::help));
        }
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

    pub fn mistake<T>(self, title: &str, help: Option<&str>) -> Option<T> {
        self.document.note(self.value.span(), title, help);
        None
    }

    pub fn expected<T>(self, what: &str) -> Option<T> {
        let title = format!("expected {what}, found {}", self.value().type_str());
        let written = self.document.text.get(self.value.span()).unwrap_or_default();
        let unquoted = self.value().as_str().filter(|text| DeValue::parse(text).is_ok());
        let help = match unquoted {
            Some(text) => Some(format!("did you mean `{text}`, without quotes?")),
            None if what == "a string" && self.value().is_integer() => {
                Some(format!("did you mean `\"{written}\"`?"))
            }
            None => None,
        };
        self.mistake(&title, help.as_deref())
    }

    /// The elements of an array. Anything else is a list of one.
    pub fn elements(self) -> Vec<Self> {
        match self.value() {
            DeValue::Array(array) => array.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// The entries of a table, in the order in which they are written.
    pub fn entries(self) -> Option<Vec<TableEntry<'a>>> {
        let Some(table) = self.value().as_table() else { return self.expected("a table") };
        let entries = table.iter().map(|(key, value)| TableEntry {
            key: key.get_ref(),
            node: Self { value, ..self },
            key_span: key.span(),
        });
        let mut entries: Vec<_> = entries.collect();
        sorted::sort_by_key(&mut entries, |entry| entry.key_span.start);
        Some(entries)
    }

    /// Calls `each` with those entries whose key is one of `keys`, spelt as it is there.
    pub fn fields(
        self,
        what: &'static str,
        keys: &[&'static str],
        mut each: impl FnMut(&'static str, Self),
    ) -> Option<()> {
        let mut seen = Vec::new();
        for entry in self.entries()? {
            match UnknownName::find(what, entry.key, keys).map(|at| keys[at]) {
                Ok(key) if seen.contains(&key) => {
                    entry.mistake(&format!("`{key}` is set twice"), None);
                }
                Ok(key) => {
                    seen.push(key);
                    each(key, entry.node);
                }
                Err(unknown) if what == "key" && entry.key.parse::<Rule>().is_ok() => {
                    entry.mistake(
                        &unknown.problem(),
                        Some("a rule belongs under [lints], or after `lints.`"),
                    );
                }
                Err(unknown) => entry.mistake(&unknown.problem(), Some(unknown.help())),
            }
        }
        Some(())
    }

    /// A table that may have `keys`, which are some of `T`'s.
    pub fn table<T: Table>(self, keys: &[&'static str]) -> Option<T> {
        let mut table = T::default();
        self.fields("key", keys, |key, node| table.read_key(key, node)).map(|()| table)
    }
}

impl TableEntry<'_> {
    /// The key, as one of a closed set of names.
    pub fn key_as<T: std::str::FromStr<Err = UnknownName>>(&self) -> Option<T> {
        self.key.parse().map_err(|e: UnknownName| self.mistake(&e.problem(), Some(e.help()))).ok()
    }

    pub fn mistake(&self, title: &str, help: Option<&str>) {
        self.node.document.note(self.key_span.clone(), title, help);
    }
}
