//! The redb file: checked whole when it is opened, opened again after a failure, and kept small.
//!
//! redb checks no checksum on a plain read, and may panic on a damaged page. And one bit that no
//! checksum covers chooses between its last two commits, so commits are counted outside it too.

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use redb::{
    CompactionMode, DatabaseError, ReadTransaction, ReadableDatabase, ReadableTable,
    ReadableTableMetadata, WriteTransaction,
};

use super::folder::{Folder, locked, unavailable_at};
use super::tables::{self, COMMITS, Outcome};
use crate::error::{Error, Reason, Result};
use crate::files::open_private;
use crate::session::store::{FORMAT_VERSION, unavailable};

const CACHE_BYTES: usize = 16 << 20;

/// redb doubles its file as it grows, so only a file well over twice its contents is compacted.
const WASTE_FACTOR: u64 = 4;
const HARMLESS_WASTE_BYTES: u64 = 4 << 20;

/// The next check for waste waits this many times as long as the last, with its compaction, took.
const REST_FACTOR: u32 = 100;
const LEAST_REST: Duration = Duration::from_secs(1);

/// For this long after the disk was full, each removal is followed by a compaction.
const SHORTAGE_TIME: Duration = Duration::from_secs(600);

enum State {
    Closed,
    Open(redb::Database),
    /// Never reopened, or every call would check the whole file again.
    Damaged(Error),
}

pub struct Database {
    state: RwLock<State>,
    /// Also the lock that admits one writer at a time.
    writer: Mutex<CompactionSchedule>,
    /// When the disk was last found full.
    last_full: Mutex<Option<Instant>>,
    folder: Folder,
}

/// When to look for wasted space next.
struct CompactionSchedule {
    not_before: Instant,
    has_changed: bool,
}

pub fn without_panic<T>(job: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let nonsense = |_| Err(redb::Error::Corrupted("a page makes no sense".into()));
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(nonsense)
}

impl Database {
    pub fn new(folder: Folder) -> Self {
        let writer = CompactionSchedule { not_before: Instant::now(), has_changed: true }.into();
        Self { state: State::Closed.into(), writer, last_full: None.into(), folder }
    }

