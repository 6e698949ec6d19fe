//! Proving that some cells are a gun, by comparing cells. A puffer is a gun too, when it is seen
//! from a frame that moves with it: there its debris flies away backward.

use foldhash::HashSet;

use super::escape::{are_clear, cells_to_study};
use super::growth::{Growth, MOST_LAPS, SteadyGrowth};
use super::linear_code::linear_code;
use crate::engine::arrangements::RING;
use crate::engine::objects::{
    Catalogue, Cell, Census, Comparison, Laboratory, Object, Path, bounds_of, shifted, sort_by_rows,
};
use crate::engine::{Board, Rect};
use crate::error::Result;
use crate::work::Host;

/// The cells as ships, if that is all they are.
fn convoys(
    cells: &[Cell],
    lab: &mut Laboratory,
    max_period: u64,
    host: &dyn Host,
) -> Result<Option<Vec<Vec<Object>>>> {
    let classified = lab.classify(cells, max_period, host)?;
    Ok((classified.fixed.is_empty() && classified.unknown.is_empty()).then_some(classified.convoys))
}

/// Proves by its cells that the board is a gun, and finds its least period.
pub fn prove_gun(
    board: &Board,
    steady: SteadyGrowth,
    max_period: u64,
    host: &dyn Host,
) -> Result<Option<Growth>> {
    let Some(first) = find_period(board, steady.period, max_period, host)? else { return Ok(None) };
    // While the streams are short, the proof may succeed only for a multiple of the period.
    let mut later = board.try_clone(host)?;
    later.advance(2 * first.period, host)?;
    let again = find_period(&later, first.period, max_period, host)?;
    Ok(Some(again.filter(|again| again.period < first.period).unwrap_or(first)))
}

/// A period later, a gun and its streams look the same as now, but for one more set of ships at
/// the front. Any other ships must be leaving. The period divides `lap`, or is a multiple of it.
fn find_period(
    board: &Board,
    lap: u64,
    max_period: u64,
    host: &dyn Host,
) -> Result<Option<Growth>> {
    let mut catalogue = Catalogue::new(board, host)?;
    let lab = &mut catalogue.laboratory;
    let Some(before) = cells_to_study(board, lab, host)? else { return Ok(None) };
    let mut later = board.try_clone(host)?;
    for period in 1..=(MOST_LAPS * lap).min(MOST_LAPS * max_period).max(lap) {
        later.step(host)?;
        let is_in_time = (lap.is_multiple_of(period) || period.is_multiple_of(lap))
            && later.is_background_alive() == board.is_background_alive();
        if !is_in_time {
            continue;
        }
        let after = later.live_cells(host)?;
        let Comparison { gone, kept, .. } = Comparison::of(&before, &after);
        if gone.len() > kept.len() {
            continue;
        }
        // A stray ship may happen to share a cell with what comes after it.
        let gone: HashSet<Cell> = gone.into_iter().collect();
        let is_touching = |&(x, y): &Cell| {
            gone.contains(&(x, y)) || RING.iter().any(|(dx, dy)| gone.contains(&(x + dx, y + dy)))
        };
        let (stray_cells, kept): (Vec<Cell>, Vec<Cell>) =
            before.iter().partition(|cell| is_touching(cell));
        if let Some(strays) = convoys(&stray_cells, lab, max_period, host)?
            && let Some(gun) = Gun::fire(kept, period as i64, (0, 0), lab, max_period, host)?
            && gun.explains(&after, &strays)
            && gun.is_endless(&strays, lab, host)?
        {
            return gun.describe(&catalogue, host).map(Some);
        }
    }
    Ok(None)
}

/// Cells that come back after a period, perhaps shifted, together with some ships.
pub struct Gun {
    pub cells: Vec<Cell>,
    pub period: i64,
    pub shift: Cell,
    /// Those that it has just made when it is at `cells`. A puffer's need not move.
    pub ships: Vec<Object>,
    /// A box around all that lives during that period.
    pub reach: Rect,
}

impl Gun {
    /// Runs `cells` alone for a period. None unless they all come back, with only ships added.
    pub fn fire(
        cells: Vec<Cell>,
        period: i64,
        shift: Cell,
        lab: &mut Laboratory,
        max_period: u64,
        host: &dyn Host,
    ) -> Result<Option<Self>> {
        let mut board = lab.board(&cells, host)?;
        let mut reach = board.bounds(host)?;
        for _ in 0..period {
            board.step(host)?;
            reach = Rect::around(reach.into_iter().chain(board.bounds(host)?));
        }
        let after = Vec::from_iter(shifted(&board.live_cells(host)?, (-shift.0, -shift.1)));
        let Comparison { gone, new, .. } = Comparison::of(&cells, &after);
        let Some(reach) = reach.filter(|_| gone.is_empty() && !new.is_empty()) else {
            return Ok(None);
        };
        let leaves = |ship: &Object| match shift {
            (0, 0) => ship.is_ship(),
            _ => period % ship.period() == 0,
        };
        let ships = lab.objects(&new, max_period, host)?.filter(|ships| ships.iter().all(leaves));
        Ok(ships.map(|ships| Self { cells, period, shift, ships, reach }))
    }

