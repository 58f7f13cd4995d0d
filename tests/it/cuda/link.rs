//! Sources with host code.

use std::path::Path;
use std::process::Command;

use kernelsmith::Rule;
use kernelsmith::report::Format;

use super::{FILL, sass};
use crate::support::{Project, assert_has, flagged, images, jobs, kernel, output_of, tool};

pub(super) const LINKED: &str = "[[source]]\nfiles = [\"kernels/*.cu\"]\nlink = true\n";

/// Uses the C++ library and the CUDA runtime, and answers without a GPU.
const LAUNCHER: &str = "#include <string>
namespace { __global__ void fill(int* out) { *out = 1; } }
int global = 2222;
extern \"C\" int answer() {
  fill<<<1, 1>>>(nullptr);
  return std::stoi(std::to_string(global));
}";

#[test]
fn objects_link_into_a_program_and_a_cdylib_and_follow_an_edit_to_host_code() {
    let project = Project::cuda(LAUNCHER);
    let declaration = "extern \"C\" { fn answer() -> i32; }";
    project
        .policy(LINKED)
        .consumer("print!(\"{} {}\", library::call(), kernels::MODULES[0].images[0].format);");
    project.manifest(&[], "[lib]\nname = \"library\"\ncrate-type = [\"cdylib\", \"rlib\"]");
    project.write("src/lib.rs", format!("{declaration}\n#[no_mangle] pub extern \"C\" fn call() -> i32 {{ unsafe {{ answer() }} }}"));
    assert_eq!(project.cargo("run").succeeded().stdout, "2222 object");
    assert!(!project.script_runs(&[]));
    assert_eq!(
        project.edit("kernels/k.cu", "2222", "3333").cargo("run").succeeded().stdout,
        "3333 object"
    );
}

