//! candle-kernels, a real library of 755 kernels and 15 files of launchers.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Backend, Options, Report, Rule};

use super::sass;
use crate::support::{
    Project, REPOSITORY, assert_has, crate_source, flagged, kernel, output_of, tool,
};

pub(crate) const FLAGS: [&str; 3] = ["--expt-relaxed-constexpr", "-std=c++17", "-O3"];

/// The 11 modules that candle-kernels builds to PTX, in `kernels`, for `sm_90`.
pub(crate) fn candle(policy: &str) -> Project {
    let project = Project::new();
    project.copy(&crate_source("candle-kernels", "0.11.1").join("src"), "kernels");
    let exclude = "exclude = [\"kernels/moe\", \"kernels/mmq_gguf\", \"mmvq_gguf.cu\"]";
    project
        .policy(&format!("{exclude}\n{policy}\n[cuda]\ntargets = [\"sm_90\"]\nflags = {FLAGS:?}"));
    project
}

#[test]
#[ignore = "slow: scripts/slow"]
fn candle_s_755_kernels_are_measured_and_one_bless_takes_them_past_every_rule() {
    let all_denied: Vec<_> = Rule::ALL.iter().map(|rule| format!("{rule} = \"deny\"")).collect();
    let project = candle(&format!("bindings = true\n[lints]\n{}", all_denied.join("\n")));
    let error = project.fails();
    assert_eq!(error.code(), ErrorCode::PolicyDenied);
    assert!(error.to_string().lines().count() < 130, "{error}");

    let report = error.report().unwrap();
    assert_eq!((report.modules.len(), report.kernels().count()), (11, 755));
    let signatures = report.modules.iter().flat_map(|it| &it.interface.as_ref().unwrap().kernels);
    assert_eq!(signatures.count(), 755);
    let generic = report.kernels().filter(|(.., kernel)| kernel.generic_accesses != Some(0));
    assert_eq!(
        generic.map(|(.., kernel)| &*kernel.name).collect::<Vec<_>>(),
        ["sum_bf16", "sum_f16"]
    );
    assert_eq!(flagged(report, Rule::GlobalAddressSpace), [""; 0]);
    // Stack frames and spills depend on nvcc's version. Other versions get only the baseline checks.
    if report.compilers[0].version == "13.0.88" {
        assert_eq!(flagged(report, Rule::StackFrame).len(), 69);
        assert_eq!(flagged(report, Rule::RegisterSpill), ["mul_mat_q3_K"]);
        assert_eq!(kernel(report, "mul_mat_q3_K").spill_bytes, Some(8));
    }

    project.build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    let passed = project.passes();
    assert_eq!((passed.findings.len(), passed.waived.len()), (0, report.findings.len()));

    let signature = "fill_i64(int64_t *buf, int64_t value, const size_t numel) {";
    let worse =
        "volatile int64_t copies[64]; copies[numel & 63] = value; value = copies[value & 63];";
    project.edit("kernels/fill.cu", signature, &format!("{signature} {worse}"));
    let error = project.fails();
    assert_eq!(flagged(error.report().unwrap(), Rule::StackFrame), ["fill_i64"]);
    assert_has(error, &["(baseline 0 → 512)"]);
}

#[test]
#[ignore = "compiles candle-kernels twice: run it with scripts/corpus"]
fn compiled_whole_candle_s_machine_code_is_that_of_nvcc_alone() {
    let whole = Options::new().incremental(false);
    let project = candle("");
    let report = project.build().options(Backend::Cuda, whole).try_run().unwrap();
    assert_eq!(report.modules.len(), 11);
    for module in &report.modules {
        let bare = project.home.join("bare.cubin");
        let mut nvcc = Command::new(tool("nvcc"));
        output_of(
            nvcc.current_dir(&project.root)
                .args(FLAGS)
                .args(["-cubin", "-arch=sm_90", &module.source, "-o"])
                .arg(&bare),
        );
        assert!(
            sass(&project.out_dir().join(&module.images[0].file)) == sass(&bare),
            "{}",
            module.name
        );
    }
}

/// Each kernel's instructions, by symbol.
pub(crate) fn code_by_kernel(file: &Path) -> BTreeMap<String, String> {
    let listing = sass(file);
    let functions =
        listing.split("Function : ").skip(1).filter_map(|function| function.split_once('\n'));
    let instructions = |text: &str| text.lines().filter(|line| line.contains("/*")).collect();
    functions.map(|(symbol, text)| (without_path(symbol), instructions(text))).collect()
}

/// A symbol that names a `static` function holds its file's name and a hash of the path.
fn without_path(symbol: &str) -> String {
    let parts =
        symbol.split("_INTERNAL_").map(|part| part.split_once("_cu_").map_or(part, |it| it.1));
    parts
        .map(|part| {
            part.trim_end_matches(|c: char| c.is_ascii_digit() && symbol.contains("_INTERNAL_"))
        })
        .collect()
}

/// The non-empty lines of a PTX file, with paths removed from its symbols.
fn statements(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.is_empty()).map(without_path).collect()
}

