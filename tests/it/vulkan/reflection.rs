//! Aliases, collisions, specialisation and textures, from GLSL, HLSL and precompiled SPIR-V.

use std::process::Command;

use kernelsmith::Report;
use kernelsmith::report::{BindingKind, ErrorCode, Format, Shader};

use crate::support::{Project, assert_has, kernel, output_of, tool};

fn shader(report: &Report) -> &Shader {
    kernel(report, "main").shader.as_ref().unwrap()
}

/// Replaces the project's one source with what glslc makes of it.
fn precompile(project: &Project, source: &str, flags: &[&str]) {
    let mut glslc = Command::new(tool("glslc"));
    output_of(glslc.current_dir(&project.root).args(flags).args([source, "-o", "kernels/k.spv"]));
    std::fs::remove_file(project.root.join(source)).unwrap();
}

fn with_and_without_a_compiler(project: &Project, source: &str, flags: &[&str], check: impl Fn()) {
    check();
    precompile(project, source, flags);
    check();
}

#[test]
fn aliases_are_one_binding_and_a_specialisable_workgroup_has_its_declared_default() {
    for version in ["vulkan1.1", "vulkan1.3"] {
        let project = Project::fault("host-layout");
        project.policy(&format!("[vulkan]\ntargets = ['{version}']"));
        with_and_without_a_compiler(
            &project,
            "kernels/k.comp",
            &[&format!("--target-env={version}")],
            || {
                let report = project.passes();
                let bindings = shader(&report).bindings.iter();
                let bindings: Vec<_> = bindings
                    .map(|it| (it.name.as_deref().unwrap(), it.aliases.join(" "), it.min_size))
                    .collect();
                assert_eq!(
                    bindings,
                    [("u", String::new(), Some(32)), ("A", "A4".to_owned(), Some(16))]
                );
                assert_eq!(kernel(&report, "main").workgroup_size, Some([256, 1, 1]));
                assert!(shader(&report).specializable_workgroup_size && report.findings.is_empty());
                // A host that specialises nothing must get that size too.
                let listing = output_of(
                    Command::new(tool("spirv-dis")).arg(project.image_file(&report, Format::Spirv)),
                );
                assert!(
                    listing.contains("OpSpecConstant %uint 256")
                        && !listing.contains("OpSpecConstant %uint 1\n")
                );
            },
        );
    }
}

#[test]
fn figures_and_rules_assume_the_values_of_specialize_and_the_bytes_do_not() {
    let project = Project::fault("host-layout");
    project.edit(
        "kernels/k.comp",
        "void main() {",
        "shared float tile[BLOCK_SIZE];\nvoid main() { tile[0] = 1;",
    );
    with_and_without_a_compiler(&project, "kernels/k.comp", &[], || {
        let plain = project.image(&project.policy("").passes(), Format::Spirv);
        for key in ["BLOCK_SIZE", "0"] {
            let lints = "[lints]\nshared-memory = { level = 'warn', limit = 1024 }";
            let report = project
                .policy(&format!(
                    "{lints}\n[[source]]\nfiles = ['kernels']\nspecialize = {{ {key} = 512 }}"
                ))
                .passes();
            assert_eq!(kernel(&report, "main").workgroup_size, Some([512, 1, 1]));
            assert_eq!((report.findings[0].value, &report.notices[..]), (Some(2048), &[][..]));
            let constant =
                &report.modules[0].images[0].spirv.as_ref().unwrap().specialization_constants[0];
            assert_eq!((&*constant.default, constant.assumed.as_deref()), ("256", Some("512")));
            assert_eq!(project.image(&report, Format::Spirv), plain);
        }
        let report = project.policy("[vulkan]\nspecialize = { BLOCK = 1 }").passes();
        assert_has(report.notices.concat(), &["`BLOCK` in `specialize` has no effect"]);
        assert_has(
            project.policy("[vulkan]\nspecialize = { 0 = -1 }").fails(),
            &["of type u32, cannot be `-1`"],
        );
    });
}

