//! Finds the line of each of a shader's entry points in its source, because SPIR-V without debug
//! information has none. The lines are only for messages: no figure comes from source text.

use std::path::PathBuf;

use kernelsmith_context::{Workspace, files};
use kernelsmith_inspect::c_text::Comments;
use kernelsmith_model::{Kernel, Location, Result, SortedMap, limits, text};

/// Looks for each of `kernels` in the `sources`. A kernel whose name a macro generates is not
/// found.
pub(super) fn add(
    kernels: &mut [Kernel],
    sources: &[PathBuf],
    workspace: &Workspace,
) -> Result<()> {
    // A compiler gives a module one entry point, or a few.
    let mut missing = SortedMap::new();
    for kernel in kernels {
        missing.insert(kernel.symbol.clone(), kernel);
    }
    for source in sources {
        let bytes = files::read(&workspace.root.join(source), limits::SOURCE_BYTES)?;
        let code = code_of(&text::lossy(bytes));
        for FunctionDefinition { name, line } in definitions(&code) {
            if let Some(kernel) = missing.remove(name) {
                kernel.location = Some(Location::new(source.to_string_lossy(), line));
            }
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
pub fn definitions(text: &str) -> Vec<FunctionDefinition<'_>> {
    let mut definitions = Vec::new();
    let mut line = 1_u32;
    let mut before = "";
    for after in text.split('(') {
        let line_ends = u32::try_from(before.matches('\n').count()).unwrap_or(u32::MAX);
        line = line.saturating_add(line_ends);
        if let Some((_parameters, rest)) = after.split_once(')')
            && let [b'{' | b':', ..] = rest.trim_start().as_bytes()
        {
            definitions.push(FunctionDefinition { name: last_word(before), line });
        }
        before = after;
    }
    definitions
}

fn last_word(text: &str) -> &str {
    text.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// The text without comments and directives. Line numbers are preserved.
fn code_of(text: &str) -> String {
    let mut comments = Comments::default();
    let mut code = String::new();
    for line in text.lines() {
        let line = comments.strip(line);
        if !line.trim_start().starts_with('#') {
            code.push_str(&line);
        }
        code.push('\n');
    }
    code
}