    fn explain(&self, error: redb::Error) -> Error {
        use redb::Error::*;
        let folder = self.folder.path();
        match error {
            DatabaseAlreadyOpen => locked(folder),
            Io(error)
                if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                self.folder.give_up_spare_room();
                *self.last_full.lock() = Some(Instant::now());
                unavailable(format!(
                    "the disk of {} is full; delete sessions, or make room",
                    folder.display()
                ))
            }
            Io(error)
                if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                self.folder.damaged(error)
            }
            Corrupted(cause) => self.folder.damaged(cause),
            UpgradeRequired(_) | TableTypeMismatch(_) | TableDoesNotExist(_) => {
                self.folder.damaged(error)
            }
            _ => unavailable_at(folder, error),
        }
    }

    fn open(&self) -> Result<redb::Database> {
        let version = self.folder.version()?;
        if version > 0 && self.folder.database_bytes() == 0 {
            return Err(self.folder.damaged("it is empty or missing"));
        }
        let opening = || {
            if (1..FORMAT_VERSION).contains(&version) {
                // A server of format 1 locks only the database, and may be writing to it.
                if let Err(error @ DatabaseError::DatabaseAlreadyOpen) =
                    redb::Builder::new().open_read_only(self.folder.database())
                {
                    return Err(error.into());
                }
                self.folder.keep_old_format(version)?;
            }
            let mut builder = redb::Builder::new();
            builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
            open_private(&self.folder.database())?;
            let database = builder.create(self.folder.database())?;
            let known_commits = self.folder.commits()?;
            self.commit(&database, |transaction| {
                if count_commits(transaction)? < known_commits {
                    return Err(redb::Error::Corrupted("its latest changes are missing".into()));
                }
                tables::create(transaction)
            })?;
            // This is the whole migration, since old records stay as they are. It happens under the
            // database's lock, so no older server is running, and before any new record is written.
            if version < FORMAT_VERSION {
                self.folder.write_version()?;
            }
            self.folder.sync()?;
            Ok(database)
        };
        without_panic(opening).map_err(|error| self.explain(error))
    }

    fn commit<T>(
        &self,
        database: &redb::Database,
        change: impl FnOnce(&WriteTransaction) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut transaction = database.begin_write()?;
        // Otherwise, redb would take a damaged last commit for an unfinished one, and drop it.
        transaction.set_two_phase_commit(true);
        let result = change(&transaction)?;
        let commits = count_commits(&transaction)? + 1;
        transaction.open_table(COMMITS)?.insert((), commits)?;
        transaction.commit()?;
        self.folder.note_commits(commits)?;
        Ok(result)
    }

    fn opened(&self) -> Result<RwLockReadGuard<'_, State>> {
        let state = self.state.read();
        if !matches!(*state, State::Closed) {
            return Ok(state);
        }
        drop(state);
        let mut state = self.state.write();
        if matches!(*state, State::Closed) {
            // A first try that finds the disk full deletes the spare file, so a second may succeed.
            let had_spare_room = self.folder.has_spare_room();
            let again = |error| {
                if had_spare_room && !self.folder.has_spare_room() {
                    self.open()
                } else {
                    Err(error)
                }
            };
            *state = match self.open().or_else(again) {
                Ok(database) => State::Open(database),
                Err(error) if error.reason() == Reason::SessionDamaged => State::Damaged(error),
                Err(error) => return Err(error),
            };
        }
        Ok(RwLockWriteGuard::downgrade(state))
    }

    /// redb must be opened again after a failure.
    fn close_after(&self, error: redb::Error) -> Error {
        let mut state = self.state.write();
        if matches!(*state, State::Open(_)) {
            let broken = std::mem::replace(&mut *state, State::Closed);
            drop(catch_unwind(AssertUnwindSafe(|| drop(broken))));
        }
        self.explain(error)
    }

    fn with<T>(&self, job: impl FnOnce(&redb::Database) -> Outcome<T>) -> Result<T> {
        let outcome = match &*self.opened()? {
            State::Open(database) => without_panic(|| job(database)),
            State::Damaged(error) => return Err(error.clone()),
            State::Closed => Err(redb::Error::DatabaseClosed),
        };
        outcome.map_err(|error| self.close_after(error))
    }

    pub fn read<T>(&self, job: impl FnOnce(&ReadTransaction) -> Outcome<T>) -> Result<T> {
        self.with(|database| job(&database.begin_read()?))
    }

    /// A change that may grow the file. Refused unless the spare file, which deletions need, exists
    /// or can be made.
    pub fn add<T>(&self, change: impl FnOnce(&WriteTransaction) -> Outcome<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        writer.has_changed = true;
        self.folder.keep_spare_room().map_err(|error| self.explain(error.into()))?;
        self.with(|database| self.commit(database, change))
    }

    /// A change that frees room, and so must work on a full disk.
    pub fn remove<T>(&self, change: impl Fn(&WriteTransaction) -> Outcome<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        writer.has_changed = true;
        let attempt = || self.with(|database| self.commit(database, &change));
        let result = attempt()
            .or_else(|error| if self.folder.has_spare_room() { Err(error) } else { attempt() })?;
        if self.last_full.lock().is_some_and(|time| time.elapsed() < SHORTAGE_TIME) {
            self.folder.give_up_spare_room();
            drop(self.compact());
        }
        Ok(result)
    }

    fn compact(&self) -> Result<()> {
        let outcome = match &mut *self.state.write() {
            State::Open(database) => {
                without_panic(|| Ok(database.compact(CompactionMode::Balanced)?))
            }
            _ => Ok(false),
        };
        outcome.map(drop).map_err(|error| self.close_after(error))
    }

    /// Checks that the database can be written to, and compacts it if it is mostly free space.
    pub fn check(&self) -> Result<()> {
        self.with(|_| Ok(()))?;
        let started = Instant::now();
        let is_time = {
            let mut writer = self.writer.lock();
            self.folder.keep_spare_room().map_err(|error| self.explain(error.into()))?;
            started >= writer.not_before && std::mem::take(&mut writer.has_changed)
        };
        let file_bytes = self.folder.database_bytes();
        if is_time && file_bytes > HARMLESS_WASTE_BYTES {
            if file_bytes > WASTE_FACTOR * self.read(used_bytes)? + HARMLESS_WASTE_BYTES {
                self.compact()?;
            }
            self.writer.lock().not_before =
                started + LEAST_REST.max(REST_FACTOR * started.elapsed());
        }
        Ok(())
    }
}

fn count_commits(transaction: &WriteTransaction) -> Outcome<u64> {
    Ok(transaction.open_table(COMMITS)?.get(())?.map_or(0, |count| count.value()))
}

fn used_bytes(transaction: &ReadTransaction) -> Outcome<u64> {
    let bytes_of = |table| {
        let stats = transaction.open_untyped_table(table)?.stats()?;
        Ok(stats.stored_bytes() + stats.metadata_bytes() + stats.fragmented_bytes())
    };
    transaction.list_tables()?.map(bytes_of).sum()
}
