//! Compares a build in shards with a whole one.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kernelsmith::report::Format;
use kernelsmith::{Backend, Build, Level, Options, Report, Rule};

use crate::cuda::sass;
use crate::support::{Project, output_of};

/// How the PTX of a file that was sharded starts.
pub(super) const BANNER: &str = "// Merged from shards";

/// Ends a policy under which every source is linked.
pub(super) const LINKED: &str = "\n[[source]]\nfiles = 'kernels/*.cu'\nlink = true\n";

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
    let mut code = BTreeMap::<_, String>::new();
    for module in &report.modules {
        let listing = sass(&project.out_dir().join(&module.images[0].file));
        let functions = listing.split("Function : ").skip(1).filter_map(|it| it.split_once('\n'));
        for (symbol, text) in functions {
            // An object has all its targets.
            *code.entry(format!("{} {symbol}", module.name)).or_default() += &without_offsets(text);
        }
    }
    code
}

/// Each object's symbols, relocations and sections, but for the device code.
fn host_code(project: &Project, report: &Report) -> Vec<String> {
    let images = report.modules.iter().map(|module| &module.images[0]);
    let objects = images.filter(|image| image.format == Format::Object).map(|image| {
        let file = project.out_dir().join(&image.file);
        let listing = output_of(Command::new("objdump").arg("-trs").arg(file));
        assert!(listing.contains("__cudaRegisterFunction"));
        let sections = listing.split("Contents of section ");
        let kept = sections.filter(|section| !section.starts_with(".nv_fatbin"));
        kept.flat_map(str::lines).filter(|line| !line.contains(".nv_fatbin")).collect()
    });
    objects.collect()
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
    let sharded = run(project, true);
    let ours = code(project, &sharded);
    let merged = merged_modules(project, &sharded);
    let our_host_code = host_code(project, &sharded);
    let whole = run(project, false);
    assert!(our_host_code == host_code(project, &whole), "the host code differs");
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

/// A build for [`merged_modules`] to read. An object's PTX has lost its comments, so that is dumped.
pub(super) fn run(project: &Project, in_shards: bool) -> Report {
    let mut build = build(project, in_shards);
    if project.read("kernelsmith.toml").contains(LINKED) {
        fs::remove_dir_all(project.home.join("dump")).ok();
        build.dump_dir(project.home.join("dump"));
    }
    build.try_run().unwrap()
}

/// The name and the number of kernels of each.
pub(super) fn merged_modules(project: &Project, report: &Report) -> Vec<(String, usize)> {
    let merged = report.modules.iter().filter(|module| {
        let files = match module.images.iter().find(|image| image.format == Format::Ptx) {
            Some(ptx) => vec![project.out_dir().join(&ptx.file)],
            None => dumped_ptx(project, &module.name),
        };
        assert!(!files.is_empty());
        files.iter().all(|file| fs::read(file).unwrap().starts_with(BANNER.as_bytes()))
    });
    merged.map(|module| (module.name.clone(), module.images[0].kernels.len())).collect()
}

fn dumped_ptx(project: &Project, module: &str) -> Vec<PathBuf> {
    let mut find = Command::new("find");
    find.arg(project.home.join("dump")).args(["-path", &format!("*/cuda/{module}/*.ptx")]);
    output_of(find.args(["-not", "-path", "*/functions/*"])).lines().map(PathBuf::from).collect()
}
