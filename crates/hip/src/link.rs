//! The device link, and the libraries that objects with HIP code are linked with.

use std::path::{Path, PathBuf};

use kernelsmith_amd::host;
use kernelsmith_backend::{Artifact, Linkage, Object, libraries};
use kernelsmith_context::Context;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Blob, Digest, Error, Format, Image, Result, SortedSet, Target, sorted};

use crate::compiler::Hip;
use crate::object::code_object;
use crate::relocatable::{RELOCATABLE, is_relocatable};
use crate::variables;

#[derive(Hash)]
struct DeviceLinkKey<'a> {
    objects: &'a [&'a Blob],
    flags: &'a [String],
    archives: Vec<Digest>,
}

pub(crate) fn linkage(hip: &Hip, objects: &[Object<'_>], worker: &Worker<'_>) -> Result<Linkage> {
    let context = worker.context();
    let mut linkage = Linkage {
        search_dirs: runtime_dirs(context, &homes_above(&hip.clang.installation.programs[0])),
        libraries: runtime(objects, context),
        ..Linkage::default()
    };
    let mut relocatable = Vec::new();
    let mut first_flags = None;
    for object in objects {
        if is_relocatable(object.unit, context) {
            relocatable.push(&object.bytes);
            first_flags.get_or_insert(&object.unit.options.flags);
        }
    }
    let Some(flags) = first_flags else { return Ok(linkage) };

    let mut flags = flags.clone();
    let mut units = Vec::new();
    for object in objects {
        units.push(object.unit);
    }
    let archives = libraries::add_archives(&units, &linkage.search_dirs, &[], &mut flags, context);
    let flags = &flags;
    let key = DeviceLinkKey { objects: &relocatable, flags, archives };
    let (object, linked) =
        worker.steps().run(key, || link_device_code(hip, &relocatable, flags, worker))?;
    linkage.objects.push(object);
    for object in objects {
        let images = if is_relocatable(object.unit, context) {
            Some(share_of(object, &linked))
        } else {
            None
        };
        linkage.linked.push(images);
    }
    Ok(linkage)
}

/// The HIP runtime, and the C++ standard library.
fn runtime(objects: &[Object<'_>], context: &Context) -> Vec<String> {
    let mut libraries = vec!["dylib=amdhip64".to_owned()];
    if !context.platform.target.is_msvc() {
        let asks_for_libcxx = |object: &Object<'_>| {
            object.unit.options.flags.iter().any(|flag| flag == "-stdlib=libc++")
        };
        let name = if objects.iter().any(asks_for_libcxx) { "c++" } else { "stdc++" };
        libraries.push(format!("dylib={name}"));
    }
    libraries
}

/// Debian's runtime is on the linker's default path. ROCm's is beside the compiler's `bin`, or up
/// to two folders above that.
fn homes_above(compiler: &Path) -> Vec<PathBuf> {
    let mut homes = Vec::new();
    let Ok(mut folder) = compiler.canonicalize() else { return homes };
    folder.pop();
    while homes.len() < 3 && folder.pop() {
        homes.push(folder.clone());
    }
    homes
}

/// The folder of the runtime, in the installations that variables name or else in one of `others`.
pub(crate) fn runtime_dirs(context: &Context, others: &[PathBuf]) -> Vec<PathBuf> {
    let mut homes = Vec::new();
    for variable in &[variables::HIP_PATH, variables::ROCM_PATH] {
        if let Some(home) = context.env.path(variable) {
            homes.push(home);
        }
    }
    homes.extend_from_slice(others);
    for home in &homes {
        let folder = home.join("lib");
        if folder.join("libamdhip64.so").exists() || folder.join("amdhip64.lib").exists() {
            return vec![folder];
        }
    }
    Vec::new()
}

/// The object that holds the device code of all `objects`, and that code for each target.
fn link_device_code(
    hip: &Hip,
    objects: &[&Blob],
    flags: &[String],
    worker: &Worker<'_>,
) -> Result<(Blob, Vec<Artifact>)> {
    let mut targets = Vec::new();
    for object in objects {
        for target in host::unlinked_targets(object) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
    }
    sorted::sort_by_key(&mut targets, Target::to_string);

    let archive = worker.scratch.path("device.a")?;
    // `--emit-static-lib` is the only device link that every version has. The archive also
    // holds the host objects.
    let mut command = hip.with_host(&targets, worker).args(flags);
    command = command.arg(RELOCATABLE).arg("--hip-link").arg("--emit-static-lib");
    let mut errors = Vec::new();
    for (number, object) in objects.iter().enumerate() {
        match worker.scratch.write(&format!("{number}.o"), object) {
            Ok(file) => command = command.arg(&file),
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)?;
    worker.run(&command.arg("-o").arg(&archive))?;

    let archive = worker.product(&archive)?;
    for member in host::members(&archive) {
        if host::bundle(member).is_some() {
            return Ok((member.to_vec().into(), measure_all(hip, member, &targets, worker)?));
        }
    }
    Err(worker.bad_output("the device link made no bundle"))
}

fn measure_all(
    hip: &Hip,
    object: &[u8],
    targets: &[Target],
    worker: &Worker<'_>,
) -> Result<Vec<Artifact>> {
    let mut artifacts = Vec::new();
    let mut errors = Vec::new();
    for target in targets {
        match measure(hip, object, target, worker) {
            Ok(artifact) => artifacts.push(artifact),
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)?;
    Ok(artifacts)
}

/// The code for `target` in the linked `object`, with its figures.
fn measure(hip: &Hip, object: &[u8], target: &Target, worker: &Worker<'_>) -> Result<Artifact> {
    let bytes = code_object(object, target, worker)?;
    let (mut image, is_plain) = hip.tools.read(bytes, target, worker)?;
    if !is_plain {
        kernelsmith_amd::mark_unknown_spills(&mut image, bytes);
    }
    Ok(Artifact { image, bytes: bytes.to_vec().into() })
}

/// The images of a relocatable `object`, which has no machine code of its own: the object itself, and
/// the `linked` code objects with the figures of its own kernels.
fn share_of(object: &Object<'_>, linked: &[Artifact]) -> Vec<Artifact> {
    let unlinked = Image::repackaging(Target::All, Format::Object, object.images);
    // The kernels are sorted by symbol, so each one is inserted at the end.
    let mut own = SortedSet::new();
    for kernel in &unlinked.kernels {
        own.insert(kernel.symbol.clone());
    }
    let mut artifacts = vec![Artifact { image: unlinked, bytes: object.bytes.clone() }];
    for Artifact { image, bytes } in linked {
        let mut kernels = Vec::new();
        for kernel in &image.kernels {
            if own.contains(&kernel.symbol) {
                kernels.push(kernel.clone());
            }
        }
        if !kernels.is_empty() {
            let mut share = Image::new(image.target.clone(), image.format, kernels);
            share.unread.clone_from(&image.unread);
            artifacts.push(Artifact { image: share, bytes: bytes.clone() });
        }
    }
    artifacts
}
