//! What any loader needs: a block of arguments for each kernel, and the symbols of variables.

use std::fmt::Write;

use kernelsmith_model::{DeviceVariable, Interface, PointerKind, Type, align_up};

use super::BoundKernel;
use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::constants;
use crate::expr::ToExpr;
use crate::writer::Writer;

/// Writes the module `arguments`, and returns the name of each kernel's block.
pub(super) fn write_blocks(
    code: &mut Writer,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
) -> Vec<String> {
    let mut taken = Names::default();
    let blocks: Vec<_> =
        kernels.iter().map(|it| taken.unique(&names::camel(it.constant))).collect();
    code.item("Each kernel's arguments, as any loader can pass them.").block(
        "pub mod arguments",
        |code| {
            code.undocumented().statement("use super::{launch, types}");
            kernels
                .iter()
                .zip(&blocks)
                .for_each(|(kernel, name)| write_block(code, kernel, name, scope));
        },
    );
    blocks
}

fn write_block(code: &mut Writer, kernel: &BoundKernel<'_>, name: &str, scope: &Scope<'_>) {
    let BoundKernel { constant, arguments, parameters, .. } = kernel;
    let mut fields = String::new();
    let mut layout = String::new();
    let mut size = 0;
    let mut align = 1;
    let places = scope.table().place(arguments).unwrap_or_default();
    for ((argument, parameter), (offset, own)) in arguments.iter().zip(parameters).zip(places) {
        write!(fields, " pub {parameter}: {},", scope.rust(&argument.ty)).ok();
        write!(layout, "({offset}, {}), ", own.size).ok();
        (size, align) = (offset.saturating_add(own.size), own.align.max(align));
    }
    let count = arguments.len();
    let size = align_up(size, align);
    code.item(format_args!("The arguments of {}.", quoted(kernel.name)))
        .attribute("derive(Clone, Copy)")
        .attribute("allow(missing_docs, missing_debug_implementations)")
        .attribute("repr(C)")
        .line(format_args!("pub struct {name} {{{fields} }}"));
    code.line(format_args!("const _: [(); {size}] = [(); ::core::mem::size_of::<{name}>()];"));
    code.block(format_args!("impl launch::Arguments<{count}> for {name}"), |code| {
        code.line(format_args!("const KERNEL: launch::Function = super::{constant};"));
        code.line(format_args!(
            "const LAYOUT: [(usize, usize); {count}] = [{}];",
            layout.trim_end_matches([',', ' '])
        ));
        let is_local =
            |at: &usize| matches!(arguments[*at].ty, Type::Pointer(PointerKind::Local, _));
        let locals: Vec<_> = (0..count).filter(is_local).collect();
        if !locals.is_empty() {
            code.block(format_args!("fn values(&self) -> [launch::Value; {count}]"), |code| {
                code.line("let mut values = launch::values(self);");
                for at in locals {
                    code.line(format_args!("values[{at}] = self.{}.value();", parameters[at]));
                }
                code.line("values");
            });
        }
    });
}

/// The constant of each of the module's variables.
pub(super) fn variable_constants(
    interface: &Interface,
) -> impl Iterator<Item = (String, &str, &DeviceVariable)> {
    let mut taken = Names::default();
    interface
        .variables
        .iter()
        .map(move |(name, it)| (taken.unique(&constants::screaming(name)), &**name, it))
}

/// Writes the module `variables`, if there are any.
pub(super) fn write_variables(code: &mut Writer, interface: &Interface, scope: &Scope<'_>) {
    if interface.variables.is_empty() {
        return;
    }
    code.item("The `__device__` and `__constant__` variables.").block(
        "pub mod variables",
        |code| {
            code.undocumented().statement("use super::{launch, types}");
            for (constant, name, DeviceVariable { symbol, ty, .. }) in variable_constants(interface)
            {
                code.item(format_args!("{}.", quoted(name))).constant(
                    constant,
                    format_args!("launch::Symbol<{}>", scope.rust(ty)),
                    format_args!("launch::Symbol::new({})", symbol.to_expr()),
                );
            }
        },
    );
}
