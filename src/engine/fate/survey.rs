//! A quicker study of large constructions. Stepping one through every generation takes minutes or
//! hours, and proves nothing. So only the first and the last generations are watched, and HashLife
//! jumps over the rest.

use super::escape::has_objects;
use super::prover::Prover;
use super::{Fate, FateKind, Study, run_on, study};
use crate::engine::{Board, MAX_GENERATION};
use crate::error::Result;
use crate::work::Host;

/// In steps of one tile. A study that would take more is cut down to a half of this at the start
/// and an eighth at the end.
const LONGEST_STUDY: u64 = if cfg!(test) { 1 << 17 } else { 1 << 24 };

/// Smaller patterns are quick to step for a long time, and denser ones are soups, which settle.
const FEWEST_TILES: u64 = if cfg!(test) { 32 } else { 256 };
const MOST_CELLS_PER_TILE: u64 = 256;

/// Like [`study`]. If it skips generations, it also gives a note that says so.
pub fn survey(first: &Board, budget: u64, host: &dyn Host) -> Result<(Study, Option<String>)> {
    let (tiles, budget) = (first.tile_count(), budget.min(MAX_GENERATION - first.generation()));
    let affordable = (LONGEST_STUDY / tiles.max(1)).max(64);
    let is_construction = has_objects(first)
        && tiles >= FEWEST_TILES
        && first.population() / tiles <= MOST_CELLS_PER_TILE;
    if !is_construction || budget <= affordable {
        return Ok((study(first, Prover::for_all_fates(first), budget, host)?, None));
    }

    let prover = || Prover::for_all_fates(first).with_only_cheap_proofs();
    let (early, late) = (affordable / 2, affordable / 8);
    let mut ending = run_on(&mut first.try_clone(host)?, prover(), early, |_| true, host)?;
    let mut board = first.try_clone(host)?;
    if !ending.is_settled() {
        board.advance(budget - late, host)?;
        ending = run_on(&mut board, prover(), late, |_| true, host)?;
    }
    if ending.is_settled() {
        // It settles, and only stepping tells when.
        return Ok((study(first, prover(), budget, host)?, None));
    }
    board.advance(first.generation() + budget - board.generation(), host)?;
    let note = format!(
        "the pattern is too large to step all the way, so only its first {early} and last {late} \
         generations were watched; Analyze watches them all, and can find a longer period"
    );
    Ok((Study { fate: Fate::of(&board, FateKind::Undecided), ending, board }, Some(note)))
}
