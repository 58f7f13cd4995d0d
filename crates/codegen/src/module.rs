//! The constants of one module: itself, its images and its kernels.

use kernelsmith_backend::Product;
use kernelsmith_model::{Format, Image, Kernel, Module, SortedMap, SortedSet, sorted};

use crate::expr::{Expr, structure};
use crate::substitutes::{DeclaredModule, Substitute};
use crate::writer::Writer;
use crate::{constants, image, kernel, reflection};

/// The types that a module's constants may name, besides those of reflection data.
const TYPES: &str = "Aligned, Backend, BlockSizeSource, Format, Function, Image, Kernel, \
                     LaunchBounds, Limiter, Module, Occupancy, Parameter";

/// One module to generate. It has no images if only the crate's own targets would have built it.
#[derive(Clone, Copy)]
pub(crate) struct ModuleInput<'a> {
    pub(crate) product: &'a Product,
    pub(crate) declared: Option<&'a DeclaredModule>,
    /// Whether the build's `Image` and `Kernel` have fields for reflection data.
    pub(crate) has_reflection: bool,
    /// The setting of that name.
    pub(crate) cudarc: bool,
}

/// What [`write()`] has put into a module, for its bindings to refer to.
pub(crate) struct Constants {
    /// The constant of each kernel, by the kernel's name.
    pub(crate) kernels: SortedMap<String, String>,
    pub(crate) has_load: bool,
}

/// One kernel, with its figures in each image that has any.
struct Function<'a> {
    /// The demangled name.
    name: &'a str,
    constant: String,
    instances: Vec<(&'a Image, &'a Kernel)>,
}

/// `top` is the path from the module up to the shared types.
pub(crate) fn write(code: &mut Writer, input: ModuleInput<'_>, top: &str) -> Constants {
    let ModuleInput { product, declared, has_reflection, cudarc } = input;
    let module = &product.module;
    let image_names = constants::of_images(&module.images);
    let substitutes = match declared {
        Some(declared) => declared.substitutes(&module.images),
        None => Vec::new(),
    };
    let reserved = reserved_names(&image_names, &substitutes);
    let functions = functions(module, &reserved);

    write_imports(code, top, has_reflection);
    write_module_constant(code, module, &image_names);
    for (index, image) in module.images.iter().enumerate() {
        let size = product.bytes[index].len();
        let kernels = match earlier_with_names_of(image, &module.images[..index]) {
            Some(earlier) => kernel::named_as(image, &image_names[earlier][0]),
            None => kernels_of(image, &functions),
        };
        image::write(code, image, size, &image_names[index], &kernels, has_reflection);
    }
    write_functions(code, &functions, has_reflection);
    let mut kernels = Vec::new();
    for function in &functions {
        kernels.push((function.name.to_owned(), function.constant.clone()));
    }
    for substitute in &substitutes {
        substitute.write(code, has_reflection);
    }
    let symbols = declared_symbols(module, declared);
    kernels.append(&mut write_declared_kernels(code, &symbols, &functions, &reserved));

    let mut has_load = false;
    if cudarc && let Some(image) = image_to_load(&module.images, &image_names, &substitutes) {
        write_load(code, image, top);
        has_load = true;
    }
    Constants { kernels: SortedMap::from_iter(kernels), has_load }
}

fn write_imports(code: &mut Writer, top: &str, has_reflection: bool) {
    let item = code.undocumented().attribute("allow(unused_imports)");
    if has_reflection {
        item.statement(format_args!("use {top}::{{{TYPES}, {}}}", reflection::TYPES));
    } else {
        item.statement(format_args!("use {top}::{{{TYPES}}}"));
    }
}

fn write_module_constant(code: &mut Writer, module: &Module, image_names: &[Vec<String>]) {
    let mut images = Vec::new();
    for names in image_names {
        images.push(Expr::code(&names[0]));
    }
    let value = structure!(Module { name: module.name, backend: module.backend, images });
    code.item("This module, with all its images. Naming it links them all.")
        .constant("MODULE", "Module", &value);
}

/// The constants that no kernel may have.
fn reserved_names(
    image_names: &[Vec<String>],
    substitutes: &[Substitute<'_>],
) -> SortedSet<String> {
    let mut reserved = vec!["MODULE".to_owned(), "VARIANTS".to_owned()];
    let mut reserve = |image: &str| {
        for suffix in &["", "_TEXT", "_WORDS", "_BYTES"] {
            reserved.push(format!("{image}{suffix}"));
        }
    };
    for names in image_names {
        for name in names {
            reserve(name);
        }
    }
    for substitute in substitutes {
        reserve(&substitute.name);
    }
    SortedSet::from_iter(reserved)
}

/// The module's kernels, in the order of their names.
fn functions<'a>(module: &'a Module, reserved: &SortedSet<String>) -> Vec<Function<'a>> {
    let mut instances = Vec::new();
    for image in module.measured_images() {
        for kernel in &image.kernels {
            instances.push((image, kernel));
        }
    }
    sorted::sort_by(&mut instances, |(_, a), (_, b)| a.name.cmp(&b.name));

    let mut functions: Vec<Function<'_>> = Vec::new();
    let mut names = Vec::new();
    for &(image, kernel) in &instances {
        let name = kernel.name.as_str();
        match functions.last_mut() {
            Some(last) if last.name == name => last.instances.push((image, kernel)),
            _ => {
                let instances = vec![(image, kernel)];
                functions.push(Function { name, constant: String::new(), instances });
                names.push(name);
            }
        }
    }
    for (index, constant) in constants::of_kernels(&names, reserved).into_iter().enumerate() {
        functions[index].constant = constant;
    }
    functions
}

