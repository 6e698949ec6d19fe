//! A session's head, which indexes its write-ahead log: when to checkpoint, and what to prune.

use std::time::Duration;

use super::horizon::Horizon;
use crate::error::{Reason, Result};
use crate::session::backend::RequestKey;
use crate::session::state::{Entry, Event, HeadRecord, Key, Position, Receipt, Segment, Status};
use crate::session::store::{Claim, Write};

const KEPT_MILLISECONDS: u64 = 10 * 60 * 1000;

/// A checkpoint is due after any of these. They bound the time that recovery takes.
const SEGMENT_MILLISECONDS: u64 = 60 * 1000;
const SEGMENT_ENTRIES: u64 = 4096;
const SEGMENT_WORK: Duration = Duration::from_secs(2);

/// The head may be written twice a second, so its list of segments must stay short.
const MAX_SEGMENTS: usize = 512;

/// Roughly what a store adds to each entry.
const ROW_BYTES: u64 = 64;

/// A session's status and the index of its log. Each write replaces the stored head whole.
#[derive(Clone)]
pub struct Head {
    pub status: Status,
    /// No later generation has been shown. Recovery advances to it.
    pub horizon: Horizon,
    pub next_entry: u64,
    /// Total time spent unpaused. History expires by this clock, so a paused session keeps its own.
    pub running_milliseconds: u64,
    /// Oldest first. A stored head has at least one.
    pub segments: Vec<Segment>,
    last_edited_generation: Option<u64>,
}

impl Head {
    /// The first entry appended must be a checkpoint.
    pub fn new(status: Status) -> Self {
        Self {
            horizon: Horizon::at(status.position.generation),
            status,
            next_entry: 0,
            running_milliseconds: 0,
            segments: Vec::new(),
            last_edited_generation: None,
        }
    }

    pub fn open(uid: &str, sealed: &[u8]) -> Result<Self> {
        let record: HeadRecord = Key::Head { uid }.open(sealed)?;
        Ok(Self {
            status: record.status.try_into()?,
            horizon: Horizon { generation: record.horizon, cell_steps: record.horizon_cell_steps },
            next_entry: record.next_entry,
            running_milliseconds: record.running_milliseconds,
            segments: record.segments,
            last_edited_generation: record.last_edited_generation,
        })
    }

    /// A write of the head alone, with a receipt for `request_key`.
    pub fn to_write(&self, claim: Claim, request_key: Option<RequestKey>) -> Write {
        let uid = &self.status.uid;
        let record = HeadRecord {
            status: (&self.status).into(),
            horizon: self.horizon.generation,
            horizon_cell_steps: self.horizon.cell_steps,
            next_entry: self.next_entry,
            running_milliseconds: self.running_milliseconds,
            segments: self.segments.clone(),
            last_edited_generation: self.last_edited_generation,
        };
        let receipt = request_key.map(|RequestKey { request_id, digest, .. }| {
            let sealed = Key::Receipt { uid, request_id: &request_id }
                .seal(&Receipt { digest, reply: record.status.clone() });
            (request_id, sealed)
        });
        let (head, running) = (Key::Head { uid }.seal(&record), !self.status.settings.paused);
        Write { claim, head, running, entries: Vec::new(), receipt, keep_from: 0 }
    }

    /// The number of the oldest entry that has not been pruned.
    pub fn oldest_entry(&self) -> Option<u64> {
        self.segments.first().map(|segment| segment.first_entry)
    }

    /// `work` is the time spent changing the board since the last checkpoint.
    pub fn needs_checkpoint(&self, work: Duration, max_history_bytes: u64) -> bool {
        self.segments.last().is_none_or(|last| {
            self.running_milliseconds - last.running_milliseconds >= SEGMENT_MILLISECONDS
                || self.next_entry - last.first_entry >= SEGMENT_ENTRIES
                || last.log_bytes >= max_history_bytes / 4
                || work >= SEGMENT_WORK
        })
    }

