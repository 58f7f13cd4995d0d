//! The objects that go into the archive.

use kernelsmith_backend::Product;
use kernelsmith_compile::Built;
use kernelsmith_config::plan::names;
use kernelsmith_model::{Digest, Format, SortedSet};

/// A member of the archive.
pub(super) struct HostObject<'a> {
    /// What made it, for messages.
    pub title: String,
    /// Its file's name without the extension, which the linker's messages show.
    pub stem: String,
    pub bytes: &'a [u8],
    pub digest: Digest,
    /// The symbols of its kernels.
    pub kernels: SortedSet<&'a str>,
}

/// Those of the modules, and then those of the device links.
pub(super) fn all_of(built: &Built) -> Vec<HostObject<'_>> {
    let mut objects = Vec::new();
    for product in &built.products {
        if let Some(object) = of_module(product) {
            objects.push(object);
        }
    }
    if objects.is_empty() {
        return objects;
    }
    for (backend, linkage) in &built.linkages {
        for bytes in &linkage.objects {
            objects.push(HostObject {
                title: format!("the device link of {backend}"),
                stem: format!("{backend}-device-link"),
                bytes,
                digest: Digest::of_bytes(bytes),
                kernels: SortedSet::new(),
            });
        }
    }
    objects
}

fn of_module(Product { module, bytes, .. }: &Product) -> Option<HostObject<'_>> {
    if module.stub {
        return None;
    }
    // One file holds all the targets, and its bytes go with the first.
    let first = module.images.iter().position(|image| image.format == Format::Object)?;
    let bytes = bytes.get(first)?;
    let mut kernels = Vec::new();
    for image in &module.images {
        for kernel in &image.kernels {
            kernels.push(kernel.symbol.as_str());
        }
    }
    Some(HostObject {
        title: format!("the {} module `{}`", module.backend, module.name),
        stem: names::words(&module.name),
        bytes,
        digest: Digest::of_bytes(bytes),
        kernels: SortedSet::from_iter(kernels),
    })
}
