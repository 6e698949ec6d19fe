//! Making a new session.

use std::sync::Arc;

use crate::access::{Requester, Role};
use crate::engine::{Board, Setup};
use crate::error::{Error, Reason, Result};
use crate::pattern::{BoardSpec, Reading, Source};
use crate::saved;
use crate::session::backend::RequestKey;
use crate::session::history::Head;
use crate::session::registry::Sessions;
use crate::session::state::{
    Event, Position, Settings, Sharing, Status, Target, Update, WhenSettled, already_exists,
    failing_over,
};
use crate::session::store::{Claim, Created, NewRecord, SessionQuota, Write, microseconds_now};
use crate::session::task::{Action, Refusal};
use crate::work::{UNKNOWN_COST, Work};

const DEFAULT_GENERATIONS_PER_SECOND: f64 = 10.0;

pub struct NewSession {
    pub id: String,
    pub board: BoardSpec,
    /// Settings that are None get their defaults.
    pub settings: Update,
    /// As in [`Status`].
    pub creator: Option<Arc<str>>,
    pub request_key: Option<RequestKey>,
}

impl NewSession {
    /// Checks that the requester may create this session, and returns its full settings.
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
        let Setup { shape, rule, .. } = board.setup().clone();
        Ok(Status {
            id: self.id.clone(),
            uid: uuid::Uuid::new_v4().to_string(),
            shape,
            rule: rule.without_tree(),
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

/// None if the id is free. If it is taken, a retry gets its stored reply and any other request gets
/// an error.
async fn repeated_creation(
    sessions: &Arc<Sessions>,
    id: &str,
    request_key: Option<&RequestKey>,
) -> Result<Option<Status>> {
    let Some(row) = sessions.backend.find(id).await? else {
        return Ok(None);
    };
    if let Some(reply) = sessions.backend.receipts.stored_reply(&row.uid, request_key).await? {
        return Ok(Some(reply));
    }
    Err(already_exists(id))
}

/// Returns the new session's status, and any warnings about its pattern.
pub async fn create(
    sessions: &Arc<Sessions>,
    mut new: NewSession,
    requester: &Requester,
    work: &Work,
) -> Result<(Status, Vec<String>)> {
    new.check(requester)?;
    sessions.check_lease()?;
    if let Some(reply) = repeated_creation(sessions, &new.id, new.request_key.as_ref()).await? {
        return Ok((reply, Vec::new()));
    }
    sessions.backend.receipts.check_room_for(new.request_key.as_ref())?;
    let soup_density = match new.board.source {
        Source::Soup(soup) => Some(soup.density),
        _ => None,
    };
    let (board, reading) = load(sessions, std::mem::take(&mut new.board), work).await?;
    let status = Status { soup_density, ..new.first_status(requester, &board)? };
    let request_key = new.request_key;
    let (status, record) =
        first_record(sessions, status, board, request_key.clone(), requester, work).await?;
    match add(sessions, record, request_key.clone(), requester).await?.then_some(status) {
        Some(status) => Ok((status, reading.warnings)),
        None => {
            let reply = repeated_creation(sessions, &new.id, request_key.as_ref()).await?;
            Ok((reply.ok_or_else(failing_over)?, Vec::new()))
        }
    }
}

pub(super) async fn load(
    sessions: &Arc<Sessions>,
    spec: BoardSpec,
    work: &Work,
) -> Result<(Board, Reading)> {
    let (resources, account) =
        (sessions.backend.resources.clone(), sessions.backend.session_account(work));
    work.run(UNKNOWN_COST, move |turn| resources.loader(&account, turn).load(&spec)).await
}

/// Builds a new session's first write, with its first checkpoint, and returns its status too.
pub(super) async fn first_record(
    sessions: &Arc<Sessions>,
    status: Status,
    board: Board,
    request_key: Option<RequestKey>,
    requester: &Requester,
    work: &Work,
) -> Result<(Status, NewRecord)> {
    let scratch = sessions.backend.resources.board_account(work);
    let saved = work.run(UNKNOWN_COST, move |turn| saved::save(&board, &scratch, turn)).await?;
    let Status { id, uid, creator, position, .. } = status.clone();
    let mut head = Head::new(status);
    let entries = vec![head.append(position, Event::Checkpoint(saved))];
    let first = Write { entries, ..head.to_write(Claim { id, uid, epoch: 0 }, request_key) };

    // When an admin creates a session for someone else, the per-creator quota does not apply.
    let is_own = creator.as_deref() == Some(requester.caller.id.name());
    let quota = SessionQuota {
        in_all: sessions.backend.limits.max_sessions.into(),
        creator: creator.as_deref().unwrap_or_default().to_owned(),
        for_creator: if is_own { requester.caller.quota().max_sessions } else { u64::MAX },
    };
    Ok((head.status, NewRecord { first, quota }))
}

/// Stores a new session, and starts it. False if its id is taken.
pub(super) async fn add(
    sessions: &Arc<Sessions>,
    record: NewRecord,
    request_key: Option<RequestKey>,
    requester: &Requester,
) -> Result<bool> {
    let tasks = &sessions.tasks;
    let (sessions, target) = (sessions.clone(), Target::of(&record.first.claim.id, requester));
    let storing = async move {
        let (quota, running) = (record.quota.clone(), record.first.running);
        let created = sessions.backend.store.create(record, None).await;
        let created = created.inspect_err(|_| sessions.request_orphan_scan())?;
        if let Some(request_key) = request_key.filter(|_| created == Created::Done) {
            sessions.backend.receipts.add(&request_key);
        }
        start_if_created(&sessions, created, &quota, running, &target).await
    };
    // Spawned, so that a stored session still starts if the caller disconnects.
    tasks.spawn(storing).await.map_err(|_| Error::panicked())?
}

/// Like [`add`], but any session of that id is deleted in the same write.
pub(super) async fn replace(
    sessions: &Arc<Sessions>,
    record: NewRecord,
    requester: &Requester,
) -> Result<bool, Refusal> {
    let tasks = &sessions.tasks;
    let (sessions, target) = (sessions.clone(), Target::of(&record.first.claim.id, requester));
    let (record, requester) = (Arc::new(record), requester.clone());
    let replacing = async move {
        match sessions.perform(&target, |reply| Action::Remove(Some(record.clone()), reply)).await {
            Ok(created) => {
                let (quota, running) = (&record.quota, record.first.running);
                Ok(start_if_created(&sessions, created, quota, running, &target).await?)
            }
            Err(Refusal::Failed(error)) if error.reason() == Reason::SessionNotFound => {
                Ok(add(&sessions, Arc::unwrap_or_clone(record), None, &requester).await?)
            }
            Err(refusal) => Err(refusal),
        }
    };
    tasks.spawn(replacing).await.map_err(|_| Error::panicked())?
}

/// Acts on the store's answer to a creation. False if the id was taken.
async fn start_if_created(
    sessions: &Arc<Sessions>,
    created: Created,
    quota: &SessionQuota,
    running: bool,
    target: &Target,
) -> Result<bool> {
    match created {
        Created::Done => {
            target.audit("created");
            if running {
                // Any action starts the session's task. On failure, `adopt_orphans` retries.
                drop(sessions.perform(&Target::own(target.id.clone()), Action::Describe).await);
            }
            Ok(true)
        }
        Created::Exists => Ok(false),
        Created::CreatorFull => {
            let what = format!("this caller has {} sessions", quota.for_creator);
            Err(Error::over_quota("max_sessions", quota.for_creator, what))
        }
        Created::Full => {
            let message = format!(
                "there are {} sessions, which is the limit; delete one, or raise --max-sessions",
                quota.in_all
            );
            Err(Reason::LimitExceeded.because(message).with_limit(quota.in_all, "--max-sessions"))
        }
    }
}
