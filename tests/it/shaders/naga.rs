//! Valid SPIR-V that wgpu would refuse or run wrongly gets no `Shaders`.

use std::fs;

use kernelsmith::Report;
use kernelsmith::report::Module;
use naga::front::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::random;
use crate::support::{Project, assert_has, seeds};

const POLICY: &str = "bindings = true\nwgpu = true\nlints.compiler-warning = 'allow'
    vulkan.validator_flags = ['--scalar-block-layout']";

/// What naga makes of a shader, and a part of the reason that we give.
#[derive(Clone, Copy)]
enum Fate {
    Runs,
    Refused(&'static str),
    /// naga takes it, and computes something else.
    Misread(&'static str),
}
use Fate::{Misread, Refused, Runs};

fn hlsl(members: &str, statement: &str) -> String {
    format!(
        "cbuffer C : register(b0) {{ {members} }};
        struct S {{ float4x4 inner; }};
        RWStructuredBuffer<S> items : register(u1);
        RWStructuredBuffer<float> o : register(u2);
        [numthreads(1, 1, 1)] void main() {{ {statement} }}"
    )
}

fn glsl(declarations: &str, statement: &str) -> String {
    format!(
        "#version 450\nlayout(binding = 9) buffer O {{ float o; }};\n{declarations}\nvoid main() {{ {statement} }}"
    )
}

fn naga_takes(project: &Project, module: &Module) -> bool {
    let bytes = fs::read(project.out_dir().join(&module.images[0].file)).unwrap();
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    spv::parse_u8_slice(&bytes, &spv::Options::default())
        .is_ok_and(|parsed| validator.validate(&parsed).is_ok())
}

fn obstacle(module: &Module) -> Option<&str> {
    module.images[0].spirv.as_ref().unwrap().naga_obstacle.as_deref()
}

fn module<'a>(report: &'a Report, name: &str) -> &'a Module {
    report.modules.iter().find(|module| module.name == name).unwrap()
}

#[test]
fn glsl_hlsl_and_slang_that_wgpu_cannot_run_get_a_reason_and_no_shaders() {
    let uniform = |members: &str| format!("layout(binding = 0) uniform U {{ {members} }};");
    let aliased =
        "layout(binding = 0) buffer A { float a; }; layout(binding = 0) buffer B { int b; };";
    let specialisable = "layout(constant_id = 0) const int N = 2;";
    #[rustfmt::skip]
    let cases = [
        ("hlsl", hlsl("float2x2 m;", "o[0] = m[0][1];"), Refused("`m` has a stride of 16 bytes")),
        ("slang", hlsl("float2x2 m;", "o[0] = m[0][1];"), Refused("`m` has a stride of 16 bytes")),
        ("comp", glsl(&uniform("mat3x2 m;"), ""), Refused("`m` has a stride of 16 bytes")),
        ("comp", glsl(&uniform("mat2 m[2];"), "o = m[1][1].x;"), Misread("`m` has a stride")),
        ("comp", glsl(&uniform("mat2 m[2]; mat3 n;"), "o = n[1].x;"), Runs),
        ("hlsl", hlsl("float a; float2 b;", "o[0] = b.y;"), Refused("`b` is at offset 4, and WGSL's rules put it at 8")),
        ("hlsl", hlsl("float4x4 m[2]; float3x4 idle;", "o[0] = mul(m[1], float4(1, 2, 3, 4)).y;"), Runs),
        ("hlsl", hlsl("float3x4 m;", "o[0] = mul(m, float4(1, 2, 3, 4)).y;"), Refused("`m` is `column_major` and is not square")),
        ("hlsl", hlsl("row_major float3x4 m;", "o[0] = mul(m, float4(1, 2, 3, 4)).y;"), Runs),
        ("hlsl", hlsl("float4x4 m; int i;", "o[0] = m[i].y;"), Refused("is indexed by a variable")),
        ("hlsl", hlsl("float4x4 m;", "items[0].inner = m;"), Misread("`inner` is `column_major` and is written")),
        ("hlsl", hlsl("float a;", "items[0] = items[1];"), Runs),
        ("comp", glsl(&format!("struct S {{ mat4 m; float a[1]; }}; {}", uniform("layout(row_major) S s;")), "S own = s; o = own.m[0].y;"), Misread("`m` is `row_major` and is copied with its struct")),
        ("comp", glsl(aliased, "o = a + b;"), Refused("two variables at binding 0 of set 0")),
        ("comp", glsl(aliased, "o = a;"), Runs),
        ("comp", glsl(specialisable, "o = 2 * N;"), Refused("from a specialisation constant")),
        ("comp", glsl(specialisable, "int n = N; o = 2 * n;"), Runs),
        ("frag", glsl(&format!("struct S {{ vec4 v; }}; {}", uniform("S s;")), "S own = s; o = own.v.y;"), Refused("`OpCopyLogical`")),
    ];
    let project = Project::new();
    for (at, (extension, text, _)) in cases.iter().enumerate() {
        project.write(&format!("kernels/k{at}.{extension}"), text);
    }
    let newer = "[[source]]\nfiles = ['kernels/*.frag']\ntargets = ['vulkan1.2']";
    let report = project.policy(&format!("{POLICY}\n{newer}")).passes();
    let mut running = 0;
    for (at, (_, text, fate)) in cases.iter().enumerate() {
        let module = module(&report, &format!("k{at}"));
        assert_eq!(naga_takes(&project, module), !matches!(fate, Refused(_)), "{text}");
        if let Refused(reason) | Misread(reason) = fate {
            let start = format!("{} gets no `Shaders`", module.source);
            let notice = report.notices.iter().find(|notice| notice.starts_with(&start));
            assert_has(notice.expect(text), &[reason]);
        } else {
            assert_eq!(obstacle(module), None, "{text}");
            running += 1;
        }
    }
    let code = fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    assert_eq!(code.matches("pub struct Shaders").count(), running);
    assert_eq!(code.matches("pub mod stages").count(), cases.len());
}

#[test]
fn random_glsl_and_hlsl_buffers_have_an_obstacle_exactly_if_naga_refuses_them() {
    for seed in seeds() {
        let project = Project::new();
        for (kind, layout, storage) in [
            ("a", Some("std140"), "uniform"),
            ("b", Some("scalar"), "uniform"),
            ("c", Some("scalar"), "buffer"),
            ("d", None, ""),
        ] {
            let (structs, names) = random::structs(seed, layout);
            for name in &names {
                if let Some(layout) = layout {
                    let text = format!(
                        "#version 450\n#extension GL_EXT_shader_explicit_arithmetic_types : require
                        #extension GL_EXT_scalar_block_layout : require\n{structs}
                        layout(binding = 0, {layout}) {storage} B {{ {name} s; float last; }};
                        void main() {{}}"
                    );
                    project.write(&format!("kernels/{kind}{name}.comp"), text);
                } else {
                    let text = hlsl(&format!("{name} s; float last;"), "o[0] = last;");
                    project.write(&format!("kernels/{kind}{name}.hlsl"), structs.clone() + &text);
                }
            }
        }
        let report = project.policy(POLICY).passes();
        let mut taken = 0;
        for module in &report.modules {
            let is_taken = naga_takes(&project, module);
            let obstacle = obstacle(module);
            assert_eq!(
                obstacle.is_none(),
                is_taken,
                "seed {seed}, {}: {obstacle:?}",
                module.source
            );
            taken += usize::from(is_taken);
        }
        assert!(taken > 0 && taken < report.modules.len(), "seed {seed}: naga takes {taken}");
    }
}
