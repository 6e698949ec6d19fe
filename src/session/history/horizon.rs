//! How far a session may run, and show what it runs, before it must write again.

use std::num::Saturating;
use std::time::Duration;

use crate::engine::{Board, MAX_GENERATION};
use crate::work::Cost;

/// A few seconds of stepping, however the cells lie.
const CELL_STEPS: u64 = 500_000_000;

/// Under a second of stepping, even on a small computer.
const CHEAP_RECOVERY_COST: Cost = Saturating(100_000_000);

/// How often a running session writes, and how far ahead by its clock each write lets it run.
#[derive(Clone, Copy)]
pub struct Cadence {
    pub interval: Duration,
    pub lead: Duration,
}

impl Cadence {
    pub const USUAL: Self =
        Self { interval: Duration::from_millis(500), lead: Duration::from_secs(1) };

    /// Each write to a folder takes tens of kilobytes, which at the usual rate wears out a memory
    /// card. The interval is a multiple of the usual one, so that their writes coincide.
    pub const SPARING: Self =
        Self { interval: Duration::from_secs(14), lead: Duration::from_secs(15) };

    /// Whether so many steps are quick enough to compute again after a crash.
    pub fn is_cheap(board: &Board, steps: u64) -> bool {
        board.step_cost() * Saturating(steps) <= CHEAP_RECOVERY_COST
    }
}

/// Both of its limits depend on the boards alone, so every server finds the same last generation.
#[derive(Clone, Copy, Default)]
pub struct Horizon {
    pub generation: u64,
    /// What is left for the sum of the populations of the boards that are stepped. On the plane a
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
            // One past the last generation, so that the step that overflows is tried, and says so.
            generation: board.generation().saturating_add(lead).min(MAX_GENERATION + 1),
            cell_steps: board.setup().shape.size().is_none().then_some(CELL_STEPS),
        }
    }

    pub fn allows_step(self, board: &Board) -> bool {
        board.generation() < self.generation && self.cell_steps != Some(0)
    }

    /// Call it before the step.
    pub fn count_step(&mut self, board: &Board) {
        self.cell_steps = self.cell_steps.map(|left| left.saturating_sub(board.population()));
    }
}
