mod baseline;
mod selectors;

use kernelsmith_config::Config;
use kernelsmith_model::{
    Backend, Compiler, CompilerWarning, Figure, Format, Image, Kernel, Measurement, Module, Target,
    Unread,
};
use kernelsmith_testing::Sandbox;

use super::*;

const DENY: &str = "lints.register-spill = \"deny\"\n";

fn spilling(name: &str, bytes: u32) -> Kernel {
    Kernel { spill_bytes: Some(bytes), ..Kernel::named(name, name) }
}

fn module(kernels: Vec<Kernel>) -> Module {
    Module {
        interface: None,
        name: "k".to_owned(),
        backend: Backend::Cuda,
        source: "kernels/k.cu".to_owned(),
        variant: [].into(),
        prebuilt: false,
        stub: false,
        images: vec![Image::new(Target::sm(90), Format::Cubin, kernels)],
        warnings: Vec::new(),
    }
}

/// Judges `now` with nvcc 13, against a baseline that was blessed from `before` with that version.
fn verdict(policy: &str, before: Option<(&Module, &str)>, now: &Module) -> Verdict {
    verdict_of(&Sandbox::with(&[("kernelsmith.toml", policy)]).load(&[]).1, before, now)
}

/// As [`verdict`], under `KERNELSMITH_LINTS=deny`.
fn strict_verdict(policy: &str, before: (&Module, &str), now: &Module) -> Verdict {
    let sandbox = Sandbox::with(&[("kernelsmith.toml", policy)]);
    verdict_of(&sandbox.load(&[("KERNELSMITH_LINTS", "deny")]).1, Some(before), now)
}

fn verdict_of(config: &Config, before: Option<(&Module, &str)>, now: &Module) -> Verdict {
    let nvcc = |version: &str| {
        [Compiler { backend: Backend::Cuda, name: "nvcc".into(), version: version.into() }]
    };
    let modules = std::slice::from_ref(now);
    let compilers = &nvcc("13");
    let input = LintInput {
        modules,
        products: &[],
        left_out: &[],
        compilers,
        layouts: &kernelsmith_model::sets::Layouts::new(),
        policy: &config.policy,
        baseline: None,
    };
    let baseline = before.map(|(module, version)| {
        let mut baseline = Baseline::default();
        baseline.bless(LintInput {
            modules: std::slice::from_ref(module),
            compilers: &nvcc(version),
            ..input
        });
        Baseline::parse("baseline.toml", &baseline.to_string()).unwrap()
    });
    judge(LintInput { baseline: baseline.as_ref(), ..input })
}

/// "deny register-spill" for each finding, and "baseline register-spill" for each that is waived.
fn outcome(verdict: &Verdict) -> String {
    let found = verdict.findings.iter().map(|it| format!("{} {}", it.level, it.rule));
    let waived = verdict.waived.iter().map(|it| format!("{} {}", it.by, it.finding.rule));
    found.chain(waived).collect::<Vec<_>>().join(", ")
}

fn with_override(selector: &str, setting: &str) -> String {
    format!("{DENY}[[override]]\nreason = \"r\"\n{selector}\nlints.register-spill = {setting}\n")
}

#[test]
fn the_policy_and_its_overrides_decide_the_level() {
    for (policy, expected) in [
        (String::new(), "warn register-spill"),
        (DENY.to_owned(), "deny register-spill"),
        ("lints.register-spill = \"allow\"".to_owned(), ""),
        ("lints.register-spill = { level = \"deny\", limit = 8 }".to_owned(), ""),
        (with_override("kernel = \"k*\"", "\"allow\""), "override register-spill"),
        (with_override("source = \"kernels\"", "{ limit = 8 }"), "override register-spill"),
        (with_override("target = \"90\"", "{ limit = 4 }"), "deny register-spill"),
        (with_override("target = \"sm_80\"", "\"allow\""), "deny register-spill"),
        (
            with_override("kernel = \"other\"", "\"allow\""),
            "deny register-spill, warn unused-override",
        ),
    ] {
        assert_eq!(
            outcome(&verdict(&policy, None, &module(vec![spilling("k", 8)]))),
            expected,
            "{policy}"
        );
    }
}

#[test]
fn a_baseline_waives_what_is_no_worse() {
    let within_limit = "lints.register-spill = { level = \"deny\", limit = 99 }";
    for (policy, (name, bytes), version, expected) in [
        (DENY, ("k", 8), "13", "baseline register-spill"),
        (DENY, ("k", 16), "13", "baseline register-spill"),
        (DENY, ("k", 4), "13", "deny register-spill"),
        (DENY, ("k", 4), "12", "warn register-spill"),
        (DENY, ("other", 8), "12", "deny register-spill"),
        (within_limit, ("k", 4), "13", "warn regression"),
    ] {
        let before = module(vec![spilling(name, bytes)]);
        let verdict = verdict(policy, Some((&before, version)), &module(vec![spilling("k", 8)]));
        assert_eq!(outcome(&verdict), expected, "{name} with {bytes} on nvcc {version}");
    }
}

#[test]
fn a_baseline_waives_a_warning_as_often_as_it_occurred() {
    let warned = |lines: &[u32]| {
        let location = |line| Some(kernelsmith_model::Location::new("k.cu", line));
        let warning =
            |&line: &u32| CompilerWarning { location: location(line), message: "unused".into() };
        Module { warnings: lines.iter().map(warning).collect(), ..module(Vec::new()) }
    };
    let verdict = verdict("", Some((&warned(&[1]), "13")), &warned(&[5, 6]));
    assert_eq!(outcome(&verdict), "warn compiler-warning, baseline compiler-warning");
}

#[test]
fn a_figure_that_is_missing_never_passes_in_silence() {
    let mut module = module(vec![Kernel::named("k", "k")]);
    let never_given = verdict(DENY, None, &module);
    assert_eq!(outcome(&never_given), "");
    assert!(never_given.notices[0].contains("cannot be checked for cuda (sm_90)"));

    module.images[0].unread.push(Unread::new(Figure::SpillBytes, "garbled"));
    assert_eq!(outcome(&verdict(DENY, None, &module)), "deny register-spill");
}

#[test]
fn a_devices_figures_are_judged_and_recorded_under_its_own_tool() {
    let on_device = |tool: &str, bytes| {
        let mut module = module(vec![Kernel::named("k", "k")]);
        module.images[0].measurements.push(Measurement::new(
            "navi21",
            tool,
            vec![spilling("k", bytes)],
        ));
        module
    };
    let alone = verdict(DENY, None, &on_device("RADV 22", 8));
    assert_eq!(alone.findings[0].message, "`k` spills 8 bytes per thread on navi21 (from sm_90)");
    assert_eq!((alone.findings[0].device.as_deref(), alone.notices.len()), (Some("navi21"), 0));
    for (tool, bytes, nvcc, expected) in [
        ("RADV 22", 8, "13", "baseline register-spill"),
        ("RADV 22", 4, "12", "deny register-spill"),
        ("RADV 21", 4, "13", "warn register-spill"),
    ] {
        let verdict =
            verdict(DENY, Some((&on_device(tool, bytes), nvcc)), &on_device("RADV 22", 8));
        assert_eq!(outcome(&verdict), expected, "{tool}, {bytes}, nvcc {nvcc}");
    }
}
