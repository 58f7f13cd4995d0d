//! `binary-size`.

use crate::support::{Project, assert_has};

#[test]
#[ignore = "slow: scripts/slow"]
fn a_module_and_the_build_are_held_to_their_limits_and_to_the_baseline() {
    let project = Project::cuda("extern \"C\" __global__ void small(float* p) { *p = 1; }");
    let large = "extern \"C\" __global__ void large(float* p) {\n#pragma unroll\nfor (int i = 0; i < 400; i++) p[i] *= p[i + 7]; }\n\
                 extern \"C\" __global__ void beside(float* p) { *p = 1; }";
    let report = project.write("kernels/big.cu", large).passes();
    let on_disk = |at: usize| -> u64 {
        report.modules[at]
            .images
            .iter()
            .map(|it| project.out_dir().join(&it.file).metadata().unwrap().len())
            .sum()
    };
    let big = on_disk(0);
    let total = on_disk(0) + on_disk(1);
    let limits = |limit, total| {
        format!("lints.binary-size = {{ level = 'deny', limit = {limit}, total = {total} }}\n")
    };
    assert_eq!(project.policy(&limits(big, total)).passes().findings, []);

    let denied = project.policy(&limits(big - 1, total - 1)).fails();
    assert_eq!(denied.report().unwrap().findings.len(), 2);
    let of_module = format!("`big` embeds {big} bytes");
    let of_build = format!("the build embeds {total} bytes");
    assert_has(
        denied,
        &[&of_module, &of_build, "over all targets, are `large` (", "largest modules are `big`"],
    );

    let budget = format!(
        "[[override]]\nsource = 'big'\nreason = 'unrolled'\nlints.binary-size.limit = {big}\n"
    );
    assert_eq!(
        project.policy(&format!("{}{budget}", limits(big - 1, total))).passes().waived.len(),
        1
    );

    project
        .policy(&limits(20_000, 20_000))
        .build()
        .env("KERNELSMITH_BLESS", "1")
        .try_run()
        .unwrap();
    assert_eq!(project.edit("kernels/big.cu", "400", "300").passes().waived.len(), 2);
    assert_has(
        project.edit("kernels/big.cu", "300", "500").fails(),
        &[&format!("(baseline {big} → ")],
    );
}
