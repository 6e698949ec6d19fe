//! Where sessions are kept. A store holds opaque bytes (see `record`), and supplies the two
//! things that they cannot: atomic writes, and one owner at a time.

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

/// The target of the log's lines about migrations, which even a command shows.
pub const MIGRATION_LOG: &str = "lifestream::migration";

/// [`Store::entries`] stops after the entry that reaches either of these.
const PAGE_ENTRIES: usize = 512;
const PAGE_BYTES: usize = 1 << 20;

/// The right to write to a session, until someone acquires it again.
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
    /// By their numbers in the session's log.
    pub entries: Vec<(u64, Vec<u8>)>,
    /// By its request id.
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
    /// With the session's head.
    Mine(Claim, Vec<u8>),
    /// With the owner.
    Elsewhere(Replica),
    Missing,
}

#[derive(Debug, PartialEq)]
pub enum Lease {
    /// No other server can share this store.
    Unneeded,
    /// No session is taken away within this time of asking.
    LeasedTasks(Duration),
    /// It had run out, and others may have our sessions. We go on as a new replica.
    Lost,
}

/// After an error, a write may or may not have happened.
#[async_trait]
pub trait Store: Send + Sync {
    /// Whether other servers may use it at the same time.
    fn is_shared(&self) -> bool;

    /// Adds a session without an owner. The session that it `replaces` is deleted in the same
    /// transaction, or else stays whole. If that claim is void, the result is `Exists`.
    async fn create(&self, new: NewRecord, replaces: Option<Claim>) -> Result<Created>;

    /// Takes a session that no other live replica has. Every earlier claim is then void.
    async fn acquire(&self, id: &str) -> Result<Acquired>;

    /// Makes durable each write whose claim still holds, and says which did.
    async fn write(&self, batch: Vec<Write>) -> Result<Vec<bool>>;

    /// Says whether the claim still held.
    async fn delete(&self, claim: &Claim) -> Result<bool>;

    /// In order of id, starting at `first_id`.
    async fn list(&self, first_id: &str, count: usize) -> Result<Vec<StoredSession>>;

    /// Some entries in order, starting at number `first`.
    async fn entries(&self, uid: &str, first: u64) -> Result<Vec<(u64, Vec<u8>)>>;

    async fn receipt(&self, uid: &str, request_id: &str) -> Result<Option<Vec<u8>>>;

    /// Returns how many are left.
    async fn prune_receipts(&self, older_than: Duration) -> Result<u64>;

    /// Whether the store is usable, as far as the lease does not tell.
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
