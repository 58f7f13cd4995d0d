//! Generic accesses that must be flagged, and those that must not.

use kernelsmith::Rule;
use kernelsmith::report::{AccessKind, Excuse};

use super::said;
use crate::support::{Project, assert_has, flagged, kernel};

#[test]
fn a_pointer_that_is_put_together_from_bytes_is_still_its_arguments() {
    let error = Project::fault("generic-excused").fails();
    let report = error.report().unwrap();
    assert_eq!(flagged(report, Rule::GlobalAddressSpace), ["control", "copied", "packed"]);
    for (name, argument) in [("control", "`a`"), ("copied", "`args`"), ("packed", "`a`")] {
        assert_has(said(report, Rule::GlobalAddressSpace, name), &[argument, "only at times"]);
    }
}

#[test]
fn an_object_in_shared_memory_that_points_to_shared_memory_is_excused() {
    let report = Project::fault("shared-only").passes();
    assert_eq!(kernel(&report, "k").generic_accesses, Some(4));
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), [""; 0]);
}

#[test]
fn the_store_that_the_compiler_adds_to_a_launch_from_the_device_is_excused() {
    let project = Project::fault("device-launch");
    let linked = "[[source]]\nfiles = [\"kernels/k.cu\"]\nlink = true\n";
    project.write("kernelsmith.toml", project.read("kernelsmith.toml") + linked);
    let report = project.passes();
    assert_eq!((report.findings.len(), kernel(&report, "parent").generic_accesses), (0, Some(1)));
}

#[test]
fn a_virtual_call_is_blamed_for_its_object_and_not_for_its_vtable() {
    let report = Project::fault("callee-saves").passes();
    let sites = &kernel(&report, "drop").generic_sites;
    let (excused, blamed): (Vec<_>, Vec<_>) = sites.iter().partition(|site| site.excuse.is_some());
    assert!(excused.iter().all(|site| site.excuse == Some(Excuse::Toolkit)), "{sites:?}");
    assert!(excused.iter().any(|site| site.kind == AccessKind::Load), "{sites:?}");
    // Every store in the destructors sets the object's vtable pointer.
    assert!(
        !blamed.is_empty() && blamed.iter().all(|site| site.kind == AccessKind::Load),
        "{sites:?}"
    );
}

#[test]
fn a_pointer_of_unknown_origin_is_flagged_as_untraced_and_the_cure_works() {
    let project = Project::cuda(
        "__device__ unsigned long long address;
        #define POINTER __shared__ int tile[64]; int* p = c ? tile : (int*)address;
        extern \"C\" __global__ void unknown(int c) { POINTER atomicAdd(p, 1); }
        extern \"C\" __global__ void cured(int c) { POINTER __builtin_assume(__isShared(p)); atomicAdd(p, 1); }",
    );
    let report = project.passes();
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), ["unknown"]);
    assert_has(said(&report, Rule::GlobalAddressSpace, "unknown"), &["could not be traced"]);
}
