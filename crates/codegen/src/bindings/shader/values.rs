//! A shader's values as Rust literals, and its named constants.

use std::slice;

use kernelsmith_model::{Constant, Interface, Scalar, Type};

use crate::bindings::names::{self, Names, quoted};
use crate::bindings::pool::Scope;
use crate::expr::List;
use crate::writer::Writer;

/// A shader's constants are its author's, and so is the number of their digits.
pub(super) const ALLOWED_LINTS: &str =
    "allow(clippy::approx_constant, clippy::excessive_precision)";

/// Writes the module `constants`, if there are any.
pub(super) fn write_constants(code: &mut Writer, interface: &Interface, scope: &Scope<'_>) {
    if interface.constants.is_empty() {
        return;
    }
    code.item("The shader's `const` declarations.")
        .attribute(ALLOWED_LINTS)
        .open("pub mod constants");
    code.undocumented().statement("use super::types");
    let mut taken = Names::default();
    for (name, Constant { ty, values }) in &interface.constants {
        let Some(value) = nested_literal(ty, &mut values.iter(), scope) else { continue };
        code.item(format_args!("{}.", quoted(name)))
            .attribute("allow(clippy::large_const_arrays)")
            .constant(&taken.unique(&names::as_written(name)), &scope.rust(ty), &value);
    }
    code.close();
}

/// A scalar or an array of the type `ty`, made of the next of `values`.
fn nested_literal(
    ty: &Type,
    values: &mut slice::Iter<'_, String>,
    scope: &Scope<'_>,
) -> Option<String> {
    match ty {
        Type::Scalar(scalar) => literal(*scalar, values.next()?, scope),
        Type::Array(of, length @ 1..) => {
            let mut elements = List::default();
            for _ in 0..*length {
                elements.push(nested_literal(of, values, scope)?);
            }
            Some(format!("[{elements}]"))
        }
        _ => None,
    }
}

/// `text` may come from a baseline or an export, so it is parsed and printed anew.
pub(super) fn literal(scalar: Scalar, text: &str, scope: &Scope<'_>) -> Option<String> {
    Some(match scalar {
        Scalar::Bool => text.parse::<bool>().ok()?.to_string(),
        Scalar::F32 | Scalar::F64 => match text.parse::<f64>().ok()? {
            value if value.is_nan() => format!("{scalar}::NAN"),
            f64::INFINITY => format!("{scalar}::INFINITY"),
            f64::NEG_INFINITY => format!("{scalar}::NEG_INFINITY"),
            value => format!("{value:?}"),
        },
        Scalar::F16 => {
            let bits = u16::from_str_radix(text.trim_start_matches("0x"), 16).ok()?;
            let [low, high] = bits.to_le_bytes();
            format!("{}::from_le_bytes([{low}, {high}])", scope.rust(&Type::Scalar(scalar)))
        }
        _ => text.parse::<i128>().ok()?.to_string(),
    })
}
