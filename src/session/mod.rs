//! Named simulations that outlive their clients and their server.
//!
//! Life is deterministic, so a session is a checkpoint, a log of edits and a clock; frames
//! are never stored. [`owner`] says why its history cannot fork.

mod actions;
mod cells;
mod command;
mod history;
mod journal;
mod owner;
mod record;
mod registry;
mod replay;
mod stage;
pub mod store;
mod upkeep;
mod watcher;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::budget::Account;
use crate::engine::Shape;
use crate::error::{Error, Reason, Result};
use crate::host::Host;
use crate::pattern::{BoardSpec, Loader, draw_points};
use crate::resources::{Load, Resources};
pub use command::{Action, Change, Refusal, Reply, Target, Ticket, failing_over};
use journal::Journal;
use record::{Edit, Event, Fault, Head, Key, Receipt};
pub use record::{Position, Status};
use store::{Claim, Created, Row, Store, Write, microseconds_now};
pub use watcher::{News, Watcher};

/// All sessions renew their horizons at the same moments, so that one write serves them.
const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_sessions: u32,
    pub max_session_bytes: u64,
    pub max_history_bytes: u64,
}

pub struct Sessions {
    store: Arc<dyn Store>,
    journal: Journal,
    limits: Limits,
    pub resources: Arc<Resources>,
    held: Mutex<upkeep::Held>,
    /// Whether a session of ours may be running in the store but not here.
    may_have_dropped_some: AtomicBool,
    tasks: TaskTracker,
    shutdown: CancellationToken,
    started: Instant,
}

pub struct NewSession {
    pub id: String,
    pub board: BoardSpec,
    pub paused: bool,
    pub generations_per_second: f64,
    pub ticket: Option<Ticket>,
}

/// An edit as it was requested. Cells are lists of x and of y.
pub struct EditSpec {
    pub clear_all: bool,
    pub clear: (Vec<i64>, Vec<i64>),
    pub set: (Vec<i64>, Vec<i64>),
    pub stamp: Option<(String, (i64, i64))>,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
}

impl Sessions {
    pub async fn start(
        store: Arc<dyn Store>,
        limits: Limits,
        resources: Arc<Resources>,
        shutdown: CancellationToken,
    ) -> Arc<Self> {
        let writer = store.clone();
        let journal = Journal::start(move |batch| {
            let store = writer.clone();
            async move { store.write(batch).await }
        });
        let sessions = Arc::new(Self {
            journal,
            store,
            limits,
            resources,
            held: Mutex::default(),
            may_have_dropped_some: true.into(),
            tasks: TaskTracker::new(),
            shutdown,
            started: Instant::now(),
        });
        let has_lease = sessions.renew_lease().await;
        sessions.tasks.spawn(sessions.clone().keep_up(has_lease));
        sessions
    }

