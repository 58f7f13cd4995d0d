//! Modules from precompiled binaries.

mod device_link;
mod host_binaries;
mod merge;

use kernelsmith_backend::import::{self, Import, Imported, Part, Precompiled};
use kernelsmith_backend::{Artifact, Backends, Driver, Probe, Product};
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_context::files;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Blob, Digest, Error, ErrorCode, Format, Image, Result, Target, limits};

pub use self::merge::with_foreign;
use crate::built::Built;

#[derive(Clone, Copy)]
pub(crate) struct Importer<'a> {
    pub backends: Backends,
    pub config: &'a Config,
}

/// The products of one precompiled file.
struct Products {
    embedded: Product,
    /// The images that a fatbin or a bundle holds, and that are not embedded by themselves.
    others: Option<Product>,
}

impl Importer<'_> {
    /// Adds the modules of each precompiled binary of `plan`, or gives the errors of all that cannot
    /// be read.
    pub(crate) fn run(self, plan: &Plan, worker: &Worker<'_>, built: &mut Built) -> Result<()> {
        let mut files = Vec::new();
        for unit in &plan.units {
            if let Kind::Prebuilt(format) = unit.kind {
                files.push((unit, format));
            }
        }
        let import = |worker: &Worker<'_>, &(unit, format): &_| self.file(unit, format, worker);
        let mut errors = Vec::new();
        for result in worker.each(&files, |(unit, _)| unit.size, import) {
            match result {
                Ok(Products { embedded, others }) => {
                    built.products.push(embedded);
                    built.foreign.extend(others);
                }
                Err(error) => errors.push(error),
            }
        }
        match self.host_binaries(&plan.host_binaries, worker) {
            Ok(mut products) => built.foreign.append(&mut products),
            Err(error) => errors.push(error),
        }
        Error::all(errors)
    }

    fn file(self, unit: &Unit, format: Format, worker: &Worker<'_>) -> Result<Products> {
        let driver = self.backends.driver(unit.backend)?;
        let bytes = read(&unit.source, worker)?;
        let artifacts = match driver.import {
            Import::Nothing => {
                return Err(import::invalid(
                    unit,
                    format,
                    &format_args!("{} takes none", unit.backend),
                ));
            }
            Import::Plain(read) => {
                read(bytes).map_err(|why| import::invalid(unit, format, &why))?
            }
            Import::DeviceCode(_) => {
                let ptx = unit.ptx_beside.as_ref().map(|ptx| read(ptx, worker)).transpose()?;
                let file = Precompiled { unit, format, bytes, ptx };
                let products = embed(self.device_code(driver, &file, worker)?, file);
                self.mention_if_empty(&products, worker);
                return Ok(products);
            }
        };
        let Some(review) = driver.review_import else {
            return Ok(Products { embedded: Product::new(unit, artifacts), others: None });
        };
        let reviewed = review(artifacts, unit, &self.probe(driver, worker))?;
        let mut product = Product::new(unit, reviewed.artifacts);
        product.module.warnings = reviewed.warnings;
        product.module.interface = reviewed.interface;
        Ok(Products { embedded: product, others: None })
    }

    fn device_code(
        self,
        driver: &Driver,
        file: &Precompiled<'_>,
        worker: &Worker<'_>,
    ) -> Result<Imported> {
        let Import::DeviceCode(import) = driver.import else { return Ok(Imported::default()) };
        worker.assign(file.unit.origin.clone(), Digest::default());
        let mut imported = import(file, &self.probe(driver, worker))?;
        let workspace = &worker.context().workspace;
        for Part { artifact, .. } in &mut imported.parts {
            for kernel in &mut artifact.image.kernels {
                for location in kernel.locations_mut() {
                    location.file = workspace.tidy(&location.file);
                }
            }
        }
        Ok(imported)
    }

    fn probe<'a>(&'a self, driver: &Driver, worker: &'a Worker<'a>) -> Probe<'a> {
        let backend = driver.backend;
        Probe { backend, context: worker.context(), config: self.config.backend(backend), worker }
    }

    /// A file of CUDA or HIP with no kernel passes every rule, so the crate's author is told.
    fn mention_if_empty(self, Products { embedded, others }: &Products, worker: &Worker<'_>) {
        let is_empty = |product: &Product| {
            let images = &product.module.images;
            images.iter().all(|image| image.kernels.is_empty() && !image.kernels_unknown)
        };
        if is_empty(embedded) && others.iter().all(is_empty) && !self.config.policy.is_dependency {
            worker.context().notice(format!("{} has no kernel", embedded.unit.origin));
        }
    }

    /// Says that something has not been checked, which under `KERNELSMITH_LINTS=deny` is an error.
    fn unchecked(self, message: String, worker: &Worker<'_>) -> Result<()> {
        if self.config.policy.is_strict {
            let note = "under KERNELSMITH_LINTS=deny what is not checked fails";
            return Err(Error::new(ErrorCode::BadSource, message).note(note));
        }
        worker.context().notice(message);
        Ok(())
    }
}

fn read(file: &str, worker: &Worker<'_>) -> Result<Blob> {
    let context = worker.context();
    let path = context.workspace.resolve(file);
    context.watch(&path);
    Ok(files::read(&path, limits::SOURCE_BYTES)?.into())
}

/// Embeds a file, and each part that it holds uncompressed.
fn embed(imported: Imported, file: Precompiled<'_>) -> Products {
    let mut embedded = Vec::<Artifact>::new();
    let mut others = Vec::new();
    for Part { artifact, is_embedded } in imported.parts {
        // Concatenated fatbins have several entries for one target, whose names would collide.
        let Image { format, target, .. } = &artifact.image;
        let is_alike =
            |other: &Artifact| other.image.format == *format && other.image.target == *target;
        if is_embedded && !embedded.iter().any(is_alike) {
            embedded.push(artifact);
        } else {
            others.push(artifact);
        }
    }
    if let Some(format) = imported.container {
        let parts = embedded.iter().map(|part| &part.image);
        let mut image = Image::repackaging(Target::All, format, parts);
        // A denied rule must report the entries that were not read.
        image.repackaged = imported.gaps.is_empty();
        let has_more = others.iter().any(|part| !part.image.kernels.is_empty());
        image.kernels_unknown = image.kernels.is_empty() && (has_more || !image.repackaged);
        embedded.push(Artifact { image, bytes: file.bytes });
    }
    Products {
        embedded: Product::new(file.unit, embedded),
        others: (!others.is_empty()).then(|| Product::new(file.unit, others)),
    }
}
