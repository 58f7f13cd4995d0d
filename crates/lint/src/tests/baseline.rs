//! Baselines from other targets and compilers, and kernels whose names have changed.

use kernelsmith_model::{DynamicStack, Location};

use super::*;

fn on(capability: u32, kernels: Vec<Kernel>) -> Module {
    let images = vec![Image::new(Target::sm(capability), Format::Cubin, kernels)];
    Module { images, ..module(Vec::new()) }
}

#[test]
fn on_a_target_with_no_record_only_what_was_accepted_elsewhere_warns_and_never_in_ci() {
    let before = on(80, vec![spilling("known(int)", 8), spilling("clean", 0)]);
    for (name, expected) in [
        ("known(int)", "warn register-spill"),
        ("known(int, int)", "warn register-spill"),
        ("clean", "deny register-spill"),
        ("new", "deny register-spill"),
    ] {
        let now = on(86, vec![spilling(name, 16)]);
        let lenient = verdict(DENY, Some((&before, "13")), &now);
        assert_eq!(outcome(&lenient), expected, "{name}");
        assert!(lenient.notices[0].starts_with("the baseline has no record for sm_86"));
        assert_eq!(outcome(&strict_verdict(DENY, (&before, "13"), &now)), "deny register-spill");
    }
    let warned = verdict(DENY, Some((&before, "13")), &on(86, vec![spilling("known(int)", 8)]));
    assert_eq!(
        warned.findings[0].capped.as_deref(),
        Some("the baseline has no record for sm_86, and accepts this finding on sm_80")
    );
    let clean = verdict(DENY, Some((&before, "13")), &on(86, vec![spilling("clean", 0)]));
    assert_eq!((outcome(&clean), clean.notices), (String::new(), Vec::new()));
}

#[test]
fn an_accepted_stack_frame_does_not_excuse_an_unbounded_stack_on_another_target() {
    use DynamicStack::{No, Recursion};

    let stack = |capability, kind| {
        let kernel =
            Kernel { stack_bytes: Some(64), dynamic_stack: Some(kind), ..spilling("k", 0) };
        on(capability, vec![kernel])
    };
    for (before, now, level) in
        [(No, No, "warn"), (Recursion, Recursion, "warn"), (No, Recursion, "deny")]
    {
        let policy = "lints.stack-frame = 'deny'";
        let verdict = verdict(policy, Some((&stack(80, before), "13")), &stack(86, now));
        assert_eq!(outcome(&verdict), format!("{level} stack-frame"));
    }
}

#[test]
fn a_device_with_no_record_is_treated_like_a_target_with_none() {
    let before = module(vec![spilling("k", 8)]);
    let mut now = before.clone();
    now.images[0].measurements.push(Measurement::new("sm_120", "ptxas", vec![spilling("k", 12)]));
    let lenient = verdict(DENY, Some((&before, "13")), &now);
    assert_eq!(outcome(&lenient), "warn register-spill, baseline register-spill");
}

#[test]
fn a_known_warning_only_warns_on_a_target_with_no_record_and_a_second_one_is_denied() {
    let warned = |capability, lines: &[u32]| {
        let message = format!("slow on sm_{capability}");
        let at = |&line: &u32| Some(Location::new("k.cu", line));
        let warning = |line| CompilerWarning { location: at(line), message: message.clone() };
        Module { warnings: lines.iter().map(warning).collect(), ..on(capability, Vec::new()) }
    };
    let policy = "lints.compiler-warning = 'deny'";
    let before = warned(80, &[1]);
    let lenient = verdict(policy, Some((&before, "13")), &warned(86, &[1, 2]));
    assert_eq!(outcome(&lenient), "deny compiler-warning, warn compiler-warning");
    let strict = strict_verdict(policy, (&before, "13"), &warned(86, &[1]));
    assert_eq!(outcome(&strict), "deny compiler-warning");
}

#[test]
fn in_ci_another_compiler_excuses_nothing_and_a_denied_regression_needs_a_record() {
    let regression = "lints.regression = 'deny'\nlints.register-spill = 'allow'";
    let before = on(90, vec![spilling("k", 8)]);
    for (policy, capability, bytes, lenient, strict) in [
        (DENY, 90, 16, "warn register-spill", "deny register-spill"),
        (DENY, 90, 8, "baseline register-spill", "baseline register-spill"),
        (regression, 90, 16, "warn regression", "deny regression"),
        (regression, 86, 8, "", "deny regression"),
    ] {
        let before = (&before, "12");
        let now = on(capability, vec![spilling("k", bytes)]);
        assert_eq!(outcome(&verdict(policy, Some(before), &now)), lenient);
        let in_ci = strict_verdict(policy, before, &now);
        assert_eq!(outcome(&in_ci), strict);
        assert!(in_ci.notices.iter().all(|notice| !notice.contains("only warns")));
    }
}

#[test]
fn a_kernel_keeps_its_record_when_it_gains_an_argument() {
    let taking = |name, bytes, parameters| {
        module(vec![Kernel { parameter_bytes: Some(parameters), ..spilling(name, bytes) }])
    };
    let policy = format!("{DENY}lints.regression = 'deny'");
    let before = taking("k<8>(int)", 8, 4);
    let same = verdict(&policy, Some((&before, "13")), &taking("k<8>(int, int)", 8, 8));
    assert_eq!((&*outcome(&same), same.notices), ("baseline register-spill", Vec::new()));
    let worse = verdict(&policy, Some((&before, "13")), &taking("k<8>(int, int)", 12, 8));
    assert!(worse.findings[0].message.ends_with("(baseline 8 → 12)"));
}

