//! Values as Rust expressions. Text only ever becomes an escaped literal.

use std::fmt::{self, Display};

/// A value that the generated code has as a constant.
pub(crate) trait ToExpr {
    fn to_expr(&self) -> Expr;
}

#[derive(Clone)]
pub(crate) struct Expr(String);

impl Expr {
    /// Code that kernelsmith wrote, such as a path or a call. Never a user's text.
    pub(crate) fn code(code: impl Display) -> Self {
        Self(code.to_string())
    }

    /// `Name { a: 1, b: 2 }`.
    pub(crate) fn structure<'a>(
        name: &str,
        fields: impl IntoIterator<Item = (&'a str, Self)>,
    ) -> Self {
        Self(format!("{name} {{ {} }}", field_list(fields)))
    }

    /// `Name { a: 1, ..rest }`, or `rest` if there are no `fields`.
    pub(crate) fn update<'a>(
        name: &str,
        fields: impl IntoIterator<Item = (&'a str, Self)>,
        rest: Self,
    ) -> Self {
        match field_list(fields) {
            fields if fields.is_empty() => rest,
            fields => Self(format!("{name} {{ {fields}, ..{rest} }}")),
        }
    }

    /// `function(a, b)`.
    pub(crate) fn call(function: &str, arguments: &[&dyn ToExpr]) -> Self {
        Self(format!("{function}({})", joined(arguments.iter().map(|it| it.to_expr()))))
    }

    /// `Some(self)`.
    pub(crate) fn some(self) -> Self {
        Self(format!("Some({self})"))
    }

    /// `&[…]` with an element a line, for a long list.
    pub(crate) fn tall_slice(elements: impl IntoIterator<Item = Self>) -> Self {
        let lines: Vec<_> = elements.into_iter().map(|it| format!("    {it},\n")).collect();
        Self(if lines.is_empty() { "&[]".to_owned() } else { format!("&[\n{}]", lines.concat()) })
    }
}

/// `Name { a: 1, b: 2 }`, from values that are [`ToExpr`].
macro_rules! structure {
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        Expr::structure(stringify!($name), [$((stringify!($field), structure!(@value $field $($value)?).to_expr())),*])
    };
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
pub(crate) use structure;

fn field_list<'a>(fields: impl IntoIterator<Item = (&'a str, Expr)>) -> String {
    let mut text = String::new();
    let mut separator = "";
    for (name, value) in fields {
        text = text + separator + name + ": " + &value.0;
        separator = ", ";
    }
    text
}

fn joined(parts: impl Iterator<Item = Expr>) -> String {
    // A build script is not optimised, and there this loop is much faster than `join`.
    let mut text = String::new();
    let mut separator = "";
    for part in parts {
        text.push_str(separator);
        text.push_str(&part.0);
        separator = ", ";
    }
    text
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl ToExpr for Expr {
    fn to_expr(&self) -> Expr {
        self.clone()
    }
}

/// With its digits grouped, as clippy wants of long numbers.
impl ToExpr for usize {
    fn to_expr(&self) -> Expr {
        let mut digits = self.to_string();
        if digits.len() > 4 {
            (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, '_'));
        }
        Expr(digits)
    }
}

impl ToExpr for u32 {
    fn to_expr(&self) -> Expr {
        (*self as usize).to_expr()
    }
}

impl ToExpr for u8 {
    fn to_expr(&self) -> Expr {
        Expr::code(self)
    }
}

/// In ASCII alone, so that no lint on look-alike or invisible characters fires.
impl ToExpr for str {
    fn to_expr(&self) -> Expr {
        let is_plain = |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
        if self.bytes().all(is_plain) {
            Expr(format!("\"{self}\""))
        } else {
            Expr(format!("\"{}\"", self.escape_default()))
        }
    }
}

impl ToExpr for String {
    fn to_expr(&self) -> Expr {
        self.as_str().to_expr()
    }
}

impl<T: ToExpr> ToExpr for Option<T> {
    fn to_expr(&self) -> Expr {
        self.as_ref().map_or_else(|| Expr::code("None"), |value| value.to_expr().some())
    }
}

/// A reference to an array.
impl<T: ToExpr> ToExpr for Vec<T> {
    fn to_expr(&self) -> Expr {
        Expr(format!("&[{}]", joined(self.iter().map(T::to_expr))))
    }
}

impl<T: ToExpr, const N: usize> ToExpr for [T; N] {
    fn to_expr(&self) -> Expr {
        Expr(format!("[{}]", joined(self.iter().map(T::to_expr))))
    }
}

impl<A: ToExpr, B: ToExpr> ToExpr for (A, B) {
    fn to_expr(&self) -> Expr {
        Expr::call("", &[&self.0, &self.1])
    }
}
