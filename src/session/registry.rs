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
use super::permission::Right;
use super::store::{Acquired, Claim, Created, NewRecord};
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
        let command = Command { target: target.clone(), action: action(reply) };
        // The task checks again. A caller without the right must not even queue, or keep it awake.
        if let Some(status) = self.status().filter(|_| !self.inbox.commands.is_closed())
            && let Err(error) = command.check(&status.uid, Some(&status))
        {
            return Some(Err(error.into()));
        }
        let new_places = || Semaphore::new(COMMANDS_PER_CALLER);
        let limited = target.requester.as_ref().filter(|requester| {
            requester.role != Role::Admin && !matches!(command.action, Action::Remove(..))
        });
        let places = limited
            .map(|requester| self.places.lock().get_or_make(&requester.caller.id, new_places));
        let _place = OptionFuture::from(places.map(Semaphore::acquire_owned)).await;
        self.inbox.queue_for(&command.action).send(command).await.ok()?;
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

    /// Checks a right before any work is done for the caller, and gives the session's status.
    pub(super) async fn authorise(
        self: &Arc<Self>,
        target: &Target,
        right: Right,
    ) -> Result<Status, Refusal> {
        let loaded = self.held.lock().tasks.get(&target.id).and_then(Handle::status);
        let status = match loaded {
            Some(status) => status,
            None => self.perform(target, Action::Describe).await?,
        };
        target.check(right, &status.uid, Some(&status))?;
        Ok(status)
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
            // Loading is at the creator's expense, so only a caller with the right may cause it.
            let mut permitted =
                std::iter::from_fn(|| inbox.commands.try_recv().ok()).filter_map(|command| {
                    match check(&command) {
                        Ok(()) => return Some(command),
                        Err(error) => command.decline(Some(error.into())),
                    }
                    None
                });
            let first = permitted.next();
            if first.is_none() && stored.as_ref().is_none_or(|status| status.settings.paused) {
                return Ok(());
            }
            let recovery = async { SessionTask::load(self.clone(), claim.clone(), head?).await };
            let loaded = self.shutdown.run_until_cancelled(recovery).await;
            let mut task = match loaded.ok_or_else(Error::shutting_down)? {
                Ok(task) => task,
                Err(error) => {
                    let waiting = first.into_iter().chain(permitted);
                    waiting.for_each(|command| command.decline(Some(error.clone().into())));
                    return Err(error);
                }
            };
            status.get_or_init(|| task.status.clone());
            if let Some(command) = first {
                task.handle_command(command).await?;
            }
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
                (Ok(()), Command { action: Action::Remove(successor, reply), target }) => {
                    let outcome = self.remove(&claim, successor, &target).await;
                    reply.send(outcome.clone());
                    if outcome? == Created::Done {
                        return Ok(Exit::Deleted);
                    }
                }
                (refusal, command) => command.decline(refusal.err().map(Refusal::from)),
            }
        }
    }

    /// Unless the result is `Done`, the successor had no room and nothing has changed.
    async fn remove(
        &self,
        claim: &Claim,
        successor: Option<Arc<NewRecord>>,
        target: &Target,
    ) -> Result<Created> {
        let outcome = match successor {
            Some(new) => self.store.create(NewRecord::clone(&new), Some(claim.clone())).await?,
            None if self.store.delete(claim).await? => Created::Done,
            None => Created::Exists,
        };
        match outcome {
            Created::Done => target.audit("deleted"),
            // Somebody else has claimed the session since.
            Created::Exists => return Err(failing_over()),
            Created::Full | Created::CreatorFull => {}
        }
        Ok(outcome)
    }
}
