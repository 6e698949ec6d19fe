//! When to save a board, and which saved boards to keep. They are only a cache: without them, every
//! result is the same, and takes longer.

use std::num::Saturating;
use std::time::Duration;

use super::cache::CacheKey;
use crate::engine::{Board, Setup, mix};
use crate::error::{Error, Reason, Result};
use crate::saved;
use crate::work::{Account, Cost, INLINE_TURN, Reservation, Turn};

/// The computing between checkpoints in memory, which is what a step back costs.
const MEMORY_INTERVAL: Duration =
    if cfg!(test) { Duration::ZERO } else { Duration::from_millis(80) };
const MAX_IN_MEMORY: usize = if cfg!(test) { 5 } else { 32 };

/// The computing between checkpoints on disk is this long, or this share of all so far.
const DISK_INTERVAL: Duration = Duration::from_secs(1);
const DISK_SHARE: u32 = 16;

/// Between two saves, it computes at least this many times as long as one takes.
const COMPUTING_PER_SAVE: u32 = if cfg!(test) { 0 } else { 10 };

/// For less work than this, no checkpoint is looked for.
const MIN_SAVED_COST: Cost = Saturating(if cfg!(test) { 256 } else { 1 << 16 });

/// Names a board on a timeline: its generation, and the edits that it has had.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckpointId {
    pub generation: u64,
    pub edits: usize,
    pub digest: u64,
}

struct InMemory {
    id: CheckpointId,
    cells: Vec<u8>,
    _memory: Reservation,
}

pub struct Checkpoints {
    /// In order. The first is the timeline's start. It is empty if none are kept in memory.
    in_memory: Vec<InMemory>,
    cache: Option<CacheKey>,
    /// The latest checkpoint at or before this generation is never dropped.
    pub pinned: u64,
    pub is_due: bool,
    /// The time spent in earlier turns, and the totals at which the next saves are due.
    computed: Duration,
    next_in_memory: Duration,
    next_on_disk: Duration,
    scratch: Account,
}

impl Checkpoints {
    pub fn new(cache: Option<CacheKey>, scratch: Account) -> Self {
        Self {
            in_memory: Vec::new(),
            next_on_disk: if cache.is_some() { DISK_INTERVAL } else { Duration::MAX },
            next_in_memory: Duration::MAX,
            cache,
            pinned: 0,
            is_due: false,
            computed: Duration::ZERO,
            scratch,
        }
    }

    pub fn keep_in_memory(&mut self, first: &Board, id: CheckpointId, turn: &Turn) -> Result<()> {
        let cells = saved::save(first, &self.scratch, turn)?;
        let _memory = self.scratch.sibling().reserve(cells.len() as u64)?;
        self.in_memory.push(InMemory { id, cells, _memory });
        self.next_in_memory = MEMORY_INTERVAL;
        Ok(())
    }

    pub fn add_computing_time(&mut self, time: Duration) {
        self.computed += time;
        self.is_due = self.computed >= self.next_in_memory.min(self.next_on_disk);
    }

    pub fn save_if_due(&mut self, board: &Board, id: CheckpointId, turn: &Turn) -> Result<()> {
        // A turn this brief may be on a network thread. If a save falls due, the next turn makes it.
        if !std::mem::take(&mut self.is_due) && turn.elapsed() < 4 * INLINE_TURN {
            return Ok(());
        }
        let now = || self.computed + turn.elapsed();
        let began = now();
        if began < self.next_in_memory.min(self.next_on_disk) {
            return Ok(());
        }
        // Saving takes memory, and a mere cache must not get another call refused.
        if self.in_memory.is_empty() && !self.scratch.empty_reservation().grow_if_plentiful(1) {
            self.next_on_disk = began + DISK_INTERVAL;
            return Ok(());
        }
        let cells = unless_cancelled(saved::save(board, &self.scratch, turn))?;
        let encoding = now() - began;
        if let Some(cache) = self.cache.as_mut().filter(|_| began >= self.next_on_disk) {
            cells.iter().for_each(|cells| cache.write(id, cells));
            let interval = DISK_INTERVAL.max(began / DISK_SHARE);
            self.next_on_disk = now() + interval.max((now() - began) * COMPUTING_PER_SAVE);
        }
        if !self.in_memory.is_empty() {
            self.next_in_memory = now() + MEMORY_INTERVAL.max(encoding * COMPUTING_PER_SAVE);
            cells.into_iter().for_each(|cells| self.remember(id, cells));
        }
        Ok(())
    }

