//! Finds mutable function-local `static` variables.
//!
//! The host cannot reach such a variable, so the optimiser assumes that it sees all its uses. A
//! shard that only reads the variable makes it a constant, and a shard that only writes it removes
//! it.

use std::ops::Range;

use crate::brackets::{group_end, outer_tokens};
use crate::tokens::{TokenKind, Tokens};

/// Whether a declaration at namespace scope may have a mutable local `static`. Code that is not
/// understood counts as having one. In the toolkit, whose host code has many, only device code
/// counts.
pub(crate) fn are_in(tokens: &Tokens<'_>, declaration: Range<usize>, is_toolkit: bool) -> bool {
    // For each open brace, where the statement that it belongs to began.
    let mut scopes = Vec::new();
    let list = &*tokens.list;
    let mut statement = declaration.start;
    let mut at = declaration.start;
    while at < declaration.end {
        let token = &list[at];
        match token.kind {
            TokenKind::Mark(b'{') => {
                scopes.push(statement);
                statement = at + 1;
            }
            TokenKind::Mark(b'}') => {
                scopes.pop();
                statement = at + 1;
            }
            TokenKind::Mark(b';') | TokenKind::Directive => statement = at + 1,
            TokenKind::Word if token.end - token.start == 6 && tokens.spelling(at) == "static" => {
                let is_in_code =
                    scopes.last().is_some_and(|&start| !opens_class(tokens, start..at));
                if is_in_code
                    && !is_harmless(tokens, statement..declaration.end)
                    && (!is_toolkit || is_for_device(tokens, &scopes, at))
                {
                    return true;
                }
            }
            _ => {}
        }
        at += 1;
    }
    false
}

/// Whether the token `at` is in device code. `scopes` has the start of each statement around it.
fn is_for_device(tokens: &Tokens<'_>, scopes: &[usize], at: usize) -> bool {
    for &start in scopes {
        if !opens_class(tokens, start..at) {
            return tokens.has_attribute(start..at, "device")
                || tokens.has_attribute(start..at, "global");
        }
    }
    false
}

/// Whether the first brace of `range` is certain to open the body of a class.
fn opens_class(tokens: &Tokens<'_>, range: Range<usize>) -> bool {
    let Some(head) = outer_tokens(tokens, range) else { return false };
    let mut has_keyword = false;
    for &at in &head {
        match tokens.list[at].kind {
            TokenKind::Word => {
                has_keyword |= matches!(tokens.spelling(at), "struct" | "class" | "union");
            }
            TokenKind::Mark(b':' | b',' | b'.' | b'<' | b'{') => {}
            _ => return false,
        }
    }
    has_keyword
}

/// Whether the statement that `range` starts with declares a constant, or shared memory, which does
/// not outlast a kernel.
fn is_harmless(tokens: &Tokens<'_>, range: Range<usize>) -> bool {
    let Some(outer) = outer_tokens(tokens, range.clone()) else { return false };
    let mut words = Vec::new();
    for &at in &outer {
        words.push(tokens.spelling(at));
    }
    let head_end = words.iter().position(|word| matches!(*word, "=" | "{" | ";")).unwrap_or(0);
    let head = &words[..head_end];
    let last = outer[outer.len() - 1];
    let ends_at_last = tokens.spelling(last) == ";"
        || group_end(tokens, last..range.end).is_some_and(|end| tokens.spelling(end) == ";");
    // `const` says nothing of a pointer that follows it, or of a second variable.
    let is_one_object =
        ends_at_last && !head.contains(&"*") && !head.contains(&"(") && !words.contains(&",");
    let is_constant = head.contains(&"constexpr") || (head.contains(&"const") && is_one_object);
    (is_constant && !tokens.has_mutable)
        || tokens.has_attribute(range.start..outer[head_end], "shared")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_state(text: &str, is_toolkit: bool) -> bool {
        let tokens = Tokens::read(text, &|_| false).unwrap();
        are_in(&tokens, 0..tokens.list.len(), is_toolkit)
    }

    #[test]
    fn a_static_that_can_change_is_found_in_functions_methods_and_lambdas() {
        for text in [
            "int f() { static int n; }",
            "int f() { if (a) { int static n = 1; } }",
            "struct A { A() : x{1} { static int n; } };",
            "template <class T> struct A f(T) { static int n; }",
            "struct A a = [] { static int n; };",
            "void f() { static const int *p; }",
            "void f() { static const int a[2] = {1, 2}, *p; }",
            "void f() { static A<const int> a; }",
            "void f() { struct A { mutable int n; }; static constexpr A a{}; }",
        ] {
            assert!(has_state(text, false), "{text}");
        }
    }

    #[test]
    fn members_constants_and_shared_memory_are_no_state() {
        for text in [
            "static int n = 1;",
            "template <class T> struct A : B<T>, C { static int f() { return 1; } static int n; };",
            "void f() { struct A { public: static void g() {} }; }",
            "void f() { static const int table[2] = {1, 2}; static constexpr int *p = q, n = 2 * 3; }",
            "void f() { static __attribute__((shared)) float tile[32]; }",
        ] {
            assert!(!has_state(text, false), "{text}");
        }
    }

    #[test]
    fn in_the_toolkit_only_device_code_counts() {
        let class =
            "struct A { __attribute__((device)) void g(); HERE void f() { static int n; } };";
        assert!(!has_state(class, true));
        assert!(has_state(&class.replace("HERE", "__declspec(__device__)"), true));
    }
}
