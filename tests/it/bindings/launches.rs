//! Launches through cudarc: what compiles, what does not, and what a GPU makes of it.

use std::path::Path;

use super::fixture;
use crate::support::{Project, REPOSITORY, Run, assert_has, cudarc_dependency};

fn consumer() -> Project {
    let project = fixture();
    project
        .manifest(&[], &cudarc_dependency())
        .build_script("kernelsmith::Build::new().dir(\"kernels\").run();");
    project
}

/// Each line has one mistake, and after `//` the words of its error.
const MISTAKES: &str = "
k.affine(s, c, params, &x); // takes 5 arguments but 4
k.affine(s, c, &x, params, &mut y); // mismatched types
k.affine(s, c, params, &ints, &mut y); // the kernel reads `f32` here
k.affine(s, c, params, &x, &y); // the kernel writes `f32` here
k.affine(s, c, params, &x, y.slice(..).device_ptr(s).0 as *const f32); // the kernel writes `f32` here
k.affine(s, c, params, &[1.0_f32], &mut y); // DevicePtr<f32>
k.affine(s, c, Lookalike { n: 1, alpha: 2.0 }, &x, &mut y); // expected `Params`, found `Lookalike`
k.copy_bytes(s, c, &x, &y, scale::Base::default()); // the kernel writes memory here
k.scale_f32(s, c, &mut y, 4_u32); // expected `usize`, found `u32`
k.echo_layouts(s, c); // no method named `echo_layouts`
k.scale(s, c, &mut ints, 4); // the family `scale` has no kernel for `i32`
k.sum(s, c, &bytes, 4, &mut y); // the kernel writes `u32` here
e.weights().write(s, &[1.0; 3]); // expected an array with a size of 4
e.primes().write(s, &[1, 2, 3]); // no method named `write`
launchers::launch_fill(std::ptr::null::<f32>(), 1, std::ptr::null_mut()); // types differ in mutability
";

#[test]
fn right_calls_are_clippy_clean_and_run_and_each_wrong_one_does_not_compile() {
    let project = consumer();
    // The host functions take structs by value, in registers of both kinds.
    assert_eq!(
        project.cargo("run --quiet").succeeded().stdout,
        "5529.5 Mixed { small: 20.0, wide: 1.0 }\n"
    );
    project.cargo("clippy -- -D warnings -D clippy::pedantic").succeeded();

    let head = "struct Lookalike { n: i32, alpha: f32 }
        unsafe fn wrong(k: scale::Kernels, e: echo::Kernels, s: &Arc<CudaStream>, c: LaunchConfig, params: scale::Params,
            x: CudaSlice<f32>, mut y: CudaSlice<f32>, mut ints: CudaSlice<i32>, bytes: CudaSlice<u8>) {";
    project.refuses_each_line(head, MISTAKES);
}

#[test]
#[ignore = "needs an sm_8x or sm_90 GPU: scripts/gpu"]
fn gpu_kernels_echo_every_field_and_a_launch_that_cannot_work_says_why() {
    let project = consumer();
    project.edit("kernelsmith.toml", "\"sm_80\"", "\"sm_80\", \"sm_90\"");
    let Run { stdout, .. } = project.cargo("run -- gpu").succeeded();
    assert_has(
        stdout,
        &[
            "`bounded` cannot have 65 threads in a block: its launch bounds allow 64",
            "the code for this GPU has no `only_newest`; the code for sm_100 has it",
            "`through_shared` cannot have 1048576 bytes of dynamic shared memory",
            "every launch is right",
        ],
    );
}

/// The crate in `fixtures/launches`.
fn with_own_types() -> Project {
    let project = Project::new();
    project
        .copy(&Path::new(REPOSITORY).join("fixtures/launches"), ".")
        .manifest(&[], &cudarc_dependency())
        .build_script("kernelsmith::Build::new().dir(\"kernels\").run();");
    project
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_crate_s_own_types_keep_their_traits_and_their_drop_and_must_have_the_source_s_layout() {
    let project = with_own_types();
    let run = project.cargo("run").succeeded();
    assert_eq!(
        run.stdout,
        "dropped 5\ndropped 7\nLine { slope: Field(8), offsets: [Field(8), Field(8)] }\n"
    );
    assert!(!run.text.contains("warning"), "{}", run.text);
    project.cargo("clippy -- -D warnings -D clippy::pedantic").succeeded();

    Run::of(project.cargo_command("doc --no-deps").env("RUSTDOCFLAGS", "-Dwarnings")).succeeded();
    assert_has(
        std::fs::read_to_string(project.cargo_out_dir().join("kernels.rs")).unwrap(),
        &[
            "/// Evaluates `line` at y\\[0\\].",
            "/// y\\[0\\] = slope",
            "Launches `evaluate`. It is defined at `kernels/ops.cu:16`. Its launch bounds are at most 64 threads",
            "/// Squares `x`.",
            "The host function `square`. It is defined at `kernels/checked.cu:7`.",
            "/// An element of a prime field.",
            "`kernels/ops.cu:20`. It synchronises its grid",
        ],
    );

    project.edit("src/main.rs", "Status(i32)", "Status(i64)").edit(
        "kernelsmith.toml",
        "[types]",
        "[types]\nLines = 'u8'",
    );
    assert_has(
        project.cargo("check").text,
        &[
            "the source's `Status` has 4 bytes",
            "`Lines` under [types] has no effect",
            "did you mean `Line`?",
        ],
    );
}

#[test]
#[ignore = "needs an sm_90 GPU: scripts/gpu"]
fn gpu_launches_are_chosen_at_run_time_and_are_cooperative_in_clusters_or_dependent() {
    assert_has(
        with_own_types().cargo("run -- gpu").succeeded().stdout,
        &[
            "the family `binary` has no kernel for `mul`, `i32`",
            "the family `sum` has no kernel for `f32`, `i32`",
            "`in_clusters` runs in clusters: give their size",
            "every launch is right",
        ],
    );
}
