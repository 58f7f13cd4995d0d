//! The HIP backend.

mod link;
mod newest;
mod toolkit;

use std::fs;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Backend, Level, Lint, Report, Rule};

use crate::support::{Project, REPOSITORY, Run, assert_has, flagged, kernel, output_of, tool};

/// It needs no header, which makes it quick to compile.
const FILL: &str = "#ifndef VALUE\n#define VALUE 1111\n#endif\n\
                    extern \"C\" __attribute__((global)) void fill(int* out) { *out = VALUE; }\n";

/// A project with `kernels/k.hip`, for gfx90a, with `settings` under `[hip]`.
fn project(source: &str, settings: &str) -> Project {
    let project = Project::new();
    project
        .write("kernels/k.hip", source)
        .policy(&format!("[hip]\ntargets = [\"gfx90a\"]\n{settings}"));
    project
}

fn images(report: &Report) -> Vec<String> {
    let images = report.modules.iter().flat_map(|module| &module.images);
    images.map(|image| format!("{} {}", image.target, image.format)).collect()
}

#[test]
fn each_target_gets_a_code_object_and_the_bundle_holds_them_all() {
    let project = project(FILL, "");
    project.policy("[hip]\ntargets = [\"gfx90a:xnack-\", \"gfx1030\"]");
    let report = project.passes();
    assert_eq!(images(&report), ["gfx90a:xnack- hsaco", "gfx1030 hsaco", "all bundle"]);
    let fill = kernel(&report, "fill");
    assert_eq!(fill.location.as_ref().unwrap().to_string(), "kernels/k.hip:4");
    assert_eq!(fill.parameters.as_ref().unwrap()[0].name.as_deref(), Some("out"));
    assert_eq!((fill.generic_accesses, fill.occupancy.unwrap().percent), (Some(0), 100));

    // The compiler's own bundler gets the same code object back out.
    let bundler = output_of(
        Command::new(tool("hipcc"))
            .env("HIP_PLATFORM", "amd")
            .args(["--offload-arch=gfx90a", "-print-prog-name=clang-offload-bundler"]),
    );
    let unbundled = project.home.join("unbundled");
    output_of(
        Command::new(bundler.trim())
            .args(["--unbundle", "--type=o", "--targets=hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"])
            .arg(format!("--input={}", project.image_file(&report, Format::Bundle).display()))
            .arg(format!("--output={}", unbundled.display())),
    );
    assert!(fs::read(unbundled).unwrap() == project.image(&report, Format::Hsaco));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_code_is_that_of_a_bare_hipcc_and_the_same_in_every_checkout() {
    let source =
        fs::read_to_string(format!("{REPOSITORY}/fixtures/hip/library_calls.hip")).unwrap();
    let first = project(&source, "");
    let report = first.passes();
    let second = first.sibling("another é checkout");
    second
        .write("kernels/k.hip", &source)
        .write("kernelsmith.toml", first.read("kernelsmith.toml"));
    let again = second.build().env("KERNELSMITH_CACHE", "off").try_run().unwrap();
    assert!(first.image(&report, Format::Bundle) == second.image(&again, Format::Bundle));

    let mut hipcc = Command::new(tool("hipcc"));
    hipcc.env("HIP_PLATFORM", "amd").current_dir(&first.root);
    output_of(hipcc.args(
        "--genco --no-gpu-bundle-output --offload-arch=gfx90a -O3 kernels/k.hip -o bare".split(' '),
    ));
    let dump = |file, options: &[&str]| {
        output_of(Command::new(tool("llvm-objdump")).args(options).arg(file))
    };
    let code = |file| {
        // Offsets between sections move with the length of the metadata.
        let listing = dump(file, &["-d", "--no-leading-addr"]);
        let lines =
            listing.lines().filter(|line| line.starts_with('\t') && !line.contains("s_add"));
        lines.map(|line| line.split("//").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let ours = first.image_file(&report, Format::Hsaco);
    let instructions = code(ours.clone());
    assert!(!instructions.is_empty() && instructions == code(first.root.join("bare")));
    assert!(!dump(ours, &["-h"]).contains("debug"));
}

#[test]
fn one_file_is_built_for_both_cuda_and_hip() {
    let project = Project::cuda(
        "#ifdef __HIP__\n#include <hip/hip_runtime.h>\n#endif\n\
         extern \"C\" __global__ void fill(int* out) { out[threadIdx.x] = 1; }",
    );
    project.policy("[hip]\ntargets = [\"gfx90a\"]\n[[source]]\nfiles = [\"kernels/k.cu\"]\nbackend = [\"cuda\", \"hip\"]");
    let report = project.passes();
    let built: Vec<_> =
        report.kernels().map(|(module, _, kernel)| (module.backend, &*kernel.name)).collect();
    assert_eq!(built, [(Backend::Cuda, "fill"), (Backend::Hip, "fill")]);
}

#[test]
fn scalar_spills_are_reported_apart_and_count_only_when_the_policy_asks() {
    let source = "extern \"C\" __attribute__((global)) void uniform(const int* __restrict in) {
          int live[160];
          _Pragma(\"unroll\") for (int& one : live) asm volatile(\"s_mov_b32 %0, 1\" : \"=s\"(one));
          _Pragma(\"unroll\") for (int one : live) asm volatile(\"; %0\" :: \"s\"(one));
        }";
    let project = project(source, "[lints]\nregister-spill = \"deny\"");
    let report = project.passes();
    let uniform = kernel(&report, "uniform");
    assert!(uniform.scalar_spill_bytes > Some(0) && uniform.spill_bytes == Some(0));
    let strict =
        project.build().lint(Rule::RegisterSpill, Lint::new(Level::Deny).scalar(true)).try_run();
    assert_has(strict.unwrap_err(), &["bytes of scalar registers"]);
}

#[test]
fn a_kernel_that_spills_with_no_launch_bounds_is_told_to_get_some() {
    let source = "extern \"C\" __attribute__((global)) void unbounded() {
          int live[160];
          _Pragma(\"unroll\") for (int& one : live) asm volatile(\"v_mov_b32 %0, 1\" : \"=v\"(one));
          _Pragma(\"unroll\") for (int one : live) asm volatile(\"; %0\" :: \"v\"(one));
        }";
    assert_has(
        project(source, "[lints]\nregister-spill = \"deny\"").fails(),
        &["it has no launch bounds", "1024 are assumed", "128 registers; give it launch bounds"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_header_that_only_the_device_reads_is_tracked_and_its_warning_is_shown() {
    let source = format!("#ifdef __HIP_DEVICE_COMPILE__\n#include \"my value.h\"\n#endif\n{FILL}");
    let project = project(&source, "include = [\"é headers\"]");
    project.write("é headers/my value.h", "#define VALUE 2222\n#warning mind the value\n");
    let first = project.passes();
    let before = project.image(&first, Format::Hsaco);
    assert_eq!(first.findings[0].location().unwrap().to_string(), "é headers/my value.h:2");
    let cached = project.passes();
    assert_eq!((cached.jobs.cached, cached.findings), (1, first.findings));

    project.edit("é headers/my value.h", "2222", "3333");
    assert!(project.image(&project.passes(), Format::Hsaco) != before);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_newer_plain_clang_finds_its_device_library_and_gives_inlined_lines() {
    let project = Project::new();
    project.fixture("hip/address_space.hip").fixture("hip/library_calls.hip");
    project.policy(&format!(
        "[hip]\ncompiler = \"clang++\"\ntargets = [\"gfx1100\"]\ndefines = {{ WAVEFRONT_SIZE = 32 }}\n\
         flags = [\"--rocm-path=/usr\", \"-include\", \"{REPOSITORY}/fixtures/hip/newer_clang.h\"]"
    ));
    let report = project.passes();
    let expected = [
        "bad_atomic",
        "bad_beside_printf",
        "from_integer",
        "pointer_to_pointer",
        "shared_or_global",
    ];
    assert_eq!(flagged(&report, Rule::GlobalAddressSpace), expected);
    let atomic =
        report.findings.iter().find(|it| it.kernel.as_deref() == Some("bad_atomic")).unwrap();
    assert_eq!(atomic.location().unwrap().to_string(), "kernels/library_calls.hip:20");
    assert_has(&atomic.message, &["`handle`"]);
}

#[test]
fn prebuilt_code_objects_and_bundles_are_measured() {
    let maker = project(FILL, "");
    let made = maker.passes();
    let user = maker.sibling("user");
    user.write("kernels/bare.hsaco", maker.image(&made, Format::Hsaco));
    user.write("kernels/bundled.hsaco", maker.image(&made, Format::Bundle));
    let report = user.build().env("HIPCC", "none").try_run().unwrap();
    assert_eq!(images(&report), ["gfx90a hsaco", "gfx90a hsaco", "all bundle"]);
    assert_eq!(kernel(&report, "fill").registers, kernel(&made, "fill").registers);

    user.write("kernels/bare.hsaco", &maker.image(&made, Format::Hsaco)[..200]);
    assert_eq!(user.fails().code(), ErrorCode::BadSource);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn spills_that_a_callee_may_hide_fail_the_rule_in_prebuilt_and_relocatable_code() {
    const DENY: &str = "[lints]\nregister-spill = \"deny\"\n";
    const REFUSAL: &[&str] =
        &["error[register-spill]", "cannot be checked for gfx90a", "calls functions"];
    let source = "__attribute__((device, noinline)) int pick(int i) { volatile int a[64]; a[i] = 1; return a[1]; }
        extern \"C\" __attribute__((global)) void calls(int* p) { *p = pick(*p); }";
    let maker = project(source, DENY);
    let object = maker.image(&maker.passes(), Format::Hsaco);
    assert_has(
        maker.sibling("user").write("kernels/k.hsaco", object).policy(DENY).fails(),
        REFUSAL,
    );

    let linked =
        format!("flags = [\"-fgpu-rdc\"]\n{DENY}[[source]]\nfiles = [\"kernels\"]\nlink = true");
    assert_has(
        project(&format!("#include <hip/hip_runtime.h>\n{source}"), &linked).fails(),
        REFUSAL,
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_example_prints_its_figures_and_verbose_shows_the_compilers_remarks() {
    let project = Project::example("hip");
    let run = Run::of(project.cargo_command("run").env("KERNELSMITH_VERBOSE", "1")).succeeded();
    assert_has(run.stdout, &["gfx90a: ", "gfx1030: ", "100% occupancy"]);
    assert_has(
        run.text,
        &["--offload-arch=gfx1030", "remark: Function Name: saxpy", "Occupancy [waves/SIMD]"],
    );
}
