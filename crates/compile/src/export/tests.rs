use std::fs;

use kernelsmith_backend::Backends;
use kernelsmith_config::plan::LeftOut;
use kernelsmith_testing::{METAL_AS_SOURCE, Sandbox};

use super::*;
use crate::Built;
use crate::tests::{METAL, compiled, planned, sandbox};

fn exported() -> Sandbox {
    let sandbox = sandbox();
    export(&sandbox, &[]);
    sandbox
}

fn export(sandbox: &Sandbox, variables: &[(&str, &str)]) {
    let (context, config) = sandbox.load(variables);
    let plan = planned(&context, &config);
    let (mut built, result) = compiled(&context, &config, &plan);
    result.unwrap();
    for module in built.products.iter_mut().map(|product| &mut product.module) {
        module.images[0].file = format!("{}.metal", module.name);
    }
    assert_eq!(write(METAL, &context, &config, &plan, &built).unwrap(), 2);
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

const MANIFEST: &str = "kernelsmith-export/manifest.json";
const WITHOUT_METAL: Backends = Backends { drivers: &[], has_wesl: false };

/// Exports with every source switched off, and returns the new manifest.
fn export_nothing(backends: Backends, sandbox: &Sandbox, variables: &[(&str, &str)]) -> String {
    let (context, config) = sandbox.load(variables);
    let mut plan = planned(&context, &config);
    let left_out = plan.units.drain(..).map(|unit| LeftOut::from(&unit)).collect();
    write(backends, &context, &config, &plan, &Built { left_out, ..Built::default() }).unwrap();
    fs::read_to_string(sandbox.path(MANIFEST)).unwrap()
}

/// Rewrites the manifest as version 2 had it: with the values of `variables`, and with their paths.
fn downgrade(sandbox: &Sandbox, variables: &[(&str, &str)]) {
    let (context, config) = sandbox.load(variables);
    let mut manifest = Manifest::load(METAL, &context, &config.export.folder).unwrap().unwrap();
    manifest.version = 2;
    for entry in &mut manifest.modules {
        entry.variables =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    }
    sandbox.write(MANIFEST, &kernelsmith_model::json::to_pretty_string(&manifest));
}

#[test]
fn an_old_entry_of_a_backend_whose_feature_is_off_comes_through_an_export_whole() {
    let elsewhere = Sandbox::with(&[("private/far.h", "int far;\n"), ("unused/other.h", "")]);
    for folder in ["private", "unused"] {
        let folder = elsewhere.path(folder);
        let folder = folder.to_str().unwrap();
        let variables = [("MACOSX_DEPLOYMENT_TARGET", "hunter2"), ("CPATH", folder)];
        let sandbox = sandbox();
        export(&sandbox, &variables);
        downgrade(&sandbox, &variables);
        if folder.ends_with("private") {
            // As if `a` had included a header from there.
            let old = fs::read_to_string(sandbox.path(MANIFEST)).unwrap();
            let mut manifest = Manifest::parse(&old).unwrap();
            let digest = manifest::digest_of_text(b"int far;\n");
            let header = sandbox.context(&[]).workspace.portable(elsewhere.path("private/far.h"));
            manifest.modules[0].files.insert(header, digest);
            sandbox.write(MANIFEST, &kernelsmith_model::json::to_pretty_string(&manifest));
        }
        let old = fs::read_to_string(sandbox.path(MANIFEST)).unwrap();
        let with_feature = export_nothing(METAL, &sandbox, &variables);
        sandbox.write(MANIFEST, &old);

        let new = export_nothing(WITHOUT_METAL, &sandbox, &variables);
        assert_eq!(new, with_feature);
        assert!(!new.contains("hunter2") && !new.contains(folder), "{new}");
        assert_eq!(new.contains("${CPATH:0}/far.h"), folder.ends_with("private"), "{new}");
        // Version 3 comes through as well, whether or not its variables are set.
        assert_eq!(export_nothing(WITHOUT_METAL, &sandbox, &variables), new);
        assert_eq!(export_nothing(WITHOUT_METAL, &sandbox, &[]), new);

        assert_eq!(staleness(&sandbox, &variables), None);
        let why = staleness(&sandbox, &variables[1..]).unwrap();
        assert!(why.ends_with("MACOSX_DEPLOYMENT_TARGET is not set, and was"), "{why}");
    }
}

#[test]
fn an_entry_of_version_1_still_lacks_its_undefined_symbols_after_an_export_that_keeps_it() {
    let sandbox = exported();
    sandbox.write(
        "kernelsmith.toml",
        &format!(
            "{}[lints]\nundefined-symbol = 'deny'\n",
            fs::read_to_string(sandbox.path("kernelsmith.toml")).unwrap()
        ),
    );
    assert_eq!(staleness(&sandbox, &[]), None);
    let current = fs::read_to_string(sandbox.path(MANIFEST)).unwrap();
    sandbox.write(MANIFEST, &current.replacen("\"version\": 3", "\"version\": 1", 1));

    assert!(export_nothing(METAL, &sandbox, &[]).contains("\"version\": 3"));
    assert!(staleness(&sandbox, &[]).unwrap().contains("undefined-symbol"));
}
