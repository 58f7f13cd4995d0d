//! Which files are built, under which names, and with which settings.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Backend, Build, Options, Rule, Source, Target};

use crate::cuda::{FILL, ptx};
use crate::support::{Project, assert_has, flagged, images, kernel, output_of, tool};

fn names(build: &Build) -> Vec<String> {
    build.try_run().unwrap().modules.into_iter().map(|module| module.name).collect()
}

#[test]
#[ignore = "slow: scripts/slow"]
fn sources_are_chosen_by_folder_list_and_glob_less_the_exclusions() {
    let project = Project::cuda("");
    project
        .write("kernels/moe/a.cu", "")
        .write("kernels/moe/deep/b.cu", "")
        .write("kernels/test_c.cu", "");
    assert_eq!(names(&project.build()), ["k", "moe/a", "moe/deep/b", "test_c"]);
    assert_eq!(names(project.build().exclude("kernels/moe").exclude("test_*.cu")), ["k"]);
    assert_eq!(names(project.builder().glob("kernels/moe/**/*.cu")), ["a", "deep/b"]);
    assert_eq!(
        names(
            project.builder().glob("kernels/*.cu").files(["kernels/k.cu", "kernels/moe/deep/b.cu"])
        ),
        ["b", "k", "test_c"]
    );
}

#[test]
fn nothing_to_build_is_a_clear_error() {
    let project = Project::new();
    project.write("kernels/header.cuh", "");
    for (build, part) in [
        (&mut project.builder(), "this build has no sources"),
        (&mut project.build(), "there is no kernel source in kernels"),
        (project.builder().dir("kernals"), "there is no folder"),
        (project.builder().file("kernels/k.cu"), "there is no file"),
        (project.builder().glob("kernels/*.cu"), "no kernel source in kernels/*.cu"),
    ] {
        let error = build.try_run().unwrap_err();
        assert_eq!(error.code(), ErrorCode::NoSources);
        assert_has(error, &[part]);
    }
}

#[test]
fn names_that_would_clash_are_refused_with_both_files() {
    let project = Project::cuda("");
    let error = project.write("kernels/a-b.cu", "").write("kernels/a_b.cu", "").fails();
    assert_eq!(error.code(), ErrorCode::NameClash);
    assert_has(error, &["kernels/a-b.cu and kernels/a_b.cu would both be `cuda::a_b`"]);
}

#[test]
fn symlink_loops_lock_files_and_backups_are_ignored_and_any_encoding_and_case_is_built() {
    let project = Project::cuda(&format!("\u{feff}{}", FILL.replace('\n', "\r\n")));
    project.write("kernels/LOUD.CU", [b"// caf\xe9\n", FILL.as_bytes()].concat());
    for junk in ["k.cu~", "#k.cu#", ".k.cu.swp", "k.cu.bak", "._k.cu", ".git/x.cu"] {
        project.write(&format!("kernels/{junk}"), "not CUDA");
    }
    for (link, target) in [
        ("loop", "."),
        (".#k.cu", "user@host.123"),
        ("dangling.txt", "nowhere"),
        ("itself", "itself"),
    ] {
        symlink(target, project.root.join("kernels").join(link)).unwrap();
    }
    let report = project.passes();
    let found: Vec<_> = report
        .kernels()
        .map(|(module, _, kernel)| (&*module.name, kernel.location.as_ref().unwrap().line))
        .collect();
    assert_eq!(found, [("LOUD", 5), ("k", 4)]);
}

#[test]
fn a_source_that_cannot_be_read_is_an_error_and_never_left_out() {
    let project = Project::cuda(FILL);
    let file = project.root.join("kernels/bad.cu");
    symlink("nowhere", &file).unwrap();
    assert_has(project.fails(), &["cannot read", "bad.cu"]);
    fs::remove_file(&file).unwrap();
    output_of(Command::new("mkfifo").arg(&file));
    assert_has(project.fails(), &["bad.cu: it is not a regular file"]);
    fs::remove_file(&file).unwrap();
    fs::File::create(&file).unwrap().set_len(1 << 40).unwrap();
    assert_eq!(project.fails().code(), ErrorCode::LimitExceeded);
    fs::remove_file(&file).unwrap();
    assert_has(
        project.write("kernels/a\ncargo:rustc-cfg=x.cu", "").fails(),
        &["is not printable UTF-8"],
    );
}

