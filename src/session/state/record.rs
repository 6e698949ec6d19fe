//! The stored format, which `docs/store-format.md` describes. These messages are separate from the
//! API's, so that either can change alone. Never reuse or retype a tag.

use prost::{Enumeration, Message, Oneof};

use crate::edit::Edit;
use crate::error::{Error, Result, damaged};
use crate::session::store::FORMAT_VERSION;

/// A frame's place in a session's history. Each edit adds one to the revision.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct Position {
    #[prost(uint64, tag = 1)]
    pub generation: u64,
    #[prost(uint64, tag = 2)]
    pub revision: u64,
}

impl Position {
    /// The smallest position greater than this one.
    pub fn just_after(self) -> Self {
        Self { revision: self.revision + 1, ..self }
    }
}

/// A [`Status`](super::Status) as it is stored.
#[derive(Clone, PartialEq, Message)]
pub struct StatusRecord {
    #[prost(string, tag = 1)]
    pub id: String,
    #[prost(string, tag = 2)]
    pub uid: String,
    /// `width`, `height` and `wraps` apply only if `grid` is empty: in format 1, and for dead edges
    /// under B0. The sides are 0 on the plane.
    #[prost(uint32, tag = 3)]
    pub width: u32,
    #[prost(uint32, tag = 4)]
    pub height: u32,
    #[prost(bool, tag = 5)]
    pub wraps: bool,
    #[prost(string, tag = 6)]
    pub rule: String,
    #[prost(bool, tag = 7)]
    pub paused: bool,
    #[prost(double, tag = 8)]
    pub generations_per_second: f64,
    #[prost(message, required, tag = 9)]
    pub position: Position,
    #[prost(uint64, tag = 10)]
    pub population: u64,
    #[prost(uint64, tag = 11)]
    pub oldest_generation: u64,
    #[prost(uint64, tag = 12)]
    pub created_microseconds: u64,
    #[prost(message, optional, tag = 13)]
    pub fault: Option<Fault>,
    /// Absent in format 1.
    #[prost(string, optional, tag = 14)]
    pub creator: Option<String>,
    #[prost(enumeration = "Sharing", tag = 15)]
    pub sharing: i32,
    #[prost(enumeration = "WhenSettled", tag = 16)]
    pub when_settled: i32,
    /// Golly's suffix, such as `T64,32`, with Golly's meaning. It is empty for the plane.
    #[prost(string, tag = 17)]
    pub grid: String,
    #[prost(string, optional, tag = 18)]
    pub imported_from: Option<String>,
    /// Before format 3, `population` counted the cells of a finite board that differ from the
    /// background.
    #[prost(bool, tag = 19)]
    pub counts_true_states: bool,
    #[prost(double, optional, tag = 20)]
    pub soup_density: Option<f64>,
    /// Empty unless `rule` is the name of a table, whose tree is in each checkpoint.
    #[prost(uint32, repeated, tag = 21)]
    pub table_colours: Vec<u32>,
}

/// What callers other than the creator and admins may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Sharing {
    Watch = 0,
    Private = 1,
    Draw = 2,
}

/// What a running session does once its board has died out or repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum WhenSettled {
    Continue = 0,
    Pause = 1,
    Reseed = 2,
}

#[derive(Clone, PartialEq, Message)]
pub struct Fault {
    #[prost(string, tag = 1)]
    pub reason: String,
    #[prost(string, tag = 2)]
    pub message: String,
}

impl Fault {
    pub fn of(error: &Error) -> Self {
        Self { reason: error.reason_name().into(), message: error.to_string() }
    }
}

/// A [`Head`](crate::session::history::Head) as it is stored.
#[derive(Clone, PartialEq, Message)]
pub struct HeadRecord {
    #[prost(message, required, tag = 1)]
    pub status: StatusRecord,
    #[prost(uint64, tag = 2)]
    pub horizon: u64,
    #[prost(uint64, tag = 3)]
    pub next_entry: u64,
    #[prost(uint64, tag = 4)]
    pub running_milliseconds: u64,
    #[prost(message, repeated, tag = 5)]
    pub segments: Vec<Segment>,
    #[prost(uint64, optional, tag = 6)]
    pub last_edited_generation: Option<u64>,
    /// The horizon's budget of work. Absent in format 1, and on a finite board.
    #[prost(uint64, optional, tag = 7)]
    pub horizon_cell_steps: Option<u64>,
}

/// A checkpoint, and the entries after it up to the next.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Segment {
    #[prost(uint64, tag = 1)]
    pub first_entry: u64,
    #[prost(message, required, tag = 2)]
    pub position: Position,
    /// The checkpoint follows an edit in the same generation, so it misses that generation's first
    /// frames.
    #[prost(bool, tag = 3)]
    pub starts_after_edit: bool,
    #[prost(uint64, tag = 4)]
    pub running_milliseconds: u64,
    #[prost(uint64, tag = 5)]
    pub checkpoint_bytes: u64,
    #[prost(uint64, tag = 6)]
    pub log_bytes: u64,
}

/// One event in the log, which happened at `position`.
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(message, required, tag = 1)]
    pub position: Position,
    #[prost(oneof = "Event", tags = "2, 3, 4")]
    pub event: Option<Event>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Event {
    /// The whole board, encoded by [`crate::saved::save`].
    #[prost(bytes, tag = 2)]
    Checkpoint(Vec<u8>),
    #[prost(message, tag = 3)]
    Edit(Edit),
    /// Advances this many generations, with no frames between.
    #[prost(uint64, tag = 4)]
    Jump(u64),
}

/// The hash of a request that had a request id, and the reply to repeat on a retry.
#[derive(Clone, PartialEq, Message)]
pub struct Receipt {
    #[prost(bytes, tag = 1)]
    pub digest: Vec<u8>,
    #[prost(message, required, tag = 2)]
    pub reply: StatusRecord,
}

/// A record's key in the store. The checksum covers the key, so a misplaced record counts as
/// damage.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Head { uid: &'a str },
    Entry { uid: &'a str, number: u64 },
    Receipt { uid: &'a str, request_id: &'a str },
}

impl Key<'_> {
    fn checksum(self, body: &[u8]) -> [u8; 4] {
        let name = match self {
            Self::Head { uid } => format!("{uid}/head"),
            Self::Entry { uid, number } => format!("{uid}/entry/{number}"),
            Self::Receipt { uid, request_id } => format!("{uid}/receipt/{request_id}"),
        };
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(name.as_bytes());
        hasher.update(body);
        hasher.finalize().to_le_bytes()
    }

    /// Encodes a record as the format version, the message, and a CRC-32.
    pub fn seal(self, record: &impl Message) -> Vec<u8> {
        let mut bytes = [&[FORMAT_VERSION][..], &record.encode_to_vec()].concat();
        bytes.extend(self.checksum(&bytes));
        bytes
    }

    pub fn open<M: Message + Default>(self, bytes: &[u8]) -> Result<M> {
        let parts = bytes.split_last_chunk();
        match parts.filter(|&(body, &checksum)| self.checksum(body) == checksum) {
            Some(([1..=FORMAT_VERSION, message @ ..], _)) => M::decode(message).map_err(damaged),
            Some(_) => Err(damaged("a record is from a newer version")),
            None => Err(damaged("a checksum is wrong")),
        }
    }
}
