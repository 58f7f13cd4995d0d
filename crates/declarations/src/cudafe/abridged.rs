//! The little of a `.gpu` file that caches keep. The whole text of a CUTLASS source is 100 MB.

use std::collections::HashSet;

use kernelsmith_model::text::occurrences;

/// The first line of what [`abridge`] makes. Caches keep that text, so a change needs a new number.
pub const ABRIDGED: &str = "# kernels' headers 3\n";
/// Starts a line of an abridged text that names a variable.
const VARIABLE: &str = "# variable ";
/// Starts the line of an abridged text that counts the statements of the whole.
const STATEMENTS: &str = "# statements ";

/// Only the headers of the kernels' definitions, from which [`read`](super::read) gets their symbols
/// and the names of their parameters, and no types; the [`variables`]; and the number of
/// [`statements`].
pub fn abridge(text: &str) -> String {
    if text.starts_with(ABRIDGED) {
        return text.to_owned();
    }
    let mut abridged = format!("{ABRIDGED}{STATEMENTS}{}\n", text.matches(';').count());
    for at in occurrences(text.as_bytes(), b"__global__ ") {
        if let Some(header) = kernel_header(text, at) {
            abridged.push_str(header);
            abridged.push('\n');
        }
    }
    for at in occurrences(text.as_bytes(), b"__var_used__ ") {
        if let Some(name) = variable_name(text, at) {
            abridged.push_str(VARIABLE);
            abridged.push_str(name);
            abridged.push('\n');
        }
    }
    abridged
}

/// From the `__global__` at `at` to the `{` of the kernel's body, if it is a definition.
fn kernel_header(text: &str, at: usize) -> Option<&str> {
    let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let end = at + text[at..].find(['{', ';'])?;
    let is_definition = may_declare(&text[line_start..]) && text[end..].starts_with('{');
    if is_definition { Some(&text[at..=end]) } else { None }
}

/// The name of the variable whose `__var_used__` is at `at`.
fn variable_name(text: &str, at: usize) -> Option<&str> {
    if text[..at].ends_with("__global__ ") {
        return None;
    }
    let end = at + text[at..].find([';', '=', '[', '\n'])?;
    let mut name = None;
    for word in text[at..end].split([' ', '*', '(', ')']) {
        match word {
            "__attribute__" => break,
            "" => {}
            _ => name = Some(word),
        }
    }
    name
}

/// The symbols of the variables in an abridged text, in the order that PTX has them.
pub fn variables(abridged: &str) -> Vec<String> {
    let mut symbols = Vec::new();
    let mut seen = HashSet::new();
    for line in abridged.lines() {
        if let Some(symbol) = line.strip_prefix(VARIABLE)
            && seen.insert(symbol.to_owned())
        {
            symbols.push(symbol.to_owned());
        }
    }
    symbols
}

/// How many statements and declarations the device code had, before it was abridged.
pub fn statements(abridged: &str) -> Option<u64> {
    for line in abridged.lines() {
        if let Some(count) = line.strip_prefix(STATEMENTS) {
            return count.parse().ok();
        }
    }
    None
}

/// Most lines are statements. What is declared has an attribute or a storage class in front.
pub(super) fn may_declare(line: &str) -> bool {
    matches!(line.as_bytes(), [b'_' | b's' | b'e' | b' ', ..])
}
