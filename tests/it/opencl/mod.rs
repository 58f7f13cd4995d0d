//! The OpenCL backend, and the rules as they apply to it and to SYCL.

mod corpus;
mod requirements;
mod source;

use std::path::PathBuf;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::setup::OpenClVersion;
use kernelsmith::{Backend, Options, Rule};

use crate::support::{Project, Run, assert_has, flagged, kernel, tool, variable};

const FILL: &str = "kernel void fill(global float* out) { out[get_global_id(0)] = 1; }\n";

/// A project with `kernels/k.cl` and this policy.
fn project(source: &str, policy: &str) -> Project {
    let project = Project::new();
    project.write("kernels/k.cl", source).policy(policy);
    project
}

#[test]
#[ignore = "slow: scripts/slow"]
fn one_policy_refuses_the_generic_and_the_spilling_kernels_of_three_backends() {
    let project = Project::new();
    for fixture in [
        "hip/address_space.hip",
        "hip/spill.hip",
        "opencl/address_space.cl",
        "opencl/spill.cl",
        "sycl/usm.sycl.cpp",
    ] {
        project.fixture(fixture);
    }
    project.policy(
        "[hip]\ntargets = [\"gfx90a\"]\n[opencl]\ntargets = [\"spirv64\", \"gfx90a\"]\n\
         [lints]\nregister-spill = \"deny\"\nglobal-address-space = \"deny\"",
    );
    let error = project.fails();
    assert_eq!(error.code(), ErrorCode::PolicyDenied, "{error}");
    let report = error.report().unwrap();
    let describe = |it: &kernelsmith::report::Finding| {
        format!(
            "{} {} {} {}",
            it.rule,
            it.kernel.as_ref().unwrap(),
            it.target.as_ref().unwrap(),
            it.location().unwrap()
        )
    };
    let mut found: Vec<_> = report.findings.iter().map(describe).collect();
    found.sort();
    let expected = [
        "global-address-space PointerToPointer spirv64 kernels/usm.sycl.cpp:14",
        "global-address-space Wrapped spirv64 kernels/usm.sycl.cpp:13",
        "global-address-space from_integer gfx90a kernels/address_space.hip:9",
        "global-address-space local_or_global gfx90a kernels/address_space.cl:13",
        "global-address-space local_or_global spirv64 kernels/address_space.cl:11",
        "global-address-space shared_or_global gfx90a kernels/address_space.hip:17",
        "local-memory-in-loop stack_only gfx90a kernels/spill.hip:23",
        "register-spill starved gfx90a kernels/spill.cl:16",
        "register-spill starved gfx90a kernels/spill.hip:17",
    ];
    assert_eq!(found, expected);
    assert_has(&error, &["its argument `view`", "its argument `g`", "its argument `handle`"]);
    assert_has(
        report.notices.join("\n"),
        &["`register-spill` is denied, but cannot be checked for opencl (spirv64), sycl (spirv64)"],
    );
    assert_eq!(kernel(report, "FixedByCast").location.as_ref().unwrap().line, 16);
}

