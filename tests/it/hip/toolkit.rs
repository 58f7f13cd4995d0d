//! Finding the compiler and the targets.

use kernelsmith::report::ErrorCode;

use super::{FILL, images, project};
use crate::support::{assert_has, tool, variable};

#[test]
fn the_compiler_is_found_through_each_variable() {
    let project = project(FILL, "");
    let wrapper = project.script(
        "rocm/bin/hipcc",
        &format!(
            "touch \"$0.ran\"\nunset ROCM_PATH HIP_PATH\nexec {} \"$@\"",
            tool("hipcc").display()
        ),
    );
    let home = project.home.join("rocm");
    for (name, value) in [("HIPCC", &wrapper), ("ROCM_PATH", &home), ("HIP_PATH", &home)] {
        let report = project.build().env(name, value).try_run().unwrap();
        assert_eq!(report.compilers[0].name, "hipcc");
        std::fs::remove_file(wrapper.with_extension("ran")).expect(name);
    }
}

#[test]
fn a_missing_compiler_is_named_with_the_places_searched_and_the_fix() {
    let error = project(FILL, "").build().env("PATH", "/nowhere").try_run().unwrap_err();
    assert_eq!(error.code(), ErrorCode::CompilerNotFound);
    assert_has(
        error,
        &["hipcc or amdclang++ or clang++", "ROCM_PATH", "/opt/rocm/bin", "HIPCC", "install ROCm"],
    );
}

#[test]
fn a_clang_with_no_rocm_counts_as_no_compiler() {
    let project = project(
        FILL,
        "compiler = \"clang++\"\noptional = true\nflags = [\"--rocm-path=/nowhere\"]",
    );
    let report = project.passes();
    assert!(report.modules.is_empty());
    assert_has(report.notices.join("\n"), &["cannot compile HIP"]);
}

#[test]
fn a_target_that_the_compiler_lacks_and_a_flag_that_names_one_are_refused() {
    let project = project(FILL, "");
    let error = project.build().env("KERNELSMITH_HIP_TARGETS", "gfx9f9").try_run().unwrap_err();
    assert_eq!(error.code(), ErrorCode::BadTarget);
    project.policy("[hip]\nflags = [\"--offload-arch=gfx90a\"]");
    assert_has(
        project.fails(),
        &["`--offload-arch=gfx90a` cannot be among the flags", "`targets`"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn native_builds_for_each_distinct_gpu_and_no_gpu_gets_a_stated_default() {
    let project = project(FILL, "");
    let hipcc = project.script(
        "bin/hipcc",
        &format!("{} \"$@\" 2>&1 | sed /^InstalledDir/d", tool("hipcc").display()),
    );
    let path = std::env::join_paths(
        std::iter::once(project.home.join("bin"))
            .chain(std::env::split_paths(&variable("PATH").unwrap())),
    );
    let build =
        || project.build().env("HIPCC", &hipcc).env("PATH", path.as_ref().unwrap()).try_run();

    project.script("bin/amdgpu-arch", "exit 1");
    project.script(
        "bin/rocm_agent_enumerator",
        "printf 'a warning\\ngfx000\\ngfx906\\ngfx908\\ngfx906\\n'",
    );
    project.policy("[hip]\ntargets = [\"native\"]");
    assert_eq!(images(&build().unwrap()), ["gfx906 hsaco", "gfx908 hsaco", "all bundle"]);

    project.script("bin/rocm_agent_enumerator", "echo gfx000");
    assert_eq!(build().unwrap_err().code(), ErrorCode::NoTargets);
    project.policy("");
    assert_has(build().unwrap().notices.join("\n"), &["builds for gfx90a and gfx1030"]);
}

#[test]
fn a_dollar_sign_works_in_a_define_and_is_refused_in_the_output_folder() {
    let project = project(FILL, "defines = { VALUE = 'sizeof(\"$a b\")' }");
    project.write("kernels/k.hip", format!("static_assert(VALUE == 5, \"\");\n{FILL}")).passes();
    let error = project.sibling("a$b").write("kernels/k.hip", FILL).fails();
    assert_has(error, &["hipcc cannot write to", "a$b"]);
}
