//! A board's whole past and future: its start, and every edit at its generation. Any generation can
//! be reached from those, and checkpoints make that quick. Seeking and resuming both use this.

mod cache;
mod checkpoints;

use std::time::Duration;

use crate::edit::Edit;
use crate::engine::{Board, mix};
use crate::error::Result;
use crate::work::{Account, Host, Turn};
pub use cache::{Cache, CacheKey};
use checkpoints::{CheckpointId, Checkpoints};

struct TimedEdit {
    generation: u64,
    edit: Edit,
    own_digest: u64,
    /// Of this edit and all before it.
    digest: u64,
}

pub struct Timeline {
    /// In order of generation, and then of arrival.
    edits: Vec<TimedEdit>,
    /// How many of them the board has had.
    applied: usize,
    /// A failure or a cancellation has left the board half changed.
    is_spoiled: bool,
    checkpoints: Checkpoints,
    scratch: Account,
}

impl Timeline {
    /// One that only goes forward. It saves to the `cache` on disk, if there is one.
    pub fn new(cache: Option<CacheKey>, scratch: Account) -> Self {
        let checkpoints = Checkpoints::new(cache, scratch.clone());
        Self { edits: Vec::new(), applied: 0, is_spoiled: false, checkpoints, scratch }
    }

    /// Lets it go back as far as `first`, by keeping that and recent checkpoints in memory.
    pub fn keep_from(&mut self, first: &Board, turn: &Turn) -> Result<()> {
        self.checkpoints.keep_in_memory(first, self.id_of(first), turn)
    }

    /// Adds an edit after those of its generation. The board must not be past that generation.
    pub fn insert(&mut self, generation: u64, edit: Edit) -> usize {
        let index = self.edits.partition_point(|known| known.generation <= generation);
        let own_digest = mix(edit.digest() ^ mix(generation));
        self.edits.insert(index, TimedEdit { generation, edit, own_digest, digest: 0 });
        self.edits_changed_from(index);
        index
    }

    pub fn edits_after(&self, generation: u64) -> usize {
        self.edits.len() - self.edits.partition_point(|known| known.generation <= generation)
    }

    /// Takes back an edit that failed.
    pub fn remove(&mut self, index: usize) {
        self.edits.remove(index);
        self.edits_changed_from(index);
    }

    fn edits_changed_from(&mut self, first: usize) {
        for index in first..self.edits.len() {
            self.edits[index].digest = mix(self.digest(index) ^ self.edits[index].own_digest);
        }
        let edits = &self.edits;
        self.checkpoints.forget_unless(|id| holds(edits, id));
    }

    /// Of the first `count` edits.
    fn digest(&self, count: usize) -> u64 {
        digest(&self.edits, count)
    }

    fn id_of(&self, board: &Board) -> CheckpointId {
        CheckpointId {
            generation: board.generation(),
            edits: self.applied,
            digest: self.digest(self.applied),
        }
    }

    /// The next move must start from a checkpoint.
    pub fn spoil(&mut self) {
        self.is_spoiled = true;
    }

    /// Keeps the checkpoint from which `generation` is reached, however far the board goes.
    pub fn keep_way_back_to(&mut self, generation: u64) {
        self.checkpoints.pinned = generation;
    }

    /// Whether the board is generation `target`, with all its edits.
    pub fn is_at(&self, board: &Board, target: u64) -> bool {
        !self.is_spoiled && board.generation() == target && self.next_edit() != Some(target)
    }

    fn next_edit(&self) -> Option<u64> {
        self.edits.get(self.applied).map(|next| next.generation)
    }

    /// Whether going to `target` takes nothing but steps.
    pub fn only_steps_to(&self, board: &Board, target: u64) -> bool {
        !self.is_spoiled
            && !self.checkpoints.is_due
            && board.generation() <= target
            && self.next_edit().is_none_or(|generation| generation > target)
    }

    /// Does all that comes before the next steps towards `target`: saves a checkpoint if one is due,
    /// restores one if that is needed or nearer, and applies edits. Returns how many generations
    /// may then be stepped, which is 0 at the target.
    pub fn approach(&mut self, board: &mut Board, target: u64, turn: &Turn) -> Result<u64> {
        if self.checkpoints.is_due && !self.is_spoiled {
            self.passing(board, turn)?;
        }
        let is_lost = self.is_spoiled || target < board.generation();
        if is_lost || Checkpoints::may_save_time(board, target) {
            let (edits, here) = (&self.edits, (board.generation(), self.applied));
            let is_useful = |id: &CheckpointId| {
                id.generation <= target
                    && (is_lost || (id.generation, id.edits) > here)
                    && holds(edits, id)
            };
            if let Some(id) = self.checkpoints.restore_latest(board, is_useful, is_lost, turn)? {
                (self.applied, self.is_spoiled) = (id.edits, false);
            }
        }
        while self.next_edit() == Some(board.generation()) {
            turn.check()?;
            self.edits[self.applied].edit.apply(board, &self.scratch, turn)?;
            self.applied += 1;
        }
        Ok(self.next_edit().map_or(target, |next| next.min(target)) - board.generation())
    }

    /// Takes a board that a jump passes, and saves it if a checkpoint is due.
    pub fn passing(&mut self, board: &Board, turn: &Turn) -> Result<()> {
        self.checkpoints.save_if_due(board, self.id_of(board), turn)
    }

    /// Counts a turn's time towards the next checkpoint.
    pub fn add_computing_time(&mut self, time: Duration) {
        self.checkpoints.add_computing_time(time);
    }

    /// Goes all the way to `target`, for a call that sends nothing before that.
    pub fn jump(&mut self, board: &mut Board, target: u64, turn: &Turn) -> Result<()> {
        while let generations @ 1.. = self.approach(board, target, turn)? {
            board.advance_through(generations, turn, &mut |board| self.passing(board, turn))?;
        }
        Ok(())
    }
}

fn digest(edits: &[TimedEdit], count: usize) -> u64 {
    count.checked_sub(1).map_or(0, |last| edits[last].digest)
}

/// Whether a checkpoint lies on the timeline that these edits make.
fn holds(edits: &[TimedEdit], id: &CheckpointId) -> bool {
    id.edits <= edits.len()
        && digest(edits, id.edits) == id.digest
        && edits.get(id.edits).is_none_or(|next| next.generation >= id.generation)
}
