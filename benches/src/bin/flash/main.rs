//! Times the port of candle-flash-attn, and prints the rows of `docs/performance.md`. Usage:
//! `flash KERNELS WORK_FOLDER flash [SOURCE...]` or `flash KERNELS WORK_FOLDER memory`.

mod arena;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use arena::{Arena, Measured, SETTINGS, keep_timings, measure, report, script, side_by_side};
use kernelsmith::report::Format;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The host code, and the two kernel files that compile soonest.
const SOURCES: [&str; 3] =
    ["flash_api", "flash_fwd_hdim512_fp16_causal_sm80", "flash_fwd_hdim512_bf16_causal_sm80"];

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kernels, work, part, sources @ ..] = arguments.as_slice() else {
        return Err("too few arguments".into());
    };
    let work = std::path::absolute(work)?.join("flash-arena");
    fs::remove_dir_all(&work).ok();
    let arena = Arena { kernels: kernels.into(), work };
    println!("| case | time | against | ratio |\n|---|---|---|---|");
    match part.as_str() {
        "memory" => short_of_memory(&arena),
        _ if sources.is_empty() => whole_files(&arena, &SOURCES.map(String::from)),
        _ => whole_files(&arena, sources),
    }
}

fn row(case: &str, ours: Measured, other: &str, theirs: Measured) {
    let ratio = match ours.seconds / theirs.seconds {
        ratio if ratio < 0.25 => format!("{:.1}× faster", ratio.recip()),
        ratio => format!("{ratio:.2}×"),
    };
    println!("| {case} | {:.2} s | {other}, {:.1} s | {ratio} |", ours.seconds, theirs.seconds);
}

fn gigabytes(bytes: u64) -> String {
    format!("{:.1} GB", bytes as f64 / 1e9)
}

/// Bare nvcc compiles all sources at once, which takes 5 GB for each.
fn whole_files(arena: &Arena, sources: &[String]) -> Result {
    let jobs = std::thread::available_parallelism()?.get();
    let [bare, ours, first, second, edited] =
        ["bare", "ours", "first", "second", "edited"].map(|name| arena.checkout(name, sources));
    let bare = bare?;
    let ours = ours?;
    let first = first?;
    let second = second?;
    let edited = edited?;
    let sccache = Sccache(arena.work.join("sccache"));

    let cold = measure(&mut script(&ours, jobs)?)?;
    let mut commands = Vec::new();
    for source in sources {
        commands.push(bare_nvcc(&bare, source)?);
    }
    let times = side_by_side(&mut commands)?;
    let slowest = times.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).ok_or("no source")?;
    let through_sccache = measure(&mut sccache.for_command(script(&first, jobs)?))?;
    let built = report(&ours)?;
    keep_timings(&ours)?;
    row(
        &format!("cold, with a peak of {}", gigabytes(cold.peak_bytes)),
        cold,
        "`nvcc -c`",
        *slowest,
    );
    row("cold, through sccache", through_sccache, "`nvcc -c`", *slowest);
    let mut instructions = 0;
    for module in &built.modules {
        let object =
            module.images.iter().find(|it| it.format == Format::Object).ok_or("no object")?;
        let own = sass(&ours.with_extension("out").join(&object.file))?;
        let is_same = own == sass(&bare.join(&module.name).with_extension("o"))?;
        is_same.then_some(()).ok_or_else(|| format!("the SASS of {} differs", module.name))?;
        instructions += own.len();
    }

    row("cached", measure(&mut script(&ours, jobs)?)?, "cold", cold);
    let warm = measure(&mut sccache.for_command(script(&second, jobs)?))?;
    row("another checkout with an empty cache, through a warm sccache", warm, "cold", cold);
    let shared = report(&second)?;
    let cached = report(&ours)?;
    let is_same =
        shared.modules == built.modules && shared.notices.is_empty() && cached.jobs.compiled == 0;
    is_same.then_some(()).ok_or_else(|| format!("the builds differ: {:?}", shared.notices))?;
    let check = measure(script(&edited, jobs)?.env("KERNELSMITH_EDITOR", "1"))?;
    row("an editor's first check, cold", check, "cold", cold);
    fs::write(edited.join("kernelsmith.toml"), format!("bindings = true\n{SETTINGS}"))?;
    let parse = measure(script(&edited, jobs)?.env("KERNELSMITH_EDITOR", "1"))?;
    row("the same with `bindings`, which parses every file's host code", parse, "cold", cold);
    let is_outlined = report(&edited)?.modules.iter().all(|it| it.stub && it.interface.is_some());
    is_outlined.then_some(()).ok_or("the check made no outlines")?;

    let spills = built.kernels().filter_map(|(.., kernel)| kernel.spill_bytes.filter(|it| *it > 0));
    let kernels = built.kernels().count();
    let spills = spills.collect::<Vec<_>>();
    let most = spills.iter().max().unwrap_or(&0);
    println!(
        "\n{instructions} lines of SASS equal nvcc's. {} of {kernels} kernels spill, up to {most} bytes.",
        spills.len()
    );
    Ok(())
}

