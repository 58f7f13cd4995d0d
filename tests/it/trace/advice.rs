//! Advice is in the language of the source, and about the cause.

use kernelsmith::Rule;

use super::said;
use crate::support::{Project, assert_has, flagged, kernel};

#[test]
#[ignore = "slow: scripts/slow"]
fn a_spill_in_opencl_is_cured_by_the_attribute_that_the_advice_names() {
    let project = Project::new();
    project.fixture("opencl/spill.cl").policy("[opencl]\ntargets = [\"gfx90a\"]");
    let advice = said(&project.passes(), Rule::RegisterSpill, "starved");
    assert_has(&advice, &["reqd_work_group_size"]);
    assert!(!advice.contains("launch bounds"), "{advice}");
    project.edit("kernels/spill.cl", "size(1024,", "size(64,");
    assert_eq!(flagged(&project.passes(), Rule::RegisterSpill), [""; 0]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_volatile_pointer_in_hip_is_named_as_the_cause_and_the_cure_works() {
    let project = Project::new();
    project.policy("[hip]\ntargets = [\"gfx90a\", \"gfx1030\"]").write(
        "kernels/k.hip",
        "#define KERNEL extern \"C\" __attribute__((global)) void
        KERNEL loads(volatile float* p, float* out) { *out = *p; }
        KERNEL stores(volatile float* p) { *p = 1; }
        KERNEL other(unsigned long p) { *(float*)p += 1; }
        KERNEL cured(volatile float* p) { *(volatile __attribute__((address_space(1))) float*)p += 1; }",
    );
    let report = project.passes();
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), ["loads", "other", "stores"]);
    for (name, targets) in [("loads", 2), ("stores", 2), ("other", 0)] {
        let advice = said(&report, Rule::GlobalAddressSpace, name);
        assert_eq!(advice.matches("drop `volatile`").count(), targets, "{advice}");
    }
}

#[test]
fn handwritten_ptx_gets_advice_in_ptx() {
    let project = Project::new();
    project.policy("").write(
        "kernels/k.ptx",
        ".version 8.0\n.target sm_80\n.address_size 64
        .visible .entry fill(.param .u64 out) { .reg .u64 a; ld.param.u64 a, [out]; st.u32 [a], 0; }",
    );
    let report = project.passes();
    assert_eq!(kernel(&report, "fill").generic_accesses, Some(1));
    let advice = said(&report, Rule::GlobalAddressSpace, "fill");
    assert_has(advice, &["its argument `out`", "`cvta.to.global`"]);
}

#[test]
fn a_pointer_that_is_aligned_as_an_integer_is_told_of_cures_that_work() {
    let project = Project::cuda(
        "#define KERNEL extern \"C\" __global__ void
        KERNEL rounds(char* p) { atomicOr((int*)((size_t)p & ~3ull), 1); }
        KERNEL subtracts(char* p) { atomicOr((int*)(p - ((size_t)p & 3)), 1); }
        KERNEL converts(char* p) {
            atomicOr((int*)__cvta_global_to_generic(__cvta_generic_to_global(p) & ~3ull), 1);
        }",
    );
    let report = project.policy("").passes();
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), ["rounds"]);
    let advice = said(&report, Rule::GlobalAddressSpace, "rounds");
    assert_has(advice, &["`p - ((size_t)p & 3)`", "__cvta_global_to_generic"]);
}

#[test]
fn an_index_whose_low_bits_are_cleared_is_not_taken_for_an_aligned_address() {
    let report = Project::fault("aligned-help").passes();
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace).len(), 1);
    let findings = report.findings.iter().filter(|it| it.rule == Rule::GlobalAddressSpace);
    let advice = format!("{:?}", findings.collect::<Vec<_>>());
    assert!(!advice.contains("aligned"), "{advice}");
    assert_has(advice, &["`__builtin_assume(__isGlobal(pointer))`", "`__isShared`"]);
}

#[test]
fn code_that_the_author_may_not_have_written_is_named_as_such() {
    let project = Project::cuda(
        "#define KERNEL extern \"C\" __global__ void
        __device__ int* somewhere;
        KERNEL builtin(int* p) { __nv_atomic_fetch_add(p, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE); }
        KERNEL header() { atomicAdd(somewhere + (size_t)somewhere % 3, 1); }",
    );
    let report = project.policy("").passes();
    assert_has(said(&report, Rule::GlobalAddressSpace, "builtin"), &["`cuda::atomic_ref`"]);
    assert_has(said(&report, Rule::GlobalAddressSpace, "header"), &["toolkit header", "override"]);
}

#[test]
fn the_cast_that_hip_is_told_of_cures_a_function_that_takes_a_plain_pointer() {
    let project = Project::new();
    project.policy("[hip]\ntargets = [\"gfx90a\"]").write(
        "kernels/k.hip",
        "#define KERNEL extern \"C\" __attribute__((global)) void
        __attribute__((device)) void add(int* p) { __atomic_fetch_add(p, 1, __ATOMIC_RELAXED); }
        KERNEL plain(unsigned long p) { add((int*)p); }
        KERNEL cured(unsigned long p) { add((int*)(__attribute__((address_space(1))) int*)p); }",
    );
    let report = project.passes();
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), ["plain"]);
    let advice = said(&report, Rule::GlobalAddressSpace, "plain");
    assert_has(advice, &["`(T*)(__attribute__((address_space(1))) T*)"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_spill_in_unoptimised_hip_is_not_blamed_on_its_block_size() {
    let project = Project::new();
    project.policy("[hip]\ntargets = [\"gfx90a\"]\nflags = [\"-O0\"]").write(
        "kernels/k.hip",
        "#include <hip/hip_runtime.h>
        extern \"C\" __global__ void k(int* o) { o[threadIdx.x] = 1; }",
    );
    assert_has(said(&project.passes(), Rule::RegisterSpill, "k"), &["allows 128", "optimisation"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_kernel_of_the_toolkit_is_not_to_be_edited_and_the_override_that_is_offered_suppresses_it() {
    let project = Project::cuda(
        "#include <cub/util_device.cuh>\nvoid launch() { cub::detail::EmptyKernel<void><<<1, 1>>>(); }",
    );
    let strict = "lints.registers = { level = 'warn', limit = 1 }\n";
    let report = project.policy(strict).passes();
    let help = report.findings[0].help.as_ref().unwrap();
    assert_has(help, &["this kernel is the toolkit's"]);

    let source = help.split('`').nth(1).unwrap();
    let allowed =
        format!("{strict}[[override]]\n{source}\nreason = 'CUB'\nlints.registers = 'allow'");
    let report = project.policy(&allowed).passes();
    assert_eq!((report.findings.len(), report.waived.len()), (0, 1));
}

#[test]
fn an_array_that_a_thread_indexes_leaves_the_stack_by_the_choice_that_the_advice_names() {
    let project = Project::cuda(
        "#define KERNEL(name, pick) extern \"C\" __global__ void name(float* p, int i) { \\
            float sums[8][2]; \\
            for (int j = 0; j < 16; j++) sums[j / 2][j % 2] = p[j] * p[16 + j]; \\
            for (int j = 0; j < 8; j++) p[j] = pick; }
        KERNEL(indexes, sums[j][i])
        KERNEL(chooses, i == 0 ? sums[j][0] : sums[j][1])",
    );
    let report = project.policy("lints.stack-frame = \"warn\"").passes();
    assert_eq!(flagged(&report, Rule::StackFrame), ["indexes"]);
    assert_has(said(&report, Rule::StackFrame, "indexes"), &["`i == 0 ? a[0] : a[1]`"]);
}
