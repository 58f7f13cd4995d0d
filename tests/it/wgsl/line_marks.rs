//! Messages about preprocessed text point at the files that the author edits.

use kernelsmith::setup::SourceText;
use kernelsmith::{Build, Error, MappedText, TransformError};

use crate::support::{Project, assert_has, kernel};

const SHARED: &str = "// Shared.\n#ifdef NEVER\nnonsense\n#endif\nfn half(x: f32) -> f32 {\n    return x * f32(0.5lf * f64(x));\n}\n";
const USER: &str = "enable wgpu_f64;\n#import\n@group(0) @binding(0) var<storage, read_write> out: f32;\n\
                    @compute @workgroup_size(1)\nfn main() { out = half(out); }\n";

/// A preprocessor that knows nothing of marks. `#import` is the shared file, and `#ifdef` is false.
fn preprocess(text: &str, shared: &str) -> String {
    let mut is_off = false;
    let expand = |line: &str| match line.trim() {
        "#import" => preprocess(shared, ""),
        directive if directive.starts_with('#') => {
            is_off = directive != "#endif";
            String::new()
        }
        _ if is_off => String::new(),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(expand).collect()
}

/// Two shaders of two variants for two targets, which all import one file.
fn project() -> (Project, Build) {
    let project = Project::new();
    project
        .write("kernels/a.wgsl", USER)
        .write("kernels/b.wgsl", USER)
        .write("shared.wgsl", SHARED)
        .policy(
            "[wgsl]\ntargets = ['vulkan1.1', 'vulkan1.3']\n[lints]\ndouble-precision = 'warn'\n\
         [[source]]\nfiles = ['kernels']\nvariants = { N = [1, 2] }",
        );
    let mut build = project.build();
    build.transform("*.wgsl", |source| {
        Ok(preprocess(&source.marked_text(), &source.read_marked("shared.wgsl")?))
    });
    (project, build)
}

#[track_caller]
fn only_location(error: &Error) -> String {
    let [only] = &error.report().unwrap().errors[..] else { panic!("{error}") };
    assert!(!error.to_string().contains("sources/"), "{error}");
    only.location.as_ref().unwrap().to_string()
}

#[test]
fn findings_follow_the_marks_even_when_the_text_is_cached() {
    let (project, build) = project();
    let report = build.try_run().unwrap();
    assert_eq!(report.findings[0].location().unwrap().to_string(), "shared.wgsl:6");
    assert_eq!(kernel(&report, "main").location.as_ref().unwrap().to_string(), "kernels/a.wgsl:5");
    let text =
        String::from_utf8(project.image(&report, kernelsmith::report::Format::Wgsl)).unwrap();
    assert_eq!(text, preprocess(USER, SHARED));

    project.edit("shared.wgsl", "nonsense", "more\nnonsense");
    let report = build.try_run().unwrap();
    assert_eq!((report.jobs.compiled, report.findings[0].line), (0, Some(7)));
}

#[test]
fn a_typo_in_a_shared_file_is_reported_once_at_its_own_line() {
    let (project, mut build) = project();
    project.edit("shared.wgsl", "return x", "return y");
    // A later hook keeps the marks of an earlier one.
    build.transform("*.wgsl", |source| {
        Ok(format!("// Made by a script.\n{}", source.marked_text()))
    });
    let error = build.try_run().unwrap_err();
    assert_eq!(only_location(&error), "shared.wgsl:6");
    assert_has(error, &["shared.wgsl:6:12", "return y * f32"]);
}

#[test]
fn a_map_works_for_glsl_and_for_cuda_too() {
    let prepend = |source: SourceText<'_>| {
        let (first, rest) = source.text().split_once('\n').unwrap();
        let mut text = MappedText::new();
        text.push(first, source.path(), 1).push_generated("\n\n");
        text.push(&source.read("shared.inc")?, "shared.inc", 1).push(rest, source.path(), 2);
        Ok(text.into())
    };
    for (file, text) in [
        ("k.comp", "#version 450\n\nvoid main() {}\n"),
        ("k.cu", "\n\n__global__ void main_() {}\n"),
    ] {
        let project = Project::new();
        project
            .write(&format!("kernels/{file}"), text)
            .policy("")
            .write("shared.inc", "\nconst int ONE = 1;\n");
        let mut build = project.build();
        let report = build.transform(file, prepend).try_run().unwrap();
        let location = report.kernels().next().unwrap().2.location.clone().unwrap();
        assert_eq!(location.to_string(), format!("kernels/{file}:3"));

        project.edit("shared.inc", "= 1", "= typo");
        let error = build.try_run().unwrap_err();
        let failure = &error.report().unwrap().errors[0];
        // nvcc's errors are only quoted, and have no location of their own.
        let location = failure.location.as_ref().map(ToString::to_string);
        assert_eq!(location.as_deref(), (file == "k.comp").then_some("shared.inc:2"), "{error}");
        let printed = failure
            .rendered
            .lines()
            .find(|line| line.starts_with("  │ ") && line.contains("error"));
        assert!(printed.unwrap().starts_with("  │ shared.inc"), "{error}");
    }
}

#[test]
fn line_directives_work_in_wgsl_from_memory_and_a_hook_can_fail_at_a_line() {
    let project = Project::new();
    project.write("template.txt", "one\ntwo\n");
    let text = "@compute @workgroup_size(1) fn main() {\n#line 2 \"template.txt\"\ntwo();\n}";
    let error = project.builder().in_memory("k.wgsl", text).try_run().unwrap_err();
    assert_eq!(only_location(&error), "template.txt:2");

    let (_project, mut build) = self::project();
    build
        .transform("*.wgsl", |_| Err(TransformError::at("shared.wgsl", 2, "unknown macro").into()));
    let error = build.try_run().unwrap_err();
    assert_eq!(only_location(&error), "shared.wgsl:2");
    assert_has(error, &["#ifdef NEVER", "unknown macro"]);
}
