//! Guns and puffers: boards whose population grows by the same amount each period.

use super::escape::{are_clear, cells_to_study};
use crate::engine::objects::{
    Catalogue, Cell, Census, Comparison, Laboratory, Object, Path, sort_by_rows,
};
use crate::engine::{Board, Rect};
use crate::error::Result;
use crate::work::{Account, Host, Metered};

/// The latest populations are kept: between half this many and this many.
const MOST_POPULATIONS: usize = 1 << 18;

/// The cells may take several of the population's periods to come round.
const MOST_LAPS: u64 = 16;

pub struct Growth {
    pub period: u64,
    pub cells_per_period: u64,
    /// What is added each period.
    pub emits: Census,
    pub is_proved: bool,
}

/// The population gains `gain` in each `period`.
#[derive(Clone, Copy, PartialEq)]
pub struct Rhythm {
    period: u64,
    gain: u64,
}

pub struct Populations(Metered<u64>);

impl Populations {
    pub fn new(account: &Account) -> Self {
        Self(Metered::new(account))
    }

    pub fn push(&mut self, population: u64) -> Result<()> {
        if self.0.len() == MOST_POPULATIONS {
            self.0.copy_within(MOST_POPULATIONS / 2.., 0);
            self.0.truncate(MOST_POPULATIONS / 2);
        }
        Ok(self.0.push(population)?)
    }

    /// The steady growth of the later half, if that has gone through it at least twice.
    pub fn rhythm(&self) -> Option<Rhythm> {
        let recent = &self.0[self.0.len() / 2..];
        let changes: Vec<u64> =
            recent.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect();
        // The prefix function of Knuth, Morris and Pratt gives the least period.
        let mut borders = vec![0; changes.len()];
        for end in 1..changes.len() {
            let mut border = borders[end - 1];
            while border > 0 && changes[end] != changes[border] {
                border = borders[border - 1];
            }
            borders[end] = border + usize::from(changes[end] == changes[border]);
        }
        let period = changes.len() - borders.last()?;
        (2 * period <= changes.len() && recent[period] > recent[0])
            .then(|| Rhythm { period: period as u64, gain: recent[period] - recent[0] })
    }
}

/// The cells as ships, if that is all they are.
fn convoys(
    cells: &[Cell],
    lab: &mut Laboratory,
    patience: u64,
    host: &dyn Host,
) -> Result<Option<Vec<Vec<Object>>>> {
    let sorted = lab.sort(cells, patience, host)?;
    Ok((sorted.fixed.is_empty() && sorted.unknown.is_empty()).then_some(sorted.convoys))
}

/// Proves by its cells that the board is a gun. A period later, the gun and its streams look the
/// same as now, but for one more set of ships at the front. Any other ships must be leaving.
pub fn prove_gun(
    board: &Board,
    rhythm: Rhythm,
    patience: u64,
    host: &dyn Host,
) -> Result<Option<Growth>> {
    let mut catalogue = Catalogue::new(board, host)?;
    let lab = &mut catalogue.laboratory;
    let Some(before) = cells_to_study(board, lab, host)? else { return Ok(None) };
    let mut later = board.try_clone(host)?;
    for period in 1..=(MOST_LAPS * rhythm.period).min(MOST_LAPS * patience).max(rhythm.period) {
        later.step(host)?;
        let is_in_time = (rhythm.period.is_multiple_of(period)
            || period.is_multiple_of(rhythm.period))
            && later.is_background_alive() == board.is_background_alive();
        if !is_in_time {
            continue;
        }
        let Comparison { gone, kept, .. } = Comparison::of(&before, &later.live_cells(host)?);
        if gone.len() <= kept.len()
            && let Some(strays) = convoys(&gone, lab, patience, host)?
            && let Some(gun) = Gun::fire(kept, period as i64, lab, patience, host)?
            && gun.is_endless(&strays, lab, host)?
        {
            let mut emits = Census::default();
            catalogue.count_each(&gun.ships, &mut emits, host)?;
            let cells_per_period = gun.ships.iter().map(|ship| ship.phases[0].len() as u64).sum();
            return Ok(Some(Growth { period, cells_per_period, emits, is_proved: true }));
        }
    }
    Ok(None)
}

/// Cells that come back after a period, together with some ships.
struct Gun {
    cells: Vec<Cell>,
    period: i64,
    ships: Vec<Object>,
    /// Around all of that period.
    reach: Path,
}

