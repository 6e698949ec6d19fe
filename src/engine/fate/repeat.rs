//! Noticing at once that a stream's board has died out or repeated, in bounded memory.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::prover::{Ending, Prover};
use super::{Fate, FateKind, find_onset};
use crate::engine::Board;
use crate::error::Result;
use crate::work::{Account, Host, Reservation};

/// Periods up to this are noticed at their first repeat.
pub const WINDOW: usize = 4096;

/// Must be shown every generation. Recent fingerprints catch short periods at once, and the
/// [`Prover`] catches any other.
pub struct RepeatFinder {
    first: Board,
    prover: Prover,
    observed: u64,
    recent: VecDeque<u64>,
    /// How often each fingerprint is in `recent`.
    counts: HashMap<u64, u32>,
    memory: Reservation,
    /// Tests drop bits of each fingerprint, to force collisions.
    pub(super) fingerprint_mask: u64,
}

impl RepeatFinder {
    /// Its copies of the board go on `account`.
    pub fn new(board: &Board, account: &Account, host: &dyn Host) -> Result<Self> {
        Ok(Self {
            first: board.copy_to(account, host)?,
            prover: Prover::for_cycles(WINDOW as u64, account),
            observed: 0,
            recent: VecDeque::new(),
            counts: HashMap::default(),
            memory: account.empty_reservation(),
            fingerprint_mask: u64::MAX,
        })
    }

    /// Makes it also notice, a little late, when only a core and escaping ships are left.
    pub fn noticing_escape(self, notices: bool) -> Self {
        Self { prover: self.prover.with_escapes(notices), ..self }
    }

    pub fn has_observed(&self, board: &Board) -> bool {
        board.generation() < self.first.generation() + self.observed
    }

    /// Takes the first board, and then each next generation. After an interruption, the same
    /// one may be given again.
    pub fn observe(&mut self, board: &mut Board, host: &dyn Host) -> Result<Option<Fate>> {
        if board.is_extinct() {
            return Ok(Some(Fate::of(board, FateKind::Extinct)));
        }
        let fingerprint = board.fingerprint(host)? & self.fingerprint_mask;
        if self.counts.contains_key(&fingerprint)
            && let Some(fate) = self.match_recent(board, fingerprint, host)?
        {
            return Ok(Some(fate));
        }
        self.memory.grow_to(64 * (self.recent.len() + 1).min(WINDOW).next_power_of_two() as u64)?;
        match self.prover.observe(board, self.observed, false, host)? {
            Some(Ending::Repeating(period)) => {
                return Ok(Some(find_onset(&self.first, period, host)?.0));
            }
            Some(Ending::Escaping(escape)) => {
                return escape.fate(&self.first, self.observed, host).map(Some);
            }
            _ => {}
        }
        self.remember(fingerprint);
        Ok(None)
    }

    fn remember(&mut self, fingerprint: u64) {
        if self.recent.len() == WINDOW
            && let Some(oldest) = self.recent.pop_front()
            && let Some(count) = self.counts.remove(&oldest).filter(|&count| count > 1)
        {
            self.counts.insert(oldest, count - 1);
        }
        self.recent.push_back(fingerprint);
        *self.counts.entry(fingerprint).or_default() += 1;
        self.observed += 1;
    }

    /// Replays to each recent generation with this fingerprint, and compares cells. No
    /// earlier repeat was missed, so a match is both the onset and the least period.
    fn match_recent(
        &self,
        board: &Board,
        fingerprint: u64,
        host: &dyn Host,
    ) -> Result<Option<Fate>> {
        let oldest = board.generation() - self.recent.len() as u64;
        let mut suspects =
            (oldest..).zip(&self.recent).filter(|&(_, &old)| old == fingerprint).peekable();
        let Some(&(first_suspect, _)) = suspects.peek() else { return Ok(None) };
        let start = self.prover.earlier_board().filter(|board| board.generation() <= first_suspect);
        let mut earlier = start.unwrap_or(&self.first).try_clone(host)?;
        for (generation, _) in suspects {
            earlier.advance(generation - earlier.generation(), host)?;
            if let Some(shift) = board.shift_from(&earlier, host)? {
                let period = board.generation() - generation;
                return Ok(Some(Fate::of(&earlier, FateKind::Repeating { period, shift })));
            }
        }
        Ok(None)
    }
}
