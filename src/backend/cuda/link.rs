//! The device link, and the libraries that objects with CUDA code are linked with.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use super::measure::{self, Measured};
use super::{Toolkit, arguments, cuda_target};
use crate::backend::{Artifact, FunctionCost, Linkage, Object};
use crate::config::Triple;
use crate::error::{Error, Result};
use crate::exec::{Blob, Digest, Worker};
use crate::inspect::cubin::{self, Cubin};
use crate::model::{CudaFeatures, CudaTarget, Image, Target};
use crate::plan::names;

pub(super) fn linkage(
    toolkit: &Toolkit,
    objects: &[Object<'_>],
    worker: &Worker<'_>,
) -> Result<Linkage> {
    let is_relocatable =
        |object: &&Object<'_>| arguments::is_relocatable(object.unit, worker.context());
    let relocatable: Vec<_> = objects.iter().filter(is_relocatable).collect();
    let host_flags =
        objects.first().map(|object| arguments::host_flags(object.unit)).unwrap_or_default();
    let mut linkage =
        Linkage { search_dirs: toolkit.library_dirs(&host_flags, worker)?, ..Linkage::default() };
    if !relocatable.is_empty() {
        let (object, cubins) = device_link(toolkit, &relocatable, &host_flags, worker)?;
        linkage.objects.push(object);
        let costs = costs_by_target(&cubins, &relocatable);
        let images = |it| is_relocatable(&it).then(|| with_linked_figures(it, &cubins, &costs));
        linkage.linked = objects.iter().map(images).collect();
        linkage.libraries.push("static=cudadevrt".to_owned());
    }
    let is_static = objects.iter().all(|object| object.unit.options.static_runtime != Some(false));
    linkage.libraries.extend(
        runtime(&worker.context().platform.target, is_static).iter().map(|&name| name.to_owned()),
    );
    Ok(linkage)
}

/// The CUDA runtime, its dependencies, and the C++ standard library.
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

#[derive(Hash)]
struct DeviceLinkKey<'a> {
    contents: Vec<Digest>,
    targets: &'a BTreeSet<CudaTarget>,
    host_flags: &'a [String],
    compression: &'a [String],
}

/// The machine code to make. PTX is linked to machine code too, which gives its kernels their figures.
fn link_targets(objects: &[&Object<'_>]) -> BTreeSet<CudaTarget> {
    let listed = objects.iter().flat_map(|object| object.targets).filter_map(cuda_target);
    let listed: BTreeSet<_> = listed.collect();
    let mut targets: BTreeSet<_> = listed.iter().map(|target| target.machine_code()).collect();
    // nvcc takes `compute_100f` beside `sm_100`, and refuses machine code for both.
    for family in targets.clone().iter().filter(|it| it.features == CudaFeatures::Family) {
        let plain = CudaTarget::sm(family.capability);
        targets.remove(if listed.contains(&plain) { family } else { &plain });
    }
    targets
}

/// Resolves device calls between files. Returns the additional object and the cubins in it.
fn device_link(
    toolkit: &Toolkit,
    objects: &[&Object<'_>],
    host_flags: &[String],
    worker: &Worker<'_>,
) -> Result<(Blob, Vec<Cubin>)> {
    let targets = link_targets(objects);
    let contents: Vec<_> = objects.iter().map(|object| Digest::of_bytes(&object.bytes)).collect();
    let compression = super::fatbin::compression_flags(toolkit, objects[0].unit)?;
    let key = DeviceLinkKey { contents, targets: &targets, host_flags, compression: &compression };
    worker.steps().run(key, || {
        let extension = if worker.context().platform.target.is_msvc() { "obj" } else { "o" };
        let mut command = toolkit
            .for_target(&worker.context().platform, host_flags)?
            .args(host_flags)
            .args(&compression)
            .in_folder(worker.scratch.folder()?)
            .args(["-dlink", "--keep"]);
        command = command.args(
            targets.iter().map(|target| format!("-gencode=arch={},code={target}", target.ptx())),
        );
        for (number, object) in objects.iter().enumerate() {
            // The object is named after its source, because link errors show this name.
            let name = format!("{number}-{}.{extension}", names::words(&object.unit.name));
            worker.scratch.write(&name, &object.bytes)?;
            command = command.arg(name);
        }
        let product = worker.scratch.path(format!("device-link.{extension}"))?;
        worker.run(&command.arg("-o").arg(&product))?;
        let kept = fs::read_dir(worker.scratch.folder()?).into_iter().flatten().flatten();
        let cubins =
            kept.map(|file| file.path()).filter(|file| file.extension() == Some("cubin".as_ref()));
        let read = |file: PathBuf| {
            cubin::read(&worker.product(&file)?).map_err(|why| worker.bad_output(why))
        };
        let cubins = Error::gather(cubins.map(read))?;
        Ok((worker.product(&product)?.into(), cubins))
    })
}

/// By target and symbol, what each of the user's functions adds to its callers.
type FunctionCosts<'a> = HashMap<CudaTarget, HashMap<&'a str, FunctionCost>>;

fn costs_by_target<'a>(cubins: &[Cubin], objects: &[&Object<'a>]) -> FunctionCosts<'a> {
    let mut costs = HashMap::<_, HashMap<_, _>>::new();
    for function in objects.iter().flat_map(|object| object.relocatable) {
        let Some(cubin) = cubin_for(&function.target, cubins) else { continue };
        let known = costs.entry(cubin.target).or_default();
        // The linker may have taken any copy of an inline function, so assume the worst.
        let worst = known.entry(&*function.symbol).or_insert(function.cost);
        worst.spills = worst.spills.zip(function.cost.spills).map(|(one, other)| one.max(other));
        worst.calls_alloca |= function.cost.calls_alloca;
    }
    costs
}

/// The images of `object`, with the figures that its kernels have in the linked `cubins`.
fn with_linked_figures(
    object: &Object<'_>,
    cubins: &[Cubin],
    costs: &FunctionCosts<'_>,
) -> Vec<Artifact> {
    let updated = |mut image: Image| {
        let cubin = cubin_for(&image.target, cubins);
        let Some((cubin, costs)) = cubin.and_then(|it| Some((it, costs.get(&it.target)?))) else {
            return image;
        };
        let Measured { kernels, unread, .. } = measure::after_linking(&image.kernels, cubin, costs);
        // A kernel that the linker dropped keeps the figures of its own file.
        for kernel in kernels {
            if let Ok(at) = image.kernels.binary_search_by(|own| own.symbol.cmp(&kernel.symbol)) {
                image.kernels[at] = kernel;
            }
        }
        if image.is_settled() {
            image.unread.extend(unread);
        }
        image
    };
    // One file holds all the targets, so only the first image has its bytes.
    let mut bytes = object.bytes.clone();
    let artifact = |image| Artifact { image, bytes: std::mem::take(&mut bytes) };
    object.images.iter().cloned().map(updated).map(artifact).collect()
}

/// A linked cubin never says that it is for a family, and before 13.0 not that it is for `sm_90a`.
fn cubin_for<'a>(target: &Target, cubins: &'a [Cubin]) -> Option<&'a Cubin> {
    let target = cuda_target(target)?;
    let same_gpu = cubins.iter().filter(|cubin| cubin.target.capability == target.capability);
    same_gpu.max_by_key(|cubin| cubin.target.features == target.features)
}
