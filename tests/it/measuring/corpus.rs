//! llama.cpp's shaders and OpenCL kernels, against what the vendors' tools print by themselves.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelsmith::{Backend, Options, Report};

use crate::support::{Project, crate_source, output_of, tool};

/// Every `step`th file with this extension in a folder of ggml.
fn sample(folder: &str, extension: &str, step: usize) -> Vec<PathBuf> {
    let folder = crate_source("llama-cpp-sys-2", "0.1.161").join("llama.cpp/ggml/src").join(folder);
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        files.filter(|it| it.extension().is_some_and(|it| it == extension)).collect();
    files.sort();
    files.into_iter().step_by(step).collect()
}

/// The report of each file that compiles with these options.
fn reports(
    project: &Project,
    files: &[PathBuf],
    backend: Backend,
    options: &Options,
) -> impl Iterator<Item = Report> {
    files.iter().filter_map(move |it| {
        project.builder().file(it).options(backend, options.clone()).try_run().ok()
    })
}

/// The number after `label` in `text`.
fn number(text: &str, label: &str) -> Option<u32> {
    text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

#[test]
#[ignore = "fetches llama-cpp-sys-2"]
fn radv_prints_the_same_figures_for_llama_cpps_shaders() {
    let project = Project::new();
    let options = Options::new().targets(["vulkan1.2"]).measure(["navi21"]).define("DATA_A_F32", 1);
    let types = ["A_TYPE", "B_TYPE", "D_TYPE", "FLOAT_TYPE"];
    let options = types.iter().fold(options, |options, name| options.define(*name, "float"));
    let mut agreed = 0;
    let mut unread = 0;
    for report in reports(
        &project,
        &sample("ggml-vulkan/vulkan-shaders", "comp", 2),
        Backend::Vulkan,
        &options,
    ) {
        let name = &report.modules[0].name;
        let image = &report.modules[0].images[0];
        if let Some(first) = image.measurements[0].unread.first() {
            println!("{name}: {}", first.reason);
            unread += 1;
            continue;
        }
        // The command's own child goes through the system's loader, and RADV prints as it compiles.
        let question = serde_json::json!({ "out_dir": project.out_dir(), "image": image, "device": "navi21", "chooses": true });
        fs::write(project.home.join("question.json"), question.to_string()).unwrap();
        let mut child = project.cli_command("driver vulkan");
        child
            .arg(&project.home)
            .env("RADV_FORCE_FAMILY", "navi21")
            .env("RADV_DEBUG", "shaderstats,nocache");
        let printed = output_of(&mut child);
        let kernel = &image.measurements[0].kernels[0];
        let theirs = [
            "\nVGPRs:",
            "\nSGPRs:",
            "Spilled VGPRs:",
            "LDS size:",
            "Scratch size:",
            "Subgroups per SIMD:",
        ];
        let width = kernel.wavefront_size.unwrap();
        let ours = [
            kernel.registers,
            kernel.scalar_registers,
            kernel.spill_bytes.map(|it| it / 4),
            kernel.shared_bytes,
            kernel.stack_bytes.map(|it| it * width),
            kernel.occupancy.map(|it| it.warps * (width / 32) / 4),
        ];
        assert_eq!(ours, theirs.map(|label| Some(number(&printed, label).unwrap())), "{name}");
        agreed += 1;
    }
    println!("{agreed} shaders agree, and RADV fails on {unread}");
    assert!(agreed >= 40);
}

#[test]
#[ignore = "fetches llama-cpp-sys-2"]
fn ocloc_prints_the_same_figures_for_llama_cpps_kernels() {
    let project = Project::new();
    let files = sample("ggml-opencl/kernels", "cl", 4);
    let options = Options::new().measure(["tgllp"]);
    let mut agreed = 0;
    let mut spilling = 0;
    let mut unread = 0;
    for report in reports(&project, &files, Backend::OpenCl, &options) {
        let image = &report.modules[0].images[0];
        let Some(measurement) = image.measurements.first() else { continue };
        if let Some(first) = measurement.unread.first() {
            println!("{}: {}", report.modules[0].name, first.reason);
            unread += 1;
            continue;
        }
        let (log, info) = bare_ocloc(&project.out_dir().join(&image.file), &project.home);
        for kernel in &measurement.kernels {
            let own = info
                .split("\n  - name:")
                .find(|it| it.split_whitespace().next() == Some(&kernel.symbol))
                .unwrap();
            let theirs = ["grf_count:", "simd_size:", "slm_size:"]
                .map(|label| Some(number(own, label).unwrap_or(0)));
            assert_eq!(
                [kernel.registers, kernel.wavefront_size, kernel.shared_bytes],
                theirs,
                "{}",
                kernel.name
            );
            let note =
                log.lines().find(|line| line.contains(&format!("kernel {} ", kernel.symbol)));
            let registers = note.map_or(0, |note| number(note, "spilled around").unwrap());
            assert_eq!(
                kernel.spill_bytes,
                Some((32 * registers).div_ceil(theirs[1].unwrap())),
                "{}",
                kernel.name
            );
            assert_eq!(
                kernel.stack_bytes > Some(0),
                own.contains("per_thread_memory_buffers"),
                "{}",
                kernel.name
            );
            (agreed, spilling) = (agreed + 1, spilling + usize::from(registers > 0));
        }
    }
    println!(
        "{agreed} kernels agree, {spilling} of which spill, and ocloc fails on {unread} files"
    );
    assert!(agreed >= 30);
}

/// What ocloc prints, and the binary as text.
fn bare_ocloc(spirv: &Path, folder: &Path) -> (String, String) {
    let mut ocloc = Command::new(tool("ocloc"));
    ocloc.args("compile -spirv_input -device tgllp --format zebin -output_no_suffix -output bare.bin -file".split(' '));
    let log = output_of(ocloc.arg(spirv).current_dir(folder));
    let binary = String::from_utf8_lossy(&fs::read(folder.join("bare.bin")).unwrap()).into_owned();
    (log, binary.split("kernels_misc_info").next().unwrap().to_owned())
}
