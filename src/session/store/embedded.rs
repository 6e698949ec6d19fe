//! The store that needs no set-up: a redb file in a folder, locked by one server.

use std::fs;
use std::io::{ErrorKind, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use redb::{
    Database, DatabaseError, Durability, ReadableDatabase, ReadableTable, ReadableTableMetadata,
    TableDefinition, WriteTransaction,
};

use super::{
    Acquired, Claim, Created, FORMAT_VERSION, Lease, PAGE_BYTES, PAGE_ENTRIES, Room, Store,
    StoredSession, Write, from_the_future, microseconds_now, unavailable,
};
use crate::error::Result;

/// By id: uid, epoch, whether it is running, and head.
const SESSIONS: TableDefinition<&str, (&str, u64, bool, &[u8])> = TableDefinition::new("sessions");
/// By id: the creator. Sessions from format 1 have no row.
const CREATORS: TableDefinition<&str, &str> = TableDefinition::new("creators");
/// By uid and number.
const ENTRIES: TableDefinition<(&str, u64), &[u8]> = TableDefinition::new("entries");
/// By uid and request id.
const RECEIPTS: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("receipts");
/// Each receipt's time, uid and request id.
const RECEIPT_TIMES: TableDefinition<(u64, &str, &str), ()> = TableDefinition::new("receipt_times");

const CACHE_BYTES: usize = 16 << 20;

/// There is one writer, so pruning takes turns with the sessions.
const RECEIPTS_PER_TRANSACTION: usize = 2000;

type Outcome<T> = Result<T, redb::Error>;

pub struct Embedded(Arc<Mutex<State>>);

struct State {
    /// Or why there is none.
    folder: Result<PathBuf, &'static str>,
    /// redb must be opened again after a failed write.
    database: Option<Arc<Database>>,
}

/// The version has a file of its own, because merely opening a database writes to it. A new
/// folder has version 0.
fn read_version(folder: &Path) -> Result<u8> {
    let path = folder.join("FORMAT");
    match fs::read_to_string(&path) {
        Ok(text) if text.is_empty() => Ok(0),
        Ok(text) => {
            let known =
                text.trim().parse().ok().filter(|version| (1..=FORMAT_VERSION).contains(version));
            known.ok_or_else(|| from_the_future(crate::error::quote(text.trim())))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        Err(error) => Err(unavailable(format!("{}: {error}", path.display()))),
    }
}

/// A crash leaves either the old version or the new.
fn write_version(folder: &Path) -> std::io::Result<()> {
    let draft = folder.join("FORMAT.new");
    let mut file = fs::File::create(&draft)?;
    file.write_all(format!("{FORMAT_VERSION}\n").as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, folder.join("FORMAT"))
}

fn open(folder: &Path) -> Result<Database> {
    let failed = |error: std::io::Error| unavailable(format!("{}: {error}", folder.display()));
    let version = read_version(folder)?;
    fs::create_dir_all(folder).map_err(failed)?;
    let opened =
        Database::builder().set_cache_size(CACHE_BYTES).create(folder.join("sessions.redb"));
    let database = opened.map_err(|error| match error {
        DatabaseError::DatabaseAlreadyOpen => unavailable(format!(
            "{} is locked by another server; call that one (with --server), or give another --store",
            folder.display()
        )),
        other => unavailable(format!("{}: {other}", folder.display())),
    })?;
    let create_tables = |transaction: &WriteTransaction| {
        transaction.open_table(SESSIONS)?;
        transaction.open_table(CREATORS)?;
        transaction.open_table(ENTRIES)?;
        transaction.open_table(RECEIPTS)?;
        transaction.open_table(RECEIPT_TIMES)?;
        Ok(())
    };
    transact(&database, create_tables).map_err(unavailable)?;
    // This is the whole migration, since old records stay as they are. It happens under the
    // database's lock, so no older server is running, and before any new record is written.
    if version < FORMAT_VERSION {
        write_version(folder).map_err(failed)?;
    }
    // The files' names must be as durable as what is in them.
    #[cfg(unix)]
    fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(unavailable)?;
    Ok(database)
}

fn transact<T>(
    database: &Database,
    change: impl FnOnce(&WriteTransaction) -> Outcome<T>,
) -> Outcome<T> {
    let mut transaction = database.begin_write()?;
    // Otherwise, opening after a crash would read the whole file.
    transaction.set_quick_repair(true);
    let result = change(&transaction)?;
    transaction.commit()?;
    Ok(result)
}

fn holds(transaction: &WriteTransaction, claim: &Claim) -> Outcome<bool> {
    let sessions = transaction.open_table(SESSIONS)?;
    let row = sessions.get(claim.id.as_str())?;
    Ok(row.is_some_and(|row| (row.value().0, row.value().1) == (claim.uid.as_str(), claim.epoch)))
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

impl Embedded {
    /// It opens the folder when it is first used, and tries again on each use until it can.
    pub fn new(folder: Result<PathBuf, &'static str>) -> Self {
        Self(Arc::new(Mutex::new(State { folder, database: None })))
    }

    async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Database) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.0.clone();
        let blocking = tokio::task::spawn_blocking(move || {
            let database = match &mut *state.lock() {
                State { database: Some(database), .. } => database.clone(),
                State { folder, database } => {
                    database.insert(open(&folder.clone().map_err(unavailable)?)?.into()).clone()
                }
            };
            job(&database).map_err(|error| {
                state.lock().database.take_if(|current| Arc::ptr_eq(current, &database));
                unavailable(error)
            })
        });
        blocking.await.map_err(unavailable)?
    }

    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&WriteTransaction) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.with(|database| transact(database, change)).await
    }
}

