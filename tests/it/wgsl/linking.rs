//! What a linked WESL shader has, and what is said of the forms that cannot be linked.

use kernelsmith::Report;
use kernelsmith::report::Module;

use super::{symbols, validate_all};
use crate::support::{Project, assert_has, kernel};

fn module<'r>(report: &'r Report, name: &str) -> &'r Module {
    report.modules.iter().find(|module| module.name == name).unwrap()
}

fn resources<'r>(report: &'r Report, name: &str) -> Vec<&'r str> {
    module(report, name).interface.as_ref().unwrap().resources.keys().map(String::as_str).collect()
}

#[test]
fn a_condition_guards_a_block_of_declarations() {
    let project = Project::fault("wesl-if-block");
    let bindings = || project.passes().modules[0].images[0].spirv.as_ref().unwrap().bindings.len();
    assert_eq!(bindings(), 2);
    project.edit("kernelsmith.toml", "true", "false");
    assert_eq!(bindings(), 0);
}

#[test]
fn blocks_and_single_items_make_one_chain_and_a_block_is_no_scope() {
    const SOURCE: &str = "\
@if(A && B) const X = 1;
@elif(A /* é */) {
    @if(!B) { const X = 2; } @else { const X = 9; }
}
@elif(B) const X = 3;
@else const X = 4;
@compute @workgroup_size(X) fn main() {
    @if(A || B) { let y = 1; } @else { let y = 2; }
    _ = y;
}
";
    let project = Project::new();
    project.write("kernels/k.wesl", SOURCE.replace('\n', "\r\n"));
    for (a, b, width) in [(1, 1, 1), (1, 0, 2), (0, 1, 3), (0, 0, 4)] {
        let report = project.policy(&format!("[wgsl]\ndefines = {{ A = {a}, B = {b} }}")).passes();
        let main = kernel(&report, "main");
        assert_eq!(main.workgroup_size, Some([width, 1, 1]));
        assert_eq!(main.location.as_ref().unwrap().to_string(), "kernels/k.wesl:7");
    }
    project.edit("kernels/k.wesl", "} @else { let", "} _ = 0; @else { let");
    assert_has(project.fails(), &["kernels/k.wesl:8", "must be preceded by a @if"]);
}

#[test]
fn a_library_is_checked_only_as_a_part_of_its_users() {
    let project = Project::fault("wesl-library-conditional");
    project.write("kernels/unused.wesl", "fn half() -> f16 { return 1; }");
    assert_eq!(validate_all(&project.out_dir(), &project.passes()), 2);
    project.edit("kernels/fog.wesl", "return density", "return density.x");
    let error = project.fails();
    assert_eq!(error.report().unwrap().errors.len(), 1, "{error}");
    assert_has(error, &["kernels/fog.wesl:2", "while compiling kernels/main.wesl"]);

    let project = Project::fault("wesl-library-conditional");
    assert_has(project.edit("kernels/main.wesl", "@fragment", "@fragmnet").fails(), &["fragmnet"]);
}

#[test]
fn an_imported_entry_point_is_in_the_module() {
    let project = Project::fault("wesl-imported-entry");
    project.write("kernels/only.wesl", "import package::lib::fill::clear;");
    let report = project.passes();
    assert_eq!(symbols(&module(&report, "reuse").images[0]), ["clear", "mark"]);
    let only = &module(&report, "only").images[0];
    assert_eq!(symbols(only), ["clear"]);
    assert_eq!(only.kernels[0].workgroup_size, Some([32, 1, 1]));
    assert_eq!(validate_all(&project.out_dir(), &report), 3);
}

#[test]
fn shaders_that_use_parts_of_an_imported_group_have_all_of_it() {
    let project = Project::fault("wesl-shared-group");
    let report = project.write("kernelsmith.toml", "bindings = true").passes();
    let interface = |name| module(&report, name).interface.as_ref().unwrap();
    assert_eq!(resources(&report, "one"), ["a", "b", "time"]);
    assert_eq!(interface("one").resources, interface("two").resources);
    assert_eq!(interface("one").blocks, interface("two").blocks);
}

#[test]
fn the_rest_of_a_group_follows_its_number_the_conditions_and_the_free_slots() {
    const FRAME: &str = "const FIRST = 1; struct Light { power: f32 }
        @group(constants::GROUP) @binding(0) var<uniform> time: f32;
        @group(2u) @binding(FIRST) var<uniform> light: Light;
        @if(FOG) { @group(2) @binding(FIRST + 1) var<uniform> fog: f32; }
        @else @group(2) @binding(2) var<uniform> clear: f32;
        @group(1) @binding(0) var<uniform> other: f32;
        @group(constants::UNDEFINED) @binding(0) var<uniform> unknown: f32;
        fn now() -> f32 { return time; }";
    const MAIN: &str = "@compute @workgroup_size(1) fn main()";
    let project = Project::new();
    project
        .write("kernels/frame.wesl", FRAME)
        .write("kernels/uses.wesl", format!("{MAIN} {{ _ = package::frame::now(); }}"))
        .write("kernels/imports.wesl", format!("import package::frame::light as l; {MAIN} {{}}"))
        .write(
            "kernels/collides.wesl",
            format!(
                "import package::frame::light; @group(2) @binding(1) var own: sampler;
                {MAIN} {{ _ = package::frame::time; }}"
            ),
        )
        .write("kernelsmith.toml", "bindings = true\nwgsl.defines = { GROUP = 2 }");
    let report = project.passes();
    assert_eq!(resources(&report, "uses"), ["clear", "light", "time"]);
    assert_eq!(resources(&report, "imports"), ["clear", "light", "time"]);
    assert_eq!(resources(&report, "collides"), ["clear", "own", "time"]);
}

#[test]
fn a_package_that_is_reached_by_two_ways_is_linked_once() {
    let project = Project::new();
    project
        .write("packages/base/view.wesl", "struct View { a: array<f32, constants::N> }")
        .write("packages/post/tone.wesl", "fn tone(view: base::view::View) {}")
        .write(
            "kernels/k.wesl",
            "@compute @workgroup_size(1) fn main() { post::tone::tone(base::view::View()); }",
        )
        .policy("[wgsl]\ninclude = ['packages']\ndefines = { N = 2 }");
    assert_eq!(validate_all(&project.out_dir(), &project.passes()), 1);

    project
        .write("packages/base/view.wesl", "alias View = post::tone::View;")
        .write("packages/post/tone.wesl", "alias View = base::view::View; fn tone(view: View) {}");
    assert_has(project.fails(), &["in a cycle"]);
}

#[test]
fn naga_oils_directives_and_later_wesl_are_named() {
    const MAIN: &str = "@compute @workgroup_size(1) fn main() {}";
    for (first, expected) in [
        (
            "#import bevy_pbr::utils::PI",
            ["`#import` is a directive of naga_oil", "`transform` hook"],
        ),
        ("public const A = 1;", ["`public` before a declaration is of wesl 0.6", "wesl 0.4.0"]),
    ] {
        let error = Project::wgsl(&format!("\n{first}\n{MAIN}"), "").fails();
        assert_has(&error, &expected);
        assert_has(&error, &["kernels/k.wgsl:2"]);
    }
}

#[test]
fn the_command_line_checks_wesl_files() {
    let project = Project::fault("wesl-imported-entry");
    for path in ["kernels/reuse.wesl", "kernels"] {
        assert_has(project.cli(&format!("check {path}"), 0).stdout, &["mark", "clear"]);
    }
}
