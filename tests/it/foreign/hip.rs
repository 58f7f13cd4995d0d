//! Binaries and compile commands with HIP in them.

use kernelsmith::Rule;

use super::{GENERIC, PLAIN, listing, named, sizes};
use crate::support::{Project, assert_has, flagged, kernel, variable};

fn write(project: &Project, name: &str, source: &str) {
    project.write(
        &format!("{name}.hip"),
        format!("#include <hip/hip_runtime.h>\n{}", named(source, name)),
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn libraries_give_every_target_with_lines_and_relocatable_objects_are_refused() {
    let project = Project::new();
    write(&project, "a", PLAIN);
    write(&project, "b", PLAIN);
    project.write("c.cu", named(GENERIC, "c")).shell(
        "hipcc='hipcc -c -fPIC --offload-arch=gfx90a'
         $hipcc -g a.hip && $hipcc --offload-arch=gfx1030 b.hip && $hipcc -fgpu-rdc b.hip -o rdc.o
         nvcc -c -arch=sm_90 -Xcompiler -fPIC c.cu
         ar rcs libk.a b.o a.o c.o rdc.o && c++ -shared b.o a.o c.o -o libk.so",
    );
    for file in ["libk.a", "libk.so"] {
        let report = project.report_on(file);
        assert_eq!(
            listing(&report),
            ["k/c sm_90 c", "k/a gfx90a a", "k/b gfx1030 b", "k/b gfx90a b"]
        );
        assert_eq!(kernel(&report, "a").location.as_ref().unwrap().to_string(), "a.hip:2");
        assert_eq!(kernel(&report, "b").spill_bytes, Some(0));
        let is_told =
            report.notices.concat().contains("has device code in rdc.o that only a linker");
        assert_eq!(is_told, file == "libk.a");
    }
    assert_has(project.refusal_of("rdc.o"), &["rdc.o has device code that only a linker compiles"]);
    let strict = project.gate("libk.a").env("KERNELSMITH_LINTS", "deny").try_run().map(drop);
    assert_has(strict.unwrap_err(), &["what is not checked fails"]);
    assert_eq!(
        listing(&project.policy("hip.enabled = false").report_on("libk.a")),
        ["k/c sm_90 c"]
    );
}

#[test]
fn a_compressed_hip_bundle_reads_as_the_plain_one() {
    let project = Project::new();
    write(&project, "a", PLAIN);
    let bundler = variable("BUNDLER").expect("it is set: run this with scripts/test");
    project.write(
        "k.s",
        ".section .hip_fatbin,\"a\"\n.incbin \"2.hipfb\"\n.balign 4096\n.incbin \"3.hipfb\"\n",
    );
    project.shell(&format!(
        "hipcc --genco --no-gpu-bundle-output --offload-arch=gfx90a a.hip -o a.hsaco
         for version in 2 3; do
             COMPRESSED_BUNDLE_FORMAT_VERSION=$version '{}' -compress -type=o -input=/dev/null -input=a.hsaco \
                 -targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a -output=$version.hipfb
             [ $(head -c 4 $version.hipfb) = CCOB ]
         done
         cc -c k.s",
        bundler.display()
    ));
    let expected = sizes(kernel(&project.report_on("a.hsaco"), "a"));
    for file in ["2.hipfb", "3.hipfb", "k.o"] {
        let report = project.report_on(file);
        assert_eq!((report.kernels().count(), sizes(kernel(&report, "a"))), (1, expected));
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_compile_command_gives_the_figures_of_its_object_and_the_rules_that_need_the_source() {
    let project = Project::new();
    let source = "#include \"factor.h\"\n__global__ void {name}(unsigned long long p) { *(float*)p *= FACTOR; }";
    write(&project, "a", source);
    let command = "hipcc -Iinclude --offload-arch=gfx90a --offload-arch=gfx1030 -MD -MF a.d -o a.o -c ../a.hip";
    let entry = serde_json::json!([{"directory": project.root.join("b"), "file": "../a.hip", "command": command}]);
    project
        .write("b/include/factor.h", "#define FACTOR 3")
        .write("b/compile_commands.json", entry.to_string());
    let report =
        project.policy("lints.global-address-space = 'warn'").checked("b/compile_commands.json", 0);
    assert_eq!(listing(&report), ["a gfx90a a", "a gfx1030 a"]);
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), ["a(unsigned long long)"]);
    assert_eq!(report.findings[0].location().unwrap().to_string(), "a.hip:3");

    project.shell(&format!("cd b && {command}"));
    let built = project.checked("b/a.o --arch gfx90a", 0);
    assert_eq!(sizes(kernel(&built, "a")), sizes(kernel(&report, "a")));
}
