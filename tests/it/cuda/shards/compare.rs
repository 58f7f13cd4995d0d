//! Compares a build in shards with a whole one.

use std::collections::BTreeMap;
use std::fs;

use kernelsmith::report::Format;
use kernelsmith::{Backend, Build, Level, Options, Report, Rule};

use crate::cuda::sass;
use crate::support::Project;

/// How the PTX of a file that was sharded starts.
pub(super) const BANNER: &str = "// Merged from shards";

pub(super) fn build(project: &Project, in_shards: bool) -> Build {
    let mut build = project.build();
    build.options(Backend::Cuda, Options::new().incremental(in_shards));
    for rule in Rule::ALL {
        build.lint(*rule, Level::Warn);
    }
    // Merged PTX has fewer comments.
    build.lint(Rule::BinarySize, Level::Allow);
    build
}

/// Each kernel's instructions, without offsets into the banks of constants and addresses.
pub(super) fn code(project: &Project, report: &Report) -> BTreeMap<String, String> {
    let mut code = BTreeMap::new();
    for module in &report.modules {
        let listing = sass(&project.out_dir().join(&module.images[0].file));
        let functions = listing.split("Function : ").skip(1).filter_map(|it| it.split_once('\n'));
        for (symbol, text) in functions {
            code.insert(format!("{} {symbol}", module.name), without_offsets(text));
        }
    }
    code
}

fn without_offsets(listing: &str) -> String {
    let mut kept = Vec::<String>::new();
    for (instruction, _) in listing.lines().filter_map(|line| line.split_once(';')) {
        let bank = ["c[0x3][", "c[0x4]["].iter().find_map(|bank| instruction.find(bank));
        let Some((before, rest)) = bank.map(|at| instruction.split_at(at + "c[0x4][".len())) else {
            kept.push(instruction.to_owned());
            continue;
        };
        let (offset, after) = rest.split_once(']').unwrap();
        // The offset of a library function's address is moved into a register first.
        let moved = format!("MOV {offset}, 0x");
        if let Some(earlier) = kept.iter_mut().rfind(|it| it.contains(&format!(" {offset},")))
            && let Some(at) = earlier.find(&moved)
        {
            earlier.truncate(at + moved.len());
        }
        // `RZ` and `URZ` are how an offset of zero is spelt.
        let register =
            offset.split('+').next().filter(|it| it.contains('R') && !it.ends_with("RZ"));
        kept.push(format!("{before}{}]{after}", register.unwrap_or_default()));
    }
    kept.concat()
}

/// The kernels whose code differs. The first difference of each is printed.
pub(super) fn differing(
    ours: &BTreeMap<String, String>,
    theirs: &BTreeMap<String, String>,
) -> Vec<String> {
    assert!(ours.keys().eq(theirs.keys()));
    assert!(!ours.is_empty() && ours.values().all(|code| !code.is_empty()), "no SASS was read");
    let differences =
        ours.iter().filter(|(name, code)| **code != theirs[*name]).map(|(name, code)| {
            let mut pairs = code.split("/*").zip(theirs[name].split("/*"));
            println!("{name}: {:?}", pairs.find(|(ours, theirs)| ours != theirs));
            name.clone()
        });
    differences.collect()
}

/// Asserts that both have the same kernels, figures, lines and findings, warnings among them.
#[track_caller]
pub(super) fn assert_same(sharded: &Report, whole: &Report) {
    assert_eq!(sharded.kernels().count(), whole.kernels().count());
    for ((.., ours), (.., theirs)) in sharded.kernels().zip(whole.kernels()) {
        assert_eq!(ours, theirs);
    }
    assert_eq!(format!("{:#?}", sharded.findings), format!("{:#?}", whole.findings));
}

pub(super) struct Compared {
    /// How many modules were sharded, and how many kernels those have.
    pub(super) modules: usize,
    pub(super) kernels: usize,
    pub(super) differing: Vec<String>,
}

/// Builds in shards and whole, and prints how each module fared.
pub(super) fn both_ways(project: &Project) -> Compared {
    let sharded = build(project, true).try_run().unwrap();
    let (ours, merged) = (code(project, &sharded), merged_modules(project, &sharded));
    let whole = build(project, false).try_run().unwrap();
    assert_eq!(merged_modules(project, &whole), []);
    let differing = differing(&ours, &code(project, &whole));
    let kernels = merged.iter().map(|(_, kernels)| kernels).sum();
    let all = (whole.modules.len(), ours.len());
    println!("In shards: {merged:?}, of {all:?} modules and kernels. {} differ.", differing.len());
    if differing.is_empty() {
        assert_same(&sharded, &whole);
    }
    Compared { modules: merged.len(), kernels, differing }
}

/// The name and the number of kernels of each.
fn merged_modules(project: &Project, report: &Report) -> Vec<(String, usize)> {
    let merged = report.modules.iter().filter(|module| {
        let ptx = module.images.iter().find(|image| image.format == Format::Ptx).unwrap();
        fs::read(project.out_dir().join(&ptx.file)).unwrap().starts_with(BANNER.as_bytes())
    });
    merged.map(|module| (module.name.clone(), module.images[0].kernels.len())).collect()
}