impl Gun {
    fn fire(
        cells: Vec<Cell>,
        period: i64,
        lab: &mut Laboratory,
        patience: u64,
        host: &dyn Host,
    ) -> Result<Option<Self>> {
        let mut board = lab.board(&cells, host)?;
        let mut reach = board.bounds(host)?;
        for _ in 0..period {
            board.step(host)?;
            reach = Rect::around(reach.into_iter().chain(board.bounds(host)?));
        }
        let Comparison { gone, new, .. } = Comparison::of(&cells, &board.live_cells(host)?);
        let Some(reach) = reach.filter(|_| gone.is_empty() && !new.is_empty()).map(Path::fixed)
        else {
            return Ok(None);
        };
        let ships = convoys(&new, lab, patience, host)?;
        Ok(ships.map(|ships| Self {
            cells,
            period,
            ships: ships.into_iter().flatten().collect(),
            reach,
        }))
    }

    /// Whether no ship that it makes, and no stray, ever meets the gun or another ship.
    fn is_endless(
        &self,
        strays: &[Vec<Object>],
        lab: &mut Laboratory,
        host: &dyn Host,
    ) -> Result<bool> {
        let paths =
            |volley: i64| self.ships.iter().map(move |ship| ship.path_from(volley * self.period));
        let newest: Vec<Path> = paths(0).collect();
        let leads = |stray: &Object| {
            newest.iter().all(|&ship| stray.path_from(0).stays_ahead_of(ship, false))
        };
        let diverge =
            |&a: &Path| newest.iter().all(|&b| a.has_velocity_of(b) || a.stays_ahead_of(b, true));
        if !(are_clear(strays, &[self.reach], 0, host)?
            && strays.iter().flatten().all(leads)
            && newest.iter().all(diverge))
        {
            return Ok(false);
        }

        // Volleys from this age on are clear of the gun, and of the newest in their own stream.
        let is_clear = |old: Path| {
            !old.may_meet(self.reach)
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
            let ages = (0..volleys).map(|volley| time + volley * self.period);
            let mut cells: Vec<Cell> = ages
                .flat_map(|age| self.ships.iter().flat_map(move |ship| ship.cells_at(age)))
                .collect();
            sort_by_rows(&mut cells);
            cells
        };
        let (mut alone, mut together) = (
            lab.board(&self.cells, host)?,
            lab.board(&[&self.cells[..], &flying(0)].concat(), host)?,
        );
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

/// The objects that repeat alone, and the shape of the rest.
fn take_stock(board: &Board, patience: u64, host: &dyn Host) -> Result<(Census, Vec<Cell>)> {
    let (mut catalogue, mut census) = (Catalogue::new(board, host)?, Census::default());
    let cells = cells_to_study(board, &mut catalogue.laboratory, host)?.unwrap_or_default();
    let mut sorted = catalogue.laboratory.sort(&cells, patience, host)?;
    catalogue.count_each(sorted.convoys.iter().flatten(), &mut census, host)?;
    for cells in &sorted.fixed {
        catalogue.count(cells, patience, &mut census, host)?;
    }
    sort_by_rows(&mut sorted.unknown);
    let rest = &sorted.unknown;
    Ok((census, rest.iter().map(|&(x, y)| (x - rest[0].0, y - rest[0].1)).collect()))
}

/// Describes growth that has only been seen. Its period ends when the active part looks the same
/// again, or failing that with the population's.
pub fn observe(mut board: Board, rhythm: Rhythm, host: &dyn Host) -> Result<Growth> {
    // Long enough for the usual oscillators and ships, and too short for most puffers' parts.
    const PATIENCE: u64 = 32;
    let (before, active) = take_stock(&board, PATIENCE, host)?;
    let mut after_laps = |laps: u64| {
        board.advance(rhythm.period, host)?;
        let (after, now_active) = take_stock(&board, PATIENCE, host)?;
        let growth = Growth {
            period: laps * rhythm.period,
            cells_per_period: laps * rhythm.gain,
            emits: after.minus(&before),
            is_proved: false,
        };
        Result::<_>::Ok((growth, now_active == active))
    };
    let (first, is_same) = after_laps(1)?;
    for laps in (2..=MOST_LAPS).filter(|_| !is_same) {
        if let (growth, true) = after_laps(laps)? {
            return Ok(growth);
        }
    }
    Ok(first)
}
