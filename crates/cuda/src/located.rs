//! PTX as it was before its line information was stripped, kept for finding the lines of findings.

use std::ops::Range;

use kernelsmith_backend::moved_lines::MovedLines;
use kernelsmith_context::Workspace;
use kernelsmith_inspect::preprocessed::LineMap;
use kernelsmith_model::{Blob, Location, SortedMap, impl_binary, sorted};
use kernelsmith_nvidia::ptx;

/// The PTX of a module, or of one of its shards.
pub(crate) struct LocatedPtx {
    text: Blob,
    /// Where each kernel is in `text`, by its symbol.
    kernels: SortedMap<String, Range<usize>>,
    /// The line maps before and after each edit that has only moved lines since `text` was made.
    moves: Vec<(LineMap, LineMap)>,
}

impl_binary!(LocatedPtx { text, kernels, moves });

impl LocatedPtx {
    /// `facts` were read from `text`, and give up their spans.
    pub(crate) fn new(text: String, facts: &mut ptx::Module) -> Self {
        Self { text: text.into(), kernels: std::mem::take(&mut facts.spans), moves: Vec::new() }
    }

    pub(crate) fn text(&self) -> &[u8] {
        &self.text
    }

    pub(crate) fn has(&self, kernel: &str) -> bool {
        self.kernels.contains_key(kernel)
    }

    /// The text without the other kernels, which would take ptxas longer to parse than these to compile.
    pub(crate) fn with_only(&self, is_kept: &dyn Fn(&str) -> bool) -> Vec<u8> {
        let mut cuts = Vec::new();
        for (symbol, span) in &self.kernels {
            if !is_kept(symbol) {
                cuts.push(span);
            }
        }
        sorted::sort_by_key(&mut cuts, |cut| cut.start);
        let mut kept = Vec::new();
        let mut start = 0;
        for cut in cuts {
            kept.extend_from_slice(self.text.get(start..cut.start).unwrap_or_default());
            start = cut.end;
        }
        kept.extend_from_slice(self.text.get(start..).unwrap_or_default());
        kept
    }

    pub(crate) fn note_move(&mut self, MovedLines { then, now, .. }: MovedLines<'_>) {
        if then != now {
            self.moves.push((then.clone(), now.clone()));
        }
    }

    /// Moves a line that the text names to where it is now.
    pub(crate) fn update(&self, location: &mut Location, workspace: &Workspace) {
        for (then, now) in &self.moves {
            MovedLines { then, now, workspace }.update(location);
        }
    }
}

/// `ptx` with the path in each `.file` directive replaced. Quotes are rare, and quick to find.
pub(crate) fn with_files(ptx: &str, replacement: &dyn Fn(&str) -> String) -> String {
    let mut result = String::with_capacity(ptx.len());
    let mut is_path = false;
    for piece in ptx.split_inclusive('"') {
        if is_path && let Some(path) = piece.strip_suffix('"') {
            result.push_str(&replacement(path));
            result.push('"');
        } else {
            result.push_str(piece);
        }
        let last_line = piece.rsplit_once('\n').map_or("", |(_, line)| line);
        is_path = last_line.trim_start().starts_with(".file");
    }
    result
}
