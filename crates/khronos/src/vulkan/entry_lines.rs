//! Finds the line of each of a shader's entry points in its source, because SPIR-V without debug
//! information has none. The lines are only for messages: no figure comes from source text.

use std::path::PathBuf;

use kernelsmith_context::{Workspace, files};
use kernelsmith_inspect::c_text::Comments;
use kernelsmith_model::{Kernel, Location, Result, SortedMap, limits, text};

/// Looks for each of `kernels` in the `sources`. A kernel whose name a macro generates is not
/// found.
pub fn add<'a>(
    kernels: &mut [Kernel],
    sources: impl Iterator<Item = &'a PathBuf>,
    workspace: &Workspace,
) -> Result<()> {
    let mut missing: SortedMap<_, _> =
        kernels.iter_mut().map(|it| (it.symbol.clone(), it)).collect();
    for source in sources {
        let text =
            code_of(&text::lossy(files::read(&workspace.root.join(source), limits::SOURCE_BYTES)?));
        for FunctionDefinition { name, line } in definitions(&text) {
            let Some(kernel) = missing.remove(name) else { continue };
            kernel.location = Some(Location::new(source.to_string_lossy(), line));
        }
    }
    Ok(())
}

pub struct FunctionDefinition<'a> {
    name: &'a str,
    line: u32,
}

/// Each `name(parameters) {` that has no parentheses among its parameters, and the same with HLSL's
/// `: semantic`.
pub fn definitions(text: &str) -> impl Iterator<Item = FunctionDefinition<'_>> {
    let mut line = 1_u32;
    let mut before = "";
    text.split('(').filter_map(move |piece| {
        let head = std::mem::replace(&mut before, piece);
        line = line.saturating_add(head.matches('\n').count().try_into().ok()?);
        let name = last_word(head);
        let (_, rest) = piece.split_once(')').unwrap_or_default();
        rest.trim_start().starts_with(['{', ':']).then_some(FunctionDefinition { name, line })
    })
}

fn last_word(text: &str) -> &str {
    text.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// The text without comments and directives. Line numbers are preserved.
fn code_of(text: &str) -> String {
    let mut comments = Comments::default();
    text.lines()
        .map(|line| comments.strip(line))
        .map(|code| if code.trim_start().starts_with('#') { "\n".to_owned() } else { code + "\n" })
        .collect()
}
