//! Cubins and fatbins that are embedded, and the folders in which JITs keep them.

use kernelsmith::Rule;
use kernelsmith::report::Format;

use super::{DENY_SPILLS, FINDINGS, GENERIC, SPILLING, listing, named};
use crate::support::{Project, assert_has, flagged, images, kernel};

#[test]
fn a_precompiled_cubin_or_compressed_fatbin_that_spills_is_denied() {
    let project = Project::new();
    project.write("k.cu", named(SPILLING, "hot")).shell(
        "nvcc -cubin -arch=sm_90 k.cu && nvcc -fatbin -arch=sm_90 -Xfatbin -compress-all k.cu",
    );
    let report = project.report_on("k.fatbin");
    assert_eq!(images(&report), ["fatbin all", "cubin sm_90"]);
    let embedded: Vec<_> = report.modules[0].images.iter().map(|image| image.size > 0).collect();
    assert_eq!(embedded, [true, false]);
    for file in ["k.cubin", "k.fatbin"] {
        assert_has(project.policy(DENY_SPILLS).refusal_of(file), &["`hot` spills"]);
    }
}

#[test]
fn a_jit_s_cache_is_checked_as_it_is_and_kernels_of_one_name_stay_apart() {
    let project = Project::new();
    project
        .write("cache/A1/add.cu", named(GENERIC, "add"))
        .write("cache/B2/add.cu", named(SPILLING, "add"));
    project.write("cache/A1/add.json", "{}").write("cache/C3/launcher.so", "\x7fELF").shell(
        "cd cache
         for k in A1 B2; do nvcc -ptx -lineinfo -arch=sm_90a $k/add.cu -o $k/add.ptx; ptxas -arch=sm_90a $k/add.ptx -o $k/add.cubin; done
         { printf %040d 7; head -c -1 B2/add.cubin; } > of-cupy.cubin",
    );
    project.policy("lints.global-address-space = 'deny'");
    let report = project.checked("cache", FINDINGS);
    assert_eq!(listing(&report), ["A1/add sm_90a add", "B2/add sm_90a add", "of-cupy sm_90a add"]);
    let found: Vec<_> =
        report.findings.iter().map(|it| (it.rule, it.module.as_deref().unwrap())).collect();
    let spills = Rule::RegisterSpill;
    assert_eq!(
        found,
        [(Rule::GlobalAddressSpace, "A1/add"), (spills, "B2/add"), (spills, "of-cupy")]
    );
    assert_has(report.notices.concat(), &["cache/A1/add.cu and 1 more are not compiled"]);

    // A crate embeds both files as one module.
    let report =
        project.policy("").gate("cache/B2/add.cubin").file("cache/B2/add.ptx").try_run().unwrap();
    assert_eq!(images(&report), ["cubin sm_90a", "ptx compute_90a"]);
    assert_eq!(project.image(&report, Format::Ptx), project.read("cache/B2/add.ptx").as_bytes());
    assert_eq!(
        (flagged(&report, spills).len(), kernel(&report, "add").generic_accesses),
        (1, Some(0))
    );
}
