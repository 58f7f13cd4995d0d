//! Build scripts with the default settings, against nvcc alone.

use std::path::{Path, PathBuf};
use std::{fs, thread};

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

/// The 15 files that candle-kernels links.
pub fn linked(arena: &Arena) -> Result {
    let is_linked =
        |name: &str| name.starts_with("mm") || (name.starts_with("moe") && name != "moe_align");
    let root = linked_candle(arena, is_linked)?;
    cold(arena, "candle's 15 linked files, cold", &root, TO_OBJECT)
}

/// An edit to the largest of candle's embedded sources, and one to the largest linked one.
pub fn edits(arena: &Arena) -> Result {
    let embedded = arena.candle("embedded")?;
    let linked = linked_candle(arena, |name| name == "mmvq_gguf")?;
    let quantized = [embedded.join("src/quantized.cu")];
    let mmvq = [linked.join("src/mmvq_gguf.cu")];
    arena.script(OURS, &embedded)?;
    arena.script(OURS, &linked)?;
    in_rounds(|| {
        edit_function(&quantized[0], "__global__ void quantize_q8_1(", "return")?;
        edit_function(&mmvq[0], "vec_dot_q4_K_q8_1(", "return 0")?;
        let of_quantized = arena.script(OURS, &embedded)?;
        let of_mmvq = arena.script(OURS, &linked)?;
        let cached = arena.script(OURS, &embedded)?;
        // nvcc takes one core for each.
        let (to_cubin, to_object) = thread::scope(|scope| {
            let other = scope.spawn(|| arena.bare_nvcc(TO_CUBIN, &quantized));
            let to_object = arena.bare_nvcc(TO_OBJECT, &mmvq);
            (other.join().expect("it does not panic"), to_object)
        });
        let to_cubin = to_cubin?;
        Ok(vec![
            Comparison::new("an edit to quantized.cu", &of_quantized, "`nvcc -cubin`", &to_cubin),
            Comparison::new("an edit to mmvq_gguf.cu", &of_mmvq, "`nvcc -c`", &to_object?),
            Comparison::new("the 11 modules, cached", &cached, "quantized.cu alone", &to_cubin),
        ])
    })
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
    cold(arena, "mistralrs-quant, cold", &root, &[TO_OBJECT, MISTRALRS_FLAGS].concat())
}

fn cold(arena: &Arena, case: &'static str, root: &Path, flags: &[&str]) -> Result {
    in_rounds(|| {
        arena.clear_cache();
        let ours = arena.script(OURS, root)?;
        let bare = arena.bare_nvcc(flags, &arena::sources(root)?)?;
        Ok(vec![Comparison::new(case, &ours, "`nvcc -c`", &bare)])
    })
}

/// A crate with the `wanted` files of candle-kernels, as linked sources.
fn linked_candle(arena: &Arena, wanted: fn(&str) -> bool) -> Result<PathBuf> {
    let folders = ["", "moe", "mmq_gguf"].map(|name| format!("{CANDLE_KERNELS}/src/{name}"));
    let root = arena.flat("linked", &folders.each_ref().map(String::as_str), wanted)?;
    link_all(&root, &[])?;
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

/// Gives the first function that has `name` in its head a new and rare way out, by `exit`.
fn edit_function(file: &Path, name: &str, exit: &str) -> Result {
    edit(file, |text| {
        let start = text.find(name)?;
        let (head, body) = text.split_at(start + text[start..].find('{')? + 1);
        Some(format!("{head}\n    if (blockIdx.z == {}) {exit};{body}", text.len() % 1000))
    })
}
