//! `check compile_commands.json`.

use std::process::Command;

use kernelsmith::Rule;
use serde_json::json;

use super::{ERROR, FINDINGS, GENERIC, PLAIN, SPILLING, listing, named, sizes};
use crate::support::{Project, assert_has, flagged, jobs, kernel, output_of};

const TREE: &str = "find build -printf '%p %s %T@\\n' | sort";

/// A source that compiles only with its header folder and its macros.
fn project() -> Project {
    let project = Project::new();
    let checks = "#include \"name.h\"\nstatic_assert(sizeof(TEXT) == 4);\n";
    project.write(
        "src/k.cu",
        format!("{checks}{}{}", named(SPILLING, "NAME"), named(GENERIC, "lost")),
    );
    project
        .write("my headers/name.h", "#define NAME hot")
        .write("src/host.cpp", "int f() { return 1; }");
    project.write(
        "kernelsmith.toml",
        "lints.global-address-space = 'deny'\n[cuda]\ntargets = ['sm_120']",
    );
    project
}

#[test]
#[ignore = "slow: scripts/slow"]
fn cmake_s_entries_are_compiled_with_their_own_flags_and_targets_and_give_the_library_s_figures() {
    let project = project();
    project.write("src/plain.cu", named(PLAIN, "cold")).write(
        "CMakeLists.txt",
        r#"cmake_minimum_required(VERSION 3.24)
           project(p CXX CUDA)
           add_library(k STATIC src/k.cu src/plain.cu src/host.cpp)
           target_include_directories(k PRIVATE "my headers")
           target_compile_definitions(k PRIVATE "TEXT=\"a b\"")
           set_target_properties(k PROPERTIES CUDA_ARCHITECTURES "80-real;90")
           add_library(other OBJECT src/plain.cu)
           set_target_properties(other PROPERTIES CUDA_ARCHITECTURES 75-virtual CUDA_SEPARABLE_COMPILATION ON)"#,
    );
    project.shell("cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_BUILD_TYPE=Release");
    assert_has(project.read("build/compile_commands.json"), &["--options-file"]);
    let before = project.shell(TREE);
    let report = project.checked("build/compile_commands.json", FINDINGS);
    assert_eq!(project.shell(TREE), before);
    let expected = [
        "src/k sm_80 hot",
        "src/k sm_80 lost",
        "src/k sm_90 hot",
        "src/k sm_90 lost",
        "src/plain/k sm_80 cold",
        "src/plain/k sm_90 cold",
        "src/plain/other compute_75 cold",
    ];
    assert_eq!(listing(&report), expected);
    assert_eq!(report.findings[0].location().unwrap().to_string(), "src/k.cu:10");
    assert_eq!(kernel(&report, "hot").spill_depth(), Some(1));
    assert_eq!(jobs(&project.checked("build/compile_commands.json", FINDINGS)), (0, 3));

    project.shell("cmake --build build --target k");
    let built = project.checked("build/libk.a", FINDINGS);
    let figures = |report: &kernelsmith::Report| -> Vec<_> {
        report
            .kernels()
            .take(6)
            .map(|(.., it)| (it.name.clone(), sizes(it), it.generic_accesses))
            .collect()
    };
    assert_eq!(figures(&built), figures(&report));

    project.cli("bless build/compile_commands.json", 0);
    project.edit("my headers/name.h", "hot", "renamed");
    let changes = project.cli("diff kernelsmith-baseline.toml build/compile_commands.json", 0);
    assert_has(changes.stdout, &["2 new, 2 gone, 5 unchanged"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn meson_s_relative_paths_are_followed_and_give_the_library_s_figures() {
    let project = project();
    project.write(
        "meson.build",
        "project('p', 'cuda', 'cpp')
         static_library('k', 'src/k.cu', 'src/host.cpp', include_directories: 'my headers',
             cuda_args: ['-arch=sm_90', '-DTEXT=\"a b\"'])",
    );
    project.shell("meson setup build --buildtype=release");
    let before = project.shell(TREE);
    let report = project.checked("build/compile_commands.json", FINDINGS);
    assert_eq!(project.shell(TREE), before);
    assert_eq!(listing(&report), ["src/k sm_90 hot", "src/k sm_90 lost"]);
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), ["lost(float*)"]);

    project.shell("ninja -C build");
    let built = project.checked("build/libk.a", FINDINGS);
    assert_eq!(sizes(kernel(&built, "hot")), sizes(kernel(&report, "hot")));
}

#[test]
fn an_entry_that_cannot_be_compiled_as_its_build_does_it_is_an_error_until_it_is_excluded() {
    let project = Project::new();
    project.write("k.cu", named(PLAIN, "cold")).write("other.cu", "");
    let entry = |file: &str, command: &str| {
        let arguments: Vec<_> = command.split(' ').chain(["-c", file]).collect();
        json!({"directory": project.root, "file": file, "arguments": arguments})
    };
    let write = |text: String| project.write("compile_commands.json", text);
    let good = entry("k.cu", "nvcc -arch=sm_80");
    for (command, message) in [
        ("nvcc @missing.rsp", "missing.rsp"),
        ("nvcc -arch=sm_1", "other.cu cannot be checked: nvcc fatal"),
        (
            "nvcc -gencode arch=compute_80,code=sm_86",
            "assembles sm_86 from the PTX for another GPU",
        ),
        (
            "nvcc -gencode arch=compute_80,code=sm_86 -gencode arch=compute_86,code=compute_86",
            "assembles sm_86 from the PTX for another GPU",
        ),
        ("nvcc -gencode arch=compute_80,code=lto_80", "for the linker to compile"),
        ("/other/nvcc", "its compiler is /other/nvcc, and that of the entries before it nvcc"),
        ("clang++ -x cuda", "its compiler is clang++, and CUDA needs nvcc"),
    ] {
        write(json!([good, entry("other.cu", command)]).to_string());
        assert_has(project.cli("check compile_commands.json", ERROR).text, &[message]);
    }
    let as_saved = format!("\u{feff}{}\r\n", project.read("compile_commands.json"));
    write(as_saved).policy("exclude = ['other.cu']");
    assert_eq!(listing(&project.checked("compile_commands.json", 0)), ["k sm_80 cold"]);
    assert_eq!(
        listing(&project.checked("compile_commands.json --targets sm_90", 0)),
        ["k sm_90 cold"]
    );

    for (text, message) in [
        (json!([entry("host.cpp", "c++")]).to_string(), "has no entry for CUDA or HIP"),
        (json!([good]).to_string()[..30].to_owned(), "is no compilation database"),
        (
            json!([entry("other.cu", "nvcc -arch=sm_80")]).to_string(),
            "none of the compile commands gives a kernel",
        ),
    ] {
        write(text).policy("");
        assert_has(project.cli("check compile_commands.json", ERROR).text, &[message]);
    }
}

#[test]
fn one_compiler_may_have_several_paths_and_two_databases_may_not_have_two_compilers() {
    let project = Project::new();
    project.write("a/a.cu", named(PLAIN, "one")).write("b/b.cu", named(PLAIN, "two"));
    let nvcc = output_of(Command::new("sh").args(["-c", "command -v nvcc"]));
    let entry = |folder: &str, compiler: &str| {
        let file = format!("{folder}.cu");
        let arguments = [compiler, "-arch=sm_80", "-c", &file];
        json!({"directory": project.root.join(folder), "file": file, "arguments": arguments})
    };
    let relative = "../".repeat(project.root.components().count()) + &nvcc.trim()[1..];
    project.write("both.json", json!([entry("a", &relative), entry("b", &relative)]).to_string());
    assert_eq!(listing(&project.checked("both.json", 0)), ["a/a sm_80 one", "b/b sm_80 two"]);

    project.write("a.json", json!([entry("a", &relative)]).to_string());
    project.write("b.json", json!([entry("b", "nvcc")]).to_string());
    assert_has(
        project.cli("check a.json b.json", ERROR).text,
        &["b.json compiles with nvcc, and a database before it"],
    );
}
