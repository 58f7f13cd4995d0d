//! What a bind group layout and a vertex layout need, from WGSL and from its SPIR-V.

use kernelsmith::Report;
use kernelsmith::report::{Binding, Format};

use crate::support::{Project, assert_has, kernel};

fn summary(binding: &Binding) -> String {
    let texture = binding.texture.as_ref().map(|it| {
        let samples = if it.multisampled { " multisampled" } else { "" };
        let format = it.format.as_deref();
        format!("{} {}{samples} {}", it.dimension, it.sample_type, format.unwrap_or("-"))
    });
    let details = texture
        .or(binding.sampler.map(|it| it.to_string()))
        .or(binding.min_size.map(|it| it.to_string()));
    format!("{} {} {}", binding.access, binding.kind, details.unwrap())
}

fn summaries(report: &Report) -> Vec<String> {
    report.modules[0].images[0].spirv.as_ref().unwrap().bindings.iter().map(summary).collect()
}

#[test]
fn textures_samplers_sizes_and_vertex_inputs_are_the_same_from_wgsl_and_from_precompiled_spirv() {
    let project = Project::fault("textures");
    let from_wgsl = project.passes();
    project.write("k.spv", project.image(&from_wgsl, Format::Spirv));
    let from_spirv = project.builder().file("k.spv").try_run().unwrap();
    for report in [&from_wgsl, &from_spirv] {
        assert_eq!(
            summaries(report),
            [
                "read uniform-buffer 80",
                "read sampled-image 2d float -",
                "read sampled-image cube depth -",
                "read sampled-image 2d uint multisampled -",
                "read sampler filtering",
                "read sampler comparison",
                "write storage-image 3d unfilterable-float rgba16float",
            ]
        );
        let inputs = &kernel(report, "vs").shader.as_ref().unwrap().vertex_inputs;
        let inputs: Vec<_> =
            inputs.iter().map(|it| (it.location, it.scalar.as_str(), it.components)).collect();
        assert_eq!(inputs, [(0, "f32", 3), (1, "f32", 2)]);
    }
}

#[test]
fn what_only_wgsl_says_is_reflected_even_with_no_spirv() {
    const SOURCE: &str = "override N: u32;
        struct Padded { @size(48) a: f32 }
        @group(0) @binding(0) var<uniform> padded: Padded;
        @group(0) @binding(1) var unused: sampler_comparison;
        @group(0) @binding(2) var frame: texture_external;
        @group(0) @binding(3) var surface: texture_storage_2d<bgra8unorm, write>;
        @group(0) @binding(4) var ids: texture_2d<u32>;
        @group(0) @binding(5) var nearest: sampler;
        @compute @workgroup_size(N) fn main() {
            let id = vec4f(textureGather(0, ids, nearest, vec2f()));
            textureStore(surface, vec2u(), id * padded.a * textureLoad(frame, vec2u()));
        }";
    let report = Project::wgsl(SOURCE, "targets = ['source']").passes();
    let shader = kernel(&report, "main").shader.as_ref().unwrap();
    assert!(shader.specializable_workgroup_size);
    assert_eq!(
        shader.bindings.iter().map(summary).collect::<Vec<_>>(),
        [
            "read uniform-buffer 48",
            "read sampled-image 2d external -",
            "write storage-image 2d unfilterable-float bgra8unorm",
            "read sampled-image 2d uint -",
            "read sampler non-filtering",
        ]
    );
    assert_has(
        Project::wgsl(SOURCE, "targets = ['vulkan1.1']\ndefines = { N = 1 }").fails(),
        &["cannot translate `texture_external`"],
    );
}
