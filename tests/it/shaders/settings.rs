//! When shaders get bindings, and what they get with no compiler.

use std::fs;

use crate::bindings::check;
use crate::support::{Project, assert_has};

fn code(project: &Project) -> String {
    fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap()
}

/// GLSL with specialisation constants, and WGSL with textures.
fn project() -> Project {
    let project = Project::fault("host-layout");
    project
        .write("kernels/w.wgsl", include_str!("../../../fixtures/faults/textures/kernels/k.wgsl"));
    project
}

const USES: &str = "
    use kernels::{vulkan::k, wgsl::w};
    const _: () = assert!(::core::mem::offset_of!(k::U, tint) == 16 && w::constants::TILE == 16);
    const _: () = assert!(k::layout::SET_0.descriptors.len() == 2 && w::layout::VS.vertex_buffers[0].stride == 20);
    #[must_use] pub fn data() -> [u8; 8] { k::Overrides::default().data() }";

#[test]
fn glsl_and_wgsl_get_new_names_only_with_bindings_and_those_need_neither_std_nor_unsafe() {
    let project = project();
    let report = project.policy("wgpu = true\nbytemuck = true").passes();
    assert_has(report.notices.concat(), &["`wgpu` has no effect", "`bytemuck` has no effect"]);
    assert!(!["mod shader", "mod types", "wgpu::"].iter().any(|it| code(&project).contains(it)));
    assert_eq!(project.policy("bindings = true").passes().notices, [""; 0]);
    check(&project, USES);
}

#[test]
fn optimised_glsl_has_the_bindings_of_its_source() {
    let project = project();
    project.edit(
        "kernels/k.comp",
        "void main",
        "layout(binding = 5) buffer Unused { int i; };\nvoid main",
    );
    let interface = |settings| {
        project
            .policy(&format!("bindings = true\n[vulkan]\n{settings}"))
            .passes()
            .modules
            .remove(0)
            .interface
            .unwrap()
    };
    let plain = interface("");
    assert!(plain.resources.contains_key("Unused") && plain.types.contains_key("U"));
    assert_eq!([interface("optimize = true"), interface("flags = ['-O']")], [plain.clone(), plain]);
}

#[test]
fn glsl_type_checks_with_no_compiler_from_a_baseline_or_an_export() {
    for (variable, is_stub) in [("KERNELSMITH_BLESS", true), ("KERNELSMITH_EXPORT", false)] {
        let project = project();
        project.policy("bindings = true").build().env(variable, "1").try_run().unwrap();
        let mut build = project.build();
        let report = build.env("PATH", "").env("VULKAN_SDK", "").stub(is_stub).try_run().unwrap();
        assert_eq!(report.modules[0].stub, is_stub);
        check(&project, USES);
    }
}

#[test]
fn a_stale_baseline_adds_nothing_to_glsl_when_a_variable_replaces_the_targets() {
    let project = project();
    project.policy("bindings = true").build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    project.edit("kernels/k.comp", "} u;", "} renamed;").edit("kernels/k.comp", "u.", "renamed.");
    project.build().env("KERNELSMITH_VULKAN_TARGETS", "vulkan1.2").try_run().unwrap();
    assert_has(code(&project), &["replaced the targets"]);
    check(&project, USES);
}

#[test]
fn glsl_that_wgpu_cannot_bind_says_why_and_keeps_its_plain_layout() {
    for (file, declaration, why) in [
        (
            "k.frag",
            "layout(binding = 0) uniform sampler2D picture;",
            "`picture` is a descriptor of the type combined-image-sampler",
        ),
        (
            "k.frag",
            "layout(binding = 0) writeonly uniform image2D target;",
            "a storage image with no format",
        ),
        ("k.vert", "layout(location = 1) in i64vec2 wide;", "no vertex format for 2 of i64"),
        ("k.tesc", "layout(vertices = 3) out;", "no tessellation-control stage"),
    ] {
        let project = Project::new();
        let head = "#version 450\n#extension GL_ARB_gpu_shader_int64 : require";
        project
            .write(&format!("kernels/{file}"), format!("{head}\n{declaration}\nvoid main() {{}}"));
        let report = project.policy("bindings = true\nwgpu = true").passes();
        assert_has(report.notices.concat(), &[&format!("kernels/{file} gets no wgpu code"), why]);
        check(&project, "pub use kernels::vulkan::k::layout::MAIN;");
    }
}

#[test]
fn a_struct_that_wesl_modules_import_is_one_type() {
    let project = Project::new();
    let user = "import package::light::Light;\n@group(0) @binding(0) var<uniform> sun: Light;\n\
                @compute @workgroup_size(1) fn main() { _ = sun.power; }";
    project
        .write(
            "kernels/light.wesl",
            "const MAX_LIGHTS = 8u;\nstruct Light { power: f32, colour: vec3f }",
        )
        .write("kernels/a.wesl", user)
        .write("kernels/b.wesl", user)
        .policy("bindings = true")
        .passes();
    check(
        &project,
        "use kernels::wgsl::{a, b, light};
        pub const SAME: fn(a::Light) -> [b::Light; light::constants::MAX_LIGHTS as usize] = |it| [it; 8];",
    );
}
