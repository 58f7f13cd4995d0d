//! Signatures in exports and baselines, which stand in for the compiler.

use std::fs;

use kernelsmith::Build;
use kernelsmith::report::ErrorCode;

use super::{check, interface};
use crate::support::{Project, assert_has};

const USE: &str = "use kernels::cuda::k::{Mode, Params, arguments, families::Fill, variables};
    const _: fn(Params, *mut f32) -> arguments::FillF32 = <f32 as Fill>::arguments;
    const _: fn(Params, *mut f64) -> arguments::FillF64 = <f64 as Fill>::arguments;
    const _: Params = Params { mode: Mode::Last, _bits: [0] };
    const _: kernels::launch::Symbol<[Params; 2]> = variables::TABLE;";

fn project() -> Project {
    let project = Project::cuda(
        "enum class Mode : unsigned long { Last = ~0ul };
        struct Params { Mode mode; unsigned flag : 1; };
        __constant__ Params table[2];
        extern \"C\" __global__ void fill_f32(Params params, float* y) { *y = table[params.flag].flag; }
        #if __CUDA_ARCH__ >= 800
        extern \"C\" __global__ void fill_f64(Params params, double* y) {}
        #endif",
    );
    project.policy("bindings = true\n[families]\nfill = 'fill_{T}'\n");
    project
}

fn without_compiler(project: &Project) -> Build {
    let mut build = project.build();
    build.env("NVCC", "/nowhere/nvcc").cache(false);
    build
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_same_code_compiles_from_an_export_and_from_stubs() {
    let project = project();
    let real = project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    let code = || fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    let compiled = code();
    check(&project, USE);
    without_compiler(&project).try_run().unwrap();
    assert!(code() == compiled);

    // The export is stale now, and still has the signatures.
    project.edit("kernels/k.cu", "*y =", "*y +=");
    let stubs = without_compiler(&project).env("DOCS_RS", "1").try_run().unwrap();
    assert!(stubs.modules[0].stub && interface(&stubs, "k") == interface(&real, "k"));
    check(&project, USE);

    fs::remove_dir_all(project.root.join("kernelsmith-export")).unwrap();
    let bare = without_compiler(&project).env("DOCS_RS", "1").try_run().unwrap();
    assert_has(bare.notices.join("\n"), &["has bindings only if an export or the baseline"]);
    check(&project, "");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_baseline_has_the_signatures_of_every_target_that_it_was_blessed_for() {
    let project = project();
    let real = project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    // A user's variable takes `fill_f64` away, and must not break the crate's code.
    let older = project
        .build()
        .env("CUDA_COMPUTE_CAP", "75")
        .env("KERNELSMITH_BLESS", "1")
        .try_run()
        .unwrap();
    assert_eq!(older.kernels().count(), 1);
    check(&project, USE);
    let stubs = without_compiler(&project).env("DOCS_RS", "1").try_run().unwrap();
    assert!(stubs.modules[0].stub && interface(&stubs, "k") == interface(&real, "k"));
    check(&project, USE);

    let baseline = project.read("kernelsmith-baseline.toml");
    assert_has(&baseline, &["\n\"fill_f64\" = [\"params: Params\", \"y: *mut f64\"]\n"]);
    for (old, new, code) in [
        ("type = \"Mode\"", "type = \"Params\"", ErrorCode::BadBindings),
        ("\"y: *mut f64\"", "\"y\"", ErrorCode::BadBaseline),
    ] {
        project.write("kernelsmith-baseline.toml", &baseline).edit(
            "kernelsmith-baseline.toml",
            old,
            new,
        );
        let error = without_compiler(&project).env("DOCS_RS", "1").try_run().unwrap_err();
        assert_eq!(error.code(), code, "{error}");
    }
}
