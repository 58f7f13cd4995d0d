//! clang 23, which spells its targets in a new way and has a new offload driver.

use kernelsmith::report::Format;
use kernelsmith::{Report, Rule};

use super::images;
use crate::support::{Project, REPOSITORY, flagged, kernel, variable};

const KERNEL: &str = "__device__ float twice(float x);\n\
                      __global__ void scale(unsigned long long handle) { *(float*)handle = twice(3); }\n";
const HELPER: &str = "__device__ float twice(float x) { return 2 * x; }\n";

fn clang() -> String {
    variable("NEWEST_CLANG").expect("it is set: run this with scripts/test").into_string().unwrap()
}

fn build(project: &Project, settings: &str) -> Report {
    let header = format!("{REPOSITORY}/fixtures/hip/newer_clang.h");
    project.policy(&format!(
        "lints.global-address-space = 'warn'\n[hip]\ncompiler = '{}'\ntargets = ['gfx90a:xnack-']\n\
         defines.WAVEFRONT_SIZE = 64\nflags = ['--rocm-path=/usr', '-include', '{header}']\n{settings}",
        clang()
    ));
    let report = project.passes();
    assert!(report.compilers[0].version.starts_with("23."));
    assert!(kernel(&report, "scale").registers > Some(0));
    report
}

#[test]
fn embedded_and_linked_kernels_have_their_figures_and_lines() {
    let project = Project::new();
    project.write("kernels/k.hip", [KERNEL, HELPER].concat());
    for (settings, all) in
        [("", "bundle"), ("[[source]]\nfiles = 'kernels/*'\nlink = true", "object")]
    {
        let report = build(&project, settings);
        assert_eq!(images(&report), ["gfx90a:xnack- hsaco", &format!("all {all}")]);
        assert_eq!(flagged(&report, Rule::GlobalAddressSpace), ["scale(unsigned long long)"]);
        assert_eq!(kernel(&report, "scale").location.as_ref().unwrap().line, 2);
        assert_eq!(report.modules[0].warnings, []);
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn relocatable_code_is_linked_and_measured() {
    let project = Project::new();
    project.write("kernels/k.hip", KERNEL).write("kernels/helper.hip", HELPER);
    // There is no lld 23 to be had, and 22 cannot read the bitcode. So clang makes one object of it.
    let lld = project.script(
        "bin/lld",
        &format!(
            "for word; do case $word in *.o) second=$first first=$word ;; *.out) output=$word ;; esac; done
             clang='{}'
             $clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a:xnack- -nogpulib -O3 -c -x ir $first \
                 -Xclang -mlink-bitcode-file -Xclang $second -o $output.o &&
             exec ${{clang%/*}}/ld.lld -shared $output.o -o $output",
            clang()
        ),
    );
    let flags = format!("flags = ['-B{}']", lld.parent().unwrap().display());
    build(&project, &format!("rdc = true\n[[source]]\nfiles = 'kernels/*'\nlink = true\n{flags}"));
}

#[test]
fn opencl_is_compiled_for_amd_and_to_spirv() {
    let project = Project::new();
    project.write("kernels/k.cl", "kernel void fill(global int *p) { p[get_global_id(0)] = 1; }");
    let compiler = clang().replace("++", "");
    project.policy(&format!("[opencl]\ncompiler = '{compiler}'\ntargets = ['gfx90a', 'spirv64']"));
    let report = project.passes();
    let formats: Vec<_> = report.modules[0].images.iter().map(|image| image.format).collect();
    assert!(formats.contains(&Format::Hsaco) && formats.contains(&Format::Spirv));
    assert!(report.kernels().any(|(.., kernel)| kernel.registers > Some(0)));
}
