//! The WGSL example, and the generated code for shaders, through Cargo.

use crate::support::{INCLUDE, Project, SHADERS, assert_has};

#[test]
#[ignore = "slow: scripts/slow"]
fn the_wgsl_example_lists_its_kernel_and_refuses_the_large_one() {
    let project = Project::example("wgsl");
    let listed = project.cargo("run").succeeded();
    assert_has(
        listed.stdout,
        &["main_: [256, 1, 1] threads, 1024 bytes", "slot 1: storage-buffer (read-write)"],
    );
    let refused = project.cargo("build --features too-large").failed();
    assert_has(
        refused.text,
        &["error[shared-memory]: `hoard` uses 65536 bytes", "kernels/hoard.wgsl:6"],
    );
}

#[test]
fn the_code_for_shaders_is_pedantic_and_a_hooks_inputs_run_the_script_again() {
    let project = Project::new();
    project
        .fixture("spirv/interface.comp")
        .write("kernels/w.wgsl", "@compute @workgroup_size(SIZE) fn main() { out[0] = 1; }\n")
        .write(
            "prelude.inc",
            "const SIZE = 4; @group(0) @binding(0) var<storage, read_write> out: array<u32>;",
        )
        .policy("[wgsl]\ntargets = ['vulkan1.1', 'msl']\n")
        .manifest(SHADERS, "")
        .build_script(
            r#"kernelsmith::Build::new()
        .dir("kernels")
        .transform("*.wgsl", |source| Ok(source.read("prelude.inc")? + source.text()))
        .run();"#,
        );
    let main = r#"fn main() {
    let glsl = kernels::vulkan::interface::SPIRV;
    let wgsl = kernels::wgsl::w::MAIN;
    assert_eq!(kernels::vulkan::interface::SPIRV_WORDS[0], 0x0723_0203);
    println!("{:?} {:?} {:?}", glsl.spirv, glsl.kernels[0].shader, wgsl.on("msl"));
}"#;
    project
        .write("src/main.rs", format!("#![deny(warnings, clippy::pedantic)]\n{INCLUDE}{main}\n"));
    project.cargo("clippy").succeeded();
    assert_has(
        project.cargo("run").succeeded().stdout,
        &[
            "specialization_constants: [SpecializationConstant { id:",
            "push_constants: Some(PushConstants { offset:",
            "workgroup_size: Some([4, 1, 1])",
            "MetalSizes { slot: 1, of: [(0, 0)] }",
        ],
    );
    assert!(!project.script_runs(&[]));
    project.edit("prelude.inc", "= 4", "= 8");
    assert_has(project.cargo("run").succeeded().stdout, &["workgroup_size: Some([8, 1, 1])"]);
}
