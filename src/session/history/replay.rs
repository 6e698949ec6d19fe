//! The script that replays a session's history, from a checkpoint and the log.
//! Recovery runs it, and so do watchers that have fallen behind or have no feed.

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Break, Continue};

use super::head::Head;
use crate::engine::{Board, Setup};
use crate::error::Result;
use crate::error::damaged;
use crate::saved;
use crate::session::backend::Backend;
use crate::session::state::{Entry, Event, Key, Position, Segment, StatusUpdate};
use crate::simulation::outbox::Sender;
use crate::simulation::{Move, Pause, Script, Simulation};
use crate::view::Camera;
use crate::work::{Account, Cost, Reservation, TaskState, Turn, UNKNOWN_COST, Work};

/// A position in the log, with one page of the entries that follow it.
pub struct ReplayCursor {
    revision: u64,
    events: VecDeque<Entry>,
    /// Entry numbers: the first not yet read, and one past the last in the log.
    unread: u64,
    log_end: u64,
    /// Where the board stops after the last entry.
    last_generation: u64,
    page_memory: Reservation,
    /// The frames from `next` to `last` are wanted. Earlier ones are skipped.
    next: Position,
    last: Position,
    /// Where the frames are sent. If None, the board only advances to them.
    viewer: Option<(Camera, Sender<StatusUpdate>)>,
}

impl ReplayCursor {
    /// A cursor at the checkpoint of `segment`, whose first wanted frame is `start`.
    pub fn new(segment: Segment, start: Position, page_memory: Reservation) -> Self {
        Self {
            revision: segment.position.revision,
            events: VecDeque::new(),
            unread: segment.first_entry + 1,
            log_end: 0,
            last_generation: 0,
            page_memory,
            next: start,
            last: start,
            viewer: None,
        }
    }

    /// Extends the replay's limits to the end of `head`'s log and to its horizon.
    pub fn follow(&mut self, head: &Head) {
        self.log_end = head.next_entry;
        self.last_generation = head.horizon.generation.max(head.status.position.generation);
    }

    fn position(&self, board: &Board) -> Position {
        Position { generation: board.generation(), revision: self.revision }
    }

    fn needs_page(&self) -> bool {
        self.events.is_empty() && self.unread < self.log_end
    }

    pub fn take_page(&mut self, mut page: VecDeque<Entry>) {
        page.truncate(self.log_end.saturating_sub(self.unread) as usize);
        self.unread += page.len() as u64;
        page.retain(|entry| !matches!(entry.event, Some(Event::Checkpoint(_))));
        self.events = page;
    }
}

impl Script for ReplayCursor {
    fn cost_of_turn(&self, _: &Board) -> Cost {
        UNKNOWN_COST
    }

    fn next_move(&mut self, board: &mut Board, turn: &Turn) -> Result<Move> {
        let now = self.position(board);
        if self.next > self.last {
            return Ok(Move::Pause(Pause::Done));
        }
        if now >= self.next {
            return Ok(Move::Stay);
        }
        if self.needs_page() {
            return Ok(Move::Pause(Pause::Yield));
        }
        let next_event =
            self.events.front().map_or(self.last_generation, |entry| entry.position.generation);
        if now.generation < next_event {
            return Ok(match self.next.generation.min(next_event) - now.generation {
                0 | 1 => Move::Step,
                unseen => Move::Skip(unseen),
            });
        }
        let entry = self.events.pop_front().filter(|entry| entry.position == now);
        match entry.and_then(|entry| entry.event) {
            Some(Event::Jump(generations)) => Ok(Move::Skip(generations)),
            Some(Event::Edit(edit)) => {
                self.revision += 1;
                edit.apply(board, self.page_memory.account(), turn).map(|()| Move::Stay)
            }
            _ => Err(damaged("its log does not lead to its head")),
        }
    }

    fn send(&mut self, board: &mut Board, turn: &Turn) -> Result<ControlFlow<Pause>> {
        let now = self.position(board);
        if now < self.next {
            return Ok(Continue(()));
        }
        let (mut is_whole, mut has_room) = (true, true);
        if let Some((camera, outbox)) = &mut self.viewer {
            let mut part = camera.next_part(board, turn)?;
            (part.revision, is_whole) = (Some(now.revision), !part.more);
            has_room = outbox.push(part, None)?;
        }
        if is_whole {
            self.next = now.just_after();
        }
        Ok(if has_room { Continue(()) } else { Break(Pause::Yield) })
    }
}

