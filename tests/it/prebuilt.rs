//! What an export stores: linked sources, each binary once, and compressed fatbins.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Backend, Build, Report};

use crate::cuda::{FILL, sass};
use crate::support::{Project, Run, assert_has, jobs, output_of};

const HOST_CODE: &str = "extern \"C\" int answer() { return 42; }\n";
const LINK_ALL: &str = "[[source]]\nfiles = 'kernels/*'\nlink = true\n";
const ARM: &str = "aarch64-unknown-linux-gnu";

fn export(project: &Project) -> Report {
    project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap()
}

fn without_compiler(project: &Project) -> Build {
    let mut build = project.build();
    build.env("NVCC", "/no/nvcc").env("HIPCC", "/no/hipcc").cache(false);
    build
}

/// The extensions of the export's binaries.
fn stored(project: &Project) -> Vec<String> {
    let listing = output_of(Command::new("ls").arg(project.root.join("kernelsmith-export")));
    let mut all: Vec<_> =
        listing.lines().filter_map(|it| Some(it.rsplit_once('.')?.1.to_owned())).collect();
    all.retain(|extension| extension != "json");
    all.sort();
    all
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_user_with_only_the_shared_runtime_runs_exported_sources_through_their_bindings() {
    let project = Project::cuda(&format!("{FILL}{HOST_CODE}"));
    project.policy(&format!(
        "bindings = true\n{LINK_ALL}[cuda]\ntargets = ['sm_80', 'sm_90']\nstatic_runtime = false"
    ));
    export(&project);
    assert_eq!(stored(&project), ["o"]);

    let headers = project.build().compiler(Backend::Cuda).unwrap().include_dirs;
    let real = headers[0].with_file_name("lib/libcudart.so.13");
    let lib = project.home.join("runtime/lib");
    fs::create_dir_all(&lib).unwrap();
    symlink(real, lib.join("libcudart.so.13")).unwrap();
    project.consumer("print!(\"{}\", unsafe { kernels::cuda::k::answer() });");
    let mut cargo = project.cargo_command("run");
    cargo
        .env("NVCC", "/no/nvcc")
        .env("CUDA_HOME", lib.parent().unwrap())
        .env("LD_LIBRARY_PATH", &lib);
    assert_eq!(Run::of(&mut cargo).succeeded().stdout, "42");
    assert_has(
        fs::read_to_string(project.cargo_out_dir().with_file_name("output")).unwrap(),
        &["runtime/lib\n"],
    );

    project.edit("kernelsmith-export/manifest.json", "\"version\": \"13.", "\"version\": \"99.");
    assert_has(
        without_compiler(&project).try_run().unwrap_err(),
        &["needs libcudart.so.99 of CUDA 99"],
    );
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn a_device_link_is_exported_with_its_figures_and_serves_only_all_of_its_files() {
    let project = Project::new();
    project.fixture("cuda/linked/callers.cu").fixture("cuda/linked/callees.cu");
    let policy = format!("{LINK_ALL}rdc = true\n");
    let compiled = export(project.policy(&policy));
    let archive = fs::read(project.out_dir().join("libkernels.a")).unwrap();
    fs::remove_dir_all(project.out_dir()).unwrap();
    let taken = without_compiler(&project).try_run().unwrap();
    assert_eq!((&taken.modules, &*taken.notices), (&compiled.modules, &[][..]));
    assert!(fs::read(project.out_dir().join("libkernels.a")).unwrap() == archive);

    project.policy(&format!("{policy}[[source]]\nfiles = 'kernels/callers.cu'\nenabled = false"));
    assert_has(
        without_compiler(&project).try_run().unwrap_err(),
        &["the device link has `callers`"],
    );
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn each_host_has_its_own_hip_objects_and_another_host_is_told_which() {
    let project = Project::new();
    project.write("kernels/k.hip", format!("#include <hip/hip_runtime.h>\n{FILL}"));
    let compiled = export(project.policy(&format!("{LINK_ALL}[hip]\ntargets = ['gfx90a']")));
    assert_eq!(stored(&project), ["o"]);
    assert_eq!(without_compiler(&project).try_run().unwrap().modules, compiled.modules);
    let error = without_compiler(&project).env("TARGET", ARM).try_run().unwrap_err();
    assert_eq!(error.code(), ErrorCode::CompilerNotFound);
    assert_has(
        error,
        &["linked hip sources are exported for x86_64-unknown-linux-gnu, and not for aarch64"],
    );

    // The same processor and headers serve for a second host.
    let musl = "x86_64-unknown-linux-musl";
    project.edit("kernelsmith-export/manifest.json", "x86_64-unknown-linux-gnu", musl);
    export(&project);
    for host in [musl, "x86_64-unknown-linux-gnu"] {
        assert_eq!(
            jobs(&without_compiler(&project).env("TARGET", host).try_run().unwrap()),
            (0, 1)
        );
    }
    project.write("kernels/k.hip", "");
    export(&project);
    assert_has(
        without_compiler(&project).env("TARGET", musl).try_run().unwrap_err(),
        &["k.hip has changed"],
    );
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn cuda_and_hip_machine_code_is_stored_only_within_its_container_and_equal_modules_share_files() {
    let project = Project::cuda(FILL);
    project
        .write("kernels/same.cu", FILL)
        .write("kernels/k.hip", format!("#include <hip/hip_runtime.h>\n{FILL}"));
    project.policy("[cuda]\ntargets = ['sm_80', 'sm_90']\n[hip]\ntargets = ['gfx90a', 'gfx1030']");
    let compiled = export(&project);
    let images = project.all_images(&compiled);
    assert_eq!(
        (images.len(), stored(&project)),
        (11, ["fatbin", "hipfb", "ptx"].map(String::from).to_vec())
    );
    fs::remove_dir_all(project.out_dir()).unwrap();
    assert!(project.all_images(&without_compiler(&project).try_run().unwrap()) == images);
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn compression_shrinks_fatbins_and_objects_keeps_their_code_and_compiles_nothing_again() {
    let project = Project::new();
    project.fixture("cuda/spill.cu").write("kernels/linked.cu", project.read("kernels/spill.cu"));
    let build = |mode: &str| {
        let policy = format!(
            "[[source]]\nfiles = 'kernels/linked.cu'\nlink = true\n[cuda]\ntargets = ['sm_90']\ncompression = '{mode}'"
        );
        let report = project.policy(&policy).passes();
        let files =
            [Format::Fatbin, Format::Object].map(|format| project.image_file(&report, format));
        let instructions =
            |file| sass(file).lines().filter(|it| it.contains("/*0")).collect::<String>();
        files.each_ref().map(|file| (file.metadata().unwrap().len(), instructions(file)))
    };
    let [none, speed, size] = ["none", "speed", "size"].map(build);
    assert!(project.commands().iter().all(|it| !["cicc", "ptxas"].contains(&&*it.stage)));
    for at in 0..2 {
        assert!(none[at].0 > speed[at].0 && speed[at].0 > size[at].0);
        assert!(!none[at].1.is_empty() && none[at].1 == size[at].1);
    }
}