    pub fn describe(&self, catalogue: &Catalogue, host: &dyn Host) -> Result<Growth> {
        let mut emits = Census::default();
        catalogue.count_each(&self.ships, &mut emits, host)?;
        let smallest = self.ships.iter().filter_map(|ship| ship.phases.iter().map(Vec::len).min());
        let period = self.period as u64;
        Ok(Growth {
            period,
            stream_period: if self.shift == (0, 0) { self.stream_period() as u64 } else { period },
            shift: self.shift,
            cells_per_period: smallest.sum::<usize>() as u64,
            emits,
            apgcode: linear_code(catalogue.laboratory.board(&self.cells, host)?, period, host)?,
            is_proved: true,
        })
    }

    /// The cells at `time` of the copy of `ship` that was made `volley` periods earlier.
    pub fn earlier(&self, ship: &Object, volley: i64, time: i64) -> Vec<Cell> {
        let (dx, dy) = (volley * self.shift.0, volley * self.shift.1);
        ship.cells_at(time + volley * self.period).map(|(x, y)| (x - dx, y - dy)).collect()
    }

    /// Where that copy goes, in a frame that jumps along with the gun after each period.
    fn path(&self, ship: &Object, volley: i64) -> Path {
        if self.shift == (0, 0) {
            return ship.path_from(volley * self.period);
        }
        let (laps, own) = (self.period / ship.period(), ship.period());
        let ends = (0..own).chain(self.period - own..=self.period);
        Path {
            envelope: bounds_of(ends.flat_map(|time| self.earlier(ship, volley, time)))
                .unwrap_or(self.reach),
            period: self.period,
            shift: (laps * ship.shift.0 - self.shift.0, laps * ship.shift.1 - self.shift.1),
        }
    }

    /// Whether the gun and the stray ships, each run alone for a period, give exactly `cells`.
    fn explains(&self, cells: &[Cell], strays: &[Vec<Object>]) -> bool {
        let mut model = self.cells.clone();
        model.extend(self.ships.iter().flat_map(|ship| ship.cells_at(0)));
        model.extend(strays.iter().flatten().flat_map(|ship| ship.cells_at(self.period)));
        sort_by_rows(&mut model);
        model == cells
    }

    /// The least time after which its ships have taken the places of others.
    fn stream_period(&self) -> i64 {
        let at = |time: i64| self.ships.iter().flat_map(move |ship| ship.cells_at(time));
        let places: HashSet<Cell> = at(0).chain(at(self.period)).collect();
        let fits =
            |time: &i64| self.period % time == 0 && at(*time).all(|cell| places.contains(&cell));
        (1..self.period).find(fits).unwrap_or(self.period)
    }

    /// Whether, from the end of that period on, no ship or stray ever meets the gun or another. Only
    /// a gun that stands still can be given strays.
    pub fn is_endless(
        &self,
        strays: &[Vec<Object>],
        lab: &mut Laboratory,
        host: &dyn Host,
    ) -> Result<bool> {
        let paths = |volley: i64| self.ships.iter().map(move |ship| self.path(ship, volley));
        let (newest, reach) = (Vec::from_iter(paths(0)), Path::fixed(self.reach));
        let leads = |stray: &Object| {
            newest.iter().all(|&ship| stray.path_from(self.period).stays_ahead_of(ship, false))
        };
        let diverge =
            |&a: &Path| newest.iter().all(|&b| a.has_velocity_of(b) || a.stays_ahead_of(b, true));
        if !(are_clear(strays, &[reach], self.period, host)?
            && strays.iter().flatten().all(leads)
            && newest.iter().all(diverge))
        {
            return Ok(false);
        }

        // A volley is the ships of one period. From this age on, volleys are clear of the gun,
        // and of the newest in their own stream.
        let is_clear = |old: Path| {
            !old.may_meet(reach)
                && newest
                    .iter()
                    .all(|&new| !old.has_velocity_of(new) || old.stays_ahead_of(new, false))
        };
        let Some(age) = (0..12).map(|power| 1 << power).find(|&age| paths(age).all(is_clear))
        else {
            return Ok(false);
        };
        // Younger ones are run beside the gun, long enough for any two to show all their phases.
        let longest = self.ships.iter().map(Object::period).max().unwrap_or(1);
        let is_in_step = self.ships.iter().all(|ship| longest % ship.period() == 0);
        let volleys = age + if is_in_step { longest } else { longest * longest } / self.period + 1;
        lab.charge(
            (volleys as usize)
                .saturating_mul(self.ships.iter().map(|ship| ship.phases[0].len()).sum()),
        )?;
        let flying = |time: i64| {
            let volley =
                |volley| self.ships.iter().flat_map(move |ship| self.earlier(ship, volley, time));
            let mut cells: Vec<Cell> = (0..volleys).flat_map(volley).collect();
            sort_by_rows(&mut cells);
            cells
        };
        let mut alone = lab.board(&self.cells, host)?;
        let mut together = lab.board(&[&self.cells[..], &flying(0)].concat(), host)?;
        for time in 0..=self.period {
            let Comparison { gone, new, .. } =
                Comparison::of(&alone.live_cells(host)?, &together.live_cells(host)?);
            if !gone.is_empty() || new != flying(time) {
                return Ok(false);
            }
            alone.step(host)?;
            together.step(host)?;
        }
        Ok(true)
    }
}
