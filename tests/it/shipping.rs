//! Building with no compiler: from exported kernels, and as stubs.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Backend, Build, Options, Rule};

use crate::cuda::FILL;
use crate::support::{Project, REPOSITORY, Run, assert_has, flagged, images, jobs, output_of};

const MANIFEST: &str = "kernelsmith-export/manifest.json";
const TWO_TARGETS: &str = "[cuda]\ntargets = [\"sm_80\", \"sm_90\"]\ninclude = [\"include\"]\n";

fn exported() -> Project {
    let project = Project::cuda(&format!("#include \"value.cuh\"\n{FILL}"));
    project.write("include/value.cuh", "#define VALUE 2222\n").policy(TWO_TARGETS);
    project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    project
}

fn without_compiler(project: &Project) -> Build {
    let mut build = project.build();
    build.env("NVCC", "/no/nvcc").cache(false);
    build
}

#[test]
fn an_export_gives_the_same_modules_with_no_compiler_and_is_judged_by_the_policy() {
    let project = exported();
    project.fixture("cuda/spill.cu");
    let compiled = project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    let fatbin = project.image(&compiled, Format::Fatbin);
    fs::remove_dir_all(project.out_dir()).unwrap();

    let taken = without_compiler(&project).try_run().unwrap();
    assert_eq!(
        (&taken.modules, &taken.compilers, jobs(&taken)),
        (&compiled.modules, &compiled.compilers, (0, 4))
    );
    assert!(project.image(&taken, Format::Fatbin) == fatbin && taken.notices.is_empty());
    assert_eq!(flagged(&taken, Rule::RegisterSpill), ["spills_in_callee", "starved"]);
    assert!(!project.read(MANIFEST).contains(project.home.to_str().unwrap()));
}

#[test]
fn a_stale_export_is_never_embedded_and_the_error_names_the_change() {
    type Change = fn(&Project, &mut Build);
    let changes: [(Change, &str); 9] = [
        (
            |project, _| _ = project.edit("include/value.cuh", "2222", "3333"),
            "include/value.cuh has changed",
        ),
        (|project, _| _ = project.write("kernels/value.cuh", ""), "kernels/value.cuh is new"),
        (
            |project, _| _ = project.write("include/cuda_runtime.h", ""),
            "include/cuda_runtime.h is new",
        ),
        (|project, _| _ = project.write("kernels/new.cu", ""), "kernels/new.cu was not exported"),
        (
            |project, _| _ = project.edit("kernelsmith.toml", "\"sm_80\", ", ""),
            "the targets are sm_90, and were sm_80, sm_90",
        ),
        (
            |_, build| _ = build.env("CUDA_COMPUTE_CAP", "75"),
            "CUDA_COMPUTE_CAP asks for sm_75, and the export has",
        ),
        (
            |_, build| _ = build.env("NVCC_APPEND_FLAGS", "-O1"),
            "NVCC_APPEND_FLAGS is set, and was not",
        ),
        (
            |_, build| _ = build.options(Backend::Cuda, Options::new().define("A", 1)),
            "`defines` is {\"A\":\"1\"}, and was not set",
        ),
        (
            |project, _| _ = project.edit(MANIFEST, ".all.fatbin", ".lost.fatbin"),
            ".lost.fatbin is missing or damaged",
        ),
    ];
    let original = exported();
    for (number, (change, reason)) in changes.into_iter().enumerate() {
        let project = original.sibling(&number.to_string());
        let mut build = without_compiler(project.copy(&original.root, "."));
        change(&project, &mut build);
        let error = build.try_run().unwrap_err();
        assert_eq!(error.code(), ErrorCode::CompilerNotFound);
        assert_has(error, &[reason]);
    }

    let compiled = original.edit("include/value.cuh", "2222", "3333").passes();
    assert_has(crate::cuda::ptx(&original, &compiled), &["3333"]);
    assert_has(&compiled.notices[0], &["include/value.cuh has changed"]);
}

