//! A baseline outlives a change of signature, and is lenient with users but not in CI.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::{Arc, Barrier};

use kernelsmith::report::{ErrorCode, Finding, Waiver};
use kernelsmith::{Backend, Build, Level, Options, Rule, for_cli};

use crate::cuda::FILL;
use crate::policy::{DENY_SPILLS, spilling};
use crate::support::{Project, assert_has, kernel};

const FILE: &str = "kernelsmith-baseline.toml";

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
    let by = report.waived[0].by;
    let kernel = report.waived[0].finding.kernel.as_deref();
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
fn diff_knows_a_kernel_that_has_gained_an_argument() {
    let project = blessed();
    project.build().options(Backend::Cuda, Options::new().define("EXTRA", 1)).try_run().unwrap();
    let mut diff = std::process::Command::new(env!("CARGO_BIN_EXE_cargo-kernelsmith"));
    diff.args(["kernelsmith", "diff", "--check"])
        .arg(project.root.join("kernelsmith-baseline.toml"));
    diff.arg(project.out_dir().join("kernelsmith-report.json"));
    assert_eq!(crate::support::output_of(&mut diff).trim(), "1 kernel: 1 unchanged");
}

#[test]
fn a_first_spill_fails_whichever_compiler_recorded_the_kernel_without_one() {
    let project = spilling(DENY_SPILLS);
    project.edit("kernels/spill.cu", "mix<64>", "mix<2>");
    let clean = project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    assert_eq!(kernel(&clean, "starved").spill_bytes, Some(0));
    project.edit(FILE, &clean.compilers[0].to_string(), "nvcc 13.0.48").fixture("cuda/spill.cu");

    let error = project.fails();
    let report = error.report().unwrap();
    assert_has(report.notices.concat(), &["the baseline was made with nvcc 13.0.48"]);
    let is_first_spill =
        |it: &&Finding| it.rule == Rule::RegisterSpill && it.kernel.as_deref() == Some("starved");
    let finding = report.findings.iter().find(is_first_spill).unwrap();
    assert_eq!(finding.level, Level::Deny);
    assert_eq!(finding.before, Some(0));
}

#[test]
fn a_rule_that_is_tightened_after_blessing_says_that_the_baseline_waives_it() {
    let project = spilling("lints.registers = { level = 'deny', limit = 64 }");
    let bless = || project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    bless();
    for (policy, warning) in [
        ("lints.registers = { level = 'deny', limit = 64 }", None),
        ("lints.registers = { level = 'warn', limit = 66 }", None),
        ("lints.registers = { level = 'deny', limit = 8 }", Some("of `registers`")),
        ("lints.register-spill = 'deny'", Some("2 findings of `register-spill`")),
        ("lints.stack-frame = 'deny'", Some("of `stack-frame`")),
    ] {
        let report = project.policy(policy).passes();
        assert!(report.findings.is_empty() && !report.waived.is_empty(), "{policy}");
        assert_eq!(report.notices.len(), usize::from(warning.is_some()), "{policy}");
        if let Some(warning) = warning {
            assert_has(&report.notices[0], &[warning, "kernelsmith.toml:1", "report --waived"]);
        }
    }
    bless();
    assert_eq!(project.passes().notices, [""; 0]);
}

#[test]
fn blessing_drops_only_the_records_of_deleted_sources() {
    let project = Project::fault("check-bless-wipes");
    project.write("more/c.cu", FILL).write("kernels/gone.cu", FILL);
    let recorded = |build: &mut Build| {
        build.env("KERNELSMITH_BLESS", "1").try_run().unwrap();
        let all = for_cli::read_baseline(project.root.join(FILE)).unwrap().accepted();
        all.into_iter().map(|kernel| kernel.module).collect::<Vec<_>>()
    };
    // The fixture's record `b` names no source, and no file that is not built fits it.
    assert_eq!(recorded(project.build().dir("more")), ["a", "c", "gone", "sub/b"]);
    fs::remove_file(project.root.join("kernels/gone.cu")).unwrap();
    assert_eq!(recorded(project.build().exclude("a.cu")), ["a", "c", "sub/b"]);

    // Earlier releases recorded no sources.
    let text = project.read(FILE);
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("source =")).collect();
    project.write(FILE, lines.join("\n"));
    fs::remove_file(project.root.join("kernels/a.cu")).unwrap();
    assert_eq!(recorded(&mut project.build()), ["c", "sub/b"]);
}

#[test]
fn builds_that_bless_at_once_keep_each_other_s_records_and_the_user_s_link() {
    let project = Project::cuda(FILL);
    project.write("shared/baseline.toml", "version = 1");
    project.write("shared/baseline.toml.4242-0.tmp", "of a build that was killed");
    symlink("shared/baseline.toml", project.root.join(FILE)).unwrap();
    // A hook runs after the baseline is read, so each build has read it before either writes it.
    let both_have_read = Arc::new(Barrier::new(2));
    std::thread::scope(|scope| {
        for target in ["sm_80", "sm_90"] {
            let barrier = Arc::clone(&both_have_read);
            let mut build = project.build();
            build.standalone(&project.root, project.home.join(target));
            build.env("KERNELSMITH_BLESS", "1").env("KERNELSMITH_CUDA_TARGETS", target);
            build.transform("*.cu", move |source| {
                barrier.wait();
                Ok(source.text().to_owned())
            });
            scope.spawn(move || build.try_run().unwrap());
        }
    });
    assert_has(project.read("shared/baseline.toml"), &["\"sm_80\"", "\"sm_90\""]);
    assert!(project.root.join(FILE).is_symlink());
    assert_eq!(fs::read_dir(project.root.join("shared")).unwrap().count(), 1);
}
