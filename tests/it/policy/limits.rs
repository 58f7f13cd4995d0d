//! `device-limits`.

use kernelsmith::{Report, Rule};

use crate::support::{Project, assert_has};

fn messages(report: &Report) -> Vec<&str> {
    let findings = report.findings.iter().filter(|finding| finding.rule == Rule::DeviceLimits);
    findings.map(|finding| &*finding.message).collect()
}

#[test]
fn wgsl_is_held_to_webgpu_once_for_all_targets_and_also_as_source() {
    let project = Project::fault("nonportable");
    assert_eq!(messages(&project.write("kernelsmith.toml", "").passes()), [""; 0]);
    for targets in ["['source']", "['vulkan1.1', 'vulkan1.3']"] {
        let policy = format!("lints.device-limits = 'deny'\n[wgsl]\ntargets = {targets}");
        let denied = project.write("kernelsmith.toml", policy).fails();
        let expected = [
            "`k` needs the feature shader-int64, which the `webgpu` profile lacks",
            "`main` of `k` has 2048 invocations along x, and the `webgpu` profile allows 256",
            "`main` of `k` has 4096 invocations per workgroup, and the `webgpu` profile allows 256",
            "`main` of `k` uses group 9, which takes 10 groups, and the `webgpu` profile allows 4",
        ];
        assert_eq!(messages(denied.report().unwrap()), expected, "{targets}");
    }

    let own = "[lints.device-limits]\nfeatures = ['SHADER_INT64']\n\
               limits = { workgroup_size_x = 2048, workgroup_invocations = 4096, groups = 8 }";
    let warned = project.write("kernelsmith.toml", own).passes();
    assert_eq!(
        messages(&warned),
        ["`main` of `k` uses group 9, which takes 10 groups, and the policy allows 8"]
    );
    let blessed = project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    let waived = blessed.waived.iter().filter(|it| it.finding.rule == Rule::DeviceLimits);
    assert_eq!((messages(&blessed).len(), waived.count()), (0, 1));
    assert_has(project.edit("kernelsmith.toml", "groups", "grups").fails(), &["grups", "`groups`"]);
}

#[test]
fn a_glsl_shader_is_held_to_the_minimums_of_its_version_of_vulkan() {
    let project = Project::new();
    project.write(
        "kernels/k.comp",
        "#version 450\n#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require\n\
         layout(local_size_x = 256) in;\nlayout(push_constant) uniform P { int ints[40]; };\n\
         layout(binding = 0) buffer B { int v; } b[5];\nlayout(binding = 1) uniform U { vec4 table[1025]; };\n\
         void main() { b[4].v = int(int16_t(ints[39]) * int16_t(table[b[0].v].x)); }",
    );
    let found = |profile: &str| {
        let report = project
            .write("kernelsmith.toml", format!("[lints.device-limits]\nlevel = 'warn'\n{profile}"))
            .passes();
        messages(&report).join("\n")
    };
    let by_default = found("");
    let parts = [
        "shaderInt16",
        "256 invocations along x",
        "5 storage buffers",
        "16400 bytes in the uniform buffer",
        "160 bytes of push constants",
    ];
    assert_has(&by_default, &parts);
    assert_eq!(by_default.lines().count(), 6, "{by_default}");
    assert_eq!(
        found("profile = 'vulkan1.4'"),
        "`main` of `k` has 5 storage buffers, and the `vulkan1.4` profile allows 4"
    );
    assert_eq!(found("profile = 'custom'"), "");
}
