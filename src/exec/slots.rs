//! Job slots. Each lets one compiler run, and they are handed out by weight, within the limits of
//! Cargo's jobserver and of free memory.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use jobserver::{Acquired, Client, HelperThread};

use crate::sync::lock;

/// The memory that a newly started compiler is expected to grow to, and how soon.
const EXPECTED_BYTES: u64 = 512 << 20;
const GROWING_FOR: Duration = Duration::from_secs(10);
/// Nothing signals that another process has freed memory, so waiters poll this often.
const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Slots {
    shared: Arc<Shared>,
    /// The most slots in use at once.
    width: usize,
    jobserver: Option<(Client, HelperThread)>,
    free_memory: fn() -> Option<u64>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// When each slot in use was taken.
    in_use: Vec<Instant>,
    queue: BTreeSet<Ticket>,
    issued: u64,
    /// One jobserver token for each slot but the first, which Cargo gave the build script itself.
    tokens: Vec<Acquired>,
    awaiting_token: bool,
}

impl State {
    /// Gives back the tokens that nobody uses or waits for, so that Cargo can run something else.
    fn trim(&mut self) {
        self.tokens.truncate((self.in_use.len() + self.queue.len()).saturating_sub(1));
    }
}

/// A place in the queue: by turn, then heaviest first, then first come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(Turn, Reverse<u64>, u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    Usual,
    Last,
}

/// One slot, until it is dropped.
pub(crate) struct Slot {
    shared: Arc<Shared>,
    taken: Instant,
}

impl Slots {
    pub(super) fn new(width: usize) -> Self {
        Self::with(width, inherited_jobserver(), super::memory::available)
    }

    fn with(width: usize, client: Option<Client>, free_memory: fn() -> Option<u64>) -> Self {
        let shared = Arc::<Shared>::default();
        let receiver = Arc::clone(&shared);
        let jobserver = client.and_then(|client| {
            let helper = client.clone().into_helper_thread(move |token| {
                // A jobserver that fails is not asked again, and the work goes on with the tokens
                // that it gave.
                let Ok(token) = token else { return };
                let mut state = lock(&receiver.state);
                state.tokens.push(token);
                state.awaiting_token = false;
                state.trim();
                receiver.changed.notify_all();
            });
            Some((client, helper.ok()?))
        });
        Self { shared, width, jobserver, free_memory }
    }

    pub(super) fn enqueue(&self, turn: Turn, weight: u64) -> Ticket {
        let mut state = lock(&self.shared.state);
        state.issued += 1;
        let ticket = Ticket(turn, Reverse(weight), state.issued);
        state.queue.insert(ticket);
        ticket
    }

    pub(super) fn waiting(&self, turn: Turn) -> usize {
        lock(&self.shared.state).queue.iter().filter(|ticket| ticket.0 == turn).count()
    }

    /// Blocks until it is `ticket`'s turn and a slot is free.
    pub(super) fn wait(&self, ticket: Ticket) -> Slot {
        let mut state = lock(&self.shared.state);
        loop {
            if state.queue.first() == Some(&ticket) && self.has_room(&state) {
                match &self.jobserver {
                    Some((_, helper)) if state.in_use.len() > state.tokens.len() => {
                        if !std::mem::replace(&mut state.awaiting_token, true) {
                            helper.request_token();
                        }
                    }
                    _ => {
                        state.queue.remove(&ticket);
                        self.shared.changed.notify_all();
                        return self.take(&mut state);
                    }
                }
            }
            let woken = self.shared.changed.wait_timeout(state, MEMORY_POLL_INTERVAL);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// A slot that is free now, and that no job waits for.
    pub(super) fn spare(&self) -> Option<Slot> {
        let mut state = lock(&self.shared.state);
        if !state.queue.is_empty() || !self.has_room(&state) {
            return None;
        }
        if let Some((client, _)) = &self.jobserver
            && state.in_use.len() > state.tokens.len()
        {
            state.tokens.push(client.try_acquire().ok()??);
        }
        Some(self.take(&mut state))
    }

    /// One job always runs, however short memory is.
    fn has_room(&self, state: &State) -> bool {
        let has_memory = || {
            let growing = state.in_use.iter().filter(|taken| taken.elapsed() < GROWING_FOR).count();
            (self.free_memory)().is_none_or(|free| free / EXPECTED_BYTES > growing as u64)
        };
        state.in_use.is_empty() || state.in_use.len() < self.width && has_memory()
    }

    fn take(&self, state: &mut State) -> Slot {
        let taken = Instant::now();
        state.in_use.push(taken);
        Slot { shared: Arc::clone(&self.shared), taken }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        if let Some(at) = state.in_use.iter().position(|taken| *taken == self.taken) {
            state.in_use.swap_remove(at);
        }
        state.trim();
        self.shared.changed.notify_all();
    }
}

#[expect(unsafe_code, reason = "the jobserver is inherited as raw file descriptors")]
fn inherited_jobserver() -> Option<Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    // SAFETY: this runs once, and the descriptors are checked to be pipes and then duplicated.
    CLIENT.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok()).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_spare(slots: &Slots) -> Vec<Slot> {
        std::iter::from_fn(|| slots.spare()).collect()
    }

    #[test]
    fn the_jobserver_bounds_the_slots_and_gets_its_tokens_back() {
        let client = Client::new(2).unwrap();
        let slots = Slots::with(16, Some(client.clone()), || None);
        let held = [0, 0, 0].map(|weight| slots.wait(slots.enqueue(Turn::Usual, weight)));
        assert!(slots.spare().is_none());
        drop(held);
        assert_eq!(client.available().unwrap(), 2);
    }

    #[test]
    fn short_memory_holds_jobs_back_but_never_the_first() {
        assert_eq!(all_spare(&Slots::with(16, None, || Some(0))).len(), 1);
        assert_eq!(all_spare(&Slots::with(16, None, || Some(2 << 30))).len(), 4);
        assert_eq!(all_spare(&Slots::with(16, None, || Some(64 << 30))).len(), 16);
    }

    #[test]
    fn the_heaviest_waiter_of_a_turn_goes_first_and_nothing_is_lent_while_any_waits() {
        let slots = Slots::with(1, None, || None);
        let tickets = [(Turn::Last, 20), (Turn::Usual, 1), (Turn::Usual, 9), (Turn::Last, 30)]
            .map(|(turn, weight)| (weight, slots.enqueue(turn, weight)));
        assert!(slots.spare().is_none());
        let order = Mutex::new(Vec::new());
        std::thread::scope(|scope| {
            for (weight, ticket) in tickets {
                let (slots, order) = (&slots, &order);
                scope.spawn(move || {
                    let _slot = slots.wait(ticket);
                    lock(order).push(weight);
                });
            }
        });
        assert_eq!(*lock(&order), [9, 1, 30, 20]);
    }
}