    /// While memory is not plentiful, a new checkpoint can only take the place of older ones.
    fn remember(&mut self, id: CheckpointId, cells: Vec<u8>) {
        if self.in_memory.iter().any(|known| known.id == id) {
            return;
        }
        let mut memory = self.scratch.sibling().empty_reservation();
        while self.in_memory.len() == MAX_IN_MEMORY || !memory.grow_if_plentiful(cells.len() as u64)
        {
            let Some(index) = self.least_useful(id.generation) else { return };
            self.in_memory.remove(index);
        }
        let index = self.in_memory.partition_point(|known| known.id < id);
        self.in_memory.insert(index, InMemory { id, cells, _memory: memory });
    }

    /// The one whose loss leaves the smallest gap for its distance from `generation`, so that
    /// checkpoints are close together nearby and ever further apart beyond.
    fn least_useful(&self, generation: u64) -> Option<usize> {
        let at = |index: usize| self.in_memory[index].id.generation;
        let pinned = self.in_memory.iter().rposition(|known| known.id.generation <= self.pinned);
        let worth = |&index: &usize| {
            // Tests drop any at all, since no result may depend on which are kept.
            if cfg!(test) {
                return mix(at(index) ^ mix(generation)) as f64;
            }
            let next = self
                .in_memory
                .get(index + 1)
                .map_or(generation.max(at(index)), |next| next.id.generation);
            (next - at(index - 1)) as f64 / (at(index).abs_diff(generation) + 1) as f64
        };
        (1..self.in_memory.len())
            .filter(|&index| Some(index) != pinned)
            .min_by(|a, b| worth(a).total_cmp(&worth(b)))
    }

    pub fn forget_unless(&mut self, keep: impl Fn(&CheckpointId) -> bool) {
        self.in_memory.retain(|known| keep(&known.id));
    }

    pub fn may_save_time(board: &Board, target: u64) -> bool {
        let generations = target - board.generation();
        generations > 1 && Saturating(generations) * board.step_cost() > MIN_SAVED_COST
    }

    /// Replaces the board with the latest useful checkpoint that can be read, if there is one. If
    /// one `is_needed`, the timeline's start is the last resort, and its failure is an error.
    pub fn restore_latest(
        &mut self,
        board: &mut Board,
        is_useful: impl Fn(&CheckpointId) -> bool,
        is_needed: bool,
        turn: &Turn,
    ) -> Result<Option<CheckpointId>> {
        if is_needed {
            board.discard_cells();
        }
        let in_memory = self.in_memory.iter().rfind(|known| is_useful(&known.id));
        let restore = |cells: &[u8], id: CheckpointId| {
            // The old board may stay until the new one is whole, so each has an account.
            let setup = Setup { account: board.setup().account.sibling(), ..board.setup().clone() };
            saved::restore(cells, setup, id.generation, turn).map(|restored| (restored, id))
        };
        let mut found = None;
        if let Some(cache) = &mut self.cache {
            let is_later = |id: &CheckpointId| in_memory.is_none_or(|known| known.id < *id);
            while found.is_none()
                && let Some(id) = cache.latest(|id| is_useful(id) && is_later(id))
            {
                if let Some((cells, _memory)) = cache.read(id, &self.scratch) {
                    found = unless_cancelled(restore(&cells, id))?;
                }
                if found.is_none() {
                    cache.pass_over(id);
                }
            }
        }
        if let Some(known) = in_memory.filter(|_| found.is_none()) {
            let restored = restore(&known.cells, known.id);
            found = if is_needed { Some(restored?) } else { unless_cancelled(restored)? };
        }
        let Some((restored, id)) = found else {
            return if is_needed { Err(Error::panicked()) } else { Ok(None) };
        };
        *board = restored;
        Ok(Some(id))
    }
}

/// Any other failure only costs time.
fn unless_cancelled<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.reason() == Reason::Cancelled => Err(error),
        outcome => Ok(outcome.ok()),
    }
}
