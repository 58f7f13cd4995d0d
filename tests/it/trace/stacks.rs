//! Stacks without a bound, and what callees add to a kernel.

use kernelsmith::Rule;
use kernelsmith::report::{DynamicStack, Format};

use super::said;
use crate::support::{Project, assert_has, flagged, kernel};

const GENEROUS: &str = "lints.stack-frame = { level = \"deny\", limit = 1_000_000 }\n";

/// Valid CUDA and HIP, which has no `alloca`. `fixed` has a bounded stack, and the others have none.
const STACKS: &str = "#define FUNCTION __attribute__((device, noinline))
    #define KERNEL extern \"C\" __attribute__((global)) void
    FUNCTION int fib(int n) { return n < 2 ? n : fib(n - 1) * fib(n - 2); }
    FUNCTION int pick(int* p) { volatile int table[64]; table[p[0]] = 1; return table[p[1]]; }
    KERNEL recurses(int* p) { *p = fib(*p); }
    #ifndef __HIP__
    KERNEL allocates(int* p, int n) { volatile int* t = (int*)alloca(n); t[*p] = 1; *p = t[1]; }
    #endif
    KERNEL calls_unknown(int* p, int (*f)(int, int, int)) { *p = f(1, 2, 3); }
    KERNEL fixed(int* p) { *p = pick(p); }";

#[test]
fn a_recursive_frame_is_measured_and_called_unbounded() {
    let error = Project::fault("recursion-stack-zero").fails();
    let report = error.report().unwrap();
    let bytes = kernel(report, "tree").stack_bytes.unwrap();
    assert!(bytes >= 800 && flagged(report, Rule::StackFrame) == ["tree"], "{error}");
    assert_has(error, &[&format!("an unbounded stack of {bytes} bytes or more"), "recurses"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn no_limit_lets_an_unbounded_stack_pass_in_cuda_or_hip() {
    let project = Project::new();
    project.write("kernels/k.cu", STACKS).write("kernels/k.hip", STACKS);
    let error = project.policy(&format!("{GENEROUS}[hip]\ntargets = [\"gfx90a\"]")).fails();
    let report = error.report().unwrap();
    assert_eq!(flagged(report, Rule::StackFrame), ["allocates", "calls_unknown", "recurses"]);
    for name in ["calls_unknown", "recurses"] {
        assert_has(said(report, Rule::StackFrame, name), &["unbounded", "sm_90", "gfx90a"]);
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_baseline_waives_an_unbounded_stack_only_if_it_was_unbounded_then() {
    let project = Project::cuda(STACKS);
    project.policy(GENEROUS).build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    assert_eq!(flagged(&project.passes(), Rule::StackFrame), [""; 0]);
    let error = project.edit("kernels/k.cu", "pick(p);", "fib(*p);").fails();
    assert_eq!(flagged(error.report().unwrap(), Rule::StackFrame), ["fixed"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn recursion_and_alloca_in_another_file_are_found_by_the_device_link() {
    let project = Project::cuda(
        "__device__ int fib(int), allocate(int), square(int);
        extern \"C\" __global__ void recurses(int* p) { *p = fib(*p); }
        extern \"C\" __global__ void allocates(int* p) { *p = allocate(*p); }
        extern \"C\" __global__ void fixed(int* p) { *p = square(*p); }",
    );
    project.write(
        "kernels/callees.cu",
        "__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) * fib(n - 2); }
        __device__ int allocate(int n) { volatile int* t = (int*)alloca(n); t[n / 8] = 1; return t[1]; }
        __device__ int square(int n) { return n * n; }",
    );
    let linked = "[[source]]\nfiles = [\"kernels/*.cu\"]\nlink = true\nrdc = true";
    let error = project.policy(&format!("{GENEROUS}{linked}")).fails();
    let report = error.report().unwrap();
    assert_eq!(flagged(report, Rule::StackFrame), ["allocates", "recurses"]);
    assert_eq!(kernel(report, "fixed").dynamic_stack, Some(DynamicStack::No));
    assert!(kernel(report, "recurses").stack_bytes > Some(0));
}

#[test]
fn a_ready_made_cubin_that_may_hide_recursion_does_not_pass() {
    let compiled = Project::cuda(STACKS);
    let cubin = compiled.image(&compiled.passes(), Format::Cubin);
    let project = compiled.sibling("ready");
    let error = project.write("kernels/k.cubin", cubin).policy(GENEROUS).fails();
    assert_has(error, &["stack-frame", "cannot be checked", "recursion"]);
}

#[test]
fn callees_that_exclude_each_other_do_not_add_up() {
    let report = Project::fault("callee-saves").passes();
    let drop = kernel(&report, "drop");
    assert!(drop.spill_bytes <= drop.stack_bytes && drop.spilling_callees.len() == 1, "{drop:?}");
    assert_has(said(&report, Rule::RegisterSpill, "drop"), &["saves its caller's registers"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_frame_that_printf_needs_is_not_blamed_on_an_array() {
    let source = r#"#ifdef __HIP__
        #include <hip/hip_runtime.h>
        #endif
        #include <stdio.h>
        extern "C" __global__ void prints(float* p) { printf("%f", *p); }
        extern "C" __global__ void indexes(int* p) { volatile int t[64]; t[*p] = 1; *p = t[1]; }"#;
    let project = Project::new();
    project.write("kernels/k.cu", source).write("kernels/k.hip", source);
    let report =
        project.policy("lints.stack-frame = \"warn\"\n[hip]\ntargets = [\"gfx90a\"]").passes();
    let count = |name, words| said(&report, Rule::StackFrame, name).matches(words).count();
    assert_eq!((count("prints", "`printf`"), count("indexes", "unroll")), (2, 2));
}

#[test]
fn a_frame_that_a_sine_needs_is_not_blamed_on_an_array_and_the_advice_removes_it() {
    let project = Project::cuda(
        r#"extern "C" __global__ void turns(double* p) { *p = cos(*p); }
           extern "C" __global__ void cured(double* p) { *p = sinpi(*p) + __sinf(*p); }"#,
    );
    let report = project.policy("lints.stack-frame = 'warn'").passes();
    assert_eq!(flagged(&report, Rule::StackFrame), ["turns"]);
    assert_has(said(&report, Rule::StackFrame, "turns"), &["of 40 bytes", "`sinpi`"]);
}
