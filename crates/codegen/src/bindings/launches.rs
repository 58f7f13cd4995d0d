//! `Kernels`: a module that cudarc has loaded, with a method for each kernel, family and variable.

use kernelsmith_model::{PointerKind, SortedSet, Type};

use super::arguments::{self, BoundVariable};
use super::bools::BoolTables;
use super::bound::{BoundKernel, BoundModule};
use super::docs::Notes;
use super::members::Members;
use super::names::{self, Names, quoted};
use super::pool::Scope;
use super::{family, selection};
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
    code.undocumented().statement("use ::cudarc::driver::{CudaContext, CudaModule, CudaStream}");
    code.undocumented()
        .statement("use self::launch::{LaunchError, Readable, ReadableAny, Writable, WritableAny}");
    code.item(
        "This module on one GPU, with a method for each kernel. See [`launch`] for what they take.",
    )
    .attribute("derive(Debug)")
    .statement("pub struct Kernels(launch::Launcher)");
    code.open("impl ::core::ops::Deref for Kernels");
    code.line("type Target = launch::Launcher;");
    code.block("fn deref(&self) -> &launch::Launcher", "&self.0");
    code.close();
    let bools = BoolTables::write(code, &module.interface, scope.table());

    code.undocumented().attribute("allow(unsafe_code)").open("impl Kernels");
    write_load(code, kernels, top);
    let mut taken = Names::without(&["load", "from_module"]);
    for members in &module.families {
        if members.has_trait() {
            write_family(code, members, &taken.unique(&members.family.name), kernels, scope);
        }
    }
    for (index, wanted) in method_names(kernels, &module.families).iter().enumerate() {
        let kernel = &kernels[index];
        let method = Method {
            doc: kernel.notes.doc(&format!("Launches {}.", quoted(kernel.name))),
            name: taken.unique(&wanted.to_ascii_lowercase()),
            place: index.to_string(),
            ..Method::default()
        };
        method.write(code, kernel, scope);
    }
    for variable in &arguments::variables(&module.interface) {
        let notes = Notes::of(variable.name, &module.source);
        write_variable(
            code,
            variable,
            &taken.unique(&names::snake(variable.name)),
            &notes,
            &bools,
            scope,
        );
    }
    for members in &module.families {
        let name = taken.unique(&format!("try_{}", members.family.name));
        selection::write(code, members, &name, kernels, scope);
    }
    code.close();
}

fn write_load(code: &mut Writer, kernels: &[BoundKernel<'_>], top: &str) {
    let mut constants = List::default();
    let mut cooperative = List::default();
    for (index, kernel) in kernels.iter().enumerate() {
        constants.push(kernel.constant);
        if kernel.is_cooperative {
            cooperative.push(index);
        }
    }
    code.item("Hands this module to the driver. A kernel is looked up when it is first launched.")
        .open(format_args!(
            "pub fn load(context: &std::sync::Arc<CudaContext>) -> Result<Self, {top}::LoadError>"
        ));
    code.line("Ok(Self::from_module(context, load(context)?))");
    code.close();
    code.item("The kernels of a `module` that `context` has loaded from one of this module's images.")
        .attribute("must_use")
        .open("pub fn from_module(context: &std::sync::Arc<CudaContext>, module: std::sync::Arc<CudaModule>) -> Self");
    code.line(format_args!("const ALL: &[Function] = &[{constants}];"));
    code.line(format_args!("Self(launch::Launcher::new(context, module, ALL, &[{cooperative}]))"));
    code.close();
}

/// The name of each kernel's method, in upper case. A family's name is the user's choice, so a
/// kernel of that name gives way.
fn method_names(kernels: &[BoundKernel<'_>], families: &[Members<'_>]) -> Vec<String> {
    let mut reserved = vec!["LOAD".to_owned(), "FROM_MODULE".to_owned()];
    for members in families {
        if members.has_trait() {
            reserved.push(members.family.name.to_ascii_uppercase());
        }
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
    notes: &Notes,
    bools: &BoolTables<'_>,
    scope: &Scope<'_>,
) {
    let ty = scope.rust(&variable.ty);
    let (handle, getter) =
        if variable.is_const { ("Constant", "constant") } else { ("Variable", "variable") };
    code.item(notes.doc(&format!("The variable {}.", quoted(name)))).attribute("must_use").block(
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
    let pattern = quoted(&members.family.pattern.value);
    let method = Method {
        doc: format!("Launches the kernel {pattern} for these types."),
        name: format!("{method}<{generics}>"),
        place: format!("{first}::PLACE"),
        elements: members.elements(first),
        ..Method::default()
    };
    method.write(code, example, scope);
}

/// A method that launches a kernel.
#[derive(Default)]
pub(super) struct Method {
    pub(super) doc: String,
    /// With its generic parameters.
    pub(super) name: String,
    /// The parameters that name operations, before the kernel's own.
    pub(super) operations: Vec<String>,
    /// The statements that `place` needs.
    pub(super) prelude: String,
    /// An expression for the kernel's index among the module's kernels.
    pub(super) place: String,
    /// These replace the element types of the kernel's arguments.
    pub(super) elements: Vec<Option<String>>,
}

impl Method {
    pub(super) fn write(&self, code: &mut Writer, kernel: &BoundKernel<'_>, scope: &Scope<'_>) {
        let mut declared = List::default();
        declared
            .push("&self, stream: &CudaStream, config: impl ::core::convert::Into<launch::Launch>");
        for operation in &self.operations {
            declared.push(format_args!("{operation}: &str"));
        }
        let mut passed = List::default();
        for index in 0..kernel.arguments.len() {
            let (name, ty) = kernel.parameter(index);
            let element = self.elements.get(index).and_then(Option::as_deref);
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
        let Self { doc, name, prelude, place, .. } = self;
        code.item(doc).block(
        format_args!("pub unsafe fn {name}({declared}) -> Result<(), LaunchError>"),
        format_args!("{prelude}unsafe {{ self.0.launch({place}, stream, &config.into(), &mut [{passed}]) }}"),
    );
    }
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
