//! Build scripts with the default settings, against nvcc alone.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::arena::{self, Arena, CANDLE_KERNELS, OURS, edit};
use crate::table::{Comparison, in_rounds};

const TO_CUBIN: &[&str] = &["-cubin"];
const TO_OBJECT: &[&str] = &["-c", "-Xcompiler=-fPIC"];

/// Those of mistralrs-quant's build script that candle's lacks.
const MISTRALRS_FLAGS: &[&str] = &[
    "-U__CUDA_NO_HALF_OPERATORS__",
    "-U__CUDA_NO_HALF_CONVERSIONS__",
    "-U__CUDA_NO_HALF2_OPERATORS__",
    "-U__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "--expt-extended-lambda",
    "--use_fast_math",
];

/// The 11 modules that candle-kernels embeds.
pub fn embedded(arena: &Arena) -> Result {
    in_rounds(|| {
        let root = arena.candle("embedded")?;
        arena.clear_cache();
        let cold = arena.script(OURS, &root)?;
        let bare = arena.bare_nvcc(TO_CUBIN, &arena::sources(&root)?)?;
        let cached = arena.script(OURS, &arena.candle("elsewhere")?)?;

        let quantized = root.join("src/quantized.cu");
        edit_function(&quantized, "__global__ void quantize_q8_1(", "return")?;
        let edited = arena.script(OURS, &root)?;
        let bare_edited = arena.bare_nvcc(TO_CUBIN, &[quantized])?;
        Ok(vec![
            Comparison::new("candle's 11 modules, cold", &cold, "`nvcc -cubin`", &bare),
            Comparison::new("cached, in another checkout", &cached, "`nvcc -cubin`", &bare),
            Comparison::new("an edit to quantized.cu", &edited, "`nvcc -cubin`", &bare_edited),
        ])
    })
}

/// The 15 files that candle-kernels links.
pub fn linked(arena: &Arena) -> Result {
    let is_linked =
        |name: &str| name.starts_with("mm") || (name.starts_with("moe") && name != "moe_align");
    in_rounds(|| {
        let root = linked_candle(arena, is_linked)?;
        let cold = arena.script(OURS, &root)?;
        let bare = arena.bare_nvcc(TO_OBJECT, &arena::sources(&root)?)?;
        let cold = Comparison::new("candle's 15 linked files, cold", &cold, "`nvcc -c`", &bare);
        Ok(vec![cold, edit_to_mmvq(arena, &root)?])
    })
}

/// The edit of [`linked`] alone, for machines on which the other files would take minutes.
pub fn linked_edit(arena: &Arena) -> Result {
    let root = linked_candle(arena, |name| name == "mmvq_gguf")?;
    arena.script(OURS, &root)?;
    in_rounds(|| Ok(vec![edit_to_mmvq(arena, &root)?]))
}

/// All the files that mistralrs-quant links, from `sm_80` on.
pub fn mistralrs(arena: &Arena) -> Result {
    let root = arena.work.join("mistralrs");
    arena.copy("mistralrs-quant-0.8.1/kernels", "mistralrs/src")?;
    link_all(&root, MISTRALRS_FLAGS)?;
    for file in arena::sources(&root)? {
        if file.file_name().is_some_and(|name| name.to_string_lossy().contains("dummy")) {
            fs::remove_file(file)?;
        }
    }
    let flags = [TO_OBJECT, MISTRALRS_FLAGS].concat();
    in_rounds(|| {
        arena.clear_cache();
        let cold = arena.script(OURS, &root)?;
        let bare = arena.bare_nvcc(&flags, &arena::sources(&root)?)?;
        Ok(vec![Comparison::new("mistralrs-quant, cold", &cold, "`nvcc -c`", &bare)])
    })
}

/// A crate with the `wanted` files of candle-kernels, none of which is cached.
fn linked_candle(arena: &Arena, wanted: fn(&str) -> bool) -> Result<PathBuf> {
    let folders = ["", "moe", "mmq_gguf"].map(|name| format!("{CANDLE_KERNELS}/src/{name}"));
    let root = arena.flat("linked", &folders.each_ref().map(String::as_str), wanted)?;
    link_all(&root, &[])?;
    arena.clear_cache();
    Ok(root)
}

/// Some of the kernels spill, which is to be found and not to fail the build.
fn link_all(root: &Path, flags: &[&str]) -> Result {
    let policy = format!(
        "lints = {{ register-spill = 'warn' }}
         [[source]]\nfiles = 'src/**/*.cu'\nlink = true\nflags = {flags:?}"
    );
    Ok(fs::write(root.join("kernelsmith.toml"), policy)?)
}

fn edit_to_mmvq(arena: &Arena, root: &Path) -> Result<Comparison> {
    let mmvq = root.join("src/mmvq_gguf.cu");
    edit_function(&mmvq, "vec_dot_q4_K_q8_1(", "return 0")?;
    let edited = arena.script(OURS, root)?;
    let bare = arena.bare_nvcc(TO_OBJECT, &[mmvq])?;
    Ok(Comparison::new("an edit to mmvq_gguf.cu", &edited, "`nvcc -c`", &bare))
}

/// Gives the first function that has `name` in its head a new and rare way out, by `exit`.
fn edit_function(file: &Path, name: &str, exit: &str) -> Result {
    edit(file, |text| {
        let start = text.find(name)?;
        let (head, body) = text.split_at(start + text[start..].find('{')? + 1);
        Some(format!("{head}\n    if (blockIdx.z == {}) {exit};{body}", text.len() % 1000))
    })
}
