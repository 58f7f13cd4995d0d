//! Prints the table "Shaders" of `docs/performance.md`. Usage: `shader-bench WORK_FOLDER`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs, thread};

use vello_shaders::compile::ShaderInfo;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let work =
        PathBuf::from(env::args().nth(1).ok_or("no folder to work in")?).join("shader-arena");
    fs::remove_dir_all(&work).ok();
    let vello = ShaderInfo::from_default()?.into_iter().map(|(name, it)| (name, it.source));
    let quad = include_str!("../../../examples/wgpu/kernels/quad.wgsl");
    let cases = [
        ("vello's 23 shaders", vello.collect()),
        ("one small shader", vec![("quad".to_owned(), quad.to_owned())]),
    ];
    println!("| case | time | wgsl_to_wgpu | ratio |\n|---|---|---|---|");
    for (at, (case, shaders)) in cases.into_iter().enumerate() {
        let root = std::path::absolute(work.join(at.to_string()))?;
        fs::create_dir_all(root.join("src"))?;
        for (name, text) in shaders {
            fs::write(root.join(format!("src/{name}.wgsl")), text)?;
        }
        row(&format!("{case}, cold"), &root, 5, || drop(fs::remove_dir_all(root.join("cache"))))?;
        row(&format!("{case}, cached"), &root, 21, || ())?;
    }
    Ok(())
}

/// Times both sides in turn, and prints the round with the middle ratio and the range of all.
fn row(case: &str, root: &Path, count: usize, prepare: impl Fn()) -> Result {
    let round = |_| {
        prepare();
        let ours = time("with-kernelsmith", root)?;
        let theirs = time("with-wgsl-to-wgpu", root)?;
        Ok((ours / theirs, ours, theirs))
    };
    let mut rounds: Vec<_> = (0..count).map(round).collect::<Result<_>>()?;
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ((ratio, ours, theirs), best, worst) =
        (rounds[count / 2], rounds[0].0, rounds[count - 1].0);
    println!("| {case} | {ours:.1} ms | {theirs:.1} ms | {ratio:.2}× ({best:.2} to {worst:.2}) |");
    Ok(())
}

/// The milliseconds of a build script that is run as Cargo would, with an empty `OUT_DIR`.
fn time(program: &str, root: &Path) -> Result<f64> {
    let out_dir = root.join("out");
    fs::remove_dir_all(&out_dir).ok();
    fs::create_dir_all(&out_dir)?;
    let mut script = Command::new(env::current_exe()?.with_file_name(program));
    script.current_dir(root).env("CARGO_MANIFEST_DIR", root).env("OUT_DIR", out_dir);
    script.env("NUM_JOBS", thread::available_parallelism()?.to_string());
    script.env("KERNELSMITH_CACHE_DIR", root.join("cache"));
    let started = Instant::now();
    let output = script.output()?;
    let elapsed = started.elapsed();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    if !output.status.success() || printed.contains("cargo::error") {
        return Err(format!("{program} failed: {printed}").into());
    }
    Ok(elapsed.as_secs_f64() * 1000.0)
}
