//! The images and figures of a module, against the vendor's own tools.

use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Backend, Options, Rule};

use super::{FILL, Spy, ptx, sass};
use crate::support::{Project, assert_has, flagged, images, kernel, output_of, tool};

#[test]
fn spills_are_found_in_kernels_and_callees_and_a_stack_is_no_spill() {
    let project = Project::new();
    let report = project.fixture("cuda/spill.cu").policy("").passes();
    assert_eq!(flagged(&report, Rule::RegisterSpill), ["spills_in_callee", "starved"]);
    assert_eq!(kernel(&report, "stack_only").stack_bytes, Some(1024));
    assert_eq!(kernel(&report, "roomy").stack_bytes, Some(0));

    let bare = project.home.join("bare.cubin");
    let mut nvcc = Command::new(tool("nvcc"));
    let log = output_of(
        nvcc.args(["-cubin", "-arch=sm_90", "-Xptxas=-v", "-o"])
            .arg(&bare)
            .arg(project.root.join("kernels/spill.cu")),
    );
    for name in ["starved", "spills_in_callee", "roomy"] {
        let ours = kernel(&report, name);
        let theirs = log
            .split("Compiling entry function")
            .find(|part| part.starts_with(&format!(" '{name}'")));
        assert_has(
            theirs.unwrap(),
            &[
                &format!(
                    "{} bytes spill stores, {} bytes spill loads",
                    ours.spill_bytes.unwrap(),
                    ours.spill_load_bytes.unwrap()
                ),
                &format!("Used {} registers", ours.registers.unwrap()),
            ],
        );
    }
    assert_eq!(sass(&project.image_file(&report, Format::Cubin)), sass(&bare));
}

#[test]
fn the_fatbin_holds_every_cubin_and_the_newest_portable_ptx() {
    let project = Project::cuda(FILL);
    let report = project.policy("[cuda]\ntargets = [\"sm_90a\", \"sm_80\", \"120f\"]").passes();
    assert_eq!(
        images(&report),
        ["cubin sm_80", "cubin sm_90a", "cubin sm_120f", "ptx compute_80", "fatbin all"]
    );
    let fatbin = project.image_file(&report, Format::Fatbin);
    let listing = output_of(Command::new(tool("cuobjdump")).args(["-lelf", "-lptx"]).arg(fatbin));
    assert_has(listing, &["sm_80.cubin", "sm_90a.cubin", "sm_120", "sm_80.ptx"]);
}

#[test]
fn the_front_end_runs_once_per_architecture() {
    let project = Project::cuda(FILL);
    project.policy("[cuda]\ntargets = [\"sm_80\", \"compute_90\", \"sm_90\"]");
    let spy = Spy::on(&project);
    let report = project.build().cache(false).env("NVCC", &spy.nvcc).try_run().unwrap();
    assert_eq!(images(&report), ["cubin sm_80", "cubin sm_90", "ptx compute_90", "fatbin all"]);
    assert_eq!(spy.runs(), [2, 2, 2]);
}

#[test]
fn ptx_that_ships_alone_is_still_assembled_so_its_spills_and_errors_show() {
    let project = Project::new();
    let report =
        project.fixture("cuda/spill.cu").policy("[cuda]\ntargets = [\"compute_90\"]").passes();
    assert_eq!(images(&report), ["ptx compute_90", "fatbin all"]);
    assert_eq!(flagged(&report, Rule::RegisterSpill), ["spills_in_callee", "starved"]);

    let error = project
        .write("kernels/spill.cu", "__global__ void k() { asm(\"no.such.instruction;\"); }")
        .fails();
    assert_has(error, &["error[compile-failed]", "ptxas"]);
}

#[test]
fn ptx_can_be_left_out() {
    let project = Project::cuda(FILL);
    let report =
        project.build().options(Backend::Cuda, Options::new().ptx(false)).try_run().unwrap();
    assert_eq!(images(&report), ["cubin sm_90", "fatbin all"]);
}

#[test]
fn bytes_carry_line_information_only_when_asked() {
    let project = Project::cuda(FILL);
    let has_lines = |flags: &[&str]| {
        let report = project
            .build()
            .options(Backend::Cuda, Options::new().flags(flags.iter().copied()))
            .try_run()
            .unwrap();
        assert_eq!(
            kernel(&report, "fill").location.as_ref().unwrap().to_string(),
            "kernels/k.cu:4"
        );
        let cubin = String::from_utf8_lossy(&project.image(&report, Format::Cubin)).into_owned();
        (ptx(&project, &report).contains(".loc"), cubin.contains(".debug_line"))
    };
    assert_eq!(
        [has_lines(&[]), has_lines(&["-lineinfo"]), has_lines(&["-G"])],
        [(false, false), (true, true), (true, true)]
    );
}

#[test]
fn defines_with_commas_spaces_and_quotes_reach_the_compiler_unchanged() {
    let project = Project::cuda(
        "template <int A, int B> __device__ int sum() { return A + B; }\n__global__ void k(TYPE* p) { *p = SUM; }",
    );
    let report = project.policy("[cuda]\ntargets = 'sm_90'\ndefines = { SUM = 'sum<1000, 234>()', TYPE = 'unsigned int' }").passes();
    assert_has(ptx(&project, &report), &["1234"]);
    assert_eq!(kernel(&report, "k").name, "k(unsigned int*)");

    let options = Options::new().define("SUM", r#"4000 + '\n' + sizeof("$HOME")"#);
    assert_has(
        ptx(&project, &project.build().options(Backend::Cuda, options).try_run().unwrap()),
        &["4016"],
    );
}

#[test]
fn a_compile_error_shows_the_compiler_s_message_once_and_a_command_that_repeats_it() {
    let project = Project::cuda("__global__ void k() { missing(); }");
    let error = project
        .policy("[cuda]\ntargets = [\"sm_80\", \"sm_90\"]\ndefines = { A = \"two words\" }")
        .fails();
    assert_eq!(error.code(), ErrorCode::CompileFailed);
    let text = error.to_string();
    let message = "kernels/k.cu(1): error: identifier \"missing\" is undefined";
    assert_eq!(text.matches(message).count(), 1, "{text}");

    let command =
        text.split_once(&format!("to repeat it, in {}: ", project.root.display())).unwrap().1;
    let repeated = crate::support::Run::of(
        Command::new("sh").args(["-c", command]).current_dir(&project.root),
    );
    assert_has(repeated.failed().text, &[message]);
    assert_eq!(error.report().unwrap().errors[0].code, ErrorCode::CompileFailed);
    assert!(
        error.report_file().unwrap().exists() && !project.out_dir().join("kernels.rs").exists()
    );
}

#[test]
fn flags_that_conflict_with_ours_are_refused() {
    let project = Project::cuda(FILL);
    let error = project.policy("[cuda]\nflags = [\"-arch=sm_80\"]").fails();
    assert_has(error, &["`-arch=sm_80` cannot be among the flags", "`targets`"]);
    for flag in ["--generate-dependencies-with-compile", "--keep"] {
        let error = project.policy(&format!("[cuda]\nflags = ['{flag}']")).fails();
        assert_has(error, &[&format!("`{flag}` cannot be among the flags")]);
    }
    assert_eq!(std::fs::read_dir(&project.root).unwrap().count(), 2, "a file was written");
}
