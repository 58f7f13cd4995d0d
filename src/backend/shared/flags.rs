//! Reading the flags that users give to C-like compilers.

use crate::error::{Error, Result};
use crate::model::ErrorCode;

/// The values of an option with these spellings, written `-I x`, `-Ix` or `--include-path=x`.
pub(crate) fn values<'a>(flags: &'a [String], spellings: &[&str]) -> Vec<&'a str> {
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
pub(crate) fn without(flags: &[String], spellings: &[&str]) -> Vec<String> {
    let has_number = |flag: &str| {
        spellings.contains(&flag.trim_end_matches(|c: char| c.is_ascii_digit() || c == '='))
    };
    let follows = |at: usize| flags[..at].last().is_some_and(|last| spellings.contains(&&**last));
    let kept = flags.iter().enumerate().filter(|(at, flag)| !has_number(flag) && !follows(*at));
    kept.map(|(_, flag)| flag.clone()).collect()
}

/// The first flag that is one of `spellings`, alone or with `=` and a value.
pub(crate) fn find<'a>(flags: &'a [String], spellings: &[&str]) -> Option<&'a str> {
    flags
        .iter()
        .map(String::as_str)
        .find(|flag| spellings.contains(&flag.split('=').next().unwrap_or(flag)))
}

/// The folders that `flags` add to the include path.
pub(crate) fn include_dirs(flags: &[String]) -> Vec<&str> {
    values(
        flags,
        &["-I", "--include-path", "-isystem", "--system-include", "-iquote", "-idirafter"],
    )
}

/// Refuses flags that conflict with ours, rather than drop them or let them win silently.
pub(crate) fn refuse(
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
        (phases, "leave it out: kernelsmith chooses the phases and names the files"),
    ];
    Error::all(refusals.into_iter().filter_map(|(spellings, help)| {
        let title =
            format!("`{}` cannot be among the flags for {compiler}", find(&own, spellings)?);
        Some(Error::new(ErrorCode::InvalidConfig, title).help(help))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_value_is_read() {
        let flags =
            ["-I", "a", "-Ib", "--include-path=c", "-isystem", "d", "-O3"].map(String::from);
        assert_eq!(include_dirs(&flags), ["a", "b", "c", "d"]);
    }
}
