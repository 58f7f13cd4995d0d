//! The WGSL backend.

mod corpus;
mod defaults;
mod imports;
mod line_marks;
mod linking;
mod reflection;
mod translation;

use std::path::Path;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format, Image};
use kernelsmith::{Report, Rule};

use crate::support::{Project, assert_has, flagged, kernel, output_of, tool};

const THREE: &str = "\
@group(1) @binding(4) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> factor: f32;
@group(0) @binding(3) var image: texture_2d<f32>;
@group(2) @binding(0) var nearest: sampler;
var<immediate> offset: u32;
struct Pair { a: f32, b: f32 } var<workgroup> tile: array<Pair, 32>;

fn twice(x: f32) -> f32 { return 2 * x; }

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) at: u32) {
    tile[at].a = twice(factor);
    workgroupBarrier();
    out[at] = tile[0].a;
}
@compute @workgroup_size(1) fn clear() { out[offset] = 0; }
@fragment fn shade() -> @location(0) vec4f { return textureSample(image, nearest, vec2f()); }
";

impl Project {
    /// A project with `kernels/k.wgsl`, and `rest` after `[wgsl]`.
    fn wgsl(source: &str, rest: &str) -> Self {
        let project = Self::new();
        project.write("kernels/k.wgsl", source).policy(&format!("[wgsl]\n{rest}\n"));
        project
    }
}

fn image(report: &Report, format: Format) -> &Image {
    report.modules[0].images.iter().find(|image| image.format == format).unwrap()
}

/// Runs spirv-val on every SPIR-V image, with no device feature allowed, and counts them.
#[track_caller]
fn validate_all(out_dir: &Path, report: &Report) -> usize {
    let images = report.modules.iter().flat_map(|module| &module.images);
    let validate = |image: &Image| {
        let mut validator = Command::new(tool("spirv-val"));
        let environment = match (image.target.to_string(), &image.spirv) {
            (target, Some(spirv)) if target == "vulkan1.1" && spirv.version.minor == 4 => {
                target + "spv1.4"
            }
            (target, _) => target,
        };
        validator.args(["--target-env", &environment]);
        output_of(validator.arg(out_dir.join(&image.file)))
    };
    images.filter(|image| image.format == Format::Spirv).map(validate).count()
}

fn symbols(image: &Image) -> Vec<&str> {
    image.kernels.iter().map(|kernel| &*kernel.symbol).collect()
}

#[test]
fn with_nothing_installed_wgsl_is_embedded_unchanged_and_as_valid_spirv() {
    let project = Project::wgsl(
        &format!("\u{feff}{THREE}"),
        "targets = ['vulkan1.0', 'vulkan1.1', 'vulkan1.3']",
    );
    let build = || project.build().env("PATH", "").try_run().unwrap();
    let report = build();
    assert_eq!(project.image(&report, Format::Wgsl), THREE.as_bytes());
    assert_eq!(report.modules[0].images.len(), 4);
    assert_eq!(report.modules[0].measured_images().count(), 3);
    assert_eq!(validate_all(&project.out_dir(), &report), 3);
    let main = kernel(&report, "main");
    assert_eq!((main.workgroup_size, main.shared_bytes), (Some([64, 1, 1]), Some(256)));
    assert_eq!(main.location.as_ref().unwrap().to_string(), "kernels/k.wgsl:11");
    assert_eq!(build().jobs.compiled, 0);
}

#[test]
fn msl_has_the_slots_and_the_names_that_are_reported() {
    let project = Project::wgsl(THREE, "targets = ['msl', 'vulkan1.1']");
    let report = project.passes();
    let text = String::from_utf8(project.image(&report, Format::Msl)).unwrap();
    let msl = image(&report, Format::Msl);
    assert_eq!(symbols(msl), ["clear", "main_", "shade"]);
    assert_eq!(symbols(image(&report, Format::Spirv)), ["clear", "main", "shade"]);
    assert_eq!(symbols(image(&report, Format::Wgsl)), ["clear", "main", "shade"]);

    let shaders: Vec<_> =
        msl.kernels.iter().map(|kernel| kernel.shader.as_ref().unwrap()).collect();
    let slots = |at: usize| -> Vec<_> {
        shaders[at]
            .bindings
            .iter()
            .map(|it| (it.name.as_deref().unwrap(), it.metal_slot.unwrap()))
            .collect()
    };
    assert_eq!(slots(1), [("factor", 0), ("out", 1)]);
    assert_eq!(slots(2), [("image", 0), ("nearest", 0)]);
    assert_eq!(shaders[0].push_constants.as_ref().unwrap().metal_slot, Some(2));
    let sizes = shaders[1].metal_sizes.as_ref().unwrap();
    assert_eq!((sizes.slot, &sizes.of[..], &shaders[2].metal_sizes), (3, &[(1, 4)][..], &None));
    assert_has(
        &text,
        &[
            "void main_(",
            "factor [[buffer(0)]]",
            "out [[buffer(1)]]",
            "offset [[buffer(2)]]",
            "_buffer_sizes [[buffer(3)]]",
            "image [[texture(0)]]",
            "nearest [[sampler(0)]]",
        ],
    );
    assert!(!text.contains("fake"));
}

