//! Layouts are those that the source declares, whatever a compiler drops or another module does.

use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Options};

use crate::bindings::check;
use crate::support::{Project, assert_has, tool};

const OFFSETS: &str = "
    const fn has(buffer: &kernels::shader::VertexBuffer, stride: u32, places: &[(u32, u32)]) -> bool {
        let mut at = 0;
        while at < places.len() {
            assert!(buffer.attributes[at].location == places[at].0 && buffer.attributes[at].offset == places[at].1);
            at += 1;
        }
        buffer.stride == stride && buffer.attributes.len() == places.len()
    }";

#[test]
fn a_vertex_has_the_layout_that_it_states_or_that_another_module_writes() {
    let project = Project::fault("shared-vertex-struct");
    project.write("kernelsmith.toml", "bindings = true").write(
        "kernels/own.wgsl",
        "struct Particle { @location(0) pos: vec3f, @location(1) size: vec2f }
        struct Sized { @location(2) @size(16) a: vec3f, @location(3) b: vec3f }
        @vertex fn vs(p: Particle, s: Sized) -> @builtin(position) vec4f { return vec4f(p.pos + s.a, 1); }",
    );
    project.passes();
    let code = "use kernels::wgsl::{draw, own, sim};
        const _: fn(sim::Particle) -> draw::Particle = |it| it;
        const _: () = assert!(has(&draw::layout::VS.vertex_buffers[0], 32, &[(0, 0), (1, 16)]));
        const _: () = assert!(has(&own::layout::VS.vertex_buffers[0], 20, &[(0, 0), (1, 12)]));
        const _: () = assert!(has(&own::layout::VS.vertex_buffers[1], 32, &[(2, 0), (3, 16)]));";
    check(&project, &[code, OFFSETS].concat());
}

#[test]
fn hlsl_keeps_its_unused_inputs_and_resources_and_shares_a_vertex_with_either_compiler() {
    let project = Project::fault("hlsl-unused-attribute");
    project
        .write("kernels/particle.h", "struct Particle { float3 pos : POSITION; float3 colour : COLOR; };\n")
        .write(
            "kernels/sim.hlsl",
            "#include \"particle.h\"\n[[vk::binding(2)]] RWStructuredBuffer<Particle> particles;
            [[vk::binding(1)]] cbuffer Unused { float4 tint; };\nconst float PI = 3.14;
            [numthreads(1, 1, 1)] void main() { particles[0].pos = 1; }",
        )
        .write(
            "kernels/draw.vert.hlsl",
            "#include \"particle.h\"\nfloat4 main(in Particle p, uint id : SV_VertexID, out float2 uv : TEXCOORD) : SV_Position
            { uv = id; return float4(p.pos, 1); }",
        )
        .write(
            "kernels/loose.vert.hlsl",
            "float4 main([[vk::location(0)]] vector<float, 2> a : A, [[vk::location(1)]] float b[2] : B) : SV_Position { return 1; }",
        );
    let code = "use kernels::vulkan::{draw_vert as draw, k_vert as k, loose_vert as loose, sim};
        const _: () = assert!(has(&k::layout::MAIN.vertex_buffers[0], 32, &[(0, 0), (1, 12), (2, 24)]));
        const _: fn(k::MainInput) -> [f32; 3] = |it| it.normal;
        const _: () = assert!(has(&loose::layout::MAIN.vertex_buffers[0], 16, &[(0, 0), (1, 8), (2, 12)]));
        const _: fn(sim::Particle) -> draw::Particle = |it| it;
        const _: () = assert!(has(&draw::layout::MAIN.vertex_buffers[0], 32, &[(0, 0), (1, 16)]));
        const _: () = assert!(sim::layout::SET_0.descriptors.len() == 2);";
    for compiler in ["glslc", "glslang"] {
        let mut build = project.build();
        build.options(Backend::Vulkan, Options::new().compiler(tool(compiler)));
        assert_eq!(build.try_run().unwrap().compilers[0].name, compiler);
        check(&project, &[code, OFFSETS].concat());
    }
}

#[test]
fn an_hlsl_attribute_that_the_compiler_ignores_is_refused() {
    let project = Project::fault("hlsl-push-constant");
    project.write("kernelsmith.toml", "[vulkan]\nflags = ['-O']");
    let refusal = project.fails();
    assert_eq!(refusal.code(), ErrorCode::CompileFailed);
    assert_has(refusal, &["ignores `[[vk::push_constant]]` on `push`", "ConstantBuffer<T>"]);

    let report =
        project.edit("kernels/k.vert.hlsl", "Push push", "ConstantBuffer<Push> push").passes();
    let shader = report.modules[0].images[0].kernels[0].shader.as_ref().unwrap();
    assert_eq!(shader.push_constants.as_ref().unwrap().size, Some(16));
    assert_eq!(shader.bindings, []);

    project.edit("kernels/k.vert.hlsl", "float4 shift", "[[vk::offset(16)]] float4 shift");
    assert_has(project.fails(), &["ignores `[[vk::offset]]` on `shift`"]);
}

#[test]
fn glsl_variables_that_share_a_location_are_one_attribute() {
    let project = Project::fault("vertex-component");
    project.passes();
    let code = "use core::mem::offset_of;
        use kernels::vulkan::glyph::{MainInput, layout::MAIN};
        const _: () = assert!(has(&MAIN.vertex_buffers[0], 40, &[(0, 0), (1, 8), (2, 24)]));
        const _: () = assert!(offset_of!(MainInput, size) == 20 && offset_of!(MainInput, shift) == 32);
        // `VK_FORMAT_R32G32B32A32_SFLOAT`
        const _: () = assert!(MAIN.vertex_buffers[0].attributes[1].format == 109);
        const _: () = assert!(MAIN.vertex_buffers[0].attributes[2].format == 109);";
    check(&project, &[code, OFFSETS].concat());
}
