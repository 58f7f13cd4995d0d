//! `libraries`, `whole_archive`, linker flags, and `rdc`.

use std::fs;
use std::process::Command;

use kernelsmith::Backend;

use super::SCRIPT;
use crate::support::{Project, Run, assert_has, kernel, output_of, tool};

fn consumer_of(fault: &str) -> Project {
    let project = Project::fault(fault);
    project.manifest(&[], "").build_script(SCRIPT);
    project
}

fn build_gain(project: &Project) {
    let arguments = "-arch=sm_80 -rdc=true -Xcompiler -fPIC -lib ext/gain.cu -o ext/libgain.a";
    output_of(Command::new(tool("nvcc")).current_dir(&project.root).args(arguments.split(' ')));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_static_library_reaches_the_device_link_and_the_host_link_and_an_edit_to_it_is_seen() {
    let project = consumer_of("link-flags-dropped");
    build_gain(&project);
    assert_eq!(project.cargo("run").succeeded().stdout, "4\n");
    assert!(!project.script_runs(&[]));
    assert_eq!(kernel(&project.cargo_report(), "j").stack_bytes, Some(0));

    project.edit("ext/gain.cu", "return 3*x", "volatile float a[64]; a[(int)x] = x; return a[1]");
    build_gain(&project);
    project.cargo("build").succeeded();
    assert!(kernel(&project.cargo_report(), "j").stack_bytes >= Some(256));

    let flags =
        "libraries = ['gain']\nlibrary_dirs = ['ext']\nflags = ['-Xnvlink', '--no-such-option']";
    project.edit("kernelsmith.toml", "flags=[\"-Lext\",\"-lgain\"]", flags);
    assert_has(project.fails(), &["nvlink", "no-such-option"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_driver_s_library_is_found_in_the_toolkit() {
    let project = consumer_of("link-flags-dropped/driver");
    project.cargo("build").succeeded();
    assert_has(
        output_of(Command::new("readelf").arg("-d").arg(project.binary())),
        &["libcuda.so.1"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn whole_archive_keeps_a_file_that_only_registers_itself() {
    let project = consumer_of("unreferenced-object");
    assert_eq!(project.cargo("run").succeeded().stdout, "ops 0\n");
    project.edit("kernelsmith.toml", "[cuda]", "[cuda]\nwhole_archive = true");
    assert_eq!(project.cargo("run").succeeded().stdout, "ops 1\n");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_library_crate_links_when_the_runtime_is_only_on_the_library_path() {
    let project = Project::cuda(
        "__global__ void k() {}\nextern \"C\" int answer() { k<<<1, 1>>>(); return 7; }",
    );
    project
        .policy("[[source]]\nfiles = ['kernels']\nlink = true\nrdc = true")
        .consumer("print!(\"{}\", library::call());");
    project.manifest(&[], "[lib]\nname = \"library\"").write(
        "src/lib.rs",
        "extern \"C\" { fn answer() -> i32; }\npub fn call() -> i32 { unsafe { answer() } }",
    );
    // nvcc learns its folders from the profile beside it, and this one names no libraries.
    let real = tool("nvcc").canonicalize().unwrap();
    let bin = project.home.join("split/bin");
    fs::create_dir_all(&bin).unwrap();
    fs::copy(&real, bin.join("nvcc")).unwrap();
    std::os::unix::fs::symlink(real.with_file_name("crt"), bin.join("crt")).unwrap();
    let profile = fs::read_to_string(real.with_file_name("nvcc.profile")).unwrap();
    let include = project.builder().compiler(Backend::Cuda).unwrap().include_dirs[0].clone();
    let profile = profile
        .replace("$(_HERE_)/../$(_TARGET_DIR_)", include.parent().unwrap().to_str().unwrap());
    let lines: Vec<_> = profile.lines().filter(|line| !line.starts_with("LIBRARIES")).collect();
    fs::write(bin.join("nvcc.profile"), lines.join("\n") + "\n").unwrap();

    let runtime = include.with_file_name("lib");
    let apart = project.home.join("split/runtime");
    fs::create_dir_all(&apart).unwrap();
    for file in ["libcudart_static.a", "libcudadevrt.a"] {
        fs::copy(runtime.join(file), apart.join(file)).unwrap();
    }
    let mut cargo = project.cargo_command("run -vv");
    let run = Run::of(cargo.env("NVCC", bin.join("nvcc")).env("LIBRARY_PATH", &apart)).succeeded();
    assert!(run.stdout.ends_with('7'), "{}", run.text);
    let searched: Vec<_> =
        run.text.lines().filter(|line| line.contains("cargo:rustc-link-search")).collect();
    assert!(searched.iter().any(|line| line.ends_with("split/runtime")), "{searched:?}");
    assert!(!searched.iter().any(|line| line.contains("targets/")), "{searched:?}");
}

#[test]
fn a_linker_flag_that_reaches_no_link_is_refused_or_named() {
    let project = Project::cuda("int a;");
    let with_flags = |flags: &str| {
        project.policy(&format!("[[source]]\nfiles = ['kernels']\nlink = true\nflags = [{flags}]"))
    };
    assert_has(
        with_flags("'-Xlinker', '--whole-archive'").fails(),
        &["`-Xlinker` is for a link", "`whole_archive`"],
    );
    assert_has(
        with_flags("'-Xnvlink', '-v'").passes().notices.join("\n"),
        &["`-Xnvlink` has no effect"],
    );
}

const CALLS_ANOTHER_FILE: &str =
    "__device__ int elsewhere();\n__global__ void k(int* out) { *out = elsewhere(); }";

#[test]
fn an_error_that_rdc_would_cure_says_so() {
    let project = Project::cuda(CALLS_ANOTHER_FILE);
    project.policy("[[source]]\nfiles = ['kernels']\nlink = true");
    assert_has(project.fails(), &["Unresolved extern function", "`rdc = true`"]);
    project.write(
        "kernels/k.cu",
        "__global__ void child() {}\n__global__ void k() { child<<<1, 1>>>(); }",
    );
    assert_has(project.fails(), &["`rdc = true`"]);
    project.write(
        "kernels/k.cu",
        "extern __device__ int table;\n__global__ void k(int* out) { *out = table; }",
    );
    assert_has(project.passes().notices.join("\n"), &["its own copy", "`rdc = true`"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn an_error_of_hip_that_rdc_would_cure_says_so() {
    let project = Project::new();
    project
        .write("kernels/k.hip", format!("#include <hip/hip_runtime.h>\n{CALLS_ANOTHER_FILE}"))
        .policy("[hip]\ntargets = ['gfx90a']\n[[source]]\nfiles = ['kernels']\nlink = true");
    assert_has(project.fails(), &["elsewhere", "`rdc = true`"]);
}
