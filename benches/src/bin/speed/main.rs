//! Times kernelsmith against nvcc alone and against its peers, and prints the rows of
//! `docs/performance.md`. Usage: `speed CANDLE_KERNELS WORK_FOLDER [PART...]`.

mod archive;
mod arena;
mod candle;
mod settings;
mod table;
mod whole;

use std::error::Error;
use std::fs;
use std::path::Path;

use arena::{Arena, OURS};
use table::Comparison;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [candle, work, parts @ ..] = arguments.as_slice() else {
        return Err("too few arguments".into());
    };
    let arena = Arena::new(Path::new(candle), Path::new(work))?;
    println!("On {} cores:\n\n| case | time | against | ratio |\n|---|---|---|---|", arena.cores);
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    for (part, run) in [
        ("kernel", whole::one_kernel as fn(&Arena) -> Result),
        ("shader", whole::one_shader),
        ("whole", whole::candle),
        ("candle", candle::all_files),
        ("bindings", settings::bindings),
        ("check", settings::check),
        ("loops", settings::loops),
        ("threads", settings::threads),
        ("medium", candle::medium_files),
        ("scale", at_scale),
        ("tenfold", tenfold),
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

/// Ten copies of candle's modules under other names, against one.
fn tenfold(arena: &Arena) -> Result {
    let with_copies = |count: usize| -> Result<_> {
        let root = arena.candle(&format!("{count}-copies"))?;
        for file in arena::sources(&root)? {
            for copy in 0..count {
                fs::copy(&file, file.with_extension(format!("{copy}of{count}.cu")))?;
            }
            fs::remove_file(file)?;
        }
        Ok([arena.script(OURS, &root)?, arena.script(OURS, &root)?])
    };
    let ([cold, cached], [ten_cold, ten_cached]) = (with_copies(1)?, with_copies(10)?);
    Comparison::new("ten times candle-kernels, cold", &ten_cold, "once", &cold).print();
    Comparison::new("ten times candle-kernels, cached", &ten_cached, "once", &cached).print();
    Ok(())
}
