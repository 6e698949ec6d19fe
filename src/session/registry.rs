//! Which sessions this server holds. A session's task starts at the first call for it.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::command::{Action, Answer, Command, Refusal, Reply, Target, failing_over, not_found};
use super::history::Head;
use super::inbox::{self, Inbox, InboxSender};
use super::store::{Acquired, Claim};
use super::task::SessionTask;
use super::{Sessions, Status};
use crate::access::Role;
use crate::error::{Error, Reason, Result};
use crate::work::{CallerId, WeakMap};

/// The most commands that one caller may have in a session's queue, so that it cannot crowd out
/// others. Admins and deletions are exempt.
const COMMANDS_PER_CALLER: usize = 2;

/// Why a task ended without an error.
enum Exit {
    Idle,
    Deleted,
}

/// Sends commands to one session's task, and tells how it ended.
#[derive(Clone)]
pub struct Handle {
    inbox: InboxSender,
    places: Arc<Mutex<WeakMap<CallerId, Semaphore>>>,
    /// Set once the session has been loaded.
    status: Arc<OnceLock<watch::Sender<Status>>>,
    /// Set before the inbox closes. `Ok` means that the session was deleted.
    ending: Arc<OnceLock<Result<()>>>,
}

impl Handle {
    pub async fn ask<T>(
        &self,
        target: &Arc<Target>,
        action: impl FnOnce(Reply<T>) -> Action,
    ) -> Answer<T> {
        let (reply, answer) = Reply::channel();
        let action = action(reply);
        let new_places = || Semaphore::new(COMMANDS_PER_CALLER);
        let limited = target.requester.as_ref().filter(|requester| {
            requester.role != Role::Admin && !matches!(action, Action::Delete(_))
        });
        let places = limited
            .map(|requester| self.places.lock().get_or_make(&requester.caller.id, new_places));
        let _place = OptionFuture::from(places.map(Semaphore::acquire_owned)).await;
        self.inbox
            .queue_for(&action)
            .send(Command { target: target.clone(), action })
            .await
            .ok()?;
        self.answer(answer).await
    }

    pub fn status(&self) -> Option<Status> {
        self.status.get().map(|status| status.borrow().clone())
    }

    async fn answer<T>(&self, answer: oneshot::Receiver<Answer<T>>) -> Answer<T> {
        match answer.await {
            Ok(answer) => answer,
            // If the session was deleted, asking again says so.
            Err(_) => self.ended().await.err().map(|error| Err(error.into())),
        }
    }

    /// Waits for the task to end. `Ok` means that the session was deleted.
    pub async fn ended(&self) -> Result<()> {
        self.inbox.commands.closed().await;
        self.ending.get().cloned().unwrap_or_else(|| Err(Error::shutting_down()))
    }
}

impl Sessions {
    /// `action` is called again if the session's task ends before it looks at the first.
    pub async fn perform<T>(
        self: &Arc<Self>,
        target: &Target,
        action: impl Fn(Reply<T>) -> Action,
    ) -> Result<T, Refusal> {
        self.reach(&target.clone().into(), action).await.map(|(_, reply)| reply)
    }

    /// Like [`Self::perform`], and also gives the task that answered.
    pub(super) async fn reach<T>(
        self: &Arc<Self>,
        target: &Arc<Target>,
        action: impl Fn(Reply<T>) -> Action,
    ) -> Result<(Handle, T), Refusal> {
        loop {
            if self.shutdown.is_cancelled() {
                return Err(Error::shutting_down().into());
            }

            let found = {
                let mut held = self.held.lock();
                held.check_lease()?;
                held.tasks.get(&target.id).cloned().ok_or_else(|| {
                    let (reply, answer) = Reply::channel();
                    let first = Command { target: target.clone(), action: action(reply) };
                    let handle = self.spawn(target.id.clone(), first, held.under_lease.clone());
                    held.tasks.insert(target.id.clone(), handle.clone());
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
        let (sender, mut inbox) = inbox::channel();
        drop(sender.queue_for(&first.action).try_send(first));
        let handle = Handle {
            inbox: sender,
            places: Arc::default(),
            status: Arc::default(),
            ending: Arc::default(),
        };
        let (sessions, own) = (self.clone(), handle.clone());
        let span = tracing::info_span!(parent: None, "session", id);
        let task = async move {
            let gauge = metrics::gauge!("lifestream_sessions_held");
            gauge.increment(1);
            let life = Box::pin(sessions.hold(&id, &own.status, &mut inbox));
            let life = AssertUnwindSafe(life).catch_unwind();
            let ending = match under_lease.run_until_cancelled(life).await {
                None => Err(sessions.held.lock().check_lease().err().unwrap_or_else(failing_over)),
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
                let tasks = &mut sessions.held.lock().tasks;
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
                self.may_have_dropped_some.store(true, Relaxed);
            }
            _ => tracing::error!(cause = ?error.to_string(), "cannot run a session"),
        }
    }

    /// Acquires the session, loads it and serves it, until it is idle or deleted.
    async fn hold(
        self: &Arc<Self>,
        id: &str,
        status: &OnceLock<watch::Sender<Status>>,
        inbox: &mut Inbox,
    ) -> Result<Exit> {
        // Only commands that are queued already get this look-up's refusal. Later ones may follow a
        // creation or a handover that it misses, so they ask again.
        let waiting = inbox.lengths();
        let mut refuse = |refusal: Refusal| inbox.refuse_first(&waiting, refusal);
        let (claim, head) =
            match self.store.acquire(id).await.inspect_err(|error| refuse(error.clone().into()))? {
                Acquired::Mine(claim, head) => (claim, head),
                Acquired::Elsewhere(owner) => {
                    refuse(Refusal::Elsewhere(owner));
                    return Ok(Exit::Idle);
                }
                Acquired::Missing => {
                    refuse(not_found(id).into());
                    return Ok(Exit::Idle);
                }
            };
        let head = Head::open(&claim.uid, &head);
        let stored = head.as_ref().ok().map(|head| head.status.clone());
        let check = |command: &Command| {
            let live = status.get().map(|status| status.borrow().clone());
            command.check(&claim.uid, live.as_ref().or(stored.as_ref()))
        };
        let mut life = pin!(async {
            let recovery = async { SessionTask::load(self.clone(), claim.clone(), head?).await };
            let loaded = self.shutdown.run_until_cancelled(recovery).await;
            let mut task = loaded.ok_or_else(Error::shutting_down)?.inspect_err(|error| {
                while let Ok(command) = inbox.commands.try_recv() {
                    let refusal = check(&command).err().unwrap_or_else(|| error.clone());
                    command.decline(Some(refusal.into()));
                }
            })?;
            status.get_or_init(|| task.status.clone());
            task.serve(&mut inbox.commands).await
        });
        loop {
            // Deletions go first, so that a session that cannot be loaded can still be deleted.
            let command = tokio::select! {
                biased;
                Some(command) = inbox.deletions.recv() => command,
                ending = &mut life => return ending.map(|()| Exit::Idle),
            };
            match (check(&command), command) {
                (_, command) if command.is_abandoned() => {}
                (Ok(()), Command { action: Action::Delete(reply), target }) => {
                    let outcome = self.delete(&claim, &target).await;
                    reply.send(outcome.clone());
                    return outcome.map(|()| Exit::Deleted);
                }
                (refusal, command) => command.decline(refusal.err().map(Refusal::from)),
            }
        }
    }

    async fn delete(&self, claim: &Claim, target: &Target) -> Result<()> {
        if !self.store.delete(claim).await? {
            return Err(failing_over());
        }
        target.audit("deleted");
        Ok(())
    }
}
