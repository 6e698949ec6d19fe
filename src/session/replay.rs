//! Living through a session's history again, from a checkpoint and the log. Recovery and
//! watchers that have fallen behind both do so.

use std::collections::VecDeque;

use super::record::{Entry, Event, Head, Key, Position, damaged};
use super::{Sessions, cells};
use crate::budget::{Account, Reservation};
use crate::engine::{Board, Setup};
use crate::error::Result;
use crate::host::Host;
use crate::resources::{Load, Owned};

/// A board somewhere in the past, with a page of what happened next.
pub struct Tape {
    pub board: Board,
    revision: u64,
    events: VecDeque<Entry>,
    /// The number of the first entry that has not been read.
    unread: u64,
    /// The end of the log, and the generation at which to stop after it.
    end: (u64, u64),
    page_memory: Reservation,
}

impl Tape {
    pub fn position(&self) -> Position {
        Position { generation: self.board.generation(), revision: self.revision }
    }

    /// Whether the next page must be read before it can go on.
    pub fn is_starved(&self) -> bool {
        self.events.is_empty() && self.unread < self.end.0
    }

    /// Moves at least one frame, and never past the first at or after `target`.
    pub fn move_toward(&mut self, target: Position, host: &dyn Host) -> Result<()> {
        let now = self.position();
        let next_stop = self.events.front().map_or(self.end.1, |entry| entry.position.generation);
        if now.generation < next_stop {
            return match target.generation.min(next_stop).saturating_sub(now.generation) {
                0 | 1 => self.board.step(host),
                unseen => self.board.advance(unseen, host),
            };
        }
        match self
            .events
            .pop_front()
            .filter(|entry| entry.position == now)
            .and_then(|entry| entry.event)
        {
            Some(Event::Jump(generations)) => self.board.advance(generations, host),
            Some(Event::Edit(edit)) => {
                self.revision += 1;
                edit.apply(&mut self.board, self.page_memory.account(), host)
            }
            _ => Err(damaged("its log does not lead to its head")),
        }
    }
}

pub struct Replay {
    pub tape: Owned<Tape>,
    uid: String,
}

/// Entries in order from number `first`: at least one, unless that one is gone.
async fn read_page(
    sessions: &Sessions,
    uid: &str,
    first: u64,
    memory: &mut Reservation,
) -> Result<VecDeque<Entry>> {
    let page = sessions.store.entries(uid, first).await?;
    memory.resize(page.iter().map(|(_, entry)| entry.len() as u64 + 128).sum())?;
    let consecutive = (first..).zip(page).take_while(|(expected, (number, _))| expected == number);
    let entries = consecutive.map(|(number, (_, entry))| Key::Entry { uid, number }.open(&entry));
    match entries.collect::<Result<VecDeque<Entry>>>()? {
        entries if entries.is_empty() => Err(damaged(format!("entry {first} is missing"))),
        entries => Ok(entries),
    }
}

impl Replay {
    /// Starts at the last checkpoint before `start`. The board goes on `account`.
    pub async fn begin(
        sessions: &Sessions,
        head: &Head,
        start: Position,
        account: Account,
    ) -> Result<Self> {
        let (segment, status) = (head.segment_for(start)?, &head.status);
        let mut page_memory = sessions.resources.board_account().nothing();
        let mut page =
            read_page(sessions, &status.uid, segment.first_entry, &mut page_memory).await?;
        let Some(Event::Checkpoint(saved)) = page.pop_front().and_then(|entry| entry.event) else {
            return Err(damaged("a checkpoint is missing"));
        };
        let kernel = sessions.resources.kernel;
        let setup = Setup { shape: status.shape(), rule: status.parsed_rule()?, kernel, account };
        let Position { generation, revision } = segment.position;
        let restore = move |host: &dyn Host| cells::restore(&saved, setup, generation, host);
        let board = sessions.resources.cores.run(Load::Heavy, restore).await?;

        let (events, unread, end) = (VecDeque::new(), segment.first_entry + 1, (0, 0));
        let mut replay = Self {
            tape: Owned::new(Tape { board, revision, events, unread, end, page_memory }),
            uid: status.uid.clone(),
        };
        replay.extend_to(head);
        replay.take(page);
        Ok(replay)
    }

    /// Whether entries that it has yet to read have been pruned.
    pub fn is_overtaken(&self, head: &Head) -> bool {
        head.segments.first().is_some_and(|oldest| self.tape.unread < oldest.first_entry)
    }

    /// Lets it go as far as a newer head has come.
    pub fn extend_to(&mut self, head: &Head) {
        self.tape.end = (head.next_entry, head.horizon.max(head.status.position.generation));
    }

    fn take(&mut self, mut page: VecDeque<Entry>) {
        page.truncate((self.tape.end.0.saturating_sub(self.tape.unread)) as usize);
        self.tape.unread += page.len() as u64;
        page.retain(|entry| !matches!(entry.event, Some(Event::Checkpoint(_))));
        self.tape.events = page;
    }

    pub async fn feed(&mut self, sessions: &Sessions) -> Result<()> {
        while self.tape.is_starved() {
            let page = read_page(sessions, &self.uid, self.tape.unread, &mut self.tape.page_memory)
                .await?;
            self.take(page);
        }
        Ok(())
    }

    /// Goes to the first frame at or after `target`.
    pub async fn seek(&mut self, sessions: &Sessions, target: Position) -> Result<()> {
        while self.tape.position() < target {
            self.feed(sessions).await?;
            let seek = move |tape: &mut Tape, host: &dyn Host| {
                while tape.position() < target && !tape.is_starved() {
                    tape.move_toward(target, host)?;
                }
                Ok(())
            };
            self.tape.work(&sessions.resources.cores, Load::Heavy, seek).await?;
        }
        Ok(())
    }
}
