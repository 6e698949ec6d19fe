//! The store that needs no set-up: a redb file in a folder, locked by one server.

mod database;
mod folder;
mod salvage;
mod tables;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use redb::{ReadTransaction, ReadableTable, ReadableTableMetadata, WriteTransaction};
use tokio::task::spawn_blocking;

use super::{
    Acquired, Claim, Created, Lease, NewRecord, PAGE_BYTES, PAGE_ENTRIES, SessionQuota, Store,
    StoredSession, Write, microseconds_now, unavailable,
};
use crate::error::{Reason, Result};
use database::Database;
use folder::Folder;
use tables::{CREATORS, ENTRIES, Outcome, RECEIPT_TIMES, RECEIPTS, SESSIONS};

/// redb has one writer, so pruning uses short transactions to let sessions' writes through.
const RECEIPTS_PER_TRANSACTION: usize = 2000;

static NEXT_EPOCH: AtomicU64 = AtomicU64::new(1);

pub struct Embedded(Arc<Mutex<State>>);

struct State {
    /// The folder's path, or the error that every call gets.
    folder: Result<PathBuf>,
    salvages: bool,
    locked: Option<Arc<Locked>>,
}

/// While the folder is locked, only this process has claims, so their epochs need not be stored.
struct Locked {
    database: Database,
    /// The current fencing epoch of each session, by uid. The lock is held through each write.
    epochs: Mutex<HashMap<String, u64>>,
}

impl State {
    fn locked(&mut self) -> Result<Arc<Locked>> {
        if let Some(locked) = &self.locked {
            return Ok(locked.clone());
        }
        let path = self.folder.clone()?;
        let mut database = Database::new(Folder::lock(&path)?);
        if self.salvages
            && database.check().is_err_and(|error| error.reason() == Reason::SessionDamaged)
        {
            drop(database);
            let folder = Folder::lock(&path)?;
            if let Err(error) = salvage::salvage(&folder) {
                // Each attempt keeps a copy of the damaged file, so retries would fill the disk.
                let error = unavailable(format!("it cannot be salvaged: {error}"));
                self.folder = Err(error.clone());
                return Err(error);
            }
            database = Database::new(folder);
        }
        Ok(self.locked.insert(Locked { database, epochs: Mutex::default() }.into()).clone())
    }
}

fn apply(transaction: &WriteTransaction, write: &Write) -> Outcome<()> {
    let (id, uid) = (write.claim.id.as_str(), write.claim.uid.as_str());
    transaction
        .open_table(SESSIONS)?
        .insert(id, (uid, write.claim.epoch, write.running, &*write.head))?;
    if !write.entries.is_empty() || write.keep_from > 0 {
        let mut entries = transaction.open_table(ENTRIES)?;
        entries.retain_in((uid, 0)..(uid, write.keep_from), |_, _| false)?;
        for (number, entry) in &write.entries {
            entries.insert((uid, *number), entry.as_slice())?;
        }
    }
    if let Some((request_id, receipt)) = &write.receipt {
        transaction.open_table(RECEIPTS)?.insert((uid, request_id.as_str()), receipt.as_slice())?;
        transaction
            .open_table(RECEIPT_TIMES)?
            .insert((microseconds_now(), uid, request_id.as_str()), ())?;
    }
    Ok(())
}

fn remove(transaction: &WriteTransaction, claim: &Claim) -> Outcome<()> {
    let (uid, after_uid) = (claim.uid.as_str(), &*format!("{}\0", claim.uid));
    transaction.open_table(SESSIONS)?.remove(claim.id.as_str())?;
    transaction.open_table(CREATORS)?.remove(claim.id.as_str())?;
    transaction.open_table(ENTRIES)?.retain_in((uid, 0)..(after_uid, 0), |_, _| false)?;
    transaction.open_table(RECEIPTS)?.retain_in((uid, "")..(after_uid, ""), |_, _| false)?;
    Ok(())
}

