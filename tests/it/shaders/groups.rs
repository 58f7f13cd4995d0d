//! Groups that shaders share, what `[[binding]]` says of them, and the user's own vectors.

use std::fs;
use std::path::Path;

use kernelsmith::report::ErrorCode;
use kernelsmith::{BindingLayout, Rule};

use super::consumer;
use crate::bindings::check;
use crate::support::{INCLUDE, Project, REPOSITORY, Run, SHADERS, assert_has, variable};

const SHADOWS: &str = "enable wgpu_binding_array;
    @group(0) @binding(0) var<uniform> shadow_light: vec4f;
    @group(0) @binding(1) var shadow_map: texture_2d<f32>;
    @group(0) @binding(2) var near: sampler;
    @group(1) @binding(0) var pictures: binding_array<texture_2d<f32>>;
    @fragment fn fs() -> @location(0) vec4f {
        return shadow_light + textureSample(shadow_map, near, vec2f()) + textureLoad(pictures[0], vec2i(), 0);
    }";

fn shadows(settings: &str) -> Project {
    let project = Project::new();
    project.write("kernels/a.wgsl", SHADOWS).write("kernels/b.wgsl", SHADOWS);
    project.policy(&format!("bindings = true\nwgsl.targets = ['source']\n{settings}"));
    project
}

