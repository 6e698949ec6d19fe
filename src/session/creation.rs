//! Making a new session.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::command::already_exists;
use super::history::Head;
use super::record::{Event, Position, Sharing, WhenSettled};
use super::store::{Claim, Created, NewRecord, Room, Write, microseconds_now};
use super::{
    Action, Refusal, Sessions, Settings, Status, Target, Ticket, Update, cells, failing_over,
};
use crate::access::{Requester, Role};
use crate::engine::{Board, Setup};
use crate::error::{Error, Reason, Result};
use crate::pattern::{BoardSpec, Reading, Source};
use crate::work::Work;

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
    pub(super) fn check(&self, requester: &Requester) -> Result<Settings> {
        requester.role.check_at_least(Role::Member, "create sessions")?;
        if self.creator.as_deref() != Some(requester.caller.id.name()) {
            requester.role.check_at_least(Role::Admin, "name another creator")?;
        }
        let fastest = requester.caller.quota().max_generations_per_second;
        let settings = self.settings.applied_to(Settings {
            paused: false,
            generations_per_second: DEFAULT_GENERATIONS_PER_SECOND.min(fastest),
            sharing: Sharing::Private,
            when_settled: WhenSettled::Continue,
        });
        requester.check_speed(settings.generations_per_second).map(|()| settings)
    }

    pub(super) fn first_status(&self, requester: &Requester, board: &Board) -> Result<Status> {
        let Setup { shape, rule, .. } = *board.setup();
        Ok(Status {
            id: self.id.clone(),
            uid: uuid::Uuid::new_v4().to_string(),
            shape,
            rule,
            creator: self.creator.clone(),
            settings: self.check(requester)?.check(shape)?,
            position: Position { generation: board.generation(), revision: 0 },
            population: board.population(),
            oldest_generation: board.generation(),
            created_microseconds: microseconds_now(),
            fault: None,
            imported_from: None,
            soup_density: None,
        })
    }
}

impl Sessions {
    /// If the id is taken: the first reply to a repeated request, or else an error.
    async fn repeated_creation(&self, id: &str, ticket: Option<&Ticket>) -> Result<Option<Status>> {
        let Some(row) = self.find(id).await? else {
            return Ok(None);
        };
        if let Some(reply) = self.first_reply(&row.uid, ticket).await? {
            return Ok(Some(reply));
        }
        Err(already_exists(id))
    }

    /// Returns the new session's status, and any warnings about its pattern.
    pub async fn create(
        self: &Arc<Self>,
        mut new: NewSession,
        requester: &Requester,
        work: &Work,
    ) -> Result<(Status, Vec<String>)> {
        new.check(requester)?;
        self.held.lock().check_lease()?;
        if let Some(reply) = self.repeated_creation(&new.id, new.ticket.as_ref()).await? {
            return Ok((reply, Vec::new()));
        }
        self.check_room_for(new.ticket.as_ref())?;
        let soup_density = match new.board.source {
            Source::Soup(soup) => Some(soup.density),
            _ => None,
        };
        let (board, reading) = self.load(std::mem::take(&mut new.board), work).await?;
        let status = Status { soup_density, ..new.first_status(requester, &board)? };
        let ticket = new.ticket;
        let (status, record) =
            self.first_record(status, board, ticket.clone(), requester, work).await?;
        match self.add(record, ticket.clone(), requester).await?.then_some(status) {
            Some(status) => Ok((status, reading.warnings)),
            None => {
                let reply = self.repeated_creation(&new.id, ticket.as_ref()).await?;
                Ok((reply.ok_or_else(failing_over)?, Vec::new()))
            }
        }
    }

    pub(super) async fn load(&self, spec: BoardSpec, work: &Work) -> Result<(Board, Reading)> {
        let (resources, account) = (self.resources.clone(), self.session_account(work));
        work.run(move |turn| resources.loader(&account, turn).load(&spec)).await
    }

