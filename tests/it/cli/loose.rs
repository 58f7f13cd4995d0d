//! The commands that need no Cargo.

use super::{DENY_SPILLS, ERROR, FINDINGS, SCALE, ends_with, row};
use crate::support::{Project, assert_has};

#[test]
fn check_compiles_with_its_options_and_inspects_what_it_kept() {
    let project = Project::new();
    project
        .write("k.cu", "#include <tile.h>\n")
        .write("strict.toml", "lints.shared-memory = { level = \"deny\", limit = 512 }")
        .write(
            "inc/tile.h",
            "extern \"C\" __global__ void k(float* x) {\n__shared__ float t[TILE];\n\
         t[threadIdx.x] = *x; __syncthreads(); *x = t[1]; }",
        );
    let check = "check k.cu -I inc --targets sm_86 --policy strict.toml --out-dir out";
    assert_eq!(row(&project.cli(&format!("{check} -DTILE=64"), 0).stdout, "k ")[5], "256");
    let refused = project.cli(&format!("{check} -D TILE=256"), FINDINGS).text;
    assert_eq!(refused.matches("error[shared-memory]").count(), 1, "{refused}");
    assert_has(project.cli(check, ERROR).text, &["compile-failed", "TILE"]);

    let json = project.cli(&format!("{check} -DTILE=256 --format json"), FINDINGS).stdout;
    let report: kernelsmith::Report = serde_json::from_str(&json).unwrap();
    let cubin = &report.modules[0].images[0].file;
    assert_has(
        project.cli(&format!("check out/{cubin} --policy strict.toml"), FINDINGS).stdout,
        &["1024", "sm_86"],
    );
    assert_has(project.cli("check absent.cu", ERROR).text, &["absent.cu"]);
}

#[test]
fn kernels_are_sorted_and_filtered_and_no_filter_lets_a_refused_build_pass() {
    let project = Project::new();
    project
        .fixture("cuda/spill.cu")
        .policy(DENY_SPILLS)
        .cli("check kernels --format json -o r.json", FINDINGS);
    let names = |options: &str| {
        let table = project.cli(&format!("report r.json {options}"), FINDINGS).stdout;
        let rows = table.lines().skip(1).take_while(|line| !line.is_empty());
        rows.map(|row| row.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names("--sort worst"), "spills_in_callee starved roomy stack_only");
    assert_eq!(names("--sort stack --top 1"), "stack_only");
    assert_eq!(names("--kernel st* --sort name"), "stack_only starved");
    assert_eq!(names("--kernel st* --flagged"), "starved");
    assert_eq!(names("--rule registers"), "");
    assert_eq!(names("--arch sm_8*"), "");
    assert_has(
        project.cli("report r.json --kernel roomy", FINDINGS).stdout,
        &["1 kernel: 0 denied"],
    );

    let coloured = |no_color| {
        let mut report = project.cli_command("report r.json");
        ends_with(report.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color), FINDINGS)
            .stdout
            .contains('\x1b')
    };
    assert!(coloured("") && !coloured("1"));
}

