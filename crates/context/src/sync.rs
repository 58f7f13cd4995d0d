//! Locking without poison, values that threads compute once, and short work on several threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::{mem, panic};

/// What our mutexes guard is whole between statements, so another thread's panic does not spoil it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Values by key. One thread computes each, and the others that want it wait.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(lock(&self.0).entry(key).or_default());
        cell.get_or_init(compute).clone()
    }
}

/// A list that threads fill in any order.
pub struct Results<R>(Mutex<Vec<Option<R>>>);

impl<R> Results<R> {
    pub fn new(count: usize) -> Self {
        let mut results = Vec::with_capacity(count);
        for _ in 0..count {
            results.push(None);
        }
        Self(Mutex::new(results))
    }

    pub fn set(&self, at: usize, result: R) {
        lock(&self.0)[at] = Some(result);
    }

    pub fn into_vec(self) -> Vec<R> {
        let mut results = Vec::new();
        for result in &mut mem::take(&mut *lock(&self.0)) {
            results.push(result.take().expect("every result was set"));
        }
        results
    }
}

/// How many threads a piece of work may use, the caller's included. For milliseconds of work, as
/// it takes no token from Cargo's jobserver.
#[derive(Clone, Copy, Debug)]
pub struct Threads(pub usize);

impl Threads {
    /// `work` for each item, in the items' order.
    pub fn map<T: Sync, R: Send>(self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let results = Results::new(items.len());
        self.for_each(items.len(), &|at| results.set(at, work(&items[at])));
        results.into_vec()
    }

    /// Not generic, so that threads are compiled once and not for each caller.
    fn for_each(self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let next = AtomicUsize::new(0);
        let take_items = || {
            loop {
                let at = next.fetch_add(1, Ordering::Relaxed);
                if at >= count {
                    break;
                }
                work(at);
            }
        };
        thread::scope(|scope| {
            let mut others = Vec::new();
            for _ in 1..self.0.min(count) {
                others.push(spawn(scope, Box::new(take_items)));
            }
            take_items();
            for other in others {
                joined(other);
            }
        });
    }

    /// Does `aside` on another thread, if there may be one, while this thread does `work`.
    pub fn join<A: Send, R>(
        self,
        aside: impl FnOnce() -> A + Send,
        work: impl FnOnce() -> R,
    ) -> (A, R) {
        let mut of_aside = None;
        let mut of_work = None;
        self.do_both(Box::new(|| of_aside = Some(aside())), Box::new(|| of_work = Some(work())));
        (of_aside.expect("`aside` has run"), of_work.expect("`work` has run"))
    }

    fn do_both(self, aside: Box<dyn FnOnce() + Send + '_>, work: Box<dyn FnOnce() + '_>) {
        if self.0 <= 1 {
            aside();
            work();
            return;
        }
        thread::scope(|scope| {
            let aside = spawn(scope, aside);
            work();
            joined(aside);
        });
    }
}

/// As [`Scope::spawn`], which takes long to compile for each type of closure.
pub fn spawn<'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: Box<dyn FnOnce() + Send + 'scope>,
) -> ScopedJoinHandle<'scope, ()> {
    scope.spawn(work)
}

/// The result of `thread`, whose panic goes on in this one.
pub fn joined<R>(thread: ScopedJoinHandle<'_, R>) -> R {
    thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn results_keep_their_order_and_come_from_no_more_threads_than_allowed() {
        let items: Vec<_> = (0..999).collect();
        for most in 1..=3 {
            let (results, threads): (Vec<_>, HashSet<_>) =
                Threads(most).map(&items, |&it| (it, thread::current().id())).into_iter().unzip();
            assert_eq!(results, items);
            assert!(threads.len() <= most);
        }
        let (aside, own) = Threads(1).join(|| thread::current().id(), || thread::current().id());
        assert_eq!(aside, own);
    }
}
