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
        let headers = items.iter().filter(|item| matches!(item.role, ItemRole::Toolkit));
        let texts: Vec<_> =
            headers.map(|item| rewriter.spell(String::new(), [item], None)).collect();
        rewriter.toolkit = Digest::of(&texts);
        rewriter
    }

    /// `device` is what `__device__` has become in the text.
    pub fn text(&self, Selection { kept, slice, .. }: &Selection, device: &str) -> String {
        let mut prelude = slice.map(|_| Slice::prelude(device)).unwrap_or_default();
        prelude.reserve(self.tokens.text.len());
        self.spell(prelude, self.items_of(kept), *slice)
    }

    /// A digest of the shard's text without its line numbers, and the map of those line numbers.
    pub fn key(&self, Selection { kept, slice, .. }: &Selection) -> (Digest, LineMap) {
        let is_own = |item: &&Item<'_>| !matches!(item.role, ItemRole::Toolkit);
        let own = self.spell(String::new(), self.items_of(kept).filter(is_own), *slice);
        let read = preprocessed::read(&own, self.name);
        let code = read.essence.unwrap_or_else(|| own.into_bytes());
        // The key records which items share a line, because a line map cannot map one line to two.
        let mut last_line = 0;
        let layout = self.items_of(kept).map(|item| {
            let line = self.tokens.list[item.tokens.start].line;
            let before =
                std::mem::replace(&mut last_line, self.tokens.list[item.tokens.end - 1].line);
            is_own(&item).then_some(line == before)
        });
        let layout: Vec<_> = layout.collect();
        (Digest::of(&TextKey { toolkit: self.toolkit, code, layout }), read.lines)
    }

    fn items_of(&self, kept: &[bool]) -> impl Iterator<Item = &'a Item<'a>> {
        let stays = |(item, kept): &(&Item<'_>, &bool)| {
            **kept || !matches!(item.role, ItemRole::Function(_))
        };
        self.items.iter().zip(kept).filter(stays).map(|(item, _)| item)
    }

    /// Appends `items` to `spelt`.
    fn spell(
        &self,
        mut spelt: String,
        items: impl IntoIterator<Item = &'a Item<'a>>,
        slice: Option<Slice>,
    ) -> String {
        let Tokens { text, list, origins, .. } = self.tokens;
        for item in items {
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
        spelt
    }
}
