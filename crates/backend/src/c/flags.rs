//! Reading the flags that users give to C-like compilers.

use std::path::Path;

use kernelsmith_context::files;
use kernelsmith_model::{Error, ErrorCode, Result, limits, text};

/// The values of an option with these spellings, written `-I x`, `-Ix` or `--include-path=x`.
pub fn values<'a>(flags: &'a [String], spellings: &[&str]) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let value = if spellings.contains(&flag.as_str()) {
            flags.next().map(String::as_str)
        } else {
            attached_value(flag, spellings)
        };
        if let Some(value) = value {
            values.push(value);
        }
    }
    values
}

/// The value in `-Ix` or `--include-path=x`.
fn attached_value<'a>(flag: &'a str, spellings: &[&str]) -> Option<&'a str> {
    for &spelling in spellings {
        let Some(rest) = flag.strip_prefix(spelling) else { continue };
        if let Some(value) = rest.strip_prefix('=') {
            return Some(value);
        }
        // Only a one-letter option takes its value with nothing between.
        if spelling.len() == 2 {
            return Some(rest);
        }
    }
    None
}

/// `flags` without the option with these spellings and its number: `-t 4`, `-t4` or `--threads=4`.
pub fn without(flags: &[String], spellings: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut follows_option = false;
    for flag in flags {
        let name = flag.trim_end_matches(|c: char| c.is_ascii_digit() || c == '=');
        if !follows_option && !spellings.contains(&name) {
            kept.push(flag.clone());
        }
        follows_option = spellings.contains(&flag.as_str());
    }
    kept
}

/// `flags` without the options with these spellings and their [`values`].
pub fn without_options(flags: &[String], spellings: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        if spellings.contains(&flag.as_str()) {
            flags.next();
        } else if attached_value(flag, spellings).is_none() {
            kept.push(flag.clone());
        }
    }
    kept
}

/// The first flag that is one of `spellings`, alone or with `=` and a value.
pub fn find<'a>(flags: &'a [String], spellings: &[&str]) -> Option<&'a str> {
    for flag in flags {
        let name = &flag[..flag.find('=').unwrap_or(flag.len())];
        if spellings.contains(&name) {
            return Some(flag);
        }
    }
    None
}

const INCLUDE_FLAGS: &[&str] =
    &["-I", "--include-path", "-isystem", "--system-include", "-iquote", "-idirafter"];

/// The folders that `flags` add to the include path.
pub fn include_dirs(flags: &[String]) -> Vec<&str> {
    values(flags, INCLUDE_FLAGS)
}

/// Whether `flags` may make a compiler use other programs, libraries or processor features than it
/// would without them, in a way that their text and the files that they name do not show.
pub fn may_choose_tools(flags: &[String], root: &Path) -> bool {
    let mut harmless = INCLUDE_FLAGS.to_vec();
    harmless.push("-D");
    for flag in &without_options(flags, &harmless) {
        for piece in flag.trim_start_matches("-B").split(['=', ',']) {
            let is_choice = matches!(piece, "-ccbin" | "--compiler-bindir" | "native");
            if is_choice || (!piece.is_empty() && root.join(piece).is_dir()) {
                return true;
            }
        }
    }
    false
}

/// Refuses flags that conflict with ours, rather than drop them or let them win silently.
pub fn refuse(
    user_flags: &[String],
    compiler: &str,
    targets: &[&str],
    phases: &[&str],
) -> Result<()> {
    let own = without_forwarded(user_flags);
    let refusal = |flag: &str| {
        Error::new(
            ErrorCode::InvalidConfig,
            format!("`{flag}` cannot be among the flags for {compiler}"),
        )
    };
    let mut errors = Vec::new();
    if let Some(flag) = find(&own, targets) {
        errors.push(refusal(flag).help("list the architectures in `targets`"));
    }
    if let Some(flag) = find(&own, phases) {
        let help = "leave it out: kernelsmith chooses the phases and names the files, and \
                    KERNELSMITH_DUMP_DIR keeps them";
        errors.push(refusal(flag).help(help));
    }
    Error::all(errors)
}

/// The argument after `-Xptxas` and similar flags is for another tool.
fn without_forwarded(flags: &[String]) -> Vec<String> {
    let mut own = Vec::new();
    let mut is_forwarded = false;
    for flag in flags {
        if !is_forwarded {
            own.push(flag.clone());
        }
        is_forwarded =
            !flag.contains('=') && (flag.starts_with("-X") || flag.ends_with("-options"));
    }
    own
}

/// The words of a variable or a response file, still with their quotes. Only double quotes group, as
/// for nvcc.
pub fn raw_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut is_quoted = false;
    let mut is_escaped = false;
    for character in text.chars() {
        is_quoted ^= character == '"' && !is_escaped;
        if !character.is_whitespace() || is_quoted || is_escaped {
            word.push(character);
        } else if !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    if !word.is_empty() {
        words.push(word);
    }
    words
}

/// The flags in `text`, for looking at. The compiler is given the text itself, so a backslash in a
/// Windows path or a stray quote is never lost or changed on the way.
pub fn split(text: &str) -> Vec<String> {
    let mut flags = Vec::new();
    for word in &raw_words(text) {
        flags.push(word.replace('"', "").trim_matches('\'').to_owned());
    }
    flags
}

/// `flags`, with the contents of each response file after the flag that names it.
pub fn with_response_files(flags: &[String], root: &Path) -> Vec<String> {
    let mut all = Vec::new();
    expand(flags, root, &mut Vec::new(), &mut all);
    all
}

/// Adds `flags` to `all`, with the contents of the response files that are not yet `seen`.
fn expand(flags: &[String], root: &Path, seen: &mut Vec<String>, all: &mut Vec<String>) {
    for (at, flag) in flags.iter().enumerate() {
        all.push(flag.clone());
        for file in response_files(flags, at) {
            if seen.iter().any(|other| other == file) {
                continue;
            }
            seen.push(file.to_owned());
            let bytes = files::read(&root.join(file), limits::SETTINGS_BYTES).unwrap_or_default();
            expand(&split(&text::lossy(bytes)), root, seen, all);
        }
    }
}

/// The response files that the flag at `at` names, alone or as the value of the flag before it.
fn response_files(flags: &[String], at: usize) -> Vec<&str> {
    let mut files = Vec::new();
    for list in values(&flags[at.saturating_sub(1)..=at], &["--options-file", "-optf", "--config"])
    {
        for file in list.split(',') {
            files.push(file);
        }
    }
    for piece in flags[at].split(['=', ',']) {
        if let Some(file) = piece.strip_prefix('@') {
            files.push(file);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_keeps_its_backslashes_and_a_stray_quote_loses_no_flag() {
        assert_eq!(split(r#" -IC:\sdk  -I"a b" -DA="x -O3"#), [r"-IC:\sdk", "-Ia b", "-DA=x -O3"]);
    }

    #[test]
    fn response_files_are_followed_through_each_other_and_a_circle_ends() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("a"), "-Ia\r\n-Xcompiler @b").unwrap();
        std::fs::write(root.path().join("b"), "-Ib -optf=a").unwrap();
        let flags = with_response_files(&split("--options-file a -Ic"), root.path());
        assert_eq!(include_dirs(&flags), ["a", "b", "c"]);
    }

    #[test]
    fn every_way_to_write_a_value_is_read() {
        let flags =
            ["-I", "a", "-Ib", "--include-path=c", "-isystem", "d", "-O3"].map(String::from);
        assert_eq!(include_dirs(&flags), ["a", "b", "c", "d"]);
    }
}