#[test]
fn the_suggested_fixes_work_on_spirv_and_on_amd() {
    let project = project("", "[opencl]\ntargets = [\"spirv64\", \"gfx1100\"]");
    project.write("kernels/k.cl", "kernel void cast(ulong handle) { *(global float*)handle += 1; }
        kernel void branch(global float* g, local float* l, int pick) { if (pick) *l += 1; else *g += 1; }
        kernel void unfixed(ulong handle) { *(float*)handle += 1; }");
    assert_eq!(flagged(&project.passes(), Rule::GlobalAddressSpace), ["unfixed"]);
}

#[test]
fn the_language_version_is_a_setting() {
    let project = project(
        "kernel void k(global int* p) { *p = 1; }\n#if __OPENCL_C_VERSION__ != 120\n#error\n#endif\n",
        "",
    );
    assert_eq!(project.fails().code(), ErrorCode::CompileFailed);
    project.policy("[opencl]\nversion = \"1.2\"").passes();
    project.policy("[opencl]\nversion = \"2.1\"");
    assert_has(project.fails(), &["unknown version of OpenCL `2.1`", "kernelsmith.toml:2"]);

    project.policy("").write("kernels/k.cl", "template <class T> T one() { return 1; }\nkernel void k(global int* p) { *p = one<int>(); }");
    let cpp = Options::new().version(OpenClVersion::Cpp2021);
    assert_eq!(
        project.build().options(Backend::OpenCl, cpp).try_run().unwrap().kernels().count(),
        1
    );
}

#[test]
fn an_edited_header_is_seen_and_a_kernel_in_it_is_located() {
    let project = project("#include \"common/fill.h\"\n", "");
    project.write(
        "kernels/common/fill.h",
        format!("/* fill(a) {{ */\nvoid fill(global float*);\n{FILL}")
            .replace("\nvoid", "\nkernel void"),
    );
    let report = project.passes();
    let before = project.image(&report, Format::Spirv);
    assert_eq!(
        kernel(&report, "fill").location.as_ref().unwrap().to_string(),
        "kernels/common/fill.h:3"
    );
    assert_eq!(project.passes().jobs.cached, 1);
    project.edit("kernels/common/fill.h", "= 1", "= 2");
    assert!(project.image(&project.passes(), Format::Spirv) != before);
}

#[test]
fn a_module_that_spirv_val_refuses_fails_the_build() {
    // A stand-in for a faulty compiler, which leaves out the last instruction.
    let project = project(FILL, "");
    let body = format!(
        "{} \"$@\" || exit\nfor last; do :; done\ncase $last in *.spv) truncate -s -4 \"$last\";; esac",
        tool("clang").display()
    );
    let options = Options::new().compiler(project.script("clang", &body));
    let error = project.build().options(Backend::OpenCl, options).try_run().unwrap_err();
    assert_eq!(error.code(), ErrorCode::BadOutput);
    assert_has(error, &["kernels/k.cl", "spirv-val refuses it", "OpFunctionEnd"]);
}

#[test]
fn a_missing_compiler_is_an_error_that_says_how_to_get_one() {
    for (file, advice) in [("kernels/k.cl", "conda-forge clang"), ("kernels/k.sycl.cpp", "dpcpp")] {
        let project = Project::new();
        let error =
            project.write(file, FILL).build().env("PATH", "/nowhere").try_run().unwrap_err();
        assert_eq!(error.code(), ErrorCode::CompilerNotFound);
        assert_has(error, &[advice, "/nowhere"]);
    }
}

#[test]
fn a_clang_that_cannot_write_spirv_says_so_and_still_builds_for_amd() {
    let project = project(FILL, "");
    // A stand-in for a version that leaves SPIR-V to a translator, which is not installed.
    let body = format!(
        "case \"$*\" in *spirv64*) echo ' \"llvm-spirv\" \"k.bc\"';; *) exec {} \"$@\";; esac",
        tool("clang").display()
    );
    let policy =
        format!("[opencl]\ncompiler = {:?}\n", project.script("clang", &body).to_str().unwrap());
    assert_has(project.policy(&policy).fails(), &["cannot write SPIR-V", "llvm-spirv"]);
    let report = project.policy(&format!("{policy}targets = [\"gfx1100\"]")).passes();
    assert!(kernel(&report, "fill").registers > Some(0));
}

/// Builds a kernel whose assembly crashes clang 22, with a clang that runs `before` first.
fn build_unprintable(before: &str) -> kernelsmith::Error {
    let project = Project::new();
    let real = tool("clang").display().to_string();
    let body = format!("{before}\n{real} \"$@\" || {{ touch \"$0.crashed\"; exit 1; }}");
    let policy = format!(
        "lints.global-address-space = \"deny\"\n[opencl]\ntargets = [\"gfx1100\"]\ncompiler = {:?}",
        project.script("clang", &body).to_str().unwrap()
    );
    let error = project.fixture("opencl/unprintable.cl").policy(&policy).fails();
    assert!(project.home.join("clang.crashed").exists());
    assert_eq!(error.code(), ErrorCode::PolicyDenied, "{error}");
    error
}

#[test]
fn a_kernel_whose_assembly_crashes_clang_is_traced_all_the_same() {
    let error = build_unprintable("");
    assert_has(&error, &["`either` makes 1 generic access", "unprintable.cl:11"]);
}

#[test]
fn assembly_of_other_code_than_the_embedded_is_not_used_and_nothing_passes() {
    let error = build_unprintable("case \"$*\" in *internalize*) set -- \"$@\" -O0;; esac");
    assert_has(&error, &["cannot be checked for gfx1100", "fails to write its assembly"]);
    assert_eq!(kernel(error.report().unwrap(), "either").generic_accesses, None);
}

/// What an example prints when PoCL is its OpenCL.
fn on_pocl(example: &str) -> String {
    let pocl = PathBuf::from(variable("POCL_PREFIX").expect("scripts/test installs PoCL"));
    let project = Project::example(example);
    let mut cargo = project.cargo_command("run");
    cargo.env("OPENCL_DYLIB_PATH", pocl.join("lib/libOpenCL.so.1"));
    cargo
        .env("OCL_ICD_VENDORS", pocl.join("etc/OpenCL/vendors"))
        .env("POCL_CACHE_DIR", project.home.join("pocl"));
    Run::of(&mut cargo).succeeded().stdout
}

#[test]
#[ignore = "slow: scripts/slow"]
fn embedded_opencl_runs_on_pocl_as_spirv_and_as_source() {
    let reversed = "[4.0, 3.0, 2.0, 1.0, 8.0, 7.0, 6.0, 5.0]";
    assert_eq!(on_pocl("opencl"), format!("SPIR-V: {reversed}\nsource: {reversed}\n"));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn embedded_sycl_runs_on_pocl() {
    assert_eq!(on_pocl("sycl"), "[2.5, 5.0, 7.5, 10.0]\n");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_sycl_kernel_takes_a_capture_that_it_does_not_use() {
    let project = Project::new();
    project.write(
        "kernels/k.sycl.cpp",
        "#include <sycl/sycl.hpp>
        void submit(sycl::queue& queue, sycl::nd_range<1> range, short unused, float* values) {
            queue.parallel_for<class Clear>(range, [unused, values](sycl::nd_item<1>) { *values = 0; });
        }",
    );
    let report = project.passes();
    let parameters = report.modules[0].images[0].kernels[0].parameters.as_ref().unwrap();
    assert_eq!(parameters.iter().map(|it| it.size).collect::<Vec<_>>(), [Some(2), Some(8)]);
}
