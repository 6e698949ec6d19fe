//! Naming what a board leaves behind.

use foldhash::HashSet;

use super::escape::Escape;
use super::growers::Growers;
use super::growth::observe;
use super::prover::Prover;
use super::survey::survey;
use super::trace::Trace;
use super::{Ending, Fate, FateKind, Growth, Study, run_on};
use crate::engine::objects::{self, Catalogue, Cell, Census, Code, Laboratory, bounds_of, groups};
use crate::engine::{Board, Drawing, Rect, Setup, Shape};
use crate::error::Result;
use crate::work::Host;

/// Ships that circle a finite board are sought by grouping cells at each of these distances, and
/// running each group for up to `MAX_SHIP_PERIOD` generations.
const SHIP_REACHES: [i64; 2] = [2, 6];
const MAX_SHIP_PERIOD: u64 = 128;

pub struct Identity {
    pub fate: Fate,
    pub objects: Census,
    pub cycle: Option<CycleSummary>,
    pub growth: Option<Growth>,
    /// Why objects or their codes are missing.
    pub note: Option<String>,
}

/// One period of a board that repeats as a whole.
pub struct CycleSummary {
    pub apgcode: Option<Code>,
    pub min_population: u64,
    pub max_population: u64,
    pub bounds: Option<Rect>,
    /// The mean number of cells that change in a generation.
    pub heat: f64,
    /// The share of the cells that ever live which also change.
    pub volatility: f64,
}

pub fn identify(first: &Board, budget: u64, host: &dyn Host) -> Result<Identity> {
    let (Study { fate, mut ending, mut board }, note) = survey(first, budget, host)?;
    let Setup { shape, rule: ref automaton, ref account, .. } = *first.setup();
    let Some(rule) = automaton.life_like() else {
        let note = "objects, cycles and growth are described only under rules with two states and a range of 1";
        return Ok(Identity {
            fate,
            objects: Census::default(),
            cycle: None,
            growth: None,
            note: Some(note.into()),
        });
    };
    let why_no_codes = if !rule.is_isotropic() {
        Some(
            "apgcodes mean nothing under this rule: they stand for every turn and mirror \
              image of an object, and the rule tells those apart",
        )
    } else if !shape.has_golly_form(automaton) {
        Some(
            "apgcodes name what differs from the background, and under B0 dead edges \
              do not follow the background",
        )
    } else {
        None
    };
    let has_codes = why_no_codes.is_none();
    let mut identity =
        Identity { fate, objects: Census::default(), cycle: None, growth: None, note };
    if let FateKind::Repeating { period, shift } = fate.kind {
        if has_codes
            && shape == Shape::PLANE
            && !Laboratory::could_hold(fate.population.saturating_mul(period), account)
        {
            let note =
                "all its phases together are too large to describe, or to split into objects";
            return Ok(Identity { note: Some(note.into()), ..identity });
        }
        let relative = board.relative_to_background(account, host)?.filter(|_| has_codes);
        let names_it = has_codes && relative.is_none();
        let mut summary =
            describe_cycle(&mut board, objects::Cycle { period, shift }, names_it, host)?;
        // Objects are what differs from the background, and repeat only together with it.
        if let Some(relative) = relative {
            let period = if period % 2 == 1 { period * rule.background_period() } else { period };
            (board, ending) = (relative, Ending::Repeating(period));
            if !board.is_extinct() {
                let cycle = objects::Cycle { period, shift };
                summary.apgcode = describe_cycle(&mut board, cycle, true, host)?.apgcode;
            }
        }
        identity.cycle = Some(summary);
    }
    match ending {
        Ending::Growers(growers) => {
            let Growers { growth, codes, rest } = *growers;
            identity.growth = Some(growth);
            if has_codes {
                identity.objects = codes;
                count_escape(&rest, &mut identity.objects, host)?;
            }
        }
        Ending::Gun(growth) => identity.growth = Some(growth),
        Ending::Open(Some((steady, age))) => {
            if identity.note.is_none() {
                board = first.try_clone(host)?;
                board.advance(age, host)?;
            }
            identity.growth = Some(observe(board, steady, host)?);
        }
        ending if has_codes => {
            let leftovers = count_objects(&ending, board, &mut identity.objects, host)?;
            if leftovers > 0 {
                identity.note = Some(format!(
                    "{leftovers} of the live cells are in no object: they repeat only on this \
                     grid, and apgcodes name what repeats on the plane"
                ));
            }
        }
        _ => {}
    }
    if let Some(note) = why_no_codes {
        if let Some(growth) = &mut identity.growth {
            (growth.emits, growth.apgcode) = (Census::default(), None);
        }
        identity.note = Some(note.into());
    }
    Ok(identity)
}

/// Steps a plane until its objects are known, and gives them, with the generation by which it had
/// settled unless it grows. None if they cannot be told, or if `may_go_on` stops it first.
pub fn settle(
    mut board: Board,
    budget: u64,
    may_go_on: impl FnMut(&Board) -> bool,
    host: &dyn Host,
) -> Result<Option<(Census, Option<u64>)>> {
    let prover = Prover::for_all_fates(&board);
    let ending = run_on(&mut board, prover, budget, may_go_on, host)?;
    let (mut census, generation) =
        (Census::default(), ending.is_settled().then_some(board.generation()));
    match ending {
        Ending::Gun(_) | Ending::Open(_) => return Ok(None),
        Ending::Growers(growers) => {
            census = growers.codes;
            count_escape(&growers.rest, &mut census, host)?
        }
        _ => count_objects(&ending, board, &mut census, host)?,
    };
    Ok(Some((census, generation)))
}

