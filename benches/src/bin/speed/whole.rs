//! All of `cargo build`, from compiling the build dependency to embedding the kernels.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kernelsmith_benches::FLAGS;

use crate::Result;
use crate::arena::{Arena, Timed};
use crate::table::{Comparison, in_rounds};

/// A build dependency, and how a crate uses it.
struct Helper {
    name: &'static str,
    requirement: &'static str,
    /// The body of `main` in build.rs, where `FLAGS` are nvcc's.
    script: &'static str,
    library: &'static str,
}

const KERNELSMITH: Helper = Helper {
    name: "kernelsmith",
    requirement: concat!("{ path = '", env!("CARGO_MANIFEST_DIR"), "/..' }"),
    script: "let options = kernelsmith::Options::new().flags(FLAGS);
        kernelsmith::Build::new().dir(\"src\").options(kernelsmith::Backend::Cuda, options).run();",
    library: "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));",
};

const CUDAFORGE: Helper = Helper {
    name: "cudaforge",
    requirement: "'=0.1.6'",
    script: "let ptx = cudaforge::KernelBuilder::new().source_dir(\"src\").args(FLAGS).build_ptx();
        ptx.unwrap().write(std::env::var(\"OUT_DIR\").unwrap() + \"/ptx.rs\").unwrap();",
    library: "include!(concat!(env!(\"OUT_DIR\"), \"/ptx.rs\"));",
};

const BINDGEN_CUDA: Helper = Helper {
    name: "bindgen_cuda",
    requirement: "'=0.1.6'",
    script: "let builder = FLAGS.into_iter().fold(bindgen_cuda::Builder::default(), |it, flag| it.arg(flag));
        builder.build_ptx().unwrap().write(std::env::var(\"OUT_DIR\").unwrap() + \"/ptx.rs\").unwrap();",
    library: CUDAFORGE.library,
};

pub fn candle(arena: &Arena) -> Result {
    in_rounds(|| {
        arena.clear_cache();
        let cold = clean_build(arena, &KERNELSMITH)?;
        let cached = clean_build(arena, &KERNELSMITH)?;
        let mut rows = Vec::new();
        for peer in [BINDGEN_CUDA, CUDAFORGE] {
            let theirs = clean_build(arena, &peer)?;
            rows.push(Comparison::new(
                "`cargo build`, with an empty cache",
                &cold,
                peer.name,
                &theirs,
            ));
            rows.push(Comparison::new(
                "`cargo build` after `cargo clean`",
                &cached,
                peer.name,
                &theirs,
            ));
        }
        Ok(rows)
    })
}

/// Builds candle's modules in a new crate, which has no target folder.
fn clean_build(arena: &Arena, helper: &Helper) -> Result<Timed> {
    let root = write_crate(arena, helper)?;
    let cargo = |verb| {
        let mut cargo = Command::new("cargo");
        cargo.arg(verb).current_dir(&root).env_remove("CARGO_TARGET_DIR");
        cargo.env("KERNELSMITH_CACHE_DIR", arena.work.join("cache")).env("CUDA_COMPUTE_CAP", "90");
        // A dependency from a registry is not built incrementally, and one by path would be.
        cargo.env("CARGO_INCREMENTAL", "0");
        cargo
    };
    Timed::wall(&mut cargo("fetch"))?;
    Timed::wall(&mut cargo("build"))
}

fn write_crate(arena: &Arena, helper: &Helper) -> Result<PathBuf> {
    let Helper { name, requirement, script, library } = helper;
    let root = arena.candle(&format!("whole-{name}"))?;
    let package = "[package]\nname = 'kernels'\nedition = '2024'\n[workspace]";
    fs::write(
        root.join("Cargo.toml"),
        format!("{package}\n[build-dependencies]\n{name} = {requirement}"),
    )?;
    fs::write(
        root.join("build.rs"),
        format!("const FLAGS: [&str; 3] = {FLAGS:?};\nfn main() {{ {script} }}"),
    )?;
    fs::write(root.join("src/lib.rs"), library)?;
    Ok(root)
}
