//! One symbol in two modules or two crates never silently becomes one function.

use std::fmt::Write;
use std::path::Path;

use kernelsmith::report::ErrorCode;

use crate::support::{Project, REPOSITORY, Run, assert_has};

/// Makes the project a program that depends on the crates in these folders of its own.
fn with_crates(project: &Project, folders: &[&str]) {
    let mut dependencies = "[dependencies]\n".to_owned();
    for folder in folders {
        let manifest = format!(
            "[package]\nname = '{}-{folder}'\nedition = '2021'\n[lib]\nname = '{folder}'\n\
             [build-dependencies]\nkernelsmith.path = {REPOSITORY:?}\n",
            project.name()
        );
        project.write(&format!("{folder}/Cargo.toml"), manifest);
        let script = "fn main() { kernelsmith::Build::new().dir(\"kernels\").run(); }";
        project.write(&format!("{folder}/build.rs"), script);
        writeln!(dependencies, "{}-{folder}.path = '{folder}'", project.name()).unwrap();
    }
    project.manifest(&[], &dependencies);
}

fn two_launchers() -> Project {
    let project = Project::new();
    let fixture = Path::new(REPOSITORY).join("fixtures/faults/same-launcher-name/two-crates");
    with_crates(project.copy(&fixture, "."), &["flat", "deep"]);
    project
}

/// With Rust's own linker, and with GNU's.
fn run_with_each_linker(project: &Project) -> [Run; 2] {
    ["rustc", "rustc -- -Clink-arg=-fuse-ld=bfd"].map(|command| {
        let build = project.cargo(command);
        if build.code != Some(0) {
            return build;
        }
        Run::of(&mut std::process::Command::new(project.binary()))
    })
}

#[test]
fn variants_with_one_launcher_are_refused_by_its_name() {
    let error = Project::fault("same-launcher-name").fails();
    assert_eq!(error.code(), ErrorCode::BadSource);
    assert_has(error, &["`launch_advance` is defined by the cuda module `step/2` and by", "macro"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn two_crates_with_one_launcher_do_not_link_and_their_inline_functions_stay_apart() {
    let project = two_launchers();
    for run in run_with_each_linker(&project) {
        assert_has(run.failed().text, &["defined_in_two_crates.launch_advance"]);
    }

    for (folder, value) in [("flat", 2), ("deep", 3)] {
        let source = format!(
            "inline int dim() {{ return {value}; }} extern \"C\" int {folder}_dim() {{ return dim(); }}"
        );
        project.write(&format!("{folder}/kernels/step.cu"), source);
        let declared = format!("extern \"C\" {{ fn {folder}_dim() -> i32; }}");
        let library = format!("{declared} pub fn dim() -> i32 {{ unsafe {{ {folder}_dim() }} }}");
        project.write(&format!("{folder}/src/lib.rs"), library);
    }
    for run in run_with_each_linker(&project) {
        assert_eq!(run.succeeded().stdout, "flat 2 deep 3\n");
    }
}

/// Each variant's `report` fills in what the host sees of it.
const VARIANTS: &str = r#"
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
template <class T> __global__ void scale(T* data) { *data *= DIM; }
inline int dim() { return DIM; }
template <class T> T indirect() { return dim(); }
struct Shape { virtual int rank() { return DIM; } };
inline int& calls() { static int count; return count; }
template <class T> void tag() {}
template <class T> T declared();
#if DIM == 2
template <class T> T declared() { return 7; }
template int declared<int>();
#endif
#define JOIN(a, b) a##b
#define NAME(dim) JOIN(report_, dim)
extern "C" void NAME(DIM)(size_t* out) {
  Shape shape, *volatile pointer = &shape;
  out[0] = indirect<int>();
  out[1] = pointer->rank();
  out[2] = ++calls();
  out[3] = declared<int>();
  out[4] = (size_t)&tag<int>;
  out[5] = (size_t)(void*)scale<float>;
}"#;

fn check_variants(project: &Project, file: &str, settings: &str) {
    project.write(file, VARIANTS).policy(&format!(
        "{settings}\n[[source]]\nfiles = '{file}'\nlink = true\nvariants = {{ DIM = [2, 3] }}"
    ));
    project.consumer(
        "extern \"C\" { fn report_2(out: *mut usize); fn report_3(out: *mut usize); }
         let mut two = [0; 6];
         let mut three = [0; 6];
         unsafe { report_2(two.as_mut_ptr()); report_3(three.as_mut_ptr()); }
         print!(\"{:?} {:?} {} {}\", &two[..4], &three[..4], two[4] == three[4], two[5] == three[5]);",
    );
    for run in run_with_each_linker(project) {
        // A `static` variable and an equal function are still one, and the kernels are two.
        assert_eq!(run.succeeded().stdout, "[2, 2, 1, 7] [3, 3, 2, 7] true false");
    }
}

#[test]
fn each_variant_keeps_its_own_inline_functions_virtual_methods_and_kernels() {
    // Before nvcc 13, the host side of a kernel's instance was always a weak symbol.
    let settings = "[cuda]\ntargets = ['sm_90']\nflags = ['-static-global-template-stub=false']";
    check_variants(&Project::new(), "kernels/step.cu", settings);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn so_does_each_variant_of_a_hip_source() {
    check_variants(&Project::new(), "kernels/step.hip", "[hip]\ntargets = ['gfx90a']");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn two_crates_with_relocatable_code_and_files_of_one_name_link() {
    let project = Project::fault("rdc-duplicate-symbol");
    project.write("src/main.rs", project.read("app/src/main.rs"));
    with_crates(&project, &["one", "two"]);
    assert_has(project.cargo("run").succeeded().stdout, &["one\n", "two\n"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn two_crates_with_relocatable_hip_code_each_keep_their_own() {
    let project = Project::new();
    for folder in ["one", "two"] {
        let source = format!(
            "#include <hip/hip_runtime.h>\n__global__ void of_{folder}() {{}}\n\
             extern \"C\" void* {folder}_kernel() {{ return (void*)of_{folder}; }}"
        );
        let policy =
            "[hip]\ntargets = ['gfx90a']\n[[source]]\nfiles = 'kernels'\nlink = true\nrdc = true";
        project.write(&format!("{folder}/kernels/k.hip"), source);
        project.write(&format!("{folder}/kernelsmith.toml"), policy);
        let library = format!("extern \"C\" {{ pub fn {folder}_kernel() -> usize; }}");
        project.write(&format!("{folder}/src/lib.rs"), library);
    }
    let main = "fn main() { print!(\"{}\", unsafe { one::one_kernel() != two::two_kernel() }); }";
    with_crates(project.write("src/main.rs", main), &["one", "two"]);
    assert_eq!(project.cargo("run").succeeded().stdout, "true");
    // Only a code object has a kernel's descriptor.
    let program = std::fs::read(project.binary()).unwrap();
    let program = String::from_utf8_lossy(&program);
    assert!(program.contains("_Z6of_onev.kd") && program.contains("_Z6of_twov.kd"));
}
