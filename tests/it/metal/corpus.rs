//! Other people's Metal sources, and libraries that Apple's compiler made.

use std::process::Command;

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
fn the_functions_of_real_libraries_are_listed() {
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
    }
}
