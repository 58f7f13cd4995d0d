//! The `extern "C"` host functions of a linked source.

use std::collections::HashSet;

use kernelsmith_config::plan::Kind;
use kernelsmith_model::{HostFunction, Interface, Type};

use super::bound::BoundModule;
use super::docs::Notes;
use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::expr::{List, ToExpr};
use crate::paths;
use crate::writer::Writer;

pub(super) fn write(code: &mut Writer, module: &BoundModule<'_>, scope: &Scope<'_>) {
    if module.interface.functions.is_empty() {
        return;
    }
    code.undocumented().attribute("allow(unsafe_code)").open("unsafe extern \"C\"");
    for ((symbol, function), name) in
        module.interface.functions.iter().zip(names_in(&module.interface))
    {
        let summary = format!("The host function {}.", quoted(symbol));
        let mut item = code.item(Notes::of(symbol, &module.source).doc(&summary));
        if name != *symbol {
            item = item.attribute(format_args!("link_name = {}", symbol.to_expr()));
        }
        item.statement(format_args!("pub fn {name}{}", signature(function, scope)));
    }
    code.close();
}

/// Writes the module `host`, if any of `modules` is linked. The linker has one set of names, so a
/// crate's code need not know which file defines a function.
pub(super) fn write_flat_module(code: &mut Writer, modules: &[BoundModule<'_>]) {
    if !modules.iter().any(|module| module.product.unit.kind == Kind::Linked) {
        return;
    }
    code.item("The host functions of all linked sources.").open("pub mod host");
    let mut taken = HashSet::new();
    for BoundModule { product, interface, .. } in modules {
        let path = paths::of_module(product.unit.backend, &product.unit.name).join("::");
        for name in names_in(interface) {
            // Stubs are not linked, so two of them may have one function.
            if taken.insert(name.clone()) {
                code.undocumented()
                    .attribute("doc(inline)")
                    .statement(format_args!("pub use super::{path}::{name}"));
            }
        }
    }
    code.close();
}

/// The name in Rust of each function.
fn names_in(interface: &Interface) -> Vec<String> {
    let mut taken = Names::without(&["MODULE"]);
    let mut names = Vec::new();
    for symbol in interface.functions.keys() {
        names.push(taken.unique(&names::as_written(symbol)));
    }
    names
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
