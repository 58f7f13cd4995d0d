//! What overrides select, how they combine, and what is said of those that select nothing.

use kernelsmith_model::{AccessKind, GenericAccess, Location};

use super::*;

fn overriding(selectors: &str, lint: &str) -> String {
    format!("[[override]]\nreason = 'r'\n{selectors}\nlints.{lint}\n")
}

#[test]
fn each_key_of_a_rule_comes_from_the_last_override_that_gives_it() {
    for (general, first, second, expected) in [
        ("", "'deny'", "{ limit = 4 }", "deny register-spill"),
        (DENY, "'warn'", "{ limit = 4 }", "warn register-spill"),
        (DENY, "'allow'", "{ limit = 4 }", "deny register-spill"),
        ("", "'allow'", "{ limit = 4 }", "warn register-spill"),
        ("", "{ limit = 8 }", "'deny'", "override register-spill"),
        (DENY, "{ limit = 4 }", "'allow'", "override register-spill"),
    ] {
        let [a, b] = [first, second].map(|it| overriding("", &format!("register-spill = {it}")));
        let verdict = verdict(&format!("{general}{a}{b}"), None, &module(vec![spilling("k", 8)]));
        assert_eq!(outcome(&verdict), expected, "{general}{first}, then {second}");
    }
}

#[test]
fn each_entry_of_a_selector_that_matches_nothing_is_named() {
    let mut module = module(vec![spilling("small", 0), spilling("big", 0)]);
    module.images[0].target = "sm_90a".parse().unwrap();
    for (selectors, expected) in [
        (
            "kernel = ['small', 'b*']\nsource = ['k', 'kernels']\nbuild = ['kernels', 'mo*']",
            &[][..],
        ),
        ("kernel = ['small', 'bgi']", &["`bgi` in the override \"r\" matches no kernel"]),
        ("kernel = ['x', 'y']", &["`x`", "`y`"]),
        (
            "source = ['k', 'kernel/k.cu']",
            &["`kernel/k.cu` in the override \"r\" matches no source"],
        ),
        ("source = 'nowhere'\nkernel = 'big'", &["`nowhere`"]),
        ("build = 'moe'\nkernel = 'of_moe'", &[]),
        ("build = 'meo'", &["`meo` in the override \"r\" matches no build"]),
        ("build = ['kernels', 'meo']", &["`meo`"]),
        ("target = 'sm_90'", &["`sm_90` in the override \"r\" matches no target"]),
        ("target = ['sm_90', 'sm_90a', 'sm_80']", &[]),
        ("backend = 'cuda'\ntarget = ['gfx90a', 'sm_80', 'gfx1*']", &["`gfx90a`", "`gfx1*`"]),
        ("backend = ['cuda', 'hip']\ntarget = ['gfx90a', 'sm_80']", &[]),
        (
            "kernel = 'big'\nlints.compiler-warning = 'deny'",
            &["`compiler-warning` in the override"],
        ),
        ("kernel = 'bgi'\nlints.unused-override = 'allow'", &[]),
    ] {
        let policy = overriding(selectors, "register-spill = 'deny'");
        let policy = format!("builds = ['kernels', 'moe']\n{policy}");
        let sandbox = Sandbox::with(&[("kernelsmith.toml", &policy)]);
        let findings = verdict_of(&sandbox.load(&[]).1, None, &module).findings;
        assert_eq!(findings.len(), expected.len(), "{selectors}: {findings:?}");
        assert!(findings.iter().zip(expected).all(|(it, start)| it.message.starts_with(start)));

        sandbox.write(".cargo-checksum.json", "");
        assert_eq!(verdict_of(&sandbox.load(&[]).1, None, &module).findings, []);
    }
}

#[test]
fn a_kernel_outside_the_selected_header_is_reported_unless_a_finding_of_it_can_lie_there() {
    let at = |name, file| Kernel { location: Some(Location::new(file, 1)), ..spilling(name, 0) };
    let module = module(vec![at("theirs", "third/t.cuh"), at("ours", "kernels/k.cu")]);
    for (kernel, rule, unused) in [
        ("theirs", "register-spill", 0),
        ("ours", "register-spill", 1),
        ("ours", "global-address-space", 0),
    ] {
        let selectors = format!("source = 'third'\nkernel = '{kernel}'");
        let policy = overriding(&selectors, &format!("{rule} = 'allow'"));
        assert_eq!(verdict(&policy, None, &module).findings.len(), unused, "{policy}");
    }
}

