//! The user's names, from those that nvcc's front end gave things when it lowered C++ to C.

use kernelsmith_inspect::demangle::demangle;

use crate::graph::Role;

/// The C++ name of a struct, an enum or a typedef, if it has one.
pub(super) fn of_type(name: &str) -> Option<String> {
    let name = demangle(name);
    if last_part(&name).starts_with("{unnamed") || is_invented(&name) {
        return None;
    }
    Some(name)
}

pub(super) fn of_enumerator(name: &str) -> String {
    last_part(&demangle(name)).to_owned()
}

/// `name` without the namespaces and classes around it.
pub(super) fn last_part(name: &str) -> &str {
    name.rsplit_once("::").map_or(name, |(_, last)| last)
}

pub(super) fn of_parameter(name: &str) -> Option<String> {
    let own = name_of_pack(name).unwrap_or(name);
    if is_invented(own) { None } else { Some(own.to_owned()) }
}

/// An element of the parameter pack `args` is called `__2_49655_64_args`.
fn name_of_pack(element: &str) -> Option<&str> {
    let mut rest = element.strip_prefix("__")?;
    for _ in 0..3 {
        let (number, after) = rest.split_once('_')?;
        if !number.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        rest = after;
    }
    Some(rest)
}

/// Whether the front end made the name up, as `__T4` or `__C10`.
pub(super) fn is_invented(name: &str) -> bool {
    let number = name.strip_prefix("__T").or_else(|| name.strip_prefix("__C"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// A base is a member `__b_4Base`, and a virtual one `__v_4Base`, with a pointer `__p_4Base` to it.
pub(super) fn role_of(name: &str) -> Role {
    let is_class_after = |prefix: &str| {
        let rest = name.strip_prefix(prefix).unwrap_or_default();
        matches!(rest.as_bytes().first(), Some(b'0'..=b'9' | b'N' | b'S' | b'Z'))
    };
    if is_class_after("__b_") {
        Role::Base
    } else if name == "__vptr" || is_class_after("__v_") || is_class_after("__p_") {
        Role::Hidden
    } else if is_invented(name) {
        Role::Anonymous
    } else {
        Role::Field(name.to_owned())
    }
}

/// A symbol as it is in every run of the front end: without the id of the module, which the symbols
/// of `static` variables and anonymous namespaces hold.
pub(super) fn stable(symbol: &str) -> String {
    let name = demangle(symbol);
    let mut parts = Vec::new();
    for part in name.split("::") {
        if !part.starts_with("_INTERNAL_") {
            parts.push(part);
        }
    }
    parts.join("::")
}
