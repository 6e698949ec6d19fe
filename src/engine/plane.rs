//! The infinite plane, held as tiles or as a tree, whichever is proving faster.
//!
//! Nobody can tell beforehand whether HashLife will pay, so it works on credit. It
//! starts with a share of the time that tiles have just spent, earns for each jump the
//! time that tiles would have taken, and pays with the time that it takes. When the
//! credit runs out, tiles take over for twice as long as before. Progress is kept
//! either way, so the loser wastes less time than the winner needs.

use std::time::{Duration, Instant};

use super::hashlife::{Tree, TreeBuilder};
use super::kernel::Stepper;
use super::scan::{ScanError, Scanner};
use super::sparse::{Sparse, TILE_BYTES};
use super::{Drawing, MAX_COORDINATE, Rect, Sink};
use crate::error::Result;
use crate::work::{Account, Halt, Host, OutOfMemory, Pulse};

/// First guesses, in seconds a tile, until tiles have been timed.
const TILE_STEP_COST: f64 = 50e-9;
const TILE_CONVERSION_COST: f64 = 4e-6;

/// The shortest turn that tiles get, in seconds.
const FIRST_TURN: f64 = 300e-6;

/// Shorter jumps than this are left to tiles, if the cells are in tiles already.
const SHORTEST_JUMP: u64 = 16;

pub struct Plane {
    cells: Cells,
    population: u64,
    race: Race,
    stepper: Stepper,
    account: Account,
}

/// What holds the cells.
pub enum Cells {
    Tiles(Box<TiledCells>),
    Tree(Box<Tree>),
}

pub struct TiledCells {
    pub tiles: Sparse,
    /// Steps for which no cell can leave the plane.
    safe_steps: u64,
    /// The tree that last held the cells. Its cells are stale, but the futures that it
    /// remembers may serve the next jump.
    old_tree: Option<Box<Tree>>,
}

/// All in seconds.
#[derive(Clone, Copy, Default)]
struct Race {
    /// What a generation costs on tiles.
    pace: f64,
    /// How long the tiles' present turn is, and how much of it they have had.
    turn: f64,
    spent: f64,
    credit: f64,
}

impl TiledCells {
    fn new(tiles: Sparse) -> Box<Self> {
        Self { tiles, safe_steps: 0, old_tree: None }.into()
    }

    fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt> {
        self.tiles.step(generation, host)?;
        if self.safe_steps == 0 {
            let bounds = self.tiles.bounds().unwrap_or(Rect::cell(0, 0)).shifted(0, 0)?;
            let reach = (-bounds.left).max(-bounds.top).max(bounds.right).max(bounds.bottom);
            self.safe_steps = (MAX_COORDINATE - reach) as u64 + 1;
        }
        self.safe_steps -= 1;
        Ok(())
    }
}

/// Makes running out of memory a value, for a caller that has another way to go on.
fn shortage_of(outcome: Result<(), Halt>) -> Result<Option<OutOfMemory>> {
    match outcome {
        Ok(()) => Ok(None),
        Err(Halt::OutOfMemory(shortage)) => Ok(Some(shortage)),
        Err(Halt::Spoiled(error)) => Err(error),
    }
}

impl Plane {
    pub fn new(stepper: Stepper, account: &Account) -> Self {
        let cells = Cells::Tiles(TiledCells::new(Sparse::new(stepper.clone(), account)));
        Self { cells, population: 0, race: Race::default(), stepper, account: account.clone() }
    }

    pub fn from_tree(
        mut tree: Tree,
        stepper: Stepper,
        account: &Account,
        host: &dyn Host,
    ) -> Result<Self> {
        let (population, tiles) = (tree.measure(host)?, tree.tile_count(host)? as f64);
        let pace = (tiles + 1.0) * TILE_STEP_COST * stepper.slowness() as f64;
        let credit = FIRST_TURN + tiles * TILE_CONVERSION_COST;
        let race = Race { pace, turn: credit, spent: 0.0, credit };
        let (cells, account) = (Cells::Tree(tree.into()), account.clone());
        Ok(Self { cells, population, race, stepper, account })
    }

    pub fn copy_to(&self, account: &Account) -> Result<Self, OutOfMemory> {
        let cells = match &self.cells {
            Cells::Tiles(tiled) => Cells::Tiles(TiledCells::new(tiled.tiles.copy_to(account)?)),
            Cells::Tree(tree) => Cells::Tree(tree.copy_to(account)?.into()),
        };
        Ok(Self { cells, stepper: self.stepper.clone(), account: account.clone(), ..*self })
    }

    pub fn population(&self) -> u64 {
        self.population
    }

    pub fn cells(&self) -> &Cells {
        &self.cells
    }

    pub fn bounds(&self) -> Result<Option<Rect>> {
        match &self.cells {
            Cells::Tiles(tiled) => Ok(tiled.tiles.bounds()),
            Cells::Tree(tree) => tree.bounds(),
        }
    }