pub struct Replay {
    simulation: TaskState<Simulation<ReplayCursor>>,
    uid: String,
}

/// Reads a page of consecutive entries from number `first`. Fails if that one is missing.
async fn read_page(
    backend: &Backend,
    uid: &str,
    first: u64,
    memory: &mut Reservation,
) -> Result<VecDeque<Entry>> {
    let page = backend.store.entries(uid, first).await?;
    memory.resize(page.iter().map(|(_, entry)| entry.len() as u64 + 128).sum())?;
    let consecutive = (first..).zip(page).take_while(|(expected, (number, _))| expected == number);
    let entries = consecutive.map(|(number, (_, entry))| Key::Entry { uid, number }.open(&entry));
    match entries.collect::<Result<VecDeque<Entry>>>()? {
        entries if entries.is_empty() => Err(damaged(format!("entry {first} is missing"))),
        entries => Ok(entries),
    }
}

impl Replay {
    /// Starts at the last checkpoint before `start`. The board is charged to `account`.
    pub async fn begin(
        backend: &Backend,
        work: &Work,
        head: &Head,
        start: Position,
        account: Account,
    ) -> Result<Self> {
        let (segment, status) = (head.segment_for(start)?, &head.status);
        let mut page_memory = backend.resources.board_account(work).empty_reservation();
        let mut page =
            read_page(backend, &status.uid, segment.first_entry, &mut page_memory).await?;
        let Some(Event::Checkpoint(saved)) = page.pop_front().and_then(|entry| entry.event) else {
            return Err(damaged("a checkpoint is missing"));
        };
        let kernel = backend.resources.kernel;
        let setup = Setup { shape: status.shape, rule: status.rule.clone(), kernel, account };
        let generation = segment.position.generation;
        let board = work
            .run(UNKNOWN_COST, move |turn| saved::restore(&saved, setup, generation, turn))
            .await?;

        let mut script = ReplayCursor::new(segment, start, page_memory);
        script.follow(head);
        script.take_page(page);
        Ok(Self {
            simulation: TaskState::new(Simulation { board, script }),
            uid: status.uid.clone(),
        })
    }

    /// Makes the replay send its frames to `outbox`, from its start position on.
    pub fn show_to(&mut self, camera: Camera, outbox: Sender<StatusUpdate>) {
        self.simulation.script.viewer = Some((camera, outbox));
    }

    /// Whether entries that the replay has yet to read have been pruned.
    pub fn needs_pruned_entries(&self, head: &Head) -> bool {
        let unread = self.simulation.script.unread;
        head.oldest_entry().is_some_and(|oldest| unread < oldest)
    }

    /// Runs to the first frame at or after `last`, which `head` must have reached. `next` tracks
    /// the first unsent frame, so that a new replay can resume there after an error.
    pub async fn run_to(
        &mut self,
        backend: &Backend,
        work: &Work,
        head: &Head,
        last: Position,
        next: &mut Option<Position>,
    ) -> Result<()> {
        let cursor = &mut self.simulation.script;
        cursor.last = last;
        cursor.follow(head);
        loop {
            let cursor = &mut self.simulation.script;
            while cursor.needs_page() {
                let page = read_page(backend, &self.uid, cursor.unread, &mut cursor.page_memory);
                let page = page.await?;
                cursor.take_page(page);
            }
            if let Some((_, outbox)) = &cursor.viewer {
                outbox.room(backend.resources.stall_timeout).await?;
            }
            let pause = self.simulation.take_turn(work).await?;
            *next = Some(self.simulation.script.next);
            match pause {
                Pause::Done => return Ok(()),
                Pause::OutOfMemory(shortage) => return Err(shortage.into()),
                Pause::Yield | Pause::Until(_) => {}
            }
        }
    }

    pub fn into_board(self) -> Board {
        self.simulation.into_inner().board
    }
}
