//! Splits command lines, and follows their response files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kernelsmith::report::ErrorCode;
use kernelsmith_context::files;
use kernelsmith_model::limits;
use kernelsmith_model::text::without_bom;

/// Far more than any build writes. It ends a circle too.
const MOST_RESPONSE_FILES: usize = 64;

/// The words of a command, as this system's shell would pass them.
pub(super) fn split(command: &str) -> Result<Vec<String>> {
    if cfg!(windows) {
        return Ok(split_for_windows(command));
    }
    shlex::split(&command.replace("\r\n", "\n")).context("a quote is not closed")
}

/// A backslash is itself, unless it stands before a quote.
fn split_for_windows(command: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut is_quoted = false;
    let mut backslashes = 0;
    for character in command.chars() {
        if character.is_whitespace() && !is_quoted {
            words.extend(word.take());
        } else if character == '"' {
            let word = word.get_or_insert_default();
            word.truncate(word.len() - usize::div_ceil(backslashes, 2));
            if backslashes % 2 == 1 {
                word.push('"');
            } else {
                is_quoted = !is_quoted;
            }
        } else {
            word.get_or_insert_default().push(character);
        }
        backslashes = if character == '\\' { backslashes + 1 } else { 0 };
    }
    words.extend(word);
    words
}

/// `arguments`, with the words of each response file in place of its name. Those are in `folder`.
pub(super) fn with_response_files(arguments: &[String], folder: &Path) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    let mut files_read = 0;
    // The next word is the last.
    let mut rest: Vec<_> = arguments.iter().rev().cloned().collect();
    while let Some(word) = rest.pop() {
        let (name, attached) = word.split_once('=').map_or((&*word, None), |(a, b)| (a, Some(b)));
        let files = if matches!(name, "--options-file" | "-optf") {
            let list = attached.map(str::to_owned).or_else(|| rest.pop()).unwrap_or_default();
            list.split(',').map(str::to_owned).collect()
        } else if let Some(file) = word.strip_prefix('@') {
            vec![file.to_owned()]
        } else {
            expanded.push(word);
            continue;
        };
        for file in files.iter().rev() {
            files_read += 1;
            ensure!(files_read <= MOST_RESPONSE_FILES, "its response files include each other");
            let text =
                files::read_utf8(&folder.join(file), limits::SETTINGS_BYTES, ErrorCode::BadSource)?;
            rest.extend(split(without_bom(&text))?.into_iter().rev());
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_for_windows_keeps_the_backslashes_of_its_paths() {
        let words = split_for_windows(r#"C:\nvcc.exe  -I"C:\a b\\" -DS="\"a b\"" "" x"#);
        assert_eq!(words, [r"C:\nvcc.exe", r"-IC:\a b\", r#"-DS="a b""#, "", "x"]);
    }

    #[test]
    fn response_files_are_read_in_place_and_a_circle_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("a", "\u{feff}-I\"x y\"\r\n@b\r\n"), ("b", "-Db"), ("c", "-optf=c")] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let expand = |command| with_response_files(&split(command).unwrap(), folder.path());
        assert_eq!(
            expand("-g --options-file a,b -c").unwrap(),
            ["-g", "-Ix y", "-Db", "-Db", "-c"]
        );
        assert!(expand("@c").unwrap_err().to_string().contains("include each other"));
    }
}
