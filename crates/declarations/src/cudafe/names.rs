//! The user's names, from those that nvcc's front end gave things when it lowered C++ to C.

use kernelsmith_inspect::demangle::demangle;

use crate::Role;

/// The C++ name of a struct, an enum or a typedef, if it has one.
pub(super) fn of_type(name: &str) -> Option<String> {
    let name = demangle(name);
    let is_unnamed = name.rsplit("::").next().is_some_and(|last| last.starts_with("{unnamed"));
    (!is_unnamed && !is_invented(&name)).then_some(name)
}

pub(super) fn of_enumerator(name: &str) -> String {
    demangle(name).rsplit("::").next().unwrap_or(name).to_owned()
}

/// An element of a parameter pack is called `__2_49655_64_args`.
pub(super) fn of_parameter(name: &str) -> Option<String> {
    let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let own = match name
        .strip_prefix("__")
        .map(|rest| rest.splitn(4, '_').collect::<Vec<_>>())
        .as_deref()
    {
        Some(&[a, b, c, own]) if [a, b, c].into_iter().all(is_number) => own,
        _ => name,
    };
    (!is_invented(own)).then(|| own.to_owned())
}

/// Whether the front end made the name up, as `__T4` or `__C10`.
pub(super) fn is_invented(name: &str) -> bool {
    let number = name.strip_prefix("__T").or_else(|| name.strip_prefix("__C"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// A base is a member `__b_4Base`, and a virtual one `__v_4Base`, with a pointer `__p_4Base` to it.
pub(super) fn role_of(name: &str) -> Role {
    let is_class_after = |prefix| {
        name.strip_prefix(prefix).is_some_and(|rest: &str| {
            rest.starts_with(|first: char| first.is_ascii_digit() || "NSZ".contains(first))
        })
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
    let parts: Vec<_> = name.split("::").filter(|part| !part.starts_with("_INTERNAL_")).collect();
    parts.join("::")
}