    /// After the signal to shut down: waits for each session to be saved, and hands all over.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(error) = self.store.close().await {
            tracing::warn!(cause = ?error.to_string(), "sessions stay ours until the lease runs out");
        }
    }

    fn session_account(&self) -> Account {
        self.resources.budget.account(self.limits.max_session_bytes, "--max-session-bytes")
    }

    fn next_renewal(&self) -> Instant {
        let into_interval = self.started.elapsed().as_nanos() % RENEWAL_INTERVAL.as_nanos();
        Instant::now() + (RENEWAL_INTERVAL - Duration::from_nanos(into_interval as u64))
    }

    /// What this request was told before, if it is a repeat.
    async fn first_reply(&self, uid: &str, ticket: &Ticket) -> Result<Option<Status>> {
        let request_id = &ticket.request_id;
        let Some(sealed) = self.store.receipt(uid, request_id).await? else { return Ok(None) };
        let receipt: Receipt = Key::Receipt { uid, request_id }.open(&sealed)?;
        if receipt.digest != ticket.digest {
            return Err(Error::invalid(
                "request_id",
                "it was already used for a different request",
            ));
        }
        Ok(Some(receipt.reply))
    }

    /// If the id is taken: the first reply to a repeated request, or else an error.
    async fn repeated_creation(&self, id: &str, ticket: Option<&Ticket>) -> Result<Option<Status>> {
        let Some(row) = self.store.list(id, 1).await?.pop().filter(|row| row.id == id) else {
            return Ok(None);
        };
        if let Some(ticket) = ticket
            && let Some(reply) = self.first_reply(&row.uid, ticket).await?
        {
            return Ok(Some(reply));
        }
        Err(Reason::SessionExists
            .because(format!("there is a session {id} already"))
            .in_field("session_id"))
    }

    pub async fn create(self: &Arc<Self>, new: NewSession) -> Result<Status> {
        let NewSession { id, board, paused, generations_per_second, ticket } = new;
        self.held.lock().check_lease()?;
        if let Some(reply) = self.repeated_creation(&id, ticket.as_ref()).await? {
            return Ok(reply);
        }
        let account = self.session_account();
        let (board, _) = self.resources.load(board, account).await?;
        let (shape, uid) = (board.setup().shape, uuid::Uuid::new_v4().to_string());
        let (width, height) = shape.size().map_or((0, 0), |size| (size.width, size.height));
        let position = Position { generation: board.generation(), revision: 0 };
        let status = Status {
            id: id.clone(),
            uid: uid.clone(),
            width,
            height,
            wraps: matches!(shape, Shape::Torus(_)),
            rule: board.setup().rule.to_string(),
            paused,
            generations_per_second,
            position,
            population: board.population(),
            oldest_generation: position.generation,
            created_microseconds: microseconds_now(),
            fault: None,
        };
        let scratch = self.resources.board_account();
        let saved = self
            .resources
            .cores
            .run(Load::Heavy, move |host| cells::save(&board, &scratch, host))
            .await?;
        let mut head = Head { status, horizon: position.generation, ..Head::default() };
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
            drop(self.perform(&target, Action::Look(None)).await);
        }
        Ok(created)
    }

    /// In order of id, starting at `first_id`. A damaged session is listed with its fault.
    pub async fn list(&self, first_id: &str, count: usize) -> Result<Vec<Status>> {
        self.held.lock().check_lease()?;
        let rows = self.store.list(first_id, count).await?;
        let describe = |Row { id, uid, head }| {
            let live = self.held.lock().tasks.get(&id).map(|task| task.status.borrow().clone());
            let stored = || Key::Head { uid: &uid }.open(&head).map(|head: Head| head.status);
            let status = live.filter(|status| status.uid == uid).map_or_else(stored, Ok);
            status.unwrap_or_else(|error| Status {
                id,
                uid,
                paused: true,
                fault: Some(Fault::of(&error)),
                ..Status::default()
            })
        };
        Ok(rows.into_iter().map(describe).collect())
    }

    /// Reads an edit's cells. It is done here so that the session does not wait for it.
    pub async fn prepare(&self, spec: EditSpec) -> Result<Arc<Change>> {
        let is_small = spec.stamp.is_none() && spec.clear.0.len() + spec.set.0.len() <= 1024;
        let (limit, scratch) = (self.limits.max_session_bytes, self.resources.board_account());
        let account = self.session_account();
        let read = move |loader: &Loader| {
            let host: &dyn Host = loader.host;
            let points = |(x, y): &(Vec<i64>, Vec<i64>)| draw_points(x, y, &scratch, host);
            let mut drawn =
                vec![("clear_cells", points(&spec.clear)), ("set_cells", points(&spec.set))];
            drawn.extend(spec.stamp.map(|(text, corner)| ("stamp", loader.stamp(&text, corner))));
            let (mut drawings, mut reach, mut words) = (Vec::new(), Vec::new(), 0_u64);
            for (field, drawing) in drawn {
                let drawing = drawing.map_err(|error| error.in_field(field))?;
                words = words.saturating_add(drawing.word_count());
                if drawing.word_count() > limit / 4 {
                    return Err(loader
                        .account
                        .exceeded(drawing.word_count().saturating_mul(8))
                        .in_field(field));
                }
                reach.extend(drawing.bounds().map(|bounds| (field, bounds)));
                drawings.push(drawing);
            }
            let (clear, set) = drawings.split_at(1);
            let (clear, set) = (
                cells::save_words(clear, &scratch, host)?,
                cells::save_words(set, &scratch, host)?,
            );
            let EditSpec { clear_all, expected_generation, expected_revision, .. } = spec;
            let edit = Edit { clear_all, clear, set };
            Ok(Arc::new(Change {
                edit,
                reach,
                cost: 200 * words,
                expected_generation,
                expected_revision,
            }))
        };
        self.resources
            .with_loader(if is_small { Load::Light } else { Load::Heavy }, account, read)
            .await
    }
}
