//! Prints the rows of `docs/performance.md` that need a GPU.

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

mod spills;

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaContext, CudaStream, LaunchConfig, PushKernelArg};
use kernels::cuda::tiny;
use kernels::launch::LaunchError;

const CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
/// Few enough for the driver's queue, which would otherwise make the host wait for the GPU.
const LAUNCHES: u32 = 200;
const ROUNDS: usize = 1001;

fn main() -> Result<(), LaunchError> {
    let context = CudaContext::new(0)?;
    println!("On {}:\n\n| case | time | against | ratio |\n|---|---|---|---|", context.name()?);
    row("a launch, on one stream", &context.default_stream(), None)?;
    row("a launch that is chosen at run time", &context.default_stream(), Some("sub"))?;
    // Once there is a second stream, cudarc waits for and records an event per buffer.
    row("a launch, with several streams", &context.new_stream()?, None)?;
    spills::row(&context)
}

/// Times both sides in turn, and prints the round with the middle ratio.
fn row(case: &str, stream: &Arc<CudaStream>, operation: Option<&str>) -> Result<(), LaunchError> {
    let kernels = tiny::Kernels::load(stream.context())?;
    let function = tiny::TINY.get(&tiny::load(stream.context())?)?;
    let [x, y, mut z] =
        [stream.alloc_zeros::<f32>(1)?, stream.alloc_zeros(1)?, stream.alloc_zeros(1)?];
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        // SAFETY: the arguments are those of `tiny`, which touches no memory when `n` is 0.
        let typed = microseconds(stream, || unsafe {
            match std::hint::black_box(operation) {
                Some(op) => kernels.try_any(stream, CONFIG, op, 0, &x, &y, &mut z, 1.0_f32, 2.0),
                None => kernels.tiny(stream, CONFIG, 0, &x, &y, &mut z, 1.0, 2.0),
            }
        })?;
        let built = microseconds(stream, || {
            let mut builder = stream.launch_builder(&function);
            builder.arg(&0_usize).arg(&x).arg(&y).arg(&mut z).arg(&1.0_f32).arg(&2.0_f32);
            // SAFETY: as above.
            Ok(unsafe { builder.launch(CONFIG) }.map(drop)?)
        })?;
        rounds.push((typed, built));
    }
    rounds.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (typed, built) = rounds[ROUNDS / 2];
    println!(
        "| {case} | {typed:.2} µs | cudarc's builder, {built:.2} µs | {:.2}× |",
        typed / built
    );
    Ok(())
}

/// The host's time for one call of `launch`.
fn microseconds(
    stream: &CudaStream,
    mut launch: impl FnMut() -> Result<(), LaunchError>,
) -> Result<f64, LaunchError> {
    stream.synchronize()?;
    let started = Instant::now();
    (0..LAUNCHES).try_for_each(|_| launch())?;
    Ok(started.elapsed().as_secs_f64() * 1e6 / f64::from(LAUNCHES))
}
