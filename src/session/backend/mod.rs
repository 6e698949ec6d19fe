//! What all sessions and all calls about them share: the store, and the limits.

mod edit_rates;
mod journal;
mod receipts;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::resources::Resources;
use crate::session::state::Status;
use crate::session::store::{Store, StoredSession};
use crate::work::{Account, CallerId, Cancellation, Lifetime, Work};
use edit_rates::EditRates;
use journal::Journal;
use receipts::Receipts;
pub use receipts::RequestKey;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_sessions: u32,
    pub max_session_bytes: u64,
    pub max_history_bytes: u64,
    pub max_request_ids: u64,
}

pub struct Backend {
    pub store: Arc<dyn Store>,
    pub journal: Journal,
    pub receipts: Receipts,
    pub edit_rates: EditRates,
    pub limits: Limits,
    pub resources: Arc<Resources>,
    pub shutdown: CancellationToken,
    started: Instant,
}

impl Backend {
    pub fn new(
        store: Arc<dyn Store>,
        limits: Limits,
        resources: Arc<Resources>,
        shutdown: CancellationToken,
    ) -> Self {
        let writer = store.clone();
        let journal = Journal::start(move |batch| {
            let store = writer.clone();
            async move { store.write(batch).await }
        });
        let receipts = Receipts::new(store.clone(), limits.max_request_ids);
        let (edit_rates, started) = (EditRates::default(), Instant::now());
        Self { store, journal, receipts, edit_rates, limits, resources, shutdown, started }
    }

    /// The context for a session's own computing, which is charged to its creator. The session's
    /// task handles shutdown itself.
    pub fn session_work(&self, status: &Status) -> Work {
        let creator = status.creator.clone().filter(|name| !name.is_empty());
        let caller =
            self.resources.callers.get(&creator.map_or(CallerId::Sessions, CallerId::Named));
        Work::new(caller, Lifetime::Long, None, Cancellation::under(&self.shutdown))
    }

    pub fn session_account(&self, work: &Work) -> Account {
        work.account.part(self.limits.max_session_bytes, "--max-session-bytes")
    }

    /// A memory account with a raised limit, for rebuilding a board. A stored session must load
    /// even if the limit has been lowered, so the usual limit applies only after compaction.
    pub fn recovery_account(&self, work: &Work) -> Account {
        let account = self.session_account(work);
        account.set_limit(self.roomy_bytes());
        account
    }

    /// What a session's board may take while it is rebuilt or jumps. HashLife needs far more room
    /// for the futures that it remembers than for the cells.
    pub fn roomy_bytes(&self) -> u64 {
        self.resources.max_board_bytes.max(self.limits.max_session_bytes.saturating_mul(4))
    }

    /// All sessions renew their horizons at the same moments, so that they share a group commit.
    pub fn next_renewal(&self, interval: Duration) -> Instant {
        let into_interval = self.started.elapsed().as_nanos() % interval.as_nanos();
        Instant::now() + (interval - Duration::from_nanos(into_interval as u64))
    }

    pub async fn find(&self, id: &str) -> Result<Option<StoredSession>> {
        Ok(self.store.list(id, 1).await?.pop().filter(|row| row.id == id))
    }
}
