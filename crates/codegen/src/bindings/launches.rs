//! `Kernels`: a module that cudarc has loaded, with a method for each kernel, family and variable.

use kernelsmith_model::{PointerKind, SortedSet, Type};

use super::arguments::{self, BoundVariable};
use super::bools::BoolTables;
use super::bound::{BoundKernel, BoundModule};
use super::family;
use super::members::Members;
use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::constants;
use crate::expr::List;
use crate::writer::Writer;

pub(super) fn write(
    code: &mut Writer,
    module: &BoundModule<'_>,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
    top: &str,
) {
    code.undocumented().statement("use ::cudarc::driver::{CudaContext, CudaStream, LaunchConfig}");
    code.undocumented()
        .statement("use self::launch::{LaunchError, Readable, ReadableAny, Writable, WritableAny}");
    code.item(
        "This module on one GPU, with a method for each kernel. See [`launch`] for what they take.",
    )
    .attribute("derive(Debug)")
    .statement("pub struct Kernels(launch::Launcher)");
    let bools = BoolTables::write(code, &module.interface, scope.table());

    code.undocumented().attribute("allow(unsafe_code)").open("impl Kernels");
    write_load(code, kernels, top);
    let mut taken = Names::without(&["load"]);
    for members in &module.families {
        write_family(code, members, &taken.unique(&members.family.name), kernels, scope);
    }
    for (index, wanted) in method_names(kernels, &module.families).iter().enumerate() {
        let kernel = &kernels[index];
        let doc = format!("Launches {}.", quoted(kernel.name));
        let method = taken.unique(&wanted.to_ascii_lowercase());
        write_launch(code, &doc, &method, &index.to_string(), kernel, &[], scope);
    }
    for variable in &arguments::variables(&module.interface) {
        write_variable(code, variable, &taken.unique(&names::snake(variable.name)), &bools, scope);
    }
    code.close();
}

fn write_load(code: &mut Writer, kernels: &[BoundKernel<'_>], top: &str) {
    let mut constants = List::default();
    for kernel in kernels {
        constants.push(kernel.constant);
    }
    code.item("Hands this module to the driver. A kernel is looked up when it is first launched.")
        .open(format_args!(
            "pub fn load(context: &std::sync::Arc<CudaContext>) -> Result<Self, {top}::LoadError>"
        ));
    code.line(format_args!("const ALL: &[Function] = &[{constants}];"));
    code.line("Ok(Self(launch::Launcher::new(context, load(context)?, ALL)))");
    code.close();
}

/// The name of each kernel's method, in upper case. A family's name is the user's choice, so a
/// kernel of that name gives way.
fn method_names(kernels: &[BoundKernel<'_>], families: &[Members<'_>]) -> Vec<String> {
    let mut reserved = vec!["LOAD".to_owned()];
    for members in families {
        reserved.push(members.family.name.to_ascii_uppercase());
    }
    let mut names = Vec::new();
    for kernel in kernels {
        names.push(kernel.name);
    }
    constants::of_kernels(&names, &SortedSet::from_iter(reserved))
}

fn write_variable(
    code: &mut Writer,
    BoundVariable { name, constant, variable }: &BoundVariable<'_>,
    method: &str,
    bools: &BoolTables<'_>,
    scope: &Scope<'_>,
) {
    let ty = scope.rust(&variable.ty);
    let (handle, getter) =
        if variable.is_const { ("Constant", "constant") } else { ("Variable", "variable") };
    code.item(format_args!("The variable {}.", quoted(name))).attribute("must_use").block(
        format_args!("pub fn {method}(&self) -> launch::{handle}<'_, {ty}>"),
        format_args!("self.0.{getter}(variables::{constant}, {})", bools.of(&variable.ty)),
    );
}

fn write_family(
    code: &mut Writer,
    members: &Members<'_>,
    method: &str,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
) {
    let Some(example) = family::first_member(members, kernels) else { return };
    let first = &members.family.parameters[0];
    let others = &members.family.parameters[1..];
    let mut generics = List::default();
    generics.push(format_args!("{first}: families::{}", members.trait_with(others)));
    for parameter in others {
        generics.push(parameter);
    }
    let doc =
        format!("Launches the kernel {} for these types.", quoted(&members.family.pattern.value));
    let method = format!("{method}<{generics}>");
    let kernel_index = format!("{first}::PLACE");
    write_launch(code, &doc, &method, &kernel_index, example, &members.elements(first), scope);
}

/// `kernel_index` is an expression for the kernel's index among the module's kernels. `elements`
/// replace the element types of its arguments.
fn write_launch(
    code: &mut Writer,
    doc: &str,
    method: &str,
    kernel_index: &str,
    kernel: &BoundKernel<'_>,
    elements: &[Option<String>],
    scope: &Scope<'_>,
) {
    let mut declared = List::default();
    declared.push("&self, stream: &CudaStream, config: LaunchConfig");
    let mut passed = List::default();
    for index in 0..kernel.arguments.len() {
        let (name, ty) = kernel.parameter(index);
        let element = elements.get(index).and_then(Option::as_deref);
        match ty {
            Type::Pointer(PointerKind::Const, to) => {
                declared.push(format_args!(
                    "{name}: impl Readable{}",
                    trait_suffix(to, element, scope)
                ));
                passed.push(format_args!("launch::of(&{name}.for_reading(stream).0)"));
            }
            Type::Pointer(_, to) => {
                declared.push(format_args!(
                    "mut {name}: impl Writable{}",
                    trait_suffix(to, element, scope)
                ));
                passed.push(format_args!("launch::of(&{name}.for_writing(stream).0)"));
            }
            _ => {
                declared.push(format_args!("{name}: {}", scope.rust_with(ty, element)));
                passed.push(format_args!("launch::of(&{name})"));
            }
        }
    }
    code.item(doc).block(
        format_args!("pub unsafe fn {method}({declared}) -> Result<(), LaunchError>"),
        format_args!("unsafe {{ self.0.launch({kernel_index}, stream, config, &mut [{passed}]) }}"),
    );
}

/// What follows `Readable` or `Writable` in the bound of a pointer to `pointee`.
fn trait_suffix(pointee: &Type, element: Option<&str>, scope: &Scope<'_>) -> String {
    if matches!(pointee, Type::Pointer(..)) {
        // cudarc can hold addresses as integers, and not as pointers.
        "<u64>".to_owned()
    } else if element.is_none() && scope.is_opaque(pointee) {
        "Any".to_owned()
    } else {
        format!("<{}>", scope.rust_with(pointee, element))
    }
}
