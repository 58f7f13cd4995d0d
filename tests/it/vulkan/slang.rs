//! Slang, through slangc.

use std::path::Path;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Report, Rule};

use crate::bindings::check;
use crate::shaders::{consumer, run};
use crate::support::{Project, REPOSITORY, SHADERS, assert_has, flagged, kernel, output_of, tool};

const MAIN: &str = "kernels/particles.slang";
const LIBRARY: &str = "kernels/math/scale-by.slang";

impl Project {
    /// Two kernels in one file, and the module that they import.
    fn slang() -> Self {
        let project = Self::new();
        for file in [MAIN, LIBRARY] {
            let fixture = Path::new(REPOSITORY).join("fixtures/slang").join(file);
            project.write(file, std::fs::read(fixture).unwrap());
        }
        project
    }
}

fn kernels(report: &Report) -> Vec<String> {
    report.kernels().map(|(module, _, it)| format!("{} {}", module.name, it.name)).collect()
}

#[test]
fn a_file_is_a_module_of_all_its_entry_points_and_one_with_none_is_only_imported() {
    let project = Project::slang();
    project.policy("[vulkan]\ntargets = ['vulkan1.1', 'vulkan1.2', 'vulkan1.3']\noptimize = true");
    let report = project.dumping().try_run().unwrap();
    assert_eq!((report.modules.len(), &*report.compilers[0].name), (1, "slangc"));
    assert_eq!((&report.findings[..], &report.notices[..]), (&[][..], &[][..]));
    let images = &report.modules[0].images;
    let versions = images.iter().map(|it| it.spirv.as_ref().unwrap().version.minor);
    assert_eq!(versions.collect::<Vec<_>>(), [3, 5, 6]);
    let found = images[0].kernels.iter().map(|it| {
        format!("{} {} {}", it.name, it.workgroup_size.unwrap()[0], it.location.as_ref().unwrap())
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        [format!("shift 4 {MAIN}:18"), format!("weigh 8 {MAIN}:11")]
    );
    assert_eq!(project.dumped("module.slang").len(), 3);
    assert_eq!(project.dumped("functions/weigh.spvasm").len(), 3);

    let report = project.policy("[vulkan]\nentry_point = 'shift'").passes();
    assert_eq!(kernels(&report), ["particles shift"]);
    let alone = project.builder().file(LIBRARY).try_run().unwrap();
    assert_has(alone.notices.concat(), &[LIBRARY, "has no entry point"]);
}

#[test]
fn variants_and_included_entry_points_build_beside_glsl() {
    let project = Project::new();
    project
        .write("kernels/k.slang", "\u{feff}#include \"body.h\"\r\n")
        .write("more headers/body.h", "[shader(\"compute\")] [numthreads(N, 1, 1)] void run() {}")
        .write("kernels/parts.slang", "module parts;\n__include part;\n// [shader(\"compute\")]")
        .write("kernels/part.slang", "implementing parts;")
        .write("kernels/g.comp", "#version 450\nvoid main() {}")
        .policy(
            "[vulkan]\ninclude = ['more headers']\n\
             [[source]]\nfiles = ['kernels/*.slang']\nvariants = { N = [2, 4] }",
        );
    let sizes = |report: Report| -> Vec<_> {
        report.kernels().map(|(.., it)| it.workgroup_size.unwrap()[0]).collect()
    };
    assert_eq!(sizes(project.passes()), [1, 2, 4]);
    assert_eq!(sizes(project.edit("more headers/body.h", "(N,", "(N * 3,").passes()), [1, 6, 12]);
}

#[test]
fn whatever_an_import_comes_to_mean_is_compiled_and_nothing_else_is() {
    let project = Project::slang();
    let other = "\u{feff}[numthreads(1, 1, 1)] void other() {}".encode_utf16();
    project.write("kernels/other.SLANG", other.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let builds = |compiled: u32, constant: &str| {
        let report = project.passes();
        assert_eq!(report.jobs.compiled, compiled, "{constant}");
        let module = project.all_images(&report).pop().unwrap();
        project.write("k.spv", module);
        let listing = output_of(Command::new(tool("spirv-dis")).arg(project.root.join("k.spv")));
        assert_has(listing, &[&format!("%float_{constant} ")]);
    };
    builds(2, "2");
    builds(0, "2");
    project.edit(LIBRARY, "2.0", "77.0");
    builds(1, "77");
    // slangc tries the name as it is written first, and before that a precompiled module.
    project.write("kernels/math/scale_by.slang", project.read(LIBRARY).replace("77.0", "78.0"));
    builds(1, "78");
    for constant in ["79", "80"] {
        project.write("scale_by.slang", project.read(LIBRARY).replace("77", constant));
        let precompile = ["scale_by.slang", "-o", "kernels/math/scale_by.slang-module"];
        output_of(Command::new(tool("slangc")).current_dir(&project.root).args(precompile));
        builds(1, constant);
    }
}

#[test]
fn errors_warnings_and_findings_point_at_their_line_in_an_imported_module() {
    let project = Project::slang();
    project.policy("[lints]\ndouble-precision = 'warn'\ndivergent-barrier = 'warn'");
    project.edit(MAIN, "        particles[id].mass = scaled(params.weights[id % 3], params.gain);",
        "    { particles[id].mass = scaled(params.weights[id % 3], params.gain); GroupMemoryBarrierWithGroupSync(); }");
    let report = project
        .edit(
            LIBRARY,
            "return value * gain * 2.0;",
            "int whole = gain;\n    return float(double(value) * 0.1l) + whole;",
        )
        .passes();
    let [warning] = &report.modules[0].warnings[..] else {
        panic!("{:?}", report.modules[0].warnings)
    };
    assert_eq!(warning.location.as_ref().unwrap().to_string(), format!("{LIBRARY}:4"));
    assert_has(&warning.message, &["from 'float' to 'int'"]);
    assert_eq!(kernel(&report, "weigh").double_sites[0].to_string(), format!("{LIBRARY}:5"));
    assert_eq!(flagged(&report, Rule::DivergentBarrier), ["weigh"]);
    let barrier = report.findings.iter().find(|it| it.rule == Rule::DivergentBarrier).unwrap();
    assert_eq!(barrier.location().unwrap().to_string(), format!("{MAIN}:13"));

    let error = project.edit(LIBRARY, "+ whole", "+ missing").fails();
    assert_eq!(error.code(), ErrorCode::CompileFailed);
    assert_has(error, &[&format!("▸ {LIBRARY}:5"), "undefined identifier"]);
    project.write(MAIN, "float4 main() : SV_Target { return 1; }");
    assert_has(project.fails(), &["mark each entry point"]);
}

#[test]
fn slangc_is_needed_only_for_slang_and_its_variable_names_it() {
    let project = Project::slang();
    let validator = tool("spirv-val");
    let only_validator =
        project.script("bin/spirv-val", &format!("exec {} \"$@\"", validator.display()));
    let mut build = project.build();
    build.env("PATH", only_validator.parent().unwrap()).env("VULKAN_SDK", "");
    assert_has(build.try_run().unwrap_err(), &["compiler-not-found", "install slangc", "SLANGC"]);
    let report = build.env("SLANGC", tool("slangc")).try_run().unwrap();
    assert_eq!(report.modules[0].images[0].format, Format::Spirv);

    let mut build = project.write("k.comp", "#version 450\nvoid main() {}").builder();
    build.file("k.comp").env("SLANGC", "/no/slangc").try_run().unwrap();
}

#[test]
fn bindings_have_the_names_of_the_source_and_what_is_not_used() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/slang"), ".").write(
        "kernels/linked.slang",
        "struct Node { float value; uint id; }\nstruct Push { Node* first; }
        [vk::push_constant] ConstantBuffer<Push> push;
        [numthreads(1, 1, 1)] void follow() { push.first.value = 1; }",
    );
    assert_eq!(project.passes().notices, [""; 0]);
    check(
        &project,
        "use core::mem::{offset_of, size_of};
        use kernels::vulkan::{draw, linked, particles};
        const _: () = assert!(offset_of!(particles::Params, turn) == 64);
        const _: fn(particles::buffers::Particles) -> draw::Particle = |it| it;
        const _: () = assert!(draw::layout::PLACE.vertex_buffers[0].stride == 32);
        const _: () = assert!(draw::layout::PLACE.vertex_buffers[0].attributes[1].offset == 16);
        const _: fn(draw::Unused) -> [f32; 4] = |it| it.spare;
        const _: fn(draw::Material) -> [f32; 4] = |it| it.tint;
        const _: () = assert!(draw::layout::SET_1.descriptors.len() == 3);
        const _: fn(linked::Push) -> u64 = |it| it.first;
        const _: () = assert!(size_of::<linked::Node>() == 8);",
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn slang_and_packed_hlsl_give_right_results_on_lavapipe_through_ash() {
    let project = consumer();
    let fixtures = Path::new(REPOSITORY).join("fixtures");
    project
        .copy(&fixtures.join("slang"), ".")
        .copy(&fixtures.join("faults/hlsl-cbuffer-tail/kernels"), "kernels")
        .write("kernelsmith.toml", "bindings = true\nwgpu = true");
    assert_has(
        run(&project).stdout,
        &[
            "masses [10.0, 20.0, 30.0, 10.0, 20.0, 30.0, 10.0, 20.0, 30.0, 0.0, 0.0, 0.0]",
            "places [3.5, 0.0]",
            "blurred [10.0, 20.0, 30.0, 10.0]",
        ],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_kernel_that_spills_with_radv_fails_cargo_build_and_its_twin_passes() {
    let project = Project::new();
    let policy = "lints.register-spill = 'deny'\n[vulkan]\nmeasure = ['navi21']\n";
    project.fixture("vulkan/spill.slang").write("kernelsmith.toml", policy);
    project.consumer("").manifest(SHADERS, "");
    let refused = project.cargo("build").failed().text;
    assert_has(refused, &["`hoard` spills", "on navi21", "kernels/spill.slang:6"]);
    project.edit("kernels/spill.slang", "N = 320", "N = 80");
    assert!(!project.cargo("build").succeeded().text.contains("cannot be checked"));
}
