use std::fs;

use kernelsmith_testing::{METAL_AS_SOURCE, Sandbox};

use super::*;
use crate::tests::{METAL, compiled, planned, sandbox};

fn exported() -> Sandbox {
    let sandbox = sandbox();
    let (context, config) = sandbox.load(&[]);
    let plan = planned(&context, &config);
    let (mut built, result) = compiled(&context, &config, &plan);
    result.unwrap();
    for module in built.products.iter_mut().map(|product| &mut product.module) {
        module.images[0].file = format!("{}.metal", module.name);
    }
    assert_eq!(write(METAL, &context, &config, &plan, &built).unwrap(), 2);
    sandbox
}

fn binary_of_a(sandbox: &Sandbox) -> String {
    let text = fs::read_to_string(sandbox.path("kernelsmith-export/manifest.json")).unwrap();
    format!(
        "kernelsmith-export/{}",
        Manifest::parse(&text).unwrap().modules[0].module.images[0].file
    )
}

/// Why the export is out of date, if it is.
fn staleness(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Option<String> {
    let (context, config) = sandbox.load(variables);
    let manifest = Manifest::load(METAL, &context, &config.export.folder).unwrap().unwrap();
    let mut plan = planned(&context, &config);
    let mut built = Built::default();
    let why = take(
        &Comparison::new(METAL, &context, &config, &manifest, &|_| None),
        &mut plan,
        &mut built,
        |_| true,
    )
    .into_values()
    .next();
    // A backend's modules are taken all or not at all.
    assert_eq!((plan.units.is_empty(), built.products.is_empty()), (why.is_none(), why.is_some()));
    why
}

#[test]
fn an_export_is_used_until_something_that_it_was_made_from_changes() {
    let with_flag = format!("{METAL_AS_SOURCE}include = [\"first\", \"second\"]\nflags = \"-DX\"");
    for (file, text, reason) in [
        ("kernels/notes.txt", "", None),
        ("second/size.h", "int old;\r\n", None),
        ("second/size.h", "int new;\n", Some("second/size.h has changed")),
        ("kernels/b.metal", "", Some("kernels/b.metal has changed")),
        ("first/size.h", "", Some("first/size.h is new")),
        ("kernels/c.metal", "", Some("kernels/c.metal was not exported")),
        ("kernelsmith.toml", &with_flag, Some("`flags` is [\"-DX\"], and was not set")),
        (&binary_of_a(&exported()), "", Some(".metal is missing or damaged")),
    ] {
        let sandbox = exported();
        sandbox.write(file, text);
        let why = staleness(&sandbox, &[]);
        assert_eq!(why.is_some(), reason.is_some(), "{file}: {why:?}");
        assert!(why.iter().zip(reason).all(|(why, it)| why.contains(it)), "{file}: {why:?}");
    }
}

#[test]
fn a_missing_header_or_another_target_makes_an_export_stale() {
    let sandbox = exported();
    let why = staleness(&sandbox, &[("KERNELSMITH_METAL_TARGETS", "macos")]).unwrap();
    assert!(why.ends_with("asks for macos, and the export has source"), "{why}");
    fs::remove_file(sandbox.path("second/size.h")).unwrap();
    assert!(staleness(&sandbox, &[]).unwrap().ends_with("second/size.h is gone"));
}

#[test]
fn a_manifest_that_cannot_be_trusted_is_refused() {
    let text = fs::read_to_string(exported().path("kernelsmith-export/manifest.json")).unwrap();
    for (old, new, why) in [
        ("\"version\": 3,", "\"version\": 9,", "has format 9"),
        ("\"a-", "\"../a-", "is damaged: the images of `a`"),
        ("\"modules\"", "\"module\"", "is damaged: missing field"),
    ] {
        let refusal = Manifest::parse(&text.replacen(old, new, 1)).unwrap_err();
        assert!(refusal.starts_with(why), "{refusal}");
    }
}

#[test]
fn with_no_target_set_an_export_for_one_apple_platform_does_not_serve_another() {
    let sandbox = exported();
    let manifest = sandbox.path("kernelsmith-export/manifest.json");
    let text = fs::read_to_string(&manifest).unwrap();
    fs::write(manifest, text.replace("[\n        \"source\"", "[\"macos\"")).unwrap();
    sandbox.write("kernelsmith.toml", "metal.include = ['first', 'second']");
    let for_mac = ("TARGET", "aarch64-apple-darwin");
    assert_eq!(staleness(&sandbox, &[for_mac]), None);
    for (variables, reason) in [
        (&[("TARGET", "aarch64-apple-ios")][..], "the targets are ios, and were macos"),
        (&[for_mac, ("MACOSX_DEPLOYMENT_TARGET", "11.0")], "TARGET is set, and was not"),
    ] {
        let why = staleness(&sandbox, variables).unwrap();
        assert!(why.ends_with(reason), "{why}");
    }
}
