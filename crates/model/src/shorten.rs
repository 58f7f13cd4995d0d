//! Shortens the names of template instances, which can have thousands of characters, to fit a line.

use std::borrow::Cow;

use crate::short_name;

/// A name of up to this many characters is shown whole.
const LONGEST: usize = 80;
/// The hex digits of the hash that tells shortened names apart.
const DIGITS: usize = 8;

/// A demangled name or a symbol as messages and tables show it.
///
/// A long name loses its innermost template arguments, and ends in a hash of all of them:
/// `cutlass::Kernel<Gemm<MmaMultistage<…>, Epilogue<…>, false>>#5d0c1e77`.
pub fn shorten(name: &str) -> Cow<'_, str> {
    let function = short_name(name);
    if name.len() <= LONGEST {
        name.into()
    } else if function.len() > LONGEST
        && (function.contains(['<', '(']) || function.starts_with("_Z"))
    {
        with_hash(&outline(&without_parameters(function)), function).into()
    } else if function.len() < name.len() {
        with_hash(&format!("{function}(…)"), name).into()
    } else {
        name.into()
    }
}

/// `text` with each long template name or mangled symbol in it shortened.
pub fn shorten_names_in(text: &str) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_:".contains(c);
    let mut shortened = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(is_in_name) {
        let (before, from_name) = rest.split_at(start);
        let mut end = 0;
        // `outer<…>::inner<…>` is one name.
        loop {
            end += from_name[end..].find(|c| !is_in_name(c)).unwrap_or(from_name.len() - end);
            let Some(length) = arguments_length(&from_name[end..]) else { break };
            end += length;
        }
        shortened.push_str(before);
        shortened.push_str(&shorten(&from_name[..end]));
        rest = &from_name[end..];
    }
    shortened + rest
}

/// The length of the `<…>` that `text` starts with, if it does.
fn arguments_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let last = text.strip_prefix('<')?.bytes().position(|byte| {
        depth += i32::from(byte == b'<') - i32::from(byte == b'>');
        depth < 0
    });
    last.map(|at| at + 2)
}

fn with_hash(shown: &str, whole: &str) -> String {
    format!("{shown}#{}", &blake3::hash(whole.as_bytes()).to_hex()[..DIGITS])
}

/// `f(…)::A` for a class that is local to a function, as a lambda kernel's name often is.
fn without_parameters(name: &str) -> String {
    let mut kept = String::new();
    let mut depth = 0_usize;
    for (at, character) in name.char_indices() {
        if depth > 0 {
            depth = depth + usize::from(character == '(') - usize::from(character == ')');
        } else if character == '('
            && !name[at..].starts_with("()")
            // A cast and `(anonymous namespace)` follow no name.
            && kept.ends_with(|c: char| c.is_alphanumeric() || "_>)".contains(c))
        {
            kept.push_str("(…)");
            depth = 1;
        } else {
            kept.push(character);
        }
    }
    kept
}

/// As many levels of template arguments as fit, or else the start of the first level and the
/// last part of the name.
fn outline(name: &str) -> String {
    let room = LONGEST - DIGITS - 1;
    for levels in [4, 3, 2, 1] {
        let outline = up_to(levels, name);
        if outline.chars().count() <= room {
            return outline;
        }
    }
    let ending = match name.rfind("::") {
        _ if name.ends_with('>') => ">",
        Some(at) if name.len() - at < room / 2 => &name[at..],
        _ => "",
    };
    let start: String = up_to(1, name).chars().take(room - 1 - ending.len().max(1)).collect();
    format!("{start}…{ending}")
}

/// `name` with `…` for the arguments below `levels`, and with no namespaces in the other arguments.
fn up_to(levels: usize, name: &str) -> String {
    let mut kept = String::new();
    let mut depth = 0_usize;
    for character in name.chars() {
        depth -= usize::from(character == '>' && depth > 0);
        if depth <= levels {
            kept.push(character);
            if character == '<' && depth == levels {
                kept.push('…');
            }
        }
        if depth > 0
            && let Some(qualified) = kept.strip_suffix("::")
            && !qualified.ends_with(['>', ')', '}'])
        {
            let before_namespace =
                qualified.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
            kept.truncate(before_namespace.len());
        }
        depth += usize::from(character == '<');
    }
    kept.replace(" >", ">")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gemm(layout: &str) -> String {
        let tile =
            format!("lib::Iterator<lib::Shape<128, 64>, lib::half_t, lib::layout::{layout}>");
        format!("lib::Kernel<lib::gemm::Gemm<lib::Mma<{tile}, {tile}, {tile} >, false> >")
    }

    #[test]
    fn a_long_name_keeps_its_outline_fits_a_line_and_differs_from_its_siblings() {
        let [rows, columns] = ["RowMajor", "ColumnMajor"].map(|it| shorten(&gemm(it)).into_owned());
        assert!(rows.starts_with("lib::Kernel<Gemm<Mma<Iterator<…>, Iterator<…>, "), "{rows}");
        assert_ne!(rows, columns);
        for name in [
            format!("k<{}>", "true, ".repeat(99)),
            format!("_Z{}", "x".repeat(999)),
            format!("k({})", "float const*, ".repeat(9)),
            format!("é<{}", "<é>>".repeat(99)),
        ] {
            assert!(shorten(&name).chars().count() <= LONGEST, "{}", shorten(&name));
        }
    }

    #[test]
    fn a_message_has_the_same_short_name_as_a_table_and_keeps_its_other_text() {
        let name = gemm("RowMajor");
        let path = "folder/".repeat(30);
        let message = |name: &str| format!("`{name}` in {path}: a < b, c<d, k<int>(\"{name}\") é");
        assert_eq!(shorten_names_in(&message(&name)), message(&shorten(&name)));
        assert_eq!(shorten(&format!("{name}(int)")), shorten(&name));
    }

    #[test]
    fn a_kernel_that_is_named_inside_a_function_keeps_its_own_name() {
        let f = "f(lib::queue&, float*, lib::buffer<float, 1, lib::aligned_allocator<float>, void, void>&)";
        let long = "n".repeat(99);
        for (name, expected) in [
            (format!("{f}::A"), "f(…)::A".to_owned()),
            (format!("lib::wrapper<{f}::C>"), "lib::wrapper<f(…)::C>".to_owned()),
            (
                format!("{f}::{{lambda(lib::handler&)#1}}::operator()(lib::handler&) const::B"),
                "f(…)::{lambda(…)#1}::operator()(…) const::B".to_owned(),
            ),
            (format!("{long}(int)::A"), format!("{}…::A", &long[..67])),
        ] {
            assert_eq!(shorten(&name), with_hash(&expected, &name));
        }
    }
}
