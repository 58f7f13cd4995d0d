//! Hands the objects of each backend's linked sources to its toolchain, all together.

use kernelsmith_backend::messages;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Backend, Result};

use crate::built::Built;
use crate::objects;
use crate::tools::{Toolbox, Tools};

pub(crate) fn all(toolbox: &Toolbox, worker: &Worker<'_>, built: &mut Built) -> Result<()> {
    for (&backend, tools) in toolbox {
        link(backend, tools, worker, built)?;
    }
    Ok(())
}

fn link(backend: Backend, tools: &Tools, worker: &Worker<'_>, built: &mut Built) -> Result<()> {
    let mut objects = Vec::new();
    for product in &built.products {
        if product.unit.backend == backend
            && let Some(object) = product.object()
        {
            objects.push(object);
        }
    }
    if objects.is_empty() {
        return Ok(());
    }

    worker.assign(format!("the linked {backend} sources"), tools.identity);
    objects::check(&objects, worker.context())?;
    let (linkage, record) = worker.log.capture(|| tools.toolchain.link(&objects, worker));
    let mut warnings = messages::warnings(&record.printed());
    worker.log.append(record);
    let mut linkage = linkage?;

    let mut images_by_object = std::mem::take(&mut linkage.linked).into_iter();
    for product in &mut built.products {
        if product.unit.backend != backend || product.object().is_none() {
            continue;
        }
        let Some(images) = images_by_object.next() else { break };
        // The linker's messages are about no one module, so they go to the first that it linked.
        if images.is_some() {
            product.module.warnings.append(&mut warnings);
        }
        product.replace_images(images);
    }
    built.linkages.insert(backend, linkage);
    Ok(())
}
