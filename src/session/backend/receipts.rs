//! Idempotency. A *receipt* is the stored reply to a request that had a request id, and a retry
//! gets that reply again.
//!
//! A receipt is never dropped early. When there are too many, new request ids are refused.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::error::{Error, Reason, Result};
use crate::session::state::{Key, Receipt, Status};
use crate::session::store::Store;
use crate::work::{Caller, CallerId};

/// The API promises an hour. The rest allows for clocks that are set forward.
const LIFETIME_MINUTES: usize = 75;
const MINUTE: Duration = Duration::from_secs(60);

/// An idempotency key, which makes a change safe to retry.
#[derive(Clone)]
pub struct RequestKey {
    /// Prefixed with the caller's name or network, so that callers' ids cannot collide.
    pub request_id: String,
    /// A hash of the whole request, which tells a retry from a different request with the same id.
    pub digest: Vec<u8>,
    caller: Arc<Caller>,
}

impl RequestKey {
    pub fn new(caller: &Arc<Caller>, request_id: &str, digest: Vec<u8>) -> Self {
        let request_id = match &caller.id {
            CallerId::Named(name) => format!("\0{name}\0{request_id}"),
            CallerId::Anonymous(network) => format!("\0\0{network}\0{request_id}"),
            // No prefix, as in store format 1.
            _ => request_id.to_owned(),
        };
        Self { request_id, digest, caller: caller.clone() }
    }
}

#[derive(Default)]
struct ReceiptCounts {
    /// The store's last count, plus the receipts that this replica has added since.
    stored: u64,
    /// How many unexpired receipts each caller and group has added through this replica.
    by_caller: HashMap<CallerId, u64>,
    /// `by_caller` split by minute, newest first, so that expired counts can be subtracted.
    minutes: VecDeque<HashMap<CallerId, u64>>,
}

impl ReceiptCounts {
    fn check_room(&self, caller: &Caller, max_stored: u64) -> Result<()> {
        for caller in caller.with_group() {
            let limit = caller.quota().max_request_ids;
            if self.by_caller.get(&caller.id).copied().unwrap_or(0) >= limit {
                let things = format!("request ids from the last {LIFETIME_MINUTES} minutes");
                let keys = ["max_request_ids", "max_total_request_ids"];
                let oldest = self.minutes.iter().rposition(|ids| ids.contains_key(&caller.id));
                let wait = MINUTE * (LIFETIME_MINUTES + 1 - oldest.unwrap_or(0)) as u32;
                return Err(caller.refusal(keys, limit, &things).retry_after(wait));
            }
        }
        if self.stored >= max_stored {
            let message = "the store has all the request ids that it allows; try again later";
            return Err(Reason::ServerBusy
                .because(message)
                .with_limit(max_stored, "--max-request-ids"));
        }
        Ok(())
    }

    fn add(&mut self, request_key: &RequestKey) {
        self.stored += 1;
        if self.minutes.is_empty() {
            self.next_minute();
        }
        for caller in request_key.caller.with_group() {
            *self.by_caller.entry(caller.id.clone()).or_default() += 1;
            *self.minutes[0].entry(caller.id.clone()).or_default() += 1;
        }
    }

    fn next_minute(&mut self) {
        self.minutes.push_front(HashMap::default());
        let kept = self.minutes.len().min(LIFETIME_MINUTES + 1);
        for (id, count) in self.minutes.drain(kept..).flatten() {
            if let Some(total) = self.by_caller.remove(&id).filter(|&total| total > count) {
                self.by_caller.insert(id, total - count);
            }
        }
    }
}

pub struct Receipts {
    store: Arc<dyn Store>,
    max_stored: u64,
    counts: Mutex<ReceiptCounts>,
}

impl Receipts {
    pub fn new(store: Arc<dyn Store>, max_stored: u64) -> Self {
        Self { store, max_stored, counts: Mutex::default() }
    }

    /// Counts a receipt that is about to be stored.
    pub fn add(&self, request_key: &RequestKey) {
        self.counts.lock().add(request_key);
    }

    /// The stored reply, if this request is a retry. A new request fails at the limit on receipts.
    pub async fn stored_reply(
        &self,
        uid: &str,
        request_key: Option<&RequestKey>,
    ) -> Result<Option<Status>> {
        let Some(RequestKey { request_id, digest, .. }) = request_key else { return Ok(None) };
        let Some(sealed) = self.store.receipt(uid, request_id).await? else {
            return self.check_room_for(request_key).map(|()| None);
        };
        let receipt: Receipt = Key::Receipt { uid, request_id }.open(&sealed)?;
        if receipt.digest != *digest {
            return Err(Error::invalid(
                "request_id",
                "it was already used for a different request",
            ));
        }
        receipt.reply.try_into().map(Some)
    }

    pub fn check_room_for(&self, request_key: Option<&RequestKey>) -> Result<()> {
        let Some(RequestKey { caller, .. }) = request_key else { return Ok(()) };
        let has_room = self.counts.lock().check_room(caller, self.max_stored);
        has_room.map_err(|error| error.in_field("request_id"))
    }

    /// Removes old receipts each minute, and counts what all replicas have stored.
    pub async fn keep_pruning(&self) {
        for minute in 0.. {
            // After an outage of any length, clients get a few minutes to repeat their requests.
            let minutes = if minute < 5 { 100 * 365 * 24 * 60 } else { LIFETIME_MINUTES as u32 };
            match self.store.prune_receipts(MINUTE * minutes).await {
                Ok(left) => self.counts.lock().stored = left,
                Err(error) => {
                    tracing::debug!(cause = ?error.to_string(), "old receipts stay for now")
                }
            }
            sleep(MINUTE).await;
            self.counts.lock().next_minute();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::work::testing::callers;
    use crate::work::{Quota, Quotas};

    #[test]
    fn a_request_id_counts_against_its_caller_until_its_receipt_may_go() {
        let (callers, mut counts) = (callers(1, 1 << 30), ReceiptCounts::default());
        callers.set_quotas(Quotas::defaults(Quota { max_request_ids: 4, ..Quota::UNLIMITED }));
        let caller = callers.get(&CallerId::Named("a".into()));
        counts.add(&RequestKey::new(&caller, "x", Vec::new()));
        for minutes in (1..=LIFETIME_MINUTES as u32 + 1).rev() {
            let refusal = counts.check_room(&caller, 9).unwrap_err();
            assert_eq!(refusal.reason(), Reason::QuotaExceeded);
            assert_eq!(refusal.details().wait, Some(MINUTE * minutes));
            counts.next_minute();
        }
        assert!(counts.check_room(&caller, 9).is_ok() && counts.by_caller.is_empty());
    }
}
