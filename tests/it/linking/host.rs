//! `host = true`.

use kernelsmith::Backend;
use kernelsmith::report::ErrorCode;

use super::symbols;
use crate::support::{Project, assert_has, jobs};

const HOST: &str = "[[source]]\nfiles = ['kernels']\nhost = true\n";

const C: &str = "#include \"base.h\"
typedef struct { float x, y; } Point;
struct Pair { int first; double second; };
enum Mode { Slow, Fast = 3 };
int new(struct Pair pair, Point point, enum Mode mode) { return BASE + STEP + pair.first + point.y + mode; }";

/// `RUNTIME` is the GPU runtime's header, and `VERSION` its call that needs no GPU.
const CPP: &str = "#include <string>\n#include RUNTIME
extern \"C\" int from_device_file();
extern \"C\" int digits(int number) {
    int version = 0;
    return VERSION(&version) == 0 ? std::to_string(number).size() + from_device_file() + EXTRA : -1;
}";

fn runs_with(extension: &str, table: &str) {
    let project = Project::new();
    project
        .write("include/base.h", "#define BASE 100")
        .write("kernels/plain.c", C)
        .write("kernels/k.cpp", CPP)
        .write(&format!("kernels/k.{extension}"), "extern \"C\" int from_device_file() { return 10; }")
        .policy(&format!(
            "bindings = true\n{HOST}flags = ['-DEXTRA=20']\n[[source]]\nfiles = ['kernels/k.{extension}']\nlink = true\n\
             {table}\ninclude = ['include']"
        ))
        .consumer(
            "use kernels::{host, types::{Mode, Pair, Point}};
            let sum = unsafe { host::new(Pair { first: 4, second: 0.5 }, Point { x: 0.0, y: 50.0 }, Mode::Fast) };
            print!(\"{sum} {}\", unsafe { host::digits(1234) });",
        );
    let run = project.cargo("run").succeeded();
    assert_eq!(run.stdout, "1157 34");
    assert!(!run.text.contains("warning"), "{}", run.text);
    assert!(!project.script_runs(&[]));
    assert_eq!(
        project.edit("include/base.h", "100", "200").cargo("run").succeeded().stdout,
        "1257 34"
    );
    let names: Vec<_> = project.cargo_report().modules.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["k", "k.cpp", "plain"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn c_and_cpp_share_the_archive_the_includes_and_the_defines_of_cuda_and_are_declared() {
    runs_with(
        "cu",
        "[cuda]\ntargets = ['sm_90']\nflags = ['--expt-relaxed-constexpr']\n\
         defines = { STEP = 1000, RUNTIME = '<cuda_runtime.h>', VERSION = 'cudaDriverGetVersion' }",
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn c_and_cpp_follow_hip_if_the_linked_sources_are_its() {
    runs_with(
        "hip",
        "[hip]\ntargets = ['gfx90a']\n\
         defines = { STEP = 1000, RUNTIME = '<hip/hip_runtime_api.h>', VERSION = 'hipRuntimeGetVersion' }",
    );
}

/// A crate with one C file, whose symbol says which macros it saw.
fn one_file() -> Project {
    let project = Project::new();
    project
        .write("far/name.h", "#ifndef NAME\n#define NAME is_far\n#endif")
        .write(
            "kernels/a.c",
            "#include <name.h>\nint NAME;\n#ifdef __OPTIMIZE__\nint is_optimised;\n#endif\n",
        )
        .policy(&format!("{HOST}include = ['near', 'far']"));
    project
}

#[test]
fn a_host_file_is_cached_and_follows_its_headers_its_variables_and_the_profile() {
    let project = one_file();
    assert_eq!(jobs(&project.passes()), (1, 0));
    assert_eq!(jobs(&project.passes()), (0, 1));
    assert!(symbols(&project).contains("is_far") && !symbols(&project).contains("is_optimised"));

    project.build().env("CFLAGS", "-DNAME=by_variable").env("OPT_LEVEL", "2").try_run().unwrap();
    assert_has(symbols(&project), &["by_variable", "is_optimised"]);
    let wrapper = project.script("bin/cc", "exec cc -DNAME=by_wrapper \"$@\"");
    project.build().env("CC", wrapper).try_run().unwrap();
    assert_has(symbols(&project), &["by_wrapper"]);
    project.write("near/name.h", "#define NAME is_near").passes();
    assert_has(symbols(&project), &["is_near"]);
}

#[test]
fn a_host_file_is_exported_and_stubbed() {
    let project = one_file();
    let real = project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    let home = project.builder().compiler(Backend::Cuda).unwrap().include_dirs[0].join("..");
    let without_compilers = || {
        let mut build = project.build();
        build.env("NVCC", "/nowhere/nvcc").env("CC", "/nowhere/cc").env("CUDA_HOME", &home);
        build
    };
    without_compilers().try_run().unwrap();
    assert_has(symbols(&project), &["is_far"]);
    let stale =
        without_compilers().env("CFLAGS", "-DNAME=secret").try_run().unwrap_err().to_string();
    assert!(stale.contains("`CFLAGS` is") && !stale.contains("secret"), "{stale}");

    let stubs = without_compilers().stub(true).try_run().unwrap();
    assert_eq!(crate::support::images(&stubs), crate::support::images(&real));
}

#[test]
fn a_mistake_with_a_host_file_is_named() {
    let project = one_file();
    let missing = project.build().env("CC", "/nowhere/cc").try_run().unwrap_err();
    assert_eq!(missing.code(), ErrorCode::CompilerNotFound, "{missing}");
    assert_has(
        project.write("kernels/a.c", "int a = missing;").fails(),
        &["kernels/a.c:1:9: error", "-c kernels/a.c"],
    );
    project.policy("");
    assert_has(project.builder().file("kernels/a.c").try_run().unwrap_err(), &["`host = true`"]);
}
