//! The static library of the sources that have host code.

mod duplicates;
mod host_symbols;
mod private_symbols;

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_backend::Product;
use kernelsmith_compile::Built;
use kernelsmith_config::plan::names;
use kernelsmith_context::{Context, Variable, files};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Digest, Error, ErrorCode, Format, Result, SortedSet};

use crate::{Console, Outputs};

/// A member of the archive.
struct HostObject<'a> {
    /// What made it, for messages.
    title: String,
    /// Its file's name without the extension, which the linker's messages show.
    stem: String,
    bytes: &'a [u8],
    digest: Digest,
    /// The symbols of its kernels.
    kernels: SortedSet<&'a str>,
}

/// Archives the objects, and has Cargo link them and what they need.
pub fn link(console: Console, outputs: &Outputs, built: &Built, worker: &Worker<'_>) -> Result<()> {
    let objects = host_objects(built);
    if objects.is_empty() {
        return Ok(());
    }
    let claims = duplicates::claims(&objects)?;
    let digest = Digest::of(&objects.iter().map(|object| object.digest).collect::<Vec<_>>());

    let folder = outputs.folder("lib");
    fs::remove_dir_all(&folder).ok();
    let mut members = Vec::new();
    for (number, object) in objects.iter().enumerate() {
        let file = folder.join(format!("{number}-{}.o", object.stem));
        let renamed = private_symbols::renamed(object, digest);
        files::write_if_changed(&file, renamed.as_deref().unwrap_or(object.bytes))?;
        members.push(file);
    }
    let out_dir = &worker.context().workspace.out_dir;
    archive(out_dir, outputs.name(), &members, worker)?;
    for member in members {
        fs::remove_file(member).ok();
    }
    console.directive("rustc-link-search", format_args!("native={}", out_dir.display()));
    console.directive("rustc-link-lib", format_args!("static={}", outputs.name()));

    if let Some(claims) = claims {
        // rustc unpacks such archives of all crates into one folder, by their names.
        let name = format!("claims-{digest:.16}");
        let file = folder.join("claims.o");
        files::write_if_changed(&file, &claims)?;
        archive(&folder, &name, &[file], worker)?;
        console.directive("rustc-link-search", format_args!("native={}", folder.display()));
        console.directive("rustc-link-lib", format_args!("static:+whole-archive={name}"));
    }

    for linkage in built.linkages.values() {
        for folder in &linkage.search_dirs {
            console.directive("rustc-link-search", format_args!("native={}", folder.display()));
        }
        for library in &linkage.libraries {
            console.directive("rustc-link-lib", library);
        }
    }
    Ok(())
}

/// Reads and rewrites an object as [`link`] would.
#[cfg(feature = "fuzz")]
pub fn fuzz(bytes: &[u8]) {
    let digest = Digest::of_bytes(bytes);
    let object = HostObject {
        title: String::new(),
        stem: String::new(),
        bytes,
        digest,
        kernels: ["k"].into(),
    };
    private_symbols::renamed(&object, digest);
    duplicates::claims(&[object]).ok();
}

/// Those of the modules, and then those of the device links.
fn host_objects(built: &Built) -> Vec<HostObject<'_>> {
    let mut objects: Vec<_> = built.products.iter().filter_map(object_of).collect();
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

fn object_of(Product { module, bytes, .. }: &Product) -> Option<HostObject<'_>> {
    if module.stub {
        return None;
    }
    // One file holds all the targets, and its bytes go with the first.
    let first = module.images.iter().position(|image| image.format == Format::Object)?;
    let bytes = bytes.get(first)?;
    let kernels = module.images.iter().flat_map(|image| &image.kernels);
    Some(HostObject {
        title: format!("the {} module `{}`", module.backend, module.name),
        stem: names::words(&module.name),
        bytes,
        digest: Digest::of_bytes(bytes),
        kernels: kernels.map(|kernel| kernel.symbol.as_str()).collect(),
    })
}

fn archive(folder: &Path, name: &str, objects: &[PathBuf], worker: &Worker<'_>) -> Result<()> {
    /// Keeps a command line within Windows' limit.
    const AT_ONCE: usize = 100;
    let platform = &worker.context().platform;
    let archiver = archiver(worker.context())?;
    let is_msvc = platform.target.is_msvc();
    let file = if is_msvc { format!("{name}.lib") } else { format!("lib{name}.a") };
    let file = folder.join(file);
    fs::remove_file(&file).ok();
    let is_lib_exe = is_msvc && !archiver.name().trim_end_matches(".exe").ends_with("ar");
    for (number, objects) in objects.chunks(AT_ONCE).enumerate() {
        let command = if is_lib_exe {
            let out = format!("-out:{}", file.display());
            archiver.clone().args(["-nologo", &out]).args((number > 0).then_some(&file))
        } else {
            // `D` leaves out dates and owners.
            archiver.clone().arg("cqsD").arg(&file)
        };
        worker.run(&command.args(objects))?;
    }
    Ok(())
}

/// The one that a variable of the `cc` crate names, or else that crate's choice.
fn archiver(Context { env, platform, .. }: &Context) -> Result<Command> {
    let named = Variable::archivers_for(platform).into_iter().find_map(|it| env.text(&it));
    if let Some(named) = named {
        let is_one_path = Path::new(&named).is_file();
        let mut words =
            named.split(|c: char| c.is_whitespace() && !is_one_path).filter(|it| !it.is_empty());
        return Ok(Command::new(words.next().unwrap_or("ar")).args(words));
    }
    let mut cc = cc::Build::new();
    cc.target(&platform.target.0).host(&platform.host.0).opt_level(0).debug(false);
    let usual =
        cc.cargo_metadata(false).cargo_warnings(false).try_get_archiver().map_err(|cause| {
            Error::new(ErrorCode::CompilerNotFound, format!("cannot find an archiver: {cause}"))
        })?;
    let command = Command::new(usual.get_program()).args(usual.get_args());
    let variables = usual.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?)));
    Ok(variables.fold(command, |command, (name, value)| command.env(name, value)))
}
