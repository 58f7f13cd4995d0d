//! What sccache itself prints.

/// How the lines start that sccache adds to a compiler's output.
pub(crate) const OWN_LINE: &str = "sccache: ";

/// The line of `output` that best says what went wrong, or `otherwise` if it has no text.
pub(crate) fn complaint(output: &str, otherwise: &str) -> String {
    let mut first_line = None;
    for line in output.lines() {
        if let Some(own) = line.strip_prefix(OWN_LINE) {
            return own.trim().to_owned();
        }
        if first_line.is_none() && !line.trim().is_empty() {
            first_line = Some(line.trim());
        }
    }
    first_line.unwrap_or(otherwise).to_owned()
}
