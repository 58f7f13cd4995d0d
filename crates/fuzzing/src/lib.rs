//! One fuzz entry point for each parser of input that we did not write. The property tests below
//! and the targets in `fuzz/` call them. None may panic, hang, or allocate by an unchecked length.

use kernelsmith_backend::c::{depfile, search_path};
use kernelsmith_backend::messages;
use kernelsmith_compile::export;
use kernelsmith_containers::Window;
use kernelsmith_containers::compression::Compressed;
use kernelsmith_declarations::llvm::{self, Side};
use kernelsmith_declarations::{cudafe, dwarf};
use kernelsmith_exec::Record;
use kernelsmith_inspect::{includes, line_table, lookups, occupancy, preprocessed};
use kernelsmith_khronos::vulkan::{self, entry_lines};
use kernelsmith_measure::zebin;
use kernelsmith_metal::metallib;
use kernelsmith_model::{Digest, Format, Kernel, Scrutiny, SortedSet, Target};
use kernelsmith_nvidia::{cubin, fatbin, imports, ptx, sass};

/// A reader, with the name that `scripts/fuzz` knows it by.
pub type Reader = (&'static str, fn(&[u8]));

/// Every reader.
pub const READERS: &[Reader] = &[
    ("ptx", ptx),
    ("cubin", cubin),
    ("fatbin", fatbin),
    ("host_binary", host_binary),
    ("line_table", line_table),
    ("bundle", bundle),
    ("amd_notes", amd_notes),
    ("amd_assembly", amd_assembly),
    ("amd_ir", amd_ir),
    ("sass", sass),
    ("zebin", |bytes| drop(zebin::read(bytes, &text(bytes), 32))),
    ("spirv", spirv),
    ("metallib", |bytes| drop((metallib::read(bytes, Target::Source), metallib::platform(bytes)))),
    ("log", log),
    ("depfile", depfile),
    ("source", source),
    ("declarations", declarations),
    ("header", header),
    ("search_path", search_path),
    ("shards", |bytes| kernelsmith_cuda::shards::fuzz::split(&text(bytes))),
    ("shard_ptx", |bytes| kernelsmith_cuda::shards::fuzz::merge(&text(bytes))),
    ("lowered", |bytes| kernelsmith_cuda::shards::fuzz::lowered(&text(bytes))),
    ("host_object", kernelsmith_emit::archive::fuzz),
    ("policy", policy),
    ("baseline", baseline),
    ("manifest", |bytes| drop(export::Manifest::parse(&text(bytes)))),
    ("cache_entry", cache_entry),
];

/// Gives `bytes` to the reader called `name`.
///
/// # Panics
///
/// If no reader has that name, or if the reader has a bug.
pub fn read(name: &str, bytes: &[u8]) {
    READERS.iter().find(|(other, _)| *other == name).expect("a reader of that name").1(bytes);
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn ptx(bytes: &[u8]) {
    let text = text(bytes);
    drop((
        ptx::read(&text, &|file| file.contains("include")),
        ptx::read_accesses(&text, &|_| false, &Scrutiny::ALL.accesses),
        ptx::without_lines(&text),
        ptx::functions(&text),
    ));
}

fn cubin(bytes: &[u8]) {
    drop(cubin::code_sections(bytes));
    drop(imports::of_cubin(bytes));
    assert!(cubin::tool_note(bytes).is_none_or(|note| note.end <= bytes.len()));
    if let Ok(cubin) = cubin::read(bytes) {
        estimate(&cubin.kernels, &Target::Cuda(cubin.target));
    }
}

fn bundle(bytes: &[u8]) {
    drop((kernelsmith_amd::bundle::read(bytes), kernelsmith_amd::host::unlinked_targets(bytes)));
    if let Ok(compressed) = Compressed::of_bundle(bytes) {
        expand(compressed);
    }
}

fn fatbin(bytes: &[u8]) {
    for entry in fatbin::read(bytes).unwrap_or_default() {
        assert_eq!(fatbin::read(&entry.alone()), Ok(vec![entry]));
        if let fatbin::Payload::Compressed(compressed) = entry.payload {
            expand(compressed);
        }
    }
}

/// A few bytes may rightly expand to more than the fuzzer lets us allocate.
fn expand(compressed: Compressed<'_>) {
    let mut buffer = Vec::new();
    if compressed.size < 64 << 20 && compressed.expand_into(&mut buffer).unwrap_or(false) {
        assert_eq!(buffer.len() as u64, compressed.size);
    }
}

fn host_binary(bytes: &[u8]) {
    let size = bytes.len() as u64;
    let contents = kernelsmith_containers::list(Window::new(&bytes, size)).unwrap_or_default();
    assert!(
        contents
            .code
            .iter()
            .all(|code| code.range.start < code.range.end && code.range.end <= size)
    );
    kernelsmith_amd::host::members(bytes)
        .into_iter()
        .filter_map(kernelsmith_amd::host::bundle)
        .for_each(drop);
}

fn line_table(bytes: &[u8]) {
    let sections =
        line_table::Sections { debug_line: bytes, debug_line_str: bytes, debug_str: bytes };
    assert!(line_table::lines(sections, &|_| true).iter().all(|(_, location)| location.line > 0));
}

fn amd_notes(bytes: &[u8]) {
    if let Ok(mut image) = kernelsmith_amd::read(bytes) {
        kernelsmith_amd::mark_unknown_spills(&mut image, bytes);
        kernelsmith_amd::add_lines(&mut image, bytes);
        estimate(&image.kernels, &image.target);
    }
}

fn amd_assembly(bytes: &[u8]) {
    let text = text(bytes);
    let target = "gfx90a".parse().expect("a target");
    let kernels = text.lines().filter_map(|line| line.trim().strip_prefix(".amdhsa_kernel "));
    let kernels = kernels.take(16).map(|symbol| Kernel::named(symbol, symbol)).collect();
    let mut image = kernelsmith_model::Image::new(target, Format::Hsaco, kernels);
    kernelsmith_amd::explain_if_plain(&mut image.clone(), &text);
    drop(kernelsmith_amd::explain(
        &mut image,
        &text,
        kernelsmith_amd::Language::Hip,
        &Scrutiny::ALL,
        &|_| false,
    ));
}

fn amd_ir(bytes: &[u8]) {
    let text = text(bytes);
    let definitions = text.lines().filter(|line| line.starts_with("define"));
    let symbols = definitions.filter_map(|line| line.split(['@', '(']).nth(1));
    let mut kernels: Vec<_> =
        symbols.take(16).map(|symbol| Kernel::named(symbol, symbol)).collect();
    let language = kernelsmith_amd::Language::Hip;
    kernelsmith_amd::llvm::read(&mut kernels, &text, language, &Scrutiny::ALL.accesses, &|_| false);
}

fn sass(bytes: &[u8]) {
    let text = text(bytes);
    let program = sass::read(&text, &sass::Spills::new(), &|file| file.contains("include"));
    for symbol in text.lines().filter_map(|line| line.strip_suffix(':')).take(64) {
        drop((
            program.loop_accesses(symbol),
            program.early_accesses(symbol),
            program.opcodes(symbol),
        ));
    }
}

fn spirv(bytes: &[u8]) {
    drop(kernelsmith_spirv::read(bytes, Target::Spirv64));
    drop((kernelsmith_spirv::interface(bytes), kernelsmith_spirv::with_workgroup_defaults(bytes)));
    drop(kernelsmith_spirv::with_whole_builtins(bytes));
    drop(kernelsmith_spirv::naga_obstacle(bytes));
    drop(kernelsmith_spirv::specialized(bytes, &[("0".to_owned(), "64".to_owned())].into()));
    drop(kernelsmith_spirv::with_constants_listed(bytes));
}

/// Figures from a corrupt file also reach the occupancy arithmetic, so fuzz that too.
fn estimate(kernels: &[Kernel], target: &Target) {
    for kernel in kernels {
        for threads in [None, Some(1), Some(u32::MAX)] {
            assert!(occupancy::of(kernel, target, threads).is_none_or(|it| it.percent <= 100));
        }
    }
}

fn log(bytes: &[u8]) {
    let text = text(bytes);
    drop((messages::warnings(&text), messages::version(&text), messages::remarks(&text).count()));
    drop(messages::renumbered(&text, |_, line| line / 2));
    drop((
        kernelsmith_cuda::ptxas_log::PtxasLog::read(&text),
        kernelsmith_cuda::dry_run::DryRun::read(&text, text.len().is_multiple_of(2)),
    ));
}

fn depfile(bytes: &[u8]) {
    drop(depfile::prerequisites(&text(bytes)));
    drop(vulkan::spaced_depfile::prerequisites(&text(bytes), |file| file.len().is_multiple_of(3)));
}

fn source(bytes: &[u8]) {
    let text = text(bytes);
    let lines = preprocessed::read(&text, |file| (file.to_owned(), true)).lines;
    assert_eq!(lines.carry(&lines, "k.cu", 3), 3);
    entry_lines::definitions(&text);
}

/// Each reader of declarations, and the types that are made of what it finds.
fn declarations(bytes: &[u8]) {
    let text = text(bytes);
    let code = cudafe::read(&text, &|_| false);
    let of_nvcc = code.typed(&code, &text);
    let of_clang = [Side::Device, Side::Host].map(|side| llvm::read(&text, side, &|_| false));
    let of_gcc = dwarf::read(bytes, &SortedSet::new());
    for declared in of_clang.into_iter().chain(of_nvcc).chain(of_gcc) {
        let interface = declared.host_interface();
        assert_eq!(interface.inside_out().len(), interface.types.len());
    }
}

fn header(bytes: &[u8]) {
    let text = text(bytes);
    let probes = lookups::Probes::of([&*text], &lookups::Probes::default());
    drop((lookups::Probes::of([&*text], &probes), includes::extract(&text)));
    lookups::assembler_files(&text).for_each(drop);
    lookups::reads_clock(&text);
}

fn search_path(bytes: &[u8]) {
    let text = text(bytes);
    drop(search_path::SearchPath::read(&text));
    assert!(search_path::without_listing(&text).len() <= text.len());
}

fn policy(bytes: &[u8]) {
    for mistake in kernelsmith_config::file::parse("kernelsmith.toml", &text(bytes)).1 {
        assert!(mistake.to_string().starts_with("error[invalid-config]"));
    }
}

fn baseline(bytes: &[u8]) {
    match kernelsmith_lint::Baseline::parse("baseline.toml", &text(bytes)) {
        Ok(read) => {
            assert_eq!(
                kernelsmith_lint::Baseline::parse("again.toml", &read.to_string()).ok(),
                Some(read)
            );
        }
        Err(error) => assert!(error.to_string().starts_with("error[bad-baseline]")),
    }
}

fn cache_entry(bytes: &[u8]) {
    type Entry = (kernelsmith_backend::Compiled, Record);
    assert!(
        kernelsmith_exec::cache::decode::<Entry>(Digest::default(), &bytes.to_vec().into())
            .is_none()
    );
    // A bug in another release could leave corrupt bytes behind a valid checksum.
    drop(kernelsmith_model::binary::decode::<Entry>(bytes.to_vec().into()));
}

#[cfg(test)]
mod tests;