/// `Done` if a session may be stored under `id`. A session being replaced does not count.
fn check_room(
    transaction: &WriteTransaction,
    id: &str,
    quota: &SessionQuota,
    replaces: bool,
) -> Outcome<Created> {
    let sessions = transaction.open_table(SESSIONS)?;
    if !replaces && sessions.get(id)?.is_some() {
        return Ok(Created::Exists);
    }
    if !replaces && sessions.len()? >= quota.in_all {
        return Ok(Created::Full);
    }
    let (creators, mut own) = (transaction.open_table(CREATORS)?, 0);
    if creators.len()? >= quota.for_creator {
        for row in creators.iter()? {
            let (other, creator) = row?;
            own += u64::from(creator.value() == quota.creator && other.value() != id);
        }
    }
    Ok(if own >= quota.for_creator { Created::CreatorFull } else { Created::Done })
}

impl Embedded {
    /// Where sessions are kept if no store is named.
    pub fn default_folder() -> Result<PathBuf, &'static str> {
        let folder = dirs::data_local_dir().map(|folder| folder.join("lifestream"));
        folder.ok_or("there is no data directory; give --store")
    }

    pub fn exists_in(folder: &Path) -> bool {
        [folder::VERSION, folder::DATABASE].iter().any(|name| folder.join(name).exists())
    }

    /// The folder is opened at first use, and at each later use until that succeeds. A salvage is
    /// tried only once.
    pub fn new(folder: Result<PathBuf, &'static str>, salvages: bool) -> Self {
        let folder = folder.map_err(unavailable);
        Self(Arc::new(Mutex::new(State { folder, salvages, locked: None })))
    }

    async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Locked) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.0.clone();
        let job = move || {
            let locked = state.lock().locked()?;
            job(&locked)
        };
        spawn_blocking(job).await.map_err(unavailable)?
    }

    async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&ReadTransaction) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.with(|locked| locked.database.read(job)).await
    }
}

#[async_trait]
impl Store for Embedded {
    fn is_shared(&self) -> bool {
        false
    }

    async fn create(
        &self,
        NewRecord { first, quota }: NewRecord,
        replaces: Option<Claim>,
    ) -> Result<Created> {
        self.with(move |Locked { database, epochs }| {
            let mut epochs = epochs.lock();
            if replaces.as_ref().is_some_and(|old| epochs.get(&old.uid) != Some(&old.epoch)) {
                return Ok(Created::Exists);
            }
            let outcome = database.add(|transaction| {
                let id = first.claim.id.as_str();
                let verdict = check_room(transaction, id, &quota, replaces.is_some())?;
                if verdict == Created::Done {
                    replaces.iter().try_for_each(|old| remove(transaction, old))?;
                    transaction.open_table(CREATORS)?.insert(id, quota.creator.as_str())?;
                    apply(transaction, &first)?;
                }
                Ok(verdict)
            });
            // Even a failed write may have happened, so an error also ends the old claim.
            if let (Some(old), Ok(Created::Done) | Err(_)) = (&replaces, &outcome) {
                epochs.remove(&old.uid);
            }
            outcome
        })
        .await
    }

    async fn acquire(&self, id: &str) -> Result<Acquired> {
        let id = id.to_owned();
        self.with(move |Locked { database, epochs }| {
            let mut epochs = epochs.lock();
            database.read(|transaction| {
                let sessions = transaction.open_table(SESSIONS)?;
                let Some(row) = sessions.get(id.as_str())? else { return Ok(Acquired::Missing) };
                let (uid, _, _, head) = row.value();
                let epoch = NEXT_EPOCH.fetch_add(1, Relaxed);
                epochs.insert(uid.into(), epoch);
                Ok(Acquired::Mine(Claim { id: id.clone(), uid: uid.into(), epoch }, head.into()))
            })
        })
        .await
    }

    async fn write(&self, batch: Vec<Write>) -> Result<Vec<bool>> {
        self.with(move |Locked { database, epochs }| {
            let epochs = epochs.lock();
            database.add(|transaction| {
                let fenced = |write: &Write| {
                    if epochs.get(&write.claim.uid) != Some(&write.claim.epoch) {
                        return Ok(false);
                    }
                    apply(transaction, write).map(|()| true)
                };
                batch.iter().map(fenced).collect()
            })
        })
        .await
    }

