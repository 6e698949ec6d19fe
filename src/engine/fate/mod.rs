//! How a board ends. Hashes only ever suggest; every verdict rests on comparing cells.
//!
//! A board's *age* is the number of generations since its study began. *Patience* is the longest
//! period that is looked for.

mod escape;
mod growth;
mod gun;
mod identify;
mod repeat;
#[cfg(test)]
mod tests;
mod trace;

use super::cycle::CycleFinder;
use super::{Board, MAX_GENERATION, Rect, Shape};
use crate::error::Result;
use crate::work::Host;
use escape::{Escape, ProofSchedule, unless_too_large};
pub use growth::Growth;
use growth::{Populations, SteadyGrowth};
use gun::prove_gun;
pub use identify::{Identity, identify, settle};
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

/// What running a board on has shown. It is about the board as it then stands.
enum Ending {
    Extinct,
    /// With its least period.
    Repeating(u64),
    Escaping(Box<Escape>),
    Gun(Growth),
    /// If the population has grown steadily, this is how, and the age at which that was first seen.
    Open(Option<(SteadyGrowth, u64)>),
}

/// Steps `board` until something is proved, for at most `budget` generations and while `may_go_on`.
///
/// A board that repeats does so for ever, so it need not be caught at its first repeat.
fn run_on(
    board: &mut Board,
    budget: u64,
    mut may_go_on: impl FnMut(&Board) -> bool,
    host: &dyn Host,
) -> Result<Ending> {
    let (mut finder, mut schedule, mut first_seen) =
        (CycleFinder::new(), ProofSchedule::new(), None);
    let mut populations = (board.setup().shape == Shape::PLANE)
        .then(|| Populations::new(&board.setup().account.sibling()));
    for age in 1..=budget {
        if board.is_extinct() || !may_go_on(board) {
            break;
        }
        board.step(host)?;
        if let Some(period) = finder.observe_board(age, board, host)? {
            return Ok(Ending::Repeating(period));
        }
        if let Some(history) = &mut populations
            && unless_too_large(history.push(board.population()).map(Some))?.is_none()
        {
            populations = None;
        }
        if board.setup().shape != Shape::PLANE || !(schedule.is_due(age) || age == budget) {
            continue;
        }
        schedule.tried_at(age);
        let patience = ProofSchedule::patience(age, age == budget);
        let steady = populations.as_ref().and_then(Populations::steady_growth);
        first_seen = steady.map(|steady| {
            first_seen.filter(|&(known, _)| known == steady).unwrap_or((steady, age))
        });
        if let Some(steady) = steady
            && let Some(gun) = unless_too_large(prove_gun(board, steady, patience, host))?
        {
            return Ok(Ending::Gun(gun));
        }
        let is_likely = populations.as_ref().is_none_or(|all| all.seem_to_repeat(patience));
        if (is_likely || age == budget || schedule.allows_unlikely_proof())
            && let Some(escape) = unless_too_large(Escape::prove(board, patience, host))?
        {
            return Ok(Ending::Escaping(escape.into()));
        }
    }
    Ok(if board.is_extinct() { Ending::Extinct } else { Ending::Open(first_seen) })
}

/// Studies a copy of `first` for at most `budget` generations.
pub fn analyze(first: &Board, budget: u64, host: &dyn Host) -> Result<Fate> {
    Ok(study(first, budget, host)?.0)
}

/// The verdict, with the ending that it rests on and the board at which that was found.
fn study(first: &Board, budget: u64, host: &dyn Host) -> Result<(Fate, Ending, Board)> {
    let budget = budget.min(MAX_GENERATION - first.generation());
    let mut board = first.try_clone(host)?;
    let mut ending = run_on(&mut board, budget, |_| true, host)?;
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
        Ending::Gun(_) | Ending::Open(_) => {
            board.advance(budget - age, host)?;
            Fate::of(&board, FateKind::Undecided)
        }
    };
    Ok((fate, ending, board))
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

/// Runs two boards a least period apart until they agree, and gives the earlier.
fn find_onset(first: &Board, period: u64, host: &dyn Host) -> Result<(Fate, Board)> {
    let (mut behind, mut ahead) = (first.try_clone(host)?, first.try_clone(host)?);
    ahead.advance(period, host)?;
    loop {
        if let Some(shift) = ahead.shift_from(&behind, host)? {
            return Ok((Fate::of(&behind, FateKind::Repeating { period, shift }), behind));
        }
        behind.step(host)?;
        ahead.step(host)?;
    }
}
