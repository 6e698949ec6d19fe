//! Running many small soups to their ends, and naming what they leave.
//!
//! Nearly all of them settle in the [`arena`] into ash of short period and small ships. The rest
//! are handed, as they then stand, to the general proofs of [`fate`]. Both ways are exact.

mod arena;
mod ash;
mod flight;
#[cfg(test)]
mod tests;

use super::kernel::Stepper;
use super::objects::{Catalogue, Cell, Census};
use super::{Board, Kernel, Rule, Setup, Shape, fate};
use crate::error::Result;
use crate::work::{Account, Host, Reservation};
use arena::{Arena, LAP, Laps, SIDE, TILE};
use ash::{Ash, Gather, Group};
use flight::{FindMovers, Flight};

/// A soup is given up at any of these. They depend on the cells alone, so every server agrees.
const MOST_GENERATIONS: u64 = 120_000;
const MOST_CELLS: u64 = 100_000;
const MOST_CELL_STEPS: u64 = 400_000_000;

/// In the arena, generations between looks for ships, and for oscillators that never sleep.
const SHIP_INTERVAL: i64 = 6 * LAP;
const OSCILLATOR_INTERVAL: i64 = 10 * SHIP_INTERVAL;

/// A catalogue that has grown beyond this is emptied.
const MOST_CATALOGUE_BYTES: u64 = 8 << 20;

/// Where a soup's (0, 0) goes, so that its sixteen cells each way lie in one tile.
const ORIGIN: i64 = SIDE as i64 / 2 * TILE + LAP;

pub struct Settled {
    pub objects: Census,
    /// Its lifespan is no longer than this. None if it grows for ever.
    by_generation: Option<u64>,
}

impl Settled {
    pub fn grows(&self) -> bool {
        self.by_generation.is_none()
    }
}

/// After an error it must be thrown away.
pub struct SoupRunner {
    stepper: Stepper,
    arena: Arena,
    ash: Ash,
    flights: Vec<Flight>,
    catalogue: Catalogue,
    _memory: Reservation,
}

impl SoupRunner {
    pub fn new(rule: Rule, kernel: Kernel, account: Account, host: &dyn Host) -> Result<Self> {
        let stepper = Stepper::new(&rule, kernel);
        let setup = Setup { shape: Shape::PLANE, rule: rule.into(), kernel, account };
        let memory = setup.account.reserve(Arena::BYTES + Ash::BYTES)?;
        let catalogue = Catalogue::new(&Board::empty(setup, 0, host)?, host)?;
        Ok(Self {
            stepper,
            arena: Arena::new(),
            ash: Ash::new(),
            flights: Vec::new(),
            catalogue,
            _memory: memory,
        })
    }

    /// Takes distinct cells near (0, 0). None if they reach a limit before their objects are known.
    pub fn run(&mut self, soup: &[Cell], host: &dyn Host) -> Result<Option<Settled>> {
        if self.catalogue.laboratory.charged_bytes() > MOST_CATALOGUE_BYTES {
            self.catalogue = Catalogue::new(self.catalogue.laboratory.blank(), host)?;
        }
        self.arena.clear();
        self.flights.clear();
        self.arena.flip(soup.iter().map(|&(x, y)| (x + ORIGIN, y + ORIGIN)));
        let Some(by_generation) = self.run_in_arena(host)? else { return self.run_on_plane(host) };

        // Groups of touching cells nearly always repeat alone. Groups that are three or more cells
        // apart share no neighbour, so they always do.
        let objects = match self.count_ash(1, host)? {
            Some(objects) => objects,
            None => self.count_ash(2, host)?.expect("groups that share no neighbour repeat alone"),
        };
        Ok(Some(Settled { objects, by_generation: Some(by_generation) }))
    }

    /// None unless each group of this `reach` does alone what it does among the others.
    fn count_ash(&mut self, reach: usize, host: &dyn Host) -> Result<Option<Census>> {
        let (mut objects, mut are_alone) = (Census::with_room(), true);
        self.flights.iter().for_each(|flight| objects.add_each(&flight.entry.codes));
        self.stepper.run(0, Gather(&mut self.ash, &self.arena));
        while let Some(Group { envelope, live }) = self.ash.next_group(&self.arena, reach) {
            let entry = self.catalogue.look_up(live, LAP as u64, host)?.filter(|entry| {
                let moved = envelope.iter().map(|&(x, y)| (x - live[0].0, y - live[0].1));
                LAP % entry.whole.period() == 0
                    && !entry.whole.is_ship()
                    && moved.eq(entry.envelope.iter().copied())
            });
            match entry {
                Some(entry) => objects.add_each(&entry.codes),
                None => are_alone = false,
            }
        }
        Ok(are_alone.then_some(objects))
    }

