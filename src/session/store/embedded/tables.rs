//! The tables of the database.

use redb::{TableDefinition, WriteTransaction};

pub type Outcome<T> = Result<T, redb::Error>;

/// By id: uid, the epoch of the last write, whether it is running, and head.
pub const SESSIONS: TableDefinition<&str, (&str, u64, bool, &[u8])> =
    TableDefinition::new("sessions");
/// By id: the creator. Sessions from format 1 have no row.
pub const CREATORS: TableDefinition<&str, &str> = TableDefinition::new("creators");
/// By uid and number.
pub const ENTRIES: TableDefinition<(&str, u64), &[u8]> = TableDefinition::new("entries");
/// By uid and request id.
pub const RECEIPTS: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("receipts");
/// Each receipt's time, uid and request id.
pub const RECEIPT_TIMES: TableDefinition<(u64, &str, &str), ()> =
    TableDefinition::new("receipt_times");
/// One row: how many commits there have been.
pub const COMMITS: TableDefinition<(), u64> = TableDefinition::new("commits");

pub fn create(transaction: &WriteTransaction) -> Outcome<()> {
    transaction.open_table(SESSIONS)?;
    transaction.open_table(CREATORS)?;
    transaction.open_table(ENTRIES)?;
    transaction.open_table(RECEIPTS)?;
    transaction.open_table(RECEIPT_TIMES)?;
    Ok(())
}
