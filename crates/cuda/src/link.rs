//! The device link, and the libraries that objects with CUDA code are linked with.

use std::collections::HashMap;
use std::fs;

use kernelsmith_backend::libraries;
use kernelsmith_backend::{Artifact, FunctionCost, Linkage, Object};
use kernelsmith_config::plan::names;
use kernelsmith_context::Triple;
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    Blob, CudaFeatures, CudaTarget, Digest, Error, Image, Result, SortedMap, SortedSet, Target,
    impl_binary, text,
};
use kernelsmith_nvidia::cubin::{self, Cubin};

use crate::measure::{self, Measured};
use crate::targets::{architectures, cuda_target, cuda_targets, gencode};
use crate::toolkit::Toolkit;
use crate::user_flags::{self, UserFlags};

const DEVICE_RUNTIME: &str = "static=cudadevrt";

pub(crate) fn linkage(
    toolkit: &Toolkit,
    objects: &[Object<'_>],
    worker: &Worker<'_>,
) -> Result<Linkage> {
    let context = worker.context();
    let is_relocatable = |object: &Object<'_>| {
        !object.unit.is_for_host() && UserFlags::of_unit(object.unit, context).is_relocatable()
    };
    let mut units = Vec::new();
    let mut relocatable = Vec::new();
    for object in objects {
        units.push(object.unit);
        if is_relocatable(object) {
            relocatable.push(object);
        }
    }
    let host_flags = match units.iter().find(|unit| !unit.is_for_host()) {
        Some(unit) => user_flags::choosing_the_host(unit),
        None => Vec::new(),
    };
    let mut linkage =
        Linkage { search_dirs: toolkit.library_dirs(&host_flags, worker)?, ..Linkage::default() };
    let mut flags = user_flags::for_device_link(&units);
    if relocatable.is_empty() && !flags.is_empty() {
        context.notice("`-Xnvlink` has no effect: there is a device link only with `rdc = true`");
    }
    if !relocatable.is_empty() {
        let archives = libraries::add_archives(
            &units,
            &linkage.search_dirs,
            &[DEVICE_RUNTIME],
            &mut flags,
            context,
        );
        let inputs =
            DeviceInputs { objects: &relocatable, host_flags: &host_flags, flags, archives };
        let DeviceLink { object, cubins } = device_link(toolkit, &inputs, worker)?;
        linkage.objects.push(object);
        let costs = costs_by_target(&cubins, &relocatable);
        for object in objects {
            let images = if is_relocatable(object) {
                Some(with_linked_figures(object, &cubins, &costs))
            } else {
                None
            };
            linkage.linked.push(images);
        }
        linkage.libraries.push(DEVICE_RUNTIME.to_owned());
    }
    let is_static = objects.iter().all(|object| object.unit.options.static_runtime != Some(false));
    for &library in runtime(&worker.context().platform.target, is_static) {
        linkage.libraries.push(library.to_owned());
    }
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

struct DeviceInputs<'a> {
    objects: &'a [&'a Object<'a>],
    /// The user's flags that choose the host compiler.
    host_flags: &'a [String],
    /// nvlink's options and libraries.
    flags: Vec<String>,
    archives: Vec<Digest>,
}

#[derive(Hash)]
struct DeviceLinkKey<'a> {
    contents: Vec<Digest>,
    targets: &'a SortedSet<CudaTarget>,
    host_flags: &'a [String],
    flags: &'a [String],
    compression: &'a [String],
}

