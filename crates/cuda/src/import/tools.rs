//! The toolkit's programs for binaries. Reading a binary needs no compiler, so these may be missing.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_backend::Probe;
use kernelsmith_backend::import::Precompiled;
use kernelsmith_context::variables::PATH;
use kernelsmith_exec::Command;
use kernelsmith_model::{Error, Result};
use kernelsmith_nvidia::fatbin::{FatbinEntry, Kind};

use crate::toolkit::LOOKUP;
use crate::variables;

/// The program `name`: beside the nvcc that the user has chosen, or else where nvcc is looked for.
pub(super) fn find(name: &str, probe: &Probe<'_>) -> Option<PathBuf> {
    let env = &probe.context.env;
    let chosen = env.path(&variables::NVCC).or_else(|| Some(probe.config.compiler.clone()?.value));
    let mut folders = Vec::new();
    if let Some(nvcc) = chosen {
        folders.extend(folder_of(&nvcc, probe));
    }
    for home in LOOKUP.homes {
        folders.extend(env.path(home).map(|home| home.join("bin")));
    }
    folders.extend(folder_of(Path::new("nvcc"), probe));
    folders.append(&mut env.paths(&PATH));
    for &folder in LOOKUP.usual {
        folders.push(folder.into());
    }
    let found = probe.program_in(name, &folders);
    if let Some(program) = &found {
        probe.context.watch(program);
    } else {
        let mut places = Vec::new();
        for folder in &folders {
            places.push(folder.join(name));
        }
        probe.await_installation(places);
    }
    found
}

fn folder_of(program: &Path, probe: &Probe<'_>) -> Option<PathBuf> {
    Some(probe.program(program)?.canonicalize().ok()?.parent()?.to_owned())
}

/// The plain bytes of a compressed entry, from cuobjdump. `None` if that is not installed.
pub(super) fn extract(
    entry: &FatbinEntry<'_>,
    file: &Precompiled<'_>,
    probe: &Probe<'_>,
) -> Result<Option<Vec<u8>>> {
    let Some(cuobjdump) = find("cuobjdump", probe) else { return Ok(None) };
    let worker = probe.worker;
    let fatbin = worker.scratch.write("entry.fatbin", &entry.alone())?;
    // cuobjdump chooses the name of the file, so it gets an empty folder.
    let folder = worker.scratch.path("extracted")?;
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    let option = if entry.kind == Kind::Ptx { "--extract-ptx" } else { "--extract-elf" };
    let command = Command::new(cuobjdump).args([option, "all"]).arg(fatbin).in_folder(&folder);
    let printed = worker.try_run(&command.quiet())?;

    let mut files = fs::read_dir(&folder).map_err(Error::io("read", &folder))?;
    let (true, Some(Ok(extracted))) = (printed.succeeded(), files.next()) else {
        return Err(file
            .invalid("cuobjdump cannot expand its compressed code")
            .output(printed.text));
    };
    let bytes = worker.product(&extracted.path())?;
    fs::remove_dir_all(&folder).map_err(Error::io("remove", &folder))?;
    Ok(Some(bytes))
}
