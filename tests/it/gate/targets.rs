//! A user's target variable cannot break a library's code.

use std::process::Command;

use crate::cuda::FILL;
use crate::support::{Project, assert_has, output_of};

/// Builds with `variables`, and runs a program whose `main` has `body`. Gives its output, and the
/// build's notices.
fn run(project: &Project, variables: &[(&str, &str)], body: &str) -> (String, String) {
    let mut build = project.build();
    for (name, value) in variables {
        build.env(*name, value);
    }
    let notices = build.try_run().unwrap().notices.join("\n");
    let code = project.out_dir().join("kernels.rs").display().to_string();
    let main = format!(
        "#![deny(warnings)]\nmod kernels {{ include!({code:?}); }}\nfn main() {{ {body} }}"
    );
    project.write("main.rs", main);
    let mut rustc = Command::new("rustc");
    output_of(rustc.args(["--edition=2021", "main.rs"]).current_dir(&project.root));
    (output_of(&mut Command::new(project.root.join("main"))), notices)
}

const SHOW: &str = r#"let show = |it: kernels::Image| print!("{} {} {}; ", it.format, it.target, !it.bytes.is_empty());"#;

#[test]
fn a_constant_of_the_crates_own_targets_stands_for_the_image_that_was_built() {
    let project = Project::cuda(FILL);
    project.policy("[cuda]\ntargets = ['sm_80', 'sm_90']");
    let body = format!(
        "{SHOW} use kernels::cuda::k::*; show(CUBIN_SM_80); show(CUBIN_SM_90); show(PTX_COMPUTE_90); \
         print!(\"{{}}\", PTX_COMPUTE_90_TEXT == PTX_TEXT);"
    );
    for (variables, expected) in [
        (
            &[("CUDA_COMPUTE_CAP", "86")][..],
            "cubin sm_86 true; cubin sm_86 true; ptx compute_86 true; true",
        ),
        (&[("CUDAARCHS", "80;86")], "cubin sm_80 true; fatbin all true; ptx compute_80 true; true"),
        (
            &[("KERNELSMITH_CUDA_TARGETS", "compute_86")],
            "fatbin all true; fatbin all true; ptx compute_86 true; true",
        ),
    ] {
        assert_eq!(run(&project, variables, &body), (expected.to_owned(), String::new()));
    }
    let stubs = run(&project, &[("CUDA_COMPUTE_CAP", "86"), ("DOCS_RS", "1")], &body);
    assert_eq!(stubs.0, "cubin sm_86 false; cubin sm_86 false; ptx compute_86 false; true");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_module_or_kernel_that_the_users_target_lacks_keeps_its_names_and_is_said_to_be_empty() {
    let newer = format!("#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900\n{FILL}\n#endif");
    let project = Project::cuda(&newer);
    let entry = "[[source]]\nfiles = 'kernels/op.cu'\nmin_target = 'sm_90'\nvariants = { OP = ['+', '-', '*'] }";
    project.write("kernels/op.cu", FILL).policy(entry);
    project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    let body = format!(
        "{SHOW} use kernels::cuda::{{k, op}}; show(op::star::FATBIN); show(k::CUBIN); \
         print!(\"{{:?}}\", (op::variant(op::Op::Plus).name, op::minus::FILL.symbol, k::FILL.targets.len(), \
         op::plus::PTX_TEXT, kernels::MODULES.len()));"
    );
    let (output, notices) = run(&project, &[("CUDA_COMPUTE_CAP", "86")], &body);
    assert_eq!(output, r#"fatbin all false; cubin sm_86 true; ("op/plus", "fill", 0, "", 1)"#);
    assert_has(notices, &["CUDA_COMPUTE_CAP give no code for `cuda::op::minus::*`", "empty"]);
}

#[test]
fn with_no_target_set_the_constants_of_the_export_stay() {
    let project = Project::cuda(FILL);
    project.write("kernelsmith.toml", "");
    let mut export = project.build();
    export
        .env("KERNELSMITH_CUDA_TARGETS", "sm_90")
        .env("KERNELSMITH_EXPORT", "1")
        .try_run()
        .unwrap();
    let body = format!("{SHOW} show(kernels::cuda::k::CUBIN_SM_90);");
    assert_eq!(run(&project, &[("CUDA_COMPUTE_CAP", "86")], &body).0, "cubin sm_86 true; ");
}

#[test]
fn hip_and_wgsl_keep_their_constants_too() {
    let project = Project::new();
    project
        .write("kernels/k.hip", "")
        .write("kernels/k.wgsl", "@compute @workgroup_size(1) fn main() {}")
        .policy("[hip]\ntargets = ['gfx90a']\n[wgsl]\ntargets = ['vulkan1.1', 'msl']");
    let body = format!(
        "{SHOW} use kernels::{{hip, wgsl}}; show(hip::k::HSACO_GFX90A); show(wgsl::k::SPIRV_VULKAN1_1); \
         show(wgsl::k::MSL); print!(\"{{:x}} {{:?}}\", wgsl::k::SPIRV_VULKAN1_1_WORDS[0], wgsl::k::MSL_TEXT);"
    );
    let variables =
        [("KERNELSMITH_HIP_TARGETS", "gfx1030"), ("KERNELSMITH_WGSL_TARGETS", "vulkan1.3")];
    let (output, notices) = run(&project, &variables, &body);
    assert_eq!(output, r#"hsaco gfx1030 true; spirv vulkan1.3 true; msl msl false; 7230203 """#);
    assert_has(notices, &["KERNELSMITH_WGSL_TARGETS give no code for `wgsl::k::MSL`"]);
}