fn bare_nvcc(root: &Path, source: &str) -> Result<Command> {
    let flags = SETTINGS.split('"').filter(|word| word.starts_with('-'));
    #[expect(clippy::disallowed_methods, reason = "no build script is running")]
    let cutlass = PathBuf::from(std::env::var("KERNELSMITH_DEP_CUTLASS")?);
    let mut nvcc = Command::new("nvcc");
    nvcc.current_dir(root).args(["-c", "-arch=sm_80", "-Xcompiler=-fPIC"]).args(flags);
    nvcc.arg("-I").arg(cutlass.join("include")).arg(format!("kernels/{source}.cu"));
    nvcc.stderr(fs::File::create(root.join(source).with_extension("log"))?);
    Ok(nvcc)
}

/// The lines of an object's disassembly that have an encoding.
fn sass(object: &Path) -> Result<Vec<String>> {
    let listing =
        String::from_utf8(Command::new("cuobjdump").arg("-sass").arg(object).output()?.stdout)?;
    Ok(listing.lines().filter(|line| line.contains("/* 0x")).map(str::to_owned).collect())
}

/// A server of our own, with its storage and its socket in this folder.
struct Sccache(PathBuf);

impl Sccache {
    fn for_command(&self, mut command: Command) -> Command {
        command.env("KERNELSMITH_LAUNCHER", "sccache").env("SCCACHE_DIR", &self.0);
        command.env("SCCACHE_CONF", self.0.with_extension("toml"));
        command.env("SCCACHE_SERVER_UDS", self.0.with_extension("socket"));
        command
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        self.for_command(Command::new("sccache"))
            .arg("--stop-server")
            .stdout(Stdio::null())
            .status()
            .ok();
    }
}

/// Sixteen files of one flash-attention kernel each, with room for three and a half compilers.
fn short_of_memory(arena: &Arena) -> Result {
    let with_files = |name: &str, count: usize, edition: usize| -> Result<_> {
        let root = arena.checkout(name, &[])?;
        fs::write(root.join("kernelsmith.toml"), SETTINGS.replace("link = true", "link = false"))?;
        for number in 0..count {
            let source = format!(
                "#include \"flash_fwd_launch_template.h\"\n\
                 using Traits = Flash_fwd_kernel_traits<256, 64, 64, 4, false, false, cutlass::half_t>;\n\
                 void* kernel_{number}_{edition}() {{ return (void*) &flash_fwd_kernel<Traits, false, true, false, false, false, true, false, false>; }}\n"
            );
            fs::write(root.join(format!("kernels/k{number}.cu")), source)?;
        }
        Ok(root)
    };
    let one = measure(&mut script(&with_files("one", 1, 0)?, 1)?)?;
    let room = one.peak_bytes * 7 / 2;
    let limited = |root: &Path| -> Result<_> {
        let mut script = script(root, 16)?;
        script.env("KERNELSMITH_MEMORY", room.to_string());
        Ok(script)
    };
    for (edition, case) in
        ["with an empty cache", "after an edit to every file"].into_iter().enumerate()
    {
        let ours = with_files("ours", 16, edition)?;
        let fixed = with_files("fixed", 16, edition)?;
        let times = side_by_side(&mut [limited(&ours)?, script(&fixed, 3)?])?;
        keep_timings(&ours)?;
        let compiled = [report(&ours)?, report(&fixed)?].map(|report| report.jobs.compiled);
        (compiled == [16, 16]).then_some(()).ok_or("some files were cached")?;
        let [own_peak, other_peak] = [0, 1].map(|at| gigabytes(times[at].peak_bytes));
        let case = format!("16 jobs in {}, {case}: a peak of {own_peak}", gigabytes(room));
        row(&case, times[0], &format!("3 jobs with a peak of {other_peak}"), times[1]);
    }
    println!("\nOne file takes {:.1} s and {}.", one.seconds, gigabytes(one.peak_bytes));
    Ok(())
}
