//! `report`, `bless` and `diff` on libraries.

use super::{DENY_SPILLS, FINDINGS, PLAIN, SPILLING, listing, named};
use crate::support::{Project, assert_has};

#[test]
fn two_versions_of_a_library_are_compared_and_one_is_blessed() {
    let project = Project::new();
    let local = |source: &str| format!("static {}", named(source, "local"));
    project.write("a.cu", local(PLAIN) + "void a() { local<<<1, 1>>>(0); }");
    project.write(
        "b.cu",
        local(&PLAIN.replace("*= 2", "= sinf(x[1])")) + "void b() { local<<<1, 1>>>(0); }",
    );
    project.write("old/c.cu", named(&PLAIN.replace("x)", "x, int)"), "tuned"));
    project.write("new/c.cu", named(SPILLING, "tuned"));
    project.shell(
        "for file in a b old/c new/c; do nvcc -c -arch=sm_90 -Xcompiler -fPIC $file.cu -o $file.o; done
         ar rcs old/libk.a a.o b.o old/c.o && ar rcs new/libk.a a.o new/c.o
         c++ -shared -s a.o b.o new/c.o -o libk-2.so",
    );
    let stripped = listing(&project.checked("libk-2.so", 0));
    assert_eq!(stripped, ["k-2 sm_90 local", "k-2 sm_90 local#2", "k-2 sm_90 tuned"]);

    let changes = project.cli("diff old/libk.a new/libk.a --check", FINDINGS).stdout;
    assert_has(changes, &["3 kernels: 1 worse, 1 gone, 1 unchanged", "tuned(float*, int)  k/c"]);
    assert_has(project.cli("diff new/libk.a libk-2.so --check", 0).stdout, &["1 new, 2 unchanged"]);

    project.policy(&format!("{DENY_SPILLS}lints.regression = 'deny'"));
    assert_has(project.cli("bless old/libk.a", 0).text, &["Blessed 3 kernels"]);
    assert_has(project.read("kernelsmith-baseline.toml"), &["\"k/b\""]);
    assert_has(
        project.cli("report new/libk.a", FINDINGS).stdout,
        &["`tuned` spills", "(baseline 0 →"],
    );
    assert_has(project.cli("diff kernelsmith-baseline.toml new/libk.a", 0).stdout, &["1 worse"]);

    project.shell("cp new/libk.a old");
    project.cli("bless old/libk.a", 0);
    assert!(!project.read("kernelsmith-baseline.toml").contains("\"k/b\""));
    assert_has(project.cli("check old/libk.a", 0).stdout, &["0 denied, 0 warnings, 1 waived"]);
}
