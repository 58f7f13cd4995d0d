//! The files that each release stored still open.

use std::path::Path;

use kernelsmith::Report;
use serde_json::{Value, to_value};

use crate::support::{Project, REPOSITORY, assert_has, jobs};

#[test]
fn the_policy_baseline_report_and_export_of_the_first_release_open_whole() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/formats/v1"), ".");
    let stored: Value = serde_json::from_str(&project.read("kernelsmith-report.json")).unwrap();
    let then: Report = serde_json::from_value(stored.clone()).unwrap();
    assert_keeps(&stored, &to_value(&then).unwrap(), None);
    project.write("saved.json", format!("\u{feff}{stored:#}").replace('\n', "\r\n"));
    assert_eq!(kernelsmith::tool::read_report(project.root.join("saved.json")).unwrap(), then);

    // With no compiler, this passes only if the policy, the export and the baseline are all read.
    let now = project.build().env("NVCC", "/no/nvcc").try_run().unwrap();
    assert_eq!((jobs(&now), now.waived.len()), ((0, 1), 3));
    assert_keeps(&stored["modules"], &to_value(&now.modules).unwrap(), None);
    // Advice is worded by the version that runs.
    assert_keeps(&stored["waived"], &to_value(&now.waived).unwrap(), Some("help"));
}

#[test]
fn an_export_of_format_2_and_its_baseline_open_whole() {
    let project = Project::new();
    project.copy(&Path::new(REPOSITORY).join("fixtures/formats/export-v2"), ".");
    let manifest = project.read("kernelsmith-export/manifest.json");
    let stored: Value = serde_json::from_str(&manifest).unwrap();
    assert_eq!(stored["version"], 2);

    // Its dependency's repository does not exist, and there is no compiler.
    let mut build = project.build();
    build.env("NVCC", "/no/nvcc").env("NVCC_APPEND_FLAGS", "-DSCALE=3");
    let report = build.try_run().unwrap();
    assert_eq!(jobs(&report), (0, 2));
    assert_eq!(report.findings, []);
    for (entry, module) in stored["modules"].as_array().unwrap().iter().zip(&report.modules) {
        // An image's file is in OUT_DIR now, and no longer beside the manifest.
        assert_keeps(&entry["module"], &to_value(module).unwrap(), Some("file"));
    }
    assert!(project.out_dir().join("libkernels.a").exists());
}

#[test]
fn an_old_export_is_stale_where_it_was_compiled_without_its_target_s_macros() {
    for (target, is_linked, is_stale) in
        [("sm_90a", false, true), ("sm_90a", true, false), ("sm_90", false, false)]
    {
        let project = Project::cuda("__global__ void k() {}");
        let source = format!("[[source]]\nfiles = 'kernels'\nlink = {is_linked}");
        project.policy(&format!("[cuda]\ntargets = '{target}'\n{source}"));
        project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
        let without_nvcc = || project.build().env("NVCC", "/no/nvcc").try_run();
        without_nvcc().unwrap();

        project.edit("kernelsmith-export/manifest.json", "\"version\": 3", "\"version\": 2");
        if is_stale {
            assert_has(without_nvcc().unwrap_err(), &["without the macros"]);
            project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
        }
        without_nvcc().unwrap();
    }
}

/// `new` may have more fields than `old`, and has each of the old ones with its value.
fn assert_keeps(old: &Value, new: &Value, except: Option<&str>) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old.iter().filter(|(key, _)| except != Some(key.as_str())) {
                let kept = new.get(key).unwrap_or_else(|| panic!("`{key}` is lost"));
                assert_keeps(value, kept, except);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_keeps(old, new, except));
        }
        _ => assert_eq!(old, new),
    }
}
