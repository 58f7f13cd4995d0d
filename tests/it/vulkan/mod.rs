//! The Vulkan backend, with glslc, glslang, slangc and spirv-tools.

mod corpus;
mod hlsl;
mod reflection;
mod slang;
mod wgpu;

use std::process::Command;

use kernelsmith::report::{BindingAccess, BindingKind, ErrorCode, Format};
use kernelsmith::{Report, Rule, Target};

use crate::support::{Project, assert_has, flagged, kernel, output_of, tool};

const COMPILERS: [&str; 2] = ["glslc", "glslang"];

const SHADER: &str = r#"#version 450
#include "my headers/factor.glsl"
layout(local_size_x = 8, local_size_y = 4) in;
layout(set = 1, binding = 2) readonly buffer Input { float x[]; };
layout(set = 1, binding = 3) writeonly buffer Output { float y[]; };
layout(set = 0, binding = 0) uniform Unused { float u; };
layout(push_constant) uniform Push { float a; uint n; };
layout(constant_id = 7) const int SHIFT = 5;
shared float tile[TILE];

void main() {
    tile[gl_LocalInvocationIndex] = a * x[n + SHIFT];
    barrier();
    y[gl_LocalInvocationIndex] = scaled(tile[0]);
}
"#;
const HEADER: &str = "kernels/my headers/factor.glsl";

/// It declares no `LocalSize`, which Vulkan requires.
const ASSEMBLY: &str = "; A comment, OpNop.
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"start\"
%void = OpTypeVoid
%fn = OpTypeFunction %void

%main = OpFunction %void None %fn
%label = OpLabel
OpReturn
OpFunctionEnd
";

fn valid_assembly() -> String {
    ASSEMBLY.replace("%void = ", "OpExecutionMode %main LocalSize 2 1 1\n%void = ")
}

impl Project {
    /// A project with `SHADER`, and `rest` after the `[vulkan]` table's own lines.
    fn shader(compiler: &str, rest: &str) -> Self {
        let project = Self::new();
        project
            .write("kernels/k.comp", SHADER)
            .write(HEADER, "float scaled(float v) {\n    return v * 2.0;\n}\n")
            .policy(&format!(
                "[vulkan]\ncompiler = '{compiler}'\ndefines = {{ TILE = 32 }}\n{rest}\n"
            ));
        project
    }

    fn listing(&self, report: &Report) -> String {
        output_of(Command::new(tool("spirv-dis")).arg(self.image_file(report, Format::Spirv)))
    }
}

#[test]
fn either_compiler_gives_the_whole_interface() {
    for compiler in COMPILERS {
        let report = Project::shader(compiler, "").passes();
        let image = &report.modules[0].images[0];
        let main = kernel(&report, "main");
        assert_eq!((&*report.compilers[0].name, &image.target), (compiler, &Target::Vulkan(1)));
        assert_eq!((main.workgroup_size, main.shared_bytes), (Some([8, 4, 1]), Some(128)));
        assert_eq!(main.location.as_ref().unwrap().to_string(), "kernels/k.comp:11");

        let shader = main.shader.as_ref().unwrap();
        let module = image.spirv.as_ref().unwrap();
        let used: Vec<_> =
            shader.bindings.iter().map(|it| (it.set, it.binding, it.access)).collect();
        assert_eq!(used, [(1, 2, BindingAccess::Read), (1, 3, BindingAccess::Write)]);
        assert_eq!(module.bindings[0].kind, BindingKind::UniformBuffer);
        assert_eq!(shader.push_constants.as_ref().unwrap().size, Some(8));
        let constant = &module.specialization_constants[0];
        assert_eq!((constant.id, &*constant.default), (7, "5"));
    }
}

#[test]
fn an_edit_to_a_header_with_a_space_in_its_path_is_compiled() {
    for compiler in COMPILERS {
        let project = Project::shader(compiler, "");
        assert_eq!([project.passes().jobs.compiled, project.passes().jobs.compiled], [1, 0]);
        let report = project.edit(HEADER, "2.0", "77.0").passes();
        assert_has(project.listing(&report), &["%float_77"]);
    }
}

#[test]
fn errors_and_warnings_point_at_their_line_in_a_header() {
    for compiler in COMPILERS {
        let project = Project::shader(compiler, "[lints]\ncompiler-warning = 'warn'");
        let report = project
            .edit(HEADER, "float scaled", "#extension GL_none : warn\nfloat scaled")
            .passes();
        let warning = report.modules[0].warnings[0].location.as_ref().unwrap();
        assert_eq!((&*warning.file, warning.line), (HEADER, 1));

        let error = project.edit(HEADER, "2.0", "missing").fails();
        assert_eq!(error.code(), ErrorCode::CompileFailed);
        assert_has(error, &[&format!("▸ {HEADER}:3"), "return v * missing;", "undeclared"]);
    }
}

