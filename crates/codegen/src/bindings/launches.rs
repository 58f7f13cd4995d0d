//! `Kernels`: a module that cudarc has loaded, with a method for each kernel, family and variable.

use std::fmt::Write;

use kernelsmith_model::{Interface, PointerKind, SortedSet, Type};

use super::BoundKernel;
use super::arguments::variable_constants;
use super::bools::BoolTables;
use super::family::Members;
use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::constants;
use crate::writer::Writer;

pub(super) fn write(
    code: &mut Writer,
    kernels: &[BoundKernel<'_>],
    families: &[Members<'_>],
    interface: &Interface,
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
    let bools = BoolTables::write(code, interface, scope.table());
    code.line("");
    code.undocumented().attribute("allow(unsafe_code)").block("impl Kernels", |code| {
        code.item("Hands this module to the driver. A kernel is looked up when it is first launched.").block(
            format_args!("pub fn load(context: &std::sync::Arc<CudaContext>) -> Result<Self, {top}::LoadError>"),
            |code| {
                let all: Vec<_> = kernels.iter().map(|kernel| kernel.constant).collect();
                code.line(format_args!("const ALL: &[Function] = &[{}];", all.join(", ")));
                code.line("Ok(Self(launch::Launcher::new(context, load(context)?, ALL)))");
            },
        );
        // A family's name is the user's choice, so a kernel of that name gives way.
        let reserved = families.iter().map(|it| it.family.name.to_ascii_uppercase());
        let reserved: SortedSet<_> = reserved.chain(["LOAD".to_owned()]).collect();
        let mut taken = Names::without(&["load"]);
        for members in families {
            write_family(code, members, &taken.unique(&members.family.name), kernels, scope);
        }
        let methods = constants::of_kernels(&kernels.iter().map(|it| it.name).collect::<Vec<_>>(), &reserved);
        for (at, (kernel, method)) in kernels.iter().zip(methods).enumerate() {
            let doc = format!("Launches {}.", quoted(kernel.name));
            let name = taken.unique(&method.to_ascii_lowercase());
            write_launch(code, &doc, &name, &at.to_string(), kernel, &[], scope);
        }
        for (constant, name, variable) in variable_constants(interface) {
            let method = taken.unique(&names::snake(name));
            let ty = scope.rust(&variable.ty);
            let (kind, wrap) = if variable.is_const { ("Constant", "constant") } else { ("Variable", "variable") };
            code.item(format_args!("The variable {}.", quoted(name))).attribute("must_use").block(
                format_args!("pub fn {method}(&self) -> launch::{kind}<'_, {ty}>"),
                |code| code.line(format_args!("self.0.{wrap}(variables::{constant}, {})", bools.of(&variable.ty))),
            );
        }
    });
}

fn write_family(
    code: &mut Writer,
    members: &Members<'_>,
    method: &str,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
) {
    let Some(example) = members.among(kernels).next().map(|(at, _)| &kernels[at]) else { return };
    let first = &members.family.parameters[0];
    let others = &members.family.parameters[1..];
    let bound = format!("families::{}", members.trait_with(others));
    let generics: String = others.iter().flat_map(|it| [", ", it]).collect();
    let doc =
        format!("Launches the kernel {} for these types.", quoted(&members.family.pattern.value));
    let name = format!("{method}<{first}: {bound}{generics}>");
    write_launch(
        code,
        &doc,
        &name,
        &format!("{first}::PLACE"),
        example,
        &members.elements(first),
        scope,
    );
}

/// `place` is the kernel's in the list of the module's. `elements` replace those of the arguments.
fn write_launch(
    code: &mut Writer,
    doc: &str,
    name: &str,
    place: &str,
    kernel: &BoundKernel<'_>,
    elements: &[Option<String>],
    scope: &Scope<'_>,
) {
    let mut declared = String::new();
    let mut passed = String::new();
    for (at, (argument, name)) in kernel.arguments.iter().zip(&kernel.parameters).enumerate() {
        let element = elements.get(at).and_then(Option::as_deref);
        let Type::Pointer(kind, to) = &argument.ty else {
            write!(declared, ", {name}: {}", scope.rust_with(&argument.ty, element)).ok();
            write!(passed, "launch::of(&{name}), ").ok();
            continue;
        };
        let (binding, bound, getter) = if *kind == PointerKind::Const {
            ("", "Readable", "for_reading")
        } else {
            ("mut ", "Writable", "for_writing")
        };
        let target = match **to {
            // cudarc can hold addresses as integers, and not as pointers.
            Type::Pointer(..) => "<u64>".to_owned(),
            _ if element.is_none() && scope.is_opaque(to) => "Any".to_owned(),
            _ => format!("<{}>", scope.rust_with(to, element)),
        };
        write!(declared, ", {binding}{name}: impl {bound}{target}").ok();
        write!(passed, "launch::of(&{name}.{getter}(stream).0), ").ok();
    }
    let passed = passed.trim_end_matches([',', ' ']);
    code.item(doc).block(
        format_args!("pub unsafe fn {name}(&self, stream: &CudaStream, config: LaunchConfig{declared}) -> Result<(), LaunchError>"),
        |code| code.line(format_args!("unsafe {{ self.0.launch({place}, stream, config, &mut [{passed}]) }}")),
    );
}
