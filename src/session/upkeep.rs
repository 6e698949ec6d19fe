//! The chores of a server that holds sessions: its lease, orphans, and the store's health.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::StreamExt;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Sessions;
use super::command::{Action, Target, failing_over};
use super::registry::Handle;
use super::store::Lease;
use crate::error::{Error, Reason, Result};

const LEASE_INTERVAL: Duration = Duration::from_millis(500);
const ADOPTION_INTERVAL: Duration = Duration::from_millis(250);

/// Few, so that a caller's session never queues behind thousands that are being woken.
const ADOPTIONS_AT_ONCE: usize = 4;

/// The tasks that run under the present lease.
#[derive(Default)]
pub struct Held {
    pub tasks: HashMap<String, Handle>,
    /// Cancelled when the lease is in doubt, which ends those tasks.
    pub under_lease: CancellationToken,
    trusted_until: Option<Instant>,
    failure: Option<Error>,
}

impl Held {
    /// Without a lease even a read must be refused: another replica may have moved on.
    pub fn check_lease(&self) -> Result<()> {
        if self.trusted_until.is_some_and(|until| until <= Instant::now()) {
            return Err(self.failure.clone().unwrap_or_else(|| {
                Reason::StoreUnavailable
                    .because("this replica's lease has not been renewed; try again")
            }));
        }
        Ok(())
    }

    fn drop_all(&mut self, failure: Error) {
        (self.trusted_until, self.failure) = (Some(Instant::now()), Some(failure));
        std::mem::take(&mut self.under_lease).cancel();
        self.tasks.clear();
    }
}

impl Sessions {
    /// Renews the lease once, and says whether it needs renewing again.
    pub(super) async fn renew_lease(&self) -> bool {
        let failure = loop {
            let asked = Instant::now();
            match self.store.renew_lease().await {
                Ok(Lease::Unneeded) => return false,
                Ok(Lease::Held(time)) => {
                    let mut held = self.held.lock();
                    held.trusted_until = Some(asked + time);
                    held.failure.take().inspect(|_| tracing::info!("serving sessions again"));
                    return true;
                }
                Ok(Lease::Lost) => {
                    tracing::warn!("the lease ran out; other replicas may have taken sessions");
                    self.held.lock().drop_all(failing_over());
                    self.may_have_dropped_some.store(true, Relaxed);
                }
                Err(error) => break error,
            }
        };
        let mut held = self.held.lock();
        if held.failure.is_none() {
            tracing::warn!(cause = ?failure.to_string(), "sessions stop until the store is back");
        }
        held.drop_all(failure);
        self.may_have_dropped_some.store(true, Relaxed);
        true
    }

    pub(super) async fn keep_up(self: Arc<Self>, has_lease: bool) {
        let renewing = async {
            while has_lease && self.renew_lease().await {
                sleep(LEASE_INTERVAL).await;
            }
        };
        let adopting = async {
            let mut was_failing = false;
            loop {
                let failure = self.adopt_orphans().await.err();
                if let Some(error) = failure.as_ref().filter(|_| !was_failing && !has_lease) {
                    tracing::warn!(cause = ?error.to_string(), "session calls will fail for now");
                }
                was_failing = failure.is_some();
                sleep(ADOPTION_INTERVAL).await;
            }
        };
        let probing = async {
            loop {
                sleep(ADOPTION_INTERVAL).await;
                self.probe_store().await;
            }
        };
        self.shutdown
            .run_until_cancelled(futures_util::future::join4(
                renewing,
                adopting,
                probing,
                self.prune_receipts(),
            ))
            .await;
    }

    pub(super) async fn probe_store(&self) {
        let is_up = self.store.check().await.is_ok() && self.held.lock().check_lease().is_ok();
        self.is_store_up.send_if_modified(|was_up| std::mem::replace(was_up, is_up) != is_up);
    }

    /// Starts the running sessions that nobody holds, without waiting for a client to ask.
    async fn adopt_orphans(self: &Arc<Self>) -> Result<()> {
        self.held.lock().check_lease()?;
        let with_ours = self.may_have_dropped_some.swap(false, Relaxed);
        let ids = self.store.running(with_ours).await.inspect_err(|_| {
            self.may_have_dropped_some.fetch_or(with_ours, Relaxed);
        })?;
        let adopt = async |id: String| {
            if !self.held.lock().tasks.contains_key(&id) {
                // The task reports its own failure, and a slow one goes on without us.
                let target = Target::own(id);
                drop(timeout(ADOPTION_INTERVAL, self.perform(&target, Action::Describe)).await);
            }
        };
        futures_util::stream::iter(ids)
            .map(adopt)
            .buffer_unordered(ADOPTIONS_AT_ONCE)
            .count()
            .await;
        Ok(())
    }
}
