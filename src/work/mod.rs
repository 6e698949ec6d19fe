//! How calls share a server's memory and cores. Each call and each session has a [`Work`], made
//! when it is admitted and passed down to everything that acts for it.
//!
//! The engine sees only two parts of this: an [`Account`] for memory, and a [`Host`] for time.

mod caller;
mod cancellation;
mod cores;
mod host;
mod memory;
mod metered;
mod queue;
mod quota;
mod send_buffer;
mod task_state;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod time_budget;
mod turn;
mod weak_map;

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{Error, Reason, Result};
pub use caller::{Caller, CallerId, Callers, QuotaSlot};
pub use cancellation::Cancellation;
pub use cores::Cores;
pub use host::{Halt, Host, Interrupted, PeriodicCheck, Uninterrupted};
pub use memory::{Account, Lifetime, OutOfMemory, Reservation};
pub use metered::MeteredVec;
pub use quota::{Quota, Quotas};
pub use send_buffer::SendBuffer;
pub use task_state::TaskState;
pub use time_budget::TimeBudget;
use turn::MAX_INLINE_COST;
pub use turn::{Cost, INLINE_TURN, Turn, UNKNOWN_COST, cost_of};
pub use weak_map::WeakMap;

/// After inline work this brief, yielding to other tasks would cost more than it gives them.
const TRIVIAL_TIME: Duration = Duration::from_micros(50);

/// The context of one call or session: whose it is, what pays for it, and when it must stop.
#[derive(Clone)]
pub struct Work(Arc<WorkState>);

pub struct WorkState {
    pub caller: Arc<Caller>,
    pub account: Account,
    pub deadline: Option<Instant>,
    cancellation: Cancellation,
    job: queue::Job,
}

impl Deref for Work {
    type Target = WorkState;

    fn deref(&self) -> &WorkState {
        &self.0
    }
}

impl Work {
    pub fn new(
        caller: Arc<Caller>,
        lifetime: Lifetime,
        deadline: Option<Instant>,
        cancellation: Cancellation,
    ) -> Self {
        let (account, job) = (caller.account.for_call(lifetime), queue::Job::default());
        Self(Arc::new(WorkState { caller, account, deadline, cancellation, job }))
    }

    /// A context outside the server's budget, for what must be answered even when that is full.
    pub fn outside_budget(caller: Arc<Caller>, max_bytes: u64) -> Self {
        let account = Account::server(max_bytes).for_call(Lifetime::Short);
        let (cancellation, job) = Default::default();
        Self(Arc::new(WorkState { caller, account, deadline: None, cancellation, job }))
    }

    /// The same context as a separate job in the queue for cores. So preparing a request does not
    /// make its call count as begun, which would put it ahead of other new calls.
    pub fn subtask(&self) -> Self {
        let (caller, account) = (self.caller.clone(), self.account.clone());
        let (cancellation, job) = (self.cancellation.clone(), queue::Job::default());
        Self(Arc::new(WorkState { caller, account, deadline: self.deadline, cancellation, job }))
    }

    fn cores(&self) -> &Cores {
        &self.caller.cores
    }

    /// How many of its computations could run at once on an idle server.
    pub fn core_count(&self) -> usize {
        self.cores().count
    }

    /// Awaits `future` until the deadline or the cancellation. Either drops it, which interrupts
    /// any computation that it is waiting for.
    pub async fn limit<T, E: From<Error>>(
        &self,
        future: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let deadline = async {
            match self.deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            outcome = future => outcome,
            cause = self.cancellation.cancelled() => Err(cause.into()),
            () = deadline => Err(Reason::Deadline.because("the call's deadline has passed").into()),
        }
    }

    /// Runs `compute` when it is this caller's turn. This is the one place that chooses a thread:
    /// work of a small `cost` runs right here, and all else on a worker thread. A panic becomes an
    /// error, and dropping the future interrupts a worker.
    pub async fn run<T: Send + 'static>(
        &self,
        cost: Cost,
        compute: impl FnOnce(&Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if cost <= MAX_INLINE_COST {
            self.run_inline(compute).await
        } else {
            cores::Worker::run(self, compute).await
        }
    }

    /// Only a few such computations are queued on the network threads at once, so that a flood of
    /// them cannot delay I/O.
    async fn run_inline<T>(&self, compute: impl FnOnce(&Turn) -> Result<T>) -> Result<T> {
        let _callers_permit = self.caller.inline_permits.acquire().await;
        let _servers_permit = self.cores().inline_permits.acquire().await;
        let turn = Turn::new(&Uninterrupted, INLINE_TURN);
        let outcome = catch_unwind(AssertUnwindSafe(|| compute(&turn)));
        let time = turn.elapsed();
        self.caller.add_core_time(time);
        if time > TRIVIAL_TIME {
            // It keeps its permits until the other tasks that are ready have run.
            tokio::task::yield_now().await;
        }
        outcome.unwrap_or_else(|_| Err(Error::panicked()))
    }

    /// Call it once a stream has sent a frame, so that it never waits for a core behind new calls.
    pub fn mark_begun(&self) {
        self.job.mark_begun();
    }
}
