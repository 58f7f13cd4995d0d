//! The constants of one module: itself, its images and its kernels.

use std::collections::{BTreeMap, BTreeSet};

use super::expr::{Expr, ToExpr, structure};
use super::writer::Writer;
use super::{constants, image, kernel};
use crate::compile::Product;
use crate::config::Config;
use crate::model::{Format, Image, Kernel, Module};

/// The types that a module's constants may name.
const TYPES: &str = "Aligned, Backend, Binding, BindingAccess, BindingKind, BlockSizeSource, Format, \
                     Function, Image, Kernel, LaunchBounds, Limiter, MetalSizes, Module, Occupancy, \
                     Parameter, PushConstants, Shader, SpecializationConstant, Spirv";

/// One kernel, with its figures in each image that has any.
struct KernelConstant<'a> {
    constant: String,
    instances: Vec<(&'a Image, &'a Kernel)>,
}

pub(super) fn write(code: &mut Writer, config: &Config, product: &Product, top: &str) {
    let module @ Module { name, backend, .. } = &product.module;
    let image_names = constants::of_images(&module.images);
    let functions = functions(module, &image_names);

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
    if config.cudarc {
        write_load(code, &module.images, &image_names, top);
    }
}

/// The module's kernels, by demangled name.
fn functions<'a>(
    module: &'a Module,
    image_names: &[Vec<String>],
) -> BTreeMap<&'a str, KernelConstant<'a>> {
    let mut instances = BTreeMap::<&str, Vec<_>>::new();
    for image in module.measured_images() {
        for kernel in &image.kernels {
            instances.entry(&kernel.name).or_default().push((image, kernel));
        }
    }
    let suffixed = image_names
        .iter()
        .flatten()
        .flat_map(|name| ["", "_TEXT", "_WORDS", "_BYTES"].map(|suffix| format!("{name}{suffix}")));
    let taken: BTreeSet<_> = suffixed.chain(["MODULE".to_owned(), "VARIANTS".to_owned()]).collect();
    let constants = constants::of_kernels(&instances.keys().copied().collect::<Vec<_>>(), &taken);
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

/// `load`, which links the one image that serves the most GPUs.
fn write_load(code: &mut Writer, images: &[Image], names: &[Vec<String>], top: &str) {
    let first = |format| images.iter().position(|image| image.format == format);
    let Some(best) = [Format::Fatbin, Format::Cubin, Format::Ptx].into_iter().find_map(first)
    else {
        return;
    };
    code.undocumented().statement("extern crate std");
    code.item("Hands this module to the driver.\n\n# Errors\n\nIf the driver refuses it.").block(
        format_args!(
            "pub fn load(context: &std::sync::Arc<::cudarc::driver::CudaContext>) \
             -> Result<std::sync::Arc<::cudarc::driver::CudaModule>, {top}::LoadError>"
        ),
        |code| code.line(format_args!("{}.load(context)", names[best][0])),
    );
}
