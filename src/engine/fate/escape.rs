//! Proving that a board is for ever a repeating core and ships that meet nothing.
//!
//! Cells three or more apart share no neighbour, so parts that stay that far apart evolve
//! as they would alone. Each doubt below fails the proof; a later try may succeed.

use foldhash::HashSet;

use super::ships::{Cell, Laboratory, Ship, clusters};
use super::{Fate, FateKind};
use crate::engine::{Board, MAX_COORDINATE, Rect};
use crate::error::Result;
use crate::work::Host;

/// Ships are sought among clusters of each reach in turn. Coarse comes first, so that a
/// large ship is tried whole before its escorts are mistaken for ships of their own.
const REACHES: [i64; 4] = [32, 8, 4, 2];

/// Ships that travel together, and are known not to disturb each other.
struct Convoy {
    cells: Vec<Cell>,
    ships: Vec<Ship>,
    paths: Vec<Path>,
}

/// A box that holds an object throughout each period, and moves on between periods.
#[derive(Clone, Copy)]
struct Path {
    envelope: Rect,
    period: i64,
    shift: Cell,
}

impl Path {
    fn fixed(envelope: Rect) -> Self {
        Self { envelope, period: 1, shift: (0, 0) }
    }

    /// The same path, taken from `time` on. A period from then may straddle two from now.
    fn rewound(self, time: i64) -> Result<Self> {
        let after = |laps: i64| {
            self.envelope.shifted((laps * self.shift.0).into(), (laps * self.shift.1).into())
        };
        let envelope =
            after(time.div_euclid(self.period))?.union(after(-(-time).div_euclid(self.period))?);
        Ok(Self { envelope, ..self })
    }

    /// Whether the two could ever come within two cells, from now on.
    fn may_meet(self, other: Self) -> bool {
        let (a, b) = (self.envelope, other.envelope);
        let (p, q) = (i128::from(self.period), i128::from(other.period));
        // Time runs from `early` to `late`, as fractions, in units of p * q generations.
        let (mut early, mut late) = ((0, 1), None::<(i128, i128)>);
        for (a_low, a_high, a_shift, b_low, b_high, b_shift) in [
            (a.left, a.right, self.shift.0, b.left, b.right, other.shift.0),
            (a.top, a.bottom, self.shift.1, b.top, b.bottom, other.shift.1),
        ] {
            // A box that glides smoothly is at most one shift ahead of the real one.
            let low = i128::from(b_low - b_shift.max(0)) - i128::from(a_high - a_shift.min(0)) - 2;
            let high = i128::from(b_high - b_shift.min(0)) - i128::from(a_low - a_shift.max(0)) + 2;
            let speed = i128::from(a_shift) * q - i128::from(b_shift) * p;
            let (enter, leave) = match speed {
                0 if low <= 0 && 0 <= high => continue,
                0 => return false,
                1.. => ((low, speed), (high, speed)),
                _ => ((-high, -speed), (-low, -speed)),
            };
            if before(early, enter) {
                early = enter;
            }
            if late.is_none_or(|late| before(leave, late)) {
                late = Some(leave);
            }
        }
        late.is_none_or(|late| !before(late, early))
    }
}

/// Compares fractions whose denominators are positive.
fn before(a: (i128, i128), b: (i128, i128)) -> bool {
    a.0 * b.1 < b.0 * a.1
}

/// `first` is an earlier generation of `board`. A `last_try` is more patient.
pub fn prove(
    board: &Board,
    first: &Board,
    last_try: bool,
    host: &dyn Host,
) -> Result<Option<Fate>> {
    let age = board.generation() - first.generation();
    // Far from the rim, so that following the ships cannot overflow.
    let (margin, Some(bounds)) = (MAX_COORDINATE - (1 << 40), board.bounds(host)?) else {
        return Ok(None);
    };
    if !(Rect { left: -margin, top: -margin, right: margin, bottom: margin }).contains(bounds) {
        return Ok(None);
    }
    // Each try costs a fixed share of the stepping so far.
    let patience = if last_try { (age / 8).max(age.min(256)).max(16) } else { age / 16 + 16 };
    let mut lab = Laboratory::new(board.setup(), host);
    lab.charge(board.population() as usize)?;

    let (mut convoys, mut core) = separate(&board.live_cells(host)?, patience, &mut lab, host)?;
    // A ship aimed at the core may be part of it, as in a gun with an eater.
    while !convoys.is_empty() {
        let obstacles = obstacles(&core, host)?;
        let before = core.len();
        for convoy in std::mem::take(&mut convoys) {
            host.check()?;
            match any_meet(&convoy.paths, &obstacles) {
                true => core.extend(convoy.cells),
                false => convoys.push(convoy),
            }
        }
        if core.len() == before {
            break;
        }
    }
    let same_velocity = |a: &Path, b: &Path| {
        (a.shift.0 * b.period, a.shift.1 * b.period) == (b.shift.0 * a.period, b.shift.1 * a.period)
    };
    let Some(leader) = convoys.first().map(|convoy| convoy.paths[0]) else { return Ok(None) };
    if core.is_empty() && convoys.iter().all(|convoy| same_velocity(&convoy.paths[0], &leader)) {
        // The whole board is moving, which is the stronger verdict.
        return Ok(None);
    }
    let Some(cycle) = lab.cycle(&core, patience)?.filter(|cycle| cycle.shift == (0, 0)) else {
        return Ok(None);
    };

    let mut core = lab.board(&core)?;
    let mut envelope = HashSet::default();
    for _ in 0..cycle.period {
        let known = envelope.len();
        envelope.extend(core.live_cells(host)?.iter().copied());
        lab.charge(envelope.len() - known)?;
        core.step(host)?;
    }
    let fixed = obstacles(&envelope.into_iter().collect::<Vec<Cell>>(), host)?;
    if !are_clear(&convoys, &fixed, 0, host)? {
        return Ok(None);
    }

    core.advance(cycle.period - age % cycle.period, host)?;
    let (generation, population) =
        onset(first.try_clone(host)?, core, &convoys, &fixed, age, host)?;
    let ships = convoys.iter().map(|convoy| convoy.ships.len() as u32).sum();
    let kind = FateKind::Escaping { period: cycle.period, ships };
    Ok(Some(Fate { kind, generation, population }))
}

