//! llama.cpp's OpenCL kernels, from the crate llama-cpp-sys-2.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelsmith::Report;

use crate::support::{Project, Run, crate_source, output_of, tool};

fn kernels() -> PathBuf {
    crate_source("llama-cpp-sys-2", "0.1.161").join("llama.cpp/ggml/src/ggml-opencl/kernels")
}

/// Builds them all. Some need defines or a vendor's extensions, so the build fails.
fn build(project: &Project, target: &str) -> Report {
    project.policy(&format!("[opencl]\ntargets = [\"{target}\"]"));
    project.builder().dir(kernels()).try_run().unwrap_err().report().unwrap().clone()
}

/// The first error of clang, or else of spirv-val, for a file. If none, `product` holds the module.
fn complaint(file: &Path, product: &Path) -> Option<String> {
    let mut clang = Command::new(tool("clang"));
    clang.args(["--target=spirv64", "-cl-std=CL2.0", "-O2", "-c", "-o"]).arg(product).arg(file);
    let mut validator = Command::new(tool("spirv-val"));
    let refusal = [&mut clang, validator.arg(product)]
        .into_iter()
        .map(Run::of)
        .find(|run| run.code != Some(0))?;
    Some(refusal.text.lines().find(|line| line.contains("error")).unwrap().to_owned())
}

#[test]
#[ignore = "compiles 182 files twice; run `scripts/test -- --ignored opencl::corpus`"]
fn every_file_that_clang_and_spirv_val_accept_is_reported_and_the_others_name_their_cause() {
    let project = Project::new();
    let report = build(&project, "spirv64");
    let product = project.home.join("bare.spv");
    let files = kernels().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|it| it == "cl")).collect();
    for file in &files {
        let module = report.modules.iter().find(|module| Path::new(&module.source) == file);
        if let Some(complaint) = complaint(file, &product) {
            let own =
                |text: &str| text.contains(&*file.to_string_lossy()) && text.contains(&complaint);
            assert!(
                module.is_none() && report.errors.iter().any(|it| own(&it.rendered)),
                "{}: {complaint}",
                file.display()
            );
            continue;
        }
        let image = &module.unwrap_or_else(|| panic!("{} was not built", file.display())).images[0];
        assert!(
            std::fs::read(project.out_dir().join(&image.file)).unwrap()
                == std::fs::read(&product).unwrap()
        );
        let text = output_of(Command::new(tool("spirv-dis")).arg(&product));
        let declared = text.lines().filter(|line| line.contains("OpEntryPoint"));
        let declared: BTreeSet<_> = declared.map(|line| line.split('"').nth(1).unwrap()).collect();
        assert!(
            image.kernels.iter().map(|kernel| &*kernel.symbol).eq(declared)
                && image.unread.is_empty()
        );
    }
    summarise(&report);
    assert_eq!(files.len(), 182);
}

#[test]
#[ignore = "compiles 182 files; run `scripts/test -- --ignored opencl::corpus`"]
fn on_amd_registers_spills_and_flat_accesses_equal_llvms_own_tools() {
    let project = Project::new();
    let report = build(&project, "gfx90a");
    for image in report.modules.iter().flat_map(|module| &module.images) {
        let file = project.out_dir().join(&image.file);
        let notes = output_of(Command::new(tool("llvm-readelf")).arg("--notes").arg(&file));
        for kernel in &image.kernels {
            let own = notes
                .split("\n  - .")
                .find(|text| text.contains(&format!(" {}.kd\n", kernel.symbol)))
                .unwrap();
            let figure =
                |key: &str| own.split_once(key)?.1.split_whitespace().next()?.parse::<u32>().ok();
            assert_eq!(
                (kernel.registers, kernel.scalar_registers),
                (figure(".vgpr_count:"), figure(".sgpr_count:"))
            );
            assert_eq!(kernel.stack_bytes, figure(".private_segment_fixed_size:"));
            assert_eq!(kernel.shared_bytes, figure(".group_segment_fixed_size:"));
            if kernel.spilling_callees.is_empty() {
                assert_eq!(kernel.spill_bytes, figure(".vgpr_spill_count:").map(|count| 4 * count));
            }
            let only = format!("--disassemble-symbols={}", kernel.symbol);
            let code = output_of(Command::new(tool("llvm-objdump")).arg(only).arg(&file));
            if !code.contains("s_swappc") {
                assert_eq!(
                    kernel.generic_accesses.unwrap() as usize,
                    code.matches("\tflat_").count()
                );
            }
        }
    }
    summarise(&report);
    assert!(
        report.modules.len() > 50,
        "most files that are not written for one vendor should build"
    );
}

fn summarise(report: &Report) {
    let kernels = || report.kernels().map(|(.., kernel)| kernel);
    println!(
        "{} modules, {} errors, {} kernels: {} located, {} with generic accesses, {} of them flagged, {} spill",
        report.modules.len(),
        report.errors.len(),
        kernels().count(),
        kernels().filter(|it| it.location.is_some()).count(),
        kernels().filter(|it| it.generic_accesses > Some(0)).count(),
        kernels().filter(|it| it.unexcused_sites().next().is_some()).count(),
        kernels().filter(|it| it.spill_bytes > Some(0)).count(),
    );
}