#[test]
fn hlsl_registers_that_become_one_binding_are_reported_and_the_advice_works() {
    let project = Project::fault("hlsl-collide");
    let source = project.read("kernels/k.hlsl");
    let cured =
        source.replace("register(t0)", "register(t1)").replace("RWStr", "[[vk::binding(2)]] RWStr");
    assert_eq!(project.write("kernels/k.hlsl", cured).passes().findings, []);
    project.write("kernels/k.hlsl", source);
    with_and_without_a_compiler(&project, "kernels/k.hlsl", &["-fshader-stage=comp"], || {
        let message = project.passes().findings.remove(0).message;
        assert_has(message, &["`P`", "`a`", "`o`", "share binding 0 of set 0", "vk::binding"]);
    });
}

#[test]
fn samplers_are_known_by_their_use_through_calls_and_arrays() {
    let project = Project::new();
    project.write(
        "kernels/k.vert",
        "#version 450
        layout(binding = 0) uniform texture2DArray maps[3];
        layout(binding = 1) uniform samplerShadow compare;
        layout(binding = 2) uniform texture2D image;
        layout(binding = 2) uniform sampler linear;
        layout(binding = 3) uniform isampler1D ids;
        layout(binding = 4, r32ui) uniform uimageBuffer counts;
        layout(location = 1) in mat2x3 model;
        layout(location = 4) in uint id;
        float shade(texture2DArray map, samplerShadow how) { return textureGrad(sampler2DArrayShadow(map, how), vec4(0), vec2(0), vec2(0)); }
        void main() {
            imageAtomicAdd(counts, gl_VertexIndex, uint(texture(ids, 0).x));
            gl_Position = shade(maps[1], compare) * texture(sampler2D(image, linear), model[id].xy);
        }",
    );
    let report = project.passes();
    let described = shader(&report).bindings.iter().map(|it| {
        let texture = it
            .texture
            .as_ref()
            .map(|it| format!("{} {} {:?} {}", it.dimension, it.sample_type, it.format, it.atomic));
        format!("{} {}", texture.unwrap_or_default(), it.sampler.map_or("", |it| it.as_str()))
    });
    assert_eq!(
        described.collect::<Vec<_>>(),
        [
            "2d-array depth None false ",
            " comparison",
            "2d float None false filtering",
            "1d sint None false non-filtering",
            "buffer uint Some(\"r32uint\") true ",
        ]
    );
    assert_eq!(
        (shader(&report).bindings[2].kind, &report.findings[..]),
        (BindingKind::CombinedImageSampler, &[][..])
    );
    let inputs = shader(&report)
        .vertex_inputs
        .iter()
        .map(|it| (it.location, it.name.as_deref().unwrap(), it.components));
    assert_eq!(inputs.collect::<Vec<_>>(), [(1, "model_0", 3), (2, "model_1", 3), (4, "id", 1)]);
}

#[test]
fn precompiled_spirv_is_validated_where_spirv_val_is_installed() {
    let project = Project::new();
    project.write("k.spvasm", super::ASSEMBLY).write("kernels/.keep", "");
    let mut assembler = Command::new(tool("spirv-as"));
    output_of(assembler.current_dir(&project.root).args([
        "--target-env",
        "vulkan1.1",
        "k.spvasm",
        "-o",
        "kernels/k.spv",
    ]));
    project.build().env("PATH", "").env("VULKAN_SDK", "").try_run().unwrap();
    let error = project.fails();
    assert_eq!(error.code(), ErrorCode::BadSource);
    assert_has(error, &["spirv-val refuses kernels/k.spv for vulkan1.1", "LocalSize"]);
    let report = project.policy("[[source]]\nfiles = ['kernels']\nvalidate = false").passes();
    assert_eq!(report.notices, [""; 0]);
}

#[test]
fn a_shader_record_gets_a_type_from_glsl_and_slang_alike() {
    let project = Project::fault("shader-record");
    project.write(
        "kernels/sky.slang",
        "struct Sky { float3 tint; uint id; }\nstruct Payload { float3 colour; }
        [vk::shader_record] ConstantBuffer<Sky> record;
        [shader(\"miss\")] void miss(inout Payload payload) { payload.colour = record.tint; }",
    );
    assert_eq!(project.passes().notices, [""; 0]);
    crate::bindings::check(
        &project,
        "use core::mem::offset_of;
        use kernels::vulkan::{sbt, sky};
        const _: () = assert!(offset_of!(sbt::buffers::Record, id) == 12);
        const _: () = assert!(offset_of!(sky::buffers::Record, id) == 12);",
    );
}
