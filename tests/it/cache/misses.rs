//! Cache misses: each known change that could otherwise give a stale result.

use std::fs::File;

use kernelsmith::report::Format;
use kernelsmith::{Backend, Build, Options};

use crate::cuda::{FILL, nvcc_except, ptx};
use crate::support::{Project, assert_has, jobs};

/// A kernel that stores `VALUE`, which `value.cuh` defines as 2222.
fn with_header(include: &str) -> Project {
    let project = Project::cuda(&format!("{include}\n{FILL}"));
    project.write("kernels/value.cuh", "#define VALUE 2222\n");
    project
}

#[track_caller]
fn assert_value(project: &Project, build: &Build, value: &str) {
    assert_has(ptx(project, &build.try_run().unwrap()), &[value]);
}

#[test]
fn an_edit_that_keeps_the_size_and_mtime_is_a_miss() {
    let project = with_header("#include \"value.cuh\"");
    let header = project.root.join("kernels/value.cuh");
    let mtime = header.metadata().unwrap().modified().unwrap();
    project.passes();
    project.edit("kernels/value.cuh", "2222", "3333");
    File::open(&header).unwrap().set_modified(mtime).unwrap();
    assert_value(&project, &project.build(), "3333");
}

#[test]
fn a_header_edited_during_the_compile_does_not_poison_the_cache() {
    let project = with_header("#include \"value.cuh\"");
    let edit = "[ -e ../edited ] || { cp -p kernels/value.cuh ../edited; sed s/2222/3333/ ../edited > kernels/value.cuh; \
                touch -r ../edited kernels/value.cuh; }; exec \"$real\" \"$@\"";
    let mut build = project.build();
    build.env("NVCC", nvcc_except(&project, "*' -ptx '*", edit));
    assert_value(&project, &build, "2222");
    assert_value(&project, &build, "3333");
    project.edit("kernels/value.cuh", "3333", "2222");
    assert_value(&project, &build, "2222");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_new_header_that_shadows_an_old_one_is_seen_even_one_of_the_toolkit_s() {
    let project =
        Project::cuda(&format!("#include \"sub/value.cuh\"\n#include \"cuda_fp16.h\"\n{FILL}"));
    project
        .write("far/sub/value.cuh", "#define VALUE 2222")
        .policy("[cuda]\ntargets = ['sm_90']\ninclude = ['near', 'far']");
    assert_value(&project, &project.build(), "2222");
    for (file, value) in [
        ("near/sub/value.cuh", "3333"),
        ("kernels/sub/value.cuh", "4444"),
        ("kernels/cuda_fp16.h", "5555"),
    ] {
        project.write(file, format!("#undef VALUE\n#define VALUE {value}"));
        assert_value(&project, &project.build(), value);
    }
}

#[test]
fn a_new_header_that_has_include_tested_for_is_a_miss() {
    let project = with_header("#if __has_include(\"tuned.cuh\")\n#include \"tuned.cuh\"\n#endif");
    assert_value(&project, &project.build(), "1111");
    assert_value(
        project.write("kernels/tuned.cuh", "#define VALUE 3333"),
        &project.build(),
        "3333",
    );
}

#[test]
fn a_header_of_the_device_side_of_one_target_rebuilds_that_target_alone() {
    let project = with_header(
        "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900\n#include \"value.cuh\"\n#endif",
    );
    project.policy("[cuda]\ntargets = ['sm_80', 'sm_90']").passes();
    let report = project.edit("kernels/value.cuh", "2222", "3333").passes();
    assert_eq!(jobs(&report), (1, 1));
    assert_has(ptx(&project, &report), &["3333"]);
}

#[test]
fn a_header_of_the_host_side_alone_rebuilds_a_linked_source() {
    let project =
        with_header("#ifndef __CUDA_ARCH__\n#include \"value.cuh\"\nint on_host = VALUE;\n#endif");
    project.policy("[[source]]\nfiles = 'kernels/k.cu'\nlink = true");
    let before = project.image(&project.passes(), Format::Object);
    assert!(
        project.image(&project.edit("kernels/value.cuh", "2222", "3333").passes(), Format::Object)
            != before
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_file_time_and_line_macros_never_come_from_another_build() {
    let text_of = |project: &Project, report| {
        String::from_utf8_lossy(&project.image(&report, Format::Cubin)).into_owned()
    };
    let project = Project::cuda(
        "__global__ void k(const char** p, int* line) { p[0] = __FILE__; p[1] = \"at \" __TIME__; *line = 4000 + __builtin_LINE(); }",
    );
    let time = |text: String| text[text.find("at ").unwrap()..][..11].to_owned();
    let first = time(text_of(&project, project.passes()));
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_ne!(time(text_of(&project, project.passes())), first);

    project.edit("kernels/k.cu", "__TIME__", "").passes();
    assert_value(
        project.edit("kernels/k.cu", "__global__", "\n\n__global__"),
        &project.build(),
        "4003",
    );
    project.write("moved/k.cu", project.read("kernels/k.cu"));
    assert_has(
        text_of(&project, project.builder().dir("moved").try_run().unwrap()),
        &["moved/k.cu"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn debug_information_is_never_that_of_another_checkout() {
    let project = Project::cuda(FILL);
    project.policy("[cuda]\ntargets = ['sm_90']\nflags = ['-lineinfo']").passes();
    let other = project.sibling("other");
    assert_value(other.copy(&project.root, "."), &other.build(), "/other/kernels/k.cu");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn variables_that_the_compiler_reads_and_files_that_flags_name_are_in_the_key() {
    let project = Project::cuda(&format!(
        "#if __has_include(<value.cuh>)\n#include <value.cuh>\n#endif\n{FILL}"
    ));
    project.write("a/value.cuh", "#define VALUE 2222").write("b/value.cuh", "#define VALUE 3333");
    assert_value(&project, project.build().env("CPATH", "a"), "2222");
    assert_value(&project, project.build().env("CPATH", "b"), "3333");
    assert_value(&project, project.build().env("NVCC_APPEND_FLAGS", "-DVALUE=4444"), "4444");
    assert_value(&project, project.build().env("NVCC_PREPEND_FLAGS", "-DVALUE=5555"), "5555");
    for value in ["6666", "7777"] {
        project.write("flags.txt", format!("-DVALUE={value}"));
        assert_value(
            &project,
            project.build().options(Backend::Cuda, Options::new().flag("--options-file=flags.txt")),
            value,
        );
    }
}

#[test]
fn another_host_compiler_at_the_same_path_is_another_key() {
    let project = Project::cuda(FILL);
    for value in ["2222", "3333"] {
        let host = project.script("host/g++", &format!("exec g++ -DVALUE={value} \"$@\""));
        assert_value(&project, project.build().env("NVCC_CCBIN", host), value);
    }
}

#[test]
fn a_header_that_is_removed_during_the_compile_stays_a_dependency() {
    let project = with_header("#include \"value.cuh\"");
    let mut build = project.build();
    let take_away = "\"$real\" \"$@\"; [ -e ../away ] || mv kernels/value.cuh ../away";
    build.env("NVCC", nvcc_except(&project, "*' -E '*", take_away));
    assert_value(&project, &build, "2222");
    assert_value(project.write("kernels/value.cuh", "#define VALUE 3333"), &build, "3333");
}

#[test]
fn a_preprocessor_that_does_not_name_its_headers_is_refused() {
    let project = Project::cuda(FILL);
    assert_has(
        project.policy("[cuda]\ntargets = 'sm_90'\nflags = ['-Xcompiler', '-P']").fails(),
        &["no line markers"],
    );
}