#[test]
#[ignore = "compiles all of candle-kernels, and again with cudaforge: run it with scripts/corpus"]
fn the_port_of_all_candle_kernels_links_and_has_cudaforge_s_device_code() {
    let port = Project::new();
    let original = crate_source("candle-kernels", "0.11.1");
    port.copy(&original.join("src"), "src")
        .copy(&Path::new(REPOSITORY).join("fixtures/candle-port"), ".");
    assert!(port.read("build.rs").lines().count() <= 15);
    // Merged PTX has its functions in another order.
    port.edit("kernelsmith.toml", "[cuda]", "[cuda]\nincremental = false");
    std::fs::remove_file(port.root.join("src/lib.rs")).unwrap();
    let ffi = port.read("src/ffi.rs");
    let launchers = ffi.split("pub fn ").skip(1).map(|rest| rest.split('(').next().unwrap());
    let addresses: Vec<_> = launchers
        .filter(|name| !name.contains("moe_align"))
        .map(|name| format!("ffi::{name} as *const ()"))
        .collect();
    let main = format!(
        "fn main() {{ print!(\"{{}}\", std::hint::black_box([{}]).len()); }}",
        addresses.join(", ")
    );
    port.manifest(&[], "[features]\ncutile = []")
        .write("src/main.rs", format!("#[allow(warnings)] mod ffi;\n{main}"));
    // The port links the shared runtime, as the original does, and conda's is on no loader's path.
    let runtime =
        port.builder().compiler(Backend::Cuda).unwrap().include_dirs[0].with_file_name("lib");
    let mut cargo = port.cargo_command("run");
    cargo.env("KERNELSMITH_CUDA_TARGETS", "sm_90a").env("LD_LIBRARY_PATH", runtime);
    let run = crate::support::Run::of(&mut cargo).succeeded();
    assert_eq!(run.stdout, addresses.len().to_string());

    let peer = port.sibling("peer");
    peer.copy(&original, ".").write("Cargo.toml", "[package]\nname = \"peer\"\nedition = \"2021\"\n[workspace]\n[build-dependencies]\ncudaforge = \"=0.1.6\"");
    let built = crate::support::Run::of(
        peer.cargo_command("build --message-format=json").env("CUDA_COMPUTE_CAP", "90"),
    )
    .succeeded();
    let messages =
        built.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let mut script = messages
        .filter(|message| message["package_id"].as_str().is_some_and(|id| id.contains("peer")));
    let peer_out = script
        .find_map(|message| message["out_dir"].as_str().map(std::path::PathBuf::from))
        .unwrap();

    let (report, out): (Report, _) = (port.cargo_report(), port.cargo_out_dir());
    let ours = code_by_kernel(&out.join("libkernels.a"));
    let theirs = code_by_kernel(&peer_out.join("libmoe.a"));
    assert!(
        !ours.is_empty() && ours == theirs,
        "{} and {} linked kernels",
        ours.len(),
        theirs.len()
    );
    let images = report
        .modules
        .iter()
        .flat_map(|module| module.images.iter().map(move |image| (module, image)));
    let texts: Vec<_> = images.filter(|(_, image)| image.format == Format::Ptx).collect();
    for (module, image) in &texts {
        let theirs = statements(&peer_out.join(&module.name).with_extension("ptx"));
        assert!(statements(&out.join(&image.file)) == theirs, "{}", module.name);
    }
    assert_eq!(texts.len(), 11);
    println!(
        "{} launchers link; {} linked kernels and 11 PTX modules equal cudaforge's",
        addresses.len(),
        ours.len()
    );
}

#[test]
#[ignore = "downloads candle-flash-attn"]
fn the_port_of_flash_attention_has_the_files_the_flags_and_the_commit_of_its_own_script() {
    let original = crate_source("candle-flash-attn", "0.11.1");
    let project = Project::new();
    project.copy(&original.join("kernels"), "kernels");
    project.copy(&Path::new(REPOSITORY).join("fixtures/flash-attention-port"), ".");
    assert!(project.read("build.rs").lines().count() <= 15);
    let report = project.build().stub(true).try_run().unwrap();
    assert!(report.modules.iter().all(|module| module.images[0].format == Format::Object));

    let script = std::fs::read_to_string(original.join("build.rs")).unwrap();
    let literals = || script.split('"').skip(1).step_by(2);
    let mut sources: Vec<_> = literals().filter(|it| it.starts_with("kernels/")).collect();
    sources.retain(|file| Path::new(file).extension() == Some("cu".as_ref()));
    sources.sort_unstable();
    let ours: Vec<_> = report.modules.iter().map(|module| &*module.source).collect();
    assert_eq!((ours.len(), ours), (53, sources));
    let is_setting = |it: &&str| it.len() == 40 && !it.contains(['/', ' ']) || it.starts_with('-');
    let not_needed = ["--verbose", "-D", "-Xcompiler", "-fPIC"];
    let settings =
        literals().filter(is_setting).filter(|it| !not_needed.iter().any(|no| it.starts_with(no)));
    let settings: Vec<_> = settings.collect();
    assert_eq!(settings.len(), 10);
    assert_has(project.read("kernelsmith.toml"), &settings);
}
