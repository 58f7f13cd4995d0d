//! What the generated docs take from the source: its doc comments, its places and its launch bounds.

use std::fmt::Write;
use std::path::Path;

use kernelsmith_model::{Kernel, Location, base_name};

use super::names::quoted;
use super::source_index::SourceIndex;

#[derive(Default)]
pub(super) struct Notes {
    /// The source's doc comment, as Markdown.
    comment: String,
    /// Sentences, each after a space.
    facts: String,
}

impl Notes {
    /// For a function, a variable or a type with this name in C++.
    pub(super) fn of(name: &str, source: &SourceIndex) -> Self {
        Self::at(name, None, source)
    }

    /// `built` has the kernel for each target.
    pub(super) fn of_kernel(name: &str, built: &[&Kernel], source: &SourceIndex) -> Self {
        let mut notes =
            Self::at(name, built.first().and_then(|kernel| kernel.location.as_ref()), source);
        let mut bounds = Vec::new();
        for kernel in built {
            let Some(bound) = kernel.launch_bounds else { continue };
            let mut text = format!("at most {} threads per block", bound.max_threads);
            if let Some(blocks) = bound.min_blocks {
                write!(text, ", and at least {blocks} blocks per multiprocessor").ok();
            }
            if !bounds.contains(&text) {
                bounds.push(text);
            }
        }
        if !bounds.is_empty() {
            write!(notes.facts, " Its launch bounds are {}.", bounds.join("; or by target ")).ok();
        }
        if built.iter().any(|kernel| kernel.is_cooperative) {
            notes.facts.push_str(" It synchronises its grid, so its launch is cooperative.");
        }
        notes
    }

    fn at(name: &str, location: Option<&Location>, source: &SourceIndex) -> Self {
        let bare = base_name(name).rsplit("::").next().unwrap_or(name);
        let found = source.find(bare, location);
        let mut notes = Self {
            comment: found.map_or_else(String::new, |(_, doc)| as_markdown(doc)),
            ..Self::default()
        };
        if let Some(Location { file, line }) = location.or(found.map(|(place, _)| place)) {
            // Docs are published, and a path outside the crate is this machine's.
            let is_outside = Path::new(file).is_absolute();
            let file = if is_outside { file.rsplit('/').next().unwrap_or(file) } else { file };
            write!(notes.facts, " It is defined at {}.", quoted(&format!("{file}:{line}"))).ok();
        }
        notes
    }

    /// A whole doc, in which `summary` says what the generated item is.
    pub(super) fn doc(&self, summary: &str) -> String {
        format!("{}\n\n{summary}{}", self.comment, self.facts).trim_start().to_owned()
    }
}

/// `comment` in a form that rustdoc takes for no link, no HTML and no test.
fn as_markdown(comment: &str) -> String {
    let mut markdown = String::new();
    let mut in_block = false;
    for line in comment.trim().lines() {
        let line = line.trim_start_matches("@brief").trim_start_matches("\\brief");
        if line.starts_with("```") || matches!(line, "@code" | "@endcode" | "\\code" | "\\endcode")
        {
            in_block = !in_block;
            markdown.push_str(if in_block { "```text\n" } else { "```\n" });
            continue;
        }
        let has_whole_spans = line.matches('`').count() % 2 == 0 && !line.contains("``");
        let mut in_span = false;
        // An indented line would be a block of Rust.
        for character in line.split_whitespace().collect::<Vec<_>>().join(" ").chars() {
            match character {
                // rustc refuses those that change the direction of text.
                '\0'..='\u{1f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => continue,
                _ if in_block => {}
                '`' if has_whole_spans => in_span = !in_span,
                '`' | '~' | '[' | ']' | '<' | '>' | '*' | '\\' if !in_span => markdown.push('\\'),
                _ => {}
            }
            markdown.push(character);
        }
        markdown.push('\n');
    }
    if in_block {
        markdown.push_str("```");
    }
    markdown.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_stays_text() {
        let comment =
            "@brief Sets y[i] to `x[i]`<b>\u{202e}.\n\n-      panic!()\n- ```\n```rust\npanic!()";
        assert_eq!(
            as_markdown(comment),
            "Sets y\\[i\\] to `x[i]`\\<b\\>.\n\n- panic!()\n- \\`\\`\\`\n```text\npanic!()\n```"
        );
    }
}
