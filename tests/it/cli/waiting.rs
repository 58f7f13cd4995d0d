//! The commands for those who edit kernels and wait for them.

use serde_json::{Value, json};

use super::{DENY_SPILLS, ERROR, FINDINGS, SCALE, ends_with, row};
use crate::cuda::nvcc_except;
use crate::launcher::Sccache;
use crate::support::{Project, Run, assert_has};

#[test]
#[ignore = "slow: scripts/slow"]
fn build_shows_the_jobs_as_they_run_and_timings_shows_them_afterwards() {
    let project = Project::cuda(SCALE);
    project.consumer("");
    let package = project.read("Cargo.toml").split('"').nth(1).unwrap().to_owned();
    let timings = |status| project.cli(&format!("timings -p {package}"), status);
    let slow = nvcc_except(&project, "*' -ptx '*", "sleep 2; exec \"$real\" \"$@\"");
    let run = ends_with(project.cli_command("build --offline").env("NVCC", slow), 0);
    let shown = ["0 done, 1 running, 0 left", "Compiled kernels/k.cu for sm_90 in", "Finished"];
    assert_has(run.text, &shown);

    let page = timings(0).stdout;
    assert_eq!(row(&page, "cicc")[0], "1");
    assert_has(page, &["for 1 job, beside 0", "kernels/k.cu for sm_90", "preprocess"]);
    assert_has(project.cli("timings -p nobody", ERROR).text, &["build first"]);

    project.fixture("cuda/spill.cu").policy(DENY_SPILLS);
    assert_has(project.cli("build", FINDINGS).text, &["error[register-spill]"]);
    project.write("kernels/spill.cu", "not C++");
    assert_has(project.cli("build", ERROR).text, &["Failed kernels/spill.cu"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_build_that_is_killed_in_ptxas_does_not_run_cicc_again() {
    let project = Project::cuda(SCALE);
    let note = "echo \"$*\" >> ../runs; case \"$*\" in *-cubin*) mkdir ../once && kill -KILL $PPID && exit ;; esac";
    let nvcc = nvcc_except(&project, "*' -o '*", &format!("{note}; exec \"$real\" \"$@\""));
    let check = || Run::of(project.cli_command("check kernels").env("NVCC", &nvcc)).code;
    assert_eq!([check(), check()], [None, Some(0)]);
    let runs = [" -ptx ", " -cubin "].map(|phase| project.read("../runs").matches(phase).count());
    assert_eq!(runs, [1, 2]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn compile_commands_has_the_settings_of_a_broken_source_and_keeps_other_tools_entries() {
    let project = Project::cuda("not C++");
    project.consumer("").policy("[cuda]\ntargets = ['sm_80', 'sm_90']\nflags = ['-DTILE=2,WIDE']");
    let entry = |file| json!({"directory": project.root, "file": file, "command": "cc"});
    let earlier = json!([entry("kernels/k.cu"), entry("gone.c"), entry("src/main.rs")]);
    project.write("compile_commands.json", earlier.to_string());
    assert_has(project.cli("compile-commands", 0).text, &["the build fails", "Wrote 1 command"]);

    let written: Vec<Value> = serde_json::from_str(&project.read("compile_commands.json")).unwrap();
    assert_has(&written[1]["arguments"], &["--cuda-gpu-arch=sm_80", "\"-DTILE=2\",\"-DWIDE\""]);
    let others = [&written[2], &written[0], &written[3]];
    assert_eq!(json!(others), earlier, "the entries of another tool all stay");
    // Our own entries are replaced, and the user's link stays.
    std::fs::rename(project.root.join("compile_commands.json"), project.home.join("db")).unwrap();
    std::os::unix::fs::symlink("../db", project.root.join("compile_commands.json")).unwrap();
    project.edit("../db", "-DTILE=2", "-DTILE=1").cli("compile-commands", 0);
    assert_eq!(serde_json::from_str::<Vec<Value>>(&project.read("../db")).unwrap(), written);

    project.write("compile_commands.json", "notes");
    assert_has(project.cli("compile-commands", ERROR).text, &["as a compilation database"]);
    assert_eq!(project.read("compile_commands.json"), "notes");
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn doctor_shows_the_state_of_sccache() {
    let project = Project::cuda(SCALE);
    let sccache = Sccache::new(&project, "sccache", "");
    let doctor = |launcher: &str| {
        let mut doctor = project.cli_command("doctor");
        doctor.envs(sccache.variables.clone()).env("KERNELSMITH_LAUNCHER", launcher);
        ends_with(&mut doctor, 0).stdout
    };
    assert_has(
        doctor("sccache"),
        &["sccache 0.", "storage: Local disk", "hits: 0", "cluster: none"],
    );
    assert_has(doctor("/absent/sccache"), &["builds go on without /absent/sccache"]);
}
