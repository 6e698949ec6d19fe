//! How calls share a server's memory and cores. Each call and each session has a [`Work`], made
//! when it is admitted and passed down to everything that acts for it.
//!
//! The engine sees only two parts of this: an [`Account`] for memory, and a [`Host`] for time.

mod blocking;
mod caller;
mod cancellation;
mod cores;
mod host;
mod memory;
mod metered;
mod owned;
mod queue;
mod quota;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod time_budget;
mod transit;
mod turn;
mod weak_map;

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{Error, Reason, Result};
pub use blocking::run_blocking;
pub use caller::{CallPlace, Caller, CallerId, Callers};
pub use cancellation::Cancellation;
pub use cores::Cores;
pub use host::{Alone, Halt, Host, Interrupted, Pulse};
pub use memory::{Account, Lifetime, OutOfMemory, Reservation};
pub use metered::Metered;
pub use owned::Owned;
pub use quota::{Quota, Quotas};
pub use time_budget::TimeBudget;
pub use transit::Transit;
pub use turn::Turn;
pub use weak_map::WeakMap;

/// Work this brief costs less than queueing it would.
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

    /// Runs `compute` on a worker thread, when it is this caller's turn. A panic becomes an
    /// error, and dropping the future interrupts it.
    pub async fn run<T: Send + 'static>(
        &self,
        compute: impl FnOnce(&Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        cores::Worker::run(self, compute).await
    }

    /// Like [`Self::run`], for a computation that can start over. If it `may_be_light`, it is
    /// first tried on this thread, and interrupted there unless it ends within the time budget.
    pub async fn attempt<T: Send + 'static>(
        &self,
        may_be_light: bool,
        mut compute: impl FnMut(&Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if may_be_light && let Some(outcome) = self.try_light(false, &mut compute).await {
            return outcome;
        }
        self.run(compute).await
    }

    /// Runs `compute` on this network thread, or returns None if it takes too long. Unless it is
    /// expected to be trivial, it first waits for a permit, so that a flood cannot delay I/O.
    async fn try_light<T>(
        &self,
        is_trivial: bool,
        compute: impl FnOnce(&Turn) -> Result<T>,
    ) -> Option<Result<T>> {
        let _permits = match is_trivial {
            true => None,
            false => Some((
                self.caller.light_permits.acquire().await,
                self.cores().light_permits.acquire().await,
            )),
        };
        let started = Instant::now();
        let outcome = Turn::light(compute);
        if outcome.is_some() {
            self.job.mark_begun();
        }
        let time = started.elapsed();
        self.caller.add_core_time(time);
        if time > TRIVIAL_TIME {
            // It keeps its permits until the other tasks that are ready have run.
            tokio::task::yield_now().await;
        } else {
            tokio::task::coop::consume_budget().await;
        }
        outcome
    }
}