#[test]
fn a_target_from_a_variable_may_be_any_of_the_exported_and_with_none_set_all_are_taken() {
    let project = exported();
    without_compiler(&project).env("CUDA_COMPUTE_CAP", "8.0").try_run().unwrap();
    project.policy("[cuda]\ninclude = [\"include\"]");
    assert_eq!(
        images(&without_compiler(&project).try_run().unwrap())[..2],
        ["cubin sm_80", "cubin sm_90"]
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn exporting_again_keeps_disabled_modules_and_foreign_files_and_drops_deleted_modules() {
    let project = exported();
    project.write("kernels/extra.cu", FILL).write("kernelsmith-export/README", "");
    project.policy(&format!(
        "[[source]]\nfiles = 'kernels/extra.cu'\nfeature = 'extra'\n{TWO_TARGETS}"
    ));
    project
        .build()
        .env("KERNELSMITH_EXPORT", "1")
        .env("CARGO_FEATURE_EXTRA", "1")
        .try_run()
        .unwrap();
    fs::rename(project.root.join("kernels/k.cu"), project.root.join("kernels/renamed.cu")).unwrap();
    project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();

    assert_eq!(
        without_compiler(&project).env("CARGO_FEATURE_EXTRA", "1").try_run().unwrap().modules.len(),
        2
    );
    let listing = output_of(Command::new("ls").arg(project.root.join("kernelsmith-export")));
    assert!(listing.contains("README") && !listing.contains("cuda-k-"), "{listing}");
}

#[test]
fn exporting_keeps_the_user_s_files_and_removes_what_a_killed_export_has_left() {
    let project = exported();
    let folder = project.root.join("kernelsmith-export");
    let listing = || {
        let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        names.map(|name| name.into_string().unwrap()).collect::<BTreeSet<_>>()
    };
    let first = listing();
    // An export is killed before it writes its manifest, with the next binary half written.
    fs::rename(project.root.join(MANIFEST), folder.join("manifest.json.77-3.tmp")).unwrap();
    fs::write(folder.join("cuda-k-ffc63a70-0123456789ab.all.fatbin.77-2.tmp"), "").unwrap();
    let users = [".gitattributes", "notes.77-1.tmp", "cuda-mine-0123456789ab.sm_90.cubin"];
    for name in users {
        fs::write(folder.join(name), "the user's").unwrap();
    }

    project.edit("include/value.cuh", "2222", "3333");
    project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    for name in users {
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), "the user's");
    }
    assert_eq!(listing().len(), first.len() + 2, "{:?}", listing());
    without_compiler(&project).try_run().unwrap();
}

#[test]
fn a_copy_that_cargo_has_packaged_or_fetched_is_never_written_to() {
    let project = Project::cuda(FILL);
    project.policy("dump_dir = 'dump'").write("Cargo.toml", "# AUTOMATICALLY GENERATED BY CARGO");
    for mark in ["Cargo.toml.orig", ".cargo-ok"] {
        project.write(mark, "");
        let mut build = project.build();
        build.env("KERNELSMITH_EXPORT", "1").env("KERNELSMITH_BLESS", "1").cache_dir("cache");
        assert_eq!(jobs(&build.try_run().unwrap()).0, u32::from(mark == "Cargo.toml.orig"));
        fs::remove_file(project.root.join(mark)).unwrap();
        let listing = output_of(Command::new("ls").arg("-A").arg(&project.root));
        assert_eq!(listing.split_whitespace().count(), 3, "{listing}");
    }
}

#[test]
fn an_export_of_another_format_or_with_a_path_out_of_its_folder_is_refused() {
    let project = exported();
    let sound = project.read(MANIFEST);
    for (old, new, part) in [
        ("\"version\": 3", "\"version\": 4", "has format 4"),
        ("\"file\": \"cuda", "\"file\": \"../cuda", "is damaged"),
    ] {
        let error = project.write(MANIFEST, sound.replace(old, new)).fails();
        assert_eq!(error.code(), ErrorCode::BadExport);
        assert_has(error, &[part]);
    }
}