#[test]
fn an_entry_gives_its_files_their_own_backend_flags_defines_includes_and_targets() {
    let project = Project::new();
    project
        .write("kernels/a.cpp", format!("#include <value.h>\n{FILL}"))
        .write("kernels/b.cu", FILL)
        .write("extra/value.h", "#define VALUE (A + B)");
    project.policy("[[source]]\nfiles = 'kernels/*.cpp'\nbackend = 'cuda'\ninclude = ['extra']\nflags = ['-DA=2000']\ndefines = { B = 222 }\ntargets = ['sm_80']\n[cuda]\ntargets = ['sm_90']\ndefines = { B = 0 }");
    let report = project.passes();
    assert_has(ptx(&project, &report), &["2222", ".target sm_80"]);
    assert_eq!(report.modules[1].images[0].target, Target::sm(90));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn an_entry_depends_on_a_feature_a_system_and_a_range_of_targets_and_sets_its_cfg() {
    let project = Project::cuda(FILL);
    let entries = [
        ("featured", "feature = 'my-feature'"),
        ("windows_only", "os = 'windows'"),
        ("bf16", "min_target = 'sm_80'"),
        ("old", "max_target = 'sm_70'"),
    ];
    let entries = entries.map(|(name, condition)| {
        project.write(&format!("kernels/{name}.cu"), FILL);
        format!("[[source]]\nfiles = 'kernels/{name}.cu'\n{condition}\ncfg = '{name}'\n")
    });
    project.policy(&format!("{}[cuda]\ntargets = ['sm_75', 'sm_90a']", entries.concat()));
    project
        .consumer("print!(\"{:?}\", [cfg!(featured), cfg!(windows_only), cfg!(bf16), cfg!(old)]);")
        .manifest(&[], "[features]\nmy-feature = []");
    let run = project.cargo("run").succeeded();
    assert!(
        run.stdout == "[false, false, true, false]" && !run.text.contains("warning"),
        "{}",
        run.text
    );
    assert_eq!(images(&project.cargo_report()), ["cubin sm_90a", "ptx compute_90a", "fatbin all"]);
    assert_eq!(
        project.cargo("run --features my-feature").succeeded().stdout,
        "[true, false, true, false]"
    );
    assert_eq!(
        names(project.build().env("TARGET", "x86_64-pc-windows-gnu")),
        ["bf16", "k", "windows_only"]
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_variant_called_t_does_not_break_the_templates_of_the_cuda_and_hip_runtimes() {
    let project = Project::cuda("#include <cuda_fp16.h>\n__global__ void k(T* p) {}");
    project.write("kernels/k.hip", "#include <hip/hip_runtime.h>\n__global__ void k(T* p) {}");
    project.policy("[[source]]\nfiles = 'kernels/k.*'\nvariants = { T = ['float', 'int'] }\n[hip]\ntargets = 'gfx90a'");
    let report = project.passes();
    let found: Vec<_> = report.kernels().map(|(.., kernel)| &*kernel.name).collect();
    assert_eq!(found, ["k(float*)", "k(int*)", "k(float*)", "k(int*)"]);
    assert_eq!(crate::support::jobs(&project.passes()), (0, 4));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn variants_are_a_module_each_with_typed_look_up_and_two_builds_keep_apart() {
    let project = Project::cuda(
        "extern \"C\" __global__ void k(T* p) { __shared__ T tile[TILE]; tile[*p] = 1; __syncthreads(); *p = tile[1]; }",
    );
    project.write("more/fill.cu", FILL).policy(
        "[[source]]\nfiles = 'kernels/k.cu'\nvariants = { T = ['int', 'unsigned char'], TILE = [16, 32] }
         [[source]]\nfiles = 'more/fill.cu'\nvariants = [{ name = 'plain' }, { name = 'big', defines = { VALUE = 2222 } }]",
    );
    project.consumer(
        r#"mod more { include!(concat!(env!("OUT_DIR"), "/more.rs")); }
        use kernels::cuda::k::{self, T, Tile};
        let module = k::variant(T::UnsignedChar, Tile::V32);
        print!("{} {:?} {:?} ", module.name, module.images[0].kernels[0].shared_bytes, k::int_16::K.targets[0].shared_bytes);
        use more::cuda::fill;
        print!("{} {} {}", k::VARIANTS.len(), fill::variant(fill::Variant::Big).name, fill::big::PTX_TEXT.contains("2222"));"#,
    );
    project.build_script("kernelsmith::Build::new().dir(\"kernels\").run();\nkernelsmith::Build::new().name(\"more\").dir(\"more\").run();");
    assert_eq!(
        project.cargo("run").succeeded().stdout,
        "k/unsigned_char_32 Some(32) Some(64) 4 fill/big true"
    );
    assert!(
        project.cargo_out_dir().join("kernelsmith-report-more.json").exists()
            && !project.script_runs(&[])
    );
    assert_eq!(project.cargo_report().modules[0].variant["TILE"], "16");
}

#[test]
fn too_many_variants_and_none_are_refused_at_once() {
    let project = Project::cuda(FILL);
    let with = |source: Source| project.build().source(source).try_run().unwrap_err();
    let huge = ('A'..='Z').fold(Source::files(["kernels/k.cu"]), |source, axis| {
        source.matrix(&axis.to_string(), 0..100)
    });
    assert_eq!(with(huge).code(), ErrorCode::LimitExceeded);
    assert_has(with(Source::files(["kernels/k.cu"]).matrix("A", 0..0)), &["are empty"]);
    assert_has(
        with(Source::files(["kernels/k.cu"]).matrix("A", ["a", "a"])),
        &["two variants of kernels/k.cu"],
    );
}

#[test]
fn prebuilt_binaries_are_embedded_with_no_compiler_and_linted_on_the_figures_they_have() {
    let project = Project::new();
    project
        .fixture("rules/global-address-space.cu")
        .policy("[lints]\nregister-spill = 'deny'\nstack-frame = 'warn'");
    fs::create_dir(project.root.join("built")).unwrap();
    for format in ["ptx", "cubin", "fatbin"] {
        let arguments = [
            "-arch=sm_90",
            &format!("-{format}"),
            "kernels/global-address-space.cu",
            "-o",
            &format!("built/as_{format}.{format}"),
        ];
        output_of(Command::new(tool("nvcc")).current_dir(&project.root).args(arguments));
    }
    let mut build = project.builder();
    let report = build
        .dir("built")
        .options(Backend::Cuda, Options::new().compiler("/no/nvcc"))
        .try_run()
        .unwrap();
    assert_eq!(
        project.image(&report, Format::Cubin),
        fs::read(project.root.join("built/as_cubin.cubin")).unwrap()
    );
    assert_eq!(
        [flagged(&report, Rule::GlobalAddressSpace), flagged(&report, Rule::StackFrame)],
        [["fails"], ["fails"]]
    );
    assert!(
        kernel(&report, "fails").registers.is_some()
            && kernel(&report, "fails").spill_bytes == Some(0)
    );
    assert_eq!(report.notices.len(), 1);
    assert_has(
        &report.notices[0],
        &["`register-spill` is denied, but cannot be checked for cuda (compute_90)"],
    );

    project.write("built/as_cubin.cubin", "junk");
    assert_has(build.try_run().unwrap_err(), &["built/as_cubin.cubin is no valid cubin"]);
}

#[test]
fn the_vulkan_variants_of_two_entries_are_all_built_and_can_be_chosen_in_rust() {
    let project = Project::fault("variants-replaced");
    let report = project.passes();
    let variants: Vec<_> = report.modules.iter().map(|it| (&*it.name, it.variant.len())).collect();
    assert_eq!(variants, [("k/q4_32", 2), ("k/q4_64", 2), ("k/q8_32", 2), ("k/q8_64", 2)]);

    let code = project.out_dir().join("kernels.rs").display().to_string();
    let main = format!(
        "mod kernels {{ include!({code:?}); }}\nuse kernels::vulkan::k;\n\
         fn main() {{ assert_eq!(k::variant(k::Variant::Q8, k::Size::V32).name, \"k/q8_32\"); }}"
    );
    project.write("main.rs", main);
    let mut rustc = std::process::Command::new("rustc");
    crate::support::output_of(rustc.args(["--edition=2021", "main.rs"]).current_dir(&project.root));
    crate::support::output_of(&mut std::process::Command::new(project.root.join("main")));
}