#[test]
fn a_renamed_kernel_is_pointed_out_and_is_a_regression_if_it_is_worse_than_all_that_are_gone() {
    let using = |kernels: &[(&str, u32)]| {
        let kernel =
            |&(name, count)| Kernel { registers: Some(count), ..Kernel::named(name, name) };
        module(kernels.iter().map(kernel).collect())
    };
    let before = using(&[("a", 10), ("b", 50)]);
    for (level, now, expected, notice) in [
        ("deny", &[("c", 100), ("b", 50)][..], "deny regression", "1 gone (`a`), 1 new (`c`)"),
        ("deny", &[("c", 10), ("b", 50)], "", "1 gone (`a`), 1 new (`c`)"),
        ("deny", &[("c", 30)], "", "2 gone (`a`, `b`), 1 new (`c`)"),
        ("deny", &[("a", 10), ("b", 50), ("c", 99)], "", ": 1 new (`c`)"),
        ("warn", &[("c", 100), ("b", 50)], "warn regression", "1 gone"),
        ("warn", &[("a", 10), ("b", 50), ("c", 99)], "", ""),
        ("warn", &[("a", 10)], "", ""),
        ("allow", &[("c", 100), ("b", 50)], "", ""),
    ] {
        let policy = format!("lints.regression = '{level}'");
        let verdict = verdict(&policy, Some((&before, "13")), &using(now));
        let notices = verdict.notices.concat();
        assert_eq!(
            (&*outcome(&verdict), notices.is_empty()),
            (expected, notice.is_empty()),
            "{now:?}"
        );
        assert!(notices.contains(notice), "{notices}");
    }
}

#[test]
fn another_compiler_excuses_only_a_finding_that_the_baseline_accepted() {
    let kernel = |spill, registers, stack| {
        let mut kernel = spilling("k", spill);
        kernel.registers = Some(registers);
        kernel.stack_bytes = Some(64);
        kernel.dynamic_stack = Some(stack);
        module(vec![kernel])
    };
    let fixed = |spill, registers| kernel(spill, registers, DynamicStack::No);
    let warned = Module {
        warnings: vec![CompilerWarning { location: None, message: "unused".into() }],
        ..fixed(0, 32)
    };
    let sized = |size| {
        let mut module = fixed(0, 32);
        module.images[0].size = size;
        module
    };
    let registers = "lints.registers = { level = 'deny', limit = 64 }\nlints.regression = 'allow'";
    let regression = "lints.regression = 'deny'\nlints.register-spill = 'allow'";
    let stack = "lints.stack-frame = 'deny'\nlints.regression = 'allow'";
    let size = "lints.binary-size = { level = 'deny', limit = 100 }";
    for (policy, before, now, expected) in [
        (DENY, fixed(0, 32), fixed(584, 32), "deny register-spill"),
        (DENY, fixed(8, 32), fixed(12, 32), "warn register-spill"),
        (registers, fixed(0, 64), fixed(0, 65), "deny registers"),
        (registers, fixed(0, 65), fixed(0, 66), "warn registers"),
        (regression, fixed(0, 32), fixed(584, 32), "deny regression"),
        (regression, fixed(0, 32), fixed(0, 34), "warn regression"),
        (stack, fixed(0, 32), kernel(0, 32, DynamicStack::Recursion), "deny stack-frame"),
        ("lints.compiler-warning = 'deny'", fixed(0, 32), warned, "deny compiler-warning"),
        (size, sized(100), sized(101), "deny binary-size"),
        (size, sized(101), sized(102), "warn binary-size"),
    ] {
        assert_eq!(outcome(&verdict(policy, Some((&before, "12")), &now)), expected, "{policy}");
    }
}

#[test]
fn in_ci_a_denied_rule_that_cannot_be_checked_is_a_finding_unless_an_override_allows_it() {
    let known = module(vec![spilling("k", 0)]);
    let no_figures = module(vec![Kernel::named("k", "k")]);
    let grown = module(vec![spilling("k", 0), spilling("new", 0)]);
    let mut unlisted = module(Vec::new());
    unlisted.images[0].kernels_unknown = true;
    for (policy, now, expected) in [
        (DENY, &no_figures, "deny register-spill"),
        (DENY, &unlisted, "deny register-spill"),
        (&with_override("backend = 'cuda'", "'allow'"), &no_figures, ""),
        ("lints.undefined-symbol = 'deny'", &unlisted, "deny undefined-symbol"),
        ("lints.regression = 'deny'", &no_figures, "deny regression"),
        ("lints.regression = 'deny'", &grown, "deny regression"),
        ("lints.instructions = 'deny'", &known, "deny instructions"),
    ] {
        assert_eq!(outcome(&strict_verdict(policy, (&known, "13"), now)), expected, "{policy}");
        let lenient = verdict(policy, Some((&known, "13")), now);
        assert_eq!(outcome(&lenient), "", "{policy}");
        assert_eq!(lenient.notices.is_empty(), expected.is_empty(), "{policy}");
    }
}
