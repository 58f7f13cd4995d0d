//! A linked source in shards has the host code of the whole file, which finds all its device code.

use std::fmt::Write;
use std::process::Command;

use kernelsmith::report::Format;

use super::FILE;
use super::compare::{self, LINKED};
use crate::cuda::FILL;
use crate::support::{Project, output_of, tool};

/// None names another, so they are spread over the shards.
const LAUNCHERS: &str = r#"
extern "C" void set_hidden(unsigned *) { int value = 100; cudaMemcpyToSymbol(hidden, &value, 4); }
extern "C" void run_add10(unsigned *p) { add10<<<1, 1>>>((int *)p); }
extern "C" void run_add81(unsigned *p) { add81<<<1, 1>>>((int *)p); }
extern "C" void run_unnamed(unsigned *p) { outer::unnamed<<<1, 1>>>((int *)p); }
extern "C" void get_hidden(unsigned *p) { cudaMemcpyFromSymbol(p, hidden, 4); }
extern "C" void get_total(unsigned *p) { cudaMemcpyFromSymbol(p, total, 4); }
"#;

fn project(targets: &str) -> Project {
    let project = super::project();
    project.write(FILE, project.read(FILE) + LAUNCHERS);
    project.policy(&format!("[cuda]\ntargets = [{targets}]{LINKED}"));
    project
}

/// How many shards the next build compiles. The front end also checks the syntax.
fn compiled_shards(project: &Project) -> usize {
    let report = compare::run(project, true);
    assert_eq!(compare::merged_modules(project, &report).len(), 1);
    project.commands().iter().filter(|command| command.stage == "cicc").count() - 1
}

#[test]
fn an_edit_to_a_linked_source_compiles_only_the_shards_that_reach_it() {
    let project = project("'sm_90'");
    assert!(compiled_shards(&project) > 2);
    project.edit(FILE, "1111", "3333");
    assert_eq!(compiled_shards(&project), 1);
    // As the first definition, it changes the symbols by which host code finds what is in no namespace.
    project.edit(FILE, "__device__ int total;", "void earliest() {} __device__ int total;");
    assert_eq!(compiled_shards(&project), 1);
    let compared = compare::both_ways(&project);
    assert_eq!((compared.modules, compared.differing), (1, vec![]));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn packs_of_parameters_in_a_lambda_and_empty_ones_leave_a_file_in_shards() {
    let project = project("'sm_90'");
    let packs =
        "template <int N, class... T> __device__ int sum(T... rest) { return (N + ... + rest); }
        template <class... T> __device__ int apply(T... values) {
            return [](T... each) { return sum<0>(each...); }(values...);
        }\n#define ONE(n)";
    project.edit(FILE, "#define ONE(n)", packs);
    project.edit(FILE, "total += step[n % 2];", "total += sum<n>() + apply(*out, step[n % 2]);");
    let compared = compare::both_ways(&project);
    assert_eq!((compared.modules, compared.differing), (1, vec![]));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn host_code_is_compiled_again_only_if_it_or_a_line_number_that_it_keeps_has_changed() {
    let project = project("'sm_90'");
    let compiles_host_code = |old: &str, new: &str| {
        project.edit(FILE, old, new).passes();
        project.commands().iter().any(|command| command.stage == "host compiler")
    };
    // It starts first, so the other file's intermediate files are in another folder this once.
    project.write("kernels/other.cu", format!("//{}\n{FILL}", "x".repeat(99_999))).passes();
    std::fs::remove_file(project.root.join("kernels/other.cu")).unwrap();
    let moved = || project.write(FILE, format!("\n{}", project.read(FILE)));
    moved();
    assert!(!compiles_host_code("1111", "3030"));
    let reused = project.image(&project.passes(), Format::Object);
    let fresh = project.build().cache(false).try_run().unwrap();
    assert!(reused == project.image(&fresh, Format::Object));

    assert!(compiles_host_code("value = 100", "value = 0.5 + __LINE__"));
    moved();
    assert!(compiles_host_code("3030", "3333"));
    assert!(!compiles_host_code("3333", "4444"));
    // The first has lines in its warning, and the second in its object.
    for (flag, digits) in [("-Wfloat-conversion", "4444"), ("-fsanitize=undefined", "44440")] {
        let flags = format!("flags = ['-Xcompiler={flag}']");
        project.policy(&format!("[cuda]\ntargets = ['sm_90']\n{flags}{LINKED}")).passes();
        assert!(compiles_host_code(digits, &format!("{digits}0")), "{flag}");
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_module_id_that_only_the_host_s_code_changes_reaches_the_device_code() {
    let project = Project::new();
    let source = "#ifndef __CUDA_ARCH__\nvoid first() {}\n#endif
        namespace { __global__ void hidden() {} }\nvoid launch() { hidden<<<1, 1>>>(); }";
    project.write(FILE, source).policy(LINKED);
    let symbol = |project: &Project| {
        let report = project.passes();
        report.modules[0].images[0].kernels[0].symbol.clone()
    };
    let before = symbol(&project);
    let after = symbol(project.edit(FILE, "first", "other"));
    assert_ne!(before, after);
    let fresh = project.build().cache(false).try_run().unwrap();
    assert_eq!(fresh.modules[0].images[0].kernels[0].symbol, after);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn each_target_of_an_object_is_sharded_with_the_host_s_module_id() {
    let project = project("'sm_80', 'sm_90'");
    // The host's front end, and so the object, has another first definition than the device's.
    let for_host = "#ifndef __CUDA_ARCH__\nvoid only_on_the_host() {}\n#endif\n";
    project.write(FILE, for_host.to_owned() + &project.read(FILE));
    let compared = compare::both_ways(&project);
    assert_eq!((compared.modules, compared.differing), (1, vec![]));
}

/// Links the project's object to a program that makes `calls` on one number, and returns that after each.
pub(super) fn results(project: &Project, in_shards: bool, calls: &[impl AsRef<str>]) -> Vec<u32> {
    let report = compare::run(project, in_shards);
    assert_eq!(compare::merged_modules(project, &report).len(), usize::from(in_shards));

    let mut declarations = String::new();
    let mut statements = String::new();
    for call in calls.iter().map(AsRef::as_ref) {
        writeln!(declarations, "extern \"C\" void {call}(unsigned *);").unwrap();
        writeln!(statements, "{call}(p); show(p);").unwrap();
    }
    let main = format!(
        "#include <cstdio>\n#include <cstdlib>\n#include <cuda_runtime.h>\n{declarations}
         void show(unsigned *p) {{
             if (cudaDeviceSynchronize() || cudaGetLastError()) abort();
             printf(\"%u\\n\", *p);
         }}
         int main() {{ unsigned *p; if (cudaMallocHost(&p, 4)) abort(); *p = 1; {statements} }}"
    );
    project.write("main.cpp", main);
    let program = project.home.join("program");
    let mut link = Command::new(tool("nvcc"));
    link.arg(project.root.join("main.cpp")).arg(project.image_file(&report, Format::Object));
    output_of(link.arg("-o").arg(&program));
    output_of(&mut Command::new(program)).lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_a_gpu_host_code_launches_the_kernels_of_shards_and_shares_their_variables() {
    let calls = ["set_hidden", "run_add10", "run_add81", "run_unnamed", "get_hidden", "get_total"];
    assert_eq!(results(&project("'native'"), true, &calls), [1, 2, 4, 8, 100 + 2 + 2, 3 + 5]);
}
