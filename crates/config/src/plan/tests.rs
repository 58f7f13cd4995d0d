use std::sync::Arc;

use kernelsmith_context::{Context, Env, Workspace};
use kernelsmith_model::{Backend, Error, ErrorCode, Result};
use kernelsmith_testing::Sandbox;

use super::*;
use crate::{Config, Settings};

fn sandbox(policy: &str) -> Sandbox {
    let sources = ["a.cu", "sub/b.cu", "c.hip", "d.ptx", "e.cuh", "../other/f.metal"];
    let sandbox = Sandbox::with(&[("kernelsmith.toml", policy)]);
    for source in sources {
        sandbox.write(&format!("kernels/{source}"), "");
    }
    sandbox
}

fn planned(sandbox: &Sandbox, transforms: &[&str]) -> (Result<Plan>, String) {
    planned_as("kernels", &Settings::default(), sandbox, transforms)
}

fn planned_as(
    name: &str,
    builder: &Settings,
    sandbox: &Sandbox,
    transforms: &[&str],
) -> (Result<Plan>, String) {
    let context = sandbox.context(&[]);
    let config = Config::load(&context, name, None, builder).unwrap();
    let languages = Languages { enabled: Backend::ALL.to_vec(), has_wesl: true };
    let transform = |glob: &&str| Transform {
        glob: (*glob).to_owned(),
        hook: Arc::new(|source| Ok(source.text().to_owned())),
    };
    let transforms: Vec<_> = transforms.iter().map(transform).collect();
    let sources = [Selection::Dir("kernels".into())];
    let folder = &context.workspace.out_dir;
    let plan = plan(&context, &config, &languages, &sources, &transforms, &[], folder);
    (plan, context.notices().join("\n"))
}

#[track_caller]
fn assert_warns(sandbox: &Sandbox, transforms: &[&str], expected: &str) {
    let (plan, notices) = planned(sandbox, transforms);
    plan.unwrap();
    assert!(notices.contains(expected), "`{expected}` is not in `{notices}`");
    assert_eq!(notices.lines().count(), usize::from(!expected.is_empty()), "{notices}");

    sandbox.write(".cargo-checksum.json", "");
    assert_eq!(planned(sandbox, transforms).1, "", "a library's users are not warned");
}

#[test]
fn a_key_of_an_entry_that_fits_none_of_its_files_is_named() {
    for (files, keys, expected) in [
        ("kernels", "flags = '-O3'\nptx = false\nmin_target = 'gfx90a'\nrdc = false", ""),
        (
            "kernels/a.cu",
            "optimize = true",
            "kernelsmith.toml:1: `optimize` in this [[source]] entry",
        ),
        ("kernels/c.hip", "ptx = false", "the hip backend, which takes no `ptx`"),
        ("kernels", "rdc = true", "`rdc` needs `link = true`"),
        ("kernels/a.cu", "static_runtime = false", "`static_runtime` needs `link = true`"),
        ("kernels/a.cu", "rdc = true\n[[source]]\nfiles = 'kernels/*.cu'\nlink = true", ""),
        ("kernels/a.cu", "rdc = true\nlink = true\nenabled = false", ""),
        ("kernels/d.ptx", "flags = '-O3'", "kernels/d.ptx is already compiled"),
        ("kernels/d.ptx", "min_target = 'sm_80'", "`min_target` in this"),
        ("kernels/d.ptx", "variants = { N = 1 }", "`variants` in this"),
        ("kernels/d.ptx", "cfg = 'has_d'", ""),
        ("kernels/a.cu", "targets = ['sm_80', 'gfx90a']", "`gfx90a` is no target of the cuda"),
        ("kernels/a.cu", "max_target = 'gfx90a'", "`max_target` in this"),
        ("kernels/a.cu", "min_target = 'sm_90'\nmax_target = 'sm_80'", "is above `max_target`"),
        ("kernels/a.cu", "min_target = 'sm_90a'\nmax_target = 'sm_90'", ""),
        ("kernels/a.cu", "backend = []", "`backend` is empty"),
        ("kernels/a.cu", "os = []", "`os` is empty"),
        ("kernels/e.cuh", "defines.N = 1", "matches no kernel source"),
        // Another build of the script may take this file.
        ("**/*", "library = 'all'", ""),
    ] {
        assert_warns(&sandbox(&format!("[[source]]\nfiles = '{files}'\n{keys}")), &[], expected);
    }
}