#[test]
fn a_build_that_the_script_does_not_name_can_be_declared() {
    let entry = overriding("build = 'moe'", "registers = 'deny'");
    let module = module(Vec::new());
    let help = verdict(&entry, None, &module).findings[0].help.clone().unwrap();
    assert!(help.contains("list the names of all its builds in `builds`"), "{help}");
    assert_eq!(
        outcome(&verdict(&format!("builds = ['kernels', 'moe']\n{entry}"), None, &module)),
        ""
    );
}

#[test]
fn a_named_build_takes_an_unknown_name_for_that_of_a_sibling() {
    let entry = overriding("build = 'attention'", "registers = 'deny'");
    let sandbox = Sandbox::with(&[("kernelsmith.toml", &entry)]);
    let builder = kernelsmith_config::Settings::default();
    let config = Config::load(&sandbox.context(&[]), "moe", None, &builder).unwrap();
    assert_eq!(verdict_of(&config, None, &module(Vec::new())).findings, []);
}

#[test]
fn stubs_give_no_finding_and_no_notice() {
    let policy = format!(
        "{DENY}lints.regression = 'deny'\n{}",
        overriding("kernel = 'x'", "registers = 'deny'")
    );
    let stub = Module { stub: true, ..module(vec![Kernel::named("k", "k")]) };
    let verdict = verdict(&policy, Some((&module(vec![spilling("old", 8)]), "12")), &stub);
    assert_eq!((outcome(&verdict), verdict.notices), (String::new(), Vec::new()));
}

#[test]
#[cfg(unix)]
fn a_folder_selects_the_findings_in_its_headers_however_either_path_is_spelt() {
    let sandbox = Sandbox::with(&[("../lib/include/gemm.h", ""), ("kernels/k.cu", "")]);
    std::os::unix::fs::symlink(sandbox.path("../lib"), sandbox.path("vendor")).unwrap();
    let absolute = sandbox.path("../lib").canonicalize().unwrap().display().to_string();
    for folder in ["../lib", "vendor", &absolute] {
        let at = Some(Location::new(format!("{folder}/include/gemm.h"), 1));
        let mut module = module(vec![Kernel { location: at.clone(), ..spilling("k", 8) }]);
        module.warnings.push(CompilerWarning { location: at, message: "unused".into() });
        for selector in ["../lib", "vendor/", &absolute, "../lib/**/*.h", "**/include", "vendor/x"]
        {
            let lints = "register-spill = 'allow'\nlints.compiler-warning = 'allow'";
            sandbox
                .write("kernelsmith.toml", &overriding(&format!("source = '{selector}'"), lints));
            let expected = match selector {
                "vendor/x" => "warn register-spill, warn compiler-warning, warn unused-override",
                _ => "override compiler-warning, override register-spill",
            };
            let verdict = verdict_of(&sandbox.load(&[]).1, None, &module);
            assert_eq!(outcome(&verdict), expected, "{selector} for a header in {folder}");
        }
    }
}

#[test]
fn an_override_for_a_librarys_folder_leaves_the_users_own_accesses_denied() {
    let site = |file, count| GenericAccess {
        kind: AccessKind::Load,
        count,
        location: Some(Location::new(file, 7)),
        argument: None,
        excuse: None,
        cure: None,
    };
    let policy = "lints.global-address-space = 'deny'\n".to_owned()
        + &overriding("source = '/lib'", "global-address-space = 'allow'");
    for defined_in in ["/lib/kernel.h", "kernels/k.cu"] {
        let kernel = Kernel {
            location: Some(Location::new(defined_in, 1)),
            generic_accesses: Some(5),
            generic_sites: vec![site("/lib/load.h", 3), site("kernels/k.cu", 2)],
            ..spilling("k", 0)
        };
        let verdict = verdict(&policy, None, &module(vec![kernel]));
        assert_eq!(outcome(&verdict), "deny global-address-space, override global-address-space");
        let own = &verdict.findings[0];
        let theirs = &verdict.waived[0].finding;
        assert_eq!((own.value, own.file.as_deref()), (Some(2), Some("kernels/k.cu")));
        assert_eq!((theirs.value, theirs.file.as_deref()), (Some(3), Some("/lib/load.h")));
    }
}
