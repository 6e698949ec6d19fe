//! Background work: renewing the lease, adopting orphaned sessions, probing the store's health, and
//! pruning receipts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio::time::{sleep, timeout};

use super::Sessions;
use crate::error::Result;
use crate::session::state::{Target, failing_over};
use crate::session::store::Lease;
use crate::session::task::Action;

const LEASE_INTERVAL: Duration = Duration::from_millis(500);
const ADOPTION_INTERVAL: Duration = Duration::from_millis(250);

/// Kept low, so that a caller's session never queues behind thousands that are being loaded.
const ADOPTIONS_AT_ONCE: usize = 4;

/// Renews the lease once, and says whether it needs renewing again.
pub(super) async fn renew_lease(sessions: &Arc<Sessions>) -> bool {
    let failure = loop {
        let asked = Instant::now();
        match sessions.backend.store.renew_lease().await {
            Ok(Lease::Unneeded) => return false,
            Ok(Lease::Renewed(time)) => {
                let mut leased = sessions.leased.lock();
                leased.trusted_until = Some(asked + time);
                leased.failure.take().inspect(|_| tracing::info!("serving sessions again"));
                return true;
            }
            Ok(Lease::Lost) => {
                tracing::warn!("the lease ran out; other replicas may have taken sessions");
                sessions.leased.lock().drop_all(failing_over());
                sessions.request_orphan_scan();
            }
            Err(error) => break error,
        }
    };
    let mut leased = sessions.leased.lock();
    if leased.failure.is_none() {
        tracing::warn!(cause = ?failure.to_string(), "sessions stop until the store is back");
    }
    leased.drop_all(failure);
    sessions.request_orphan_scan();
    true
}

pub(super) async fn run_upkeep(sessions: Arc<Sessions>, has_lease: bool) {
    let renewing = async {
        while has_lease && renew_lease(&sessions).await {
            sleep(LEASE_INTERVAL).await;
        }
    };
    let adopting = async {
        let mut was_failing = false;
        loop {
            let failure = adopt_orphans(&sessions).await.err();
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
            probe_store(&sessions).await;
        }
    };
    sessions
        .backend
        .shutdown
        .run_until_cancelled(futures_util::future::join4(
            renewing,
            adopting,
            probing,
            sessions.backend.receipts.keep_pruning(),
        ))
        .await;
}

pub(super) async fn probe_store(sessions: &Arc<Sessions>) {
    let is_up = sessions.backend.store.check().await.is_ok()
        && sessions.leased.lock().check_lease().is_ok();
    sessions.is_store_up.send_if_modified(|was_up| std::mem::replace(was_up, is_up) != is_up);
}

/// Starts the running sessions that nobody holds, without waiting for a client to ask.
async fn adopt_orphans(sessions: &Arc<Sessions>) -> Result<()> {
    sessions.leased.lock().check_lease()?;
    let with_ours = sessions.may_own_orphans.swap(false, Relaxed);
    let ids = sessions.backend.store.running(with_ours).await.inspect_err(|_| {
        sessions.may_own_orphans.fetch_or(with_ours, Relaxed);
    })?;
    let adopt = async |id: String| {
        if !sessions.leased.lock().tasks.contains_key(&id) {
            // The task reports its own failure, and a slow load continues after the timeout.
            let target = Target::own(id);
            drop(timeout(ADOPTION_INTERVAL, sessions.perform(&target, Action::Describe)).await);
        }
    };
    futures_util::stream::iter(ids).map(adopt).buffer_unordered(ADOPTIONS_AT_ONCE).count().await;
    Ok(())
}
