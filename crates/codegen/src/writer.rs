//! Writes Rust items, with their docs, attributes and indentation.
//!
//! The generic methods only hand over to ones that take `&dyn Display`, which are compiled once.

use std::fmt::Display;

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
        self.write_doc(&doc);
        Item(self)
    }

    /// Starts an item that users do not see.
    pub(crate) fn undocumented(&mut self) -> Item<'_> {
        Item(self)
    }

    /// A field or a variant.
    pub(crate) fn member(&mut self, doc: impl Display, declaration: impl Display) {
        self.write_doc(&doc);
        self.write_lines(&format_args!("{declaration},"));
    }

    /// Writes `text` at the current depth. It may have several lines.
    pub(crate) fn line(&mut self, text: impl Display) {
        self.write_lines(&text);
    }

    /// Writes `header {`, as for an `impl` or a `match`, and indents until [`close`](Self::close).
    pub(crate) fn open(&mut self, header: impl Display) {
        self.write_lines(&format_args!("{header} {{"));
        self.depth += 1;
    }

    pub(crate) fn close(&mut self) {
        self.depth -= 1;
        self.write_line("}");
    }

    /// `header { body }`, with the body on lines of its own.
    pub(crate) fn block(&mut self, header: impl Display, body: impl Display) {
        self.open(header);
        self.write_lines(&body);
        self.close();
    }

    pub(crate) fn finish(self) -> String {
        debug_assert_eq!(self.depth, 0, "every block is closed");
        self.text
    }

    fn write_doc(&mut self, doc: &dyn Display) {
        for line in doc.to_string().lines() {
            self.write_line(format!("/// {line}").trim_end());
        }
    }

    fn write_lines(&mut self, text: &dyn Display) {
        for line in text.to_string().lines() {
            self.write_line(line);
        }
    }

    fn write_line(&mut self, line: &str) {
        if !line.is_empty() {
            for _ in 0..self.depth {
                self.text.push_str("    ");
            }
            self.text.push_str(line);
        }
        self.text.push('\n');
    }
}

impl Item<'_> {
    /// `attribute` is what goes between `#[` and `]`.
    pub(crate) fn attribute(self, attribute: impl Display) -> Self {
        self.0.line(format_args!("#[{attribute}]"));
        self
    }

    pub(crate) fn constant(self, name: &str, ty: &str, value: &dyn Display) {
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

    /// Opens the body of a `mod`, a `struct` or a `fn`. [`Writer::close`] ends it.
    pub(crate) fn open(self, header: impl Display) {
        self.0.open(header);
    }

    /// An item whose whole body is at hand.
    pub(crate) fn block(self, header: impl Display, body: impl Display) {
        self.0.block(header, body);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_a_doc_stays_a_comment_and_bodies_are_indented() {
        let mut code = Writer::default();
        code.undocumented().attribute("allow(unused)").open("mod a");
        code.item("One.\n\nfn injected() {}").constant("X", "u8", &1);
        code.close();
        let lines = ["/// One.", "///", "/// fn injected() {}", "pub const X: u8 = 1;"];
        assert_eq!(
            code.finish(),
            format!("#[allow(unused)]\nmod a {{\n    {}\n}}\n", lines.join("\n    "))
        );
    }
}
