//! Taking a growing board apart into small guns and puffers, what they have made, and the rest,
//! with a proof that the rest never meets anything that they will make.

use foldhash::HashSet;

use super::escape::{Escape, cells_to_study};
use super::growth::{Growth, MOST_LAPS};
use super::gun::Gun;
use super::trace::Trace;
use crate::engine::objects::{
    Catalogue, Cell, Census, Comparison, Fan, Laboratory, Object, Path, bounds_of, clusters,
    groups, shifted, sort_by_rows,
};
use crate::engine::{Board, Drawing, Rect, Shape};
use crate::error::Result;
use crate::work::Host;

/// Catagolue looks no further.
const LONGEST_PERIOD: u64 = 4800;

/// Cells that are not periodic, and are this close, are taken for parts of one grower.
const GROWER_REACH: i64 = 96;

/// How much of its surroundings a grower is tried with. It needs the debris that it will yet run
/// into, and enough of its trail for the oldest to be out of its way.
const MARGINS: [i64; 4] = [8, 48, 160, 400];

pub struct Growers {
    /// What they make together.
    pub growth: Growth,
    /// Their codes.
    pub codes: Census,
    /// All that they did not make in their regular way.
    pub rest: Escape,
}

impl Growers {
    /// For a board whose population gains the same in each `lap`.
    pub fn prove(
        board: &Board,
        lap: u64,
        max_period: u64,
        host: &dyn Host,
    ) -> Result<Option<Self>> {
        let mut catalogue = Catalogue::new(board, host)?;
        let lab = &mut catalogue.laboratory;
        let Some(cells) = cells_to_study(board, lab, host)?.filter(|_| lap <= LONGEST_PERIOD)
        else {
            return Ok(None);
        };
        let active =
            clusters(&lab.classify(&cells, max_period, host)?.unknown, GROWER_REACH, host)?;
        let pieces = groups(&cells, &HashSet::default(), 2, Shape::PLANE, host)?;
        'margins: for margin in MARGINS.into_iter().filter(|_| !active.is_empty()) {
            let (mut guns, mut rest) = (Vec::new(), cells.clone());
            for active in &active {
                let near = bounds_of(active.iter().copied()).map(|bounds| bounds.widened(margin));
                let is_near =
                    |&(x, y): &Cell| near.is_some_and(|near| near.contains(Rect::cell(x, y)));
                let mut own = Vec::from_iter(
                    pieces.iter().filter(|piece| piece.iter().any(is_near)).flatten().copied(),
                );
                sort_by_rows(&mut own);
                let Comparison { gone: left, new: taken_twice, .. } = Comparison::of(&rest, &own);
                match find_gun(own, active[0], lap, lab, max_period, host)? {
                    Some(gun) if taken_twice.is_empty() => guns.push(gun),
                    _ => continue 'margins,
                }
                rest = left;
            }
            if let Some(rest) = leave_out_products(&guns, &rest, board, max_period, host)? {
                let growths = guns
                    .iter()
                    .map(|gun| gun.describe(&catalogue, host))
                    .collect::<Result<Vec<_>>>()?;
                let mut codes = Census::default();
                growths
                    .iter()
                    .flat_map(|growth| &growth.apgcode)
                    .for_each(|code| codes.add(code, 1));
                return Ok(growths.into_iter().reduce(Growth::beside).map(|growth| Self {
                    growth,
                    codes,
                    rest,
                }));
            }
        }
        Ok(None)
    }
}

