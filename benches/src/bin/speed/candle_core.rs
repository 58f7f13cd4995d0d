//! A clean `cargo build` of candle-core with CUDA: as it is released, and with `fixtures/candle-port`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::arena::{Arena, CANDLE_KERNELS, edit};
use crate::table::{Comparison, in_rounds};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Both sides take the two crates by path, so that Cargo treats them alike.
const MANIFEST: &str = "[package]
name = 'user'
edition = '2024'
[lib]
path = 'lib.rs'
[workspace]
exclude = ['core', 'kernels']
[dependencies]
candle-core = { path = 'core', features = ['cuda'] }
[patch.crates-io]
candle-kernels = { path = 'kernels' }";

pub fn clean_builds(arena: &Arena) -> Result {
    let released = user_crate(arena, "released")?;
    let ported = user_crate(arena, "ported")?;
    port(&ported)?;
    in_rounds(|| {
        arena.clear_cache();
        let cold = arena.clean_build(&ported)?.wall;
        let cached = arena.clean_build(&ported)?.wall;
        let theirs = arena.clean_build(&released)?.wall;
        Ok(vec![
            Comparison::new("candle-core with CUDA", &cold, "as released", &theirs),
            Comparison::new("the same after `cargo clean`", &cached, "as released", &theirs),
        ])
    })
}

fn user_crate(arena: &Arena, name: &str) -> Result<PathBuf> {
    arena.copy("candle-core-0.11.1", &format!("{name}/core"))?;
    arena.copy(CANDLE_KERNELS, &format!("{name}/kernels"))?;
    let root = arena.work.join(name);
    fs::write(root.join("Cargo.toml"), MANIFEST)?;
    fs::write(root.join("lib.rs"), "")?;
    Ok(root)
}

/// Has kernelsmith build the kernels, and candle-core load their machine code in place of PTX.
fn port(root: &Path) -> Result {
    let kernels = root.join("kernels");
    for file in ["build.rs", "kernelsmith.toml"] {
        fs::copy(
            Path::new(REPOSITORY).join("fixtures/candle-port").join(file),
            kernels.join(file),
        )?;
    }
    edit(&kernels.join("Cargo.toml"), |manifest| {
        let (rest, _cudaforge) = manifest.split_once("[build-dependencies.cudaforge]")?;
        Some(format!("{rest}[build-dependencies.kernelsmith]\npath = '{REPOSITORY}'"))
    })?;
    edit(&kernels.join("src/lib.rs"), |library| {
        let mut library = library
            .replace("/ptx.rs", "/kernels.rs")
            .replace("&'static str", "&'static [u8]")
            .replace("$id:ident)", "$id:ident, $module:ident)")
            .replace("ptx::$cst", "ptx::cuda::$module::FATBIN.bytes");
        for line in library.clone().lines() {
            let Some(call) = line.strip_prefix("mdl!(") else { continue };
            let module = call.split_once(',')?.0.to_lowercase();
            library = library.replace(line, &line.replace(')', &format!(", {module})")));
        }
        Some(library)
    })?;
    edit(&root.join("core/src/cuda_backend/device.rs"), |device| {
        let (before, after) = device.split_once("mdl.ptx().into()")?;
        Some(format!("{before}cudarc::nvrtc::Ptx::from_binary(mdl.ptx().to_vec()){after}"))
    })
}
