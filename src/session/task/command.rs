//! What callers ask of a session's task. Each action carries the channel for its reply.

use std::sync::Arc;

use tokio::sync::{broadcast, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::feeds::FeedEvent;
use super::picture::Picture;
use crate::edit::ParsedEdit;
use crate::error::{Error, Result};
use crate::session::backend::RequestKey;
use crate::session::history::Head;
use crate::session::state::{Position, Right, Status, Target, Update};
use crate::session::store::{Created, NewRecord, Replica};
use crate::view::{View, ViewSpec};
use crate::work::Account;

/// Where an edit's caller expects the session to be.
#[derive(Clone, Copy)]
pub struct Expected {
    pub generation: Option<u64>,
    pub revision: Option<u64>,
}

/// An edit that its caller has parsed, so that the session need not wait for that.
pub struct Change {
    pub parsed: ParsedEdit,
    pub right: Right,
    pub expected: Expected,
}

pub struct Command {
    pub target: Arc<Target>,
    pub action: Action,
}

pub enum Action {
    Describe(Reply<Status>),
    Track(Reply<Tracking>),
    /// Gets the newest frame. Any copy of the board is charged to the account.
    Look(ViewSpec, Account, Reply<(Status, View, Picture)>),
    Subscribe(WatchRequest, Reply<Subscription>),
    Update(Update, Reply<Status>),
    Step {
        generations: u64,
        request_key: Option<RequestKey>,
        reply: Reply<Status>,
    },
    Edit {
        change: Arc<Change>,
        request_key: Option<RequestKey>,
        reply: Reply<Status>,
    },
    /// Deletes the session. A successor takes its id in the same write, or else nothing changes.
    Remove(Option<Arc<NewRecord>>, Reply<Created>),
}

/// The session's head, and notifications of later changes.
pub struct Tracking {
    pub head: Head,
    pub changes: watch::Receiver<Status>,
    pub made_private: CancellationToken,
}

/// What a watcher wants of a session.
#[derive(Clone)]
pub struct WatchRequest {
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
    /// The board at the head's position, if `first_frame` asked for it.
    pub picture: Option<Picture>,
    /// Every event after the head's position. None if the view has no feed and none was started.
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
    /// Replies without running the action. With None, the caller retries.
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