#[test]
fn the_archiver_is_that_of_the_build_s_variables_and_has_the_time_limit() {
    let project = Project::cuda(FILL);
    project.policy(LINKED);
    let archiver = project.script("my bin/ar", "echo \"$NOTE\" > noted; exec ar \"$@\"");
    project.build().env("AR", &archiver).env("NOTE", "seen").try_run().unwrap();
    assert_eq!(project.read("noted"), "seen\n");
    let symbols =
        output_of(Command::new("nm").arg("-s").arg(project.out_dir().join("libkernels.a")));
    assert_has(symbols, &["Archive index:", "fill in "]);

    let mut build = project.build();
    build.env("AR", project.script("my bin/ar", "sleep 600")).env("KERNELSMITH_TIME_LIMIT", "5");
    assert_has(build.try_run().unwrap_err(), &["timed-out", "my bin/ar was stopped"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_shared_runtime_can_be_linked_in_place_of_the_static_one() {
    let project = Project::cuda(LAUNCHER);
    project.policy(&format!("{LINKED}static_runtime = false"));
    project
        .consumer("extern \"C\" { fn answer() -> i32; } unsafe { answer() };")
        .cargo("build")
        .succeeded();
    assert_has(
        output_of(Command::new("readelf").arg("-d").arg(project.binary())),
        &["libcudart.so"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn linked_kernels_are_measured_linted_and_cached_and_are_the_code_of_nvcc_alone() {
    let project = Project::new();
    project
        .fixture("cuda/spill.cu")
        .policy(&format!("{LINKED}[cuda]\ntargets = [\"sm_80\", \"sm_90\"]"));
    let report = project.passes();
    assert_eq!(images(&report), ["object sm_80", "object sm_90"]);
    assert_eq!(flagged(&report, Rule::RegisterSpill), ["spills_in_callee", "starved"]);
    assert_eq!(kernel(&report, "starved").location.as_ref().unwrap().line, 17);
    let object = project.image(&report, Format::Object);
    assert!(!String::from_utf8_lossy(&object).contains(".debug_line"));

    let bare = project.home.join("bare.o");
    let gencode =
        ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"];
    output_of(
        Command::new(tool("nvcc"))
            .current_dir(&project.root)
            .args(gencode)
            .args(["-c", "kernels/spill.cu", "-o"])
            .arg(&bare),
    );
    let instructions =
        |text: String| text.lines().filter(|line| line.contains("/*")).collect::<String>();
    let ours = instructions(sass(&project.image_file(&report, Format::Object)));
    assert!(ours.contains("EXIT") && ours == instructions(sass(&bare)));

    assert_eq!(jobs(&project.passes()), (0, 1));
    let moved = project.edit("kernels/spill.cu", "// One body", "\n// One body").passes();
    assert_eq!(
        (jobs(&moved), kernel(&moved, "starved").location.as_ref().unwrap().line),
        ((0, 1), 18)
    );
    assert!(project.image(&moved, Format::Object) == object);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_example_links_across_files_and_a_missing_function_is_named() {
    let example = Project::example("cuda-link");
    let run = example.cargo("run").succeeded();
    assert!(
        run.stdout.starts_with("The CUDA runtime says: ")
            || run.stdout.starts_with("The squares are")
    );
    assert_has(
        example.write("kernels/square.cu", "").fails(),
        &["Undefined reference to '_Z6squarei'", "launcher"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_kernel_has_the_spills_stack_and_shared_memory_of_its_callees_in_other_files() {
    let project = Project::new();
    project.fixture("cuda/linked/callers.cu").fixture("cuda/linked/callees.cu").policy(&format!(
        "{LINKED}rdc = true\n[cuda]\ntargets = ['sm_80', 'sm_90']\n\
         [lints]\nregister-spill = 'deny'\nglobal-address-space = 'deny'"
    ));
    for expected_jobs in [(2, 0), (0, 2)] {
        let error = project.fails();
        let report = error.report().unwrap();
        assert_eq!(jobs(report), expected_jobs);
        assert_eq!(flagged(report, Rule::RegisterSpill), ["calls_heavy"]);
        assert_has(&error, &["the spill is in `heavy(int*)`", "2 in all"]);
        let heavy = kernel(report, "calls_heavy");
        let light = kernel(report, "calls_light");
        assert!(heavy.stack_bytes > Some(256) && heavy.registers > light.registers);
        assert_eq!((light.spill_bytes, light.stack_bytes), (Some(0), Some(0)));
        assert_eq!((heavy.shared_bytes, light.shared_bytes), (Some(0), Some(128)));
        // Pointers are not followed from one file into another.
        assert_has(
            &report.notices[0],
            &["`global-address-space` is denied, but cannot be checked"],
        );
    }
}

#[test]
fn an_error_in_host_code_shows_the_real_file() {
    let project = Project::cuda("#ifndef __CUDA_ARCH__\nint broken = missing;\n#endif");
    assert_has(
        project.policy(LINKED).fails(),
        &["kernels/k.cu(2): error", "to repeat it", "-c -x cu kernels/k.cu"],
    );
}

#[test]
fn a_device_link_names_no_folder_of_the_toolkit() {
    let project = Project::cuda(FILL);
    project.policy(&format!("{LINKED}rdc = true")).passes();
    let archive = std::fs::read(project.out_dir().join("libkernels.a")).unwrap();
    let archive = String::from_utf8_lossy(&archive);
    assert!(archive.contains("-l cudadevrt"), "nvlink has left no note");
    assert!(!archive.contains("/lib/stubs"));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn nvcc_s_threads_do_no_harm_and_the_device_link_has_the_user_s_host_compiler() {
    let project = Project::cuda(FILL);
    let host = project.script(
        "host/g++",
        &format!("echo \"$*\" >> {}/host.log; exec g++ \"$@\"", project.home.display()),
    );
    project.policy(&format!(
        "{LINKED}rdc = true\nflags = ['-t', '4', '-ccbin', '{}']",
        host.display()
    ));
    project.passes();
    project.edit("kernelsmith.toml", "'-t', '4', ", "");
    let report = project.build().env("NVCC_APPEND_FLAGS", "--threads=2").try_run().unwrap();
    assert_eq!((report.kernels().count(), report.findings.len()), (1, 0));
    assert_has(project.read("../host.log"), &["link.stub"]);
}

/// Whether the host code in the archive was compiled with `__OPTIMIZE__`.
fn is_optimised(project: &Project, build: &mut kernelsmith::Build) -> bool {
    build.try_run().unwrap();
    let symbols = output_of(Command::new("nm").arg(project.out_dir().join("libkernels.a")));
    assert!(symbols.contains("is_optimised") != symbols.contains("is_plain"), "{symbols}");
    symbols.contains("is_optimised")
}

const TELLS_OPTIMISATION: &str =
    "#ifdef __OPTIMIZE__\nint is_optimised;\n#else\nint is_plain;\n#endif\n";

#[test]
fn host_code_follows_the_profile_unless_the_flags_choose() {
    let project = Project::cuda(TELLS_OPTIMISATION);
    let cases = [
        ("", "0", false),
        ("'-Xptxas', '-O0'", "3", true),
        ("'-O0'", "3", false),
        ("'-Xcompiler=-Wall,-O2'", "0", true),
    ];
    for (flags, level, expected) in cases {
        project.policy(&format!("{LINKED}flags = [{flags}]"));
        let optimised = is_optimised(&project, project.build().env("OPT_LEVEL", level));
        assert_eq!(optimised, expected, "{flags} at {level}");
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn cuda_and_hip_host_code_is_compiled_again_for_another_profile_and_an_export_is_optimised() {
    let project = Project::cuda(TELLS_OPTIMISATION);
    for backend in ["cuda", "hip"] {
        project.policy(&format!("{LINKED}backend = '{backend}'\n[hip]\ntargets = ['gfx90a']"));
        for (level, expected) in [("0", false), ("z", true)] {
            assert_eq!(is_optimised(&project, project.build().env("OPT_LEVEL", level)), expected);
        }
    }
    let mut export = project.build();
    assert!(is_optimised(&project, export.env("OPT_LEVEL", "0").env("KERNELSMITH_EXPORT", "1")));
}

/// What `cuobjdump` finds in the archive: `sm_90` for machine code, and `compute_90` for PTX.
fn archived_targets(project: &Project) -> Vec<String> {
    let object = project.image_file(&project.passes(), Format::Object);
    let listing = output_of(Command::new(tool("cuobjdump")).args(["-lelf", "-lptx"]).arg(object));
    let mut targets = Vec::new();
    for line in listing.lines() {
        match line.rsplit('.').collect::<Vec<_>>()[..] {
            ["cubin", target, ..] => targets.push(target.to_owned()),
            ["ptx", target, ..] => targets.push(target.replace("sm_", "compute_")),
            _ => {}
        }
    }
    targets.sort();
    targets
}

#[test]
fn a_linked_source_builds_for_ptx_alone() {
    assert_eq!(archived_targets(&Project::fault("linked-ptx-only")), ["compute_90"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_linked_source_builds_for_every_mix_of_machine_code_and_ptx() {
    let project = Project::fault("linked-ptx-only");
    let lists = [
        "compute_80 compute_90",
        "compute_80 sm_90",
        "compute_90 compute_90a sm_90 sm_90a",
        "compute_100f compute_90a sm_100 sm_80",
    ];
    for (list, rdc) in lists.iter().flat_map(|list| [(list, false), (list, true)]) {
        let targets: Vec<_> = list.split(' ').collect();
        project.policy(&format!("{LINKED}rdc = {rdc}\n[cuda]\ntargets = {targets:?}"));
        // cuobjdump leaves out the suffix of a family.
        assert_eq!(archived_targets(&project).join(" ").replace('f', ""), list.replace('f', ""));
    }
}

#[test]
fn host_code_is_compiled_without_its_fatbin_and_still_gives_the_object_of_nvcc() {
    // The host compiler runs again if the fatbin is not alone in its section.
    let intruder = r#"asm(".section .nv_fatbin, \"a\"\n.subsection 1\n.quad 0\n.text");"#;
    for (more, host_compiles) in [("", 1), (intruder, 2)] {
        let project = Project::new();
        let launcher = "extern \"C\" void launch(int *out) { fill<<<1, 1>>>(out); }";
        project.write("kernels/k.cu", format!("{FILL}{launcher}\n{more}"));
        project.policy("[[source]]\nfiles = 'kernels/k.cu'\nlink = true\nflags = ['-O1']");
        let ours = project.image_file(&project.passes(), Format::Object);
        let commands = project.commands();
        let runs = |stage| commands.iter().filter(|command| command.stage == stage).count();
        assert_eq!([runs("fatbinary"), runs("host compiler")], [2, host_compiles]);

        let theirs = project.home.join("theirs.o");
        let mut nvcc = Command::new(tool("nvcc"));
        nvcc.args(["-c", "-O1", "-Xcompiler=-fPIC", "-arch=sm_90", "-o"]).arg(&theirs);
        output_of(nvcc.arg(project.root.join("kernels/k.cu")));
        let code = |object: &Path| {
            let listing = output_of(Command::new("objdump").arg("-dr").arg(object));
            let machine_code = sass(object);
            [(listing, "Disassembly"), (machine_code, "Function : fill")].map(|(text, start)| {
                let (_, code) = text.split_once(start).unwrap();
                code.split("Fatbin ").next().unwrap().trim_end().to_owned()
            })
        };
        assert_eq!(code(&ours), code(&theirs));
    }
}
