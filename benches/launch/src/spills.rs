//! Times two kernels that spill alike, one in its loop and one around it.

use std::time::Instant;

use cudarc::driver::{CudaContext, CudaSlice, LaunchConfig};

use crate::kernels::cuda::spill_pair::{INSIDE, Kernels, OUTSIDE};
use crate::kernels::launch::LaunchError;

const CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (1024, 1, 1), block_dim: (1024, 1, 1), shared_mem_bytes: 0 };
const VALUES_PER_THREAD: usize = 64;
const ITERATIONS: i32 = 2000;

pub fn row(context: &std::sync::Arc<CudaContext>) -> Result<(), LaunchError> {
    let stream = context.default_stream();
    let kernels = Kernels::load(context)?;
    let mut values = stream.alloc_zeros::<f32>(1024 * 1024 * VALUES_PER_THREAD)?;
    let mut milliseconds = |launch: &dyn Fn(&mut CudaSlice<f32>) -> Result<(), LaunchError>| {
        let started = Instant::now();
        launch(&mut values)?;
        stream.synchronize()?;
        Ok::<_, LaunchError>(started.elapsed().as_secs_f64() * 1e3)
    };
    let mut rounds = Vec::new();
    for _ in 0..9 {
        // SAFETY: each thread has its share of `values`.
        let inside =
            milliseconds(&|it| unsafe { kernels.inside(&stream, CONFIG, it, ITERATIONS) })?;
        // SAFETY: as above.
        let outside =
            milliseconds(&|it| unsafe { kernels.outside(&stream, CONFIG, it, ITERATIONS) })?;
        rounds.push((inside, outside));
    }
    rounds.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (inside, outside) = rounds[rounds.len() / 2];
    let [a, b] =
        [INSIDE, OUTSIDE].map(|it| it.on("sm_90").and_then(|it| it.spill_bytes).unwrap_or(0));
    let ratio = inside / outside;
    println!(
        "| {a} bytes spilled in a loop | {inside:.1} ms | {b} bytes outside it, {outside:.1} ms | {ratio:.1}× |"
    );
    Ok(())
}