fn any_meet(paths: &[Path], others: &[Path]) -> bool {
    paths.iter().any(|path| others.iter().any(|&other| path.may_meet(other)))
}

/// Whether no convoy meets another, or anything `fixed`, from `time` on. It is 0 or negative.
fn are_clear(convoys: &[Convoy], fixed: &[Path], time: i64, host: &dyn Host) -> Result<bool> {
    let mut taken = fixed.to_vec();
    for convoy in convoys {
        host.check()?;
        let paths =
            convoy.paths.iter().map(|path| path.rewound(time)).collect::<Result<Vec<_>>>()?;
        if any_meet(&paths, &taken) {
            return Ok(false);
        }
        taken.extend(paths);
    }
    Ok(true)
}

/// Sorts cells into convoys and the rest.
fn separate(
    cells: &[Cell],
    patience: u64,
    lab: &mut Laboratory,
    host: &dyn Host,
) -> Result<(Vec<Convoy>, Vec<Cell>)> {
    let (mut convoys, mut core, mut unknown) = (Vec::new(), Vec::new(), cells.to_vec());
    for reach in REACHES {
        for cells in clusters(&std::mem::take(&mut unknown), reach, host)? {
            match lab.cycle_of_shape(&cells, patience)? {
                None => unknown.extend(cells),
                Some(cycle) if cycle.shift == (0, 0) => core.extend(cells),
                Some(cycle) => {
                    let ships = lab.split_convoy(&cells, cycle)?;
                    let path = |ship: &Ship| Path {
                        envelope: ship.envelope(),
                        period: ship.period(),
                        shift: ship.shift,
                    };
                    convoys.push(Convoy { cells, paths: ships.iter().map(path).collect(), ships });
                }
            }
        }
    }
    core.extend(unknown);
    Ok((convoys, core))
}

fn obstacles(cells: &[Cell], host: &dyn Host) -> Result<Vec<Path>> {
    let boxed = |group: Vec<Cell>| Rect::around(group.into_iter().map(|(x, y)| Rect::cell(x, y)));
    Ok(clusters(cells, 1, host)?.into_iter().filter_map(boxed).map(Path::fixed).collect())
}

/// Runs the real board beside the model from `age` generations ago. Returns the generation
/// after their last disagreement, and its population.
fn onset(
    mut board: Board,
    mut core: Board,
    convoys: &[Convoy],
    fixed: &[Path],
    age: u64,
    host: &dyn Host,
) -> Result<(u64, u64)> {
    let ships: Vec<&Ship> = convoys.iter().flat_map(|convoy| &convoy.ships).collect();
    let mut agreed_since = None;
    for time in -(age as i64)..0 {
        let flying: usize = ships.iter().map(|ship| ship.cells_at(time).len()).sum();
        let agrees = board.population() == core.population() + flying as u64 && {
            let mut model = core.live_cells(host)?.to_vec();
            model.extend(ships.iter().flat_map(|ship| ship.cells_at(time)));
            model.sort_by_key(|&(x, y)| (y, x));
            model == *board.live_cells(host)?
        };
        agreed_since =
            agrees.then(|| agreed_since.unwrap_or((board.generation(), board.population())));
        // Once they agree and nothing more can meet, they agree for ever.
        let agreed_for = agreed_since.map_or(0, |(generation, _)| board.generation() - generation);
        if agreed_for >= 16
            && agreed_for.is_power_of_two()
            && are_clear(convoys, fixed, time, host)?
        {
            break;
        }
        board.step(host)?;
        core.step(host)?;
    }
    Ok(agreed_since.unwrap_or((board.generation(), board.population())))
}
