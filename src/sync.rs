//! Locking without poison, and a parallel map.

use std::num::NonZero;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

/// What our mutexes guard is whole between statements, so another thread's panic does not spoil it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `work` for each item, on all cores, in the items' order. For milliseconds of work, as it takes
/// no slot from Cargo's jobserver.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    map_in_shares(items, 1, work)
}

/// As [`map`], for items so quick that a thread pays only for `least` of them.
pub(crate) fn map_in_shares<T: Sync, R: Send>(
    items: &[T],
    least: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    if items.len() <= least {
        return items.iter().map(work).collect();
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(cores).max(least));
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>()))
            .collect();
        let results = threads.into_iter().map(thread::ScopedJoinHandle::join);
        results.flat_map(|it| it.unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}
