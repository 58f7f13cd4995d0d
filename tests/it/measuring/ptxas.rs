//! The measuring stage, with ptxas as the tool.

use kernelsmith::report::{ErrorCode, Measurement};
use kernelsmith::{Report, Rule, for_cli};

use crate::support::{Project, assert_has, kernel};

const POLICY: &str = "lints.register-spill = \"deny\"\n\
                      [cuda]\ntargets = [\"sm_80\"]\nmeasure = [\"sm_86\", \"sm_90\"]\n";

fn measurements(report: &Report) -> Vec<&Measurement> {
    report.modules[0].images.iter().flat_map(|image| &image.measurements).collect()
}

#[test]
#[ignore = "slow: scripts/slow"]
fn ptx_is_measured_judged_cached_and_blessed_for_a_gpu_that_has_no_machine_code() {
    let project = Project::new();
    let denied = project.fixture("rules/register-spill.cu").policy(POLICY).fails();
    let report = denied.report().unwrap();
    // sm_86 runs the cubin.
    let [measured] = measurements(report)[..] else { panic!("{report:?}") };
    assert!(measured.device == "sm_90" && measured.tool.starts_with("ptxas 1"));
    let on_device = report.findings.iter().find(|it| it.device.is_some()).unwrap();
    assert_eq!((on_device.rule, on_device.line), (Rule::RegisterSpill, report.findings[0].line));
    assert_has(&on_device.message, &["`fails` spills", "on sm_90 (from compute_80)"]);

    let jit = measured.kernels.iter().find(|it| it.name == "fails").unwrap().clone();
    let blessed = project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    assert_eq!((blessed.jobs.compiled, blessed.waived.len()), (0, 2));
    let accepted =
        for_cli::read_baseline(project.root.join("kernelsmith-baseline.toml")).unwrap().accepted();
    assert!(accepted.iter().any(|it| it.device.is_some() && it.compiler == measured.tool));

    let native = project.policy("[cuda]\ntargets = [\"sm_90\"]").passes();
    let native = kernel(&native, "fails");
    assert_eq!((jit.registers, jit.occupancy), (native.registers, native.occupancy));
}

#[test]
fn a_measurement_is_replayed_from_the_cache_and_from_an_export() {
    let project = Project::cuda("__global__ void k(float* p) { *p = 1; }");
    project.policy(POLICY).consumer("");
    let exported = project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    let mut cargo = project.cargo_command("check");
    let verbose = crate::support::output_of(cargo.env("KERNELSMITH_VERBOSE", "1"));
    let ptxas = verbose.lines().find(|line| line.contains("-arch=sm_90")).unwrap();
    assert_has(ptxas, &["[cached]", "-cubin"]);

    let without_nvcc = || project.build().env("NVCC", "absent").try_run();
    assert_eq!(without_nvcc().unwrap_err().code(), ErrorCode::CompilerNotFound);
    project.write(".cargo-ok", "");
    let as_dependency = without_nvcc().unwrap();
    assert_eq!(measurements(&as_dependency), measurements(&exported));
    assert_has(as_dependency.notices.concat(), &["cuda is not measured for sm_90"]);
}

#[test]
fn linked_ptx_that_cannot_be_measured_is_named_and_fails_in_ci() {
    let project = Project::cuda("__global__ void k(float* p) { *p = 1; }");
    let linked = "[[source]]\nfiles = ['kernels/*.cu']\nlink = true\n";
    let report = project.policy(&format!("{POLICY}{linked}")).passes();
    let [notice] = &report.notices[..] else { panic!("{:?}", report.notices) };
    assert_has(notice, &[".cu is not measured for sm_90", "add sm_90 to its `targets`"]);

    let in_ci = || project.build().env("KERNELSMITH_LINTS", "deny").try_run();
    assert_has(in_ci().unwrap_err(), &[notice]);
    project.policy(&format!("{POLICY}{linked}targets = ['sm_80', 'sm_90']"));
    assert!(in_ci().unwrap().notices.is_empty());
}

#[test]
fn a_device_that_is_not_a_gpu_is_refused() {
    let project = Project::cuda("__global__ void k() {}");
    let error = project.policy(&POLICY.replace("sm_86", "compute_86")).fails();
    assert_has(error, &["error[bad-target]: `compute_86` is not a GPU", "kernelsmith.toml:4"]);
}

#[test]
fn ptx_for_one_architecture_is_measured_by_either_name_of_its_gpu() {
    let project = Project::fault("measure-90a");
    for device in ["sm_90", "sm_90a"] {
        let report = project.policy(&format!("[cuda]\nmeasure = ['{device}']")).passes();
        let [measured] = measurements(&report)[..] else { panic!("{report:?}") };
        assert!(measured.device == "sm_90" && measured.kernels[0].registers > Some(0));
    }
}

#[test]
fn the_command_that_repeats_an_error_in_a_ptx_file_gives_that_error() {
    let project = Project::fault("measure-90a");
    project.edit("kernels/k.ptx", "ret;", "nonsense; ret;");
    project.write(
        "kernelsmith.toml",
        project.read("kernelsmith.toml") + "\n[lints]\nregister-spill = 'deny'",
    );
    let error = project.fails().to_string();
    let (_, command) = error.lines().find_map(|line| line.split_once("/app: ")).expect(&error);
    let mut shell = std::process::Command::new("sh");
    let repeated = crate::support::Run::of(shell.args(["-c", command]).current_dir(&project.root));
    for text in [error, repeated.failed().text] {
        assert_has(text, &["'nonsense'"]);
    }
}
