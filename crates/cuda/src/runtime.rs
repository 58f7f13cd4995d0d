//! Finds the CUDA runtime for exported objects, on a machine that may have no nvcc to ask.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_backend::Linkage;
use kernelsmith_context::Context;
use kernelsmith_model::Compiler;

use crate::{host, variables};

/// The runtime must have the major version of the `compiler` that made the objects.
pub(crate) fn find(
    mut linkage: Linkage,
    compiler: &Compiler,
    context: &Context,
) -> Result<Linkage, String> {
    let major = compiler.version.split('.').next().unwrap_or_default();
    let shared = format!("libcudart.so.{major}");
    let file_of =
        |library: &String| match library.rsplit('=').next().filter(|it| it.starts_with("cuda"))? {
            name if context.platform.target.is_msvc() => Some(format!("{name}.lib")),
            "cudart" => Some(shared.clone()),
            name => Some(format!("lib{name}.a")),
        };
    let needed: Vec<_> = linkage.libraries.iter().filter_map(file_of).collect();
    // A static library does not say its version, but the shared one beside it does.
    let fits = |folder: &PathBuf| {
        needed.iter().all(|file| folder.join(file).exists())
            && (folder.join(&shared).exists() || !has_shared_runtime(folder))
    };
    let folder = folders(major, context).into_iter().find(fits).ok_or_else(|| {
        let files = needed.join(" and ");
        format!("linking them needs {files} of CUDA {major}; if that is installed, set CUDA_HOME")
    })?;
    for file in &needed {
        context.watch(folder.join(file));
    }
    // A package of the runtime alone has no `libcudart.so`.
    for library in linkage.libraries.iter_mut().filter(|library| *library == "dylib=cudart") {
        *library = format!("dylib:+verbatim={shared}");
    }
    Ok(Linkage { search_dirs: vec![folder], ..linkage })
}

fn has_shared_runtime(folder: &Path) -> bool {
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| file.file_name().to_string_lossy().starts_with("libcudart.so."))
}

fn folders(major: &str, context: &Context) -> Vec<PathBuf> {
    use variables::{CONDA_PREFIX, CUDA_HOME, CUDA_PATH, CUDA_ROOT, NVCC};

    let Context { env, platform, workspace, .. } = context;
    let named = [CUDA_HOME, CUDA_PATH, CUDA_ROOT, CONDA_PREFIX].map(|home| env.path(&home));
    let on_path = env
        .paths(&kernelsmith_context::variables::PATH)
        .into_iter()
        .map(|folder| folder.join("nvcc"));
    let of_nvcc = env.path(&NVCC).into_iter().chain(on_path);
    let of_nvcc =
        of_nvcc.filter_map(|nvcc| Some(nvcc.canonicalize().ok()?.ancestors().nth(2)?.into()));
    let usual = [&format!("/usr/local/cuda-{major}"), "/usr/local/cuda", "/opt/cuda", "/usr"];
    let homes = named.into_iter().flatten().chain(of_nvcc).chain(usual.map(PathBuf::from));

    let mut below = vec![format!("lib/{}-linux-gnu", platform.target.arch())];
    below.extend(host::target_folder(&platform.target).map(|it| format!("targets/{it}/lib")));
    if platform.target.arch() == platform.host.arch() {
        below.extend(["lib64", "lib/x64", "lib"].map(String::from));
    }
    homes.flat_map(|home| below.iter().map(move |it| workspace.root.join(&home).join(it))).collect()
}
