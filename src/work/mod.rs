//! How calls share a server's memory and cores. Each call and each session gets a [`Work`] context
//! when it is admitted, and passes it to all the code that runs on its behalf.
//!
//! The engine sees only two parts of this module: an [`Account`] to reserve memory from, and a
//! [`Host`] for cancellation and scheduling.

mod caller;
mod cancellation;
mod cores;
mod holding;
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
pub use holding::holding;
pub use host::{Halt, Host, Interrupted, PeriodicCheck, Uninterrupted};
pub use memory::{Account, Lifetime, OutOfMemory, Reservation};
pub use metered::MeteredVec;
pub use quota::{Quota, Quotas};
pub use send_buffer::SendBuffer;
pub use task_state::TaskState;
pub use time_budget::TimeBudget;
pub use turn::{Cost, INLINE_TURN, Turn, UNKNOWN_COST, cost_of};
use turn::{MAX_INLINE_COST, TRIVIAL_COST};
pub use weak_map::WeakMap;

/// After inline work this brief, yielding to other tasks would cost more than it gives them.
const TRIVIAL_TIME: Duration = Duration::from_micros(50);

/// The context of one call or session: its caller, memory account, deadline and cancellation.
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

    /// A context with its own memory budget, so that a full server still answers health checks.
    pub fn outside_budget(caller: Arc<Caller>, max_bytes: u64) -> Self {
        let account = Account::server(max_bytes).for_call(Lifetime::Short);
        let (cancellation, job) = Default::default();
        Self(Arc::new(WorkState { caller, account, deadline: None, cancellation, job }))
    }

    /// A copy of this context that is scheduled as a separate job. Requests are decoded in one, so
    /// that the call itself still counts as new and does not overtake other new calls.
    pub fn subtask(&self) -> Self {
        let (caller, account) = (self.caller.clone(), self.account.clone());
        let (cancellation, job) = (self.cancellation.clone(), queue::Job::default());
        Self(Arc::new(WorkState { caller, account, deadline: self.deadline, cancellation, job }))
    }

    fn cores(&self) -> &Cores {
        &self.caller.cores
    }

    /// How many computations can run at once on an idle server.
    pub fn core_count(&self) -> usize {
        self.cores().count
    }

    /// Awaits `future`, unless the deadline passes or the call is cancelled first. The future is
    /// then dropped, which interrupts any computation that it is waiting for.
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

    /// Runs `compute` once the scheduler allows. This is the one place that chooses a thread: work
    /// of a small `cost` runs inline on the async runtime, and all else on a worker thread. A panic
    /// becomes an error, and dropping the future interrupts a worker.
    pub async fn run<T: Send + 'static>(
        &self,
        cost: Cost,
        compute: impl FnOnce(&Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if cost <= MAX_INLINE_COST {
            self.run_inline(cost, compute).await
        } else {
            cores::Worker::run(self, compute).await
        }
    }

    /// Semaphores limit how many inline computations are queued on the network (tokio) threads, so
    /// that a flood of them cannot delay I/O. Trivial ones skip that queue, which would cost more
    /// than they do: once a fair semaphore has waiters, every task sleeps and wakes to pass it.
    async fn run_inline<T>(
        &self,
        cost: Cost,
        compute: impl FnOnce(&Turn) -> Result<T>,
    ) -> Result<T> {
        let _permits = if cost <= TRIVIAL_COST {
            tokio::task::coop::consume_budget().await;
            None
        } else {
            Some((
                self.caller.inline_permits.acquire().await,
                self.cores().inline_permits.acquire().await,
            ))
        };
        let turn = Turn::new(&Uninterrupted, INLINE_TURN);
        let outcome = catch_unwind(AssertUnwindSafe(|| compute(&turn)));
        let time = turn.elapsed();
        self.caller.add_core_time(time);
        if time > TRIVIAL_TIME {
            // Hold the permits until the other ready tasks have run.
            tokio::task::yield_now().await;
        }
        outcome.unwrap_or_else(|_| Err(Error::panicked()))
    }

    /// Marks the job as under way even if it has only run inline, so that a running stream does not
    /// wait for a core behind all the new calls.
    pub fn mark_begun(&self) {
        self.job.mark_begun();
    }
}
