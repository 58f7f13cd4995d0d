//! Modules from precompiled binaries.

use kernelsmith_backend::{Backends, Driver, Probe, Product};
use kernelsmith_config::Config;
use kernelsmith_config::plan::{Kind, Plan, Unit};
use kernelsmith_context::files;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Error, ErrorCode, Format, Result, limits};

/// The module of each precompiled binary of `plan`, or the errors of all that cannot be read.
pub(crate) fn all(
    backends: Backends,
    config: &Config,
    plan: &Plan,
    worker: &Worker<'_>,
) -> Result<Vec<Product>> {
    let mut products = Vec::new();
    let mut errors = Vec::new();
    for unit in &plan.units {
        let Kind::Prebuilt(format) = unit.kind else { continue };
        let Ok(driver) = backends.driver(unit.backend) else { continue };
        match import(driver, unit, format, config, worker) {
            Ok(product) => products.push(product),
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)?;
    Ok(products)
}

fn import(
    driver: &Driver,
    unit: &Unit,
    format: Format,
    config: &Config,
    worker: &Worker<'_>,
) -> Result<Product> {
    let context = worker.context();
    let path = context.workspace.resolve(&unit.source);
    context.watch(&path);
    let bytes = files::read(&path, limits::SOURCE_BYTES)?;
    let artifacts = (driver.import)(format, bytes.into()).map_err(|why| {
        Error::new(ErrorCode::BadSource, format!("{} is no valid {format}: {why}", unit.origin))
    })?;
    let Some(review) = driver.review_import else {
        return Ok(Product::new(unit, artifacts));
    };

    let backend = unit.backend;
    let probe = Probe { backend, context, config: config.backend(backend), worker };
    let reviewed = review(artifacts, unit, &probe)?;
    let mut product = Product::new(unit, reviewed.artifacts);
    product.module.warnings = reviewed.warnings;
    product.module.interface = reviewed.interface;
    Ok(product)
}
