//! What callers ask of a session's task. Each action carries the channel for its reply.

use std::sync::Arc;

use tokio::sync::{broadcast, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::edit::Change;
use super::feeds::FeedEvent;
use super::history::Head;
use super::permission::Right;
use super::picture::Picture;
use super::record::{Position, Sharing, WhenSettled};
use super::store::{Created, NewRecord, Replica};
use super::{Settings, Status, Ticket};
use crate::access::{Requester, Role, audit};
use crate::error::{Error, Reason, Result};
use crate::view::{View, ViewSpec};
use crate::work::Account;

/// Which session a call means, and who makes it.
#[derive(Clone)]
pub struct Target {
    pub id: String,
    pub expected_uid: Option<String>,
    /// None for the server's own chores.
    pub requester: Option<Requester>,
}

pub struct Command {
    pub target: Arc<Target>,
    pub action: Action,
}

pub enum Action {
    Describe(Reply<Status>),
    Track(Reply<Tracking>),
    /// The newest frame. The account pays for it.
    Look(ViewSpec, Account, Reply<(Status, View, Picture)>),
    Subscribe(Interest, Reply<Subscription>),
    Update(Update, Reply<Status>),
    Step {
        generations: u64,
        ticket: Option<Ticket>,
        reply: Reply<Status>,
    },
    Edit {
        change: Arc<Change>,
        ticket: Option<Ticket>,
        reply: Reply<Status>,
    },
    /// Deletes the session. A successor takes its id in the same write, or else nothing changes.
    Remove(Option<Arc<NewRecord>>, Reply<Created>),
}

/// A change of settings. Fields that are None stay as they are.
#[derive(Clone, Copy)]
pub struct Update {
    pub paused: Option<bool>,
    pub generations_per_second: Option<f64>,
    pub sharing: Option<Sharing>,
    pub when_settled: Option<WhenSettled>,
}

impl Update {
    pub fn applied_to(self, old: Settings) -> Settings {
        Settings {
            paused: self.paused.unwrap_or(old.paused),
            generations_per_second: self
                .generations_per_second
                .unwrap_or(old.generations_per_second),
            sharing: self.sharing.unwrap_or(old.sharing),
            when_settled: self.when_settled.unwrap_or(old.when_settled),
        }
    }
}

/// The head, and notice of the changes after it.
pub struct Tracking {
    pub head: Head,
    pub changes: watch::Receiver<Status>,
    pub made_private: CancellationToken,
}

/// What a watcher wants of a session.
#[derive(Clone)]
pub struct Interest {
    pub view: View,
    /// Pays for the picture, and for the feed if it is a new one.
    pub account: Account,
    pub first_frame: FirstFrame,
    /// Whether to start a feed for the view, if there is none.
    pub may_start_feed: bool,
}

/// When a watcher wants a picture of the present board.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstFrame {
    Newest,
    IfAt(Position),
    Never,
}

pub struct Subscription {
    pub head: Head,
    /// Of the head's position.
    pub picture: Option<Picture>,
    /// All that follows the head's position. None if the view costs the session too much.
    pub feed: Option<broadcast::Receiver<FeedEvent>>,
}

#[derive(Clone)]
pub enum Refusal {
    Failed(Error),
    /// Another replica owns the session.
    Elsewhere(Replica),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// None means that the task ended before it looked at the action: ask again.
pub type Answer<T> = Option<Result<T, Refusal>>;

pub struct Reply<T>(oneshot::Sender<Answer<T>>);

impl<T> Reply<T> {
    pub fn channel() -> (Self, oneshot::Receiver<Answer<T>>) {
        let (sender, receiver) = oneshot::channel();
        (Self(sender), receiver)
    }

    pub fn send(self, outcome: Result<T>) {
        drop(self.0.send(Some(outcome.map_err(Refusal::Failed))));
    }

    /// Resolves when the caller has left.
    pub async fn abandoned(&mut self) {
        self.0.closed().await;
    }
}

/// Evaluates `$body` with the action's reply, whatever its type.
macro_rules! with_reply {
    ($action:expr, $reply:ident => $body:expr) => {
        match $action {
            Action::Describe($reply)
            | Action::Update(_, $reply)
            | Action::Step { reply: $reply, .. }
            | Action::Edit { reply: $reply, .. } => $body,
            Action::Track($reply) => $body,
            Action::Look(_, _, $reply) => $body,
            Action::Subscribe(_, $reply) => $body,
            Action::Remove(_, $reply) => $body,
        }
    };
}

impl Command {
    /// Answers without doing it. With None, the caller asks again.
    pub fn decline(self, refusal: Option<Refusal>) {
        with_reply!(self.action, reply => drop(reply.0.send(refusal.map(Err))));
    }

    pub fn is_abandoned(&self) -> bool {
        with_reply!(&self.action, reply => reply.0.is_closed())
    }

    pub fn check(&self, uid: &str, status: Option<&Status>) -> Result<()> {
        let right = match &self.action {
            Action::Describe(_) | Action::Track(_) | Action::Look(..) | Action::Subscribe(..) => {
                Right::Watch
            }
            Action::Edit { change, .. } => change.right,
            Action::Update(..) | Action::Step { .. } | Action::Remove(..) => Right::Control,
        };
        self.target.check(right, uid, status)
    }
}

impl Target {
    /// Whether it has the right, and means this session. `status` is None if the head is damaged,
    /// and so nobody knows whose the session is.
    pub(super) fn check(&self, right: Right, uid: &str, status: Option<&Status>) -> Result<()> {
        let Self { id, expected_uid, requester } = self;
        match (requester, status) {
            (Some(requester), Some(status)) => requester.check(right, status)?,
            (Some(requester), None) if requester.role != Role::Admin => {
                return Err(requester.hide(id));
            }
            _ => {}
        }
        if expected_uid.as_ref().is_some_and(|expected| expected != uid) {
            let message = format!("session {id} was deleted, and its id now names another");
            return Err(Reason::SessionNotFound.because(message).in_field("expected_uid"));
        }
        Ok(())
    }

    pub(super) fn of(id: &str, requester: &Requester) -> Self {
        Self { requester: Some(requester.clone()), ..Self::own(id.into()) }
    }

    /// For the server's own chores.
    pub fn own(id: String) -> Self {
        Self { id, expected_uid: None, requester: None }
    }

    /// Writes the audit line for a change that is now durable.
    pub fn audit(&self, change: &str) {
        if let Some(requester) = &self.requester {
            audit::change(requester, &self.id, change);
        }
    }
}

pub fn not_found(id: &str) -> Error {
    Reason::SessionNotFound.because(format!("there is no session {id}")).in_field("session_id")
}

pub fn already_exists(id: &str) -> Error {
    Reason::SessionExists.because(format!("there is a session {id} already")).in_field("session_id")
}

pub fn failing_over() -> Error {
    Reason::FailingOver.because("the session is being loaded again; try again")
}