#[test]
fn other_settings_that_have_no_effect_are_named() {
    for (policy, transforms, expected) in [
        (
            "exclude = ['b.cu', 'kernels/sub', '**/sub', '*.cuh', 'other']",
            &["*.cu", "kernels"][..],
            "",
        ),
        ("exclude = ['sub/b.cu']", &[], "the `exclude` glob `sub/b.cu` matches no file"),
        ("exclude = ['sub']", &[], "the `exclude` glob `sub` matches no file"),
        ("", &["sub/*.cu"], "the `transform` glob `sub/*.cu` matches no source"),
        ("", &["*.ptx"], "the `transform` glob `*.ptx`"),
        ("hip.enabled = false", &["*.hip"], ""),
        ("builds = ['kernels', 'other']", &["*.metal"], ""),
        ("builds = ['other']", &[], "`builds` lacks this build, `kernels`"),
        ("cuda.rdc = true", &[], "`rdc` under [cuda] has no effect: `rdc` needs `link = true`"),
        ("cuda.rdc = true\n[[source]]\nfiles = 'kernels/a.cu'\nlink = true", &[], ""),
        ("cuda.flags = '-O3'\nmetal.flags = '-O3'", &[], ""),
    ] {
        assert_warns(&sandbox(policy), transforms, expected);
    }
}

#[test]
fn a_build_that_may_have_siblings_does_not_warn_of_what_may_be_theirs() {
    const POLICY: &str = "cuda.rdc = true\n[[source]]\nfiles = 'other/f.metal'\nlibrary = 'all'";
    for (name, builds, is_partial, is_crate, warnings) in [
        ("kernels", "", false, true, 3),
        ("moe", "", false, true, 0),
        ("moe", "builds = ['moe']", false, true, 3),
        ("kernels", "builds = ['kernels', 'moe']", false, true, 0),
        ("kernels", "", true, true, 0),
        ("kernels", "", true, false, 3),
    ] {
        let sandbox = sandbox(&format!("{builds}\n{POLICY}"));
        sandbox.write("kernels/sub/kernelsmith.toml", "");
        if is_crate {
            sandbox.write("Cargo.toml", "");
        }
        let builder = Settings { is_partial, ..Settings::default() };
        let (plan, notices) = planned_as(name, &builder, &sandbox, &["*.metal"]);
        plan.unwrap();
        assert_eq!(notices.lines().count(), warnings, "{name} {builds} {is_partial}: {notices}");
    }
}

#[test]
fn settings_in_a_place_where_they_are_not_read_are_pointed_out() {
    const DENY: &str = "lints.registers = 'deny'";
    let metadata = format!("[package.metadata.kernelsmith]\n{DENY}");
    for (policy, file, text, expected) in [
        (
            "",
            "Cargo.toml",
            "[package.metadata.kernelsmith]\nverbose = true",
            "[package.metadata.kernelsmith] in Cargo.toml is not read",
        ),
        (DENY, "Cargo.toml", &metadata, "is not read; move its settings to kernelsmith.toml"),
        (
            "",
            "../Cargo.toml",
            "[workspace.metadata.kernelsmith]",
            "[workspace.metadata.kernelsmith] in ",
        ),
        ("", "../Cargo.toml", &metadata, ""),
        ("", "kernels/sub/kernelsmith.toml", DENY, "kernels/sub/kernelsmith.toml is not read"),
        ("extends = 'kernels/kernelsmith.toml'", "kernels/kernelsmith.toml", DENY, ""),
        (
            "extends = '../base.toml'",
            "../base.toml",
            "cuda.ptx = false",
            "so `cuda` in ../base.toml has no effect",
        ),
    ] {
        let sandbox = sandbox(policy);
        sandbox.write(file, text);
        assert_warns(&sandbox, &[], expected);
    }
}

#[test]
fn a_rule_that_only_cargo_toml_denies_fails_the_build() {
    for manifest in [
        "[package.metadata.kernelsmith.lints]\nregister_spill = 'deny'",
        "[[workspace.metadata.kernelsmith.override]]\nlints.register-spill = { level = 'deny' }",
        "[lints.kernelsmith]\nregister-spill = 'deny'",
    ] {
        let sandbox = Sandbox::with(&[("Cargo.toml", manifest)]);
        let workspace = Workspace::new(sandbox.path("."), sandbox.path("out"));
        let context = Context::new(Env::default(), workspace);
        let error = Config::load(&context, "kernels", None, &Settings::default()).unwrap_err();
        assert!(error.title().ends_with("is not read, so `register-spill` is not denied"));
    }
}

