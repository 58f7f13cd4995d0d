//! A crate's methods are the same whichever GPU its user has.

use std::fs;

use kernelsmith::Build;

use crate::cuda::Spy;
use crate::support::{Project, Run, assert_has, cudarc_dependency, jobs, variable};

/// The heads of the functions and of the impls of families, after this `build`.
fn methods(project: &Project, build: &mut Build) -> Vec<String> {
    build.try_run().unwrap();
    let code = fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    let is_wanted = |line: &&str| line.contains("pub unsafe fn") || line.contains("impl Scale for");
    code.lines().filter(is_wanted).map(|line| line.trim().to_owned()).collect()
}

/// A `PATH` on which `nvidia-smi` lists a GPU of this compute capability.
fn path_with_gpu(project: &Project, capability: &str) -> String {
    let script = project.read("nvidia-smi").replace("7.5", capability);
    let program = project.script(&format!("{capability}/nvidia-smi"), &script);
    format!("{}:{}", program.parent().unwrap().display(), variable("PATH").unwrap().display())
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_methods_are_the_same_for_a_detected_gpu_a_named_one_and_none() {
    let project = Project::fault("detected-gpu");
    let others = "#if __CUDA_ARCH__ < 800\n__global__ void only_old() {}\n#elif __CUDA_ARCH__ == 880\n#error\n#endif
        #ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__global__ void only_90a() {}\n#endif";
    project
        .write("kernels/others.cu", others)
        .write("kernels/ranged.cu", "__global__ void from_80() {}")
        .edit(
            "kernelsmith.toml",
            "[cuda]",
            "[[source]]\nfiles = ['kernels/ranged.cu']\nmin_target = 'sm_80'\n[cuda]",
        );

    let on_t4 = methods(&project, project.build().env("PATH", path_with_gpu(&project, "7.5")));
    assert_has(
        on_t4.join("\n"),
        &["fn scale_bf16(", "Scale for types::Bf16", "fn only_old(", "fn only_90a(", "fn from_80("],
    );
    assert_eq!(
        methods(&project, project.build().env("PATH", path_with_gpu(&project, "9.0"))),
        on_t4
    );
    assert_eq!(methods(&project, project.build().env("CUDA_COMPUTE_CAP", "75")), on_t4);
    assert_eq!(methods(&project, &mut project.build()), on_t4);
    assert_eq!(jobs(&project.passes()).0, 0);

    project
        .manifest(&[], &cudarc_dependency())
        .build_script("kernelsmith::Build::new().dir(\"kernels\").run();");
    Run::of(project.cargo_command("check").env("PATH", path_with_gpu(&project, "7.5"))).succeeded();
}

#[test]
fn a_variable_takes_away_no_kernel_of_the_crate_s_own_targets() {
    let project = Project::cuda(
        "#if __CUDA_ARCH__ >= 900\n__global__ void newer() {}\n#endif\n__global__ void always() {}",
    );
    project.policy("bindings = true\ncudarc = true");
    let methods = methods(&project, project.build().env("CUDA_COMPUTE_CAP", "75"));
    assert_has(methods.join("\n"), &["fn newer(", "fn always("]);
}

#[test]
fn the_front_end_is_not_asked_again_about_a_target_that_is_built() {
    let project = Project::cuda("#if __CUDA_ARCH__ >= 900\n__global__ void newer() {}\n#endif");
    project.write("kernelsmith.toml", "bindings = true\ncuda.targets = ['sm_75', 'sm_90']");
    let spy = Spy::on(&project);
    project.build().env("NVCC", &spy.nvcc).env("CUDA_COMPUTE_CAP", "75").try_run().unwrap();
    let log = project.read("../nvcc.log");
    let asked: Vec<_> = log.lines().filter(|line| line.contains("declarations.cup")).collect();
    assert!(matches!(asked[..], [only] if only.contains("-arch=sm_90")), "{asked:#?}");
}
