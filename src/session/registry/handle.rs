//! The callers' end of a session's task.

use std::sync::{Arc, OnceLock};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot, watch};

use crate::access::Role;
use crate::error::{Error, Result};
use crate::session::state::{Status, Target};
use crate::session::task::{Action, Answer, Command, Inbox, InboxSender, Reply};
use crate::work::{CallerId, WeakMap};

/// The most commands that one caller may have in a session's queue, so that it cannot crowd out
/// others. Admins and deletions are exempt.
const COMMANDS_PER_CALLER: usize = 2;

/// Sends commands to one session's task, and tells how it ended.
#[derive(Clone)]
pub struct Handle {
    inbox: InboxSender,
    slots: Arc<Mutex<WeakMap<CallerId, Semaphore>>>,
    /// Set once the session has been loaded.
    pub(super) status: Arc<OnceLock<watch::Sender<Status>>>,
    /// Set before the inbox closes. `Ok` means that the session was deleted.
    pub(super) ending: Arc<OnceLock<Result<()>>>,
}

impl Handle {
    /// Also returns the inbox for the new task, with `first` already queued.
    pub(super) fn new(first: Command) -> (Self, Inbox) {
        let (sender, inbox) = InboxSender::channel();
        drop(sender.queue_for(&first.action).try_send(first));
        (
            Self {
                inbox: sender,
                slots: Arc::default(),
                status: Arc::default(),
                ending: Arc::default(),
            },
            inbox,
        )
    }

    pub async fn ask<T>(
        &self,
        target: &Arc<Target>,
        action: impl FnOnce(Reply<T>) -> Action,
    ) -> Answer<T> {
        let (reply, answer) = Reply::channel();
        let command = Command { target: target.clone(), action: action(reply) };
        // The task checks permissions again. Checking here stops an unauthorised caller from
        // filling the queue or keeping the session in memory.
        if let Some(status) = self.status().filter(|_| !self.inbox.commands.is_closed())
            && let Err(error) = command.check(&status.uid, Some(&status))
        {
            return Some(Err(error.into()));
        }
        let new_slots = || Semaphore::new(COMMANDS_PER_CALLER);
        let limited = target.requester.as_ref().filter(|requester| {
            requester.role != Role::Admin && !matches!(command.action, Action::Remove(..))
        });
        let slots =
            limited.map(|requester| self.slots.lock().get_or_make(&requester.caller.id, new_slots));
        let _slot = OptionFuture::from(slots.map(Semaphore::acquire_owned)).await;
        self.inbox.queue_for(&command.action).send(command).await.ok()?;
        self.answer(answer).await
    }

    pub fn status(&self) -> Option<Status> {
        self.status.get().map(|status| status.borrow().clone())
    }

    pub(super) async fn answer<T>(&self, answer: oneshot::Receiver<Answer<T>>) -> Answer<T> {
        match answer.await {
            Ok(answer) => answer,
            // The task ended. After a deletion this gives None, and the retry finds no session.
            Err(_) => self.ended().await.err().map(|error| Err(error.into())),
        }
    }

    /// Waits for the task to end. `Ok` means that the session was deleted.
    pub async fn ended(&self) -> Result<()> {
        self.inbox.commands.closed().await;
        self.ending.get().cloned().unwrap_or_else(|| Err(Error::shutting_down()))
    }
}