#[test]
fn each_target_gets_its_version_of_spirv() {
    let report =
        Project::shader("glslc", "targets = ['vulkan1.0', 'vulkan1.2', 'vulkan1.3']").passes();
    let versions =
        report.modules[0].images.iter().map(|it| it.spirv.as_ref().unwrap().version.minor);
    assert_eq!(versions.collect::<Vec<_>>(), [0, 5, 6]);
    for target in ["native", "vulkan1.9", "sm_90"] {
        let error = Project::shader("glslc", &format!("targets = ['{target}']")).fails();
        assert_eq!(error.code(), ErrorCode::BadTarget);
    }
}

#[test]
fn optimising_keeps_the_interface_and_both_forms_are_dumped() {
    for compiler in COMPILERS {
        let project = Project::shader(compiler, "optimize = true");
        let plain = project.image(&project.passes(), Format::Spirv);
        let report = project.dumping().try_run().unwrap();
        assert_eq!(project.image(&report, Format::Spirv), plain);
        assert_eq!(report.modules[0].images[0].spirv.as_ref().unwrap().bindings.len(), 3);
        assert_eq!(std::fs::read(&project.dumped("module.opt.spv")[0]).unwrap(), plain);
        assert_eq!(project.dumped_functions("spvasm"), ["main", "scaled_f1_"]);
        assert_eq!(project.dumped_functions("opt.spvasm"), ["main"]);
        assert_has(project.dumped_text("module.glsl"), &["tile[32]", "v * 2.0"]);
    }
}

#[test]
fn the_three_rules_apply_and_doubles_are_found_by_line() {
    for (compiler, optimize) in [("glslc", true), ("glslang", false)] {
        let lints = "[lints]\ndouble-precision = 'deny'\nshared-memory = { level = 'deny', limit = 64 }\n\
                     spirv-requirements = { level = 'deny', capabilities = ['Shader'] }";
        let project = Project::shader(compiler, &format!("optimize = {optimize}\n{lints}"));
        let error = project.edit(HEADER, "v * 2.0", "float(v * 0.1lf)").fails();
        let report = error.report().unwrap();
        assert_eq!(flagged(report, Rule::SharedMemory), ["main"]);
        assert_eq!(kernel(report, "main").double_sites[0].to_string(), format!("{HEADER}:2"));
        assert_has(&error, &["error[double-precision]", "error[spirv-requirements]", "Float64"]);
    }
}

#[test]
fn hlsl_starts_in_the_function_that_is_named_and_a_missing_one_is_an_error() {
    const BLUR: &str = "RWStructuredBuffer<float> data : register(u1);\n\
                        [numthreads(8, 1, 1)] void blur(uint3 id : SV_DispatchThreadID) { data[id.x] *= 2; }\n";
    for compiler in COMPILERS {
        let project = Project::new();
        let table = format!("[vulkan]\ncompiler = '{compiler}'\n");
        assert_has(
            project.write("kernels/k.hlsl", BLUR).policy(&table).fails(),
            &["no function `main`"],
        );
        let report =
            project.policy(&format!("{table}entry_point = 'blur'\n")).dumping().try_run().unwrap();
        let blur = kernel(&report, "blur");
        assert_eq!(
            (blur.workgroup_size, blur.location.as_ref().unwrap().line),
            (Some([8, 1, 1]), 2)
        );
        assert_eq!(blur.shader.as_ref().unwrap().bindings[0].binding, 1);
        assert_has(project.dumped_text("module.hlsl"), &["numthreads"]);
    }
}

#[test]
fn silencing_hlsl_hides_its_warnings_and_not_a_missing_entry_point() {
    const WARNS: &str = "[mystery] [numthreads(8, 1, 1)] void blur() {}\n";
    for (compiler, flags) in [("glslc", "'-w', '-Werror'"), ("glslang", "'-s'")] {
        let project = Project::new();
        let table = format!("[vulkan]\ncompiler = '{compiler}'\n");
        project.write("kernels/k.hlsl", WARNS);
        let findings = |rest: &str| {
            project.policy(&format!("{table}entry_point = 'blur'\n{rest}")).passes().findings.len()
        };
        let flags = format!("flags = [{flags}]");
        assert_eq!((findings(""), findings(&flags)), (1, 0), "{compiler}");
        assert_has(project.policy(&(table + &flags)).fails(), &["no function `main`"]);
    }
}

