//! Builds that are short of memory. `scripts/bench-flash memory` has the real thing.

use std::path::PathBuf;

use kernelsmith::Build;
use kernelsmith_model::protocol::CommandTiming;

use crate::cuda::{FILL, nvcc_except};
use crate::support::{Project, assert_has, jobs};

/// Two files, and an nvcc that does `fault` before each run of cicc.
fn with_fault(fault: &str) -> (Project, PathBuf) {
    let project = Project::cuda(FILL);
    project.write("kernels/other.cu", FILL);
    let instead =
        format!("(cd '{}'; {fault}) || exit; exec \"$real\" \"$@\"", project.home.display());
    let nvcc = nvcc_except(&project, "*' -ptx '*", &instead);
    (project, nvcc)
}

fn build(project: &Project, nvcc: &PathBuf) -> Build {
    let mut build = project.build();
    build.env("NVCC", nvcc).env("NUM_JOBS", "2");
    build
}

fn runs_of_cicc(project: &Project) -> Vec<CommandTiming> {
    project.commands().into_iter().filter(|command| command.stage == "cicc").collect()
}

/// The first two runs wait here for each other.
const MEET: &str = "touch here.$$; until [ $(ls here.* | wc -l) -gt 1 ]; do sleep 0.05; done";

#[test]
#[ignore = "slow: scripts/slow"]
fn compilers_that_outgrow_the_memory_give_way_and_the_next_build_knows_their_peaks() {
    // `tail` holds its one line until its input ends.
    let hold = "{ head -c 400M /dev/zero; sleep 1.5; } | tail -n 1 > /dev/null";
    let (project, nvcc) = with_fault(&format!("{MEET}; {hold}"));
    let run = || build(&project, &nvcc).env("KERNELSMITH_MEMORY", "700M").try_run().unwrap();
    let stopped = || runs_of_cicc(&project).iter().filter(|run| run.was_stopped).count();
    let report = run();
    assert_eq!((jobs(&report), stopped(), &*report.notices), ((2, 0), 1, &[][..]));

    project
        .write("kernels/k.cu", FILL.replace("1111", "2"))
        .write("kernels/other.cu", FILL.replace("1111", "3"));
    assert_eq!((jobs(&run()), stopped()), ((2, 0), 0));
    assert!(runs_of_cicc(&project).iter().all(|run| run.peak_bytes > Some(390 << 20)));
}

#[test]
fn a_compiler_that_is_killed_for_memory_runs_again_alone() {
    let once = "if mkdir killed 2> /dev/null; then echo \"nvcc error : 'cicc' died due to signal 9\"; exit 9; fi";
    let (project, nvcc) = with_fault(&format!("{MEET}; {once}"));
    let report = build(&project, &nvcc).try_run().unwrap();
    assert_eq!((jobs(&report), runs_of_cicc(&project).len(), report.notices.len()), ((2, 0), 3, 1));
    assert_has(&report.notices[0], &["ran out of memory", "with fewer beside it"]);
    assert_eq!(report.findings, []);
}
