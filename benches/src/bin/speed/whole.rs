//! All of `cargo build`, from compiling the build dependency to embedding the kernels.

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_benches::FLAGS;

use crate::Result;
use crate::arena::{Arena, Timed, WallAndCpu};
use crate::table::{Comparison, in_rounds};

const SAXPY: &str = include_str!("../../../../examples/cuda/kernels/saxpy.cu");
const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> values: array<f32>;
    @compute @workgroup_size(64)
    fn double(@builtin(global_invocation_id) id: vec3u) { values[id.x] *= 2.0; }";

/// A build dependency, and how a crate uses it. The script writes `kernels.rs` to `OUT_DIR`.
struct Helper {
    name: &'static str,
    requirement: &'static str,
    /// The body of `main` in build.rs, where `FLAGS` are nvcc's and `out` is the file to write.
    script: &'static str,
}

const KERNELSMITH: Helper = Helper {
    name: "kernelsmith",
    requirement: concat!("{ path = '", env!("CARGO_MANIFEST_DIR"), "/..' }"),
    script: r#"let options = kernelsmith::Options::new().flags(FLAGS);
        kernelsmith::Build::new().dir("src").options(kernelsmith::Backend::Cuda, options).run();"#,
};

const CUDAFORGE: Helper = Helper {
    name: "cudaforge",
    requirement: "'=0.1.6'",
    script: r#"let ptx = cudaforge::KernelBuilder::new().source_dir("src").args(FLAGS).build_ptx();
        ptx.unwrap().write(out).unwrap();"#,
};

const BINDGEN_CUDA: Helper = Helper {
    name: "bindgen_cuda",
    requirement: "'=0.1.6'",
    script: r"let mut builder = bindgen_cuda::Builder::default();
        for flag in FLAGS { builder = builder.arg(flag); }
        builder.build_ptx().unwrap().write(out).unwrap();",
};

const KERNELSMITH_FOR_WGSL: Helper = Helper {
    name: "kernelsmith",
    requirement: concat!(
        "{ path = '",
        env!("CARGO_MANIFEST_DIR"),
        "/..', default-features = false, features = ['wgsl', 'bindings'] }"
    ),
    script: r#"kernelsmith::Build::new().dir("src").bindings(true).wgpu(true).run();"#,
};

const WGSL_TO_WGPU: Helper = Helper {
    name: "wgsl_to_wgpu",
    requirement: "'=0.19.0'",
    script: r#"let source = std::fs::read_to_string("src/double.wgsl").unwrap();
        let code = wgsl_to_wgpu::create_shader_module(&source, "double.wgsl", Default::default());
        std::fs::write(out, code.unwrap()).unwrap();"#,
};

const INCLUDE: &str = r#"include!(concat!(env!("OUT_DIR"), "/kernels.rs"));"#;

/// Nearly all of this is the time to compile the build dependency.
pub fn one_kernel(arena: &Arena) -> Result {
    let build = |helper: &Helper| {
        let root = crate_with(arena, "saxpy.cu", SAXPY)?;
        build_with(arena, &root, helper, INCLUDE)
    };
    in_rounds(|| {
        arena.clear_cache();
        let ours = build(&KERNELSMITH)?;
        let mut rows = Vec::new();
        for peer in [CUDAFORGE, BINDGEN_CUDA] {
            let theirs = build(&peer)?;
            rows.push(Comparison::new("one kernel", &ours.wall, peer.name, &theirs.wall));
            rows.push(Comparison::new("one kernel, CPU time", &ours.cpu, peer.name, &theirs.cpu));
        }
        Ok(rows)
    })
}

/// Neither crate includes the generated code, since wgpu would take longer than all the rest.
pub fn one_shader(arena: &Arena) -> Result {
    let build = |helper: &Helper| {
        let root = crate_with(arena, "double.wgsl", SHADER)?;
        build_with(arena, &root, helper, "")
    };
    in_rounds(|| {
        arena.clear_cache();
        let ours = build(&KERNELSMITH_FOR_WGSL)?.wall;
        let theirs = build(&WGSL_TO_WGPU)?.wall;
        Ok(vec![Comparison::new("one WGSL shader", &ours, WGSL_TO_WGPU.name, &theirs)])
    })
}

pub fn candle(arena: &Arena) -> Result {
    let build = |helper: &Helper| -> Result<Timed> {
        Ok(build_with(arena, &arena.candle("whole")?, helper, INCLUDE)?.wall)
    };
    in_rounds(|| {
        arena.clear_cache();
        let cold = build(&KERNELSMITH)?;
        let cached = build(&KERNELSMITH)?;
        // cudaforge is the slower peer on these modules.
        let theirs = build(&BINDGEN_CUDA)?;
        Ok(vec![
            Comparison::new("candle's 11 modules", &cold, BINDGEN_CUDA.name, &theirs),
            Comparison::new("the same after `cargo clean`", &cached, BINDGEN_CUDA.name, &theirs),
        ])
    })
}

/// A new folder with one source file.
fn crate_with(arena: &Arena, name: &str, source: &str) -> Result<PathBuf> {
    let root = arena.work.join("whole");
    fs::remove_dir_all(&root).ok();
    fs::create_dir_all(root.join("src"))?;
    fs::write(root.join("src").join(name), source)?;
    Ok(root)
}

/// Makes a crate of `root`, which has the sources and no target folder, and builds it.
fn build_with(arena: &Arena, root: &Path, helper: &Helper, library: &str) -> Result<WallAndCpu> {
    let Helper { name, requirement, script } = helper;
    let package = "[package]\nname = 'kernels'\nedition = '2024'\n[workspace]";
    let manifest = format!("{package}\n[build-dependencies]\n{name} = {requirement}");
    let script = format!(
        r#"const FLAGS: [&str; 3] = {FLAGS:?};
        fn main() {{ let out = std::env::var("OUT_DIR").unwrap() + "/kernels.rs"; {script} }}"#
    );
    fs::write(root.join("Cargo.toml"), manifest)?;
    fs::write(root.join("build.rs"), script)?;
    fs::write(root.join("src/lib.rs"), library)?;
    arena.clean_build(root)
}
