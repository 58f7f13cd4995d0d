//! The static library of the sources that have host code.

mod claims;
mod duplicates;
mod host_object;
mod host_symbols;
mod private_symbols;

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_backend::libraries::{self, LibraryPath};
use kernelsmith_compile::Built;
use kernelsmith_config::plan::{Kind, Unit};
use kernelsmith_context::{Context, Role, Variable, files};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Digest, Error, ErrorCode, Result};

use crate::console::Console;
use crate::outputs::Outputs;

/// Archives the objects, and has Cargo link them and what they need.
pub fn link(console: Console, outputs: &Outputs, built: &Built, worker: &Worker<'_>) -> Result<()> {
    let objects = host_object::all_of(built);
    if objects.is_empty() {
        return Ok(());
    }
    let claims = duplicates::claims(&objects)?;
    let mut digests = Vec::new();
    for object in &objects {
        digests.push(object.digest);
    }
    let digest = Digest::of(&digests);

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
    let mut units = Vec::new();
    for product in &built.products {
        if product.unit.kind == Kind::Linked {
            units.push(&product.unit);
        }
    }
    let is_whole = units.iter().any(|unit| unit.options.whole_archive == Some(true));
    let kind = if is_whole { "static:+whole-archive" } else { "static" };
    console.directive("rustc-link-lib", format_args!("{kind}={}", outputs.name()));

    if let Some(claims) = claims {
        // rustc unpacks such archives of all crates into one folder, by their names.
        let name = format!("claims-{digest:.16}");
        let file = folder.join("claims.o");
        files::write_if_changed(&file, &claims)?;
        archive(&folder, &name, &[file], worker)?;
        console.directive("rustc-link-search", format_args!("native={}", folder.display()));
        console.directive("rustc-link-lib", format_args!("static:+whole-archive={name}"));
    }

    link_libraries(console, &units, built, worker.context());
    Ok(())
}

/// Has Cargo link the `libraries` of `units`, and after them the runtimes, which those may need too.
fn link_libraries(console: Console, units: &[&Unit], built: &Built, context: &Context) {
    let mut requests = libraries::named_by(units);
    let mut toolkits = Vec::new();
    for linkage in built.linkages.values() {
        toolkits.extend_from_slice(&linkage.search_dirs);
        for library in &linkage.libraries {
            requests.push(library);
        }
    }
    let path = LibraryPath::new(units, &toolkits, context);
    let mut folders = Vec::new();
    for request in requests {
        let library = path.find(request);
        console.directive("rustc-link-lib", library.for_rustc());
        folders.extend_from_slice(library.folder.as_slice());
    }
    // A build script may name more of the toolkit's libraries by itself.
    for folder in &toolkits {
        folders.push(folder);
    }
    for folder in path.in_order(&folders) {
        console.directive("rustc-link-search", format_args!("native={}", folder.display()));
    }
}

/// Reads and rewrites an object as [`link`] would.
#[cfg(feature = "fuzz")]
pub fn fuzz(bytes: &[u8]) {
    let digest = Digest::of_bytes(bytes);
    let object = host_object::HostObject {
        title: String::new(),
        stem: String::new(),
        bytes,
        digest,
        kernels: ["k"].into(),
    };
    private_symbols::renamed(&object, digest);
    duplicates::claims(&[object]).ok();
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
    let mut exists = false;
    for objects in objects.chunks(AT_ONCE) {
        let mut command = archiver.clone();
        if is_lib_exe {
            command = command.arg("-nologo").arg(format!("-out:{}", file.display()));
            // lib.exe replaces its output, and so must be given the members so far.
            if exists {
                command = command.arg(&file);
            }
        } else {
            // `D` leaves out dates and owners.
            command = command.arg("cqsD").arg(&file);
        }
        worker.run(&command.args(objects))?;
        exists = true;
    }
    Ok(())
}

/// The one that a variable of the `cc` crate names, or else that crate's choice.
fn archiver(Context { env, platform, .. }: &Context) -> Result<Command> {
    for variable in &Variable::of_cc("AR", Role::Setting, platform) {
        if let Some(value) = env.text(variable) {
            return Ok(command_in(&value));
        }
    }
    let mut cc = cc::Build::new();
    cc.target(&platform.target.0).host(&platform.host.0).opt_level(0).debug(false);
    let usual =
        cc.cargo_metadata(false).cargo_warnings(false).try_get_archiver().map_err(|cause| {
            Error::new(ErrorCode::CompilerNotFound, format!("cannot find an archiver: {cause}"))
        })?;
    let mut command = Command::new(usual.get_program());
    for argument in usual.get_args() {
        command = command.arg(argument);
    }
    for (name, value) in usual.get_envs() {
        if let (Some(name), Some(value)) = (name.to_str(), value) {
            command = command.env(name, value);
        }
    }
    Ok(command)
}

/// The value of a variable such as `AR`: a path, which may have spaces, or a program with arguments.
fn command_in(value: &str) -> Command {
    if Path::new(value).is_file() {
        return Command::new(value);
    }
    let mut words = value.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("ar"));
    for word in words {
        command = command.arg(word);
    }
    command
}
