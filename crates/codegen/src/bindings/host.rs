//! The `extern "C"` host functions of a linked source.

use kernelsmith_model::{HostFunction, Interface, Type};

use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::expr::{List, ToExpr};
use crate::writer::Writer;

pub(super) fn write(code: &mut Writer, interface: &Interface, scope: &Scope<'_>) {
    if interface.functions.is_empty() {
        return;
    }
    let mut taken = Names::without(&["MODULE"]);
    code.undocumented().attribute("allow(unsafe_code)").open("unsafe extern \"C\"");
    for (symbol, function) in &interface.functions {
        let name = taken.unique(&names::as_written(symbol));
        let mut item = code.item(format_args!("The host function {}.", quoted(symbol)));
        if name != *symbol {
            item = item.attribute(format_args!("link_name = {}", symbol.to_expr()));
        }
        item.statement(format_args!("pub fn {name}{}", signature(function, scope)));
    }
    code.close();
}

/// `(count: i32) -> f32`.
fn signature(HostFunction { arguments, returns }: &HostFunction, scope: &Scope<'_>) -> String {
    let mut parameters = List::default();
    for (index, name) in names::of_arguments(arguments, &[]).iter().enumerate() {
        parameters.push(format_args!("{name}: {}", scope.rust(&arguments[index].ty)));
    }
    match returns {
        Type::Void => format!("({parameters})"),
        _ => format!("({parameters}) -> {}", scope.rust(returns)),
    }
}
