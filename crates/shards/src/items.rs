//! Cuts tokens into the declarations at namespace scope, and finds those that a shard may leave out.
//!
//! Only what fits a narrow grammar is a [`Function`]. Everything else goes in every shard, which is
//! always correct.

use std::ops::Range;

use crate::brackets::outer_tokens;
use crate::statics;
use crate::tokens::{TokenKind, Tokens};
use crate::unshardable::Unshardable;

/// Keywords that show that a declaration is not a plain function.
const NON_FUNCTION_KEYWORDS: &[&str] =
    &["operator", "typedef", "using", "requires", "asm", "__asm__", "try"];
/// What can stand before `(` in the declaration of a pointer to a function.
const TYPES: &[&str] = &[
    "void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned",
    "auto", "const", "volatile",
];
/// Functions that C++ calls implicitly, without the code naming them.
const IMPLICIT: &[&str] = &["begin", "end", "get"];
/// Words of the pragmas that change no code outside the function that they are in.
const HARMLESS_PRAGMAS: &[&str] = &["unroll", "diag", "warning", "visibility"];

pub struct Item<'a> {
    pub tokens: Range<usize>,
    pub role: ItemRole<'a>,
}

pub enum ItemRole<'a> {
    /// A run of declarations, all from the toolkit's headers.
    Toolkit,
    /// Types, variables, operators, pragmas and the braces of namespaces.
    Common,
    Function(Function<'a>),
}

/// A declaration, definition or instantiation of a free function, which matters only where it is named.
pub struct Function<'a> {
    pub name: &'a str,
    pub(crate) is_kernel: bool,
    pub form: FunctionForm,
    /// The tokens of a definition's body, with its braces.
    pub body: Option<Range<usize>>,
    /// The function has a mutable `static` variable.
    pub(crate) has_state: bool,
    /// The function, or a lambda in it, may run on the device.
    pub(crate) is_for_device: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FunctionForm {
    Plain,
    /// A template, which generates no code unless something uses it.
    Template,
    /// `template void f<int>();`
    Instantiation,
}

pub fn find<'a>(tokens: &Tokens<'a>) -> Result<Vec<Item<'a>>, Unshardable> {
    let mut items = Vec::<Item>::new();
    let mut start = 0;
    let mut previous_is_pragma = false;
    while start < tokens.list.len() {
        let range = start..item_end(tokens, start).ok_or("its brackets do not match")?;
        start = range.end;
        let follows_pragma = previous_is_pragma;
        previous_is_pragma = has_effect(tokens, range.start);
        let in_toolkit = is_toolkit(tokens, range.start, range.end - 1);
        if !in_toolkit
            && !follows_pragma
            && !range.clone().any(|at| has_effect(tokens, at))
            && let Some(function) = function(tokens, range.clone())
        {
            items.push(Item { tokens: range, role: ItemRole::Function(function) });
        } else if statics::are_in(tokens, range.clone(), in_toolkit) {
            return Err(tokens.common_state(range.start));
        } else if !in_toolkit {
            items.push(Item { tokens: range, role: ItemRole::Common });
        } else if let Some(Item { tokens: run, role: ItemRole::Toolkit }) = items.last_mut()
            && is_toolkit(tokens, run.end - 1, range.start)
        {
            run.end = range.end;
        } else {
            items.push(Item { tokens: range, role: ItemRole::Toolkit });
        }
    }
    Ok(items)
}

/// Whether the tokens from `first` to `last` include no line, and no line marker, of the user's
/// files.
fn is_toolkit(tokens: &Tokens<'_>, first: usize, last: usize) -> bool {
    let origins = &tokens.origins[tokens.list[first].origin..=tokens.list[last].origin];
    origins.iter().all(|origin| origin.is_toolkit)
}

/// Whether this is a pragma that may change the code of what follows its item.
fn has_effect(tokens: &Tokens<'_>, index: usize) -> bool {
    matches!(tokens.list[index].kind, TokenKind::Directive)
        && !HARMLESS_PRAGMAS.iter().any(|word| tokens.spelling(index).contains(word))
}

/// An item ends at a `;` or a `}` outside of all brackets. What opens a namespace or an
/// `extern "C"` block is an item of its own, and so is the `}` that closes it.
fn item_end(tokens: &Tokens<'_>, start: usize) -> Option<usize> {
    let list = tokens.list.as_slice();
    if let TokenKind::Directive | TokenKind::Mark(b'}') = list[start].kind {
        return Some(start + 1);
    }
    let opens_scope = match tokens.spelling(start) {
        "namespace" => true,
        "inline" => tokens.spelling(start + 1) == "namespace",
        "extern" => {
            tokens.spelling(start + 1).starts_with('"') && tokens.spelling(start + 2) == "{"
        }
        _ => false,
    };
    let mut at = start;
    let mut depth = 0_usize;
    let length = list.len();
    while at < length {
        match list[at].kind {
            TokenKind::Mark(b';') if depth == 0 => return Some(at + 1),
            TokenKind::Mark(b'{') if opens_scope => return Some(at + 1),
            TokenKind::Mark(b'}') if depth == 1 => {
                return Some(at + 1 + usize::from(tokens.spelling(at + 1) == ";"));
            }
            TokenKind::Mark(b'(' | b'[' | b'{') => depth += 1,
            TokenKind::Mark(b')' | b']' | b'}') => depth = depth.checked_sub(1)?,
            _ => {}
        }
        at += 1;
    }
    None
}

