//! WESL's imports and conditionals.

use kernelsmith::Report;
use kernelsmith::report::Format;

use super::validate_all;
use crate::support::{Project, assert_has, jobs, kernel};

const MAIN: &str = "\
import package::util::math::{twice, Pair};
import super::tile::{scratch};
import constants::{SIZE, T};

@group(0) @binding(0) var<storage, read_write> out: array<T>;
var<immediate> pair: Pair;

@compute @workgroup_size(SIZE)
fn main() {
    @if(SHARED) { scratch[0] = 1; }
    let twice = package::util::math::twice(pair.a);
    out[0] = T(twice);
}
";
const MATH: &str = "\
enable wgpu_f64;
struct Pair { a: f32, b: f32 }
const_assert 1 < 2;

fn twice(x: f32) -> f32 {
    @if(NEVER) {
        return 0;
    }
    let sum = x +
        x;
    return f32(f64(sum) * 0.1lf);
}
";

fn project() -> Project {
    let project = Project::new();
    project
        .write("kernels/passes/k.wesl", MAIN)
        .write("kernels/util/math.wesl", MATH)
        .write("kernels/passes/tile.wgsl", "var<workgroup> scratch: array<u32, constants::SIZE>;\n")
        .policy(
            "[lints]\ndouble-precision = 'warn'\n[[source]]\nfiles = ['kernels/passes/k.wesl']\n\
             defines = { T = 'f32', SIZE = 8, OTHER = 'no WGSL' }\nvariants = { SHARED = [false, true] }",
        );
    project
}

fn text(project: &Project, report: &Report) -> String {
    String::from_utf8(project.image(report, Format::Wgsl)).unwrap()
}

#[test]
fn variants_link_their_imports_and_libraries_get_no_spirv() {
    let project = project();
    let report = project.passes();
    assert_eq!(validate_all(&project.out_dir(), &report), 2);
    let figures: Vec<_> = report
        .kernels()
        .map(|(.., it)| (it.workgroup_size.unwrap()[0], it.shared_bytes.unwrap()))
        .collect();
    assert_eq!(figures, [(8, 0), (8, 32)]);
    assert_eq!(
        kernel(&report, "main").location.as_ref().unwrap().to_string(),
        "kernels/passes/k.wesl:9"
    );
    assert_eq!(report.findings[0].location().unwrap().to_string(), "kernels/util/math.wesl:11");
    // An import keeps its name unless something else has it.
    assert_has(
        text(&project, &report),
        &["struct Pair", "fn package_util_math_twice", "let twice"],
    );

    let again = project.build().cache(false).try_run().unwrap();
    assert_eq!(again.modules, report.modules);
}

#[test]
fn exactly_the_modules_that_import_a_file_are_rebuilt_when_it_changes_or_is_shadowed() {
    let project = project();
    assert_eq!(jobs(&project.passes()), (4, 0));
    assert_eq!(jobs(&project.passes()), (0, 4));
    project.edit("kernels/passes/tile.wgsl", "u32", "vec2u").edit(
        "kernels/passes/k.wesl",
        "scratch[0] = 1",
        "_ = scratch[0]",
    );
    project.passes();
    project.edit("kernels/passes/tile.wgsl", "vec2u", "vec4u");
    let report = project.passes();
    // The library itself, and the variants that import it, but not the other library.
    assert_eq!(jobs(&report), (3, 1));
    assert_eq!(report.kernels().last().unwrap().2.shared_bytes, Some(128));

    project.write("kernels/passes/tile.wesl", "var<workgroup> scratch: array<u32, 3>;");
    let report = project.build().exclude("tile.wesl").try_run().unwrap();
    assert_eq!(report.kernels().last().unwrap().2.shared_bytes, Some(12));
}

#[test]
fn each_kind_of_mistake_is_reported_once_at_its_own_line() {
    for (file, old, new, line, message) in [
        ("util/math.wesl", "        x;", "        y;", 10, "`y`"),
        ("util/math.wesl", "b: f32", "\nb: f33", 3, "`f33`"),
        ("util/math.wesl", "1 < 2", "2 < 1", 3, "const_assert"),
        ("util/math.wesl", "let sum", "let let", 9, "unexpected"),
        ("passes/k.wesl", "pair.a", "pair.c", 11, "`c`"),
        ("passes/k.wesl", "super::tile", "super::tiles", 2, "kernels/passes/tiles.wesl or"),
        ("passes/k.wesl", "math::twice(", "math::thrice(", 11, "no declaration `thrice`"),
        ("passes/k.wesl", "SIZE", "WIDTH", 3, "`constants` has the `defines`"),
    ] {
        let project = project();
        let file = format!("kernels/{file}");
        let error = project.edit(&file, old, new).fails();
        let [only] = &error.report().unwrap().errors[..] else { panic!("{error}") };
        assert_eq!(
            only.location.as_ref().unwrap().to_string(),
            format!("{file}:{line}"),
            "{error}"
        );
        assert_has(&error, &[message]);
        assert!(!error.to_string().contains("<linked>"), "{error}");
    }
}

#[test]
fn another_package_is_a_folder_in_include() {
    let project = Project::new();
    project
        .write(
            "kernels/k.wesl",
            "import noise::perlin::SIZE;\n@compute @workgroup_size(SIZE) fn main() {}",
        )
        .write("../second/noise/perlin.wesl", "const SIZE = 4;");
    assert_has(project.fails(), &["kernels/k.wesl:1", "no folder is in `include`"]);
    project.policy("[wgsl]\ninclude = ['first', '../second']");
    let width = || kernel(&project.passes(), "main").workgroup_size.unwrap()[0];
    assert_eq!(width(), 4);
    project.write("first/noise/perlin.wgsl", "const SIZE = 2;");
    assert_eq!(width(), 2);
}
