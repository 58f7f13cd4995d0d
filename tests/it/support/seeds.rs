//! The seeds of the differential tests: one in CI, and `KERNELSMITH_SEEDS` in a long run.

use std::ops::Range;
use std::thread;

use super::variable;

pub(crate) fn seeds() -> Range<u64> {
    0..variable("KERNELSMITH_SEEDS").map_or(1, |count| count.to_str().unwrap().parse().unwrap())
}

/// Runs `test` once for each seed, on all cores.
pub(crate) fn for_each_seed<T: Send>(test: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let cores = thread::available_parallelism().unwrap().get();
    let share = |core| seeds().skip(core).step_by(cores).map(&test).collect::<Vec<_>>();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}
