//! Reading the flags that users give to C-like compilers.

use std::path::Path;

use kernelsmith_context::files;
use kernelsmith_model::{Error, ErrorCode, Result, limits, text};

/// The values of an option with these spellings, written `-I x`, `-Ix` or `--include-path=x`.
pub fn values<'a>(flags: &'a [String], spellings: &[&str]) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut flags = flags.iter().map(String::as_str);
    while let Some(flag) = flags.next() {
        let attached = |spelling: &&str| {
            let rest = flag.strip_prefix(spelling)?;
            // Only a one-letter option takes its value with nothing between.
            rest.strip_prefix('=').or((spelling.len() == 2).then_some(rest))
        };
        values.extend(if spellings.contains(&flag) {
            flags.next()
        } else {
            spellings.iter().find_map(attached)
        });
    }
    values
}

/// `flags` without the option with these spellings and its number: `-t 4`, `-t4` or `--threads=4`.
pub fn without(flags: &[String], spellings: &[&str]) -> Vec<String> {
    let has_number = |flag: &str| {
        spellings.contains(&flag.trim_end_matches(|c: char| c.is_ascii_digit() || c == '='))
    };
    let follows = |at: usize| flags[..at].last().is_some_and(|last| spellings.contains(&&**last));
    let kept = flags.iter().enumerate().filter(|(at, flag)| !has_number(flag) && !follows(*at));
    kept.map(|(_, flag)| flag.clone()).collect()
}

/// `flags` without the options with these spellings and their [`values`].
pub fn without_options(flags: &[String], spellings: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        if spellings.contains(&flag.as_str()) {
            flags.next();
        } else if values(std::slice::from_ref(flag), spellings).is_empty() {
            kept.push(flag.clone());
        }
    }
    kept
}

/// The first flag that is one of `spellings`, alone or with `=` and a value.
pub fn find<'a>(flags: &'a [String], spellings: &[&str]) -> Option<&'a str> {
    flags
        .iter()
        .map(String::as_str)
        .find(|flag| spellings.contains(&flag.split('=').next().unwrap_or(flag)))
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
    let others = without_options(flags, &[INCLUDE_FLAGS, &["-D"]].concat());
    others.iter().any(|flag| {
        let mut pieces = flag.trim_start_matches("-B").split(['=', ',']);
        pieces.any(|piece| {
            matches!(piece, "-ccbin" | "--compiler-bindir" | "native")
                || (!piece.is_empty() && root.join(piece).is_dir())
        })
    })
}

/// Refuses flags that conflict with ours, rather than drop them or let them win silently.
pub fn refuse(
    user_flags: &[String],
    compiler: &str,
    targets: &[&str],
    phases: &[&str],
) -> Result<()> {
    // The argument after `-Xptxas` and similar flags is for another tool.
    let is_forwarding =
        |flag: &str| !flag.contains('=') && (flag.starts_with("-X") || flag.ends_with("-options"));
    let own = user_flags
        .iter()
        .enumerate()
        .filter(|(at, _)| !user_flags[..*at].last().is_some_and(|last| is_forwarding(last)));
    let own: Vec<_> = own.map(|(_, flag)| flag.clone()).collect();
    let refusals = [
        (targets, "list the architectures in `targets`"),
        (
            phases,
            "leave it out: kernelsmith chooses the phases and names the files, and KERNELSMITH_DUMP_DIR keeps them",
        ),
    ];
    Error::all(refusals.into_iter().filter_map(|(spellings, help)| {
        let title =
            format!("`{}` cannot be among the flags for {compiler}", find(&own, spellings)?);
        Some(Error::new(ErrorCode::InvalidConfig, title).help(help))
    }))
}

/// The words of a variable or a response file, still with their quotes. Only double quotes group, as
/// for nvcc.
pub fn raw_words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let ends_word = move |c: char| {
        is_quoted ^= c == '"' && !is_escaped;
        let was_escaped = std::mem::replace(&mut is_escaped, c == '\\');
        is_escaped &= !was_escaped;
        c.is_whitespace() && !is_quoted && !was_escaped
    };
    text.split(ends_word).filter(|word| !word.is_empty())
}

/// The flags in `text`, for looking at. The compiler is given the text itself, so a backslash in a
/// Windows path or a stray quote is never lost or changed on the way.
pub fn split(text: &str) -> Vec<String> {
    raw_words(text).map(|word| word.replace('"', "").trim_matches('\'').to_owned()).collect()
}

/// `flags`, with the contents of each response file after the flag that names it.
pub fn with_response_files(flags: &[String], root: &Path) -> Vec<String> {
    fn expand(flags: &[String], root: &Path, seen: &mut Vec<String>) -> Vec<String> {
        let mut all = Vec::new();
        for (at, flag) in flags.iter().enumerate() {
            all.push(flag.clone());
            let lists =
                values(&flags[at.saturating_sub(1)..=at], &["--options-file", "-optf", "--config"]);
            let with_sign = flag.split(['=', ',']).filter_map(|piece| piece.strip_prefix('@'));
            for file in lists.into_iter().flat_map(|list| list.split(',')).chain(with_sign) {
                if !seen.iter().any(|other| other == file) {
                    seen.push(file.to_owned());
                    let bytes = files::read(&root.join(file), limits::SETTINGS_BYTES);
                    all.extend(expand(&split(&text::lossy(bytes.unwrap_or_default())), root, seen));
                }
            }
        }
        all
    }
    expand(flags, root, &mut Vec::new())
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
