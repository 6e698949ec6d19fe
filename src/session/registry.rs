//! Which sessions this server holds. A session's task starts at the first call for it.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::Sessions;
use super::command::{Action, Command, Refusal, Reply, Target, failing_over, not_found};
use super::owner::{Exit, Owner};
use super::record::Status;
use super::store::{Acquired, Claim};
use crate::error::{Error, Reason, Result};

/// Further callers wait their turn.
const INBOX_COMMANDS: usize = 64;

/// The way to one task.
#[derive(Clone)]
pub struct Handle {
    inbox: mpsc::Sender<Command>,
    /// Its uid is empty until the session has been loaded.
    pub status: watch::Sender<Status>,
    /// Set before the inbox closes. `Ok` means that the session was deleted.
    ending: Arc<OnceLock<Result<()>>>,
}

impl Handle {
    /// None if the task has ended without looking at the action.
    pub async fn ask(
        &self,
        expected_uid: Option<String>,
        action: Action,
    ) -> Option<Result<Reply, Refusal>> {
        let (reply, answer) = oneshot::channel();
        self.inbox.send(Command { expected_uid, action, reply }).await.ok()?;
        self.answer(answer).await
    }

    async fn answer(
        &self,
        answer: oneshot::Receiver<Option<Result<Reply, Refusal>>>,
    ) -> Option<Result<Reply, Refusal>> {
        match answer.await {
            Ok(answer) => answer,
            Err(_) => Some(Err(self.ended().await.err().unwrap_or_else(failing_over).into())),
        }
    }

    /// Waits for the task to end. `Ok` means that the session was deleted.
    pub async fn ended(&self) -> Result<()> {
        self.inbox.closed().await;
        self.ending.get().cloned().unwrap_or_else(|| Err(Error::shutting_down()))
    }
}

impl Sessions {
    pub async fn perform(
        self: &Arc<Self>,
        target: &Target,
        action: Action,
    ) -> Result<Reply, Refusal> {
        self.reach(target, action).await.map(|(_, reply)| reply)
    }

    /// Like [`Self::perform`], and also gives the task that answered.
    pub(super) async fn reach(
        self: &Arc<Self>,
        target: &Target,
        action: Action,
    ) -> Result<(Handle, Reply), Refusal> {
        loop {
            if self.shutdown.is_cancelled() {
                return Err(Error::shutting_down().into());
            }
            let (expected_uid, action) = (target.expected_uid.clone(), action.clone());
            let found = {
                let mut held = self.held.lock();
                held.check_lease()?;
                held.tasks.get(&target.id).cloned().ok_or_else(|| {
                    let (reply, answer) = oneshot::channel();
                    let first = Command {
                        expected_uid: expected_uid.clone(),
                        action: action.clone(),
                        reply,
                    };
                    let handle = self.spawn(target.id.clone(), first, held.tenure.clone());
                    held.tasks.insert(target.id.clone(), handle.clone());
                    (handle, answer)
                })
            };
            let (answer, handle) = match found {
                Ok(handle) => (handle.ask(expected_uid, action).await, handle),
                Err((handle, answer)) => (handle.answer(answer).await, handle),
            };
            if let Some(answer) = answer {
                return answer.map(|reply| (handle, reply));
            }
        }
    }

    fn spawn(self: &Arc<Self>, id: String, first: Command, tenure: CancellationToken) -> Handle {
        let (sender, mut inbox) = mpsc::channel(INBOX_COMMANDS);
        drop(sender.try_send(first));
        let handle =
            Handle { inbox: sender, status: watch::Sender::default(), ending: Arc::default() };
        let (sessions, own) = (self.clone(), handle.clone());
        self.tasks.spawn(async move {
            let gauge = metrics::gauge!("lifestream_sessions_held");
            gauge.increment(1);
            let life = Box::pin(sessions.hold(&id, own.status.clone(), &mut inbox));
            let ending = match tenure
                .run_until_cancelled(AssertUnwindSafe(life).catch_unwind())
                .await
            {
                None => Err(sessions.held.lock().check_lease().err().unwrap_or_else(failing_over)),
                Some(Err(_)) => Err(Error::panicked()),
                Some(Ok(Ok(Exit::Deleted))) => Ok(()),
                Some(Ok(Ok(Exit::Idle))) => Err(failing_over()),
                Some(Ok(Err(error))) => {
                    sessions.report(&id, &error);
                    Err(error)
                }
            };
            own.ending.get_or_init(|| ending);
            {
                let tasks = &mut sessions.held.lock().tasks;
                if tasks.get(&id).is_some_and(|current| current.inbox.same_channel(&own.inbox)) {
                    tasks.remove(&id);
                }
            }
            inbox.close();
            while let Some(unseen) = inbox.recv().await {
                drop(unseen.reply.send(None));
            }
            gauge.decrement(1);
        });
        handle
    }

    fn report(&self, id: &str, error: &Error) {
        match error.reason() {
            Reason::ShuttingDown => {}
            Reason::StoreUnavailable | Reason::ServerBusy | Reason::FailingOver => {
                self.may_have_dropped_some.store(true, Relaxed);
            }
            _ => tracing::error!(session = id, cause = ?error.to_string(), "cannot run a session"),
        }
    }

    /// The life of one task.
    async fn hold(
        self: &Arc<Self>,
        id: &str,
        status: watch::Sender<Status>,
        inbox: &mut mpsc::Receiver<Command>,
    ) -> Result<Exit> {
        // Later callers may know of a creation or a handover that this look at the store misses.
        let waiting = inbox.len();
        let mut refuse = |refusal: Refusal| {
            let commands = std::iter::from_fn(|| inbox.try_recv().ok()).take(waiting);
            commands.for_each(|command| command.answer(Err(refusal.clone())));
        };
        let (claim, head) =
            match self.store.acquire(id).await.inspect_err(|error| refuse(error.clone().into()))? {
                Acquired::Mine(claim, head) => (claim, head),
                Acquired::Elsewhere(address) => {
                    refuse(Refusal::Elsewhere(address));
                    return Ok(Exit::Idle);
                }
                Acquired::Missing => {
                    refuse(not_found(id).into());
                    return Ok(Exit::Idle);
                }
            };
        let recovery = Owner::recover(self.clone(), claim.clone(), &head, status);
        match self.shutdown.run_until_cancelled(recovery).await.ok_or_else(Error::shutting_down)? {
            Ok(mut owner) => owner.serve(inbox).await,
            Err(error) => self.refuse_all_but_deletion(&claim, error, inbox).await,
        }
    }

    /// A session that cannot be loaded can still be deleted.
    async fn refuse_all_but_deletion(
        &self,
        claim: &Claim,
        error: Error,
        inbox: &mut mpsc::Receiver<Command>,
    ) -> Result<Exit> {
        while let Ok(command) = inbox.try_recv() {
            let outcome = match (command.check_uid(&claim.id, &claim.uid), &command.action) {
                (Ok(()), Action::Delete) => self.store.delete(claim).await,
                (Ok(()), _) => Err(error.clone()),
                (Err(mismatch), _) => Err(mismatch),
            };
            if let Ok(true) = outcome {
                command.answer(Ok(Reply::default()));
                return Ok(Exit::Deleted);
            }
            command.answer(Err(outcome.err().unwrap_or_else(failing_over).into()));
        }
        Err(error)
    }
}
