//! HLSL's layouts and samplers, and the choice of its compiler.

use kernelsmith::report::BindingKind;

use crate::bindings::check;
use crate::support::{Project, assert_has, kernel, tool};

#[test]
fn a_member_in_the_padding_of_an_array_has_its_offset_with_glslc_and_slangc_too() {
    let project = Project::fault("hlsl-cbuffer-tail");
    project.write(
        "kernels/more.hlsl",
        "cbuffer More { float2x3 m; float after; float3 one[1]; float w; float2 grid[2][2]; float end; };
        [[vk::binding(1)]] RWStructuredBuffer<float> o;
        [numthreads(1, 1, 1)] void main() { o[0] = after; }",
    );
    let code = "use core::mem::offset_of;
        use kernels::vulkan::{blur_comp::Frame, more::More};
        const _: () = assert!(offset_of!(Frame, weights_last) == 32 && offset_of!(Frame, gain) == 36);
        const _: () = assert!(offset_of!(More, m_last) == 32 && offset_of!(More, after) == 40);
        const _: fn(More) -> [f32; 3] = |it| it.one;
        const _: () = assert!(offset_of!(More, w) == 60 && offset_of!(More, end) == 120);";
    assert_eq!(project.passes().notices, [""; 0]);
    check(&project, code);
    for table in ["", "compiler = 'slangc'\nflags = ['-fvk-use-dx-layout']"] {
        project.write("kernelsmith.toml", format!("bindings = true\n[vulkan]\n{table}"));
        assert_has(project.passes().notices.concat(), &["blur.comp.hlsl", "scalarBlockLayout"]);
        check(&project, code);
    }
}

#[test]
fn a_texture_and_a_sampler_of_one_number_are_one_descriptor_with_slangc_too() {
    const SOURCE: &str = "kernels/combined.frag.hlsl";
    for compiler in ["glslc", "slangc"] {
        let project = Project::fault("hlsl-combined-sampler");
        project.write(
            "kernelsmith.toml",
            format!("bindings = true\n[vulkan]\ncompiler = '{compiler}'"),
        );
        let report = project.passes();
        assert_eq!((&*report.compilers[0].name, &report.findings[..]), (compiler, &[][..]));
        let bindings = &kernel(&report, "main").shader.as_ref().unwrap().bindings;
        let kinds: Vec<_> = bindings.iter().map(|it| (it.binding, it.kind)).collect();
        assert_eq!(kinds, [(1, BindingKind::CombinedImageSampler)]);

        project.edit(SOURCE, "SamplerState", "Texture2D second : register(t1);\nSamplerState");
        project.edit(SOURCE, "return ", "return second.Sample(nearest, uv) + ");
        assert_has(&project.passes().findings[0].message, &["share binding 1"]);
    }
}

#[test]
fn what_glslang_would_lose_is_refused_and_slangc_keeps_it() {
    let project = Project::fault("hlsl-push-constant");
    project
        .write(
            "kernels/rate.frag.hlsl",
            "float4 main(uint r : SV_ShadingRate) : SV_Target { return r; }",
        )
        .write(
            "kernels/wide.hlsl",
            "RWStructuredBuffer<int64_t> o; [numthreads(1, 1, 1)] void main() { o[0] = 1; }",
        )
        .write("kernels/plain.comp", "#version 450\nvoid main() {}");
    for (file, refusal) in [
        ("k.vert.hlsl", "ignores `[[vk::push_constant]]`"),
        ("rate.frag.hlsl", "ignores `SV_ShadingRate`"),
        ("wide.hlsl", "kernels/wide.hlsl:1"),
    ] {
        let error = project.builder().file(format!("kernels/{file}")).try_run().unwrap_err();
        assert_has(error, &[refusal, "slangc", "dxc"]);
    }
    let report = project.write("kernelsmith.toml", "[vulkan]\ncompiler = 'slangc'").passes();
    let shader = report.modules[0].images[0].kernels[0].shader.as_ref().unwrap();
    assert_eq!(shader.push_constants.as_ref().unwrap().size, Some(16));
    assert_eq!((report.modules.len(), &shader.bindings[..]), (4, &[][..]));
}

/// Logs its arguments, and answers as dxc would through glslc.
const DXC: &str = r#"
[ "$1" = --version ] && { echo 'libdxcompiler.so: 1.9(5191-d355aa83)(1.9.0.5191)'; exit; }
echo "$*" >>dxc.log
for argument; do flag=$file; file=$source; source=$argument; done
if [ "$flag" = -Fi ]; then
    printf '#line 1 "<built-in>"\n#line 1 "%s"\n#line 1 "kernels/a b.h"\n' "$source" >"$file"
elif grep -q missing 'kernels/a b.h'; then
    echo "kernels/a b.h:1:9: error: use of undeclared identifier 'missing'"; exit 1
else
    exec GLSLC -fshader-stage=comp -fentry-point=blur "$source" -o "$file"
fi"#;

#[test]
fn a_stand_in_for_dxc_gets_its_command_line_and_its_headers_and_errors_are_followed() {
    let project = Project::new();
    let dxc = project.script("bin/dxc", &DXC.replace("GLSLC", tool("glslc").to_str().unwrap()));
    project
        .write("kernels/k.hlsl", "#include \"a b.h\"\n[numthreads(N, 1, 1)] void blur() {}")
        .write("kernels/a b.h", "#define N 2\n")
        .policy(&format!(
            "bindings = true\n[vulkan]\ncompiler = '{}'\nentry_point = 'blur'\ndefines = {{ A = 1 }}",
            dxc.display()
        ));
    let report = project.passes();
    assert_eq!((&*report.compilers[0].name, &*report.compilers[0].version), ("dxc", "1.9"));
    let start = "-spirv -fspv-target-env=vulkan1.1 -E blur -T cs_6_6 -DA=1";
    let runs = ["-P -Fi", "-Fo", "-fspv-preserve-interface -fspv-preserve-bindings -Fo"];
    assert_has(
        project.read("dxc.log"),
        &runs.map(|run| format!("{start} {run} ")).each_ref().map(String::as_str),
    );

    assert_eq!(project.passes().jobs.compiled, 0);
    let report = project.edit("kernels/a b.h", "2", "8").passes();
    assert_eq!(kernel(&report, "blur").workgroup_size, Some([8, 1, 1]));
    assert_has(project.edit("kernels/a b.h", "8", "missing").fails(), &["▸ kernels/a b.h:1"]);
}
