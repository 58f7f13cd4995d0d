//! Job slots. Each lets one compiler run, and they are handed out by weight, within the limits of
//! Cargo's jobserver.

use std::cmp::Reverse;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use jobserver::{Acquired, Client, HelperThread};
use kernelsmith_context::sync::lock;
use kernelsmith_model::SortedSet;

pub(crate) struct Slots {
    shared: Arc<Shared>,
    /// The most slots in use at once.
    width: usize,
    jobserver: Option<Jobserver>,
}

struct Jobserver {
    client: Client,
    /// Waits for a token when it is asked to, and adds it to the [`State`].
    helper: HelperThread,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    in_use: usize,
    /// Slots that [are parked](Slots::park). They hold no token.
    parked: usize,
    /// Slots whose tool has a [share](Slots::share) of the machine.
    sharing: usize,
    queue: SortedSet<Ticket>,
    issued: u64,
    /// One jobserver token for each slot but the first, which Cargo gave the build script itself.
    tokens: Vec<Acquired>,
    awaiting_token: bool,
}

impl State {
    /// Whether one more slot would need one more token.
    fn lacks_token(&self) -> bool {
        self.in_use > self.tokens.len()
    }

    /// Gives back the tokens that nobody uses or waits for, so that Cargo can run something else.
    fn trim(&mut self) {
        self.tokens.truncate((self.in_use + self.queue.len()).saturating_sub(1));
    }
}

/// A place in the queue: by turn, then heaviest first, then first come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    turn: Turn,
    weight: Reverse<u64>,
    number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    /// Work that has begun, and has been without a slot for a while.
    Resumed,
    Usual,
    Last,
}

/// One slot, until it is dropped.
pub(crate) struct Slot {
    shared: Arc<Shared>,
}

/// The threads that a tool may use, until this is dropped.
pub struct ToolThreads {
    pub count: usize,
    /// There is room for more than the tool has asked for, and no other tool has threads.
    pub may_use_all_cores: bool,
    _claim: Claim,
}

#[expect(dead_code, reason = "a claim is held for what dropping it gives back")]
enum Claim {
    Lent(Vec<Slot>),
    Share(Share),
}

struct Share(Arc<Shared>);

impl Jobserver {
    fn start(client: Client, shared: Arc<Shared>) -> Option<Self> {
        let helper = client.clone().into_helper_thread(move |token| {
            // A jobserver that fails is not asked again, and the work goes on with the tokens that
            // it gave.
            let Ok(token) = token else { return };
            let mut state = lock(&shared.state);
            state.tokens.push(token);
            state.awaiting_token = false;
            state.trim();
            shared.changed.notify_all();
        });
        Some(Self { client, helper: helper.ok()? })
    }
}

impl Slots {
    pub(crate) fn new(width: usize) -> Self {
        Self::with(width, inherited_jobserver())
    }

    fn with(width: usize, client: Option<Client>) -> Self {
        let shared = Arc::<Shared>::default();
        let jobserver = client.and_then(|client| Jobserver::start(client, Arc::clone(&shared)));
        Self { shared, width, jobserver }
    }

    pub(crate) fn enqueue(&self, turn: Turn, weight: u64) -> Ticket {
        let mut state = lock(&self.shared.state);
        state.issued += 1;
        let ticket = Ticket { turn, weight: Reverse(weight), number: state.issued };
        state.queue.insert(ticket);
        ticket
    }

    /// How many tickets of this `turn` are in the queue.
    pub(crate) fn waiting(&self, turn: Turn) -> usize {
        let mut count = 0;
        for ticket in &lock(&self.shared.state).queue {
            if ticket.turn == turn {
                count += 1;
            }
        }
        count
    }

