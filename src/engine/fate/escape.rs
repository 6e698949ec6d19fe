//! Proving that a board is for ever a repeating core and ships that meet nothing. Any doubt fails
//! the proof; a later try may succeed.

use super::trace::Trace;
use super::{Fate, FateKind};
use crate::engine::objects::{Cell, Laboratory, Object, Path, bounds_of, clusters, sort_by_rows};
use crate::engine::{Board, MAX_COORDINATE, Rect, Shape};
use crate::error::Result;
use crate::work::Host;

/// Whether ships and growth can be proved on this board.
pub fn has_objects(board: &Board) -> bool {
    board.setup().shape == Shape::PLANE && board.setup().rule.life_like().is_some()
}

/// The live cells of a plane, if they are so far from its rim that following ships cannot overflow.
pub fn cells_to_study(
    board: &Board,
    lab: &mut Laboratory,
    host: &dyn Host,
) -> Result<Option<Vec<Cell>>> {
    let margin = MAX_COORDINATE - (1 << 40);
    let safe = Rect { left: -margin, top: -margin, right: margin, bottom: margin };
    if !has_objects(board) || !board.bounds(host)?.is_some_and(|bounds| safe.contains(bounds)) {
        return Ok(None);
    }
    lab.charge(board.population() as usize)?;
    Ok(Some(board.live_cells(host)?.to_vec()))
}

/// A proof works on copies, and is skipped if they could never fit.
pub fn unless_too_large<T>(proof: Result<Option<T>>) -> Result<Option<T>> {
    proof.or_else(|error| if error.is_too_large() { Ok(None) } else { Err(error) })
}

pub struct Escape {
    /// The core alone, with its least period.
    pub core: Board,
    pub period: u64,
    pub convoys: Vec<Vec<Object>>,
    /// Boxes around all that the core ever covers.
    fixed: Vec<Path>,
    /// Keeps the ships' memory reserved.
    _lab: Laboratory,
}

impl Escape {
    pub fn prove(board: &Board, max_period: u64, host: &dyn Host) -> Result<Option<Self>> {
        if !has_objects(board) {
            return Ok(None);
        }
        let mut lab = Laboratory::new(board, host)?;
        let Some(cells) = cells_to_study(board, &mut lab, host)? else { return Ok(None) };
        Self::of_cells(&cells, lab, false, max_period, host)
    }

    /// Unless it `allows_repeats`, cells that repeat as a whole fail: that is the stronger verdict.
    pub fn of_cells(
        cells: &[Cell],
        mut lab: Laboratory,
        allows_repeats: bool,
        max_period: u64,
        host: &dyn Host,
    ) -> Result<Option<Self>> {
        let classified = lab.classify(cells, max_period, host)?;
        let (mut convoys, mut core) =
            (classified.convoys, [classified.fixed.concat(), classified.unknown].concat());
        // A ship aimed at the core may be part of it, as in a gun with an eater.
        while !convoys.is_empty() {
            let (obstacles, before) = (obstacles(&core, host)?, core.len());
            for convoy in std::mem::take(&mut convoys) {
                host.check()?;
                match any_meet(&paths(&convoy), &obstacles) {
                    true => core.extend(convoy.iter().flat_map(|ship| ship.cells_at(0))),
                    false => convoys.push(convoy),
                }
            }
            if core.len() == before {
                break;
            }
        }
        let leaders = convoys.iter().map(|convoy| convoy[0].path_from(0));
        let moves_as_one = |first: Path| {
            core.is_empty() && leaders.clone().all(|leader| leader.has_velocity_of(first))
        };
        if !allows_repeats && leaders.clone().next().is_none_or(moves_as_one) {
            return Ok(None);
        }
        let Some(cycle) = lab.cycle(&core, max_period, host)?.filter(|cycle| cycle.shift == (0, 0))
        else {
            return Ok(None);
        };
        let mut core = lab.board(&core, host)?;
        let fixed = obstacles(&Trace::of(&mut core, cycle.period, host)?.envelope(), host)?;
        let is_proved = are_clear(&convoys, &fixed, 0, host)?;
        Ok(is_proved.then_some(Self { core, period: cycle.period, convoys, fixed, _lab: lab }))
    }

    /// Runs the real board beside the core and ships alone, from `first`, `age` generations before
    /// the proof. The verdict holds from the generation after their last disagreement.
    pub fn fate(&self, first: &Board, age: u64, host: &dyn Host) -> Result<Fate> {
        let (mut board, mut core) = (first.try_clone(host)?, self.core.try_clone(host)?);
        core.advance(self.period - age % self.period, host)?;
        let ships: Vec<&Object> = self.convoys.iter().flatten().collect();
        let kind = FateKind::Escaping { period: self.period, ships: ships.len() as u32 };
        let mut onset = None;
        for time in -(age as i64)..0 {
            let flying: usize = ships.iter().map(|ship| ship.cells_at(time).len()).sum();
            let agrees = board.population() == core.population() + flying as u64 && {
                let mut model = core.live_cells(host)?.to_vec();
                model.extend(ships.iter().flat_map(|ship| ship.cells_at(time)));
                sort_by_rows(&mut model);
                model == *board.live_cells(host)?
            };
            onset = agrees.then(|| onset.unwrap_or(Fate::of(&board, kind)));
            // Once they agree and nothing more can meet, they agree for ever.
            let agreed_for = onset.map_or(0, |fate: Fate| board.generation() - fate.generation);
            if agreed_for >= 16
                && agreed_for.is_power_of_two()
                && are_clear(&self.convoys, &self.fixed, time, host)?
            {
                break;
            }
            board.step(host)?;
            core.step(host)?;
        }
        Ok(onset.unwrap_or(Fate::of(&board, kind)))
    }
}

fn paths(convoy: &[Object]) -> Vec<Path> {
    convoy.iter().map(|ship| ship.path_from(0)).collect()
}

fn any_meet(paths: &[Path], others: &[Path]) -> bool {
    paths.iter().any(|path| others.iter().any(|&other| path.may_meet(other)))
}

/// Whether no convoy meets another, or anything `fixed`, from `time` on.
pub fn are_clear(
    convoys: &[Vec<Object>],
    fixed: &[Path],
    time: i64,
    host: &dyn Host,
) -> Result<bool> {
    let mut taken = fixed.to_vec();
    for convoy in convoys {
        host.check()?;
        let paths: Vec<Path> = convoy.iter().map(|ship| ship.path_from(time)).collect();
        if any_meet(&paths, &taken) {
            return Ok(false);
        }
        taken.extend(paths);
    }
    Ok(true)
}

fn obstacles(cells: &[Cell], host: &dyn Host) -> Result<Vec<Path>> {
    Ok(clusters(cells, 1, host)?.into_iter().filter_map(bounds_of).map(Path::fixed).collect())
}
