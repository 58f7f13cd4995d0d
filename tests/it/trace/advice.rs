//! Advice is in the language of the source, and about the cause.

use kernelsmith::Rule;

use super::said;
use crate::support::{Project, assert_has, flagged, kernel};

#[test]
#[cfg(feature = "spirv")]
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
