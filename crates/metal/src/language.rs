//! The version of the language that a source gets, and the one that it asks for.

use kernelsmith_model::{ApplePlatform, MetalVersion};

const VERSION: &str = "__METAL_VERSION__";
/// Apple's headers define this from Metal 3.1 on.
const HAVE_BFLOAT: &str = "__HAVE_BFLOAT__";
const FIRST_WITH_BFLOAT: u32 = 310;

/// Before 3.0, macOS and iOS each had a language of their own.
pub(crate) fn flag(version: MetalVersion, platform: ApplePlatform) -> String {
    match platform {
        _ if version >= MetalVersion::V3_0 => format!("-std=metal{version}"),
        ApplePlatform::MacOs => format!("-std=macos-metal{version}"),
        _ => format!("-std=ios-metal{version}"),
    }
}

/// The version that the last `-std` among the user's `flags` chooses.
pub(crate) fn chosen(flags: &[String]) -> Option<MetalVersion> {
    let standard = flags.iter().rfind(|flag| flag.starts_with("-std="))?;
    standard.split_once("metal")?.1.parse().ok()
}

/// What to tell the user if `source` has code for the version `asked`, and that is later than the
/// one in `macros`, which the compiler has listed.
pub(crate) fn notice(source: &str, macros: &str, asked: u32) -> Option<String> {
    let (_, definition) = macros.split_once(&format!("#define {VERSION}"))?;
    let given = number(definition)?;
    if asked <= given {
        return None;
    }
    let given = dotted(given);
    let asked = dotted(asked);
    Some(format!(
        "{source} has code for Metal {asked}, which is left out, since its deployment target gives it \
         Metal {given}; set `language_version` under [metal] to \"{asked}\", or to \"{given}\" to keep this"
    ))
}

/// `3.1` for 310.
fn dotted(version: u32) -> String {
    format!("{}.{}", version / 100, version % 100 / 10)
}

/// The latest version that a conditional of `text` tests for, as the macro gives it.
pub(crate) fn asked_for(text: &str) -> Option<u32> {
    let mut latest = None;
    for line in text.lines() {
        let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
        if !directive.starts_with("if") && !directive.starts_with("elif") {
            continue;
        }
        if line.contains(HAVE_BFLOAT) {
            latest = latest.max(Some(FIRST_WITH_BFLOAT));
        }
        let mut rest = line;
        while let Some((_, comparison)) = rest.split_once(VERSION) {
            latest = latest.max(threshold(comparison.trim_start()));
            rest = comparison;
        }
    }
    latest
}

/// The first version for which a comparison such as `> 300` has another result.
fn threshold(comparison: &str) -> Option<u32> {
    match comparison.as_bytes() {
        [b'>' | b'=', b'=', ..] => number(&comparison[2..]),
        [b'<', b'=', ..] => number(&comparison[2..])?.checked_add(10),
        [b'>', ..] => number(&comparison[1..])?.checked_add(10),
        [b'<', ..] => number(&comparison[1..]),
        _ => None,
    }
}

/// The number that `text` starts with.
fn number(text: &str) -> Option<u32> {
    let text = text.trim_start();
    let length = text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len());
    text[..length].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_conditionals_ask_for_a_version() {
        for (text, asked) in [
            ("#if __METAL_VERSION__ >= 220\n  # elif (__METAL_VERSION__>=320)", Some(320)),
            ("#if __METAL_VERSION__ > 300", Some(310)),
            ("#if __METAL_VERSION__ < 300", Some(300)),
            ("#if defined(__HAVE_BFLOAT__)", Some(310)),
            ("// __METAL_VERSION__ >= 400\n#ifdef __METAL_VERSION__", None),
        ] {
            assert_eq!(asked_for(text), asked, "{text}");
        }
    }
}
