//! What any loader needs: a block of arguments for each kernel, and the symbols of variables.

use std::fmt::Write;

use kernelsmith_model::{DeviceVariable, Interface, PointerKind, Type, align_up};

use super::bound::{BoundKernel, BoundModule};
use super::docs::Notes;
use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::constants;
use crate::expr::{List, ToExpr};
use crate::writer::Writer;

/// Writes the module `arguments`, and returns the name of each kernel's block.
pub(super) fn write_blocks(
    code: &mut Writer,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
) -> Vec<String> {
    code.item("Each kernel's arguments, as any loader can pass them.").open("pub mod arguments");
    code.undocumented().statement("use super::{launch, types}");
    let mut taken = Names::default();
    let mut blocks = Vec::new();
    for kernel in kernels {
        let name = taken.unique(&names::camel(kernel.constant));
        write_block(code, kernel, &name, scope);
        blocks.push(name);
    }
    code.close();
    blocks
}

fn write_block(code: &mut Writer, kernel: &BoundKernel<'_>, name: &str, scope: &Scope<'_>) {
    let mut fields = String::new();
    let mut layouts = List::default();
    let mut end = 0;
    let mut align = 1;
    let places = scope.table().place(kernel.arguments).unwrap_or_default();
    for (index, (offset, layout)) in places.iter().enumerate() {
        let (parameter, ty) = kernel.parameter(index);
        write!(fields, " pub {parameter}: {},", scope.rust(ty)).ok();
        layouts.push(format_args!("({offset}, {})", layout.size));
        end = offset.saturating_add(layout.size);
        align = layout.align.max(align);
    }
    let size = align_up(end, align);
    code.item(kernel.notes.doc(&format!("The arguments of {}.", quoted(kernel.name))))
        .attribute("derive(Clone, Copy)")
        .attribute("allow(missing_docs, missing_debug_implementations)")
        .attribute("repr(C)")
        .line(format_args!("pub struct {name} {{{fields} }}"));
    code.line(format_args!("const _: [(); {size}] = [(); ::core::mem::size_of::<{name}>()];"));

    let count = kernel.arguments.len();
    code.open(format_args!("impl launch::Arguments<{count}> for {name}"));
    code.line(format_args!("const KERNEL: launch::Function = super::{};", kernel.constant));
    code.line(format_args!("const LAYOUT: [(usize, usize); {count}] = [{layouts}];"));
    write_values_with_locals(code, kernel);
    code.close();
}

/// Overrides `values` if the kernel has `__local` pointers, for which OpenCL takes only a size.
fn write_values_with_locals(code: &mut Writer, kernel: &BoundKernel<'_>) {
    let count = kernel.arguments.len();
    let mut assignments = String::new();
    for index in 0..count {
        if let (name, Type::Pointer(PointerKind::Local, _)) = kernel.parameter(index) {
            writeln!(assignments, "values[{index}] = self.{name}.value();").ok();
        }
    }
    if !assignments.is_empty() {
        code.block(
            format_args!("fn values(&self) -> [launch::Value; {count}]"),
            format_args!("let mut values = launch::values(self);\n{assignments}values"),
        );
    }
}

/// A variable of a module, with its constant in the module `variables`.
pub(super) struct BoundVariable<'a> {
    pub(super) name: &'a str,
    pub(super) constant: String,
    pub(super) variable: &'a DeviceVariable,
}

pub(super) fn variables(interface: &Interface) -> Vec<BoundVariable<'_>> {
    let mut taken = Names::default();
    let mut variables = Vec::new();
    for (name, variable) in &interface.variables {
        let constant = taken.unique(&constants::screaming(name));
        variables.push(BoundVariable { name, constant, variable });
    }
    variables
}

/// Writes the module `variables`, if there are any.
pub(super) fn write_variables(code: &mut Writer, module: &BoundModule<'_>, scope: &Scope<'_>) {
    let interface = &module.interface;
    if interface.variables.is_empty() {
        return;
    }
    code.item("The `__device__` and `__constant__` variables.").open("pub mod variables");
    code.undocumented().statement("use super::{launch, types}");
    for BoundVariable { name, constant, variable } in &variables(interface) {
        code.item(Notes::of(name, &module.source).doc(&format!("{}.", quoted(name)))).constant(
            constant,
            &format!("launch::Symbol<{}>", scope.rust(&variable.ty)),
            &format_args!("launch::Symbol::new({})", variable.symbol.to_expr()),
        );
    }
    code.close();
}
