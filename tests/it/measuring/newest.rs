//! The newest Mesa and ocloc. They need a newer system, and so come with a root folder of Debian sid.

use std::path::PathBuf;
use std::process::Command;

use kernelsmith::Report;
use kernelsmith::report::Format;

use super::measured;
use crate::support::{Project, Run, variable};

fn sid() -> PathBuf {
    variable("DEBIAN_SID").expect("it is set: run this with scripts/newest").into()
}

/// Compiles a shader here, and measures it there, since RADV is loaded into the command's own process.
fn measure_shader(devices: &[&str]) -> Report {
    let source = Project::new();
    let report = source.fixture("vulkan/spill.comp").passes();
    let project = source.sibling("sid");
    project.write("k.spv", source.image(&report, Format::Spirv));
    project.write("kernelsmith.toml", format!("[vulkan]\nmeasure = {devices:?}"));
    std::fs::copy(env!("CARGO_BIN_EXE_cargo-kernelsmith"), project.root.join("command")).unwrap();

    let script = "for folder in dev proc sys; do mount --rbind /$folder \"$0/$folder\"; done
        mount --bind . \"$0/tmp\"
        exec unshare --root=\"$0\" --wd=/tmp ./command kernelsmith check k.spv --format json";
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", script]).arg(sid());
    command.current_dir(&project.root).env("KERNELSMITH_CACHE", "0");
    let run = Run::of(&mut command).succeeded();
    serde_json::from_str(&run.stdout).expect(&run.text)
}

/// Asserts that each device has figures, from a tool that is at least version 26.
fn assert_measured(report: &Report, devices: &[&str]) {
    let measurements = &report.modules[0].images[0].measurements;
    assert_eq!(measurements.iter().map(|it| &*it.device).collect::<Vec<_>>(), devices);
    for measurement in measurements {
        let (_, version) = measurement.tool.split_once(' ').unwrap();
        assert!(version >= "26" && measurement.unread.is_empty(), "{measurement:?}");
        assert!(measurement.kernels.iter().all(|kernel| kernel.registers > Some(0)));
    }
}

#[test]
#[ignore = "needs Debian sid: scripts/newest"]
fn radv_poses_as_every_gpu_of_the_manual() {
    let devices =
        "polaris10 vega10 vega20 navi10 navi21 navi22 vangogh navi31 navi33 gfx1150 gfx1201";
    let devices: Vec<_> = devices.split(' ').collect();
    let report = measure_shader(&devices);
    assert_measured(&report, &devices);
    assert!(measured(&report, "k", "main").spill_bytes > Some(0));
}

#[test]
#[ignore = "needs Debian sid: scripts/newest"]
fn ocloc_measures_each_kernel() {
    let devices = ["dg2", "pvc", "bmg-g21"];
    let project = Project::new();
    project.fixture("opencl/private.cl");
    project.write("kernelsmith.toml", format!("[opencl]\nmeasure = {devices:?}\ndefines.N = 160"));
    let script = format!(
        "root='{}'; libraries=$(echo \"$root\"/usr/lib/*-linux-gnu)\n\
         exec \"$libraries\"/ld-linux-*.so.* --library-path \"$libraries\" \"$root\"/usr/bin/ocloc* \"$@\"",
        sid().display()
    );
    let ocloc = project.script("bin/ocloc", &script);
    let report = project.build().env("KERNELSMITH_OCLOC", ocloc).try_run().unwrap();
    assert_measured(&report, &devices);
    assert!(measured(&report, "private", "live").spill_bytes > Some(0));
}