#[test]
fn two_stages_of_one_name_keep_their_extensions() {
    let project = Project::new();
    let empty = "#version 450\nvoid main() {}\n";
    project
        .write("kernels/blit.vert", empty)
        .write("kernels/blit.frag", empty)
        .write("kernels/sky.frag", empty);
    let report = project.passes();
    let stages = report
        .kernels()
        .map(|(module, _, it)| (&*module.name, &*it.shader.as_ref().unwrap().stage));
    assert_eq!(
        stages.collect::<Vec<_>>(),
        [("blit.frag", "fragment"), ("blit.vert", "vertex"), ("sky", "fragment")]
    );
}

#[test]
fn a_module_that_the_validator_refuses_fails_the_build_and_leaves_its_dump() {
    let project = Project::new();
    project.write("kernels/k.spvasm", ASSEMBLY);
    let error = project.dumping().try_run().unwrap_err();
    let dump = project.dumped("module.spvasm").remove(0);
    assert_has(error, &["spirv-val refuses it", "LocalSize", dump.to_str().unwrap()]);
    assert_has(project.dumped_text("functions/start.spvasm"), &["OpReturn"]);
}

#[test]
fn the_errors_of_the_assembler_and_the_validator_point_at_the_assembly() {
    let project = Project::new();
    project.write("kernels/k.spvasm", valid_assembly().replace("OpReturn", "OpReturnValue %label"));
    assert_has(project.fails(), &["kernels/k.spvasm:11", "spirv-val"]);
    project.edit("kernels/k.spvasm", "OpLabel", "OpLable");
    assert_has(project.fails(), &["kernels/k.spvasm:10", "OpLable"]);
}

#[test]
fn assembly_needs_no_compiler_and_glsl_says_how_to_get_one() {
    let project = Project::new();
    let tools = ["spirv-val", "spirv-as"].map(|name| {
        project.script(&format!("bin/{name}"), &format!("exec {} \"$@\"", tool(name).display()))
    });
    let mut build = project.write("kernels/k.spvasm", valid_assembly()).build();
    build.env("PATH", tools[0].parent().unwrap()).env("VULKAN_SDK", "");
    assert_eq!(kernel(&build.try_run().unwrap(), "start").workgroup_size, Some([2, 1, 1]));
    project.write("kernels/other.comp", SHADER);
    assert_has(build.try_run().unwrap_err(), &["compiler-not-found", "install glslc"]);
}

#[test]
fn the_validator_is_told_of_the_devices_features() {
    const SCALAR: &str = "#version 450\n#extension GL_EXT_scalar_block_layout : require\n\
                          layout(scalar, binding = 0) buffer B { vec3 v[]; };\nvoid main() { v[1] = v[0]; }\n";
    let project = Project::new();
    assert_has(project.write("kernels/k.comp", SCALAR).fails(), &["spirv-val refuses it"]);
    project
        .policy("[vulkan]\noptimize = true\nvalidator_flags = ['--scalar-block-layout']\n")
        .passes();
}

#[test]
fn prebuilt_spirv_in_either_byte_order_is_embedded_and_read_with_no_tools() {
    let project = Project::shader("glslc", "targets = ['vulkan1.2']");
    let bytes = project.image(&project.passes(), Format::Spirv);
    let swapped: Vec<_> = bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    let build = |bytes: &[u8]| {
        project.write("k.spv", bytes).builder().file("k.spv").env("PATH", "").try_run()
    };
    for written in [&bytes, &swapped] {
        let report = build(written).unwrap();
        assert_eq!(report.modules[0].images[0].target, Target::Vulkan(2));
        assert_eq!(kernel(&report, "main").shared_bytes, Some(128));
        assert_eq!(project.image(&report, Format::Spirv), bytes);
    }
    assert_eq!(build(&bytes[..30]).unwrap_err().code(), ErrorCode::BadSource);
}

#[test]
fn variants_make_a_module_of_each_entry_point_of_an_hlsl_file() {
    let project = Project::new();
    project
        .write(
            "kernels/k.hlsl",
            "[numthreads(2, 1, 1)] void blur() {}\n[numthreads(4, 1, 1)] void sharpen() {}\n",
        )
        .policy(
            "[[source]]\nfiles = ['kernels']\nvariants = [\n\
             { name = 'blur', defines = { blur = 'main' } },\n\
             { name = 'sharpen', defines = { sharpen = 'main' } }]\n",
        );
    let report = project.passes();
    let sizes: Vec<_> = report.kernels().map(|(.., it)| it.workgroup_size.unwrap()[0]).collect();
    assert_eq!(sizes, [2, 4]);
}
