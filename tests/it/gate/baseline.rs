//! A baseline outlives a change of signature, and is lenient with users but not in CI.

use kernelsmith::{Backend, ErrorCode, Level, Options, Waiver};

use crate::support::{Project, assert_has};

fn blessed() -> Project {
    let project = Project::fault("baseline-signature");
    project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    project
}

#[test]
fn an_accepted_spill_stays_accepted_when_its_kernel_gains_an_argument() {
    let extra = Options::new().define("EXTRA", 1);
    let report = blessed().build().options(Backend::Cuda, extra).try_run().unwrap();
    assert_eq!((&*report.findings, &*report.notices), (&[][..], &[][..]));
    let (by, kernel) = (report.waived[0].by, report.waived[0].finding.kernel.as_deref());
    assert_eq!((by, kernel), (Waiver::Baseline, Some("attn<64>(float*, int, float const*)")));
}

#[test]
fn an_accepted_spill_warns_on_a_users_target_and_fails_there_in_ci() {
    let project = blessed();
    let mut build = project.build();
    let report = build.env("CUDA_COMPUTE_CAP", "86").try_run().unwrap();
    assert_eq!(report.findings[0].level, Level::Warn);
    assert_has(&report.notices[0], &["the baseline has no record for sm_86"]);
    let error = build.env("KERNELSMITH_LINTS", "deny").try_run().unwrap_err();
    assert_eq!(error.code(), ErrorCode::PolicyDenied);
}

#[test]
#[cfg(feature = "cli")]
fn diff_knows_a_kernel_that_has_gained_an_argument() {
    let project = blessed();
    project.build().options(Backend::Cuda, Options::new().define("EXTRA", 1)).try_run().unwrap();
    let mut diff = std::process::Command::new(env!("CARGO_BIN_EXE_cargo-kernelsmith"));
    diff.args(["kernelsmith", "diff", "--check"])
        .arg(project.root.join("kernelsmith-baseline.toml"));
    diff.arg(project.out_dir().join("kernelsmith-report.json"));
    assert_eq!(crate::support::output_of(&mut diff).trim(), "1 kernel: 1 unchanged");
}
