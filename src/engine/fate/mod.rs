//! How a board ends. Hashes only ever suggest; every verdict rests on comparing cells.

mod escape;
mod repeat;
mod ships;
#[cfg(test)]
mod tests;

use super::cycle::CycleFinder;
use super::{Board, MAX_GENERATION, Rect, Shape};
use crate::error::Result;
use crate::work::Host;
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

impl CycleFinder<Board> {
    /// Gives the least period, once `board` is the anchor again, wherever it has moved to.
    pub(super) fn observe_board(
        &mut self,
        age: u64,
        board: &Board,
        host: &dyn Host,
    ) -> Result<Option<u64>> {
        let matches = |anchor: &Board| Ok(board.shift_from(anchor, host)?.is_some());
        self.observe(age, matches, || board.try_clone(host))
    }
}

/// Studies a copy of `first` for at most `budget` generations.
///
/// A board that repeats does so for ever, so it need not be caught at its first repeat.
pub fn analyze(first: &Board, budget: u64, host: &dyn Host) -> Result<Fate> {
    let budget = budget.min(MAX_GENERATION - first.generation());
    let (mut board, mut finder) = (first.try_clone(host)?, CycleFinder::new());
    // Proofs of escape are costly, so they are tried at ever longer intervals.
    let mut next_proof = 32;
    for age in 1..=budget {
        if board.population() == 0 {
            break;
        }
        board.step(host)?;
        if let Some(period) = finder.observe_board(age, &board, host)? {
            drop((board, finder));
            return find_onset(first, period, host);
        }
        if board.setup().shape == Shape::PLANE && (age == next_proof || age == budget) {
            next_proof = age + age / 3;
            match escape::prove(&board, first, age == budget, host) {
                Ok(Some(fate)) => return Ok(fate),
                // The proof works on copies, and is skipped if they could never fit.
                Err(error) if !error.is_too_large() => return Err(error),
                _ => {}
            }
        }
    }
    if board.population() == 0 {
        return Ok(Fate::of(&board, FateKind::Extinct));
    }
    drop(finder);
    match missed_period(first, &board, host)? {
        Some(period) => find_onset(first, period, host),
        None => Ok(Fate::of(&board, FateKind::Undecided)),
    }
}

/// The period, if `last` is a repeat of a generation since `first` that no anchor met.
fn missed_period(first: &Board, last: &Board, host: &dyn Host) -> Result<Option<u64>> {
    // A pattern that has spread this much is nearly always still growing, and slow to replay.
    let extent = |bounds: Option<Rect>| bounds.map_or(0, |rect| rect.width().max(rect.height()));
    let has_spread = extent(last.bounds(host)?) / 2 > extent(first.bounds(host)?) + 512;
    let (mut earlier, mut period) = (first.try_clone(host)?, None);
    if has_spread && last.setup().shape == Shape::PLANE {
        earlier.advance(
            (last.generation() - first.generation()).saturating_sub(repeat::WINDOW as u64),
            host,
        )?;
    }
    while earlier.generation() < last.generation() {
        if last.shift_from(&earlier, host)?.is_some() {
            period = Some(last.generation() - earlier.generation());
        }
        earlier.step(host)?;
    }
    Ok(period)
}

/// Runs two boards a least period apart until they agree.
fn find_onset(first: &Board, period: u64, host: &dyn Host) -> Result<Fate> {
    let (mut behind, mut ahead) = (first.try_clone(host)?, first.try_clone(host)?);
    ahead.advance(period, host)?;
    loop {
        if let Some(shift) = ahead.shift_from(&behind, host)? {
            return Ok(Fate::of(&behind, FateKind::Repeating { period, shift }));
        }
        behind.step(host)?;
        ahead.step(host)?;
    }
}
