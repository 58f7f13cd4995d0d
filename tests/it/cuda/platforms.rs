//! Cross-compiling linked sources, and the flags for MSVC.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};

use super::link::LINKED;
use super::{FILL, nvcc_except, sass};
use crate::support::{Project, Run, assert_has, output_of, tool};

/// The nvcc of a copy of the toolkit that also has `targets/sbsa-linux`, as one for Arm does.
fn toolkit_for_arm(project: &Project) -> PathBuf {
    let real = tool("nvcc").canonicalize().unwrap().ancestors().nth(2).unwrap().to_owned();
    let copy = project.home.join("toolkit");
    for folder in ["bin", "targets"] {
        fs::create_dir_all(copy.join(folder)).unwrap();
        for entry in fs::read_dir(real.join(folder)).unwrap().map(Result::unwrap) {
            symlink(entry.path(), copy.join(folder).join(entry.file_name())).unwrap();
        }
    }
    symlink(real.join("nvvm"), copy.join("nvvm")).unwrap();
    symlink("x86_64-linux", copy.join("targets/sbsa-linux")).unwrap();
    copy.join("bin/nvcc")
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_cross_build_makes_objects_for_the_target_against_the_toolkit_s_folder_for_it() {
    let project = Project::cuda(&format!(
        "#if !defined(__aarch64__)\n#error the host compiler is not for Arm\n#endif\n{FILL}"
    ));
    project.policy(&format!("dump_dir = 'dump'\n{LINKED}rdc = true"));
    let mut build = project.build();
    build.env("NVCC", toolkit_for_arm(&project));
    build.env("HOST", "x86_64-unknown-linux-gnu").env("TARGET", "aarch64-unknown-linux-gnu");

    let report = build.try_run().unwrap();
    assert_has(sass(&project.image_file(&report, Format::Object)), &["Function : fill"]);
    let archive = project.out_dir().join("libkernels.a");
    let headers = output_of(Command::new("readelf").arg("--file-header").arg(archive));
    assert_eq!((headers.matches("AArch64").count(), headers.matches("X86-64").count()), (2, 0));
    let mut grep = Command::new("grep");
    output_of(grep.args(["-rq", "targets/sbsa-linux/include", "dump"]).current_dir(&project.root));

    build.env("CXX_aarch64_unknown_linux_gnu", "no-such-g++");
    assert_eq!(build.try_run().unwrap_err().code(), ErrorCode::CompilerNotFound);
    // Device code alone needs no compiler for the target.
    project.policy("").write("kernels/k.cu", FILL);
    assert_eq!(build.try_run().unwrap().kernels().count(), 1);
}

#[test]
fn msvc_gets_its_conforming_preprocessor_and_the_crate_s_c_runtime() {
    let project = Project::cuda(FILL);
    project.policy(LINKED);
    let stand_in = "case \"$*\" in *--keep*) echo \"asked: $*\"; exit 1 ;; *) shift 2; exec \"$real\" \"$@\" ;; esac";
    let mut build = project.build();
    build.env("NVCC", nvcc_except(&project, "*/Zc:*", stand_in));
    build.env("HOST", "x86_64-pc-windows-msvc").env("TARGET", "x86_64-pc-windows-msvc");
    assert_has(
        build.try_run().unwrap_err(),
        &["asked: -Xcompiler /Zc:preprocessor -Xcompiler /MD -gencode"],
    );
    assert_has(
        build.env("CARGO_CFG_TARGET_FEATURE", "crt-static,sse2").try_run().unwrap_err(),
        &["-Xcompiler /MT"],
    );
}

#[test]
fn outside_a_developer_prompt_nvcc_is_told_where_cl_is() {
    let project = Project::cuda(FILL);
    let cl = project.script("Visual Studio/cl.exe", "exit 1");
    let studio = cl.parent().unwrap();
    project.consumer("").build_script(
        "let msvc = \"x86_64-pc-windows-msvc\";
         kernelsmith::Build::new().dir(\"kernels\").env(\"HOST\", msvc).env(\"TARGET\", msvc).run();",
    );
    let mut cargo = project.cargo_command("check");
    cargo.env("NVCC", nvcc_except(&project, "*/Zc:*", "echo \"asked: $*\"; exit 1"));
    // Without the Windows registry, the `cc` crate finds Visual Studio by these variables.
    cargo.env("VCINSTALLDIR", studio).env("VSINSTALLDIR", studio);
    assert_has(Run::of(&mut cargo).failed().text, &[&format!("-ccbin {} -", cl.display())]);
}
