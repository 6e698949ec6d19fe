//! Making a new session.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::history::Head;
use super::record::{Event, Position, Sharing, WhenSettled};
use super::store::{Claim, Created, Room, Write, microseconds_now};
use super::{Action, Sessions, Settings, Status, Target, Ticket, Update, cells, failing_over};
use crate::access::{Requester, Role};
use crate::error::{Error, Reason, Result};
use crate::pattern::BoardSpec;
use crate::work::{Turn, Work};

const DEFAULT_GENERATIONS_PER_SECOND: f64 = 10.0;

pub struct NewSession {
    pub id: String,
    pub board: BoardSpec,
    /// What is left out has its default.
    pub settings: Update,
    /// As in [`Status`].
    pub creator: Option<Arc<str>>,
    pub ticket: Option<Ticket>,
}

impl NewSession {
    /// Its settings, if the requester may make it.
    fn check(&self, requester: &Requester) -> Result<Settings> {
        requester.role.check_at_least(Role::Member, "create sessions")?;
        if self.creator.as_deref() != Some(requester.caller.id.name()) {
            requester.role.check_at_least(Role::Admin, "name another creator")?;
        }
        let fastest = requester.caller.quota().max_generations_per_second;
        let settings = self.settings.applied_to(Settings {
            paused: false,
            generations_per_second: DEFAULT_GENERATIONS_PER_SECOND.min(fastest),
            sharing: Sharing::Watch,
            when_settled: WhenSettled::Continue,
        });
        requester.check_speed(settings.generations_per_second).map(|()| settings)
    }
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

    pub async fn create(
        self: &Arc<Self>,
        new: NewSession,
        requester: &Requester,
        work: &Work,
    ) -> Result<Status> {
        let settings = new.check(requester)?;
        let NewSession { id, board, creator, ticket, .. } = new;
        self.held.lock().check_lease()?;
        if let Some(reply) = self.repeated_creation(&id, ticket.as_ref()).await? {
            return Ok(reply);
        }
        self.check_room_for(ticket.as_ref())?;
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
            creator: creator.clone(),
            settings: settings.check(setup.shape)?,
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

        // An admin who names another creator is not held to that one's quota.
        let is_own = creator.as_deref() == Some(requester.caller.id.name());
        let room = Room {
            in_all: self.limits.max_sessions.into(),
            creator: creator.as_deref().unwrap_or_default().to_owned(),
            for_creator: if is_own { requester.caller.quota().max_sessions } else { u64::MAX },
        };
        let target = Target { requester: Some(requester.clone()), ..Target::own(id.clone()) };
        // A task of its own, so that a session made for a caller who has left still starts.
        let storing = self.clone().store_and_start(first, room.clone(), target, ticket.clone());
        match self.tasks.spawn(storing).await.map_err(|_| Error::panicked())?? {
            Created::Done => Ok(head.status),
            Created::Exists => {
                self.repeated_creation(&id, ticket.as_ref()).await?.ok_or_else(failing_over)
            }
            Created::CreatorFull => {
                let what = format!("this caller has {} sessions", room.for_creator);
                Err(Error::over_quota("max_sessions", room.for_creator, what))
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

    async fn store_and_start(
        self: Arc<Self>,
        first: Write,
        room: Room,
        target: Target,
        ticket: Option<Ticket>,
    ) -> Result<Created> {
        let running = first.running;
        let created = self.store.create(first, room).await;
        let created = created.inspect_err(|_| self.may_have_dropped_some.store(true, Relaxed))?;
        if created == Created::Done {
            target.audit("created");
            ticket.iter().for_each(|ticket| self.receipts.lock().add(ticket));
        }
        if created == Created::Done && running {
            // It exists whatever this says, and upkeep starts it if this cannot.
            drop(self.perform(&target, Action::Describe).await);
        }
        Ok(created)
    }
}
