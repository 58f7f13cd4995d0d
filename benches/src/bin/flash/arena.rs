//! Checkouts of the port of candle-flash-attn, and ways to time a build of them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::Result;

pub const SETTINGS: &str =
    include_str!("../../../../fixtures/flash-attention-port/kernelsmith.toml");

pub struct Arena {
    /// The `kernels` folder of candle-flash-attn.
    pub kernels: PathBuf,
    pub work: PathBuf,
}

/// The wall time of a command, and the most memory that its processes held together.
#[derive(Clone, Copy)]
pub struct Measured {
    pub seconds: f64,
    pub peak_bytes: u64,
}

impl Arena {
    /// A crate with all the headers, and these of the sources.
    pub fn checkout(&self, name: &str, sources: &[String]) -> Result<PathBuf> {
        let root = self.work.join(name);
        fs::create_dir_all(root.join("kernels"))?;
        fs::write(root.join("kernelsmith.toml"), SETTINGS)?;
        for file in fs::read_dir(&self.kernels)? {
            let name = file?.file_name().to_string_lossy().into_owned();
            if name.strip_suffix(".cu").is_none_or(|stem| sources.iter().any(|it| it == stem)) {
                fs::copy(self.kernels.join(&name), root.join("kernels").join(&name))?;
            }
        }
        Ok(root)
    }
}

/// The build script for `sm_80`, as Cargo would run it, with an empty `OUT_DIR`. Each checkout has a
/// cache of its own.
pub fn script(root: &Path, jobs: usize) -> Result<Command> {
    fs::remove_dir_all(root.with_extension("out")).ok();
    fs::create_dir_all(root.with_extension("out"))?;
    let mut script = Command::new(std::env::current_exe()?.with_file_name("with-flash-port"));
    script
        .current_dir(root)
        .env("CARGO_MANIFEST_DIR", root)
        .env("OUT_DIR", root.with_extension("out"));
    script.env("NUM_JOBS", jobs.to_string()).env("CUDA_COMPUTE_CAP", "80");
    script.env("KERNELSMITH_CACHE_DIR", root.with_extension("cache"));
    script.stdout(fs::File::create(root.with_extension("log"))?);
    Ok(script)
}

/// The report of the last build of `root`, which must have succeeded.
pub fn report(root: &Path) -> Result<kernelsmith::Report> {
    let file = root.with_extension("out").join("kernelsmith-report.json");
    let report = kernelsmith::tool::read_report(file)?;
    report.errors.first().map_or(Ok(()), |error| Err(error.rendered.clone()))?;
    Ok(report)
}

/// Saves the timings beside `root`, for `cargo kernelsmith timings FILE`.
pub fn keep_timings(root: &Path) -> Result {
    let file = root.with_extension("out").join("kernelsmith/kernels/timings.json");
    Ok(fs::rename(file, root.with_extension("timings.json"))?)
}

pub fn measure(command: &mut Command) -> Result<Measured> {
    let started = Instant::now();
    let mut child = command.stdin(Stdio::null()).spawn()?;
    let mut peak_bytes = 0;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        peak_bytes = peak_bytes.max(held_below(&child.id().to_string()));
        thread::sleep((started.elapsed() / 100).min(Duration::from_millis(100)));
    };
    status.success().then_some(()).ok_or_else(|| format!("{command:?} failed"))?;
    Ok(Measured { seconds: started.elapsed().as_secs_f64(), peak_bytes })
}

/// The anonymous memory of the descendants of `process`.
fn held_below(process: &str) -> u64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|it| fs::read_to_string(it.path().join("children"))).collect();
    let own = |child: &str| -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{child}/status")).ok()?;
        status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()
    };
    children
        .split_whitespace()
        .map(|child| (own(child).unwrap_or(0) << 10) + held_below(child))
        .sum()
}

/// Runs the commands at the same time.
pub fn side_by_side(commands: &mut [Command]) -> Result<Vec<Measured>> {
    thread::scope(|scope| {
        let threads: Vec<_> = commands.iter_mut().map(|it| scope.spawn(|| measure(it))).collect();
        threads.into_iter().map(|thread| thread.join().expect("it does not panic")).collect()
    })
}
