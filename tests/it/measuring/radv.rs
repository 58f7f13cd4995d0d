//! Mesa's RADV, posing as a GPU that is not there.

use std::fmt::Write;
use std::process::Command;

use kernelsmith::report::ErrorCode;
use kernelsmith::{Level, Rule};

use super::measured;
use crate::support::{Project, SHADERS, assert_has, flagged, output_of};

const POLICY: &str = "lints.register-spill = 'deny'\n[wgsl]\nmeasure = ['navi21']\n\
                      [vulkan]\nmeasure = ['navi21']\n";
const FINE: &str = "#version 450\nlayout(local_size_x = 64) in;\n\
                    layout(binding = 0) buffer B { float v[]; };\nvoid main() { v[0] *= v[1]; }";

/// WGSL statements that keep `count` vectors live through a loop, and then add them to `sum`.
fn live_vectors(count: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let mut code = each(&|i| format!("var a{i} = d[at + {}u];", 64 * i));
    let step = each(&|i| format!("a{i} = fma(a{i}, a{}, d[k]);", (i + 1) % count));
    write!(code, "for (var k = 0u; k < u32(d[0].x); k++) {{ {step} }}").unwrap();
    code + "var sum = vec4f();" + &each(&|i| format!("sum += a{i};"))
}

fn wgsl(count: usize) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> d: array<vec4f>;\n\
         @compute @workgroup_size(64)\nfn live(@builtin(local_invocation_index) at: u32) {{ {} d[at] = sum; }}",
        live_vectors(count)
    )
}

#[test]
fn spilling_wgsl_and_glsl_fail_cargo_build_and_their_twins_pass() {
    let project = Project::new();
    project
        .fixture("vulkan/spill.comp")
        .write("kernels/live.wgsl", wgsl(80))
        .write("kernelsmith.toml", POLICY);
    project.consumer("").manifest(SHADERS, "");
    let refused = project.cargo("build").failed().text;
    assert_has(
        refused,
        &["`main` spills", "`live` spills", "on navi21 (from vulkan1.1)", "live.wgsl:3"],
    );

    project.write("kernels/live.wgsl", wgsl(20)).edit("kernels/spill.comp", "N 320", "N 80");
    assert!(!project.cargo("build").succeeded().text.contains("cannot be checked"));
    assert_has(project.cli("report", 0).text, &["navi21", "RADV 2"]);
}

#[test]
fn figures_are_cached_blessed_and_selected_by_the_devices_name() {
    let project = Project::fault("scratch");
    let policy = POLICY.replace("register-spill", "stack-frame");
    let denied = project.write("kernelsmith.toml", &policy).fails();
    let scratch = measured(denied.report().unwrap(), "k", "main");
    assert_eq!((scratch.stack_bytes, scratch.spill_bytes), (Some(4096), Some(0)));
    assert_eq!(scratch.occupancy.map(|it| (it.percent, it.block_size)), Some((100, 64)));
    assert_has(&denied, &["error[stack-frame]: `main` has a stack frame of 4096 bytes on navi21"]);

    let excuse = "[[override]]\ntarget = 'navi*'\nreason = 'rare'\nlints.stack-frame = 'allow'";
    let excused = project.write("kernelsmith.toml", format!("{policy}{excuse}")).passes();
    assert_eq!((excused.findings.len(), excused.waived.len()), (0, 1));
    project
        .write("kernelsmith.toml", &policy)
        .build()
        .env("KERNELSMITH_BLESS", "1")
        .try_run()
        .unwrap();
    assert_has(
        project.read("kernelsmith-baseline.toml"),
        &["device = \"navi21\"", "compiler = \"RADV 2"],
    );
    assert_has(project.edit("kernels/k.wgsl", "1024", "2048").fails(), &["(baseline 4096 → 8192)"]);
}

#[test]
fn the_users_specialisation_values_are_measured_and_else_the_defaults() {
    let project = Project::new();
    project.write(
        "kernels/k.comp",
        "#version 450\nlayout(constant_id = 3) const uint N = 256;\nlayout(local_size_x = 64) in;\n\
         layout(binding = 0) buffer B { uint d[]; };\n\
         void main() { uint a[N]; for (uint i = 0; i < d[0]; i++) a[d[i]] = i; d[1] = a[d[gl_LocalInvocationIndex]]; }",
    );
    let stack = |values: &str| {
        let report = project.write("kernelsmith.toml", format!("{POLICY}{values}")).passes();
        measured(&report, "k", "main").stack_bytes.unwrap()
    };
    assert_eq!([stack(""), stack("specialize = { N = 1024 }")], [1024, 4096]);
}

