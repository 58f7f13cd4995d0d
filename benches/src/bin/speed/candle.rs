//! Builds of candle-kernels with the default settings, against nvcc alone and against the peers.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::arena::{self, Arena, OURS};
use crate::table::{Comparison, in_rounds};

const NVCC: &str = "`nvcc -cubin`";

pub fn all_files(arena: &Arena) -> Result {
    in_rounds(|| {
        let (first, second) = (arena.candle("first")?, arena.candle("second")?);
        arena.clear_cache();
        let cudaforge = arena.script("with-cudaforge", &first)?;
        let bindgen_cuda = arena.script("with-bindgen-cuda", &first)?;
        let cold = arena.script(OURS, &first)?;
        let bare = arena.bare_nvcc(&arena::sources(&first)?)?;
        let cached = arena.script(OURS, &first)?;
        let elsewhere = arena.script(OURS, &second)?;

        let quantized = first.join("src/quantized.cu");
        edit_kernel(&quantized, "quantize_q8_1")?;
        let edited = arena.script(OURS, &first)?;
        let bare_edited = arena.bare_nvcc(&[quantized])?;

        add_comment(&second.join("src/compatibility.cuh"))?;
        let in_header = arena.script(OURS, &second)?;
        arena::sources(&second)?.iter().try_for_each(|file| add_comment(file))?;
        let in_all = arena.script(OURS, &second)?;

        let peer = "the faster peer";
        let faster =
            std::cmp::min_by(&cudaforge, &bindgen_cuda, |a, b| a.seconds.total_cmp(&b.seconds));
        Ok(vec![
            Comparison::new("cold", &cold, NVCC, &bare),
            Comparison::new("cold", &cold, peer, faster),
            Comparison::new("cold", &cold, "cudaforge", &cudaforge),
            Comparison::new("cold", &cold, "bindgen_cuda", &bindgen_cuda),
            Comparison::new(
                "one kernel edited",
                &edited,
                "`nvcc -cubin` on its file",
                &bare_edited,
            ),
            Comparison::new("after `cargo clean`, or in another profile", &cached, peer, faster),
            Comparison::new("in another checkout", &elsewhere, peer, faster),
            Comparison::new("a comment in the common header", &in_header, "the cold build", &cold),
            Comparison::new("a comment atop every file", &in_all, "the cold build", &cold),
        ])
    })
}

/// Beside the largest file, the fixed cost of each of these would not show.
pub fn medium_files(arena: &Arena) -> Result {
    let root = arena.candle("medium")?;
    for file in arena::sources(&root)? {
        if !["unary.cu", "conv.cu", "indexing.cu", "reduce.cu"].iter().any(|it| file.ends_with(it))
        {
            fs::remove_file(file)?;
        }
    }
    in_rounds(|| {
        arena.clear_cache();
        let cold = arena.script(OURS, &root)?;
        let bare = arena.bare_nvcc(&arena::sources(&root)?)?;
        Ok(vec![Comparison::new("four medium files, cold", &cold, NVCC, &bare)])
    })
}

fn edit_kernel(file: &Path, name: &str) -> Result {
    let text = fs::read_to_string(file)?;
    let kernel = text.find(&format!("__global__ void {name}(")).ok_or("no such kernel")?;
    let (head, body) = text.split_at(kernel + text[kernel..].find('{').ok_or("no body")? + 1);
    Ok(fs::write(file, format!("{head}\n    if (blockIdx.z == 77) return;{body}"))?)
}

fn add_comment(file: &Path) -> Result {
    Ok(fs::write(file, format!("// A comment.\n{}", fs::read_to_string(file)?))?)
}
