//! The constants of one module: itself, its images and its kernels.

use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_model::{Format, Image, Kernel, Module, SortedMap, SortedSet};

use crate::expr::{Expr, ToExpr, structure};
use crate::writer::Writer;
use crate::{DeclaredModule, constants, image, kernel};

/// The types that a module's constants may name.
const TYPES: &str = "Aligned, Backend, Binding, BindingAccess, BindingKind, BlockSizeSource, Format, \
                     Function, Image, Kernel, LaunchBounds, Limiter, MetalSizes, Module, Occupancy, \
                     Parameter, PushConstants, Shader, SpecializationConstant, Spirv";

/// One module to generate. It has no images if only the crate's own targets would have built it.
#[derive(Clone, Copy)]
pub(crate) struct ModuleInput<'a> {
    pub(crate) product: &'a Product,
    pub(crate) declared: Option<&'a DeclaredModule>,
}

/// What [`write()`] has put into a module, for its bindings to refer to.
pub(crate) struct Constants {
    /// The constant of each kernel, by the kernel's name.
    pub(crate) kernels: SortedMap<String, String>,
    pub(crate) has_load: bool,
}

/// One kernel, with its figures in each image that has any.
struct KernelConstant<'a> {
    constant: String,
    instances: Vec<(&'a Image, &'a Kernel)>,
}

pub(crate) fn write(
    code: &mut Writer,
    config: &Config,
    ModuleInput { product, declared }: ModuleInput<'_>,
    top: &str,
) -> Constants {
    let module @ Module { name, backend, .. } = &product.module;
    let image_names = constants::of_images(&module.images);
    let substitutes = declared.map(|it| it.substitutes(&module.images)).unwrap_or_default();
    let taken = reserved(image_names.iter().flatten().chain(substitutes.iter().map(|it| &it.name)));
    let functions = functions(module, &taken);

    code.undocumented()
        .attribute("allow(unused_imports)")
        .statement(format_args!("use {top}::{{{TYPES}}}"));
    let images: Vec<_> = image_names.iter().map(|names| Expr::code(&names[0])).collect();
    code.item("This module, with all its images. Naming it links them all.").constant(
        "MODULE",
        "Module",
        structure!(Module { name, backend, images }),
    );

    for ((image, bytes), names) in module.images.iter().zip(&product.bytes).zip(&image_names) {
        let kernels = image.kernels.iter().map(|kernel| {
            let shared = functions.get(&*kernel.name).and_then(|it| it.reference_to(kernel));
            shared.unwrap_or_else(|| kernel::named(kernel, image))
        });
        image::write(code, image, bytes.len(), names, &Expr::tall_slice(kernels));
    }
    for (name, KernelConstant { constant, instances }) in &functions {
        let targets =
            Expr::tall_slice(instances.iter().map(|(image, it)| kernel::measured(it, image)));
        let value = structure!(Function { name, symbol: instances[0].1.symbol, targets });
        code.item("A kernel of this module.").constant(constant, "Function", value);
    }
    let built = functions.iter().map(|(name, it)| ((*name).to_owned(), it.constant.clone()));
    let mut kernels: SortedMap<_, _> = built.collect();
    if let Some(declared) = declared {
        for substitute in &substitutes {
            substitute.write(code);
        }
        kernels.extend(write_declared_kernels(code, declared, &functions, &taken));
    }
    let built = module.images.iter().zip(&image_names).map(|(it, names)| (it.format, &names[0]));
    let all: Vec<_> = built.chain(substitutes.iter().map(|it| (it.shape.1, &it.name))).collect();
    Constants { kernels, has_load: config.cudarc && write_load(code, &all, top) }
}

/// The constants that no kernel may have, in a module with these `images`.
fn reserved<'a>(images: impl Iterator<Item = &'a String>) -> SortedSet<String> {
    let suffixed = images
        .flat_map(|name| ["", "_TEXT", "_WORDS", "_BYTES"].map(|suffix| format!("{name}{suffix}")));
    suffixed.chain(["MODULE".to_owned(), "VARIANTS".to_owned()]).collect()
}

/// The module's kernels, by demangled name.
fn functions<'a>(
    module: &'a Module,
    taken: &SortedSet<String>,
) -> SortedMap<&'a str, KernelConstant<'a>> {
    let mut instances = SortedMap::<&str, Vec<_>>::new();
    for image in module.measured_images() {
        for kernel in &image.kernels {
            instances.entry(&kernel.name).or_default().push((image, kernel));
        }
    }
    let constants = constants::of_kernels(&instances.keys().copied().collect::<Vec<_>>(), taken);
    let named = instances.into_iter().zip(constants);
    named
        .map(|((name, instances), constant)| (name, KernelConstant { constant, instances }))
        .collect()
}

impl KernelConstant<'_> {
    fn reference_to(&self, kernel: &Kernel) -> Option<Expr> {
        let at = self.instances.iter().position(|(_, other)| std::ptr::eq(*other, kernel))?;
        Some(Expr::code(format_args!("{}.targets[{at}]", self.constant)))
    }
}

/// Constants for the kernels that the chosen targets lack, as under `#if __CUDA_ARCH__`, and the
/// longer names that their overloads would have had. Returns each new constant, by its kernel.
fn write_declared_kernels(
    code: &mut Writer,
    declared: &DeclaredModule,
    built: &SortedMap<&str, KernelConstant<'_>>,
    taken: &SortedSet<String>,
) -> Vec<(String, String)> {
    if declared.kernels.keys().all(|name| built.contains_key(&**name)) {
        return Vec::new();
    }
    let names = declared.kernels.keys().map(String::as_str).chain(built.keys().copied());
    let names = Vec::from_iter(names.collect::<SortedSet<_>>());
    let in_use: SortedSet<_> = built.values().map(|kernel| &kernel.constant).collect();
    let constants = names.iter().zip(constants::of_kernels(&names, taken));
    let new = constants.filter(|(_, constant)| !in_use.contains(constant));
    let new: Vec<_> = new.map(|(name, constant)| ((*name).to_owned(), constant)).collect();
    for (name, constant) in &new {
        if let Some(same) = built.get(&**name) {
            code.item("A kernel of this module.").constant(constant, "Function", &same.constant);
        } else {
            let symbol = &declared.kernels[name];
            let targets = Expr::code("&[]");
            code.item(format_args!("A kernel that the targets in `{}` lack.", declared.variable))
                .constant(constant, "Function", structure!(Function { name, symbol, targets }));
        }
    }
    new
}

/// `load`, which links the one image that serves the most GPUs. `images` are formats and constants.
/// Returns whether cudarc can load any of them.
fn write_load(code: &mut Writer, images: &[(Format, &String)], top: &str) -> bool {
    let first = |wanted| images.iter().find(|(format, _)| *format == wanted);
    let Some((_, best)) = [Format::Fatbin, Format::Cubin, Format::Ptx].into_iter().find_map(first)
    else {
        return false;
    };
    code.undocumented().statement("extern crate std");
    code.item("Hands this module to the driver.\n\n# Errors\n\nIf the driver refuses it.").block(
        format_args!(
            "pub fn load(context: &std::sync::Arc<::cudarc::driver::CudaContext>) \
             -> Result<std::sync::Arc<::cudarc::driver::CudaModule>, {top}::LoadError>"
        ),
        |code| code.line(format_args!("{best}.load(context)")),
    );
    true
}
