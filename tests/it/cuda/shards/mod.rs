//! From shards the user gets what a whole compile gives, and an edit compiles less.

mod compare;
mod corpus;
mod linked;
mod random;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use kernelsmith::report::Format;
use kernelsmith::{Backend, Error, Options, Rule};

use self::compare::{BANNER, assert_same, build, code, differing};
use super::{FILL, Spy, nvcc_except, ptx};
use crate::support::{Project, Run, assert_has, flagged};

const FILE: &str = "kernels/shards.cu";

fn project() -> Project {
    let project = Project::new();
    project.fixture("cuda/shards.cu").policy("");
    project
}

#[test]
fn shards_give_what_a_whole_compile_does_and_an_edit_compiles_only_those_that_reach_it() {
    let project = project();
    let spy = Spy::on(&project);
    let run = |incremental| build(&project, incremental).env("NVCC", &spy.nvcc).try_run().unwrap();
    // How many shards were compiled. The front end also checks the syntax.
    let compiled = || {
        let sharded = run(true);
        let count = spy.runs()[1].saturating_sub(1);
        let ours = code(&project, &sharded);
        let whole = run(false);
        spy.runs();
        assert_same(&sharded, &whole);
        assert_eq!(differing(&ours, &code(&project, &whole)), [""; 0]);
        assert_eq!(flagged(&sharded, Rule::GlobalAddressSpace), ["generic"]);
        count
    };
    assert!(compiled() > 1);
    assert!(ptx(&project, &run(true)).starts_with(BANNER));

    project.edit(FILE, "#include <cstdio>", "#include <cstdio> // Same line.");
    project.edit(FILE, "__global__ void generic", "\n\n__global__ void generic");
    assert_eq!(compiled(), 0);
    project.edit(FILE, "__global__ void generic", "\n__global__ void generic");
    project.edit(FILE, "1111", "3333");
    assert_eq!(compiled(), 1);
    // As the first definition, it changes the symbols of all that is `static` or in no namespace.
    project.edit(FILE, "__device__ int total;", "__global__ void first() {} __device__ int total;");
    assert_eq!(compiled(), 1);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_instances_of_a_short_template_are_sliced_and_keep_their_names() {
    let project = Project::new();
    project.fixture("cuda/instances.cu").policy("");
    for standard in ["-std=c++14", "-std=c++20"] {
        project.policy(&format!(
            "bindings = true\n[cuda]\ntargets = ['sm_90']\nflags = ['{standard}']\n\
             instantiate = {{ seventh = 'fill<char, 7>' }}"
        ));
        let compared = compare::both_ways(&project);
        assert_eq!((compared.modules, compared.kernels, compared.differing), (1, 33, vec![]));
    }
}

/// Why the project's one file was compiled whole, after its machine code has been compared.
fn reason_to_stay_whole(project: &Project) -> String {
    let compared = compare::both_ways(project);
    assert_eq!((compared.modules, compared.differing), (0, vec![]));
    project.consumer("");
    let log =
        Run::of(project.cargo_command("check").env("KERNELSMITH_VERBOSE", "1")).succeeded().text;
    log.lines().find_map(|line| line.split_once("compiled whole: ")).expect(&log).1.to_owned()
}

#[test]
fn a_file_that_means_something_else_without_its_host_function_stays_whole() {
    let reason = reason_to_stay_whole(&Project::fault("shard-trait-order"));
    assert_has(reason, &["means something else in a shard"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_file_in_which_the_optimiser_or_ptxas_looks_across_kernels_stays_whole() {
    let cases = [
        ("shard-extern-shared", "dynamic shared memory have several alignments"),
        ("shard-shared-asm", "its inline assembly names `sh`"),
    ];
    for (fault, reason) in cases {
        assert_has(reason_to_stay_whole(&Project::fault(fault)), &[reason]);
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn errors_are_those_of_the_whole_file() {
    let project = project();
    let too_much = "__shared__ volatile int big[99999]; big[*out] = 1; *out = big[5]";
    for (old, new) in [("2222", "missing"), ("missing", &format!("0; {too_much}"))] {
        project.edit(FILE, old, new);
        let [sharded, whole] = [true, false].map(|it| build(&project, it).try_run().unwrap_err());
        let untimed = |error: Error| {
            let text = error.to_string();
            text.lines().filter(|line| !line.contains("Compile time")).collect::<String>()
        };
        assert_eq!(untimed(sharded), untimed(whole));
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_shard_that_fails_or_warns_falls_back_to_a_whole_compile() {
    let project = project();
    let whole = build(&project, false).try_run().unwrap();
    let theirs = ptx(&project, &whole);
    for ending in ["exit 1", "exec \"$real\" \"$@\""] {
        let fault = format!("echo 'k.cu(1): warning: no'; {ending}");
        let nvcc = nvcc_except(&project, "*--diag-suppress*", &fault);
        let sharded = build(&project, true).env("NVCC", &nvcc).try_run().unwrap();
        assert_same(&sharded, &whole);
        assert_eq!(ptx(&project, &sharded), theirs);
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_verbose_build_says_why_a_file_stays_whole() {
    let project = project();
    let with = |more: &str| [project.read(FILE).as_bytes(), more.as_bytes()].concat();
    let pointer = "__global__ void jump(int (**f)(int), int *out) { *out = (*f)(1); }";
    let method = "struct Count { __device__ int next() { static int n; return n++; } };";
    // Each shard sees one caller, and so the optimiser puts another constant into the function.
    let disputed = format!(
        "static __device__ __noinline__ int times(int x, int k) {{ return x * k; }}
         __global__ void light(int *p) {{ *p = times(*p, 3); }}
         __global__ void heavy(int *p) {{ {} *p = times(*p, 5); }}",
        "p[1] += 2; ".repeat(400)
    );
    let cases = [
        ("small", FILL.into(), "it has too little work"),
        ("linked", FILL.into(), "its device code is relocatable"),
        ("debug", FILL.into(), "it keeps line or debug information"),
        ("latin", b"#pragma caf\xe9".into(), "it is not UTF-8"),
        (
            "place",
            b"int line(int at = __builtin_LINE());".into(),
            "it uses `std::source_location` or `__builtin_LINE`",
        ),
        ("method", with(method), "every shard would have the `static` variable"),
        ("pointer", with(pointer), "its device code uses a pointer to a function"),
        ("disputed", with(&disputed), "shards disagree on `_Z"),
    ];
    for (name, source, _) in &cases {
        project.write(&format!("kernels/{name}.cu"), source);
    }
    project.consumer("").policy(
        "verbose = true\n[cuda]\ntargets = ['sm_90']\n\
         [[source]]\nfiles = 'kernels/linked.cu'\nlink = true\nrdc = true\n\
         [[source]]\nfiles = 'kernels/debug.cu'\nflags = ['-G']",
    );
    let log = project.cargo("check").succeeded().text;
    let remarks: Vec<_> = log.lines().filter(|line| line.contains(": compiled ")).collect();
    assert_has(remarks.join("\n"), &["compiled in "]);
    for (.., reason) in cases {
        assert_has(remarks.join("\n"), &[&format!("compiled whole: {reason}")]);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
#[expect(unsafe_code, reason = "a launch is unsafe")]
fn on_a_gpu_kernels_of_different_shards_share_their_variables() {
    let project = project();
    let context = CudaContext::new(0).unwrap();
    let mut build = build(&project, true);
    let report =
        build.options(Backend::Cuda, Options::new().targets(["native"])).try_run().unwrap();
    assert!(ptx(&project, &report).starts_with(BANNER));

    let image = Ptx::from_binary(project.image(&report, Format::Fatbin));
    let module = context.load_module(image).unwrap();
    let stream = context.default_stream();
    let mut out = stream.alloc_zeros::<i32>(3).unwrap();
    let one_thread =
        LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    let adds = (10..90).map(|number| format!("add{number}"));
    let counts = (1..=8).map(|number| format!("counts{number}"));
    for name in adds.chain(counts).chain(["reads".to_owned()]) {
        let kernel = module.load_function(&name).unwrap();
        // SAFETY: each of these takes one pointer, to at most three integers.
        unsafe { stream.launch_builder(&kernel).arg(&mut out).launch(one_thread) }.unwrap();
    }
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [40 * 3 + 40 * 5, 8, 7 + 80 * 2]);
}
