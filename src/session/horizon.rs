//! How far a session may run, and show what it runs, before it must write again.

use crate::engine::{Board, MAX_GENERATION};

/// A few seconds of stepping, however the cells lie.
const CELL_STEPS: u64 = 500_000_000;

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
