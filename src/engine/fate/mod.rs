//! How a board ends. Hashes only ever suggest; every verdict rests on comparing cells.
//!
//! A board's *age* is the number of generations since its study began.

mod escape;
mod growers;
mod growth;
mod gun;
mod identify;
mod linear_code;
mod prover;
mod repeat;
mod survey;
#[cfg(test)]
mod tests;
mod trace;

use super::{Board, MAX_GENERATION, Rect, Shape};
use crate::error::Result;
use crate::work::Host;
pub use growth::Growth;
pub use identify::{Identity, identify, settle};
use prover::{Ending, Prover};
pub use repeat::RepeatFinder;

const MOST_CELLS_COMPARED_ALWAYS: u64 = if cfg!(test) { 8 } else { 10_000 };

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

/// Steps `board` until something is proved, for at most `budget` generations and while `may_go_on`.
///
/// A board that repeats does so for ever, so it need not be caught at its first repeat.
fn run_on(
    board: &mut Board,
    mut prover: Prover,
    budget: u64,
    mut may_go_on: impl FnMut(&Board) -> bool,
    host: &dyn Host,
) -> Result<Ending> {
    for age in 1..=budget {
        if board.is_extinct() || !may_go_on(board) {
            break;
        }
        board.step(host)?;
        if let Some(ending) = prover.observe(board, age, age == budget, host)? {
            return Ok(ending);
        }
    }
    Ok(if board.is_extinct() { Ending::Extinct } else { prover.give_up() })
}

/// Studies a copy of `first` for at most `budget` generations.
pub fn analyze(first: &Board, budget: u64, host: &dyn Host) -> Result<Fate> {
    Ok(study(first, Prover::for_all_fates(first), budget, host)?.fate)
}

/// A verdict, with the ending that it rests on and the board at which that was found.
struct Study {
    fate: Fate,
    ending: Ending,
    board: Board,
}

fn study(first: &Board, prover: Prover, budget: u64, host: &dyn Host) -> Result<Study> {
    let budget = budget.min(MAX_GENERATION - first.generation());
    let mut board = first.try_clone(host)?;
    let mut ending = run_on(&mut board, prover, budget, |_| true, host)?;
    let age = board.generation() - first.generation();
    if let Ending::Open(_) = ending
        && let Some(period) = missed_period(first, &board, host)?
    {
        ending = Ending::Repeating(period);
    }
    let fate = match &ending {
        Ending::Extinct => Fate::of(&board, FateKind::Extinct),
        Ending::Repeating(period) => {
            // There need not be room for more than two copies.
            drop(board);
            let (fate, settled) = find_onset(first, *period, host)?;
            board = settled;
            fate
        }
        Ending::Escaping(escape) => escape.fate(first, age, host)?,
        // A gun never settles, so the rest of the budget needs no watching.
        Ending::Growers(_) | Ending::Gun(_) | Ending::Open(_) => {
            board.advance(budget - age, host)?;
            Fate::of(&board, FateKind::Undecided)
        }
    };
    Ok(Study { fate, ending, board })
}

/// The period, if `last` repeats a generation since `first` and Brent's method has not seen it yet.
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

/// Runs two boards a least period apart until they agree, and gives the earlier.
fn find_onset(first: &Board, period: u64, host: &dyn Host) -> Result<(Fate, Board)> {
    // Comparing large planes costs far more than stepping them, so a first pass comes close.
    let is_large =
        first.setup().shape == Shape::PLANE && first.population() > MOST_CELLS_COMPARED_ALWAYS;
    let (mut stride, mut too_early) = (if is_large { 256 } else { 1 }, 0);
    loop {
        let mut behind = first.try_clone(host)?;
        behind.advance(too_early, host)?;
        let mut ahead = behind.try_clone(host)?;
        ahead.advance(period, host)?;
        let shift = loop {
            if let Some(shift) = ahead.shift_from(&behind, host)? {
                break shift;
            }
            too_early = behind.generation() - first.generation();
            for _ in 0..stride.min(MAX_GENERATION - ahead.generation()).max(1) {
                behind.step(host)?;
                ahead.step(host)?;
            }
        };
        if behind.generation() - first.generation() <= too_early + 1 {
            return Ok((Fate::of(&behind, FateKind::Repeating { period, shift }), behind));
        }
        stride = 1;
    }
}
