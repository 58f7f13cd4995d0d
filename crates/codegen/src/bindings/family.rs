//! The module `families`: a trait for each family, with an impl for each of its members.

use kernelsmith_model::Type;

use super::bound::BoundKernel;
use super::members::{Column, Members};
use super::names::quoted;
use super::pool::Scope;
use crate::expr::List;
use crate::writer::Writer;

/// Writes the module, if any of `families` has a trait. `blocks` name the arguments of `kernels`.
pub(super) fn write_traits(
    code: &mut Writer,
    families: &[Members<'_>],
    kernels: &[BoundKernel<'_>],
    blocks: &[String],
    scope: &Scope<'_>,
) {
    if !families.iter().any(Members::has_trait) {
        return;
    }
    code.item("A trait for each family, which the types of its members implement.")
        .open("pub mod families");
    code.undocumented().statement("use super::{arguments, launch, types}");
    for members in families {
        if !members.has_trait() {
            continue;
        }
        let Some(example) = first_member(members, kernels) else { continue };
        write_trait(code, members, example, scope);
        for member in &members.kernels {
            if let Some(index) = index_of(&member.name, kernels) {
                write_impl(
                    code,
                    members,
                    &member.types,
                    index,
                    &kernels[index],
                    &blocks[index],
                    scope,
                );
            }
        }
    }
    code.close();
}

/// The first of `members` that is among `kernels`.
pub(super) fn first_member<'a, 'b>(
    members: &Members<'_>,
    kernels: &'a [BoundKernel<'b>],
) -> Option<&'a BoundKernel<'b>> {
    for member in &members.kernels {
        if let Some(index) = index_of(&member.name, kernels) {
            return Some(&kernels[index]);
        }
    }
    None
}

pub(super) fn index_of(name: &str, kernels: &[BoundKernel<'_>]) -> Option<usize> {
    kernels.binary_search_by(|kernel| kernel.name.cmp(name)).ok()
}

/// `fn arguments(…) -> Self::Arguments`. `elements` replace those of the kernel's arguments.
fn constructor(kernel: &BoundKernel<'_>, elements: &[Option<String>], scope: &Scope<'_>) -> String {
    let mut parameters = List::default();
    for index in 0..kernel.arguments.len() {
        let (name, ty) = kernel.parameter(index);
        let element = elements.get(index).and_then(Option::as_deref);
        parameters.push(format_args!("{name}: {}", scope.rust_with(ty, element)));
    }
    format!("fn arguments({parameters}) -> Self::Arguments")
}

fn write_trait(
    code: &mut Writer,
    members: &Members<'_>,
    example: &BoundKernel<'_>,
    scope: &Scope<'_>,
) {
    let family = members.family;
    let others = &family.parameters[1..];
    let mut message = format!("the family `{}` has no kernel for `{{Self}}`", family.name);
    for parameter in others {
        message = format!("{message} and `{{{parameter}}}`");
    }
    code.item(format_args!(
        "The types for which there is a kernel {}.",
        quoted(&family.pattern.value)
    ))
    .attribute(format_args!("diagnostic::on_unimplemented(message = \"{message}\")"))
    .open(format_args!("pub trait {}: ::core::marker::Sized", members.trait_with(others)));
    code.item("The kernel for these types.").statement("const KERNEL: launch::Function");
    code.undocumented().attribute("doc(hidden)").statement("const PLACE: usize");
    code.item("The kernel's block of arguments.")
        .statement(format_args!("type Arguments: launch::Arguments<{}>", example.arguments.len()));
    for (index, column) in members.columns.iter().enumerate() {
        if let Column::Associated(name) = column {
            code.item(format_args!("The element of `{}`.", example.parameters[index]))
                .statement(format_args!("type {name}"));
        }
    }
    code.item("Makes that block.").statement(constructor(
        example,
        &members.elements("Self"),
        scope,
    ));
    code.close();
}

/// `kernel_index` is the index of `kernel` among the module's, and `block` names its arguments.
fn write_impl(
    code: &mut Writer,
    members: &Members<'_>,
    types: &[Type],
    kernel_index: usize,
    kernel: &BoundKernel<'_>,
    block: &str,
    scope: &Scope<'_>,
) {
    let mut rust_types = Vec::new();
    for ty in types {
        rust_types.push(scope.rust(ty));
    }
    code.open(format_args!("impl {} for {}", members.trait_with(&rust_types[1..]), rust_types[0]));
    code.line(format_args!("const KERNEL: launch::Function = super::{};", kernel.constant));
    code.line(format_args!("const PLACE: usize = {kernel_index};"));
    code.line(format_args!("type Arguments = arguments::{block};"));
    for (index, column) in members.columns.iter().enumerate() {
        if let Column::Associated(name) = column {
            let element = scope.rust(kernel.arguments[index].ty.element());
            code.line(format_args!("type {name} = {element};"));
        }
    }
    code.block(
        constructor(kernel, &[], scope),
        format_args!("arguments::{block} {{ {} }}", kernel.parameters.join(", ")),
    );
    code.close();
}
