//! Cache hits: the changes after which a compiler, or one of its phases, does not run again.

use std::fs;

use kernelsmith::report::Format;
use kernelsmith::{Backend, Options, Report};

use crate::cuda::{FILL, Spy};
use crate::policy::{DENY_SPILLS, spilling};
use crate::support::{Project, jobs, kernel};

#[test]
fn another_checkout_and_a_policy_edit_run_no_compiler_and_give_the_same_report() {
    let project = spilling("");
    project.fixture("rules/compiler-warning.cu");
    let spy = Spy::on(&project);
    let first = project.build().env("NVCC", &spy.nvcc).try_run().unwrap();
    assert_eq!((jobs(&first), spy.runs()), ((2, 0), [2, 2, 2]));

    let other = project.sibling("other");
    let second = other.copy(&project.root, ".").build().env("NVCC", &spy.nvcc).try_run().unwrap();
    assert_eq!(
        (jobs(&second), &second.modules, &second.findings),
        ((0, 2), &first.modules, &first.findings)
    );
    other.policy(DENY_SPILLS).build().env("NVCC", &spy.nvcc).try_run().unwrap_err();
    assert_eq!(spy.runs(), [0, 0, 0]);
}

#[test]
fn a_new_target_compiles_only_itself_and_a_reverted_edit_nothing() {
    let project = Project::cuda(FILL);
    project.passes();
    assert_eq!(jobs(&project.policy("[cuda]\ntargets = [\"sm_80\", \"sm_90\"]").passes()), (1, 1));
    assert_eq!(jobs(&project.edit("kernels/k.cu", "1111", "2222").passes()), (2, 0));
    assert_eq!(jobs(&project.edit("kernels/k.cu", "2222", "1111").passes()), (0, 2));
}

