//! Finding nvcc and its host compiler.

use std::fs;
use std::os::unix::fs::symlink;

use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Options};

use super::{FILL, nvcc_except};
use crate::support::{Project, assert_has, tool};

#[test]
fn a_missing_compiler_is_named_with_the_places_searched_the_override_and_how_to_get_it() {
    let project = Project::cuda(FILL);
    let mut build = project.build();
    build
        .env("PATH", "/no/bin")
        .env("CUDA_HOME", "/no/cuda")
        .env("CUDA_PATH", "")
        .env("CUDA_ROOT", "");
    // Where nvcc is installed in its usual place, no variable can hide it.
    match build.compiler(Backend::Cuda) {
        Ok(found) => assert!(found.path.unwrap().starts_with("/usr")),
        Err(error) => assert_has(
            error,
            &[
                "error[compiler-not-found]: cannot find nvcc",
                "/no/bin",
                "CUDA_HOME (/no/cuda)",
                "/usr/local/cuda",
                "set NVCC",
                "install the CUDA toolkit",
            ],
        ),
    }
    assert_has(
        build.env("NVCC", "/no/nvcc").try_run().unwrap_err(),
        &["there is no program /no/nvcc", "set by NVCC"],
    );
}

#[test]
fn an_optional_backend_without_a_compiler_is_one_warning_and_a_disabled_one_is_never_probed() {
    let project = Project::cuda(FILL);
    let build = |options| project.build().options(Backend::Cuda, options).try_run().unwrap();
    let report = build(Options::new().compiler("/no/nvcc").optional(true));
    assert_eq!((report.modules.len(), report.notices.len()), (0, 1));

    let spy = Options::new().compiler(project.script("bin/nvcc", "touch probed"));
    for options in [spy.clone().enabled(false), spy.feature("cuda")] {
        let report = build(options);
        assert!(
            report.modules.is_empty()
                && report.notices.is_empty()
                && !project.root.join("probed").exists()
        );
    }
}

#[test]
fn a_broken_tool_is_shown_by_its_full_path_with_its_output() {
    let project = Project::cuda(FILL);
    for body in
        ["echo 'error while loading libfoo' >&2; exit 127", "echo 'error while loading libfoo'"]
    {
        let nvcc = project.script("bin/nvcc", body);
        let error = project.build().env("PATH", nvcc.parent().unwrap()).try_run().unwrap_err();
        assert_eq!(error.code(), ErrorCode::BrokenCompiler);
        assert_has(error, &[nvcc.to_str().unwrap(), "error while loading libfoo"]);
    }
}

#[test]
fn a_version_newer_than_any_known_works() {
    let project = Project::cuda(FILL);
    let nvcc = nvcc_except(
        &project,
        "' --version '",
        "echo 'Cuda compilation tools, release 99.1, V99.1.7'",
    );
    let report = project.build().env("NVCC", nvcc).try_run().unwrap();
    assert_eq!(report.compilers[0].to_string(), "nvcc 99.1.7");
}

#[test]
fn a_link_to_nvcc_and_a_script_around_it_as_debian_has_both_work() {
    let project = Project::cuda(FILL);
    let link = project.home.join("nvcc");
    symlink(tool("nvcc"), &link).unwrap();
    for nvcc in [link, nvcc_except(&project, "never", ":")] {
        assert_eq!(project.build().env("NVCC", nvcc).try_run().unwrap().kernels().count(), 1);
    }
}

#[test]
fn each_home_variable_finds_a_toolkit_and_a_disagreement_is_stated() {
    let project = Project::cuda(FILL);
    let first = nvcc_except(&project, "never", ":");
    let second = tool("nvcc");
    let home = |nvcc: &std::path::Path| nvcc.parent().unwrap().parent().unwrap().to_owned();
    for variable in ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"] {
        let found = project.build().env(variable, home(&first)).compiler(Backend::Cuda).unwrap();
        assert_eq!(found.path.as_ref(), Some(&first));
        assert!(found.include_dirs.iter().any(|folder| folder.join("cuda_runtime.h").exists()));
    }
    let report = project
        .build()
        .env("CUDA_HOME", home(&first))
        .env("CUDA_PATH", home(&second))
        .try_run()
        .unwrap();
    assert_eq!(
        report.notices,
        [format!("using {}, though CUDA_PATH is {}", first.display(), home(&second).display())]
    );
}

#[test]
fn spaces_and_accents_in_the_toolkit_s_path_work() {
    let project = Project::cuda(FILL);
    let toolkit = project.home.join("b\u{f4}\u{ee}te \u{e0} outils");
    symlink(tool("nvcc").canonicalize().unwrap().parent().unwrap().parent().unwrap(), &toolkit)
        .unwrap();
    project
        .write("kernels/linked.cu", FILL)
        .policy("[[source]]\nfiles = 'kernels/linked.cu'\nlink = true");
    assert_eq!(project.build().env("CUDA_HOME", toolkit).try_run().unwrap().kernels().count(), 2);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn no_host_compiler_is_forced_and_nvcc_ccbin_is_obeyed() {
    let project = Project::cuda(FILL);
    project
        .write("kernels/linked.cu", FILL)
        .policy("[[source]]\nfiles = 'kernels/linked.cu'\nlink = true");
    let nvcc = nvcc_except(&project, "*' -ccbin'*|*' -arch=sm_90 -fPIC'*", "exit 1");
    project.build().env("NVCC", &nvcc).try_run().unwrap();

    let host = project.script("host/g++", "echo \"$*\" >> host.log; exec g++ \"$@\"");
    project.build().env("NVCC", nvcc).env("NVCC_CCBIN", host).try_run().unwrap();
    assert_has(
        fs::read_to_string(project.root.join("host.log")).unwrap(),
        &["kernels/k.cu", "kernels/linked.cu", "-fPIC"],
    );
}

#[test]
fn a_host_compiler_that_is_too_new_gets_an_error_that_names_nvcc_ccbin() {
    let project = Project::cuda(FILL);
    let host = project.script("host/g++", "exec g++ \"$@\" -w -U__GNUC__ -D__GNUC__=99");
    let error = project.build().env("NVCC_CCBIN", host).try_run().unwrap_err();
    assert_has(
        error,
        &["unsupported GNU version", "help: nvcc needs a host C++ compiler", "NVCC_CCBIN"],
    );
}

#[test]
fn a_name_that_nvcc_would_hand_to_a_shell_is_refused() {
    let project = Project::cuda(FILL);
    assert_has(
        project.write("kernels/$(touch ran).cu", FILL).fails(),
        &["error[bad-source]", "$(touch ran).cu"],
    );
    assert!(!project.root.join("ran").exists());
}
