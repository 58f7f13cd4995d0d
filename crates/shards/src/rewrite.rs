//! Writes a shard's text: the file without the functions that the shard does not need, with line
//! numbers preserved.

use std::fmt::Write;

use kernelsmith_inspect::preprocessed::{self, LineMap};
use kernelsmith_model::Digest;

use crate::assign::Selection;
use crate::items::{Function, Item, ItemRole};
use crate::slices::Slice;
use crate::tokens::Tokens;

/// Describes a file for [`preprocessed::read`].
type Namer<'a> = &'a (dyn Fn(&str) -> (String, bool) + Sync);

pub struct Rewriter<'a> {
    tokens: &'a Tokens<'a>,
    items: &'a [Item<'a>],
    name: Namer<'a>,
    /// The toolkit's headers are most of every shard, and are hashed once.
    toolkit: Digest,
}

#[derive(Hash)]
struct TextKey {
    toolkit: Digest,
    /// The user's code, without its line numbers.
    code: Vec<u8>,
    /// For each of the user's items, whether it starts on the line where the one before it ends.
    layout: Vec<Option<bool>>,
}

impl<'a> Rewriter<'a> {
    pub fn new(tokens: &'a Tokens<'a>, items: &'a [Item<'a>], name: Namer<'a>) -> Self {
        let mut rewriter = Self { tokens, items, name, toolkit: Digest::default() };
        let mut headers = Vec::new();
        for item in items {
            if let ItemRole::Toolkit = item.role {
                let mut text = String::new();
                rewriter.spell(item, None, &mut text);
                headers.push(text);
            }
        }
        rewriter.toolkit = Digest::of(&headers);
        rewriter
    }

    /// `device` is what `__device__` has become in the text.
    pub fn text(&self, selection: &Selection, device: &str) -> String {
        let mut text = String::with_capacity(self.tokens.text.len());
        if selection.slice.is_some() {
            text.push_str(&Slice::prelude(device));
        }
        for item in self.items_of(selection) {
            self.spell(item, selection.slice, &mut text);
        }
        text
    }

    /// A digest of the shard's text without its line numbers, and the map of those line numbers.
    pub fn key(&self, selection: &Selection) -> (Digest, LineMap) {
        let mut own = String::new();
        // The key records which items share a line, because a line map cannot map one line to two.
        let mut layout = Vec::new();
        let mut last_line = 0;
        for item in self.items_of(selection) {
            if let ItemRole::Toolkit = item.role {
                layout.push(None);
            } else {
                self.spell(item, selection.slice, &mut own);
                layout.push(Some(self.tokens.list[item.tokens.start].line == last_line));
            }
            last_line = self.tokens.list[item.tokens.end - 1].line;
        }
        let read = preprocessed::read(&own, self.name);
        let code = read.bare_code.unwrap_or_else(|| own.into_bytes());
        (Digest::of(&TextKey { toolkit: self.toolkit, code, layout }), read.lines)
    }

    fn items_of(&self, selection: &Selection) -> Vec<&'a Item<'a>> {
        let mut items = Vec::new();
        for (item, &is_kept) in self.items.iter().zip(&selection.kept) {
            if is_kept || !matches!(item.role, ItemRole::Function(_)) {
                items.push(item);
            }
        }
        items
    }

    /// Appends `item` to `spelt`, after a line marker.
    fn spell(&self, item: &Item<'_>, slice: Option<Slice>, spelt: &mut String) {
        let Tokens { text, list, origins, .. } = self.tokens;
        let first = list[item.tokens.start];
        let last = list[item.tokens.end - 1];
        let origin = &origins[first.origin];
        let flags = if origin.is_system { " 3" } else { "" };
        writeln!(spelt, "# {} \"{}\"{flags}", first.line, origin.file).ok();
        if let Some(slice) = slice
            && let ItemRole::Function(function) = &item.role
            && let Function { is_kernel: true, body: Some(body), .. } = function
        {
            let body = list[body.start].start..list[body.end - 1].end;
            spelt.push_str(&text[first.start..body.start]);
            spelt.push_str(&slice.guarded(&text[body]));
        } else {
            spelt.push_str(&text[first.start..last.end]);
        }
        spelt.push('\n');
    }
}
