//! Files that a compiler looks for, and does not list as read.

use std::os::unix::fs::symlink;
use std::process::Command;

use kernelsmith::report::Format;

use super::assert_stores;
use crate::cuda::{FILL, Spy};
use crate::support::{Project, assert_has, jobs, kernel, output_of};

#[test]
fn a_header_that_has_include_names_by_a_macro_is_seen_and_only_the_preprocessor_runs_until_then() {
    let project = Project::fault("has-include-macro");
    let spy = Spy::on(project.policy(""));
    for runs in [[1, 1, 1], [1, 0, 0]] {
        project.build().env("NVCC", &spy.nvcc).try_run().unwrap();
        assert_eq!(spy.runs(), runs);
    }
    assert_stores(&project, 1);
    assert_stores(project.write("kernels/tuning.h", "#define V 2"), 2);
}

#[test]
fn a_folder_that_only_an_options_file_names_is_searched_and_its_job_is_still_a_direct_hit() {
    let project = Project::fault("shadow-stale");
    let spy = Spy::on(&project);
    let shared =
        || kernel(&project.build().env("NVCC", &spy.nvcc).try_run().unwrap(), "k").shared_bytes;
    assert_eq!((shared(), spy.runs(), shared(), spy.runs()), (Some(64), [1; 3], Some(64), [0; 3]));
    project.write("inc0/len.h", "#define LEN 8");
    assert_eq!(shared(), Some(32));
}

#[test]
fn a_folder_that_only_the_host_compiler_knows_is_searched() {
    let project = Project::cuda(&format!("#include <value.h>\n{FILL}"));
    let host = project.script("host/g++", "exec g++ -Ifirst -Isecond \"$@\"");
    project.policy(&format!("[cuda]\ntargets = 'sm_90'\nflags = '-ccbin={}'", host.display()));
    assert_stores(project.write("second/value.h", "#define VALUE 2222"), 2222);
    assert_stores(project.write("first/value.h", "#define VALUE 3333"), 3333);
}

#[test]
fn a_header_that_gcc_took_for_a_copy_of_another_is_seen() {
    let project = Project::fault("pragma-once-copy");
    output_of(
        Command::new("cp").args(["-p", "a.h", "b.h"]).current_dir(project.root.join("kernels")),
    );
    assert_stores(project.policy(""), 1);
    assert_stores(project.write("kernels/b.h", "#pragma once\n#undef V\n#define V 2\n"), 2);
}

#[test]
fn a_link_in_a_system_folder_is_followed_though_gcc_reports_only_its_target() {
    let project = Project::cuda(&format!("#include <linked-value.h>\n{FILL}"));
    let link = project.root.join("system/linked-value.h");
    project
        .write("a.h", "#define VALUE 2222")
        .write("b.h", "#define VALUE 3333")
        .write("system/x", "");
    project.policy(&format!(
        "[cuda]\ntargets = 'sm_90'\nflags = '-isystem={}/system'",
        project.root.display()
    ));
    for (target, value) in [("../a.h", 2222), ("../b.h", 3333)] {
        std::fs::remove_file(&link).ok();
        symlink(target, &link).unwrap();
        assert_stores(&project, value);
    }
}

#[test]
fn a_forced_include_is_shadowed_from_the_crates_root() {
    let project = Project::cuda(FILL);
    project.policy("[cuda]\ntargets = 'sm_90'\ninclude = 'inc'\nflags = ['-include', 'value.h']");
    assert_stores(project.write("inc/value.h", "#define VALUE 2222"), 2222);
    assert_stores(project.write("value.h", "#define VALUE 3333"), 3333);
}

#[test]
fn includes_inside_a_raw_string_stay_in_the_string() {
    let project =
        Project::cuda("__global__ void k(const char** p) { *p = R\"(\n#include <kept.h>\n)\"; }");
    let cubin = project.image(&project.passes(), Format::Cubin);
    assert_has(String::from_utf8_lossy(&cubin), &["\n#include <kept.h>\n"]);
}

fn assert_object_has(project: &Project, data: &str, expected_jobs: (u32, u32)) {
    let report = project.passes();
    assert!(String::from_utf8_lossy(&project.image(&report, Format::Object)).contains(data));
    assert_eq!(jobs(&report), expected_jobs);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_assembler_says_which_file_an_incbin_read_even_if_a_macro_names_it() {
    let project = Project::fault("incbin-stale");
    project.edit("kernels/k.cu", "data/table.bin", "data/\" NAME \"").edit(
        "kernels/k.cu",
        "asm(",
        "#define NAME \"table.bin\"\nasm(",
    );
    assert_object_has(&project, "first", (1, 0));
    assert!(project.passes().notices.is_empty());
    let report = project.write("data/table.bin", "edited").passes();
    assert!(String::from_utf8_lossy(&project.image(&report, Format::Object)).contains("edited"));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn with_hip_a_literal_incbin_is_an_input_and_a_computed_one_is_never_cached() {
    let project = Project::new();
    let source = "#ifndef __HIP_DEVICE_COMPILE__\nasm(\".incbin \\\"t.bin\\\"\");\n#endif";
    project.write("kernels/k.hip", source).write("t.bin", "first data");
    project.policy("[hip]\ntargets = 'gfx90a'\n[[source]]\nfiles = 'kernels/*'\nlink = true");
    assert_object_has(&project, "first data", (1, 0));
    assert_object_has(&project, "first data", (0, 1));
    assert_object_has(project.write("t.bin", "other data"), "other data", (1, 0));
    let report = project.edit("kernels/k.hip", "t.bin", "t\" \".bin").passes();
    assert_has(report.notices.concat(), &["is compiled on every build"]);
    assert_object_has(project.write("t.bin", "third data"), "third data", (1, 0));
}

#[test]
fn a_header_is_found_by_an_operator_that_was_pasted_together() {
    let source = "#define JOIN(a, b) a##b\n#if JOIN(__has_, include)(\"later.h\")\n#define VALUE 2222\n#endif\n";
    let project = Project::cuda(&format!("{source}{FILL}"));
    assert_stores(&project, 1111);
    project.write("kernels/later.h", "");
    assert_stores(&project, 2222);
}
