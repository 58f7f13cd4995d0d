//! What objects with device code need, to become part of a program.

use std::collections::BTreeSet;

use super::{Toolkit, arguments, cuda_target};
use crate::backend::{Linkage, Object};
use crate::config::Triple;
use crate::error::Result;
use crate::exec::{Blob, Digest, Worker};
use crate::model::CudaTarget;

pub(super) fn linkage(
    toolkit: &Toolkit,
    objects: &[Object<'_>],
    worker: &Worker<'_>,
) -> Result<Linkage> {
    let is_relocatable = |object: &&Object<'_>| arguments::is_relocatable(object.unit);
    let relocatable: Vec<_> = objects.iter().filter(is_relocatable).collect();
    let host_flags =
        objects.first().map(|object| arguments::host_flags(object.unit)).unwrap_or_default();
    let mut linkage =
        Linkage { search_dirs: toolkit.library_dirs(&host_flags, worker)?, ..Linkage::default() };
    if !relocatable.is_empty() {
        linkage.objects.push(device_link(toolkit, &relocatable, &host_flags, worker)?);
        linkage.libraries.push("static=cudadevrt".to_owned());
    }
    let is_static = objects.iter().all(|object| object.unit.options.static_runtime != Some(false));
    linkage.libraries.extend(
        runtime(&worker.context().platform.target, is_static).iter().map(|&name| name.to_owned()),
    );
    Ok(linkage)
}

/// The CUDA runtime, what that needs, and the C++ library.
fn runtime(target: &Triple, is_static: bool) -> &'static [&'static str] {
    match (target.is_msvc(), is_static) {
        (true, true) => &["static=cudart_static"],
        (true, false) => &["cudart"],
        (false, true) => {
            &["static=cudart_static", "dylib=stdc++", "dylib=dl", "dylib=rt", "dylib=pthread"]
        }
        (false, false) => &["dylib=cudart", "dylib=stdc++"],
    }
}

/// Resolves the calls between files, into one more object.
fn device_link(
    toolkit: &Toolkit,
    objects: &[&Object<'_>],
    host_flags: &[String],
    worker: &Worker<'_>,
) -> Result<Blob> {
    let targets = objects.iter().flat_map(|object| &object.targets).filter_map(cuda_target);
    let targets: BTreeSet<_> = targets.map(CudaTarget::machine_code).collect();
    let contents: Vec<_> = objects.iter().map(|object| Digest::of_bytes(&object.bytes)).collect();
    worker.step(("device link", contents, &targets, host_flags), || {
        let extension = if worker.context().platform.target.is_msvc() { "obj" } else { "o" };
        let mut command = toolkit
            .for_target(&worker.context().platform, host_flags)?
            .args(host_flags)
            .in_folder(worker.scratch()?)
            .arg("-dlink");
        command = command.args(
            targets.iter().map(|target| format!("-gencode=arch={},code={target}", target.ptx())),
        );
        for (number, object) in objects.iter().enumerate() {
            // Named after its source, which is what the user is told of in an error.
            let name =
                format!("{number}-{}.{extension}", crate::plan::names::words(&object.unit.name));
            worker.write(&name, &object.bytes)?;
            command = command.arg(name);
        }
        let product = worker.scratch()?.join(format!("device-link.{extension}"));
        worker.run(&command.arg("-o").arg(&product))?;
        Ok(worker.product(&product)?.into())
    })
}
