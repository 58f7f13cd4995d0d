//! `device-limits` counts as wgpu and Vulkan do.

use std::fmt::Write;

use kernelsmith::Rule;

use crate::support::{Project, assert_has};

/// The rule's messages, one a line.
fn denied(project: &Project) -> String {
    let error = project.fails();
    let findings = error.report().unwrap().findings.iter();
    let ours = findings.filter(|finding| finding.rule == Rule::DeviceLimits);
    ours.map(|finding| &*finding.message).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_generated_layout_is_judged_and_without_one_only_what_is_used() {
    let project = Project::fault("layout-limit");
    assert_eq!(
        denied(&project),
        "`first` of `two` has 10 storage buffers, and the `webgpu` profile allows 8\n\
         `second` of `two` has 10 storage buffers, and the `webgpu` profile allows 8"
    );
    assert_has(project.fails(), &["the generated layout has all that the module declares"]);
    project.edit("kernelsmith.toml", "bindings=true\nwgpu=true", "").passes();
}

#[test]
fn vertex_buffers_arrays_and_external_textures_count_as_in_wgpu() {
    let project = Project::new();
    let mut structs = String::new();
    let mut parameters = String::new();
    for at in 0..9 {
        writeln!(structs, "struct V{at} {{ @location({at}) a: f32 }}").unwrap();
        write!(parameters, "v{at}: V{at}, ").unwrap();
    }
    let mut videos = String::new();
    let mut uses = String::new();
    for at in 0..5 {
        writeln!(videos, "@group(0) @binding({at}) var v{at}: texture_external;").unwrap();
        write!(uses, "_ = textureDimensions(v{at}); ").unwrap();
    }
    project
        .write("kernelsmith.toml", "bindings = true\nlints.device-limits = 'deny'\nwgsl.targets = ['source']")
        .write("kernels/draw.wgsl", format!("{structs}@vertex fn vs({parameters}) -> @builtin(position) vec4f {{ return vec4f(); }}"))
        .write("kernels/video.wgsl", format!("{videos}@fragment fn fs() {{ {uses}}}"))
        .write(
            "kernels/atlas.wgsl",
            "enable wgpu_binding_array;\n@group(0) @binding(0) var all: binding_array<texture_2d<f32>, 32>;
            @fragment fn fs() { _ = textureDimensions(all[0]); }",
        );
    let found = denied(&project);
    let expected = [
        "`atlas` needs the feature texture-binding-array",
        "`vs` of `draw` has 9 vertex buffers",
        "`video` needs the feature external-texture",
        "`fs` of `video` has 20 sampled textures",
    ];
    assert_has(&found, &expected);
    assert_eq!(found.lines().count(), expected.len(), "{found}");
}

#[test]
fn workgroup_variables_are_rounded_up_and_features_have_the_names_of_wgpu_and_vulkan() {
    let project = Project::fault("device-limits");
    let found = denied(&project);
    let expected = [
        "`main` of `rounding` has 16400 bytes of workgroup memory",
        "`subgroup` needs the feature subgroups",
        "`nofmt` needs the feature StorageImageWriteWithoutFormat",
    ];
    assert_has(&found, &expected);
    assert_eq!(found.lines().count(), expected.len(), "{found}");

    std::fs::remove_file(project.root.join("kernels/rounding.wgsl")).unwrap();
    project.write(
        "kernels/atomic.wgsl",
        "@group(0) @binding(0) var<storage, read_write> a: atomic<u64>;
        @group(0) @binding(1) var image: texture_storage_2d<bgra8unorm, write>;
        @compute @workgroup_size(1) fn main() { atomicAdd(&a, 1lu); textureStore(image, vec2i(), vec4f()); }",
    );
    let wgpu_names = project.read("wgpu-names.toml");
    let report = project
        .write("kernelsmith.toml", format!("vulkan.targets = ['vulkan1.3']\n{wgpu_names}"))
        .passes();
    let pack = report.modules.iter().find(|module| module.name == "pack").unwrap();
    assert_eq!(pack.images[0].spirv.as_ref().unwrap().capabilities, ["Shader"]);

    let vulkan_names =
        wgpu_names.replace("\"SUBGROUP\"", "'subgroups', 'shaderStorageImageWriteWithoutFormat'");
    project.write("kernelsmith.toml", vulkan_names.replace(",\"BGRA8UNORM_STORAGE\"", "")).passes();
}
