//! An image that cannot load is never embedded in silence, and nothing that a compiler says is lost.

use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Level, Report, Rule};

use crate::cuda::FILL;
use crate::support::{Project, assert_has, output_of, tool};

fn messages(report: &Report, rule: Rule) -> String {
    let findings = report.findings.iter().filter(|finding| finding.rule == rule);
    findings.flat_map(|finding| [&finding.message, "\n"]).collect()
}

#[test]
fn a_performance_loss_that_ptxas_calls_info_is_a_warning_and_is_cached() {
    let project = Project::fault("ptxas-performance-loss");
    for _ in 0..2 {
        assert_has(
            project.fails(),
            &["error[compiler-warning]: ptxas: (C7510) Potential Performance Loss"],
        );
    }
}

#[test]
fn a_pragma_message_reaches_the_user_and_fails_no_build() {
    let project = Project::cuda(&format!("#pragma message(\"tuned for H100\")\n{FILL}"));
    let report = project.policy("lints.compiler-warning = 'deny'").passes();
    let [note] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert_eq!((note.level, note.line), (Level::Warn, Some(1)));
    assert_has(&note.message, &["tuned for H100"]);
}

#[test]
fn undefined_symbols_are_named_in_cubins_and_in_precompiled_ptx() {
    let project = Project::fault("device-launch");
    project
        .fixture("rules/undefined-symbol.cu")
        .policy("[cuda]\ntargets = 'sm_80'\nflags = '-rdc=true'");
    let whole =
        "#include <cstdio>\n__global__ void k() { extern __shared__ int s[]; printf(\"%d\", *s); }";
    let report = project.write("kernels/whole.cu", whole).passes();
    let found = messages(&report, Rule::UndefinedSymbol);
    assert_has(&found, &["`__cudaCDP2LaunchDeviceV2`", "`elsewhere(int)`"]);
    assert_eq!(found.lines().count(), 2, "{found}");

    let other = project.sibling("precompiled");
    other.write("kernels/k.ptx", project.image(&report, Format::Ptx));
    assert_has(
        other.policy("lints.undefined-symbol = 'deny'").fails(),
        &["__cudaCDP2LaunchDeviceV2"],
    );
}

#[test]
fn an_undefined_variable_is_named_in_hip_too() {
    let project = Project::new();
    project.write("kernels/k.hip", "extern __attribute__((device)) int elsewhere;\n__attribute__((global)) void k(int* p) { *p = elsewhere; }");
    let said = match project.policy("[hip]\ntargets = 'gfx90a'").build().try_run() {
        Ok(report) => messages(&report, Rule::UndefinedSymbol),
        Err(error) => error.to_string(),
    };
    assert!(!said.contains("remark:"), "{said}");
    assert_has(said, &["undefined", "elsewhere"]);
}

#[test]
fn an_extensible_cubin_has_its_undefined_symbols_named() {
    let project = Project::new();
    project
        .fixture("rules/undefined-symbol.cu")
        .policy("[cuda]\ntargets = 'sm_80'\nflags = '-ewp'");
    assert_has(messages(&project.passes(), Rule::UndefinedSymbol), &["`elsewhere(int)`"]);
}

#[test]
fn a_denied_rule_about_a_whole_image_says_that_it_cannot_see_source_and_sees_compressed_code() {
    let project = Project::new();
    project.write("kernels/k.cl", "kernel void k() {}").write("k.cu", FILL);
    output_of(
        Command::new(tool("nvcc"))
            .args(["-fatbin", "-rdc=true", "-Xfatbin=-compress-all", "-o"])
            .args([project.root.join("kernels/packed.fatbin"), project.root.join("k.cu")]),
    );
    let notices = |lints: &str| {
        project
            .policy(&format!("{lints}\n[opencl]\ntargets = 'source'"))
            .passes()
            .notices
            .join("\n")
    };
    assert_eq!(notices(""), "");
    assert_has(
        notices("lints = { undefined-symbol = 'deny', compiler-warning = 'deny' }"),
        &[
            "`undefined-symbol` is denied, but cannot be checked for opencl (source):",
            "`compiler-warning` is denied, but cannot be checked for opencl (source):",
        ],
    );
}

#[test]
fn targets_that_exclude_each_other_are_refused_for_cuda_and_hip_alike() {
    let error = Project::fault("conflicting-targets").fails();
    assert_eq!(error.code(), ErrorCode::BadTarget);
    assert_has(error, &["`sm_120` and `sm_120f`", "`gfx908` and `gfx908:sramecc+:xnack-`"]);
}