#[test]
fn vertex_and_fragment_shaders_are_measured_alone_and_another_stage_is_said_not_to_be() {
    let project = Project::new();
    let shaders = format!(
        "@group(0) @binding(0) var<storage> d: array<vec4f>;\n\
         @vertex fn place(@location(0) at: vec4f) -> @builtin(position) vec4f {{ return at * d[0]; }}\n\
         @fragment fn shade(@location(0) @interpolate(flat) at: u32) -> @location(0) vec4f {{ {} return sum; }}",
        live_vectors(80)
    );
    project.write("kernels/draw.wgsl", shaders).write("kernelsmith.toml", POLICY).write(
        "kernels/k.geom",
        "#version 450\nlayout(points) in;\nlayout(points, max_vertices = 1) out;\nvoid main() { EmitVertex(); }",
    );
    let denied = project.fails();
    let report = denied.report().unwrap();
    assert_eq!(flagged(report, Rule::RegisterSpill), ["shade"]);
    assert_eq!(measured(report, "draw", "place").spill_bytes, Some(0));
    assert_has(report.notices.concat(), &["cannot be checked for vulkan (vulkan1.1):"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_crash_names_its_source_fails_a_denied_rule_and_loses_no_other_result() {
    let project = Project::fault("driver-crash");
    project
        .write("kernels/fine.comp", FINE)
        .write("kernelsmith.toml", format!("{POLICY}targets = ['vulkan1.3']"));
    let denied = project.fails();
    let report = denied.report().unwrap();
    let [finding] = &report.findings[..] else { panic!("{denied}") };
    assert_eq!((finding.rule, finding.level), (Rule::RegisterSpill, Level::Deny));
    assert_has(&finding.message, &["kernels/coopmat.comp cannot be checked for navi21", "crashed"]);
    assert_eq!(measured(report, "fine", "main").spill_bytes, Some(0));

    let mut probe = project.cli_command("probe kernels --device navi21");
    let probed = crate::support::Run::of(probe.env("RADV_FORCE_FAMILY", "navi21")).failed();
    assert_has(
        probed.text,
        &["Loaded 1 of 2 images", "kernels/coopmat.comp for vulkan1.3, the driver crashed"],
    );

    let allowed = project.edit("kernelsmith.toml", "'deny'", "'allow'").passes();
    assert_has(allowed.notices.concat(), &["kernels/coopmat.comp is not measured for navi21"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_driver_that_hangs_is_stopped_at_the_time_limit() {
    let project = Project::new();
    project.write("kernels/fine.comp", FINE).write("kernelsmith.toml", POLICY).passes();
    // The real driver, in a process that hangs when it reads a module of SPIR-V.
    project.write(
        "hang.c",
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <string.h>\n#include <unistd.h>\n\
         int open64(const char* path, int flags, int mode) {\n\
           if (strstr(path, \".spv\") && !(flags & 3) && dlopen(\"libvulkan_radeon.so\", RTLD_LAZY | RTLD_NOLOAD)) pause();\n\
           return ((int (*)(const char*, int, int))dlsym(RTLD_NEXT, \"open64\"))(path, flags, mode);\n}",
    );
    let library = project.home.join("hang.so");
    output_of(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(&library)
            .arg(project.root.join("hang.c")),
    );
    project.edit("kernels/fine.comp", "v[1]", "v[2]").edit(
        "kernelsmith.toml",
        "lints.",
        "time_limit = 15\nlints.",
    );

    std::thread::scope(|scope| {
        let mut probe = project.cli_command("probe kernels --device navi21");
        probe.env("RADV_FORCE_FAMILY", "navi21").env("LD_PRELOAD", &library);
        let probed = scope.spawn(move || crate::support::Run::of(&mut probe).failed().text);
        let denied = project.build().env("LD_PRELOAD", &library).try_run().unwrap_err();
        assert_has(
            denied,
            &["kernels/fine.comp cannot be checked", "did not end within `time_limit`"],
        );
        assert_has(
            probed.join().unwrap(),
            &["kernels/fine.comp for vulkan1.1, the driver was stopped after 15 s"],
        );
    });
}

#[test]
fn a_missing_driver_says_how_to_install_it_and_is_skipped_in_a_dependency() {
    let project = Project::new();
    project.write("kernels/k.wgsl", wgsl(2)).write("kernelsmith.toml", POLICY);
    let without = || project.build().env("KERNELSMITH_RADV", "/absent/radv.so").try_run();
    assert_has(
        without().unwrap_err(),
        &["error[compiler-not-found]", "apt install mesa-vulkan-drivers"],
    );
    project.write(".cargo-ok", "");
    assert_has(
        without().unwrap().notices.concat(),
        &["wgsl is not measured for navi21: cannot find RADV"],
    );

    let unknown = project.write("kernelsmith.toml", POLICY.replace("navi21", "navi99")).fails();
    assert_eq!(unknown.code(), ErrorCode::BadTarget);
    let idle = project
        .write("kernelsmith.toml", "[wgsl]\ntargets = ['source']\nmeasure = ['navi21']")
        .passes();
    assert_has(idle.notices.concat(), &["no kernel is built to SPIR-V"]);
}
