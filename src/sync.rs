//! Locking without poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What our mutexes guard is whole between statements, so another thread's panic does not spoil it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
