//! Other people's Metal sources, and libraries that Apple's compiler made.

use std::path::Path;
use std::process::Command;

use kernelsmith::report::Kernel;
use kernelsmith::{Backend, Options};

use crate::support::{Project, crate_source, output_of, tool};

#[test]
#[ignore = "fetches candle-metal-kernels"]
fn candles_sources_preprocess_to_the_same_text_once_their_includes_are_inlined() {
    let sources = crate_source("candle-metal-kernels", "0.11.1").join("src/metal_src");
    let project = Project::new();
    let mut build = project.builder();
    build.dir(&sources).options(Backend::Metal, Options::new().targets(["source"]));
    let report = build.try_run().unwrap();

    // Apple's own headers are left for the driver to include, so empty files stand in for them.
    let texts =
        report.modules.iter().map(|module| std::fs::read_to_string(&module.source).unwrap());
    for text in texts {
        let included =
            text.lines().filter_map(|line| line.strip_prefix("#include <")?.split_once('>'));
        for (header, _) in included {
            project.write(&format!("apple/{header}"), "");
        }
    }
    let preprocessed = |file: &std::path::Path| {
        let mut clang = Command::new(tool("clang"));
        clang
            .args(["-E", "-P", "-w", "-x", "c++", "-nostdinc", "-I"])
            .arg(project.root.join("apple"));
        output_of(clang.arg(file)).split_whitespace().collect::<String>()
    };
    for module in &report.modules {
        let embedded = project.out_dir().join(&module.images[0].file);
        assert!(module.images[0].kernels_unknown);
        assert!(preprocessed(&embedded) == preprocessed(module.source.as_ref()), "{}", module.name);
    }
    println!("{} modules agree", report.modules.len());
    assert!(report.modules.len() > 10);
}

#[test]
#[ignore = "fetches the metal crate"]
fn the_functions_of_real_libraries_are_listed_and_agree_with_llvm_dis() {
    let examples = crate_source("metal", "0.33.0").join("examples");
    let report = Project::new()
        .builder()
        .glob(format!("{}/*/*.metallib", examples.display()))
        .try_run()
        .unwrap();
    assert_eq!(report.modules.len(), 6);
    for module in &report.modules {
        let source = std::fs::read_to_string(module.source.replace(".metallib", ".metal")).unwrap();
        let kernels = &module.images[0].kernels;
        assert!(!kernels.is_empty(), "{}", module.name);
        assert!(kernels.iter().all(|kernel| source.contains(&kernel.symbol)), "{}", module.name);
        agrees_with_llvm_dis(module.source.as_ref(), kernels, 1);
    }
}

#[test]
#[ignore = "fetches MLX's library of 17,912 functions"]
fn mlxs_library_is_read_whole_and_agrees_with_llvm_dis() {
    let project = Project::new();
    let mut pip = Command::new(tool("pip"));
    pip.args([
        "install",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        "--platform=macosx_14_0_arm64",
    ]);
    output_of(pip.args(["mlx-metal==0.32.5", "--target"]).arg(&project.home));
    let library = project.home.join("mlx/lib/mlx.metallib");
    let report = project.builder().file(&library).try_run().unwrap();
    let image = &report.modules[0].images[0];
    assert_eq!((image.kernels.len(), &image.unread[..]), (17_912, &[][..]));
    assert!(agrees_with_llvm_dis(&library, &image.kernels, 60) > 50);
}

/// Compares every `step`th module of bitcode with its kernel. Returns how many have threadgroup memory.
fn agrees_with_llvm_dis(library: &Path, kernels: &[Kernel], step: usize) -> usize {
    let bytes = std::fs::read(library).unwrap();
    let mut with_memory = 0;
    let word = |at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize;
    // Each module has a wrapper with its size, and the next follows after some padding.
    let mut modules = Vec::new();
    let mut at = word(72);
    while let Some(gap) = bytes[at..].windows(4).position(|it| it == [0xde, 0xc0, 0x17, 0x0b]) {
        let start = at + gap;
        at = start + word(start + 8) + word(start + 12);
        modules.push(&bytes[start..at]);
    }
    assert_eq!(modules.len(), kernels.len());
    let file = tempfile::NamedTempFile::new().unwrap();
    for module in modules.into_iter().step_by(step) {
        std::fs::write(&file, module).unwrap();
        let text = output_of(Command::new(tool("llvm-dis")).arg(file.path()).args(["-o", "-"]));
        let after = |line: &str, key: &str| {
            Some(line.split_once(key)?.1.split([',', '}', '"']).next()?.to_owned())
        };
        let name = text.lines().find_map(|line| after(line, " = !{ptr @")).unwrap();
        let kernel = kernels.iter().find(|it| it.name == name).unwrap();

        let bound = text
            .lines()
            .filter(|line| line.contains("air.location_index") && line.contains("air.arg_name"));
        let keys = ["arg_name\", !\"", "location_index\", i32 ", "arg_type_size\", i32 "];
        let theirs: Vec<_> = bound.map(|line| keys.map(|key| after(line, key))).collect();
        let ours = kernel.parameters.iter().flatten();
        let ours = ours.map(|it| {
            [it.name.clone(), it.index.map(|it| it.to_string()), it.size.map(|it| it.to_string())]
        });
        assert_eq!(ours.collect::<Vec<_>>(), theirs, "{name}");
        let most = kernel.launch_bounds.map(|it| it.max_threads.to_string());
        assert_eq!(most, after(&text, "air.max_work_group_size\", i32 "), "{name}");

        // LLVM lays the variables out as one struct, whose end is their size.
        let types = text.lines().filter_map(|line| {
            let (_, rest) = line.split_once("addrspace(3) global ")?;
            rest.rsplit_once(" undef").or_else(|| rest.rsplit_once(" zeroinitializer"))
        });
        let types: Vec<_> = types.map(|(ty, _)| ty).collect();
        with_memory += usize::from(!types.is_empty());
        assert_eq!(kernel.shared_bytes, Some(size_by_llvm(&text, &types)), "{name}: {types:?}");
    }
    with_memory
}

fn size_by_llvm(module: &str, types: &[&str]) -> u32 {
    if types.is_empty() {
        return 0;
    }
    let definitions =
        module.lines().filter(|it| it.starts_with('%') || it.starts_with("target datalayout"));
    let end = format!(
        "getelementptr ({{ {}, i8 }}, ptr null, i32 0, i32 {})",
        types.join(", "),
        types.len()
    );
    let probe = format!(
        "{}\ndefine i32 @f() {{ ret i32 ptrtoint (ptr {end} to i32) }}",
        definitions.collect::<Vec<_>>().join("\n")
    );
    let file = tempfile::Builder::new().suffix(".ll").tempfile().unwrap();
    std::fs::write(&file, probe).unwrap();
    let mut clang = Command::new(tool("clang"));
    let folded = output_of(
        clang
            .args(["-w", "--target=aarch64", "-O1", "-S", "-emit-llvm", "-o", "-"])
            .arg(file.path()),
    );
    folded.split("ret i32 ").nth(1).unwrap().lines().next().unwrap().parse().unwrap()
}