    /// The generation at which the last band fell asleep, unless the arena cannot finish the soup.
    fn run_in_arena(&mut self, host: &dyn Host) -> Result<Option<u64>> {
        let (mut slept_at, mut awake_rows, mut movers) = (0, Vec::new(), Vec::new());
        loop {
            let safe_until = self.land_ships();
            let (was_awake, arena) = (!self.arena.awake().is_empty(), &mut self.arena);
            if arena.is_full || arena.generation() as u64 >= MOST_GENERATIONS / 2 {
                return Ok(None);
            }
            if !was_awake {
                // Ships need only leave the ash behind, and not all that was ever stepped.
                arena.forget_empty_tiles();
            }
            if !was_awake && self.flights.iter().all(|flight| flight.is_away(arena)) {
                return Ok(Some(slept_at));
            }
            let next_look = (arena.generation() / SHIP_INTERVAL + 1) * SHIP_INTERVAL;
            let laps = (next_look.min(safe_until) - arena.generation()) / LAP;
            self.stepper.run(0, Laps(arena, laps as usize));
            let generation = arena.generation();
            slept_at = if was_awake { generation as u64 } else { slept_at };
            if generation % SHIP_INTERVAL != 0 || arena.is_full {
                continue;
            }
            self.stepper.kernel.run_without_circuit(FindMovers(arena, &mut movers));
            movers.drain(..).try_for_each(|cells| self.lift_ship(&cells, host))?;
            if generation % OSCILLATOR_INTERVAL == 0 {
                host.check()?;
                self.arena.forget_empty_tiles();
                let before = std::mem::replace(&mut awake_rows, self.arena.awake_rows());
                if before == awake_rows && !before.is_empty() {
                    return Ok(None);
                }
            }
        }
    }

    fn lift_ship(&mut self, cells: &[Cell], host: &dyn Host) -> Result<()> {
        let (now, arena) = (self.arena.generation(), &mut self.arena);
        let entry = self.catalogue.look_up(cells, LAP as u64, host)?;
        let Some(flight) = entry.and_then(|entry| Flight::new(entry, cells[0], now)) else {
            return Ok(());
        };
        let is_alone = flight.cells_nearby(arena) as usize == cells.len()
            && cells.iter().all(|&cell| arena.is_alive(cell));
        let may_meet = |other: &Flight| other.path_from(now).may_meet(flight.path_from(now));
        if is_alone && !self.flights.iter().any(may_meet) {
            arena.flip(cells.iter().copied());
            self.flights.push(flight);
        }
        Ok(())
    }

    /// Puts back the ships that could touch something. Returns the generation until which the
    /// rest cannot.
    fn land_ships(&mut self) -> i64 {
        let (now, mut safe_until, mut index) = (self.arena.generation(), i64::MAX, 0);
        // Once the arena is full, the next ship could lie beyond its edge.
        while let Some(flight) = self.flights.get_mut(index).filter(|_| !self.arena.is_full) {
            if flight.safe_until == now {
                flight.look_ahead(&self.arena);
            }
            (safe_until, index) = (safe_until.min(flight.safe_until), index + 1);
            if safe_until == now {
                self.arena.flip(self.flights.swap_remove(index - 1).cells_at(now));
                self.flights.iter_mut().for_each(|flight| flight.safe_until = now);
                (safe_until, index) = (i64::MAX, 0);
            }
        }
        safe_until
    }

    fn run_on_plane(&mut self, host: &dyn Host) -> Result<Option<Settled>> {
        let now = self.arena.generation();
        let flying = self.flights.iter().flat_map(|flight| flight.cells_at(now));
        let cells: Vec<Cell> = self.arena.live_cells().chain(flying).collect();
        let board = self.catalogue.laboratory.board_at(&cells, now as u64, host)?;
        let mut cell_steps = 0;
        let may_go_on = |board: &Board| {
            cell_steps += board.population();
            board.population() <= MOST_CELLS && cell_steps <= MOST_CELL_STEPS
        };
        let settled = fate::settle(board, MOST_GENERATIONS - now as u64, may_go_on, host)?;
        Ok(settled.map(|(objects, by_generation)| Settled { objects, by_generation }))
    }

    /// The generation of a settled soup's fate, if that is later than `record`.
    pub fn lifespan_above(
        &self,
        record: Option<u64>,
        soup: &[Cell],
        settled: &Settled,
        host: &dyn Host,
    ) -> Result<Option<u64>> {
        let floor = record.unwrap_or(0);
        let Some(latest) = settled.by_generation.filter(|&latest| Some(latest) > record) else {
            return Ok(None);
        };
        // The end is studied first. Only if the fate holds throughout does the study start earlier.
        let mut span = 256;
        loop {
            let start = latest.saturating_sub(span).max(floor);
            let mut board = self.catalogue.laboratory.board_at(soup, 0, host)?;
            board.advance(start, host)?;
            let fate = fate::analyze(&board, MOST_GENERATIONS, host)?;
            if fate.kind == fate::FateKind::Undecided {
                return Ok(None);
            }
            if fate.generation > start || start == floor {
                return Ok(Some(fate.generation).filter(|&lifespan| Some(lifespan) > record));
            }
            span *= 8;
        }
    }
}