/// The function that the item at `range` declares, if it fits the grammar.
fn function<'a>(tokens: &Tokens<'a>, range: Range<usize>) -> Option<Function<'a>> {
    let outer = outer_tokens(tokens, range.clone())?;
    let (mut head, tail) = outer.split_at(outer.iter().position(|&at| tokens.spelling(at) == "(")?);
    // The arguments of a specialisation or an instantiation stand after its name.
    if tokens.spelling(*head.last()?) == "<" {
        head = &head[..head.len() - 1];
    }
    let [.., before_name, name_at] = *head else { return None };
    let [parameters, ref trailing @ .., last] = *tail else { return None };

    let form = form(tokens, range.start);
    let is_kernel = tokens.has_attribute(range.start..name_at, "global");
    // A qualified name may be a method's, but no method is a kernel.
    let is_free =
        tokens.spelling(before_name) != ":" || (is_kernel && form == FunctionForm::Instantiation);
    let is_pointer = matches!(tokens.spelling(parameters + 1), "*" | "&");
    let fits = is_plain_name(tokens, name_at)
        && are_words_or(tokens, head, &[":", "*", "&", "<", "\"C\""])
        && trailing.first().is_none_or(|&at| tokens.spelling(at) == "-")
        && are_words_or(tokens, trailing, &[":", "*", "&", "<", "-", ">"]);
    if !is_free || is_pointer || !fits {
        return None;
    }
    let end = range.end - usize::from(tokens.spelling(range.end - 1) == ";");
    Some(Function {
        name: tokens.spelling(name_at),
        is_kernel,
        form,
        body: (tokens.spelling(last) == "{").then_some(last..end),
        is_for_device: is_kernel
            || head.iter().any(|&at| tokens.spelling(at) == "constexpr")
            || tokens.has_attribute(range.clone(), "device"),
        has_state: statics::are_in(tokens, range, false),
    })
}

fn form(tokens: &Tokens<'_>, start: usize) -> FunctionForm {
    match (tokens.spelling(start), tokens.spelling(start + 1), tokens.spelling(start + 2)) {
        ("template", "<", ">") => FunctionForm::Plain,
        ("template", "<", _) => FunctionForm::Template,
        ("template", _, _) => FunctionForm::Instantiation,
        _ => FunctionForm::Plain,
    }
}

/// Whether the token can name a function that is only called by that name.
fn is_plain_name(tokens: &Tokens<'_>, at: usize) -> bool {
    let name = tokens.spelling(at);
    matches!(tokens.list[at].kind, TokenKind::Word)
        && !name.starts_with("__")
        && !TYPES.contains(&name)
        && !IMPLICIT.contains(&name)
}

/// Whether each of the tokens at `indices` is one of `marks`, or a word that a plain function may have.
fn are_words_or(tokens: &Tokens<'_>, indices: &[usize], marks: &[&str]) -> bool {
    indices.iter().all(|&at| match tokens.list[at].kind {
        TokenKind::Word => !NON_FUNCTION_KEYWORDS.contains(&tokens.spelling(at)),
        _ => marks.contains(&tokens.spelling(at)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The functions' names, with a `!` for a kernel.
    fn functions(text: &str) -> String {
        let items = find(&Tokens::read(text, &|_| false).unwrap()).unwrap();
        let names = items.iter().filter_map(|item| match &item.role {
            ItemRole::Function(it) => {
                Some(format!("{}{}", it.name, if it.is_kernel { "!" } else { "" }))
            }
            _ => None,
        });
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn functions_are_found_through_scopes_attributes_and_templates() {
        let text = "namespace a::b { extern \"C\" { __declspec(__global__) void one() {}; } }
            template <class T, int N = (1 > 2)> __attribute__((global)) void
            __attribute__((launch_bounds(f(1), 2))) two(T* p) { if (p) { g(\"}\"); } }
            template __attribute__((global)) void a::two<int>(int*);
            [[nodiscard]] static auto three(int) noexcept -> std::pair<int, int>;";
        assert_eq!(functions(text), "one! two! two! three");
    }

    #[test]
    fn what_can_matter_without_being_named_is_no_function() {
        for text in [
            "A operator+(A, A) {} operator int() {} int* begin(A) {} void A::f() {}",
            "struct A { void f() {} }; A::A() : x{1}, y(2) {} void f(), g();",
            "int x = f(1); typedef int f(int); static A (*p)(int); static_assert(f(1));",
            "template <class T> void f(T t) requires requires { t; } {}",
            "#pragma nv_abi preserve_n_data(1)\nvoid f() {} void g() {\n#pragma pack(1)\n}",
        ] {
            assert_eq!(functions(text), "", "{text}");
        }
    }
}
