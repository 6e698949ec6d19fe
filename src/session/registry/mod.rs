//! Which sessions this server holds. A session's task starts at the first call for it.

mod handle;
mod lease;
mod ownership;
mod upkeep;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::error::{Error, Reason, Result};
use crate::session::backend::Backend;
use crate::session::state::{Right, Status, Target, failing_over};
use crate::session::task::{Action, Command, Refusal, Reply};
pub use handle::Handle;
use lease::LeasedTasks;
use ownership::{Exit, hold};

/// Finds a session's task for each call, or starts it.
pub struct Sessions {
    pub backend: Arc<Backend>,
    leased: Mutex<LeasedTasks>,
    is_store_up: watch::Sender<bool>,
    /// Whether the store may list a session as ours and running, while it has no task here.
    may_own_orphans: AtomicBool,
    /// Shutdown waits for these.
    pub(in crate::session) tasks: TaskTracker,
}

impl Sessions {
    pub async fn start(backend: Backend) -> Arc<Self> {
        let sessions = Arc::new(Self {
            backend: backend.into(),
            leased: Mutex::default(),
            is_store_up: watch::Sender::new(false),
            may_own_orphans: true.into(),
            tasks: TaskTracker::new(),
        });
        let has_lease = upkeep::renew_lease(&sessions).await;
        upkeep::probe_store(&sessions).await;
        sessions.tasks.spawn(upkeep::run_upkeep(sessions.clone(), has_lease));
        sessions
    }

    /// Call after the shutdown signal. Waits for each session to be saved, then releases them all.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(error) = self.backend.store.close().await {
            let cause = error.to_string();
            tracing::warn!(?cause, "sessions stay ours until the lease runs out");
        }
    }

    pub fn is_store_up(&self) -> watch::Receiver<bool> {
        self.is_store_up.subscribe()
    }

    pub fn check_lease(&self) -> Result<()> {
        self.leased.lock().check_lease()
    }

    /// None unless this server has the session in memory.
    pub fn loaded_status(&self, id: &str) -> Option<Status> {
        self.leased.lock().tasks.get(id).and_then(Handle::status)
    }

    /// Call it when a running session may have been stored, with no task started for it.
    pub fn request_orphan_scan(&self) {
        self.may_own_orphans.store(true, Relaxed);
    }

    /// Sends an action to the session's task, starting one if needed. If the task ends without
    /// handling it, `action` is called again for a new task.
    pub async fn perform<T>(
        self: &Arc<Self>,
        target: &Target,
        action: impl Fn(Reply<T>) -> Action,
    ) -> Result<T, Refusal> {
        self.reach(&target.clone().into(), action).await.map(|(_, reply)| reply)
    }

    /// Checks a permission before any work is done for the caller, and returns the session's
    /// status.
    pub async fn authorise(
        self: &Arc<Self>,
        target: &Target,
        right: Right,
    ) -> Result<Status, Refusal> {
        let loaded = self.loaded_status(&target.id);
        let status = match loaded {
            Some(status) => status,
            None => self.perform(target, Action::Describe).await?,
        };
        target.check(right, &status.uid, Some(&status))?;
        Ok(status)
    }

    /// Like [`Self::perform`], and also gives the task that answered.
    pub async fn reach<T>(
        self: &Arc<Self>,
        target: &Arc<Target>,
        action: impl Fn(Reply<T>) -> Action,
    ) -> Result<(Handle, T), Refusal> {
        loop {
            if self.backend.shutdown.is_cancelled() {
                return Err(Error::shutting_down().into());
            }

            let found = {
                let mut leased = self.leased.lock();
                leased.check_lease()?;
                leased.tasks.get(&target.id).cloned().ok_or_else(|| {
                    let (reply, answer) = Reply::channel();
                    let first = Command { target: target.clone(), action: action(reply) };
                    let handle = self.spawn(target.id.clone(), first, leased.under_lease.clone());
                    leased.tasks.insert(target.id.clone(), handle.clone());
                    (handle, answer)
                })
            };
            let (answer, handle) = match found {
                Ok(handle) => (handle.ask(target, &action).await, handle),
                Err((handle, answer)) => (handle.answer(answer).await, handle),
            };
            if let Some(answer) = answer {
                return answer.map(|reply| (handle, reply));
            }
        }
    }

    fn spawn(
        self: &Arc<Self>,
        id: String,
        first: Command,
        under_lease: CancellationToken,
    ) -> Handle {
        let (handle, mut inbox) = Handle::new(first);
        let (sessions, own) = (self.clone(), handle.clone());
        let span = tracing::info_span!(parent: None, "session", id);
        let task = async move {
            let gauge = metrics::gauge!("lifestream_sessions_held");
            gauge.increment(1);
            let life = Box::pin(hold(&sessions.backend, &id, &own.status, &mut inbox));
            let life = AssertUnwindSafe(life).catch_unwind();
            let ending = match under_lease.run_until_cancelled(life).await {
                None => {
                    Err(sessions.leased.lock().check_lease().err().unwrap_or_else(failing_over))
                }
                Some(Err(_)) => Err(Error::panicked()),
                Some(Ok(Ok(Exit::Deleted))) => Ok(()),
                Some(Ok(Ok(Exit::Idle))) => Err(failing_over()),
                Some(Ok(Err(error))) => {
                    sessions.report(&error);
                    Err(error)
                }
            };
            own.ending.get_or_init(|| ending);
            {
                let tasks = &mut sessions.leased.lock().tasks;
                if tasks.get(&id).is_some_and(|current| Arc::ptr_eq(&current.ending, &own.ending)) {
                    tasks.remove(&id);
                }
            }
            inbox.close().await;
            gauge.decrement(1);
        };
        self.tasks.spawn(task.instrument(span));
        handle
    }

    fn report(&self, error: &Error) {
        match error.reason() {
            Reason::ShuttingDown => {}
            reason
                if error.is_temporary()
                    || matches!(reason, Reason::StoreUnavailable | Reason::FailingOver) =>
            {
                self.request_orphan_scan();
            }
            _ => tracing::error!(cause = ?error.to_string(), "cannot run a session"),
        }
    }
}
