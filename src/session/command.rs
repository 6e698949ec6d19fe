//! What callers ask of a session's task.

use std::sync::Arc;

use tokio::sync::{broadcast, oneshot, watch};

use super::record::{Edit, Head, Status};
use super::stage::{Reel, Showing};
use crate::engine::Rect;
use crate::error::{Error, Reason, Result};
use crate::view::{View, ViewSpec};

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

#[derive(Clone)]
pub enum Action {
    /// Changes nothing. With a view, the reply has the newest frame.
    Look(Option<ViewSpec>),
    /// Like a look, and the reply has the frames that follow too.
    Join(ViewSpec),
    Update {
        paused: Option<bool>,
        generations_per_second: Option<f64>,
    },
    Step {
        generations: u64,
        ticket: Option<Ticket>,
    },
    Edit {
        change: Arc<Change>,
        ticket: Option<Ticket>,
    },
    Delete,
}

/// An edit whose cells have been read, and what it expects to find.
pub struct Change {
    pub edit: Edit,
    /// How far the cells of each field reach.
    pub reach: Vec<(&'static str, Rect)>,
    /// Roughly the nanoseconds that painting takes.
    pub cost: u64,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
}

/// The session as an action left it.
#[derive(Default)]
pub struct Reply {
    pub status: Status,
    pub frame: Option<(View, Arc<Reel>)>,
    pub seat: Option<Box<Seat>>,
}

/// What a watcher needs to follow a session.
pub struct Seat {
    pub head: Head,
    pub changes: watch::Receiver<Status>,
    pub feed: Option<broadcast::Receiver<Showing>>,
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

pub struct Command {
    pub expected_uid: Option<String>,
    pub action: Action,
    /// None means that the task ended before it looked at the action: ask again.
    pub reply: oneshot::Sender<Option<Result<Reply, Refusal>>>,
}

impl Command {
    pub fn answer(self, outcome: Result<Reply, Refusal>) {
        drop(self.reply.send(Some(outcome)));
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
