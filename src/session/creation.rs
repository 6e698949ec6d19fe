//! Making a new session.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::history::Head;
use super::record::{Event, Position};
use super::store::{Claim, Created, Write, microseconds_now};
use super::{Action, Sessions, Status, Target, Ticket, cells, failing_over};
use crate::error::{Error, Reason, Result};
use crate::pattern::BoardSpec;
use crate::work::{Turn, Work};

pub struct NewSession {
    pub id: String,
    pub board: BoardSpec,
    pub paused: bool,
    pub generations_per_second: f64,
    pub ticket: Option<Ticket>,
}

impl Sessions {
    /// If the id is taken: the first reply to a repeated request, or else an error.
    async fn repeated_creation(&self, id: &str, ticket: Option<&Ticket>) -> Result<Option<Status>> {
        let Some(row) = self.store.list(id, 1).await?.pop().filter(|row| row.id == id) else {
            return Ok(None);
        };
        if let Some(reply) = self.first_reply(&row.uid, ticket).await? {
            return Ok(Some(reply));
        }
        Err(Reason::SessionExists
            .because(format!("there is a session {id} already"))
            .in_field("session_id"))
    }

    pub async fn create(self: &Arc<Self>, new: NewSession, work: &Work) -> Result<Status> {
        let NewSession { id, board, paused, generations_per_second, ticket } = new;
        self.held.lock().check_lease()?;
        if let Some(reply) = self.repeated_creation(&id, ticket.as_ref()).await? {
            return Ok(reply);
        }
        let (resources, account) = (self.resources.clone(), self.session_account(work));
        let scratch = resources.board_account(work);
        let read = move |turn: &Turn| {
            let (board, _) = resources.loader(&account, turn).load(&board)?;
            let saved = cells::save(&board, &scratch, turn)?;
            Ok((board.setup().clone(), board.generation(), board.population(), saved))
        };
        let (setup, generation, population, saved) = work.run(read).await?;
        let (uid, position) =
            (uuid::Uuid::new_v4().to_string(), Position { generation, revision: 0 });
        let status = Status {
            id: id.clone(),
            uid: uid.clone(),
            shape: setup.shape,
            rule: setup.rule,
            paused,
            generations_per_second,
            position,
            population,
            oldest_generation: position.generation,
            created_microseconds: microseconds_now(),
            fault: None,
        };
        let mut head = Head::new(status);
        let entries = vec![head.append(position, Event::Checkpoint(saved))];
        let first = Write {
            entries,
            ..head.to_write(Claim { id: id.clone(), uid, epoch: 0 }, ticket.clone())
        };

        // A task of its own, so that a session made for a caller who has left still starts.
        match self
            .tasks
            .spawn(self.clone().store_and_start(first))
            .await
            .map_err(|_| Error::panicked())??
        {
            Created::Done => Ok(head.status),
            Created::Exists => {
                self.repeated_creation(&id, ticket.as_ref()).await?.ok_or_else(failing_over)
            }
            Created::Full => {
                let limit = self.limits.max_sessions;
                let message = format!(
                    "there are {limit} sessions, which is the limit; delete one, or raise --max-sessions"
                );
                Err(Reason::LimitExceeded
                    .because(message)
                    .with_limit(limit.into(), "--max-sessions"))
            }
        }
    }

    async fn store_and_start(self: Arc<Self>, first: Write) -> Result<Created> {
        let (target, running) =
            (Target { id: first.claim.id.clone(), expected_uid: None }, first.running);
        let created = self.store.create(first, self.limits.max_sessions).await;
        let created = created.inspect_err(|_| self.may_have_dropped_some.store(true, Relaxed))?;
        if created == Created::Done && running {
            // It exists whatever this says, and upkeep starts it if this cannot.
            drop(self.perform(&target, Action::Describe).await);
        }
        Ok(created)
    }
}
