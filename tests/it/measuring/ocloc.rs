//! Intel's offline compiler.

use kernelsmith::Rule;
use kernelsmith::report::ErrorCode;

use super::measured;
use crate::support::{Project, SHADERS, assert_has, flagged, tool};

const POLICY: &str = "lints.register-spill = 'deny'\n[opencl]\nmeasure = ['dg2', 'pvc']\n";

#[test]
#[ignore = "slow: scripts/slow"]
fn a_spilling_sycl_kernel_fails_cargo_build_and_its_twin_passes() {
    let project = Project::new();
    let policy = "lints.register-spill = 'deny'\n[sycl]\nmeasure = ['dg2']\ndefines.COUNT = 96";
    project
        .fixture("sycl/spill.sycl.cpp")
        .write("kernelsmith.toml", policy)
        .consumer("")
        .manifest(SHADERS, "");
    assert_has(
        project.cargo("build").failed().text,
        &["error[register-spill]", "Live<96>", "on dg2 (from spirv64)", "sub-group of 16"],
    );
    let twin = project.edit("kernelsmith.toml", "96", "16").cargo("build").succeeded();
    assert!(!twin.text.contains("cannot be checked"), "{}", twin.text);
}

#[test]
fn each_device_has_its_figures() {
    let project = Project::new();
    project
        .fixture("opencl/private.cl")
        .write("kernelsmith.toml", format!("{POLICY}defines.N = 80"));
    let denied = project.fails();
    let report = denied.report().unwrap();
    // The registers of pvc are twice as wide.
    let devices: Vec<_> = report.findings.iter().map(|it| it.device.as_deref()).collect();
    assert_eq!((flagged(report, Rule::RegisterSpill), devices), (vec!["live"], vec![Some("dg2")]));
    let indexed = measured(report, "private", "indexed");
    assert_eq!((indexed.stack_bytes, indexed.shared_bytes), (Some(2048), Some(512)));
}

#[test]
fn a_refusal_or_a_crash_fails_the_rule_for_its_source_alone() {
    let project = Project::new();
    project.write("kernelsmith.toml", POLICY.replace(", 'pvc'", ""));
    project.write("kernels/fine.cl", "kernel void fine(global int* p) { *p = 1; }");
    project.write("kernels/wide.cl", "kernel void wide(global double* p) { *p *= p[1]; }");
    let denied = project.fails();
    assert_has(
        &denied,
        &["kernels/wide.cl cannot be checked for dg2", "ocloc 2", "failed", "ouble"],
    );
    assert_eq!(measured(denied.report().unwrap(), "fine", "fine").spill_bytes, Some(0));

    let crash = format!(
        "case \"$*\" in *.spv) kill -SEGV $$ ;; esac\nexec '{}' \"$@\"",
        tool("ocloc").display()
    );
    let crashed =
        project.build().env("KERNELSMITH_OCLOC", project.script("bin/ocloc", &crash)).try_run();
    assert_has(crashed.unwrap_err(), &["kernels/fine.cl cannot be checked", "crashed (signal: 11"]);
}

#[test]
fn a_missing_tool_and_an_unknown_device_are_named() {
    let project = Project::new();
    project.write("kernels/k.cl", "kernel void k() {}").write("kernelsmith.toml", POLICY);
    let missing = project.build().env("KERNELSMITH_OCLOC", "absent").try_run().unwrap_err();
    assert_has(missing, &["cannot find absent", "apt install intel-ocloc"]);
    for device in ["dg9", "dg1,pvc"] {
        let unknown = project.write("kernelsmith.toml", POLICY.replace("pvc", device)).fails();
        assert_eq!(unknown.code(), ErrorCode::BadTarget, "{unknown}");
    }
}

#[test]
fn an_ocloc_that_doubles_the_extension_of_its_output_is_read() {
    let project = Project::new();
    project
        .fixture("opencl/private.cl")
        .write("kernelsmith.toml", "[opencl]\nmeasure = ['dg2']\ndefines.N = 4");
    // As version 26 does, which scripts/newest runs.
    let script = format!(
        "'{}' \"$@\" || exit; for file in *.bin; do [ ! -e \"$file\" ] || mv \"$file\" \"$file.bin\"; done",
        tool("ocloc").display()
    );
    let report =
        project.build().env("KERNELSMITH_OCLOC", project.script("bin/ocloc", &script)).try_run();
    assert_eq!(measured(&report.unwrap(), "private", "indexed").shared_bytes, Some(512));
}
