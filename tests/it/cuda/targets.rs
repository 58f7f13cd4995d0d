//! Which architectures are built. There is no GPU here, so a script stands in for `nvidia-smi`.

use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Build, Options};

use super::FILL;
use crate::support::{Project, assert_has, images, variable};

/// A project with no target set, on a machine whose `nvidia-smi` does this.
fn with_probe(probe: &str) -> (Project, Build) {
    let project = Project::new();
    project.write("kernels/k.cu", FILL);
    let smi = project.script("bin/nvidia-smi", probe);
    let path =
        format!("{}:{}", smi.parent().unwrap().display(), variable("PATH").unwrap().display());
    let mut build = project.build();
    // The toolkit's own probe would find a real GPU.
    build.env("PATH", path).env("CUDA_VISIBLE_DEVICES", "-1");
    (project, build)
}

#[test]
fn with_no_target_and_no_gpu_the_default_is_built_with_one_warning() {
    let (project, mut build) = with_probe("echo 'NVIDIA-SMI has failed. Error 9.0'; exit 9");
    project.write("kernels/second.cu", FILL);
    let report = build.try_run().unwrap();
    let default = report.modules[0].images[0].target.to_string();
    assert_eq!(
        images(&report),
        [
            format!("cubin {default}"),
            format!("ptx {}", default.replace("sm", "compute")),
            "fatbin all".into()
        ]
    );
    assert_eq!(report.notices.len(), 1);
    assert_has(&report.notices[0], &[&default, "KERNELSMITH_CUDA_TARGETS"]);

    for policy in [
        "[cuda]\nrequire_targets = true",
        "require_targets = true\n[cuda]",
        "[cuda]\ntargets = [\"native\"]",
    ] {
        project.policy(policy);
        assert_eq!(build.cache(false).try_run().unwrap_err().code(), ErrorCode::NoTargets);
    }
}

#[test]
fn each_distinct_gpu_is_built_and_other_output_is_ignored() {
    let (_project, build) = with_probe(
        "printf 'WARNING: infoROM is corrupted at gpu 75\\n8.6\\n9.0\\r\\n8.6\\n[N/A]\\n'",
    );
    let report = build.try_run().unwrap();
    assert_eq!(images(&report), ["cubin sm_86", "cubin sm_90", "ptx compute_90", "fatbin all"]);
    assert_eq!(report.notices, [""; 0]);
}

#[test]
fn a_gpu_newer_than_nvcc_gets_ptx_and_a_warning_that_names_both() {
    let (_project, build) = with_probe("echo 99.0");
    let report = build.try_run().unwrap();
    let newest = report.modules[0].images[0].target.to_string();
    assert_eq!(images(&report), [format!("ptx {newest}"), "fatbin all".into()]);
    assert_has(&report.notices[0], &["sm_990", &newest]);
}

#[test]
fn with_a_target_set_no_gpu_is_probed() {
    let (project, build) = with_probe("touch probed");
    project.policy("");
    build.try_run().unwrap();
    assert!(!project.root.join("probed").exists());
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_environment_overrides_the_builder_which_overrides_the_file() {
    let project = Project::cuda(FILL);
    let mut build = project.build();
    let first = |build: &Build| images(&build.try_run().unwrap()).swap_remove(0);
    assert_eq!(first(&build), "cubin sm_90");
    assert_eq!(first(build.options(Backend::Cuda, Options::new().targets(["8.9"]))), "cubin sm_89");
    assert_eq!(first(build.env("CUDAARCHS", "87-real")), "cubin sm_87");
    assert_eq!(first(build.env("CUDA_COMPUTE_CAP", "86")), "cubin sm_86");
    assert_eq!(first(build.env("KERNELSMITH_CUDA_TARGETS", "sm_80")), "cubin sm_80");
}

#[test]
fn lists_in_every_spelling_are_understood_and_none_is_rewritten() {
    let project = Project::cuda(FILL);
    let chosen = |variable, value| {
        let targets = project.build().env(variable, value).targets(Backend::Cuda).unwrap();
        targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        chosen("KERNELSMITH_CUDA_TARGETS", "120, 12.0;sm_120 120a,100f,90"),
        "sm_90 sm_100f sm_120 sm_120a"
    );
    assert_eq!(
        chosen("CUDAARCHS", "80-real;86-virtual;90a"),
        "sm_80 compute_86 sm_90a compute_90a"
    );
    assert_has(chosen("CUDAARCHS", "all-major"), &["sm_80 sm_90 sm_100", "compute_1"]);
    assert_has(chosen("CUDAARCHS", "all"), &["sm_80 sm_86 sm_87"]);
}

#[test]
fn a_bad_target_is_refused_where_it_was_written() {
    let project = Project::cuda(FILL);
    for (target, parts) in [
        ("sm90", ["`sm90` is not a target", "did you mean `sm_90`?"]),
        ("sm_999", ["does not know `sm_999`", "sm_80, sm_86"]),
        ("sm_80a", ["does not know `sm_80a`", "`a` takes sm_90"]),
        ("gfx90a", ["`gfx90a` is no target of the cuda backend", "targets = "]),
    ] {
        let error = project.policy(&format!("[cuda]\ntargets = [\"{target}\"]")).fails();
        assert_eq!(error.code(), ErrorCode::BadTarget);
        assert_has(error, &[&parts[..], &["kernelsmith.toml:2"]].concat());
    }
}

#[test]
fn a_probe_that_hangs_finds_no_gpu_and_the_build_goes_on() {
    let (_project, mut build) = with_probe("sleep 600");
    assert_eq!(build.env("KERNELSMITH_TIME_LIMIT", "15").try_run().unwrap().kernels().count(), 1);
}

#[test]
fn stubs_follow_the_variables_of_other_tools_and_an_unknown_architecture_among_ambient_flags_is_named()
 {
    let project = Project::cuda(FILL);
    let stubs = project.build().stub(true).env("CUDA_COMPUTE_CAP", "86").try_run().unwrap();
    assert_eq!(images(&stubs), ["cubin sm_86", "ptx compute_86", "fatbin all"]);
    assert_has(
        project.build().env("NVCC_APPEND_FLAGS", "-arch=sm_35").try_run().unwrap_err(),
        &["sm_35", "NVCC_APPEND_FLAGS"],
    );
}

#[test]
fn a_target_with_features_of_its_own_has_the_macros_that_nvcc_compiles_it_with() {
    let project = Project::cuda(
        "__global__ void always() {}
        #ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__global__ void feature() {}\n#endif
        #ifdef __CUDA_ARCH_FAMILY_SPECIFIC__\n__global__ void family() {}\n#endif",
    );
    let policy = "lints.missing-kernel = 'allow'\n[cuda]\ntargets = ['sm_90', 'sm_90a', 'sm_100f']";
    let report = project.policy(policy).passes();
    let mut found: Vec<_> = report
        .kernels()
        .map(|(_, image, kernel)| format!("{} {}", image.target, kernel.base_name()))
        .collect();
    found.sort();
    assert_eq!(
        found,
        [
            "sm_100f always",
            "sm_100f family",
            "sm_90 always",
            "sm_90a always",
            "sm_90a family",
            "sm_90a feature"
        ]
    );
}
