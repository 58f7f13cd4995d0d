//! The Metal backend. Apple's compiler does not run on Linux, so a script stands in for xcrun.

mod corpus;

use std::fs;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Build, Report, Target};

use crate::support::{Project, assert_has};

const MAC: &str = "aarch64-apple-darwin";

impl Project {
    /// A project with two kernels that share a header, and `rest` after `[metal]`.
    fn metal(rest: &str) -> Self {
        let project = Self::new();
        let xcrun = project.script("bin/xcrun", include_str!("../../../fixtures/metal/xcrun.sh"));
        let source = |name| {
            format!("#include \"value.h\"\nkernel void {name}(device int* p) {{ *p = value; }}\n")
        };
        project
            .write("kernels/value.h", "#pragma once\nconstexpr int value = 1111;\n")
            .write("kernels/a.metal", source("first_kernel"))
            .write("kernels/b.metal", source("second_kernel"))
            .policy(&format!("[metal]\ncompiler = '{}'\n{rest}\n", xcrun.display()));
        project
    }

    fn build_for(&self, triple: &str) -> Build {
        let mut build = self.build();
        build.env("TARGET", triple).env("MACOSX_DEPLOYMENT_TARGET", "");
        build
    }

    /// The commands that xcrun was given since this was last asked.
    fn calls(&self) -> String {
        let file = self.home.join("bin/calls");
        let calls = fs::read_to_string(&file).unwrap_or_default();
        fs::remove_file(file).ok();
        calls
    }

    fn text(&self, report: &Report, format: Format) -> String {
        String::from_utf8_lossy(&self.image(report, format)).into_owned()
    }
}

#[test]
fn cargos_target_picks_the_sdk_and_the_oldest_system() {
    let project = Project::metal("flags = ['-Wall']\ndefines = { N = 2 }");
    for (triple, target, sdk, minimum) in [
        (MAC, "macos", "macosx", "-mmacosx-version-min=11.0"),
        ("x86_64-apple-darwin", "macos", "macosx", "-mmacosx-version-min=10.12"),
        ("aarch64-apple-ios", "ios", "iphoneos", "-mios-version-min=10.0"),
        (
            "aarch64-apple-ios-sim",
            "ios-simulator",
            "iphonesimulator",
            "-mios-simulator-version-min=14.0",
        ),
        (
            "x86_64-apple-ios",
            "ios-simulator",
            "iphonesimulator",
            "-mios-simulator-version-min=13.0",
        ),
        ("aarch64-apple-ios-macabi", "macos", "macosx", "-target air64-apple-ios14.0-macabi"),
        ("aarch64-apple-tvos", "tvos", "appletvos", "-mtvos-version-min=10.0"),
        (
            "aarch64-apple-tvos-sim",
            "tvos-simulator",
            "appletvsimulator",
            "-mtvos-simulator-version-min=14.0",
        ),
    ] {
        let report = project.build_for(triple).exclude("b.metal").cache(false).try_run().unwrap();
        let image = &report.modules[0].images[0];
        assert_eq!((&*image.target.to_string(), image.format), (target, Format::Metallib));
        assert_has(
            project.calls(),
            &[
                &format!("-sdk {sdk} metal {minimum} -DN=2 -Wall kernels/a.metal -c -MMD -MF"),
                &format!("-sdk {sdk} metal {minimum} /"),
            ],
        );
    }
}

#[test]
fn the_deployment_target_and_headers_are_in_the_key() {
    let project = Project::metal("");
    let build = |minimum| {
        project.build_for(MAC).env("MACOSX_DEPLOYMENT_TARGET", minimum).try_run().unwrap()
    };
    assert_eq!(build("13.0").compilers[0].version, "32023.404");
    assert_has(project.calls(), &["-mmacosx-version-min=13.0"]);
    assert_eq!(build("13.0").jobs.compiled, 0);
    assert!(!project.calls().contains("metallib"));
    assert_eq!(build("14.0").jobs.compiled, 2);
    project.edit("kernels/value.h", "1111", "2222");
    assert_eq!(build("14.0").jobs.compiled, 2);
}

