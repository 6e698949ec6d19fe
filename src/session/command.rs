//! What callers ask of a session's task. Each action carries the way back for its own answer.

use std::sync::Arc;

use tokio::sync::{broadcast, oneshot, watch};

use super::Status;
use super::edit::Change;
use super::feeds::FeedEvent;
use super::history::Head;
use super::picture::Picture;
use super::record::Position;
use crate::error::{Error, Reason, Result};
use crate::view::{View, ViewSpec};
use crate::work::Account;

/// Which session a call means.
#[derive(Clone)]
pub struct Target {
    pub id: String,
    pub expected_uid: Option<String>,
}

/// Makes a change safe to repeat.
#[derive(Clone)]
pub struct Ticket {
    pub request_id: String,
    /// Of the whole request.
    pub digest: Vec<u8>,
}

pub struct Command {
    pub expected_uid: Option<String>,
    pub action: Action,
}

pub enum Action {
    Describe(Reply<Status>),
    /// The head, and a way to hear when it moves.
    Track(Reply<(Head, watch::Receiver<Status>)>),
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
    Delete(Reply<()>),
}

/// What is None stays as it is.
#[derive(Clone, Copy)]
pub struct Update {
    pub paused: Option<bool>,
    pub generations_per_second: Option<f64>,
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
    /// Another replica owns the session, at this address.
    Elsewhere(String),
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
            Action::Delete($reply) => $body,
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

    pub fn check_uid(&self, id: &str, uid: &str) -> Result<()> {
        match &self.expected_uid {
            Some(expected) if expected != uid => {
                let message = format!("session {id} was deleted, and its id now names another");
                Err(Reason::SessionNotFound.because(message).in_field("expected_uid"))
            }
            _ => Ok(()),
        }
    }
}

pub fn not_found(id: &str) -> Error {
    Reason::SessionNotFound.because(format!("there is no session {id}")).in_field("session_id")
}

pub fn failing_over() -> Error {
    Reason::FailingOver.because("the session is moving to another replica; try again")
}