fn function_named<'a, 'b>(functions: &'a [Function<'b>], name: &str) -> Option<&'a Function<'b>> {
    let index = functions.binary_search_by(|function| function.name.cmp(name)).ok()?;
    Some(&functions[index])
}

/// If `image` has no figures, the index of one of the `earlier` images that has the same kernels.
fn earlier_with_names_of(image: &Image, earlier: &[Image]) -> Option<usize> {
    if !image.repackaged {
        return None;
    }
    let is_same = |(a, b): (&Kernel, &Kernel)| a.name == b.name && a.symbol == b.symbol;
    earlier.iter().position(|other| {
        other.kernels.len() == image.kernels.len()
            && other.kernels.iter().zip(&image.kernels).all(is_same)
    })
}

/// The `kernels` of an image. Those with figures refer to their `Function`, which has the figures.
fn kernels_of(image: &Image, functions: &[Function<'_>]) -> Expr {
    let mut kernels = Vec::new();
    for kernel in &image.kernels {
        if let Some(function) = function_named(functions, &kernel.name)
            && let Some(index) = function.index_of(kernel)
        {
            kernels.push(Expr::code(format_args!("{}.targets[{index}]", function.constant)));
        } else {
            kernels.push(kernel::named(kernel, image));
        }
    }
    Expr::tall_slice(&kernels)
}

impl Function<'_> {
    fn index_of(&self, kernel: &Kernel) -> Option<usize> {
        self.instances.iter().position(|(_, instance)| std::ptr::eq(*instance, kernel))
    }
}

fn write_functions(code: &mut Writer, functions: &[Function<'_>], has_reflection: bool) {
    let mut instances = Vec::new();
    for function in functions {
        instances.extend_from_slice(&function.instances);
    }
    let kernels = kernel::measured(code, &instances, has_reflection);
    let mut rest = kernels.as_slice();
    for Function { name, constant, instances } in functions {
        let (own, later) = rest.split_at(instances.len());
        rest = later;
        let (_, first) = instances[0];
        let targets = Expr::tall_slice(own);
        let value = structure!(Function { name, symbol: first.symbol, targets });
        code.item("A kernel of this module.").constant(constant, "Function", &value);
    }
}

/// The symbol of each kernel that the module is known to have on any target, by the kernel's name. An
/// interface has no symbols, so there the name stands for both.
fn declared_symbols<'a>(
    module: &'a Module,
    declared: Option<&'a DeclaredModule>,
) -> SortedMap<&'a str, &'a str> {
    let mut symbols = Vec::new();
    let earlier = declared.and_then(|declared| declared.interface.as_ref());
    for interface in [module.interface.as_ref(), earlier] {
        let Some(interface) = interface else { continue };
        for name in interface.kernels.keys() {
            symbols.push((name.as_str(), name.as_str()));
        }
    }
    if let Some(declared) = declared {
        for (name, symbol) in &declared.kernels {
            symbols.push((name, symbol));
        }
    }
    SortedMap::from_iter(symbols)
}

/// Constants for the kernels that the chosen targets lack, as under `#if __CUDA_ARCH__`, and the
/// longer names that their overloads would have had. Returns each kernel's name and its new constant.
fn write_declared_kernels(
    code: &mut Writer,
    symbols: &SortedMap<&str, &str>,
    built: &[Function<'_>],
    reserved: &SortedSet<String>,
) -> Vec<(String, String)> {
    let mut names = Vec::new();
    for &name in symbols.keys() {
        if function_named(built, name).is_none() {
            names.push(name);
        }
    }
    if names.is_empty() {
        return Vec::new();
    }
    let mut in_use = Vec::new();
    for function in built {
        names.push(function.name);
        in_use.push(function.constant.clone());
    }
    sorted::sort(&mut names);
    let in_use = SortedSet::from_iter(in_use);

    let mut added = Vec::new();
    for (index, constant) in constants::of_kernels(&names, reserved).into_iter().enumerate() {
        if in_use.contains(&constant) {
            continue;
        }
        let name = names[index];
        if let Some(same) = function_named(built, name) {
            code.item("A kernel of this module.").constant(&constant, "Function", &same.constant);
        } else {
            let symbol = symbols[name];
            let value = structure!(Function { name, symbol, targets: Expr::code("&[]") });
            code.item("A kernel that only other targets have.")
                .constant(&constant, "Function", &value);
        }
        added.push((name.to_owned(), constant));
    }
    added
}

/// The constant of the image that serves the most GPUs, among those that cudarc can load.
fn image_to_load<'a>(
    images: &[Image],
    image_names: &'a [Vec<String>],
    substitutes: &'a [Substitute<'_>],
) -> Option<&'a str> {
    for &format in &[Format::Fatbin, Format::Cubin, Format::Ptx] {
        if let Some(index) = images.iter().position(|image| image.format == format) {
            return Some(&image_names[index][0]);
        }
        for substitute in substitutes {
            if substitute.format == format {
                return Some(&substitute.name);
            }
        }
    }
    None
}

/// Writes `load`, which links only the image whose constant is `image`.
fn write_load(code: &mut Writer, image: &str, top: &str) {
    code.undocumented().statement("extern crate std");
    code.item("Hands this module to the driver.\n\n# Errors\n\nIf the driver refuses it.").block(
        format_args!(
            "pub fn load(context: &std::sync::Arc<::cudarc::driver::CudaContext>) \
             -> Result<std::sync::Arc<::cudarc::driver::CudaModule>, {top}::LoadError>"
        ),
        format_args!("{image}.load(context)"),
    );
}
