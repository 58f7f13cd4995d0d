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

    /// `function(a, b)`.
    pub(crate) fn call(function: &str, arguments: &[&dyn ToExpr]) -> Self {
        let mut list = List::default();
        for argument in arguments {
            list.push(argument.to_expr());
        }
        Self(format!("{function}({list})"))
    }

    /// `Name { a: 1, b: 2 }`. The macro [`structure!`] is shorter to call.
    pub(crate) fn structure(name: &str, fields: &[(&str, &dyn ToExpr)]) -> Self {
        let mut list = List::default();
        for (field, value) in fields {
            list.push(format_args!("{field}: {}", value.to_expr()));
        }
        Self(format!("{name} {{ {list} }}"))
    }

    /// `&[…]` with an element a line, for a long list.
    pub(crate) fn tall_slice(elements: &[Self]) -> Self {
        if elements.is_empty() {
            return Self::code("&[]");
        }
        let mut text = "&[\n".to_owned();
        for element in elements {
            text.push_str("    ");
            text.push_str(&element.0);
            text.push_str(",\n");
        }
        text.push(']');
        Self(text)
    }
}

/// `Name { a: 1, b: 2 }`, from values that are [`ToExpr`].
macro_rules! structure {
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        Expr::structure(stringify!($name), &[$((stringify!($field), &structure!(@value $field $($value)?))),*])
    };
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
pub(crate) use structure;

/// Pieces of code with commas between them: arguments, fields or elements.
#[derive(Default)]
pub(crate) struct List {
    text: String,
    len: usize,
}

impl List {
    pub(crate) fn push(&mut self, piece: impl Display) {
        self.write(&piece);
    }

    pub(crate) const fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn write(&mut self, piece: &dyn Display) {
        if self.len > 0 {
            self.text.push_str(", ");
        }
        self.len += 1;
        fmt::write(&mut self.text, format_args!("{piece}")).expect("a string takes any text");
    }
}

impl Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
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

impl<T: ToExpr + ?Sized> ToExpr for &T {
    fn to_expr(&self) -> Expr {
        (**self).to_expr()
    }
}

/// With its digits grouped, as clippy wants of long numbers.
impl ToExpr for usize {
    fn to_expr(&self) -> Expr {
        let mut digits = self.to_string();
        if digits.len() > 4 {
            let mut ungrouped = digits.len();
            while ungrouped > 3 {
                ungrouped -= 3;
                digits.insert(ungrouped, '_');
            }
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
        for byte in self.as_bytes() {
            if !matches!(byte, b' '..=b'~') || matches!(byte, b'"' | b'\\') {
                return Expr(format!("\"{}\"", self.escape_default()));
            }
        }
        Expr(format!("\"{self}\""))
    }
}

impl ToExpr for String {
    fn to_expr(&self) -> Expr {
        self.as_str().to_expr()
    }
}

impl<T: ToExpr> ToExpr for Option<T> {
    fn to_expr(&self) -> Expr {
        match self {
            Some(value) => Expr::call("Some", &[value]),
            None => Expr::code("None"),
        }
    }
}

/// A reference to an array.
impl<T: ToExpr> ToExpr for Vec<T> {
    fn to_expr(&self) -> Expr {
        bracketed("&", self.len(), &|index| self[index].to_expr())
    }
}

impl<T: ToExpr, const N: usize> ToExpr for [T; N] {
    fn to_expr(&self) -> Expr {
        bracketed("", N, &|index| self[index].to_expr())
    }
}

/// `prefix[a, b]`. Not generic, so that it is compiled once for all types of elements.
fn bracketed(prefix: &str, len: usize, element: &dyn Fn(usize) -> Expr) -> Expr {
    let mut list = List::default();
    for index in 0..len {
        list.push(element(index));
    }
    Expr(format!("{prefix}[{list}]"))
}

impl<A: ToExpr, B: ToExpr> ToExpr for (A, B) {
    fn to_expr(&self) -> Expr {
        Expr::call("", &[&self.0, &self.1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_five_digits_and_more_are_grouped() {
        let numbers = vec![0_u32, 9999, 10_000, 999_999, 1_234_567];
        assert_eq!(numbers.to_expr().0, "&[0, 9999, 10_000, 999_999, 1_234_567]");
    }
}