#[async_trait]
impl Store for Embedded {
    async fn create(&self, first: Write, room: Room) -> Result<Created> {
        self.change(move |transaction| {
            let sessions = transaction.open_table(SESSIONS)?;
            if sessions.get(first.claim.id.as_str())?.is_some() {
                return Ok(Created::Exists);
            }
            if sessions.len()? >= room.in_all {
                return Ok(Created::Full);
            }
            let mut creators = transaction.open_table(CREATORS)?;
            if creators.len()? >= room.for_creator {
                let mut rows = creators.iter()?;
                let own = rows.try_fold(0, |own, row| {
                    row.map(|(_, name)| own + u64::from(name.value() == room.creator))
                })?;
                if own >= room.for_creator {
                    return Ok(Created::CreatorFull);
                }
            }
            creators.insert(first.claim.id.as_str(), room.creator.as_str())?;
            drop(sessions);
            apply(transaction, &first).map(|()| Created::Done)
        })
        .await
    }

    async fn acquire(&self, id: &str) -> Result<Acquired> {
        let id = id.to_owned();
        self.with(move |database| {
            let mut transaction = database.begin_write()?;
            // The epoch becomes durable with the first write that it fences. Until then a
            // crash may undo it, so it comes from the clock and is not given out twice.
            transaction.set_durability(Durability::None)?;
            let mut sessions = transaction.open_table(SESSIONS)?;
            let Some(row) = sessions.get(id.as_str())? else { return Ok(Acquired::Missing) };
            let (uid, epoch, running, head) = row.value();
            let (uid, head, epoch) =
                (uid.to_owned(), head.to_vec(), microseconds_now().max(epoch.wrapping_add(1)));
            drop(row);
            sessions.insert(id.as_str(), (uid.as_str(), epoch, running, head.as_slice()))?;
            drop(sessions);
            transaction.commit()?;
            Ok(Acquired::Mine(Claim { id, uid, epoch }, head))
        })
        .await
    }

    async fn write(&self, batch: Vec<Write>) -> Result<Vec<bool>> {
        self.change(move |transaction| {
            let fenced = |write: &Write| match holds(transaction, &write.claim)? {
                true => apply(transaction, write).map(|()| true),
                false => Ok(false),
            };
            batch.iter().map(fenced).collect()
        })
        .await
    }

    async fn delete(&self, claim: &Claim) -> Result<bool> {
        let claim = claim.clone();
        self.change(move |transaction| {
            if !holds(transaction, &claim)? {
                return Ok(false);
            }
            let (uid, after_uid) = (claim.uid.as_str(), format!("{}\0", claim.uid));
            transaction.open_table(SESSIONS)?.remove(claim.id.as_str())?;
            transaction.open_table(CREATORS)?.remove(claim.id.as_str())?;
            transaction
                .open_table(ENTRIES)?
                .retain_in((uid, 0)..(after_uid.as_str(), 0), |_, _| false)?;
            transaction
                .open_table(RECEIPTS)?
                .retain_in((uid, "")..(after_uid.as_str(), ""), |_, _| false)?;
            Ok(true)
        })
        .await
    }

    async fn list(&self, first_id: &str, count: usize) -> Result<Vec<StoredSession>> {
        let first_id = first_id.to_owned();
        self.with(move |database| {
            let sessions = database.begin_read()?.open_table(SESSIONS)?;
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
        self.with(move |database| {
            let entries = database.begin_read()?.open_table(ENTRIES)?;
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
        self.with(move |database| {
            let receipts = database.begin_read()?.open_table(RECEIPTS)?;
            Ok(receipts
                .get((uid.as_str(), request_id.as_str()))?
                .map(|receipt| receipt.value().to_vec()))
        })
        .await
    }

    async fn prune_receipts(&self, older_than: Duration) -> Result<u64> {
        let cutoff = microseconds_now().saturating_sub(older_than.as_micros() as u64);
        let survey = move |database: &Database| {
            let transaction = database.begin_read()?;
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
            match self.with(survey).await? {
                (true, _) => self.change(prune_some).await?,
                (false, left) => return Ok(left),
            }
        }
    }

    /// After a failure, this opens the file again.
    async fn check(&self) -> Result<()> {
        self.with(|_| Ok(())).await
    }

    async fn running(&self, with_ours: bool) -> Result<Vec<String>> {
        if !with_ours {
            return Ok(Vec::new());
        }
        self.with(|database| {
            let mut ids = Vec::new();
            for found in database.begin_read()?.open_table(SESSIONS)?.iter()? {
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
        let close = move || *state.lock() = State { folder: Err("it is closed"), database: None };
        tokio::task::spawn_blocking(close).await.map_err(unavailable)
    }
}
