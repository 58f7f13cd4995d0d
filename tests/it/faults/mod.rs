//! Whatever goes wrong, a build ends in the right bytes or a clear error, and the next is right.

mod disk;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use kernelsmith::Rule;
use kernelsmith::report::{ErrorCode, Format};

use crate::cuda::{FILL, nvcc_except, ptx};
use crate::support::{Project, Run, assert_has, flagged};

/// The error of a build whose nvcc does `fault` once, in `phase`. Asserts that the next build works.
fn after(phase: &str, fault: &str) -> kernelsmith::Error {
    let project = Project::cuda(FILL);
    let once = format!("[ -e ../happened ] && exec \"$real\" \"$@\"; touch ../happened; {fault}");
    let mut build = project.build();
    build.env("NVCC", nvcc_except(&project, &format!("*' {phase} '*"), &once));
    let error = build.clone().env("KERNELSMITH_TIME_LIMIT", "20").try_run().map(drop).unwrap_err();
    assert!(!project.out_dir().join("kernels.rs").exists());
    let report = build.try_run().unwrap();
    assert_has(ptx(&project, &report), &["1111"]);
    assert_eq!(report.findings, []);
    error
}

#[test]
fn a_compiler_that_crashes_or_is_killed_is_an_error_and_a_kill_hints_at_jobs() {
    assert_has(
        after("-ptx", "kill -SEGV $$"),
        &["error[compile-failed]", "SIGSEGV", "to repeat it"],
    );
    assert_has(after("-cubin", "kill -KILL $$"), &["SIGKILL", "out of memory", "build -j"]);
    assert_has(
        after("-ptx", "echo \"nvcc error   : 'cicc' died due to signal 9 (Kill signal)\"; exit 9"),
        &["out of memory"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_compiler_that_succeeds_with_no_output_or_with_junk_is_an_error() {
    for phase in ["-E", "-ptx", "-cubin"] {
        assert_has(
            after(phase, "exit 0"),
            &["error[bad-output]", "it reported success, and wrote no module."],
        );
    }
    for phase in ["-ptx", "-cubin"] {
        assert_eq!(after(phase, "echo junk > \"$out\"").code(), ErrorCode::BadOutput);
        let cut = "\"$real\" \"$@\"; truncate --size=$(($(wc -c < \"$out\") / 2)) \"$out\"";
        assert_eq!(after(phase, cut).code(), ErrorCode::BadOutput);
    }
}

#[test]
fn invalid_utf8_and_another_language_are_shown_as_they_are() {
    assert_has(
        after("-ptx", "printf 'k.cu(1): Fehler: ung\\374ltig\\n\\377\\0\\n'; exit 1"),
        &["k.cu(1): Fehler: ung\u{fffd}ltig"],
    );
}

#[test]
fn a_hundred_megabytes_of_output_are_cut_short_and_never_hide_a_spill() {
    let flood = "yes 'a line of noise' | head -c 100000000";
    let error = after("-ptx", &format!("echo first; {flood}; echo last; exit 1")).to_string();
    assert!(error.len() < 1 << 20);
    assert_has(error, &["first", "MiB of output left out", "last"]);

    let project = Project::cuda(FILL);
    let nvcc = nvcc_except(&project, "*' -cubin '*", &format!("{flood}; exec \"$real\" \"$@\""));
    let error = project
        .policy("[lints]\nregister-spill = 'deny'")
        .build()
        .env("NVCC", nvcc)
        .try_run()
        .unwrap_err();
    assert_has(&error, &["cannot be checked"]);
    assert_eq!(flagged(error.report().unwrap(), Rule::RegisterSpill), [""; 0]);
}

/// Waits until the process whose id is in `file` has exited. A zombie counts.
#[track_caller]
fn assert_ends(file: &Path) {
    let stat = format!("/proc/{}/stat", fs::read_to_string(file).unwrap().trim());
    wait_until(|| fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "the condition was never met");
        std::thread::sleep(Duration::from_millis(10));
    }
}

const HANG: &str =
    "trap '' TERM HUP; sleep 600 & echo $! > ../new-child; mv ../new-child ../child; wait";

#[test]
fn a_compiler_that_hangs_is_stopped_at_the_time_limit_with_its_children() {
    let project = Project::cuda(FILL);
    let mut build = project.build();
    build.env("NVCC", nvcc_except(&project, "*' -E '*", HANG)).time_limit(Duration::from_secs(3));
    let error = build.try_run().unwrap_err();
    assert_eq!(error.code(), ErrorCode::TimedOut);
    assert_has(
        error,
        &["kernels/k.cu for sm_90: nvcc was stopped after 3 s", "KERNELSMITH_TIME_LIMIT"],
    );
    assert_ends(&project.home.join("child"));
}

/// Makes commands that run a consumer's build script without Cargo, so that a test can kill it.
pub(crate) fn script(project: &Project, out_dir: &Path) -> impl Fn() -> Command {
    project.consumer("");
    let log = project.cargo("check --message-format=json").succeeded().stdout;
    let messages = log.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let mut scripts = messages.filter(|message| message["target"]["name"] == "build-script-build");
    let program = scripts.next_back().unwrap()["filenames"][0].as_str().unwrap().to_owned();
    move || {
        let mut script = Command::new(&program);
        script
            .current_dir(&project.root)
            .env("CARGO_MANIFEST_DIR", &project.root)
            .env("OUT_DIR", out_dir);
        script.env("KERNELSMITH_CACHE_DIR", project.cache());
        script.env_remove("CARGO_MAKEFLAGS");
        script
    }
}

#[test]
fn no_compiler_outlives_a_script_that_is_killed() {
    let project = Project::cuda(FILL);
    let out_dir = project.out_dir();
    let mut command = script(&project, &out_dir)();
    let mut running = command
        .env("NVCC", nvcc_except(&project, "*' -E '*", HANG))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| project.home.join("child").exists());
    running.kill().and_then(|()| running.wait()).unwrap();
    assert_ends(&project.home.join("child"));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_script_that_is_killed_at_a_hundred_random_moments_is_right_the_next_time() {
    let project = Project::cuda(FILL);
    let out_dir = project.out_dir();
    let script = script(&project, &out_dir);
    let values = ["2222", "3333", "4444"];
    let set = |value| project.write("kernels/k.cu", FILL.replace("1111", value));
    let fatbin = || {
        Run::of(&mut script()).succeeded();
        let report =
            serde_json::from_slice(&fs::read(out_dir.join("kernelsmith-report.json")).unwrap())
                .unwrap();
        project.image(&report, Format::Fatbin)
    };
    let started = Instant::now();
    let right = values.map(|value| (set(value), fatbin()).1);
    let cold = started.elapsed() / 3;
    let started = Instant::now();
    fatbin();
    let cached = started.elapsed();

    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..100 {
        let at = random.usize(..values.len());
        set(values[at]);
        // One in five has to compile, and the others to replace the outputs from the cache.
        let is_cold = round % 5 == 0;
        let mut command = script();
        if is_cold {
            command.env("KERNELSMITH_CACHE_DIR", project.home.join(format!("cache-{round}")));
        }
        let mut running = command.stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(if is_cold { cold } else { cached }.mul_f32(random.f32()));
        running.kill().and_then(|()| running.wait()).unwrap();
        if is_cold {
            Run::of(&mut command).succeeded();
        }
        assert!(fatbin() == right[at], "round {round}");
    }
}
