//! The `extern "C"` host functions of a linked source.

use kernelsmith_model::{HostFunction, Interface, Type};

use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::expr::ToExpr;
use crate::writer::Writer;

pub(super) fn write(code: &mut Writer, interface: &Interface, scope: &Scope<'_>) {
    if interface.functions.is_empty() {
        return;
    }
    let mut taken = Names::without(&["MODULE"]);
    code.line("");
    code.undocumented().attribute("allow(unsafe_code)").block("unsafe extern \"C\"", |code| {
        for (symbol, HostFunction { arguments, returns }) in &interface.functions {
            let named = names::of_arguments(arguments, &[]).into_iter().zip(arguments);
            let parameters: Vec<_> =
                named.map(|(name, it)| format!("{name}: {}", scope.rust(&it.ty))).collect();
            let result = if *returns == Type::Void {
                String::new()
            } else {
                format!(" -> {}", scope.rust(returns))
            };
            let name = taken.unique(&names::as_written(symbol));
            let mut item = code.item(format_args!("The host function {}.", quoted(symbol)));
            if name != *symbol {
                item = item.attribute(format_args!("link_name = {}", symbol.to_expr()));
            }
            item.statement(format_args!("pub fn {name}({}){result}", parameters.join(", ")));
        }
    });
}