    /// `cells` is unzoomed.
    pub fn scan<E: ScanError>(&self, cells: Rect, scanner: &mut Scanner<E>) -> Result<(), E> {
        match &self.cells {
            Cells::Tiles(tiled) => tiled.tiles.scan(cells, scanner),
            Cells::Tree(tree) => tree.scan(cells, scanner),
        }
    }

    pub fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        if alive {
            drawing.check_fits(TILE_BYTES, &self.account, host)?;
        }
        let mut pulse = Pulse::new(host);
        for word in drawing.words() {
            pulse.beat()?;
            match &mut self.cells {
                Cells::Tiles(tiled) => tiled.tiles.paint(word, alive)?,
                Cells::Tree(tree) => tree.paint(word, alive, host)?,
            }
        }
        if let Cells::Tiles(tiled) = &mut self.cells {
            tiled.tiles.finish_painting(host)?;
            tiled.safe_steps = 0;
        }
        self.count(host)
    }

    /// One generation by mark and commit, unless the cells are too many for tiles.
    pub fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt> {
        shortage_of(self.hold_as_tiles(host).map(drop))?;
        match &mut self.cells {
            Cells::Tiles(tiled) => tiled.step(generation, host)?,
            Cells::Tree(tree) => _ = tree.jump(generation, 0, None, &self.stepper, host)?,
        }
        Ok(self.count(host)?)
    }

    pub fn advance(&mut self, start: u64, generations: u64, host: &dyn Host) -> Result<()> {
        if self.stepper.phase(start) == 1 && generations > 0 {
            self.take_turns(start, 1, host)?;
            return self.take_turns(start + 1, generations - 1, host);
        }
        self.take_turns(start, generations, host)
    }

    fn take_turns(&mut self, start: u64, generations: u64, host: &dyn Host) -> Result<()> {
        let mut done = 0;
        while done < generations {
            // Jumps start at multiples of their length, as they would inside one long jump.
            // Patterns that are alike at every scale are far cheaper that way.
            done +=
                self.take_turn(start + done, generations - done, done.trailing_zeros(), host)?;
        }
        self.count(host)
    }

    /// Lets the engine that holds the cells run for a while, and returns the generations gained.
    fn take_turn(&mut self, now: u64, left: u64, alignment: u32, host: &dyn Host) -> Result<u64> {
        let (race, started) = (&mut self.race, Instant::now());
        match &mut self.cells {
            Cells::Tiles(tiled) if race.hands_over(tiled.tiles.tile_count(), left, alignment) => {
                let old_tree = tiled.old_tree.take();
                let tree = old_tree.unwrap_or_else(|| Tree::new(&self.account).into());
                shortage_of(self.move_into(tree, host))?;
                Ok(0)
            }
            Cells::Tiles(tiled) => {
                let steps = left.min(1 << alignment.min(3));
                for done in 0..steps {
                    let Some(shortage) = shortage_of(tiled.step(now + done, host))? else {
                        continue;
                    };
                    if tiled.old_tree.take().is_none() {
                        race.favour_the_tree();
                        if shortage_of(self.hold_as_smallest_tree(host))?.is_some() {
                            return Err(shortage.into());
                        }
                    }
                    return Ok(done);
                }
                race.record_steps(steps, started.elapsed().as_secs_f64());
                Ok(steps)
            }
            Cells::Tree(tree) => {
                let affordable = ((2.0 * race.credit / race.pace) as u64).max(1);
                let power = affordable.min(left).ilog2().min(alignment);
                let credit = Duration::try_from_secs_f64(race.credit).ok();
                let deadline = credit.and_then(|time| started.checked_add(time));
                let gained = match tree.jump(now, power, deadline, &self.stepper, host) {
                    Ok(is_finished) => u64::from(is_finished) << power,
                    Err(Halt::OutOfMemory(shortage)) => {
                        return self.flee_to_tiles(now, shortage, host);
                    }
                    Err(Halt::Spoiled(error)) => return Err(error),
                };
                race.credit += gained as f64 * race.pace - started.elapsed().as_secs_f64();
                if race.credit <= 0.0 && shortage_of(self.unpack(host))?.is_some() {
                    self.race.turn *= 2.0;
                    self.race.credit = self.race.turn;
                }
                Ok(gained)
            }
        }
    }

    /// After a jump has run out of memory. Tiles must gain a generation at once, or the two
    /// engines would trade places for ever.
    fn flee_to_tiles(&mut self, now: u64, shortage: OutOfMemory, host: &dyn Host) -> Result<u64> {
        self.hold_as_smallest_tree(host)?;
        match self.hold_as_tiles(host) {
            Ok(tiled) => Ok(tiled.step(now, host).map(|()| 1)?),
            Err(Halt::OutOfMemory(_)) => Err(shortage.into()),
            Err(Halt::Spoiled(error)) => Err(error),
        }
    }

    fn count(&mut self, host: &dyn Host) -> Result<()> {
        self.population = match &mut self.cells {
            Cells::Tiles(tiled) => tiled.tiles.population(),
            Cells::Tree(tree) => tree.measure(host)?,
        };
        Ok(())
    }

    fn scan_all(&self, host: &dyn Host, sink: Sink<Halt>) -> Result<(), Halt> {
        let mut scanner = Scanner::new(Rect::PLANE, 0, host, sink);
        self.scan(Rect::PLANE, &mut scanner)?;
        scanner.flush()
    }

    /// Replaces the cells of `tree` with ours, and makes it their holder.
    fn move_into(&mut self, mut tree: Box<Tree>, host: &dyn Host) -> Result<(), Halt> {
        let mut builder = TreeBuilder::new(&mut tree, host);
        self.scan_all(host, &mut |word| builder.add(word))?;
        builder.finish()?;
        self.cells = Cells::Tree(tree);
        Ok(())
    }

    /// Holds the cells as tiles if those fit in `max_bytes`, and else as the smallest tree.
    pub fn tidy(&mut self, max_bytes: u64, host: &dyn Host) -> Result<()> {
        let tile_count = match &self.cells {
            Cells::Tiles(tiled) => tiled.tiles.tile_count(),
            Cells::Tree(tree) => tree.tile_count(host)?,
        };
        if tile_count.saturating_mul(TILE_BYTES) <= max_bytes {
            return shortage_of(self.hold_as_tiles(host).map(drop)).map(drop);
        }
        Ok(self.hold_as_smallest_tree(host)?)
    }

    /// The account may be full, so the tree is built beside it and then moved in.
    fn hold_as_smallest_tree(&mut self, host: &dyn Host) -> Result<(), Halt> {
        let beside = self.account.sibling();
        match &mut self.cells {
            Cells::Tiles(_) => self.move_into(Tree::new(&beside).into(), host)?,
            Cells::Tree(tree) => **tree = tree.compact_copy(&beside, host)?,
        }
        if let Cells::Tree(tree) = &mut self.cells {
            tree.move_to(&self.account);
        }
        Ok(())
    }

    /// Like [`Self::unpack`], and then lets go of the tree's memory.
    pub fn hold_as_tiles(&mut self, host: &dyn Host) -> Result<&mut TiledCells, Halt> {
        self.unpack(host)?;
        let Cells::Tiles(tiled) = &mut self.cells else { unreachable!("they were just unpacked") };
        tiled.old_tree = None;
        Ok(tiled)
    }

    /// Moves the cells to tiles, if they fit with room to grow.
    fn unpack(&mut self, host: &dyn Host) -> Result<(), Halt> {
        let Cells::Tree(tree) = &mut self.cells else { return Ok(()) };
        tree.measure(host)?;
        let bytes = tree.tile_count(host)?.saturating_mul(2 * TILE_BYTES);
        if bytes > self.account.limit() {
            return Err(self.account.exceeded(bytes).into());
        }
        let mut tiles = Sparse::new(self.stepper.clone(), &self.account);
        self.scan_all(host, &mut |word| Ok(tiles.paint(word, true)?))?;
        tiles.finish_painting(host)?;
        let before = std::mem::replace(&mut self.cells, Cells::Tiles(TiledCells::new(tiles)));
        if let (Cells::Tree(tree), Cells::Tiles(tiled)) = (before, &mut self.cells) {
            tiled.old_tree = Some(tree);
        }
        Ok(())
    }
}