fn describe_cycle(
    board: &mut Board,
    cycle: objects::Cycle,
    has_codes: bool,
    host: &dyn Host,
) -> Result<CycleSummary> {
    let mut catalogue = Catalogue::new(board, host)?;
    let start = board.live_cells(host)?;
    let mut trace = Trace::of(board, cycle.period - 1, host)?;
    let bounds = bounds_of(trace.envelope());
    let last_step = Trace::of(board, 1, host)?;
    trace.rotor.extend(last_step.rotor);

    // On a grid with edges, the code is for cells that do just the same on the plane.
    let lab = &mut catalogue.laboratory;
    let repeats_on_plane = has_codes
        && (board.setup().shape == Shape::PLANE
            || lab
                .cycle(&start, cycle.period, host)?
                .is_some_and(|alone| (alone.period, alone.shift) == (cycle.period, cycle.shift)));
    let envelope: HashSet<Cell> = trace.envelope().into_iter().collect();
    let whole = repeats_on_plane.then(|| lab.record(&start, cycle, host)).transpose()?;
    let whole =
        whole.filter(|whole| whole.phases.iter().flatten().all(|cell| envelope.contains(cell)));
    Ok(CycleSummary {
        apgcode: whole.map(|whole| catalogue.code_of(&whole, host)).transpose()?,
        min_population: trace.min_population,
        max_population: trace.max_population,
        bounds,
        heat: (trace.flips + last_step.flips) as f64 / cycle.period as f64,
        volatility: if cycle.shift == (0, 0) {
            trace.rotor.len() as f64 / envelope.len() as f64
        } else {
            1.0
        },
    })
}

/// Returns how many live cells are in no object.
fn count_objects(
    ending: &Ending,
    mut board: Board,
    census: &mut Census,
    host: &dyn Host,
) -> Result<usize> {
    match ending {
        Ending::Repeating(period) => {
            let mut catalogue = Catalogue::new(&board, host)?;
            catalogue.laboratory.charge(board.population() as usize)?;
            let period = match board.setup().shape {
                Shape::PLANE => *period,
                _ => take_out_ships(&mut board, *period, &mut catalogue, census, host)?,
            };
            count_in_place(board, period, catalogue, census, host)
        }
        Ending::Escaping(escape) => count_escape(escape, census, host),
        _ => Ok(0),
    }
}

fn count_escape(escape: &Escape, census: &mut Census, host: &dyn Host) -> Result<usize> {
    let mut catalogue = Catalogue::new(&escape.core, host)?;
    catalogue.laboratory.charge(escape.core.population() as usize)?;
    catalogue.count_each(escape.convoys.iter().flatten(), census, host)?;
    count_in_place(escape.core.try_clone(host)?, escape.period, catalogue, census, host)
}

/// For a board that repeats with this `period`.
fn count_in_place(
    mut board: Board,
    period: u64,
    mut catalogue: Catalogue,
    census: &mut Census,
    host: &dyn Host,
) -> Result<usize> {
    let trace = Trace::of(&mut board, period, host)?;
    let shape = board.setup().shape;
    let envelope: HashSet<Cell> = trace.envelope().into_iter().collect();
    let mut leftovers = trace.first.to_vec();
    // On a narrow grid a group can reach round to itself, and then only what touches is tried.
    for reach in [2, 1] {
        for group in groups(&std::mem::take(&mut leftovers), &trace.rotor, reach, shape, host)? {
            let lives_here = |&(x, y): &Cell| {
                shape
                    .wrap((x + group[0].0, y + group[0].1))
                    .is_some_and(|cell| envelope.contains(&cell))
            };
            let entry = catalogue.look_up(&group, period, host)?.filter(|entry| {
                period.is_multiple_of(entry.whole.period() as u64)
                    && entry.envelope.iter().all(lives_here)
            });
            match entry {
                Some(entry) => census.add_each(&entry.codes),
                None => leftovers.extend(group.into_iter().filter_map(|cell| shape.wrap(cell))),
            }
        }
    }
    Ok(leftovers.len())
}

/// Counts and erases the ships that circle the board, if the rest repeats without them. Their
/// tracks would link all that they pass. Returns the period of what is left.
fn take_out_ships(
    board: &mut Board,
    period: u64,
    catalogue: &mut Catalogue,
    census: &mut Census,
    host: &dyn Host,
) -> Result<u64> {
    let (shape, mut rest, mut ships) =
        (board.setup().shape, board.try_clone(host)?, Census::default());
    for reach in SHIP_REACHES {
        for group in groups(&rest.live_cells(host)?, &HashSet::default(), reach, shape, host)? {
            let entry = catalogue.look_up(&group, MAX_SHIP_PERIOD.min(period), host)?;
            let Some(entry) = entry.filter(|entry| entry.whole.is_ship()) else { continue };
            ships.add_each(&entry.codes);
            let cells: Vec<Cell> = group.into_iter().filter_map(|cell| shape.wrap(cell)).collect();
            rest.paint(&Drawing::of_cells(&cells, &board.setup().account.sibling())?, false, host)?;
        }
    }
    let mut later = rest.try_clone(host)?;
    for shorter in 1..=period {
        later.step(host)?;
        if period.is_multiple_of(shorter) && later.shift_from(&rest, host)? == Some((0, 0)) {
            (*board, *census) = (rest, ships);
            return Ok(shorter);
        }
    }
    Ok(period)
}
