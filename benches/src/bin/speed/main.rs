//! Times kernelsmith against nvcc alone and against its peers, and prints the rows of
//! `docs/performance.md`. Usage: `speed CRATES WORK_FOLDER [PART...]`.

mod archive;
mod arena;
mod candle_core;
mod scripts;
mod settings;
mod table;
mod whole;

use std::error::Error;
use std::fs;
use std::path::Path;

use arena::{Arena, OURS};
use table::Comparison;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [crates, work, parts @ ..] = arguments.as_slice() else {
        return Err("too few arguments".into());
    };
    let arena = Arena::new(Path::new(crates), Path::new(work))?;
    println!("On {} cores:\n\n| case | time | against | ratio |\n|---|---|---|---|", arena.cores);
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    for (part, run) in [
        ("core", candle_core::clean_builds as fn(&Arena) -> Result),
        ("modules", whole::candle),
        ("kernel", whole::one_kernel),
        ("shader", whole::one_shader),
        ("linked", scripts::linked),
        ("edits", scripts::edits),
        ("mistralrs", scripts::mistralrs),
        ("bindings", settings::bindings),
        ("threads", settings::threads),
        ("scale", at_scale),
        ("archive", archive::unchanged),
    ] {
        if is_wanted(part) {
            run(&arena)?;
        }
    }
    Ok(())
}

fn at_scale(arena: &Arena) -> Result {
    let with_files = |count: usize| -> Result<_> {
        let root = arena.work.join(format!("{count}-files"));
        fs::create_dir_all(root.join("src"))?;
        for number in 0..count {
            let kernel =
                format!("extern \"C\" __global__ void k{number}(int* p) {{ *p = {number}; }}\n");
            fs::write(root.join(format!("src/k{number}.cu")), kernel)?;
        }
        arena.script(OURS, &root)?;
        arena.script(OURS, &root)
    };
    let few = with_files(200)?;
    let many = with_files(2000)?;
    Comparison::new("2,000 small files, all cached", &many, "200 of them", &few).print();
    Ok(())
}
