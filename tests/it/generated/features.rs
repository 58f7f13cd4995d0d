//! Settings that need a Cargo feature of the emitter.

use crate::cuda::FILL;
use crate::support::{Project, REPOSITORY, assert_has};

#[test]
#[ignore = "slow: scripts/slow"]
fn a_setting_for_bindings_needs_their_feature_and_fails_before_any_compile() {
    let project = Project::cuda("no compiler takes this");
    let dependency = format!(
        "path = {REPOSITORY:?}, default-features = false, features = ['cuda', 'hip', 'metal']"
    );
    project
        .consumer("print!(\"{}\", kernels::cuda::k::FILL.symbol);")
        .manifest_with(&dependency, "");
    for (policy, setting) in [
        ("bindings = true", "`bindings = true` needs"),
        ("[[source]]\nfiles = 'kernels/k.cu'\nbindings = true", "`bindings = true` needs"),
        ("[families]\nfill = 'fill_{T}'", "`[families]` needs"),
        ("[types]\nf16 = 'half::f16'", "`[types]` needs"),
    ] {
        let text = project.policy(policy).cargo("check").failed().text;
        assert_has(&text, &["error[feature-off]", setting, "features = [\"bindings\"] }"]);
        assert!(!text.contains("compile-failed"), "{text}");
    }

    // A crate's own feature may turn on both a source and kernelsmith's feature.
    let disabled = "[[source]]\nfiles = 'kernels/typed.cu'\nenabled = false\nbindings = true";
    project.write("kernels/k.cu", FILL).write("kernels/typed.cu", FILL);
    project.policy(&format!("[types]\nf16 = 'half::f16'\n{disabled}"));
    assert_eq!(project.cargo("run").succeeded().stdout, "fill");
}
