//! Writes Rust items, with their docs, attributes and indentation.

use std::fmt::{Display, Write};

#[derive(Default)]
pub(crate) struct Writer {
    text: String,
    depth: usize,
}

/// An item whose docs and attributes have been written, and which one more call completes.
#[must_use]
pub(crate) struct Item<'a>(&'a mut Writer);

impl Writer {
    /// For a part of the code that is written apart, and then appended at that depth.
    pub(crate) fn at_depth(depth: usize) -> Self {
        Self { text: String::new(), depth }
    }

    pub(crate) fn append(&mut self, part: &Self) {
        self.text.push_str(&part.text);
    }

    /// Starts a public item, which must have a doc.
    pub(crate) fn item(&mut self, doc: impl Display) -> Item<'_> {
        if !self.text.ends_with("{\n") {
            self.text.push('\n');
        }
        self.doc(doc);
        Item(self)
    }

    /// Starts an item that users do not see.
    pub(crate) fn undocumented(&mut self) -> Item<'_> {
        Item(self)
    }

    /// A field or a variant.
    pub(crate) fn member(&mut self, doc: impl Display, declaration: impl Display) {
        self.doc(doc);
        self.line(format_args!("{declaration},"));
    }

    /// Writes `text` at the current depth. It may have several lines.
    pub(crate) fn line(&mut self, text: impl Display) {
        for line in text.to_string().lines() {
            let indent = if line.is_empty() { 0 } else { 4 * self.depth };
            writeln!(self.text, "{:indent$}{line}", "").expect("a string takes any text");
        }
    }

    /// `header { … }`, as for an `impl` or a `match`.
    pub(crate) fn block(&mut self, header: impl Display, body: impl FnOnce(&mut Self)) {
        self.line(format_args!("{header} {{"));
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    fn doc(&mut self, doc: impl Display) {
        for line in doc.to_string().lines() {
            self.line(format!("/// {line}").trim_end());
        }
    }
}

impl Item<'_> {
    /// `attribute` is what goes between `#[` and `]`.
    pub(crate) fn attribute(self, attribute: impl Display) -> Self {
        self.0.line(format_args!("#[{attribute}]"));
        self
    }

    pub(crate) fn constant(self, name: impl Display, ty: impl Display, value: impl Display) {
        self.statement(format_args!("pub const {name}: {ty} = {value}"));
    }

    /// An item that ends in `;`, such as a `use` or a `static`.
    pub(crate) fn statement(self, text: impl Display) {
        self.0.line(format_args!("{text};"));
    }

    /// An item that is whole as it is, such as a struct on one line.
    pub(crate) fn line(self, text: impl Display) {
        self.0.line(text);
    }

    /// An item with a body, such as a `mod`, a `struct` or a `fn`.
    pub(crate) fn block(self, header: impl Display, body: impl FnOnce(&mut Writer)) {
        self.0.block(header, body);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_a_doc_stays_a_comment_and_bodies_are_indented() {
        let mut code = Writer::default();
        code.undocumented().attribute("allow(unused)").block("mod a", |code| {
            code.item("One.\n\nfn injected() {}").constant("X", "u8", 1);
        });
        let lines = ["/// One.", "///", "/// fn injected() {}", "pub const X: u8 = 1;"];
        assert_eq!(
            code.finish(),
            format!("#[allow(unused)]\nmod a {{\n    {}\n}}\n", lines.join("\n    "))
        );
    }
}
