//! The job count changes neither the bytes nor the verdict.

use kernelsmith::Build;
use kernelsmith::report::Format;

use crate::cuda::{Spy, sass};
use crate::support::{Project, assert_has};

fn with_jobs(project: &Project, jobs: u32) -> Build {
    let mut build = project.build();
    build.jobs(jobs).env("NUM_JOBS", "4");
    build
}

#[test]
fn an_error_of_ptxas_is_an_error_with_any_job_count() {
    let project = Project::fault("jobs-change-verdict");
    for jobs in [1, 2, 1] {
        assert_has(
            with_jobs(&project, jobs).try_run().unwrap_err(),
            &["ptxas error", "max regcount"],
        );
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn shared_memory_relocatable_code_code_pointers_and_printf_give_equal_bytes_with_any_job_count() {
    let with_middle = |body: &str| {
        format!(
            "extern __shared__ int tile[];
             __global__ void a(int* p) {{ *p = 1; }}
             __global__ void b(int* p) {{ {body} }}
             __global__ void c(int* p) {{ *p = 3; }}"
        )
    };
    let project = Project::cuda(&with_middle("*p = 2;"));
    project.write("kernels/by_ptxas.cu", project.read("kernels/k.cu"));
    project.write("kernels/shared.cu", with_middle("tile[*p] = 2; __syncthreads(); *p = *tile;"));
    project.write("kernels/address.cu", with_middle("*(void**)p = (void*)a;"));
    project.fixture("cuda/calls.cu").fixture("cuda/doubles.cu").policy(
        "[[source]]\nfiles = 'kernels/k.cu'\nflags = '-rdc=true'\n\
         [[source]]\nfiles = 'kernels/by_ptxas.cu'\nflags = '-Xptxas=--compile-only'\n\
         [lints]\nlocal-memory-in-loop = 'allow' # It runs ptxas for lines.",
    );
    let spy = Spy::on(&project);
    for file in ["shared", "k", "by_ptxas", "address", "calls", "doubles"] {
        let cubin = |jobs| {
            let mut build = project.builder();
            build.file(format!("kernels/{file}.cu")).cache(false).jobs(jobs).env("NUM_JOBS", "4");
            project.image(&build.env("NVCC", &spy.nvcc).try_run().unwrap(), Format::Cubin)
        };
        assert!(cubin(1) == cubin(4), "{file}");
        // Only an option that we cannot know costs a second run of ptxas.
        assert_eq!(spy.runs()[2], if file == "by_ptxas" { 4 } else { 2 }, "{file}");
    }
}

#[test]
fn kernels_that_print_assert_and_allocate_get_threads_and_the_code_of_one_thread() {
    let project = Project::cuda(
        "#include <cassert>\n#include <cstdio>
         __global__ void a(int* p) { printf(\"%d\", *p); }
         __global__ void b(int* p) { assert(*p); printf(\"b\"); }
         __global__ void c(int** p) { free(*p); *p = (int*)malloc(4); }",
    );
    let spy = Spy::on(&project);
    let code = |policy: &str| {
        project.policy(&format!("[cuda]\ntargets = ['sm_90']\n{policy}"));
        let report = with_jobs(&project, 2).env("NVCC", &spy.nvcc).try_run().unwrap();
        sass(&project.image_file(&report, Format::Cubin))
    };
    let threaded = code("");
    assert_has(project.read("../nvcc.log"), &["--split-compile=2"]);
    assert_has(&threaded, &["CALL.ABS"]);
    assert_eq!(threaded, code("flags = ['-Xptxas=--split-compile=1']"));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_great_many_tiny_kernels_get_one_thread_since_more_would_take_ten_times_the_memory() {
    let kernels = (0..1200).map(|number| format!("__global__ void k{number}() {{}}\n"));
    let project = Project::cuda(&kernels.collect::<String>());
    let spy = Spy::on(&project);
    with_jobs(&project, 2).env("NVCC", &spy.nvcc).try_run().unwrap();
    assert_has(project.read("../nvcc.log"), &["--split-compile=1"]);
}