impl Race {
    /// Whether tiles have had their turn and the tree is worth trying. If so, it gets its credit.
    fn hands_over(&mut self, tile_count: u64, left: u64, alignment: u32) -> bool {
        let conversion = FIRST_TURN + tile_count as f64 * TILE_CONVERSION_COST;
        let is_aligned = alignment >= ((self.spent / self.pace / 8.0) as u64).max(1).ilog2();
        let turn_is_over = is_aligned && self.spent > self.turn.max(2.0 * conversion);
        let is_worth_it = left >= SHORTEST_JUMP && left as f64 * self.pace > conversion / 8.0;
        if turn_is_over && is_worth_it {
            (self.credit, self.turn, self.spent) = (self.spent / 3.0, self.spent * 2.0, 0.0);
        }
        turn_is_over && is_worth_it
    }

    fn record_steps(&mut self, steps: u64, seconds: f64) {
        let pace = seconds / steps as f64;
        // Rises are believed slowly: they may only be time lost to other threads.
        self.pace = if self.spent == 0.0 { pace } else { pace.min(self.pace * 1.25) };
        self.spent += seconds;
    }

    /// For when tiles have outgrown their memory.
    fn favour_the_tree(&mut self) {
        self.credit = self.turn.max(self.spent).max(FIRST_TURN);
        (self.turn, self.pace) = (self.credit, self.pace.max(TILE_STEP_COST));
    }
}
