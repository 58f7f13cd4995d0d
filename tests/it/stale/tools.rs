//! What a compiler uses besides its flags and its headers: a wrapper's variables, and libraries.

use std::fs;
use std::path::Path;
use std::process::Command;

use kernelsmith::report::Format;

use crate::support::{Project, Run, assert_has, jobs, kernel, output_of, tool};

fn wrapper(project: &Project, compiler: &str) -> String {
    let script = format!("exec '{}' \"$@\" $NIX_CFLAGS_COMPILE", tool(compiler).display());
    project.script(&format!("wrapper/{compiler}"), &script).display().to_string()
}

fn tiles(project: &Project, number: u32) -> String {
    format!("-isystem {}/store/tiles-{number}", project.root.display())
}

#[test]
fn a_variable_that_only_the_host_compiler_s_wrapper_reads_reruns_the_script_and_the_compile() {
    let project = Project::fault("wrapper-variable-stale");
    project.manifest(&[], "").build_script("kernelsmith::Build::new().dir(\"kernels\").run();");
    let wrapper = wrapper(&project, "g++");
    for (number, bytes) in [(1, "Some(64)\n"), (2, "Some(256)\n")] {
        let mut cargo = project.cargo_command("run");
        cargo.env("NVCC_CCBIN", &wrapper).env("NIX_CFLAGS_COMPILE", tiles(&project, number));
        assert_eq!(Run::of(&mut cargo).succeeded().stdout, bytes);
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn so_it_is_for_the_macros_of_one_source_s_wrapper_and_for_a_wrapper_of_hipcc() {
    let project = Project::fault("wrapper-variable-stale");
    project.edit(
        "kernels/k.cu",
        "#include <tiles.h>",
        "#ifdef __HIP__\n#include <hip/hip_runtime.h>\n#endif",
    );
    let for_cuda = format!("flags = ['-ccbin', '{}']", wrapper(&project, "g++"));
    let for_hip = format!(
        "backend = 'hip'\n[hip]\ntargets = ['gfx90a']\ncompiler = '{}'",
        wrapper(&project, "hipcc")
    );
    for settings in [for_cuda, for_hip] {
        project.policy(&format!("[[source]]\nfiles = 'kernels/k.cu'\n{settings}"));
        for (flag, bytes, compiled) in
            [("-DTILE=16", 64, 1), ("-DTILE=64", 256, 1), ("-DTILE=16", 64, 0)]
        {
            let report = project.build().env("NIX_CFLAGS_COMPILE", flag).try_run().unwrap();
            assert_eq!(
                (kernel(&report, "k").shared_bytes, jobs(&report).0),
                (Some(bytes), compiled)
            );
        }
    }
}

/// Writes a copy of hipcc's device library, whose `__ocml_sin_f32` returns `value`.
fn device_library(project: &Project, folder: &str, value: u32) {
    let plan = output_of(Command::new(tool("hipcc")).env("HIP_PLATFORM", "amd").args([
        "--genco",
        "--offload-arch=gfx90a",
        "-###",
        project.root.join("kernels/k.hip").to_str().unwrap(),
    ]));
    let words: Vec<_> = plan.split('"').collect();
    let real = Path::new(words.iter().find(|word| word.ends_with("/ocml.bc")).unwrap());
    let clang = words[words.iter().position(|word| *word == "-cc1").unwrap() - 2];
    project.copy(real.parent().unwrap(), &format!("../{folder}"));
    let source = project.home.join("ocml.c");
    fs::write(&source, format!("float __ocml_sin_f32(float x) {{ return {value}; }}")).unwrap();
    let mut compile = Command::new(clang);
    compile.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2", "-c", "-emit-llvm"]);
    output_of(compile.arg(source).arg("-o").arg(project.home.join(folder).join("ocml.bc")));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_hip_source_gets_the_device_library_that_its_flags_name_as_it_is_now() {
    let project = Project::new();
    let source = "#include <hip/hip_runtime.h>\n__global__ void k(float* p) { *p = sinf(*p); }";
    project.write("kernels/k.hip", source);
    for (folder, value) in [("a", 1111_u16), ("b", 2222), ("b", 3333)] {
        device_library(&project, folder, value.into());
        let flag = format!("--rocm-device-lib-path={}", project.home.join(folder).display());
        project.policy(&format!(
            "[hip]\ntargets = ['gfx90a']\n[[source]]\nfiles = 'kernels/k.hip'\nflags = ['{flag}']"
        ));
        let code = project.image_file(&project.passes(), Format::Hsaco);
        let listing = output_of(Command::new(tool("llvm-objdump")).arg("-d").arg(code));
        assert_has(listing, &[&format!("{:#x}", f32::from(value).to_bits())]);
    }
}

#[test]
fn what_a_wrapper_of_nvcc_adds_from_a_file_of_its_own_is_in_the_key() {
    let project = Project::cuda("__global__ void k(float* p) { p[0] /= p[1]; }");
    let script = format!("exec '{}' \"$@\" $(cat \"$0.flags\")", tool("nvcc").display());
    let nvcc = project.script("bin/nvcc", &script);
    for (flags, division) in [("", "div.rn.f32"), ("--use_fast_math", "div.approx")] {
        project.write("../bin/nvcc.flags", flags);
        let report = project.build().env("NVCC", &nvcc).try_run().unwrap();
        assert_has(crate::cuda::ptx(&project, &report), &[division]);
    }
}

#[test]
fn the_variable_of_a_glsl_compiler_s_wrapper_is_in_the_key() {
    let project = Project::new();
    project
        .write("kernels/k.comp", "#version 450\nlayout(local_size_x = SIZE) in;\nvoid main() {}");
    project.policy(&format!("[vulkan]\ncompiler = '{}'", wrapper(&project, "glslc")));
    for size in [32, 64] {
        let report = project.build().env("NIX_CFLAGS_COMPILE", format!("-DSIZE={size}")).try_run();
        assert_eq!(kernel(&report.unwrap(), "main").workgroup_size, Some([size, 1, 1]));
    }
}