    /// Blocks until it is `ticket`'s turn and a slot is free.
    pub(crate) fn wait(&self, ticket: Ticket) -> Slot {
        let mut state = lock(&self.shared.state);
        loop {
            if state.queue.first() == Some(&ticket) && self.has_room(&state, ticket.turn) {
                match &self.jobserver {
                    Some(jobserver) if state.lacks_token() => {
                        if !state.awaiting_token {
                            state.awaiting_token = true;
                            jobserver.helper.request_token();
                        }
                    }
                    _ => {
                        state.queue.remove(&ticket);
                        self.shared.changed.notify_all();
                        return self.take(&mut state);
                    }
                }
            }
            state = self.shared.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Gives `slot`'s token back to Cargo during `wait`, and lets no new work take its place.
    pub(crate) fn park<T>(
        &self,
        slot: Option<Slot>,
        weight: u64,
        wait: impl FnOnce() -> T,
    ) -> (T, Slot) {
        lock(&self.shared.state).parked += 1;
        drop(slot);
        let result = wait();
        let ticket = self.enqueue(Turn::Resumed, weight);
        lock(&self.shared.state).parked -= 1;
        (result, self.wait(ticket))
    }

    /// One thread for the caller's slot, and one for each idle slot, up to `most` in all.
    pub(crate) fn borrow(&self, most: usize) -> ToolThreads {
        let mut lent = Vec::new();
        while lent.len() + 1 < most
            && let Some(slot) = self.spare()
        {
            lent.push(slot);
        }
        ToolThreads { count: lent.len() + 1, may_use_all_cores: false, _claim: Claim::Lent(lent) }
    }

    /// Threads beyond the caller's slot, for the system to schedule. A tool cannot add threads when
    /// cores fall idle later, so it starts with more the less work is left that has only one thread.
    pub(crate) fn share(&self, most: usize) -> ToolThreads {
        let mut state = lock(&self.shared.state);
        let single_threaded = (state.in_use + state.queue.len()).saturating_sub(state.sharing);
        state.sharing += 1;
        let room = (2 * self.width / single_threaded.max(1)).clamp(1, self.width);
        ToolThreads {
            count: room.min(most),
            may_use_all_cores: room > most && state.sharing == 1,
            _claim: Claim::Share(Share(Arc::clone(&self.shared))),
        }
    }

    /// A slot that is free now, and that no job waits for.
    fn spare(&self) -> Option<Slot> {
        let mut state = lock(&self.shared.state);
        if !state.queue.is_empty() || !self.has_room(&state, Turn::Usual) {
            return None;
        }
        if let Some(jobserver) = &self.jobserver
            && state.lacks_token()
        {
            state.tokens.push(jobserver.client.try_acquire().ok()??);
        }
        Some(self.take(&mut state))
    }

    fn has_room(&self, state: &State, turn: Turn) -> bool {
        let reserved = if turn == Turn::Resumed { 0 } else { state.parked };
        state.in_use + reserved < self.width
    }

    fn take(&self, state: &mut State) -> Slot {
        state.in_use += 1;
        Slot { shared: Arc::clone(&self.shared) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.in_use -= 1;
        state.trim();
        self.shared.changed.notify_all();
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        lock(&self.0.state).sharing -= 1;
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

    #[test]
    fn the_jobserver_bounds_the_slots_and_gets_its_tokens_back() {
        let client = Client::new(2).unwrap();
        let slots = Slots::with(16, Some(client.clone()));
        let held = [0, 0, 0].map(|weight| slots.wait(slots.enqueue(Turn::Usual, weight)));
        assert!(slots.spare().is_none());
        drop(held);
        assert_eq!(client.available().unwrap(), 2);
    }

    #[test]
    fn a_tool_borrows_the_idle_slots_and_gives_them_back() {
        let slots = Slots::with(4, None);
        let _held = [0, 0].map(|_| slots.wait(slots.enqueue(Turn::Usual, 0)));
        let first = slots.borrow(9);
        assert_eq!([first.count, slots.borrow(9).count], [3, 1]);
        drop(first);
        assert_eq!(slots.borrow(2).count, 2);
    }

    #[test]
    fn the_later_a_tool_starts_the_larger_is_its_share() {
        let slots = Slots::with(8, None);
        let _held = [0; 8].map(|_| slots.wait(slots.enqueue(Turn::Usual, 0)));
        let shares = [0; 8].map(|_| slots.share(9));
        assert_eq!(shares.each_ref().map(|share| share.count), [2, 2, 2, 3, 4, 5, 8, 8]);
        drop(shares);
        assert_eq!(slots.share(9).count, 2);
    }

    #[test]
    fn only_the_first_tool_on_a_large_and_idle_machine_may_use_all_cores() {
        let may_use_all_cores = |width, busy| {
            let slots = Slots::with(width, None);
            let _held: Vec<_> =
                (0..busy).map(|_| slots.wait(slots.enqueue(Turn::Usual, 0))).collect();
            [slots.share(9), slots.share(9)].map(|share| share.may_use_all_cores)
        };
        assert_eq!(may_use_all_cores(16, 2), [true, false]);
        assert_eq!(may_use_all_cores(16, 4), [false, false]);
        assert_eq!(may_use_all_cores(8, 1), [false, false]);
    }

    #[test]
    fn a_parked_slot_returns_its_token_and_keeps_its_place() {
        let client = Client::new(1).unwrap();
        let slots = Slots::with(2, Some(client.clone()));
        let [_first, second] = [0, 0].map(|_| slots.wait(slots.enqueue(Turn::Usual, 0)));
        let meanwhile = || (client.available().unwrap(), slots.spare().is_some());
        let (seen, _second) = slots.park(Some(second), 0, meanwhile);
        assert_eq!((seen, client.available().unwrap()), ((1, false), 0));
    }

    #[test]
    fn the_heaviest_waiter_of_a_turn_goes_first_and_nothing_is_lent_while_any_waits() {
        let slots = Slots::with(1, None);
        let tickets = [(Turn::Last, 20), (Turn::Usual, 1), (Turn::Usual, 9), (Turn::Last, 30)]
            .map(|(turn, weight)| (weight, slots.enqueue(turn, weight)));
        assert!(slots.spare().is_none());
        let order = Mutex::new(Vec::new());
        std::thread::scope(|scope| {
            for (weight, ticket) in tickets {
                let slots = &slots;
                let order = &order;
                scope.spawn(move || {
                    let _slot = slots.wait(ticket);
                    lock(order).push(weight);
                });
            }
        });
        assert_eq!(*lock(&order), [9, 1, 30, 20]);
    }
}
