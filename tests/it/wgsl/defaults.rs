//! Valid WGSL builds with the default settings.

use super::validate_all;
use crate::support::{Project, assert_has, images, kernel};

#[test]
fn sample_masks_binding_arrays_and_mesh_shaders_give_the_same_valid_spirv_with_no_validator() {
    for name in ["wgsl-sample-mask", "wgsl-binding-array", "wgsl-mesh-default"] {
        let project = Project::fault(name);
        let unjudged = project.build().env("PATH", "").try_run().unwrap();
        let report = project.passes();
        assert_eq!(report.modules, unjudged.modules);
        assert_eq!(images(&report), ["spirv vulkan1.1", "wgsl source"]);
        assert_eq!(validate_all(&project.out_dir(), &report), 1);
        assert!(!report.notices.concat().contains("SPIR-V"), "{:?}", report.notices);
    }
}

#[test]
fn what_naga_writes_wrongly_is_mended_for_every_vulkan_that_can_run_it() {
    const MASKS: &str = "struct Out { @builtin(sample_mask) mask: u32, @location(0) color: vec4f }
        @fragment fn both(@builtin(sample_mask) mask: u32) -> Out { return Out(mask & 1, vec4f()); }
        @fragment fn one() -> @builtin(sample_mask) u32 { return 136; }";
    const BARRIER: &str =
        "@compute @workgroup_size(64) fn main() { subgroupBarrier(); _ = subgroupBallot(true); }";
    const EXPONENTS: &str = "enable f16;
        @group(0) @binding(0) var<storage, read_write> x: vec2h;
        @compute @workgroup_size(1) fn main() {
            x = frexp(x).fract + frexp(x.x).fract + f16(frexp(x.y).exp) + f16(frexp(f32(x.x)).exp);
        }";
    const MATRICES: &str = "enable wgpu_cooperative_matrix;
        @group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(32) fn main() { coopStore(coopLoad<coop_mat8x8<f32, C>>(&x[0]), &x[0]); }";
    const UNUSED_ARRAY: &str = "enable wgpu_binding_array;
        @group(0) @binding(0) var samplers: binding_array<sampler>;
        @compute @workgroup_size(1) fn main() {}";
    const RAYS: &str = "enable wgpu_ray_tracing_pipeline;
        var<incoming_ray_payload> hits: u32;
        @miss @incoming_payload(hits) fn main() { hits = 0; }";
    for source in [MASKS, BARRIER, EXPONENTS, MATRICES, UNUSED_ARRAY, RAYS] {
        let project = Project::wgsl(source, "targets = ['vulkan1.1', 'vulkan1.2', 'vulkan1.3']");
        assert_eq!(validate_all(&project.out_dir(), &project.passes()), 3);
    }
    for (source, why) in [(BARRIER, "GroupNonUniform"), (RAYS, "a later Vulkan")] {
        let project = Project::wgsl(source, "targets = ['vulkan1.0']\nvalidate = false");
        assert_has(project.fails(), &[why]);
    }
}

#[test]
fn what_naga_cannot_translate_stops_only_those_who_ask_for_spirv() {
    for (source, why) in [
        ("override N: u32; @compute @workgroup_size(N) fn main() {}", "'N'"),
        ("override N = 0u; @compute @workgroup_size(N) fn main() {}", "strictly positive"),
        (
            "@group(0) @binding(0) var frame: texture_external;
            @compute @workgroup_size(1) fn main() { _ = textureLoad(frame, vec2u()); }",
            "`texture_external`",
        ),
        (
            "enable wgpu_binding_array; struct Row { at: u32, cells: array<u32> }
            @group(0) @binding(0) var<storage, read_write> rows: binding_array<Row>;
            @compute @workgroup_size(1) fn main() { rows[0].at = arrayLength(&rows[rows[0].at].cells); }",
            "array length",
        ),
    ] {
        let project = Project::wgsl(source, "");
        let report = project.passes();
        assert_eq!(images(&report), ["wgsl source"]);
        assert_eq!(kernel(&report, "main").shader.as_ref().unwrap().stage, "compute");
        assert_has(report.notices.join("\n"), &["kernels/k.wgsl", why, "no SPIR-V"]);

        // The cached result of the default settings must not answer for these.
        for table in ["[wgsl]", "[[source]]\nfiles = ['kernels']"] {
            project.policy(&format!("{table}\ntargets = ['vulkan1.1']"));
            assert_has(project.fails(), &[why, "targets = [\"source\"]"]);
        }
        assert!(project.policy("[wgsl]\ntargets = ['source']").passes().notices.is_empty());
    }
}
