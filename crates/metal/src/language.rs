//! The version of the language that a source gets, and the one that it asks for.

use kernelsmith_model::{ApplePlatform, MetalVersion};

const VERSION: &str = "__METAL_VERSION__";
/// Apple's headers define this from Metal 3.1 on.
const HAVE_BFLOAT: (&str, u32) = ("__HAVE_BFLOAT__", 310);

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

/// What to tell the user if the `texts` of `source` have code for a later version than the one in
/// `macros`, which the compiler has listed.
pub(crate) fn notice(
    source: &str,
    macros: &str,
    texts: impl Iterator<Item = String>,
) -> Option<String> {
    let given = number(macros.split_once(&format!("#define {VERSION}"))?.1)?;
    let asked = texts.filter_map(|text| asked_for(&text)).max().filter(|asked| *asked > given)?;
    let [given, asked] = [given, asked].map(|it| format!("{}.{}", it / 100, it % 100 / 10));
    Some(format!(
        "{source} has code for Metal {asked}, which is left out, since its deployment target gives it \
         Metal {given}; set `language_version` under [metal] to \"{asked}\", or to \"{given}\" to keep this"
    ))
}

/// The latest version that a conditional of `text` tests for.
fn asked_for(text: &str) -> Option<u32> {
    let is_conditional = |line: &&str| {
        let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
        directive.starts_with("if") || directive.starts_with("elif")
    };
    let versions = text.lines().filter(is_conditional).flat_map(|line| {
        let compared = line.split(VERSION).skip(1).filter_map(|rest| match rest.trim_start() {
            rest if rest.starts_with(">=") || rest.starts_with("==") => number(&rest[2..]),
            rest if rest.starts_with("<=") => number(&rest[2..])?.checked_add(10),
            rest if rest.starts_with('>') => number(&rest[1..])?.checked_add(10),
            rest => number(rest.strip_prefix('<')?),
        });
        compared.chain(line.contains(HAVE_BFLOAT.0).then_some(HAVE_BFLOAT.1))
    });
    versions.max()
}

fn number(text: &str) -> Option<u32> {
    text.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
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