#[test]
fn every_distinct_variant_gets_a_module_and_names_that_did_not_clash_stay() {
    let names = |variants: &str| {
        let policy = format!("[[source]]\nfiles = 'kernels/a.cu'\nvariants = {variants}");
        let units = planned(&sandbox(&policy), &[]).0?.units.into_iter();
        Ok(units.filter_map(|it| Some(it.name.strip_prefix("a/")?.to_owned())).collect::<Vec<_>>())
    };
    for (variants, expected) in [
        ("{ OP = ['+', '-', '*'] }", &["minus", "plus", "star"][..]),
        ("{ OP = ['+', '-'] }", &["empty", "minus"]),
        ("{ OP = ['<', '<=', ''], N = 1 }", &["empty_1", "lt_1", "lt_eq_1"]),
        ("{ T = ['float', 'float*', 'int*'] }", &["float", "float_star", "int"]),
        ("[{ name = 'a+b' }, { name = 'a-b' }]", &["a_minus_b", "a_plus_b"]),
    ] {
        assert_eq!(names(variants).unwrap(), expected);
    }
    for variants in ["{ T = ['n', 'N'] }", "{ T = ['#', '@'] }"] {
        assert_eq!(names(variants).unwrap().len(), 2);
    }
    assert_eq!(names("{ A = ['a', 'a_b'], B = ['b_c', 'c'] }").unwrap().len(), 4);
    assert_eq!(names("{ N = [1, 1] }").map_err(|it: Error| it.code()), Err(ErrorCode::NameClash));
}

#[test]
fn the_variants_of_all_entries_are_combined_or_refused() {
    const LIST: &str = "[{ name = 'q4', defines = { Q = 4 } }, { name = 'q8' }]";
    for (first, second, expected) in [
        (LIST, "{ N = [1, 2] }", Ok("a/q4_1 a/q4_2 a/q8_1 a/q8_2")),
        ("{ N = [1, 2] }", "{ T = 'int' }", Ok("a/1_int a/2_int")),
        ("{ N = [1, 2] }", "{ N = 3 }", Err("have `N` twice")),
        (LIST, "{ Q = 8 }", Err("have `Q` twice")),
        (LIST, LIST, Err("have a list twice")),
    ] {
        let entry =
            |variants| format!("[[source]]\nfiles = 'kernels/a.cu'\nvariants = {variants}\n");
        let (plan, _) = planned(&sandbox(&(entry(first) + &entry(second))), &[]);
        match expected {
            Ok(expected) => {
                let variants = plan.unwrap().units.into_iter().filter(|it| it.variant.is_some());
                assert_eq!(variants.map(|it| it.name).collect::<Vec<_>>().join(" "), expected);
            }
            Err(part) => assert!(plan.unwrap_err().title().ends_with(part), "{first}, {second}"),
        }
    }
}

#[test]
fn what_needs_the_wesl_feature_gives_the_line_for_cargo_toml() {
    const LINE: &str = "features = [\"wesl\"] }";
    let sandbox = Sandbox::with(&[("mixed/a.wgsl", ""), ("mixed/b.wesl", ""), ("only/c.wesl", "")]);
    let without_wesl = |selection| {
        let context = sandbox.context(&[]);
        let config = Config::load(&context, "kernels", None, &Settings::default()).unwrap();
        let languages = Languages { enabled: Backend::ALL.to_vec(), has_wesl: false };
        let folder = &context.workspace.out_dir;
        let plan = plan(&context, &config, &languages, &[selection], &[], &[], folder);
        plan.map(|_| context.notices())
    };
    for selection in [Selection::File("mixed/b.wesl".into()), Selection::Dir("only".into())] {
        let error = without_wesl(selection).unwrap_err();
        assert_eq!(error.code(), ErrorCode::FeatureOff);
        assert!(error.to_string().contains(LINE), "{error}");
    }

    sandbox.write("kernelsmith.toml", "wgsl.include = 'only'");
    let notices = without_wesl(Selection::Dir("mixed".into())).unwrap();
    assert!(notices[0].starts_with("mixed/b.wesl is not built"), "{notices:?}");
    assert!(notices[1].starts_with("`include` under [wgsl] has no effect"), "{notices:?}");
    assert!(notices.iter().all(|notice| notice.ends_with(LINE)), "{notices:?}");
}
