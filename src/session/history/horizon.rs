//! The *horizon* is a stored limit on how far a session may run before it must write again.
//! Recovery advances to it, so a crash never takes back a generation that clients have seen.

use std::num::Saturating;
use std::time::Duration;

use crate::engine::{Board, MAX_GENERATION};
use crate::work::Cost;

/// A horizon's budget on an endless grid: a few seconds of stepping, whatever the pattern.
const CELL_STEPS: u64 = 500_000_000;

/// Under a second of stepping, even on a small computer.
const CHEAP_RECOVERY_COST: Cost = Saturating(100_000_000);

/// How often a running session writes, and how much running time each write's horizon allows.
#[derive(Clone, Copy)]
pub struct Cadence {
    pub interval: Duration,
    pub lead: Duration,
}

impl Cadence {
    pub const USUAL: Self =
        Self { interval: Duration::from_millis(500), lead: Duration::from_secs(1) };

    /// For the embedded store, where each write takes tens of kilobytes and the usual rate would
    /// wear out an SD card. The interval is a multiple of the usual one, so that both share
    /// commits.
    pub const INFREQUENT: Self =
        Self { interval: Duration::from_secs(14), lead: Duration::from_secs(15) };

    /// Whether so many steps are quick enough to compute again after a crash.
    pub fn is_cheap(board: &Board, steps: u64) -> bool {
        board.step_cost() * Saturating(steps) <= CHEAP_RECOVERY_COST
    }
}

/// Neither limit depends on timing, so every server finds the same last generation.
#[derive(Clone, Copy, Default)]
pub struct Horizon {
    pub generation: u64,
    /// The remaining budget, from which each step subtracts the board's population. On the plane a
    /// generation can suddenly cost a million times more, and this keeps recovery short even then.
    pub cell_steps: Option<u64>,
}

impl Horizon {
    /// Allows no step from `generation`.
    pub fn at(generation: u64) -> Self {
        Self { generation, cell_steps: None }
    }

    /// Allows up to `lead` steps.
    pub fn ahead_of(board: &Board, lead: u64) -> Self {
        Self {
            // One past the last generation, so that the overflowing step runs and is reported.
            generation: board.generation().saturating_add(lead).min(MAX_GENERATION + 1),
            cell_steps: board.setup().shape.size().is_none().then_some(CELL_STEPS),
        }
    }

    pub fn allows_step(self, board: &Board) -> bool {
        board.generation() < self.generation && self.cell_steps != Some(0)
    }

    /// Charges one step to the budget. Call it before stepping.
    pub fn count_step(&mut self, board: &Board) {
        self.cell_steps = self.cell_steps.map(|left| left.saturating_sub(board.population()));
    }
}
