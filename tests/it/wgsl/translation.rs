//! What naga's SPIR-V and MSL are like: valid, and as the settings say.

use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};

use super::validate_all;
use crate::support::{Project, assert_has, images, kernel, output_of, tool};

const ALL_VERSIONS: &str = "targets = ['vulkan1.0', 'vulkan1.1', 'vulkan1.2', 'vulkan1.3']";

fn listing(project: &Project) -> String {
    let file = project.image_file(&project.passes(), Format::Spirv);
    output_of(Command::new(tool("spirv-dis")).arg(file))
}

#[test]
fn types_in_and_outside_buffers_and_every_texture_call_give_valid_spirv() {
    let project = Project::fault("invalid-spirv");
    project
        .fixture("shaders/shared_types.wgsl")
        .fixture("shaders/texture_calls.wgsl")
        .policy(&format!("[wgsl]\n{ALL_VERSIONS}\nvalidate = false"));
    let report = project.passes();
    assert_eq!(validate_all(&project.out_dir(), &report), 12);
    assert_eq!(kernel(&report, "main").shared_bytes, Some(2048));
    project.edit(
        "kernelsmith.toml",
        "validate",
        "bounds_checks = 'zero'\nzero_workgroup_memory = 'driver'\nvalidate",
    );
    assert_eq!(validate_all(&project.out_dir(), &project.passes()), 12);
}

#[test]
fn an_array_that_is_too_long_to_convert_says_which_target_can() {
    const SOURCE: &str = "@group(0) @binding(0) var<storage> from_here: array<u32, 70000>;
        var<workgroup> to_here: array<u32, 70000>;
        @compute @workgroup_size(1) fn main() { to_here = from_here; }";
    let error = Project::wgsl(SOURCE, "targets = ['vulkan1.1']").fails();
    assert_has(error, &["too long", "vulkan1.2 or later"]);
    Project::wgsl(SOURCE, "targets = ['vulkan1.2']").passes();
}

#[test]
fn workgroup_memory_is_zeroed_in_a_loop_or_by_the_driver_or_not_at_all() {
    let project = Project::fault("slow-zeroing");
    let zeroing = |setting: &str| {
        let text =
            listing(project.policy(&format!("[wgsl]\ntargets = ['vulkan1.1', 'msl']\n{setting}")));
        let metal = String::from_utf8(project.image(&project.passes(), Format::Msl)).unwrap();
        let has_initialiser =
            text.lines().any(|it| it.contains("%t = OpVariable") && !it.ends_with("Workgroup"));
        // Storing the whole array is what takes a driver long to compile.
        assert!(!text.contains("OpStore %t "), "{text}");
        [text.contains("OpLoopMerge"), has_initialiser, metal.contains("t = {}")]
    };
    assert_eq!(zeroing(""), [true, false, true]);
    assert_eq!(zeroing("zero_workgroup_memory = 'driver'"), [false, true, true]);
    assert_eq!(zeroing("zero_workgroup_memory = 'none'"), [false, false, false]);
    assert_has(
        project.policy("[wgsl]\nzero_workgroup_memory = 'drivr'").fails(),
        &["did you mean `driver`"],
    );
}

#[test]
fn bounds_checks_and_the_y_flip_follow_their_settings() {
    const SOURCE: &str = "@group(0) @binding(0) var<storage> points: array<vec4f>;
        @vertex fn main(@builtin(vertex_index) at: u32) -> @builtin(position) vec4f { return points[at]; }";
    let has = |settings| {
        let text = listing(&Project::wgsl(SOURCE, settings));
        ["UMin", "OpULessThan", "OpFNegate"].map(|instruction| text.contains(instruction))
    };
    assert_eq!(has(""), [true, false, true]);
    assert_eq!(has("bounds_checks = 'zero'"), [false, true, true]);
    assert_eq!(has("bounds_checks = 'none'\nflip_y = false"), [false, false, false]);
}

#[test]
fn spirv_val_judges_nagas_spirv_where_it_is_installed_or_asked_for() {
    let project = Project::wgsl(super::THREE, "");
    let refusing = project.script("bin/spirv-val", "echo 'error: line 3: no good'; exit 1");
    let with_path = |folder: &std::path::Path| project.build().env("PATH", folder).try_run();
    // A result that was cached with no validator must not pass for a validated one.
    let unjudged = with_path(&project.home).unwrap();
    let judged = with_path(refusing.parent().unwrap()).unwrap();
    assert_eq!(judged.modules, unjudged.modules);
    assert_has(judged.notices.join("\n"), &["spirv-val refuses kernels/k.wgsl"]);

    project.policy("[wgsl]\ntargets = ['vulkan1.1']");
    let error = with_path(refusing.parent().unwrap()).unwrap_err();
    assert_has(error, &["spirv-val refuses kernels/k.wgsl", "no good", "validate = false"]);

    project.policy("[wgsl]\nvalidate = true");
    assert_eq!(with_path(&project.home).unwrap_err().code(), ErrorCode::CompilerNotFound);
    project.write(".cargo-ok", "");
    with_path(&project.home).unwrap();
    with_path(refusing.parent().unwrap()).unwrap();
}

#[test]
fn a_file_with_no_entry_point_is_a_library_that_need_not_stand_alone() {
    let project = Project::wgsl("// @compute\nfn twice(x: f32) -> f32 { return 2 * x; }", "");
    assert_eq!(images(&project.passes()), ["wgsl source"]);
    project.edit("kernels/k.wgsl", "2 * x", "FACTOR * x");
    assert_eq!(images(&project.passes()), ["wgsl source"]);
    project.edit("kernels/k.wgsl", "fn twice", "@comptue fn twice");
    assert_has(project.fails(), &["comptue", "kernels/k.wgsl:2"]);
}
