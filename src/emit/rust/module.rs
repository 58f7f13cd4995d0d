//! The constants of one module: itself, its images and its kernels.

use std::collections::{BTreeMap, BTreeSet};

use super::{constants, kernel, literal, number, put, shader};
use crate::compile::Product;
use crate::config::Config;
use crate::model::{Format, Image, Kernel};

/// What a module's constants may name.
const TYPES: &str = "Aligned, Backend, Binding, BindingAccess, BindingKind, BlockSizeSource, Format, \
                     Function, Image, Kernel, LaunchBounds, Limiter, MetalSizes, Module, Occupancy, \
                     Parameter, PushConstants, Shader, SpecializationConstant, Spirv";

/// The file that the generated code includes beside an image's own, if it needs one.
pub(in crate::emit) fn companion(image: &Image, bytes: &[u8]) -> Option<(String, Vec<u8>)> {
    let contents = match image.format {
        Format::Ptx if !bytes.is_empty() => [bytes, b"\0"].concat(),
        // As literals: to see bytes as words would take `unsafe`, which the crate may forbid.
        Format::Spirv => {
            let mut array = String::from("[\n");
            for [a, b, c, d] in bytes.as_chunks().0 {
                put!(array, "0x{d:02x}{c:02x}_{b:02x}{a:02x},");
            }
            (array + "]\n").into_bytes()
        }
        _ => return None,
    };
    Some((companion_file(image), contents))
}

fn companion_file(image: &Image) -> String {
    format!("{}.in", image.file)
}

pub(super) fn write(code: &mut String, config: &Config, product: &Product, top: &str) {
    let module = &product.module;
    let image_names = constants::of_images(&module.images);
    put!(code, "#[allow(unused_imports)]\nuse {top}::{{{TYPES}}};\n");
    let images: Vec<_> = image_names.iter().map(|names| &*names[0]).collect();
    put!(
        code,
        "/// This module, with all its images. Naming it links them all.\npub const MODULE: Module = Module {{"
    );
    put!(
        code,
        "    name: {},\n    backend: Backend::{:?},\n    images: &[{}],\n}};",
        literal(&module.name),
        module.backend,
        images.join(", ")
    );

    // Each kernel by name, with its figures in each image that has any.
    let mut functions = BTreeMap::<&str, Vec<(&Image, &Kernel)>>::new();
    for image in module.measured_images() {
        for kernel in &image.kernels {
            functions.entry(&kernel.name).or_default().push((image, kernel));
        }
    }
    let suffixed = image_names
        .iter()
        .flatten()
        .flat_map(|name| ["", "_TEXT", "_WORDS", "_BYTES"].map(|suffix| format!("{name}{suffix}")));
    let taken: BTreeSet<_> = suffixed.chain(["MODULE".to_owned(), "VARIANTS".to_owned()]).collect();
    let names: Vec<_> = functions.keys().copied().collect();
    let constant_of: BTreeMap<_, _> =
        names.iter().copied().zip(constants::of_kernels(&names, &taken)).collect();

    for ((image, bytes), names) in module.images.iter().zip(&product.bytes).zip(&image_names) {
        let reference = |kernel: &Kernel| {
            let position = |all: &Vec<(_, &Kernel)>| {
                all.iter().position(|(_, other)| std::ptr::eq(*other, kernel))
            };
            match functions.get(&*kernel.name).and_then(position) {
                Some(at) => format!("{}.targets[{at}]", constant_of[&*kernel.name]),
                None => kernel::named(kernel, image),
            }
        };
        write_image(code, image, bytes.len(), names, image.kernels.iter().map(reference));
    }
    for (name, instances) in &functions {
        put!(
            code,
            "\n/// A kernel of this module.\npub const {}: Function = Function {{",
            constant_of[name]
        );
        put!(
            code,
            "    name: {},\n    symbol: {},\n    targets: &[",
            literal(name),
            literal(&instances[0].1.symbol)
        );
        for (image, kernel) in instances {
            put!(code, "        {},", kernel::measured(kernel, image));
        }
        put!(code, "    ],\n}};");
    }
    if config.cudarc {
        write_load(code, &module.images, &image_names, top);
    }
}

fn write_image(
    code: &mut String,
    image: &Image,
    size: usize,
    names: &[String],
    kernels: impl Iterator<Item = String>,
) {
    let (name, target, format) = (&names[0], &image.target, image.format);
    let (file, size) = match format {
        Format::Ptx if size > 0 => (companion_file(image), size + 1),
        _ => (image.file.clone(), size),
    };
    let bytes = if format == Format::Object {
        "&[]".to_owned()
    } else {
        // A `static`, so that the bytes are in the program once, however often they are named.
        put!(
            code,
            "\nstatic {name}_BYTES: Aligned<[u8; {}]> = Aligned(*include_bytes!({}));",
            number(size as u64),
            literal(&file)
        );
        format!("&{name}_BYTES.0")
    };
    put!(code, "\n/// The `{format}` for `{target}`.\npub const {name}: Image = Image {{");
    put!(
        code,
        "    target: \"{target}\",\n    format: Format::{format:?},\n    bytes: {bytes},\n    kernels: &["
    );
    kernels.for_each(|kernel| put!(code, "        {kernel},"));
    put!(
        code,
        "    ],\n    spirv: {},\n}};",
        kernel::optional(image.spirv.as_ref(), shader::module)
    );

    let other_form = match format {
        Format::Spirv => {
            Some(("_WORDS", "&[u32]", format!("&include!({})", literal(&companion_file(image)))))
        }
        _ if format.is_text() => {
            Some(("_TEXT", "&str", format!("include_str!({})", literal(&image.file))))
        }
        _ => None,
    };
    if let Some((suffix, kind, value)) = &other_form {
        put!(code, "/// The same, as a `{kind}`.\npub const {name}{suffix}: {kind} = {value};");
    }
    for alias in &names[1..] {
        put!(
            code,
            "/// `{name}`, by a name that does not depend on the targets.\npub const {alias}: Image = {name};"
        );
        if let Some((suffix, kind, _)) = &other_form {
            put!(
                code,
                "/// The same, as a `{kind}`.\npub const {alias}{suffix}: {kind} = {name}{suffix};"
            );
        }
    }
}

/// `load`, which links the one image that serves the most GPUs.
fn write_load(code: &mut String, images: &[Image], names: &[Vec<String>], top: &str) {
    let first = |format| images.iter().position(|image| image.format == format);
    let Some(best) = [Format::Fatbin, Format::Cubin, Format::Ptx].into_iter().find_map(first)
    else {
        return;
    };
    put!(
        code,
        "\nextern crate std;\n\n/// Hands this module to the driver.\n///\n/// # Errors\n///\n/// If the driver refuses it."
    );
    put!(code, "pub fn load(context: &std::sync::Arc<::cudarc::driver::CudaContext>)");
    put!(
        code,
        "    -> Result<std::sync::Arc<::cudarc::driver::CudaModule>, {top}::LoadError> {{\n    {}.load(context)\n}}",
        names[best][0]
    );
}