    /// Adds an event to the index, and returns its entry number and its bytes for the store.
    pub fn append(&mut self, position: Position, event: Event) -> (u64, Vec<u8>) {
        let number = self.next_entry;
        self.next_entry += 1;
        let entry = Entry { position, event: Some(event) };
        let sealed = Key::Entry { uid: &self.status.uid, number }.seal(&entry);
        let bytes = sealed.len() as u64 + ROW_BYTES;
        match (entry.event, self.segments.last_mut()) {
            (Some(Event::Checkpoint(_)), _) | (_, None) => self.segments.push(Segment {
                first_entry: number,
                position,
                starts_after_edit: self.last_edited_generation == Some(position.generation),
                running_milliseconds: self.running_milliseconds,
                checkpoint_bytes: bytes,
                log_bytes: 0,
            }),
            (event, Some(segment)) => {
                segment.log_bytes += bytes;
                if let Some(Event::Edit(_)) = event {
                    self.last_edited_generation = Some(position.generation);
                }
            }
        }
        (number, sealed)
    }

    /// Drops old segments, but never the newest. If any were dropped, returns the number of the
    /// first entry left.
    pub fn prune(&mut self, max_history_bytes: u64) -> Option<u64> {
        let (count, size) = (self.segments.len(), |s: &Segment| s.checkpoint_bytes + s.log_bytes);
        while let [_, next, ..] = self.segments[..] {
            let is_needed =
                self.running_milliseconds - next.running_milliseconds < KEPT_MILLISECONDS;
            let fits = self.segments.iter().map(size).sum::<u64>() <= max_history_bytes;
            if is_needed && fits && self.segments.len() <= MAX_SEGMENTS {
                break;
            }
            self.segments.remove(0);
        }
        let oldest = self.segments.first()?;
        let first_whole = oldest.position.generation + u64::from(oldest.starts_after_edit);
        self.status.oldest_generation = first_whole.min(self.status.position.generation);
        (self.segments.len() < count).then_some(oldest.first_entry)
    }

    /// The latest segment whose replay includes the first frame at or after `start`.
    pub fn segment_for(&self, start: Position) -> Result<Segment> {
        let reaches = |segment: &&Segment| match segment.starts_after_edit {
            true => segment.position <= start,
            false => segment.position.generation <= start.generation,
        };
        self.segments.iter().rfind(reaches).copied().ok_or_else(|| {
            let Position { generation, revision } =
                self.segments.first().map_or(start, |oldest| oldest.position);
            Reason::HistoryPruned.because(format!(
                "history starts at generation {generation}, revision {revision}, which is after \
                 generation {}, revision {}; watch from there, or from the newest frame",
                start.generation, start.revision
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::Edit;
    use crate::session::state::StatusRecord;

    fn empty_head() -> Head {
        let record = StatusRecord { rule: "B3/S23".into(), ..StatusRecord::default() };
        Head::new(record.try_into().unwrap())
    }

    #[test]
    fn a_year_of_running_keeps_ten_minutes() {
        let mut head = empty_head();
        for minute in 0..365 * 24 * 60 {
            head.running_milliseconds = minute * 60_000;
            head.status.position.generation = minute * 600;
            assert!(head.needs_checkpoint(Duration::ZERO, u64::MAX));
            head.append(head.status.position, Event::Checkpoint(Vec::new()));
            head.prune(u64::MAX);
            assert_eq!(head.status.oldest_generation, minute.saturating_sub(10) * 600);
        }
        assert_eq!(head.segments.len(), 11);
    }

    #[test]
    fn a_watcher_is_never_started_past_frames_that_it_asked_for() {
        let at = |generation, revision| Position { generation, revision };
        let mut head = empty_head();
        head.append(at(5, 0), Event::Checkpoint(Vec::new()));
        head.append(at(7, 0), Event::Edit(Edit::default()));
        head.append(at(7, 1), Event::Checkpoint(Vec::new()));
        assert_eq!(head.segment_for(at(7, 0)).unwrap().position, at(5, 0));

        head.status.position = at(9, 1);
        assert_eq!(head.prune(1), Some(2));
        assert_eq!(head.status.oldest_generation, 8);
        assert_eq!(head.segment_for(at(7, 0)).unwrap_err().reason(), Reason::HistoryPruned);
        assert_eq!(head.segment_for(at(7, 1)).unwrap().position, at(7, 1));
    }
}
