//! How a board ends. Hashes only ever suggest; every verdict rests on comparing cells.

mod escape;
mod repeat;
mod ships;
#[cfg(test)]
mod tests;

use super::{Board, MAX_GENERATION, Shape};
use crate::error::Result;
use crate::host::Host;
pub use repeat::RepeatFinder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fate {
    pub kind: FateKind,
    /// The first generation from which it holds, and the population then.
    pub generation: u64,
    pub population: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FateKind {
    Extinct,
    /// The whole board comes back, perhaps shifted.
    Repeating {
        period: u64,
        shift: (i64, i64),
    },
    Escaping {
        period: u64,
        ships: u32,
    },
    Undecided,
}

impl Fate {
    fn of(board: &Board, kind: FateKind) -> Self {
        Self { kind, generation: board.generation(), population: board.population() }
    }
}

/// Studies `board` for at most `budget` generations.
pub fn analyze(mut board: Board, budget: u64, host: &dyn Host) -> Result<Fate> {
    let budget = budget.min(MAX_GENERATION - board.generation());
    let mut finder = RepeatFinder::new(&board, host)?;
    // Proofs of escape are costly, so they are tried at ever longer intervals.
    let mut next_proof = 32;
    for age in 0..=budget {
        if age > 0 {
            board.step(host)?;
        }
        if let Some(fate) = finder.observe(&mut board, host)? {
            return Ok(fate);
        }
        if board.setup().shape == Shape::Plane && (age == next_proof || age == budget) {
            next_proof = age + age / 2;
            if let Some(fate) = escape::prove(&board, finder.first_board(), age == budget, host)? {
                return Ok(fate);
            }
        }
    }
    Ok(finder.look_back(&board, host)?.unwrap_or(Fate::of(&board, FateKind::Undecided)))
}
