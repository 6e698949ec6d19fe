//! Named simulations that outlive their clients and their server.
//!
//! Life is deterministic, so a session is a checkpoint, a log of edits and a clock; frames
//! are never stored. [`task`] says why its history cannot fork.

mod actions;
mod backup;
mod cells;
mod command;
mod creation;
mod edit;
#[cfg(test)]
mod fault_tests;
mod feeds;
mod history;
mod horizon;
mod inbox;
mod journal;
mod live;
mod permission;
mod picture;
mod receipts;
mod record;
mod recovery;
mod registry;
mod replay;
mod settling;
mod status;
pub mod store;
mod task;
mod upkeep;
mod watcher;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::{Requester, Role};
use crate::error::Result;
use crate::resources::Resources;
use crate::view::{View, ViewSpec};
use crate::work::{Account, CallerId, Cancellation, Lifetime, Work};
pub use backup::Backup;
pub use command::{Action, Refusal, Target, Update, failing_over};
pub use creation::NewSession;
pub use edit::{EditSpec, StampSpec};
use history::Head;
use journal::Journal;
use picture::FrameBatch;
pub use receipts::Ticket;
pub use record::{Fault, Position, Sharing, WhenSettled};
pub use status::{Listing, Settings, Status};
use store::{Store, StoredSession};
pub use watcher::{News, Watcher};

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_sessions: u32,
    pub max_session_bytes: u64,
    pub max_history_bytes: u64,
    pub max_request_ids: u64,
}

pub struct Sessions {
    store: Arc<dyn Store>,
    journal: Journal,
    limits: Limits,
    pub resources: Arc<Resources>,
    held: Mutex<upkeep::Held>,
    receipts: Mutex<receipts::ReceiptCounts>,
    is_store_up: watch::Sender<bool>,
    /// Whether the store may list a session as ours and running, while it has no task here.
    may_have_dropped_some: AtomicBool,
    tasks: TaskTracker,
    shutdown: CancellationToken,
    started: Instant,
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
            receipts: Mutex::default(),
            is_store_up: watch::Sender::new(false),
            may_have_dropped_some: true.into(),
            tasks: TaskTracker::new(),
            shutdown,
            started: Instant::now(),
        });
        let has_lease = sessions.renew_lease().await;
        sessions.probe_store().await;
        sessions.tasks.spawn(sessions.clone().keep_up(has_lease));
        sessions
    }

    /// After the signal to shut down: waits for each session to be saved, and hands all over.
    pub async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(error) = self.store.close().await {
            let cause = error.to_string();
            tracing::warn!(?cause, "sessions stay ours until the lease runs out");
        }
    }

    pub fn is_store_up(&self) -> watch::Receiver<bool> {
        self.is_store_up.subscribe()
    }

    /// The context in which a session runs, at its creator's expense. Its task watches for the
    /// shutdown itself.
    fn session_work(&self, status: &Status) -> Work {
        let creator = status.creator.clone().filter(|name| !name.is_empty());
        let caller =
            self.resources.callers.get(&creator.map_or(CallerId::Sessions, CallerId::Named));
        Work::new(caller, Lifetime::Long, None, Cancellation::under(&self.shutdown))
    }

    fn session_account(&self, work: &Work) -> Account {
        work.account.part(self.limits.max_session_bytes, "--max-session-bytes")
    }

    /// All sessions renew their horizons at the same moments, so that one write serves them.
    fn next_renewal(&self, interval: Duration) -> Instant {
        let into_interval = self.started.elapsed().as_nanos() % interval.as_nanos();
        Instant::now() + (interval - Duration::from_nanos(into_interval as u64))
    }

    /// The sessions that the requester may watch, in order of id, starting at `first_id`.
    pub async fn list(
        &self,
        first_id: &str,
        count: usize,
        requester: &Requester,
    ) -> Result<Vec<Listing>> {
        let is_visible = |listing: &Listing| match listing {
            Listing::Whole(status) => requester.may_watch(status),
            Listing::Damaged { .. } => requester.role == Role::Admin,
        };
        // Anyone but an admin may have to skip many private sessions.
        let page_size = if requester.role == Role::Admin { count } else { count.max(256) };
        let (mut listings, mut next_id) = (Vec::new(), Some(first_id.to_owned()));
        while let Some(first_id) = next_id.filter(|_| listings.len() < count) {
            self.held.lock().check_lease()?;
            let mut page = self.store.list(&first_id, page_size + 1).await?;
            next_id = (page.len() > page_size).then(|| page.pop()).flatten().map(|next| next.id);
            listings
                .extend(page.into_iter().map(|stored| self.describe(stored)).filter(is_visible));
        }
        listings.truncate(count);
        Ok(listings)
    }

    async fn find(&self, id: &str) -> Result<Option<StoredSession>> {
        Ok(self.store.list(id, 1).await?.pop().filter(|row| row.id == id))
    }

    fn describe(&self, StoredSession { id, uid, head }: StoredSession) -> Listing {
        let live = self.held.lock().tasks.get(&id).and_then(|task| task.status());
        let stored = || Head::open(&uid, &head).map(|head| head.status);
        match live.filter(|status| status.uid == uid).map_or_else(stored, Ok) {
            Ok(status) => Listing::Whole(status.into()),
            Err(error) => Listing::Damaged { id, uid, fault: Fault::of(&error) },
        }
    }

    /// The newest frame, drawn at the expense of `work`.
    pub async fn look(
        self: &Arc<Self>,
        target: &Target,
        view: ViewSpec,
        work: &Work,
    ) -> Result<(Status, View, Arc<FrameBatch>), Refusal> {
        let account = self.resources.board_account(work);
        let look = |reply| Action::Look(view, account.clone(), reply);
        let (status, view, picture) = self.perform(target, look).await?;
        Ok((status, view, picture.frame(view, work, account).await?))
    }
}
