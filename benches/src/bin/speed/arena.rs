//! Copies of the kernels, and ways to time a build of them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;
use std::{fmt, fs, thread};

use crate::Result;

pub const OURS: &str = "with-kernelsmith";
pub const CANDLE_KERNELS: &str = "candle-kernels-0.11.1";

pub struct Arena {
    /// Holds other people's crates, as Cargo has unpacked them.
    crates: PathBuf,
    pub work: PathBuf,
    pub cores: usize,
}

impl Arena {
    /// Works in a new folder below `work`, so the cache starts empty.
    pub fn new(crates: &Path, work: &Path) -> Result<Self> {
        let work = std::path::absolute(work)?.join("speed-arena");
        fs::remove_dir_all(&work).ok();
        Ok(Self { crates: crates.to_owned(), work, cores: thread::available_parallelism()?.get() })
    }

    /// A fresh copy of `folder` of the crates, called `name`.
    pub fn copy(&self, folder: &str, name: &str) -> Result<PathBuf> {
        let copy = self.work.join(name);
        fs::remove_dir_all(&copy).ok();
        fs::create_dir_all(&copy)?;
        Timed::wall(Command::new("cp").arg("-RT").arg(self.crates.join(folder)).arg(&copy))?;
        Ok(copy)
    }

    /// A crate whose `src` has the files of these `folders` of the crates, without those sources that
    /// are not `wanted`.
    pub fn flat(&self, name: &str, folders: &[&str], wanted: fn(&str) -> bool) -> Result<PathBuf> {
        let root = self.work.join(name);
        fs::remove_dir_all(&root).ok();
        fs::create_dir_all(root.join("src"))?;
        for folder in folders {
            for entry in fs::read_dir(self.crates.join(folder))? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if entry.path().is_file() && name.strip_suffix(".cu").is_none_or(wanted) {
                    fs::copy(entry.path(), root.join("src").join(name))?;
                }
            }
        }
        Ok(root)
    }

    /// A crate with the 11 modules that candle-kernels builds to PTX, and their headers.
    pub fn candle(&self, name: &str) -> Result<PathBuf> {
        self.flat(name, &[&format!("{CANDLE_KERNELS}/src")], |name| name != "mmvq_gguf")
    }

    /// Runs a build script for `sm_90` as Cargo would, with an empty `OUT_DIR`.
    pub fn script(&self, program: &str, root: &Path) -> Result<Timed> {
        let out_dir = self.out_dir();
        fs::remove_dir_all(&out_dir).ok();
        fs::create_dir_all(&out_dir)?;
        let mut script = Command::new(std::env::current_exe()?.with_file_name(program));
        script.current_dir(root).env("CARGO_MANIFEST_DIR", root).env("OUT_DIR", out_dir);
        script.env("NUM_JOBS", self.cores.to_string()).env("CUDA_COMPUTE_CAP", "90");
        let mut timed = Timed::wall(script.env("KERNELSMITH_CACHE_DIR", self.work.join("cache")))?;
        if program != OURS {
            timed.remark = None;
        }
        Ok(timed)
    }

    /// Fetches the dependencies of the crate in `root`, and times its clean `cargo build` for `sm_90`.
    pub fn clean_build(&self, root: &Path) -> Result<WallAndCpu> {
        let cargo = |verb| {
            let mut cargo = Command::new("cargo");
            cargo.arg(verb).current_dir(root).env_remove("CARGO_TARGET_DIR");
            cargo.env("KERNELSMITH_CACHE_DIR", self.work.join("cache"));
            // A dependency from a registry is not built incrementally, and one by path would be.
            cargo.env("CARGO_INCREMENTAL", "0").env("CUDA_COMPUTE_CAP", "90");
            cargo
        };
        fs::remove_dir_all(root.join("target")).ok();
        Timed::wall(cargo("fetch").args(["--target", "host-tuple"]))?;
        Timed::wall_and_cpu(&mut cargo("build"))
    }

    pub fn out_dir(&self) -> PathBuf {
        self.work.join("out")
    }

    pub fn clear_cache(&self) {
        fs::remove_dir_all(self.work.join("cache")).ok();
    }

    /// nvcc with `flags` on each file in turn, on all cores.
    pub fn bare_nvcc(&self, flags: &[&str], files: &[PathBuf]) -> Result<Timed> {
        let queue = Mutex::new(files.iter());
        let started = Instant::now();
        let next = || queue.lock().ok()?.next();
        let work = || {
            std::iter::from_fn(next).try_for_each(|file| {
                let mut nvcc = Command::new("nvcc");
                nvcc.args(kernelsmith_benches::FLAGS).args(flags).arg("-arch=sm_90").arg(file);
                Timed::wall(nvcc.arg("-o").arg(file.with_extension("bare"))).map(drop)
            })
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.cores).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("it does not panic"))
        })?;
        Ok(Timed { seconds: started.elapsed().as_secs_f64(), remark: None })
    }
}

/// Rewrites `file`. `change` returns `None` if the text is not as it expects.
pub fn edit(file: &Path, change: impl Fn(&str) -> Option<String>) -> Result {
    let changed = change(&fs::read_to_string(file)?);
    Ok(fs::write(file, changed.ok_or_else(|| format!("cannot edit {}", file.display()))?)?)
}

/// The `.cu` files of a crate, largest first.
pub fn sources(root: &Path) -> Result<Vec<PathBuf>> {
    let pattern = format!("{}/src/**/*.cu", glob::Pattern::escape(&root.to_string_lossy()));
    let mut files: Vec<_> = glob::glob(&pattern)?.flatten().collect();
    files.sort_by_key(|file| Reverse(file.metadata().map_or(0, |metadata| metadata.len())));
    Ok(files)
}

#[derive(Clone)]
pub struct Timed {
    pub seconds: f64,
    /// The last line that the command printed.
    remark: Option<String>,
}

pub struct WallAndCpu {
    pub wall: Timed,
    pub cpu: Timed,
}

impl Timed {
    pub fn wall(command: &mut Command) -> Result<Self> {
        let started = Instant::now();
        let output = command.output()?;
        let seconds = started.elapsed().as_secs_f64();
        if !output.status.success() {
            return Err(
                format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into()
            );
        }
        Ok(Self {
            seconds,
            remark: String::from_utf8_lossy(&output.stdout).lines().last().map(str::to_owned),
        })
    }

    pub fn wall_and_cpu(command: &mut Command) -> Result<WallAndCpu> {
        // Fields 16 and 17 are the user and system time of all children, in hundredths of a second.
        let of_children = || -> Result<f64> {
            let stat = fs::read_to_string("/proc/self/stat")?;
            let ticks = stat.split(' ').skip(15).take(2).map(str::parse::<f64>);
            Ok(ticks.sum::<std::result::Result<f64, _>>()? / 100.0)
        };
        let before = of_children()?;
        let wall = Self::wall(command)?;
        Ok(WallAndCpu { wall, cpu: Self { seconds: of_children()? - before, remark: None } })
    }
}

impl fmt::Display for Timed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s", self.seconds)?;
        self.remark.iter().try_for_each(|remark| write!(f, " ({remark})"))
    }
}
