//! An export obeys the same rules as the cache.

use kernelsmith::Build;
use kernelsmith::report::ErrorCode;

use super::assert_stores;
use crate::cuda::{FILL, ptx};
use crate::support::{Project, assert_has, images};

fn export(build: &mut Build) {
    build.env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
}

fn without_nvcc(project: &Project) -> Build {
    let mut build = project.build();
    build.env("NVCC", "absent");
    build
}

#[test]
fn a_header_that_has_include_names_by_a_macro_makes_an_export_stale() {
    let project = Project::fault("has-include-macro");
    export(&mut project.policy("").build());
    without_nvcc(&project).try_run().unwrap();
    project.write("kernels/tuning.h", "#define V 2");
    assert_has(without_nvcc(&project).try_run().unwrap_err(), &["kernels/tuning.h is new"]);
    assert_stores(&project, 2);
}

#[test]
fn variables_make_an_export_stale_only_if_they_change_the_code() {
    let project = Project::cuda(&format!("#include <value.h>\n{FILL}"));
    project.write("a/value.h", "#define VALUE 2222").write("b/value.h", "#define VALUE 3333");
    export(project.build().env("CPATH", "a"));
    without_nvcc(&project).env("CPATH", "a").env("CPLUS_INCLUDE_PATH", "other").try_run().unwrap();
    assert_has(without_nvcc(&project).try_run().unwrap_err(), &["CPATH is not set, and was"]);
    let report = project.build().env("CPATH", "b").try_run().unwrap();
    assert_has(ptx(&project, &report), &["3333"]);
    assert_has(
        without_nvcc(&project).env("PTXAS_FLAGS", "-O1").try_run().unwrap_err(),
        &["PTXAS_FLAGS is set, and was not"],
    );
}

#[test]
fn an_export_that_runs_on_the_users_gpu_serves_when_there_is_no_compiler() {
    let project = Project::cuda(FILL);
    export(&mut project.policy("[cuda]\ntargets = 'sm_80'").build());
    let report = without_nvcc(&project).env("CUDA_COMPUTE_CAP", "86").try_run().unwrap();
    assert_eq!(images(&report)[0], "cubin sm_80");
    assert_has(report.notices.concat(), &["asks for sm_86", "runs there"]);
    let too_old = without_nvcc(&project).env("CUDA_COMPUTE_CAP", "75").try_run().unwrap_err();
    assert_eq!(too_old.code(), ErrorCode::CompilerNotFound);
    let compiled = project.build().env("CUDA_COMPUTE_CAP", "86").try_run().unwrap();
    assert_eq!(images(&compiled)[0], "cubin sm_86");
}

#[test]
fn an_export_holds_only_under_the_flags_that_a_variable_gave_it() {
    let project = Project::fault("export-env-flag");
    let mut exporting = project.build();
    exporting.env("NVCC_APPEND_FLAGS", "-DSCALE=777").env("KERNELSMITH_EXPORT", "1");
    let notices = exporting.try_run().unwrap().notices.concat();
    assert_has(notices, &["only serves builds that set NVCC_APPEND_FLAGS"]);

    let mut same = without_nvcc(&project);
    same.env("NVCC_APPEND_FLAGS", "-DSCALE=777").env("NVCC_PREPEND_FLAGS", "-ccbin=/env/bin/c++");
    assert_has(ptx(&project, &same.try_run().unwrap()), &[", 777;"]);
    let report = project.passes();
    assert_has(ptx(&project, &report), &[", 2;"]);
    assert_has(&report.notices[0], &["NVCC_APPEND_FLAGS is not set, and was"]);
}

#[test]
fn a_manifest_has_no_value_of_a_variable() {
    let project = Project::cuda(&format!("#include <value.h>\n#include <more.h>\n{FILL}"));
    project.write("../home/a/value.h", "#define VALUE 2222");
    project.write("../home/b/more.h", "__global__ void more() { int unused; }");
    project.write("../home/idle/unrelated.h", "");
    let home = project.home.join("home");
    let flags = format!("-DTOKEN=hunter2 -I{}", home.join("b").display());
    let with_variables = |mut build: Build| {
        build.env("CPATH", home.join("a")).env("NVCC_APPEND_FLAGS", &flags);
        build
    };
    let mut exporting = with_variables(project.build());
    exporting.env("CPLUS_INCLUDE_PATH", home.join("idle")).env("KERNELSMITH_EXPORT", "1");
    let compiled = exporting.try_run().unwrap();
    let manifest = project.read("kernelsmith-export/manifest.json");
    for private in ["hunter2", home.to_str().unwrap(), "CPLUS_INCLUDE_PATH"] {
        assert!(!manifest.contains(private), "{private} is in:\n{manifest}");
    }

    let taking = with_variables(without_nvcc(&project));
    assert_eq!(taking.try_run().unwrap().modules, compiled.modules);
    for header in ["a/value.h", "b/more.h"] {
        project.write(&format!("../home/{header}"), "");
        assert_has(taking.try_run().unwrap_err(), &[&format!("{header} has changed")]);
    }
}