#[test]
fn diff_tells_worse_from_new_and_gone_and_refuses_what_it_cannot_read() {
    let project = Project::cuda(SCALE);
    project.write("kernels/old.cu", SCALE).cli("check kernels --format json -o a.json", 0);
    project.write("kernels/new.cu", SCALE).edit("kernels/k.cu", "*= 2", "= sinf(*x)");
    project.cli("check kernels/k.cu kernels/new.cu --format json -o b.json", 0);
    let diff = project.cli("diff a.json b.json --check", FINDINGS).stdout;
    assert_has(&diff, &["3 kernels: 1 worse, 1 new, 1 gone"]);
    assert_eq!(row(&diff, "worse")[..3], ["scale", "k", "sm_90"]);
    assert_has(project.cli("diff b.json a.json --check", 0).stdout, &["1 better"]);

    project
        .write("next.json", r#"{"schema": 2, "modules": 7}"#)
        .write("cut.json", "{\"schema\": 1,");
    assert_has(project.cli("diff a.json next.json", ERROR).text, &["has schema 2", "reads 1"]);
    assert_has(project.cli("report cut.json", ERROR).text, &["is not a kernelsmith report"]);
}

#[test]
fn clearing_the_cache_removes_our_entries_and_nothing_else() {
    let project = Project::cuda(SCALE);
    project.write("../cache/v1/00/notes.txt", "mine").cli("check kernels", 0);
    assert!(!project.cli("cache", 0).stdout.contains(" 0 entries"));
    assert_has(project.cli("cache --clear", 0).stdout, &["cache: 0 entries, 0 B"]);
    assert_eq!(project.read("../cache/v1/00/notes.txt"), "mine");
    assert_eq!(project.passes().jobs.compiled, 1);
}

#[test]
fn a_build_refuses_a_request_that_it_does_not_know() {
    let project = Project::cuda(SCALE);
    let request = serde_json::json!({ "root": project.root, "task": "from-a-later-version" });
    project.write("request.json", request.to_string());
    let mut build = project.build();
    let error =
        build.env("KERNELSMITH_REQUEST", project.root.join("request.json")).try_run().unwrap_err();
    assert_has(error, &["invalid-config", "use the same version"]);
}

#[test]
fn doctor_lists_the_installed_compilers_and_how_to_install_the_rest() {
    let project = Project::cuda(SCALE);
    let mut doctor = project.cli_command("doctor");
    let text = ends_with(doctor.env("HIPCC", "/no/such/hipcc"), 0).stdout;
    assert_has(
        text,
        &["cuda    nvcc 1", "targets: sm_90", "/no/such/hipcc", "naga", "llvmpipe", "Cache"],
    );
}

#[test]
fn check_finds_the_record_of_one_file_and_blessing_it_keeps_all_others() {
    let project = Project::fault("check-bless-wipes");
    let bless = |build: &mut kernelsmith::Build| build.env("KERNELSMITH_BLESS", "1").try_run();
    bless(project.build().bindings(true).in_memory("made.cu", SCALE)).unwrap();
    let blessed = project.read("kernelsmith-baseline.toml");
    assert_has(&blessed, &["name = \"a\"", "name = \"made\"", "[[interface]]"]);

    let mut strict = project.cli_command("check kernels/sub/b.cu");
    let checked = ends_with(strict.env("KERNELSMITH_LINTS", "deny"), 0);
    assert_eq!(row(&checked.stdout, "b ")[0], "sub/b");
    let mut blessing = project.cli_command("check kernels/sub/b.cu");
    assert_has(ends_with(blessing.env("KERNELSMITH_BLESS", "1"), 0).text, &["wrote the baseline"]);
    assert_eq!(project.read("kernelsmith-baseline.toml"), blessed);

    assert_has(ends_with(strict.env("KERNELSMITH_STUB", "1"), FINDINGS).text, &["is a stub"]);
    let mut exporting = project.cli_command("check kernels/a.cu");
    assert_has(ends_with(exporting.env("KERNELSMITH_EXPORT", "1"), ERROR).text, &["has only some"]);
}

#[test]
fn check_replaces_and_removes_no_file_that_it_did_not_write() {
    let project = Project::cuda(SCALE);
    let check = "check kernels --out-dir src";
    for users in ["kernels.rs", "kernelsmith-report.json", "kernelsmith/kernels/work/notes"] {
        let path = format!("src/{users}");
        assert_has(project.write(&path, "mine").cli(check, ERROR).text, &["did not write it"]);
        assert_eq!(project.read(&path), "mine");
        std::fs::remove_dir_all(project.root.join("src")).unwrap();
    }

    let users = ["src/libkernels.a", "src/kernelsmith/kernels/images/notes.txt"];
    project.cli(check, 0);
    project.write(users[0], "mine").write(users[1], "mine").cli(check, 0);
    let refused = project.cli("check kernels -o kernels/k.cu", ERROR);
    assert_has(refused.text, &["kernels/k.cu is a source"]);
    project.policy("[[source]]\nfiles = 'kernels'\nlink = true");
    assert_has(project.cli(check, ERROR).text, &["libkernels.a would be replaced"]);
    assert_eq!(users.map(|file| project.read(file)), ["mine"; 2]);

    std::fs::remove_file(project.root.join(users[0])).unwrap();
    project.cli(check, 0);
    assert!(project.root.join(users[0]).exists());
    project.cli(check, 0);
}

#[test]
fn report_lists_what_is_waived_and_by_what() {
    let project = crate::policy::spilling("");
    ends_with(project.cli_command("check kernels").env("KERNELSMITH_BLESS", "1"), 0);
    project.policy(
        "lints.registers = { level = 'deny', limit = 64 }\n\
         [[override]]\nkernel = 'starved'\nreason = 'cold'\nlints.register-spill = 'allow'",
    );
    let checked = project.cli("check kernels --format json -o r.json", 0);
    assert_has(checked.text, &["the baseline waives 1 finding of `registers`"]);

    let waived = project.cli("report r.json --waived", 0).stdout;
    assert_eq!(
        row(&waived, "override (cold)")[..3],
        ["register-spill", "kernels/spill.cu:17", "`starved`"]
    );
    assert!(!waived.contains("stack_only"), "{waived}");
    let of_rule = project.cli("report r.json --rule registers", 0).stdout;
    assert_eq!(row(&of_rule, "baseline")[..3], ["registers", "kernels/spill.cu:18", "`roomy`"]);
    assert_has(of_rule, &["1 kernel: 0 denied, 0 warnings, 1 waived"]);
    assert_has(
        project.cli("report r.json --waived --format markdown", 0).stdout,
        &["| waived by |"],
    );
}