#[test]
fn msl_gives_the_length_of_each_threadgroup_argument() {
    const SOURCE: &str = "override N = 25u;
        var<workgroup> unused: vec4f; var<workgroup> tile: array<f32, N>; var<workgroup> flag: u32;
        @compute @workgroup_size(1) fn both() { flag = 1; tile[0] = 1; }
        @compute @workgroup_size(1) fn one() { flag = 1; }";
    let project = Project::wgsl(SOURCE, "targets = ['msl']");
    let report = project.passes();
    let lengths = |name| &kernel(&report, name).shader.as_ref().unwrap().metal_threadgroup_bytes;
    assert_eq!((&lengths("both")[..], &lengths("one")[..]), (&[112, 16][..], &[16][..]));

    let text = String::from_utf8(project.image(&report, Format::Msl)).unwrap();
    let arguments = text.lines().filter(|line| line.starts_with(", threadgroup "));
    let names: Vec<_> = arguments.filter_map(|line| line.rsplit(' ').next()).collect();
    assert_eq!(names, ["tile", "flag", "flag"], "{text}");
    let generated = std::fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    assert_has(generated, &["metal_threadgroup_bytes: &[112, 16]"]);
}

#[test]
fn three_kernels_leave_three_files_per_stage() {
    let project = Project::wgsl(THREE, "targets = ['vulkan1.1', 'msl']");
    project.dumping().try_run().unwrap();
    assert_eq!(project.dumped_functions("ir"), [["clear", "main", "shade", "twice"]; 2].concat());
    assert_eq!(project.dumped_functions("spvasm"), ["clear", "main", "shade", "twice"]);
    assert_eq!(project.dumped_functions("metal"), ["clear", "main_", "shade", "twice"]);
    assert_has(project.dumped_text("functions/main_.metal"), &["kernel", "barrier", "return;\n}"]);
}

#[test]
fn an_error_underlines_nagas_span() {
    let error = Project::wgsl(&THREE.replace("twice(factor)", "thrice(factor)"), "").fails();
    assert_eq!(error.code(), ErrorCode::CompileFailed);
    assert_has(error, &["`thrice`", "kernels/k.wgsl:12:18", " ━━━━━━\n"]);
}

#[test]
fn a_module_that_parses_and_is_invalid_is_refused_and_dumped() {
    let project = Project::wgsl(&THREE.replace("out[offset] = 0", "factor = 0"), "");
    let error = project.dumping().try_run().unwrap_err();
    assert_has(error, &["kernels/k.wgsl:16", project.dumped("module.ir")[0].to_str().unwrap()]);
}

#[test]
fn overrides_take_their_defaults_or_defines_and_the_source_needs_neither() {
    const SOURCE: &str = "@id(3) override SIZE: u32;\noverride DEPTH = 2u;\n\
                          @compute @workgroup_size(SIZE, DEPTH) fn main() {}\n";
    assert_has(Project::wgsl(SOURCE, "targets = ['vulkan1.1']").fails(), &["give it a default"]);
    assert_has(
        Project::wgsl(SOURCE, "defines = { SIZE = 'wide' }").fails(),
        &["`SIZE` cannot be `wide`"],
    );
    for (value, why) in [("'4u'", "`SIZE` cannot be `4u`"), ("-1", "doesn't fit")] {
        let settings = format!("targets = ['source']\ndefines = {{ SIZE = {value} }}");
        assert_has(Project::wgsl(SOURCE, &settings).fails(), &[why]);
    }
    let report = Project::wgsl(SOURCE, "targets = ['source']").passes();
    assert_eq!(kernel(&report, "main").workgroup_size, None);

    let report =
        Project::wgsl(SOURCE, "[[source]]\nfiles = ['kernels']\nvariants = { SIZE = [16, 32] }")
            .passes();
    let sizes: Vec<_> =
        report.kernels().map(|(.., kernel)| kernel.workgroup_size.unwrap()).collect();
    assert_eq!(sizes, [[16, 2, 1], [32, 2, 1]]);
}

#[test]
fn doubles_are_found_by_line_and_refused_for_metal() {
    let source = format!("enable wgpu_f64; {}", THREE.replace("2 * x", "f32(0.1lf * f64(x))"));
    let report = Project::wgsl(&source, "[lints]\ndouble-precision = 'warn'").passes();
    assert_eq!(flagged(&report, Rule::DoublePrecision), ["main"]);
    assert_eq!(report.findings[0].line, Some(8));
    assert_has(Project::wgsl(&source, "targets = ['msl']").fails(), &["Metal lacks this feature"]);
}

#[test]
fn a_hook_sees_each_variants_defines_and_errors_show_its_output() {
    let project = Project::wgsl(
        "@compute @workgroup_size({{N}}) fn main() {}\n",
        "[[source]]\nfiles = ['kernels']\nvariants = { N = [4, 'four'] }",
    );
    let mut build = project.build();
    build.transform("*.wgsl", |source| Ok(source.text().replace("{{N}}", &source.defines()["N"])));
    let error = build.try_run().unwrap_err();
    assert_eq!(kernel(error.report().unwrap(), "main").workgroup_size, Some([4, 1, 1]));
    assert_has(
        error,
        &["kernels/k.wgsl (as k/four)", "@workgroup_size(four)", "the generated source is"],
    );
}

#[test]
fn deep_and_broken_sources_end_in_a_result_and_not_in_a_crash() {
    let chain = format!("fn f(x: f32) -> f32 {{ return x{}; }}", " + x".repeat(2000));
    Project::wgsl(&chain, "targets = ['vulkan1.1', 'msl']").passes();
    let nested = format!("const x = {}1{};", "(".repeat(100_000), ")".repeat(100_000));
    assert_eq!(Project::wgsl(&nested, "").fails().code(), ErrorCode::CompileFailed);
    let project = Project::wgsl("", "");
    assert_eq!(project.write("kernels/k.wgsl", b"// caf\xe9").fails().code(), ErrorCode::BadSource);
}

#[test]
fn more_buffers_than_metal_can_bind_are_refused() {
    let buffer = |n| format!("@group(0) @binding({n}) var<uniform> b{n}: f32;\n");
    let source: String = (0..32).map(buffer).collect();
    assert_has(Project::wgsl(&source, "targets = ['msl']").fails(), &["more than the 31 buffers"]);
}