#[test]
fn an_export_survives_cargo_package_and_a_checkout_with_crlf() {
    let library = exported();
    let dependency = format!("path = {REPOSITORY:?}, version = \"0.2\"");
    library.consumer("print!(\"{}\", kernels::cuda::k::PTX_TEXT);").manifest_with(&dependency, "");
    // Packaging would look for kernelsmith in the registry.
    let manifest = library.read("Cargo.toml");
    library.write("Cargo.toml", manifest.split("[build-dependencies]").next().unwrap());
    let mut package =
        library.cargo_command("package --no-verify --allow-dirty --target-dir ../packaged");
    fs::remove_file(library.root.join("Cargo.lock")).unwrap();
    Run::of(&mut package).succeeded();

    let user = library.sibling("unpacked");
    let unpack = "tar xf ../packaged/package/*.crate --strip-components=1 && sed -i 's/$/\\r/' \
                  kernels/* include/* kernelsmith.toml kernelsmith-export/*.json kernelsmith-export/*.ptx";
    output_of(Command::new("sh").args(["-c", unpack]).current_dir(&user.root));
    let run =
        Run::of(user.manifest(&[], "").cargo_command("run").env("NVCC", "/no/nvcc")).succeeded();
    assert!(run.stdout.contains("2222") && !run.stdout.contains('\r'));
    assert!(!user.script_runs(&[("NVCC", "/no/nvcc")]));
    assert_has(
        Run::of(
            user.edit("include/value.cuh", "2222", "3333")
                .cargo_command("run")
                .env("NVCC", "/no/nvcc"),
        )
        .failed()
        .text,
        &["has changed"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn docs_build_with_no_toolkit_and_a_later_real_build_keeps_nothing_of_them() {
    let project = Project::cuda(FILL);
    project.write("kernels/linked.cu", "extern \"C\" int answer() { return 7; }");
    project.policy(
        "[[source]]\nfiles = 'kernels/linked.cu'\nlink = true\n[lints]\nregister-spill = 'deny'",
    );
    project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    project.consumer(
        "use kernels::cuda::k;
         #[cfg(not(kernelsmith = \"cuda\"))] compile_error!(\"the cfg is set for stubs too\");
         print!(\"{} {} {:?}\", kernels::IS_STUB, k::FILL.name, [k::FATBIN.bytes, k::CUBIN_SM_90.bytes, k::PTX.bytes, k::PTX_TEXT.as_bytes()].map(<[u8]>::is_empty));",
    );
    let on_docs_rs = |verb| {
        Run::of(project.cargo_command(verb).env("DOCS_RS", "1").env("NVCC", "/no/nvcc")).succeeded()
    };
    on_docs_rs("doc --no-deps");
    let stubbed = on_docs_rs("run");
    assert_eq!(
        (&*stubbed.stdout, stubbed.text.matches("warning:").count()),
        ("true fill [true, true, true, true]", 1)
    );
    assert_eq!(project.cargo("run").succeeded().stdout, "false fill [false, false, false, false]");
}

#[test]
fn a_stub_takes_its_kernels_from_a_stale_export_and_an_up_to_date_export_is_embedded() {
    let project = exported();
    assert!(!without_compiler(&project).stub(true).try_run().unwrap().modules[0].stub);
    let report = without_compiler(project.edit("include/value.cuh", "2222", "3333"))
        .stub(true)
        .try_run()
        .unwrap();
    assert!(report.modules[0].stub && project.image(&report, Format::Fatbin).is_empty());
    assert_eq!(report.modules[0].images[0].kernels[0].symbol, "fill");
    assert_has(
        without_compiler(&project).stub(true).env("KERNELSMITH_BLESS", "1").try_run().unwrap_err(),
        &["stubs"],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_stubs_and_the_exports_of_every_backend_have_the_images_of_a_real_build() {
    let project = Project::new();
    project
        .write("kernels/k.cu", FILL)
        .write("kernels/k.hip", "")
        .write("kernels/k.cl", "kernel void k() {}")
        .write(
            "kernels/k.sycl.cpp",
            "#include <sycl/sycl.hpp>\nvoid f(sycl::queue& q) { q.single_task([] {}); }",
        );
    project
        .write("kernels/k.comp", "#version 450\nvoid main() {}")
        .write("kernels/k.wgsl", "@compute @workgroup_size(1) fn k() {}")
        .write("kernels/k.metal", "kernel void k() {}");
    project.policy("[cuda]\ntargets = ['sm_80', 'sm_90a']\n[hip]\ntargets = ['gfx90a']\n[opencl]\ntargets = ['spirv64', 'gfx90a', 'source']\n[metal]\ntargets = ['source']");
    let shapes = |build: &mut Build| {
        let report = build.try_run().unwrap();
        let images = report.modules.iter().flat_map(|module| {
            module
                .images
                .iter()
                .map(|image| format!("{} {} {}", module.backend, image.format, image.target))
        });
        (images.collect::<Vec<_>>(), report.jobs.compiled)
    };
    let stubs = shapes(project.build().stub(true));
    let real = shapes(project.build().env("KERNELSMITH_EXPORT", "1"));
    assert_eq!(stubs.0, real.0);
    for backend in Backend::ALL {
        assert!(real.0.iter().any(|image| image.starts_with(backend.as_str())), "{backend}");
    }
    assert_eq!(shapes(project.build().env("PATH", "/no/bin").cache(false)), (real.0, 0));
}
