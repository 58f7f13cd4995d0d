//! Finds the CUDA runtime for exported objects, on a machine that may have no nvcc to ask.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_backend::Linkage;
use kernelsmith_context::Context;
use kernelsmith_context::variables::{LIBRARY_PATH, PATH};
use kernelsmith_model::Compiler;

use crate::host;
use crate::variables::{CONDA_PREFIX, CUDA_HOME, CUDA_PATH, CUDA_ROOT, NVCC};

/// The runtime must have the major version of the `compiler` that made the objects.
pub(crate) fn find(
    mut linkage: Linkage,
    compiler: &Compiler,
    context: &Context,
) -> Result<Linkage, String> {
    let major = compiler.version.split('.').next().unwrap_or_default();
    let shared = format!("libcudart.so.{major}");
    let mut needed = Vec::new();
    for library in &linkage.libraries {
        let name = library.rsplit_once('=').map_or(library.as_str(), |(_, name)| name);
        if !name.starts_with("cuda") {
            continue;
        }
        needed.push(match name {
            _ if context.platform.target.is_msvc() => format!("{name}.lib"),
            "cudart" => shared.clone(),
            _ => format!("lib{name}.a"),
        });
    }
    // A static library does not say its version, but the shared one beside it does.
    let mut candidates = library_folders(major, context);
    candidates.retain(|folder| folder.join(&shared).exists() || !has_shared_runtime(folder));
    let mut search_dirs = Vec::new();
    for file in &needed {
        let Some(folder) = candidates.iter().find(|folder| folder.join(file).exists()) else {
            let files = needed.join(" and ");
            return Err(format!(
                "linking them needs {files} of CUDA {major}; if that is installed, set CUDA_HOME"
            ));
        };
        context.watch(folder.join(file));
        search_dirs.push(folder.clone());
    }
    // The driver's library is there, for a machine that has no driver.
    if let Some(stubs) = search_dirs.first().map(|folder| folder.join("stubs"))
        && stubs.is_dir()
    {
        search_dirs.push(stubs);
    }
    // A package of the runtime alone has no `libcudart.so`.
    for library in &mut linkage.libraries {
        if library == "dylib=cudart" {
            *library = format!("dylib:+verbatim={shared}");
        }
    }
    Ok(Linkage { search_dirs, ..linkage })
}

fn has_shared_runtime(folder: &Path) -> bool {
    let Ok(entries) = fs::read_dir(folder) else { return false };
    for entry in entries {
        if entry.is_ok_and(|entry| entry.file_name().to_string_lossy().starts_with("libcudart.so."))
        {
            return true;
        }
    }
    false
}

/// Where the libraries for Cargo's `TARGET` may be, best first.
fn library_folders(major: &str, context: &Context) -> Vec<PathBuf> {
    let Context { platform, workspace, .. } = context;
    let mut folders = Vec::new();
    for home in homes(major, context) {
        let home = workspace.root.join(home);
        folders.push(home.join(format!("lib/{}-linux-gnu", platform.target.arch())));
        if let Some(name) = host::target_folder(&platform.target) {
            folders.push(home.join(format!("targets/{name}/lib")));
        }
        if platform.target.arch() == platform.host.arch() {
            for name in &["lib64", "lib/x64", "lib"] {
                folders.push(home.join(name));
            }
        }
    }
    for folder in context.env.paths(&LIBRARY_PATH) {
        folders.push(workspace.root.join(folder));
    }
    folders
}

/// Where a toolkit may be, best first.
fn homes(major: &str, Context { env, .. }: &Context) -> Vec<PathBuf> {
    let mut homes = Vec::new();
    for variable in &[CUDA_HOME, CUDA_PATH, CUDA_ROOT, CONDA_PREFIX] {
        if let Some(home) = env.path(variable) {
            homes.push(home);
        }
    }
    let mut add_home_of = |nvcc: &Path| {
        if let Ok(real) = nvcc.canonicalize()
            && let Some(home) = real.parent().and_then(Path::parent)
        {
            homes.push(home.to_owned());
        }
    };
    if let Some(nvcc) = env.path(&NVCC) {
        add_home_of(&nvcc);
    }
    for folder in env.paths(&PATH) {
        add_home_of(&folder.join("nvcc"));
    }
    for home in &[&format!("/usr/local/cuda-{major}"), "/usr/local/cuda", "/opt/cuda", "/usr"] {
        homes.push(PathBuf::from(home));
    }
    homes
}