#[test]
fn a_reboot_that_moves_the_toolchain_compiles_nothing() {
    let project = Project::metal("");
    let compiled = |boot| {
        project.write("../bin/boot", boot);
        project.build_for(MAC).try_run().unwrap().jobs.compiled
    };
    assert_eq!([compiled("1"), compiled("2")], [2, 0]);
    assert!(project.home.join("bin/mount-2/metal").exists());
}

#[test]
fn catalyst_follows_the_variable_of_ios() {
    let project = Project::metal("");
    let mut build = project.build_for("aarch64-apple-ios-macabi");
    build.env("IPHONEOS_DEPLOYMENT_TARGET", "17.2").env("MACOSX_DEPLOYMENT_TARGET", "12.0");
    build.try_run().unwrap();
    let calls = project.calls();
    assert!(
        calls.contains("-target air64-apple-ios17.2-macabi") && !calls.contains("12.0"),
        "{calls}"
    );
}

#[test]
fn code_for_a_later_language_is_pointed_out_until_a_version_is_chosen() {
    let project = Project::metal("");
    let later = "#if __METAL_VERSION__ >= 310\nkernel void with_bfloat() {}\n#endif\nconstexpr";
    project.edit("kernels/value.h", "constexpr", later);
    for compiled in [2, 0] {
        let report = project.build_for(MAC).try_run().unwrap();
        assert_eq!(report.jobs.compiled, compiled);
        assert_has(
            report.notices.concat(),
            &["kernels/a.metal has code for Metal 3.1", "Metal 2.3"],
        );
        assert!(!project.text(&report, Format::Metallib).contains("with_bfloat"));
    }

    project.edit("kernelsmith.toml", "[metal]", "[metal]\nlanguage_version = '3.1'").calls();
    let report = project.build_for(MAC).try_run().unwrap();
    assert_eq!(report.notices, [""; 0]);
    assert_has(project.text(&report, Format::Metallib), &["with_bfloat"]);
    assert_has(project.calls(), &["-mmacosx-version-min=14.0 -std=metal3.1", "-min=14.0 /"]);

    let error = project.build_for(MAC).env("MACOSX_DEPLOYMENT_TARGET", "13").try_run().unwrap_err();
    assert_has(error, &["Metal 3.1 needs release 14.0, and MACOSX_DEPLOYMENT_TARGET is 13"]);
}

#[test]
fn a_later_version_than_any_that_is_known_gets_the_release_of_the_sdk() {
    let project = Project::metal("language_version = '4.1'");
    project.build_for(MAC).try_run().unwrap();
    assert_has(project.calls(), &["-mmacosx-version-min=27.0 -std=metal4.1"]);

    project.edit("kernelsmith.toml", "4.1", "5.3").build_for(MAC).try_run().unwrap();
    let calls = project.calls();
    assert!(calls.contains("-std=metal5.3") && !calls.contains("version-min"), "{calls}");

    let error =
        project.edit("kernelsmith.toml", "5.3", "3.9").build_for(MAC).try_run().unwrap_err();
    assert_has(error, &["unknown version of Metal `3.9`", "4.0 and later"]);
}

#[test]
fn a_version_among_the_flags_raises_the_deployment_target_too() {
    let project = Project::metal("flags = ['-std=metal3.1']");
    for variable in ["", "13"] {
        project
            .build_for(MAC)
            .env("MACOSX_DEPLOYMENT_TARGET", variable)
            .cache(false)
            .try_run()
            .unwrap();
        assert_has(project.calls(), &["-mmacosx-version-min=14.0 -std=metal3.1", "-min=14.0 /"]);
    }
}

#[test]
fn a_linker_that_warns_is_shown_and_one_that_leaves_out_functions_is_refused() {
    let empty = r"printf 'MTLB%020d' 0 >$1; printf '\40\0\0\0\0\0\0\0\0\0\0\0' >>$1";
    for (warning, library, is_refused) in [
        (
            "air-lld: warning: ignoring file '0.air', file AIR version (2.6) is bigger",
            "printf MTLB >$1",
            true,
        ),
        ("air-lld: warning: in other words", empty, true),
        ("air-lld: warning: harmless", "printf MTLB >$1", false),
    ] {
        let project = Project::metal("");
        project.script("bin/linker", &format!("echo \"{warning}\" >&2; {library}"));
        match project.build_for(MAC).try_run() {
            Err(error) if is_refused => assert_has(error, &["left out its functions", warning]),
            Ok(report) if !is_refused => {
                assert_has(&report.modules[0].warnings[0].message, &["harmless"]);
            }
            other => panic!("{warning}: {other:?}"),
        }
    }
}