#[test]
fn an_object_for_another_system_is_refused() {
    let project = Project::cuda(FILL);
    let mut build = project.policy("[[source]]\nfiles = 'kernels/*'\nlink = true").build();
    let error = build.env("TARGET", "x86_64-pc-windows-gnu").try_run().unwrap_err();
    assert_has(error, &["cannot be linked for x86_64-pc-windows-gnu", "an object for linux"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn lto_is_named_as_the_cause_and_the_fix_that_is_offered_links() {
    let project = Project::fault("lto");
    assert_has(project.fails(), &["(LTO)", "add `-Xcompiler -fno-lto`"]);
    project.edit("kernelsmith.toml", "\"-flto\"", "\"-flto\", \"-dlto\"").edit(
        "kernelsmith.toml",
        "link=",
        "rdc=true\nlink=",
    );
    assert_has(project.fails(), &["`-dlto`", "(LTO)", "remove the flag"]);
    project.edit("kernelsmith.toml", "\"-dlto\"", "\"-Xcompiler\", \"-fno-lto\"").consumer(
        "extern \"C\" { fn launch_a(p: usize) -> i32; fn launch_b(p: usize) -> i32; }
         print!(\"{}\", unsafe { launch_a(0) + launch_b(0) });",
    );
    assert_eq!(project.cargo("run").succeeded().stdout, "14");
}

#[test]
fn a_mistake_in_a_variable_of_flags_names_the_variable_and_no_flag_is_changed() {
    let project = Project::cuda(&format!("#include <value.h>\n{FILL}"));
    project.write("C:\\sdk/value.h", "").policy("[[source]]\nfiles = 'kernels/*'\nlink = true");
    let with = |flags: &str| project.build().env("NVCC_APPEND_FLAGS", flags).try_run();
    for (flags, cause) in
        [("-fPIC", "Unknown option"), ("-dlto", "(LTO)"), ("-DA=\"x -O3", "Stray")]
    {
        assert_has(with(flags).unwrap_err(), &["NVCC_APPEND_FLAGS", cause]);
    }
    with("-t 2 -IC:\\sdk").unwrap();
}

#[test]
#[ignore = "slow: scripts/slow"]
fn rdc_from_a_variable_gives_a_device_link() {
    let project = Project::new();
    project.fixture("cuda/linked/callers.cu").fixture("cuda/linked/callees.cu");
    let mut build = project.policy("[[source]]\nfiles = 'kernels/*'\nlink = true").build();
    build.env("NVCC_APPEND_FLAGS", "-rdc=true").try_run().unwrap();
    let archive = std::fs::read(project.out_dir().join("libkernels.a")).unwrap();
    assert!(String::from_utf8_lossy(&archive).contains("-l cudadevrt"), "nvlink has left no note");
}

mod spirv {
    use super::*;

    #[test]
    fn opencl_names_an_overloaded_function_that_is_not_built_in() {
        let project = Project::new();
        project.write(
            "kernels/k.cl",
            "float __attribute__((overloadable)) helper(float), __attribute__((overloadable)) qcom_f(float);
             kernel void k(global float* o) { *o = helper(qcom_f(sin(*o))); }",
        );
        let found = messages(&project.passes(), Rule::UndefinedSymbol);
        assert!(found.ends_with("undefined symbols `helper(float)`\n"), "{found}");
    }

    #[test]
    fn opencl_advises_static_inline_for_an_inline_function_and_that_defines_it() {
        let project = Project::new();
        project.write(
            "kernels/k.cl",
            "inline __attribute__((noinline)) float twice(float x) { return x + x; }
             kernel void k(global float* o) { *o = twice(*o); }",
        );
        assert_has(project.passes().findings[0].help.as_ref().unwrap(), &["`static inline`"]);
        let fixed = project.edit("kernels/k.cl", "inline __", "static inline __").passes();
        assert_eq!(fixed.findings, []);
    }

    #[test]
    fn sycl_names_the_functions_of_the_c_library_that_no_driver_has() {
        let found = messages(&Project::fault("sycl-unresolved").passes(), Rule::UndefinedSymbol);
        assert_has(found, &["`__assert_fail`", "`erff`"]);
    }

    #[test]
    fn sycl_with_a_zeroed_array_is_repaired_or_embedded_unchecked() {
        let project = Project::fault("sycl-zero-init");
        let report = project.passes();
        assert_eq!(messages(&report, Rule::UndefinedSymbol), "");
        output_of(Command::new(tool("spirv-val")).arg(project.image_file(&report, Format::Spirv)));
        let repaired = project.image(&report, Format::Spirv);
        let unchecked = project.policy("[sycl]\nvalidate = false").passes();
        assert!(project.image(&unchecked, Format::Spirv).len() < repaired.len());
    }

    #[test]
    fn opencl_source_has_no_directive_left_that_needs_the_crates_files() {
        let project = Project::fault("opencl-source-embed");
        let text = || String::from_utf8(project.image(&project.passes(), Format::OpenCl)).unwrap();
        assert_has(text(), &["\n65,65,65,65,102,"]);
        project.write("data/t.bin", "B").write("kernels/t.h", "int tuned;");
        assert_has(text(), &["\n66\n"]);
        project.write(
            "kernels/k.cl",
            "#if __has_include(\"t.h\") && !__has_include(<x.h>)\n#include \"t.h\"\n#endif",
        );
        assert_has(text(), &["#if 1 && !__has_include(<x.h>)", "int tuned;"]);
        for directive in
            ["#embed \"t.h\" limit(1)", "#include_next <t.h>", "#if __has_include(NAME)"]
        {
            assert_has(
                project.write("kernels/k.cl", directive).fails(),
                &["cannot be put in place", "k.cl:1"],
            );
        }
    }
}