    /// A new session as it is to be stored, and its status then.
    pub(super) async fn first_record(
        &self,
        status: Status,
        board: Board,
        ticket: Option<Ticket>,
        requester: &Requester,
        work: &Work,
    ) -> Result<(Status, NewRecord)> {
        let scratch = self.resources.board_account(work);
        let saved = work.run(move |turn| cells::save(&board, &scratch, turn)).await?;
        let Status { id, uid, creator, position, .. } = status.clone();
        let mut head = Head::new(status);
        let entries = vec![head.append(position, Event::Checkpoint(saved))];
        let first = Write { entries, ..head.to_write(Claim { id, uid, epoch: 0 }, ticket) };

        // An admin who names another creator is not held to that one's quota.
        let is_own = creator.as_deref() == Some(requester.caller.id.name());
        let room = Room {
            in_all: self.limits.max_sessions.into(),
            creator: creator.as_deref().unwrap_or_default().to_owned(),
            for_creator: if is_own { requester.caller.quota().max_sessions } else { u64::MAX },
        };
        Ok((head.status, NewRecord { first, room }))
    }

    /// Stores a new session, and starts it. False if its id is taken.
    pub(super) async fn add(
        self: &Arc<Self>,
        record: NewRecord,
        ticket: Option<Ticket>,
        requester: &Requester,
    ) -> Result<bool> {
        let (sessions, target) = (self.clone(), Target::of(&record.first.claim.id, requester));
        let storing = async move {
            let (room, running) = (record.room.clone(), record.first.running);
            let created = sessions.store.create(record, None).await;
            let created =
                created.inspect_err(|_| sessions.may_have_dropped_some.store(true, Relaxed))?;
            if let Some(ticket) = ticket.filter(|_| created == Created::Done) {
                sessions.receipts.lock().add(&ticket);
            }
            sessions.start_if_created(created, &room, running, &target).await
        };
        // A task of its own, so that a session made for a caller who has left still starts.
        self.tasks.spawn(storing).await.map_err(|_| Error::panicked())?
    }

    /// Like [`Self::add`], but any session of that id is deleted in the same write.
    pub(super) async fn replace(
        self: &Arc<Self>,
        record: NewRecord,
        requester: &Requester,
    ) -> Result<bool, Refusal> {
        let (sessions, target) = (self.clone(), Target::of(&record.first.claim.id, requester));
        let (record, requester) = (Arc::new(record), requester.clone());
        let replacing = async move {
            match sessions
                .perform(&target, |reply| Action::Remove(Some(record.clone()), reply))
                .await
            {
                Ok(created) => {
                    let (room, running) = (&record.room, record.first.running);
                    Ok(sessions.start_if_created(created, room, running, &target).await?)
                }
                Err(Refusal::Failed(error)) if error.reason() == Reason::SessionNotFound => {
                    Ok(sessions.add(Arc::unwrap_or_clone(record), None, &requester).await?)
                }
                Err(refusal) => Err(refusal),
            }
        };
        self.tasks.spawn(replacing).await.map_err(|_| Error::panicked())?
    }

    /// Acts on the store's answer to a creation. False if the id was taken.
    async fn start_if_created(
        self: &Arc<Self>,
        created: Created,
        room: &Room,
        running: bool,
        target: &Target,
    ) -> Result<bool> {
        match created {
            Created::Done => {
                target.audit("created");
                if running {
                    // Any action starts the session's task. If this one fails, upkeep starts it later.
                    drop(self.perform(&Target::own(target.id.clone()), Action::Describe).await);
                }
                Ok(true)
            }
            Created::Exists => Ok(false),
            Created::CreatorFull => {
                let what = format!("this caller has {} sessions", room.for_creator);
                Err(Error::over_quota("max_sessions", room.for_creator, what))
            }
            Created::Full => {
                let message = format!(
                    "there are {} sessions, which is the limit; delete one, or raise --max-sessions",
                    room.in_all
                );
                Err(Reason::LimitExceeded
                    .because(message)
                    .with_limit(room.in_all, "--max-sessions"))
            }
        }
    }
}