/// Adds `fixtures/shader-groups`, and shaders whose wgpu code is only compiled.
fn add_shaders(project: &Project) {
    let fixtures = Path::new(REPOSITORY).join("fixtures");
    project.copy(&fixtures.join("shader-groups"), ".");
    for fault in ["textures", "wgsl-binding-array", "wgsl-mesh-default", "wgsl-sample-mask"] {
        project.copy(
            &fixtures.join("faults").join(fault).join("kernels"),
            &format!("kernels/{fault}"),
        );
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn shared_minimal_and_described_groups_bind_and_glam_has_the_right_layout() {
    let project = consumer();
    add_shaders(&project);
    let driver = variable("NEWER_LAVAPIPE").expect("run the tests with scripts/slow");
    let ran = Run::of(project.cargo_command("run").env("VK_ICD_FILENAMES", driver)).succeeded();
    assert_has(&ran.text, &["llvmpipe", "every result is right"]);
    assert!(!ran.text.contains("warning"), "{}", ran.text);
    project.cargo("clippy -- -D warnings -D clippy::pedantic").succeeded();
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_generated_code_compiles_with_wgpu_30() {
    let project = Project::new();
    add_shaders(&project);
    let dependencies =
        "[dependencies]\nbytemuck = '1'\nglam = { version = '0.34', features = ['bytemuck'] }
        wgpu = { version = '30', default-features = false, features = ['std', 'spirv', 'wgsl'] }";
    project
        .manifest(SHADERS, dependencies)
        .build_script("kernelsmith::Build::new().dir(\"kernels\").run();")
        .copy(&Path::new(REPOSITORY).join("fixtures/shader-bindings/kernels"), "kernels/more")
        .write("src/main.rs", format!("{INCLUDE}fn main() {{ let _ = kernels::wgsl::wgsl_mesh_default::mesh::Shaders::new; }}"))
        .edit("kernelsmith.toml", "[types]", "[[source]]\nfiles = ['kernels/more/awkward.wgsl']\ntargets = ['source']\n[types]");
    let checked = project.cargo("check").succeeded();
    assert!(!checked.text.contains("warning"), "{}", checked.text);
    assert_has(project.read("Cargo.lock"), &["name = \"wgpu\"\nversion = \"30."]);
}

#[test]
fn a_group_that_wesl_shaders_import_is_one_type_whatever_they_use_of_it() {
    let project = Project::fault("wesl-shared-group");
    project
        .edit(
            "kernels/two.wesl",
            "@compute",
            "fn twice(time: f32) -> f32 { return 2 * time; }\n@compute",
        )
        .passes();
    let code = fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    assert_eq!(code.matches("groups::OneGroup0 as Group0;").count(), 2);
}

#[test]
fn a_binding_entry_reaches_the_vulkan_data_of_the_sources_that_it_selects() {
    let project = shadows(
        "[[binding]]\nname = ['shadow_*', 'near']\nsource = 'kernels/a.wgsl'
        dynamic_offset = true\nfilterable = false\nvisibility = ['vertex', 'fragment']",
    );
    let mut build = project.build();
    let report = build.binding(BindingLayout::new("pictures").count(12)).try_run().unwrap();
    assert_eq!(report.notices, [""; 0]);
    check(
        &project,
        "use kernels::shader::{SampleType, SamplerKind, Texture};
        use kernels::wgsl::{a, b};
        const A: &[kernels::shader::Descriptor] = a::layout::SET_0.descriptors;
        const B: &[kernels::shader::Descriptor] = b::layout::SET_0.descriptors;
        const _: () = assert!(A[0].descriptor_type == 8 && A[0].stages == 0x11);
        const _: () = assert!(B[0].descriptor_type == 6 && B[0].stages == 0x10);
        const _: () = assert!(matches!(A[1].texture, Some(Texture { sample_type: SampleType::UnfilterableFloat, .. })));
        const _: () = assert!(matches!(A[2].sampler, Some(SamplerKind::NonFiltering)));
        const _: () = assert!(matches!(B[2].sampler, Some(SamplerKind::Filtering)));
        const _: () = assert!(b::layout::SET_1.descriptors[0].count == 12);",
    );
}

#[test]
fn device_limits_counts_what_a_binding_entry_says() {
    let lint = "[lints.device-limits]\nlevel = 'warn'\nprofile = 'custom'
        limits = { dynamic_uniform_buffers = 0, sampled_textures = 12 }\n";
    let messages = |binding: &str| {
        let report = shadows(&format!("{lint}{binding}")).passes();
        let findings = report.findings.into_iter().filter(|it| it.rule == Rule::DeviceLimits);
        findings
            .map(|it| it.message)
            .filter(|it| it.contains("of `a`"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert_has(messages(""), &["an unbounded number of sampled textures"]);
    assert_eq!(messages("[[binding]]\nname = 'pictures'\ncount = 11"), "");
    assert_has(
        messages("[[binding]]\nname = '*'\ncount = 12\ndynamic_offset = true"),
        &["has 1 uniform buffers with a dynamic offset", "has 13 sampled textures"],
    );
}

#[test]
fn a_binding_entry_that_no_pipeline_could_have_is_refused_and_an_idle_one_is_named() {
    for (keys, words) in [
        (
            "name = 'near'\nvisibility = ['vertex']",
            "hides `near` from the fragment stage of kernels/a.wgsl",
        ),
        ("name = 'near'\nvisibility = ['fragmnet']", "did you mean `fragment`"),
        ("name = 'shadow_map'\nfilterable = false", "reads it with a sampler that may filter"),
        ("name = 'pictures'\ncount = 0", "at least one binding"),
        ("name = 'pictures'", "sets nothing"),
        ("count = 1", "has no `name`"),
    ] {
        let refusal = shadows(&format!("[[binding]]\n{keys}")).fails();
        assert_eq!(refusal.code(), ErrorCode::InvalidConfig);
        assert_has(refusal, &[words, "kernelsmith.toml:"]);
    }
    let report = shadows("[[binding]]\nname = 'near'\ndynamic_offset = true").passes();
    assert_has(report.notices.concat(), &["kernelsmith.toml:3: `dynamic_offset` has no effect"]);
}

#[test]
fn a_group_that_wgpu_would_refuse_at_run_time_gets_no_code() {
    let project = shadows("wgpu = true");
    project.edit("kernels/a.wgsl", "@group(1) @binding(0)", "@group(0) @binding(3)");
    let notices = project.passes().notices;
    assert_eq!(notices.len(), 1, "{notices:?}");
    assert_has(
        &notices[0],
        &["a.wgsl gets no wgpu code", "`pictures` cannot be in one group with `shadow_light`"],
    );
}

#[test]
fn own_vectors_need_bytemuck_and_a_derive_is_only_a_name() {
    assert_has(
        shadows("types.vec4f = 'glam::Vec4'").fails(),
        &["`vec4f` under [types] needs `bytemuck = true`"],
    );
    assert_has(
        shadows("derives.'*' = ['Eq)] fn f() {} #[derive(Eq']").fails(),
        &["is not the name of a derive macro"],
    );
}