#[test]
fn a_comment_skips_the_compiler_and_every_line_is_as_a_fresh_build_has_it() {
    let project = Project::new();
    project.write("kernels/rows.cuh", "struct Rows { float* of[4]; };\n__device__ inline void bump(float* p) {\n  int unused;\n  *p += 1;\n}");
    project
        .write(
            "kernels/k.cu",
            "#include \"rows.cuh\"\n__global__ void k(Rows rows, int i) { bump(rows.of[i]); }",
        )
        .policy("");
    let spy = Spy::on(&project);
    let build = |cache| project.build().env("NVCC", &spy.nvcc).cache(cache).try_run().unwrap();
    let lines = |report: &Report| {
        report.findings.iter().map(|finding| finding.line.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!((lines(&build(true)), spy.runs()), (vec![4, 3], [1, 1, 1]));

    project.edit(
        "kernels/rows.cuh",
        "  int unused;",
        &format!("{}  int unused; // why\n\n", "// a comment\n".repeat(20)),
    );
    project.edit("kernels/k.cu", "#include", "/* one\nmore */\n#include");
    let cached = build(true);
    assert_eq!((lines(&cached), jobs(&cached), spy.runs()), (vec![26, 23], (0, 1), [1, 0, 0]));
    assert_eq!(kernel(&cached, "k").location.as_ref().unwrap().line, 4);
    assert_eq!(cached.modules, build(false).modules);
}

#[test]
fn an_edit_that_leaves_the_ptx_as_it_was_skips_ptxas() {
    let project = Project::cuda(FILL);
    let spy = Spy::on(&project);
    project.build().env("NVCC", &spy.nvcc).try_run().unwrap();
    spy.runs();
    project
        .edit("kernels/k.cu", "out", "renamed")
        .build()
        .env("NVCC", &spy.nvcc)
        .try_run()
        .unwrap();
    assert_eq!(spy.runs(), [1, 1, 0]);
}

#[test]
fn a_generated_source_is_not_compiled_again_for_another_out_dir() {
    let project = Project::cuda("");
    let build = |profile| {
        let out_dir = project.home.join(profile);
        project.write(&format!("../{profile}/made.cu"), FILL);
        jobs(
            &project
                .builder()
                .standalone(&project.root, &out_dir)
                .file(out_dir.join("made.cu"))
                .try_run()
                .unwrap(),
        )
    };
    assert_eq!([build("debug"), build("release")], [(1, 0), (0, 1)]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_bytes_are_the_same_for_any_checkout_and_job_count() {
    let source = "#include <cassert>
        static __device__ __noinline__ int helper(int x) { assert(x); return x + 1; }
        namespace { __global__ void hidden(int* p) { *p = helper(*p); } }
        static __global__ void local(const char** p) { *p = __FILE__; }
        static void* keep[] __attribute__((used)) = {(void*)hidden, (void*)local};";
    let home = Project::new();
    let bytes = |root, jobs: u32| {
        let project = home.sibling(root);
        project
            .write("kernels/k.cu", source)
            .write("kernels/linked.cu", source)
            .policy("[[source]]\nfiles = 'kernels/linked.cu'\nlink = true");
        let report =
            project.build().cache(false).jobs(jobs).env("NUM_JOBS", "16").try_run().unwrap();
        let images = [Format::Cubin, Format::Ptx, Format::Fatbin, Format::Object]
            .map(|format| project.image(&report, format));
        (images, fs::read(project.out_dir().join("kernels.rs")).unwrap())
    };
    assert!(bytes("one", 1) == bytes("a/longer path", 16));
}

#[test]
fn ptxas_alone_gets_all_cores_and_gives_the_bytes_of_two_threads() {
    let project = Project::cuda(&format!("{FILL}\n__global__ void second() {{}}"));
    let spy = Spy::on(&project);
    let cubin = |jobs, count| {
        let mut build = project.build();
        build.cache(false).env("NVCC", &spy.nvcc).env("NUM_JOBS", jobs);
        let cubin = project.image(&build.try_run().unwrap(), Format::Cubin);
        assert!(project.read("../nvcc.log").contains(&format!("--split-compile={count}")));
        cubin
    };
    assert!(cubin("1024", 0) == cubin("1", 2));
}

#[test]
fn ptxas_gets_a_thread_for_each_idle_slot() {
    let project = Project::cuda(&format!("{FILL}\n__global__ void second() {{}}"));
    let spy = Spy::on(&project);
    let mut build = project.build();
    build.env("NVCC", &spy.nvcc).env("NUM_JOBS", "3").try_run().unwrap();
    assert!(project.read("../nvcc.log").contains("--split-compile=3"));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_longest_job_starts_first_by_size_and_then_by_its_past_time() {
    let project = Project::cuda(&format!("// {}\n{FILL}", "large ".repeat(100)));
    project.write("kernels/a_slow.cu", FILL);
    let note =
        "echo \"$*\" >> ../order; case \"$*\" in *a_slow*) sleep 3 ;; esac; exec \"$real\" \"$@\"";
    let nvcc = crate::cuda::nvcc_except(&project, "*' -E '*", note);
    let first = |value: u32| {
        project.write("../order", "");
        project
            .build()
            .env("NVCC", &nvcc)
            .jobs(1)
            .options(Backend::Cuda, Options::new().define("VALUE", value))
            .try_run()
            .unwrap();
        project.read("../order").lines().next().unwrap().contains("a_slow")
    };
    assert_eq!([first(1), first(2)], [false, true]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_light_file_waits_for_the_others_unless_its_headers_are_long() {
    let waits = |header: &str| {
        let project = Project::cuda(FILL);
        project.write("kernels/larger.cu", format!("#include <{header}>\n{FILL}"));
        let spy = Spy::on(&project);
        project.build().env("NVCC", &spy.nvcc).jobs(1).try_run().unwrap();
        let log = project.read("../nvcc.log");
        assert!(log.lines().find(|line| line.contains(" -E ")).unwrap().contains("larger"));
        log.rfind(" -E ").unwrap() < log.find(" -ptx ").unwrap()
    };
    assert_eq!([waits("cuda_fp16.h"), waits("thrust/device_vector.h")], [true, false]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_comment_skips_hipcc_too_and_a_new_warning_does_not() {
    let project = Project::new();
    project.fixture("hip/address_space.hip").policy("[hip]\ntargets = ['gfx90a']").passes();
    let prepend = |text: &str| {
        project.edit("kernels/address_space.hip", "#include", &format!("{text}\n#include")).passes()
    };
    let moved = prepend("// A comment.\n");
    assert_eq!(jobs(&moved), (0, 1));
    assert_eq!(moved.findings, project.build().cache(false).try_run().unwrap().findings);
    let warned = prepend("#warning new");
    assert_eq!((jobs(&warned), warned.findings.len()), ((1, 0), moved.findings.len() + 1));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn spelling_out_a_macro_changes_hipccs_warnings_as_in_a_fresh_build() {
    let project = Project::new();
    project.policy("[hip]\ntargets = ['gfx90a']").write("kernels/k.hip", "#include \"k.h\"");
    let warnings = |test: &str| {
        let kernel = format!("__attribute__((global)) void k(int* o) {{ if ({test}) *o = 2; }}");
        let header = format!("#define EQ(a,b) ((a)==(b))\n{kernel}\n");
        project.write("kernels/k.h", header).passes().findings.len()
    };
    assert_eq!(["EQ(*o,1)", "((*o)==(1))", "((*o)==(3))", "EQ(*o,3)"].map(warnings), [0, 1, 1, 0]);
}