    async fn delete(&self, claim: &Claim) -> Result<bool> {
        let claim = claim.clone();
        self.with(move |Locked { database, epochs }| {
            let mut epochs = epochs.lock();
            if epochs.get(&claim.uid) != Some(&claim.epoch) {
                return Ok(false);
            }
            // Even a failed deletion may have happened, so the claim ends in any case.
            epochs.remove(&claim.uid);
            database.remove(|transaction| remove(transaction, &claim)).map(|()| true)
        })
        .await
    }

    async fn list(&self, first_id: &str, count: usize) -> Result<Vec<StoredSession>> {
        let first_id = first_id.to_owned();
        self.read(move |transaction| {
            let sessions = transaction.open_table(SESSIONS)?;
            let mut rows = Vec::new();
            for found in sessions.range(first_id.as_str()..)?.take(count) {
                let (id, row) = found?;
                let (uid, _, _, head) = row.value();
                rows.push(StoredSession {
                    id: id.value().into(),
                    uid: uid.into(),
                    head: head.into(),
                });
            }
            Ok(rows)
        })
        .await
    }

    async fn entries(&self, uid: &str, first: u64) -> Result<Vec<(u64, Vec<u8>)>> {
        let uid = uid.to_owned();
        self.read(move |transaction| {
            let entries = transaction.open_table(ENTRIES)?;
            let (mut page, mut bytes) = (Vec::new(), 0);
            for found in entries.range((uid.as_str(), first)..=(uid.as_str(), u64::MAX))? {
                let (key, entry) = found?;
                bytes += entry.value().len();
                page.push((key.value().1, entry.value().to_vec()));
                if page.len() >= PAGE_ENTRIES || bytes >= PAGE_BYTES {
                    break;
                }
            }
            Ok(page)
        })
        .await
    }

    async fn receipt(&self, uid: &str, request_id: &str) -> Result<Option<Vec<u8>>> {
        let (uid, request_id) = (uid.to_owned(), request_id.to_owned());
        self.read(move |transaction| {
            let receipts = transaction.open_table(RECEIPTS)?;
            Ok(receipts
                .get((uid.as_str(), request_id.as_str()))?
                .map(|receipt| receipt.value().to_vec()))
        })
        .await
    }

    async fn prune_receipts(&self, older_than: Duration) -> Result<u64> {
        let cutoff = microseconds_now().saturating_sub(older_than.as_micros() as u64);
        let survey = move |transaction: &ReadTransaction| {
            let oldest =
                transaction.open_table(RECEIPT_TIMES)?.first()?.map(|(key, _)| key.value().0);
            Ok((
                oldest.is_some_and(|time| time <= cutoff),
                transaction.open_table(RECEIPTS)?.len()?,
            ))
        };
        let prune_some = move |transaction: &WriteTransaction| {
            let (mut times, mut receipts) =
                (transaction.open_table(RECEIPT_TIMES)?, transaction.open_table(RECEIPTS)?);
            for _ in 0..RECEIPTS_PER_TRANSACTION {
                let is_old = times.first()?.is_some_and(|(key, _)| key.value().0 <= cutoff);
                let Some((key, _)) = (if is_old { times.pop_first()? } else { None }) else {
                    break;
                };
                receipts.remove((key.value().1, key.value().2))?;
            }
            Ok(())
        };
        loop {
            match self.read(survey).await? {
                (true, _) => self.with(move |locked| locked.database.remove(prune_some)).await?,
                (false, left) => return Ok(left),
            }
        }
    }

    /// After a failure, this opens the file again.
    async fn check(&self) -> Result<()> {
        self.with(|locked| locked.database.check()).await
    }

    async fn running(&self, with_ours: bool) -> Result<Vec<String>> {
        if !with_ours {
            return Ok(Vec::new());
        }
        self.read(|transaction| {
            let mut ids = Vec::new();
            for found in transaction.open_table(SESSIONS)?.iter()? {
                let (id, row) = found?;
                ids.extend(row.value().2.then(|| id.value().to_owned()));
            }
            Ok(ids)
        })
        .await
    }

    async fn renew_lease(&self) -> Result<Lease> {
        Ok(Lease::Unneeded)
    }

    async fn close(&self) -> Result<()> {
        let state = self.0.clone();
        let close = move || {
            let folder = Err(unavailable("it is closed"));
            *state.lock() = State { folder, salvages: false, locked: None }
        };
        spawn_blocking(close).await.map_err(unavailable)
    }
}