/// The machine code to make. PTX is linked to machine code too, which gives its kernels their figures.
fn link_targets(objects: &[&Object<'_>]) -> SortedSet<CudaTarget> {
    let mut listed = Vec::new();
    for object in objects {
        listed.append(&mut cuda_targets(object.targets));
    }
    let mut targets = architectures(&listed);
    // nvcc takes `compute_100f` beside `sm_100`, and refuses machine code for both.
    for target in &architectures(&listed) {
        if target.features == CudaFeatures::Family {
            let plain = CudaTarget::sm(target.capability);
            targets.remove(if listed.contains(&plain) { target } else { &plain });
        }
    }
    targets
}

/// The additional object that a device link makes, and the cubins in it.
struct DeviceLink {
    object: Blob,
    cubins: Vec<Cubin>,
}

impl_binary!(DeviceLink { object, cubins });

/// Resolves device calls between files.
fn device_link(
    toolkit: &Toolkit,
    inputs: &DeviceInputs<'_>,
    worker: &Worker<'_>,
) -> Result<DeviceLink> {
    let DeviceInputs { objects, host_flags, ref flags, ref archives } = *inputs;
    let platform = &worker.context().platform;
    let targets = link_targets(objects);
    let mut contents = archives.clone();
    for object in objects {
        contents.push(Digest::of_bytes(&object.bytes));
    }
    let compression = toolkit.compression_flags(objects[0].unit.options.compression)?;
    let key =
        DeviceLinkKey { contents, targets: &targets, host_flags, flags, compression: &compression };
    worker.steps().run(key, || {
        let extension = if platform.target.is_msvc() { "obj" } else { "o" };
        let mut command = toolkit
            .for_target(platform, host_flags)?
            .args(host_flags)
            .args(&compression)
            .in_folder(worker.scratch.folder()?)
            .args(["-dlink", "--keep"])
            .args(gencode(targets.as_slice()));
        for (number, object) in objects.iter().enumerate() {
            // The object is named after its source, because link errors show this name.
            let name = format!("{number}-{}.{extension}", names::words(&object.unit.name));
            worker.scratch.write(&name, &object.bytes)?;
            command = command.arg(name);
        }
        let product = worker.scratch.path(format!("device-link.{extension}"))?;
        worker.run(&command.args(flags).arg("-o").arg(&product))?;
        let mut object = worker.product(&product)?;
        let mut cubins = Vec::new();
        for bytes in kept_cubins(worker)? {
            hide_library_folders(&mut object, &bytes);
            cubins.push(cubin::read(&bytes).map_err(|why| worker.bad_output(why))?);
        }
        Ok(DeviceLink { object: object.into(), cubins })
    })
}

/// The object's fatbin may be compressed, so the cubins are read from what `--keep` has left.
fn kept_cubins(worker: &Worker<'_>) -> Result<Vec<Vec<u8>>> {
    let folder = worker.scratch.folder()?;
    let mut cubins = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::io("list", folder))? {
        let Ok(entry) = entry else { continue };
        let file = entry.path();
        if file.extension().is_some_and(|extension| extension == "cubin") {
            cubins.push(worker.product(&file)?);
        }
    }
    Ok(cubins)
}

/// nvlink writes its command line into a note of `cubin`, and `object` may be published. The library
/// folders in that line become spaces, so that nothing moves.
fn hide_library_folders(object: &mut [u8], cubin: &[u8]) -> Option<()> {
    let note = cubin::tool_note(cubin)?;
    let at = text::find(object, cubin)?;
    let note = &mut object[at + note.start..at + note.end];
    let start = text::find(note, b" -L ")?;
    let length = text::find(&note[start..], b" -cpu-arch ")?;
    note[start..start + length].fill(b' ');
    Some(())
}

/// By target and symbol, what each of the user's functions adds to its callers.
type FunctionCosts<'a> = SortedMap<CudaTarget, HashMap<&'a str, FunctionCost>>;

fn costs_by_target<'a>(cubins: &[Cubin], objects: &[&Object<'a>]) -> FunctionCosts<'a> {
    let mut costs = FunctionCosts::new();
    for object in objects {
        for function in object.relocatable {
            let Some(cubin) = cubin_for(&function.target, cubins) else { continue };
            let known = costs.entry(cubin.target).or_default();
            // The linker may have taken any copy of an inline function, so assume the worst.
            let worst = known.entry(&*function.symbol).or_insert(function.cost);
            worst.spills = match (worst.spills, function.cost.spills) {
                (Some(one), Some(other)) => Some(one.max(other)),
                _ => None,
            };
            worst.calls_alloca |= function.cost.calls_alloca;
        }
    }
    costs
}

/// The images of `object`, with the figures that its kernels have in the linked `cubins`.
fn with_linked_figures(
    object: &Object<'_>,
    cubins: &[Cubin],
    costs: &FunctionCosts<'_>,
) -> Vec<Artifact> {
    let mut artifacts = Vec::new();
    for image in object.images {
        let mut image = image.clone();
        if let Some(cubin) = cubin_for(&image.target, cubins)
            && let Some(costs) = costs.get(&cubin.target)
        {
            let linked = measure::after_linking(&image.kernels, cubin, costs);
            take_figures(&mut image, linked);
        }
        // One file holds all the targets, so only the first image has its bytes.
        let bytes = if artifacts.is_empty() { object.bytes.clone() } else { Blob::default() };
        artifacts.push(Artifact { image, bytes });
    }
    artifacts
}

/// A kernel that the linker dropped keeps the figures of its own file.
fn take_figures(image: &mut Image, mut linked: Measured) {
    for kernel in linked.kernels {
        if let Some(at) = measure::index_of(&image.kernels, &kernel.symbol) {
            image.kernels[at] = kernel;
        }
    }
    if image.is_settled() {
        image.unread.append(&mut linked.unread);
    }
}

/// A linked cubin never says that it is for a family, and before 13.0 not that it is for `sm_90a`.
fn cubin_for<'a>(target: &Target, cubins: &'a [Cubin]) -> Option<&'a Cubin> {
    let target = cuda_target(target)?;
    let is_same_gpu = |cubin: &&Cubin| cubin.target.capability == target.capability;
    let exact =
        cubins.iter().rfind(|cubin| is_same_gpu(cubin) && cubin.target.features == target.features);
    exact.or_else(|| cubins.iter().rfind(is_same_gpu))
}