#[test]
fn files_are_compiled_apart_and_linked_into_a_named_library() {
    let project = Project::metal("library = 'ops'\ntargets = ['macos', 'source']");
    let report = project.passes();
    assert_eq!(report.modules.iter().map(|module| &module.name).collect::<Vec<_>>(), ["ops"]);
    for format in [Format::Metallib, Format::Msl] {
        assert_has(project.text(&report, format), &["first_kernel", "second_kernel"]);
    }
    let report = project.edit("kernels/b.metal", "second", "other").passes();
    assert_eq!((report.jobs.compiled, report.jobs.cached), (2, 2));
    assert_has(project.text(&report, Format::Metallib), &["first_kernel", "other_kernel"]);

    let error = project.edit("kernels/b.metal", "= value", "= missing").fails();
    assert!(error.report().unwrap().modules.is_empty(), "a partial library must not be embedded");
}

#[test]
fn a_library_cannot_take_the_name_of_another_module() {
    let project = Project::metal("[[source]]\nfiles = ['kernels/a.metal']\nlibrary = 'b'");
    assert_eq!(project.fails().code(), ErrorCode::NameClash);
}

#[test]
fn warnings_and_errors_are_read_and_every_stage_is_dumped() {
    let project = Project::metal("targets = ['macos']");
    project.edit("kernels/value.h", "constexpr", "#warning old\nconstexpr");
    let report = project.dumping().try_run().unwrap();
    let warning = &report.modules[0].warnings[0];
    assert_eq!(warning.location.as_ref().unwrap().to_string(), "kernels/value.h:2");
    assert_eq!(project.dumped_functions("ll"), ["first_kernel", "second_kernel"]);
    assert_has(project.dumped_text("a/macos/module.ii"), &["1111"]);
    assert_has(project.dumped_text("a/macos/log.txt"), &["warning: old"]);

    let error = project.edit("kernels/b.metal", "= value", "= missing").fails();
    assert_has(error, &["compile-failed", "▸ kernels/b.metal:2", "undeclared identifier"]);
}

#[test]
fn on_other_systems_the_source_is_embedded_with_its_includes_and_its_kernels_are_unknown() {
    let project = Project::metal("defines = { N = 2 }");
    project.edit("kernels/a.metal", "#include", "#include <metal_stdlib>\n#include");
    let report = project.build_for("x86_64-unknown-linux-gnu").try_run().unwrap();
    let image = &report.modules[0].images[0];
    assert_eq!(
        (&image.target, image.kernels_unknown, image.kernels.len()),
        (&Target::Source, true, 0)
    );
    let text = project.text(&report, Format::Msl);
    assert_has(&text, &["#define N 2", "#include <metal_stdlib>", "value = 1111"]);
    assert!(!text.contains("#include \"") && project.calls().is_empty());
}

#[test]
fn without_the_metal_toolchain_it_is_an_error_or_falls_back_to_source() {
    let without_toolchain = |rest| {
        let project = Project::metal(rest);
        project
            .script("bin/xcrun", "echo 'xcrun: error: unable to find utility \"metal\"'; exit 72");
        project.build_for(MAC).try_run()
    };
    let error = without_toolchain("").unwrap_err();
    assert_has(
        error,
        &["compiler-not-found", "unable to find utility", "MetalToolchain", "source_fallback"],
    );
    let report = without_toolchain("source_fallback = true").unwrap();
    assert_eq!(report.modules[0].images[0].format, Format::Msl);
    assert_has(&report.notices[0], &["embedded as source"]);
}

#[test]
fn a_prebuilt_library_is_embedded_as_it_is_and_another_file_is_refused() {
    let project = Project::new();
    let report = project.write("kernels/k.metallib", "MTLB of a later format").passes();
    assert!(report.modules[0].prebuilt && report.modules[0].images[0].kernels_unknown);
    assert_eq!(project.text(&report, Format::Metallib), "MTLB of a later format");
    assert_eq!(project.write("kernels/k.metallib", "text").fails().code(), ErrorCode::BadSource);
}
