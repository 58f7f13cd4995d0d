//! A typo never turns a gate off.

use kernelsmith::report::ErrorCode;

use super::{DENY_SPILLS, spilling};
use crate::support::{Project, assert_has};

#[test]
fn all_mistakes_come_at_once_each_with_its_line_and_a_suggestion() {
    let project = spilling("");
    project.write(
        "kernelsmith.toml",
        "verbos = true
[cuda]
flags = 3
optional = \"true\"
[lints]
register-spil = \"deny\"
registers = { level = \"dney\", limt = 3 }
dynamic-stack = { limit = 3 }
stack-frame = true
[[override]]
kernel = \"a[\"
backend = \"cdua\"
lints.occupancy = { limit = 101 }
[[source]]
file = \"kernels/spill.cu\"
",
    );
    let error = project.fails();
    let found: Vec<_> = error
        .report()
        .unwrap()
        .errors
        .iter()
        .map(|one| (one.location.as_ref().unwrap().line, &*one.rendered))
        .collect();
    let expected = [
        (1, "did you mean `verbose`?"),
        (3, "expected a string, found integer"),
        (4, "did you mean `true`, without quotes?"),
        (6, "did you mean `register-spill`?"),
        (7, "did you mean `deny`?"),
        (7, "did you mean `limit`?"),
        (8, "unknown key `limit`"),
        (9, "expected a level"),
        (10, "no `reason`"),
        (11, "`a[` is not a glob"),
        (12, "did you mean `cuda`?"),
        (13, "at most 100"),
        (14, "no `files`"),
        (15, "did you mean `files`?"),
    ];
    assert_eq!(found.len(), expected.len(), "{error}");
    for ((line, text), (expected_line, part)) in found.into_iter().zip(expected) {
        assert!(line == expected_line && text.contains(part), "{text}");
    }
}

#[test]
fn a_bom_crlf_underscores_and_capitals_read_as_meant() {
    let project = spilling("");
    project.write(
        "kernelsmith.toml",
        "\u{feff}[CUDA]\r\ntargets = \"SM_90\"\r\n[Lints]\r\nregister_spill = \"Deny\"\r\n",
    );
    assert_has(project.fails(), &["error[register-spill]", "denied by kernelsmith.toml:4"]);
}

#[test]
fn two_spellings_of_one_rule_bad_syntax_and_another_encoding_are_refused() {
    let project = spilling("");
    let utf16: Vec<u8> = "\u{feff}[lints]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (text, part) in [
        (
            b"[lints]\nregister-spill = 'deny'\nregister_spill = 'allow'".to_vec(),
            "`register-spill` is set twice",
        ),
        (b"[lints]\nregister-spill = deny".to_vec(), "kernelsmith.toml:2"),
        (b"register-spill = 'deny'".to_vec(), "belongs under [lints]"),
        (utf16, "is not UTF-8"),
    ] {
        let error = project.write("kernelsmith.toml", text).fails();
        assert_eq!(error.code(), ErrorCode::InvalidConfig);
        assert_has(error, &[part]);
    }
}

#[test]
fn a_policy_file_with_a_near_miss_name_or_in_the_wrong_folder_is_refused() {
    let home = Project::new();
    for (number, name) in [
        "kernel-smith.toml",
        "Kernelsmith.toml",
        "kernelsmith.toml.txt",
        "kernels/kernelsmith.toml",
        "src/kernelsmith.toml",
    ]
    .into_iter()
    .enumerate()
    {
        let project = home.sibling(&number.to_string());
        assert_has(
            project.fixture("cuda/spill.cu").write(name, DENY_SPILLS).fails(),
            &[name, "is not read, so its policy is off"],
        );
    }
}

#[test]
fn a_source_entry_that_matches_no_file_and_a_variable_that_makes_no_sense_are_refused() {
    let project = spilling("[[source]]\nfiles = [\"kernel/*.cu\"]\nflags = [\"-O3\"]");
    assert_has(project.fails(), &["`kernel/*.cu` matches no file", "kernelsmith.toml:2"]);
    project.policy("");
    for (variable, value) in [
        ("KERNELSMITH_LINTS", "allow"),
        ("KERNELSMITH_JOBS", "0"),
        ("KERNELSMITH_CACHE", "of"),
        ("KERNELSMITH_CACHE_SIZE", "1 X"),
    ] {
        assert_has(
            project.build().env(variable, value).try_run().unwrap_err(),
            &[&format!("{variable} is `{value}`, and must be")],
        );
    }
}

#[test]
fn mistakes_that_would_silently_widen_or_drop_a_setting_are_refused() {
    let project = spilling("");
    project.write(
        "Cargo.toml",
        "[features]\ncuda = []\n[target.'cfg(unix)'.dependencies]\ncud-arc = { optional = true }",
    );
    let exception =
        |selector| format!("[[override]]\n{selector}\nreason = 'x'\nlints.registers = 'deny'");
    for (policy, part) in [
        (exception("kernel = []"), "an empty list would select everything"),
        (exception("target = 'sm90*'"), "`sm90*` is not a target"),
        ("[cuda]\nfeature = 'cdua'".to_owned(), "did you mean `cuda`?"),
    ] {
        assert_has(project.policy(&policy).fails(), &[part]);
    }
    assert_eq!(project.policy("[cuda]\nfeature = 'cud_arc'").passes().modules, []);
}

#[test]
fn a_workspace_s_policy_that_a_member_does_not_extend_is_pointed_out() {
    let project = Project::new();
    project
        .write("kernels/k.cu", "")
        .write("../Cargo.toml", "")
        .write("../kernelsmith.toml", DENY_SPILLS);
    let report = project.build().env("KERNELSMITH_CUDA_TARGETS", "sm_90").try_run().unwrap();
    assert_has(&report.notices[0], &["kernelsmith.toml does not apply to this crate", "`extends`"]);
}
