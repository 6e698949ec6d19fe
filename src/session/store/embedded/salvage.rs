//! Copying what can still be read out of a damaged database.

use std::fs;

use redb::{Key, ReadableDatabase, ReadableTable, TableDefinition, Value, WriteTransaction};

use super::database::without_panic;
use super::folder::Folder;
use super::tables::{self, CREATORS, ENTRIES, Outcome, RECEIPT_TIMES, RECEIPTS, SESSIONS};
use crate::files::open_private;
use crate::session::store::microseconds_now;

/// Replaces the database with its readable rows, and keeps the damaged file beside it.
pub fn salvage(folder: &Folder) -> Outcome<()> {
    let scratch = tempfile::tempdir_in(folder.path())?;
    let (old_path, new_path) = (scratch.path().join("old"), scratch.path().join("new"));
    if folder.database_bytes() > 0 {
        // Opening a database writes to it, so rows are read from a second copy.
        let kept =
            folder.copy_database(&format!("sessions.damaged-{}.redb", microseconds_now()))?;
        fs::copy(kept, &old_path)?;
    }
    let old = without_panic(|| Ok(redb::Database::create(old_path)?))?;
    open_private(&new_path)?;
    let new = redb::Database::create(&new_path)?;
    let transaction = new.begin_write()?;
    tables::create(&transaction)?;
    let sessions = copy(SESSIONS, &old, &transaction)?;
    copy(CREATORS, &old, &transaction)?;
    copy(ENTRIES, &old, &transaction)?;
    copy(RECEIPTS, &old, &transaction)?;
    copy(RECEIPT_TIMES, &old, &transaction)?;
    transaction.commit()?;
    drop(new);
    drop(without_panic(|| Ok(old.close()?)));
    folder.note_commits(0)?;
    fs::rename(new_path, folder.database())?;
    tracing::warn!(
        sessions,
        "salvaged a damaged store; sessions and their latest changes may be missing"
    );
    Ok(())
}

/// Copies a table from each end up to the damage, and returns the number of rows copied.
fn copy<K: Key, V: Value>(
    definition: TableDefinition<K, V>,
    old: &redb::Database,
    new: &WriteTransaction,
) -> Outcome<u64> {
    let (mut target, mut count) = (new.open_table(definition)?, 0);
    for is_forward in [true, false] {
        let mut written = Ok(());
        drop(without_panic(|| {
            let source = old.begin_read()?.open_table(definition)?;
            let mut rows = source.iter()?;
            while let Some((key, value)) =
                if is_forward { rows.next() } else { rows.next_back() }.transpose()?
            {
                match target.insert(key.value(), value.value()) {
                    Ok(None) => count += 1,
                    Ok(Some(_)) => break,
                    Err(error) => {
                        written = Err(error);
                        break;
                    }
                }
            }
            Ok(())
        }));
        written?;
    }
    Ok(count)
}