/// The gun that `cells` are, if they go on for ever alone. `active` is one that belongs to its engine.
fn find_gun(
    cells: Vec<Cell>,
    active: Cell,
    lap: u64,
    lab: &mut Laboratory,
    max_period: u64,
    host: &dyn Host,
) -> Result<Option<Gun>> {
    let mut board = lab.board(&cells, host)?;
    for period in 1..=LONGEST_PERIOD.min(MOST_LAPS * lap) {
        board.step(host)?;
        let is_in_time = (lap.is_multiple_of(period) || period.is_multiple_of(lap))
            && board.is_background_alive() == lab.blank().is_background_alive();
        if !is_in_time || board.population() <= cells.len() as u64 {
            continue;
        }
        if board.population() > (2 * cells.len() as u64).max(1 << 14) {
            break;
        }
        let after = board.live_cells(host)?;
        let lives: HashSet<Cell> = after.iter().copied().collect();
        let mut shifts = after.iter().map(|&(x, y)| (x - active.0, y - active.1));
        if let Some(shift) =
            shifts.find(|&shift| shifted(&cells, shift).all(|cell| lives.contains(&cell)))
            && let Some(gun) =
                Gun::fire(cells.clone(), period as i64, shift, lab, max_period, host)?
        {
            return Ok(gun.is_endless(&[], lab, host)?.then_some(gun));
        }
    }
    Ok(None)
}

/// All that a gun will ever cover, with what it will make.
fn fan_of(gun: &Gun) -> Fan {
    let own = Path { envelope: gun.reach, period: gun.period, shift: gun.shift };
    Fan::around(gun.ships.iter().map(|ship| ship.path_from(0)).chain([own]))
}

/// What `gun` has made among `cells`, in each of the next `times` generations. The copies of each
/// ship are followed back to the first that is missing.
fn products(gun: &Gun, cells: &HashSet<Cell>, times: i64) -> HashSet<Cell> {
    let copies = |ship| {
        let is_there = move |&volley: &i64| {
            gun.earlier(ship, volley, 0).iter().all(|cell| cells.contains(cell))
        };
        let phases = move |volley| (0..times).flat_map(move |time| gun.earlier(ship, volley, time));
        (0..).take_while(is_there).flat_map(phases)
    };
    gun.ships.iter().flat_map(copies).collect()
}

/// Proves that the `rest` of the cells repeats or escapes, and that each gun meets none of it but
/// its own products, nor another gun. Gives it without those products.
fn leave_out_products(
    guns: &[Gun],
    rest: &[Cell],
    board: &Board,
    max_period: u64,
    host: &dyn Host,
) -> Result<Option<Escape>> {
    let fans: Vec<Fan> = guns.iter().map(fan_of).collect();
    if !(0..fans.len()).all(|i| fans[..i].iter().all(|other| fans[i].stays_apart_from(other))) {
        return Ok(None);
    }
    let mut lab = Laboratory::new(board, host)?;
    lab.charge(rest.len())?;
    let Some(mut escape) = Escape::of_cells(rest, lab, true, max_period, host)? else {
        return Ok(None);
    };
    let envelope = Trace::of(&mut escape.core, escape.period, host)?.envelope();
    let (living, mut made) = (HashSet::from_iter(rest.iter().copied()), Vec::new());
    for (gun, fan) in guns.iter().zip(&fans) {
        host.check()?;
        let longest = gun.ships.iter().map(Object::period).max().unwrap_or(1);
        let (now, ever) = (products(gun, &living, 1), products(gun, &living, longest));
        let is_safe = |ship: &Object| {
            ship.phases[0].iter().all(|cell| now.contains(cell))
                || Fan::around([ship.path_from(0)]).stays_apart_from(fan)
        };
        let is_clear =
            |cell: &Cell| ever.contains(cell) || Fan::of_cell(*cell).stays_apart_from(fan);
        if !(envelope.iter().all(is_clear) && escape.convoys.iter().flatten().all(is_safe)) {
            return Ok(None);
        }
        made.extend(now);
    }
    escape.core.paint(&Drawing::of_cells(&made, &board.setup().account.sibling())?, false, host)?;
    let made = HashSet::from_iter(made);
    for convoy in &mut escape.convoys {
        convoy.retain(|ship| !made.contains(&ship.phases[0][0]));
    }
    // An object may have leant on one of the products.
    let mut later = escape.core.try_clone(host)?;
    later.advance(escape.period, host)?;
    Ok((later.shift_from(&escape.core, host)? == Some((0, 0))).then_some(escape))
}
