//! Where sessions are kept. A store holds opaque bytes (see `state::record`), and guarantees atomic
//! writes and one owner per session at a time.

mod embedded;
mod postgres;

#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use crate::error::{Error, Reason, Result};
pub use embedded::Embedded;
pub use postgres::{Postgres, names_a_database};

/// The version of the tables' layout, and of the records in them.
pub const FORMAT_VERSION: u8 = 3;

/// The tracing target for migrations, which client commands log too.
pub const MIGRATION_LOG: &str = "lifestream::migration";

/// [`Store::entries`] stops after the entry that reaches either of these.
const PAGE_ENTRIES: usize = 512;
const PAGE_BYTES: usize = 1 << 20;

/// A fencing token: the right to write to a session, until the next `acquire` raises the epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub id: String,
    pub uid: String,
    pub epoch: u64,
}

/// Changes that happen together or not at all.
#[derive(Clone)]
pub struct Write {
    pub claim: Claim,
    pub head: Vec<u8>,
    pub running: bool,
    /// New log entries, each with its number.
    pub entries: Vec<(u64, Vec<u8>)>,
    /// A request id and its receipt.
    pub receipt: Option<(String, Vec<u8>)>,
    /// Entries with lower numbers are removed.
    pub keep_from: u64,
}

#[derive(Debug, PartialEq)]
pub struct StoredSession {
    pub id: String,
    pub uid: String,
    pub head: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Created {
    Done,
    Exists,
    Full,
    CreatorFull,
}

/// How many sessions there may be, over all replicas.
#[derive(Clone)]
pub struct SessionQuota {
    pub in_all: u64,
    /// The creator whom the new session counts against.
    pub creator: String,
    pub for_creator: u64,
}

/// A session that is not stored yet.
#[derive(Clone)]
pub struct NewRecord {
    pub first: Write,
    pub quota: SessionQuota,
}

/// How other replicas reach a server.
#[derive(Clone, Debug, PartialEq)]
pub struct Replica {
    pub address: String,
    /// Other replicas present this to prove that they can read the store.
    pub secret: String,
}

#[derive(Debug, PartialEq)]
pub enum Acquired {
    /// This server now owns the session. The bytes are its head.
    Mine(Claim, Vec<u8>),
    /// Another live replica owns the session.
    Elsewhere(Replica),
    Missing,
}

#[derive(Debug, PartialEq)]
pub enum Lease {
    /// No other server can share this store.
    Unneeded,
    /// Renewed: no session is taken over within this time, counted from the request.
    Renewed(Duration),
    /// The lease had expired, so others may own our sessions. This server is now a new replica.
    Lost,
}

/// After an error, a write may or may not have happened.
#[async_trait]
pub trait Store: Send + Sync {
    /// Whether other servers may use it at the same time.
    fn is_shared(&self) -> bool;

    /// Adds a session without an owner. The session that it `replaces` is deleted in the same
    /// transaction, or else stays whole. If that claim is stale, the result is `Exists`.
    async fn create(&self, new: NewRecord, replaces: Option<Claim>) -> Result<Created>;

    /// Takes a session that no other live replica has. Every earlier claim is then stale.
    async fn acquire(&self, id: &str) -> Result<Acquired>;

    /// Makes durable each write whose claim still holds, and says which did.
    async fn write(&self, batch: Vec<Write>) -> Result<Vec<bool>>;

    /// Returns false, and deletes nothing, if the claim is stale.
    async fn delete(&self, claim: &Claim) -> Result<bool>;

    /// In order of id, starting at `first_id`.
    async fn list(&self, first_id: &str, count: usize) -> Result<Vec<StoredSession>>;

    /// One page of log entries in order, starting at number `first`.
    async fn entries(&self, uid: &str, first: u64) -> Result<Vec<(u64, Vec<u8>)>>;

    async fn receipt(&self, uid: &str, request_id: &str) -> Result<Option<Vec<u8>>>;

    /// Deletes old receipts, and returns how many are left.
    async fn prune_receipts(&self, older_than: Duration) -> Result<u64>;

    /// A health check, for failures that renewing the lease would not reveal.
    async fn check(&self) -> Result<()>;

    /// The ids of running sessions that no live replica has, and of ours too if asked.
    async fn running(&self, with_ours: bool) -> Result<Vec<String>>;

    async fn renew_lease(&self) -> Result<Lease>;

    /// Gives up every session, for good.
    async fn close(&self) -> Result<()>;
}

pub(super) fn microseconds_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64)
}

fn unavailable(cause: impl Display) -> Error {
    Reason::StoreUnavailable.because(format!("the session store is unavailable: {cause}"))
}

fn unknown_format(version: impl Display) -> Error {
    Reason::StoreUnavailable.because(format!(
        "the store has format version {version}, and this server knows only up to \
         {FORMAT_VERSION}; upgrade the server. The store was left untouched"
    ))
}
