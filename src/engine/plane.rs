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
use super::scan::Scanner;
use super::sparse::{Sparse, TILE_BYTES};
use super::{Drawing, MAX_COORDINATE, Rect, Sink};
use crate::budget::Account;
use crate::error::Result;
use crate::host::{Host, Pulse};

/// First guesses, in seconds a tile, until tiles have been timed.
const TILE_STEP_COST: f64 = 50e-9;
const TILE_CONVERSION_COST: f64 = 4e-6;

/// The shortest turn that tiles get, in seconds.
const FIRST_TURN: f64 = 300e-6;

/// Shorter jumps than this are left to tiles, if the cells are in tiles already.
const SHORTEST_JUMP: u64 = 16;

pub struct Plane {
    /// The cells, if present. Otherwise the tree has them.
    tiles: Option<Sparse>,
    /// Beside tiles, only a memory of futures that may serve again.
    tree: Option<Box<Tree>>,
    population: u64,
    /// Steps for which no cell can leave the plane.
    safe_steps: u64,
    race: Race,
    stepper: Stepper,
    account: Account,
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

impl Plane {
    pub fn new(stepper: Stepper, account: &Account) -> Self {
        let tiles = Some(Sparse::new(stepper.clone(), account));
        let (race, account) = (Race::default(), account.clone());
        Self { tiles, tree: None, population: 0, safe_steps: 0, race, stepper, account }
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
        Ok(Self {
            tiles: None,
            tree: Some(tree.into()),
            population,
            race,
            ..Self::new(stepper, account)
        })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let tiles = self.tiles.as_ref().map(Sparse::try_clone).transpose()?;
        let tree = self.tree().map(Tree::try_clone).transpose()?.map(Box::new);
        Ok(Self {
            tiles,
            tree,
            stepper: self.stepper.clone(),
            account: self.account.clone(),
            ..*self
        })
    }

    pub fn population(&self) -> u64 {
        self.population
    }

    pub fn tiles(&self) -> Option<&Sparse> {
        self.tiles.as_ref()
    }

    /// The tree, if it has the cells.
    pub fn tree(&self) -> Option<&Tree> {
        self.tree.as_deref().filter(|_| self.tiles.is_none())
    }

    fn tree_mut(&mut self) -> &mut Tree {
        self.tree.get_or_insert_with(|| Tree::new(&self.account).into())
    }

    pub fn bounds(&self) -> Result<Option<Rect>> {
        match self.tree() {
            Some(tree) => tree.bounds(),
            None => Ok(self.tiles.as_ref().and_then(Sparse::bounds)),
        }
    }

    /// `cells` is unzoomed.
    pub fn scan(&self, cells: Rect, scanner: &mut Scanner) -> Result<()> {
        match (&self.tiles, &self.tree) {
            (Some(tiles), _) => tiles.scan(cells, scanner),
            (None, Some(tree)) => tree.scan(cells, scanner),
            (None, None) => Ok(()),
        }
    }

    pub fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        if alive {
            drawing.check_fits(TILE_BYTES, &self.account, host)?;
        }
        let mut pulse = Pulse::new(host);
        for word in drawing.words() {
            pulse.beat()?;
            match &mut self.tiles {
                Some(tiles) => tiles.paint(word, alive)?,
                None => self.tree_mut().paint(word, alive, host)?,
            }
        }
        self.tiles.iter_mut().try_for_each(|tiles| tiles.finish_painting(host))?;
        self.safe_steps = 0;
        self.count(host)
    }

    /// One generation by mark and commit, unless the cells are too many for tiles.
    pub fn step(&mut self, host: &dyn Host) -> Result<()> {
        if self.prefer_tiles(host)? {
            self.step_tiles(host)?;
        } else {
            self.jump(0, None, host)?;
        }
        self.count(host)
    }

    pub fn advance(&mut self, generations: u64, host: &dyn Host) -> Result<()> {
        let mut done = 0;
        while done < generations {
            // Jumps start at multiples of their length, as they would inside one long jump.
            // Patterns that are alike at every scale are far cheaper that way.
            let (left, alignment) = (generations - done, done.trailing_zeros());
            done += match self.tiles {
                Some(_) => self.tiles_turn(left, alignment, host)?,
                None => self.tree_turn(left.ilog2().min(alignment), host)?,
            };
        }
        self.count(host)
    }

    /// Returns the generations gained, as does [`Self::tree_turn`].
    fn tiles_turn(&mut self, left: u64, alignment: u32, host: &dyn Host) -> Result<u64> {
        let tile_count = self.tiles.as_ref().map_or(0, Sparse::tile_count) as f64;
        let conversion = FIRST_TURN + tile_count * TILE_CONVERSION_COST;
        let race = &mut self.race;
        let is_aligned = alignment >= ((race.spent / race.pace / 8.0) as u64).max(1).ilog2();
        let turn_is_over = is_aligned && race.spent > race.turn.max(2.0 * conversion);
        if turn_is_over && left >= SHORTEST_JUMP && left as f64 * race.pace > conversion / 8.0 {
            (race.credit, race.turn, race.spent) = (race.spent / 3.0, race.spent * 2.0, 0.0);
            return match self.pack(host) {
                Err(error) if error.is_out_of_memory() => Ok(0),
                outcome => outcome.map(|()| 0),
            };
        }

        let (started, steps) = (Instant::now(), left.min(1 << alignment.min(3)));
        for done in 0..steps {
            match self.step_tiles(host) {
                Err(error) if error.is_out_of_memory() => {
                    return match self.relieve_tiles(host) {
                        Err(second) if second.is_out_of_memory() => Err(error),
                        outcome => outcome.map(|()| done),
                    };
                }
                outcome => outcome?,
            }
        }
        let elapsed = started.elapsed().as_secs_f64();
        let pace = elapsed / steps as f64;
        // Rises are believed slowly: they may only be time lost to other threads.
        self.race.pace =
            if self.race.spent == 0.0 { pace } else { pace.min(self.race.pace * 1.25) };
        self.race.spent += elapsed;
        Ok(steps)
    }

    fn tree_turn(&mut self, max_power: u32, host: &dyn Host) -> Result<u64> {
        let Race { pace, credit, .. } = self.race;
        let affordable = ((2.0 * credit / pace) as u64).max(1);
        let power = affordable.ilog2().min(max_power);
        let started = Instant::now();
        let deadline =
            Duration::try_from_secs_f64(credit).ok().and_then(|time| started.checked_add(time));
        let gained = match self.jump(power, deadline, host) {
            Err(error) if error.is_out_of_memory() => {
                self.shrink_to_tree(host)?;
                if !self.prefer_tiles(host)? {
                    return Err(error);
                }
                // Tiles must gain ground now, or the two would trade places for ever.
                return self.step_tiles(host).map(|()| 1);
            }
            finished => u64::from(finished?) << power,
        };
        self.race.credit += gained as f64 * pace - started.elapsed().as_secs_f64();
        if self.race.credit <= 0.0 && !self.unpack(host)? {
            self.race.turn *= 2.0;
            self.race.credit = self.race.turn;
        }
        Ok(gained)
    }

    fn jump(&mut self, power: u32, deadline: Option<Instant>, host: &dyn Host) -> Result<bool> {
        let stepper = self.stepper.clone();
        self.tree_mut().jump(power, deadline, &stepper, host)
    }

    fn step_tiles(&mut self, host: &dyn Host) -> Result<()> {
        let Some(tiles) = &mut self.tiles else { return Ok(()) };
        tiles.step(host)?;
        if self.safe_steps == 0 {
            let bounds = tiles.bounds().unwrap_or(Rect::cell(0, 0)).shifted(0, 0)?;
            let reach = (-bounds.left).max(-bounds.top).max(bounds.right).max(bounds.bottom);
            self.safe_steps = (MAX_COORDINATE - reach) as u64 + 1;
        }
        self.safe_steps -= 1;
        Ok(())
    }

    /// Frees memory for tiles that have outgrown it, or hands their cells to the tree.
    fn relieve_tiles(&mut self, host: &dyn Host) -> Result<()> {
        if self.tree.take().is_some() {
            return Ok(());
        }
        self.shrink_to_tree(host)?;
        self.race.credit = self.race.turn.max(self.race.spent).max(FIRST_TURN);
        self.race.turn = self.race.credit;
        self.race.pace = self.race.pace.max(TILE_STEP_COST);
        Ok(())
    }

    fn count(&mut self, host: &dyn Host) -> Result<()> {
        self.population = match &self.tiles {
            Some(tiles) => tiles.population(),
            None => self.tree_mut().measure(host)?,
        };
        Ok(())
    }

    fn scan_all(&self, host: &dyn Host, sink: Sink) -> Result<()> {
        let mut scanner = Scanner::new(Rect::PLANE, 0, host, sink);
        self.scan(Rect::PLANE, &mut scanner)?;
        scanner.flush()
    }

    fn copy_tiles_to(&self, tree: &mut Tree, host: &dyn Host) -> Result<()> {
        let mut builder = TreeBuilder::new(tree, host);
        self.scan_all(host, &mut |word| builder.add(word))?;
        builder.finish()
    }

    /// Moves the cells from tiles to the tree.
    fn pack(&mut self, host: &dyn Host) -> Result<()> {
        let mut tree = self.tree.take().unwrap_or_else(|| Tree::new(&self.account).into());
        self.copy_tiles_to(&mut tree, host)?;
        (self.tiles, self.tree) = (None, Some(tree));
        Ok(())
    }

    /// Holds the cells as tiles if those fit in `max_bytes`, and else as the smallest tree.
    pub fn tidy(&mut self, max_bytes: u64, host: &dyn Host) -> Result<()> {
        let tile_count = match &self.tiles {
            Some(tiles) => tiles.tile_count(),
            None => self.tree_mut().tile_count(host)?,
        };
        if tile_count.saturating_mul(TILE_BYTES) <= max_bytes {
            return self.prefer_tiles(host).map(drop);
        }
        self.shrink_to_tree(host)
    }

    /// The account may be full, so the tree is built beside it and then moved in.
    fn shrink_to_tree(&mut self, host: &dyn Host) -> Result<()> {
        let mut tree = Tree::new(&self.account.sibling());
        match self.tree() {
            Some(own) => tree = own.copy_to(&self.account.sibling(), host)?,
            None => self.copy_tiles_to(&mut tree, host)?,
        }
        (self.tiles, self.tree) = (None, None);
        self.tree = Some(tree.copy_to(&self.account, host)?.into());
        Ok(())
    }

    /// Like [`Self::unpack`], and then lets go of the tree's memory.
    pub fn prefer_tiles(&mut self, host: &dyn Host) -> Result<bool> {
        let in_tiles = self.unpack(host)?;
        self.tree.take_if(|_| in_tiles);
        Ok(in_tiles)
    }

    /// Moves the cells to tiles if they fit with room to grow, and says whether they are there.
    fn unpack(&mut self, host: &dyn Host) -> Result<bool> {
        if self.tiles.is_some() {
            return Ok(true);
        }
        let tree = self.tree_mut();
        tree.measure(host)?;
        if tree.tile_count(host)?.saturating_mul(2 * TILE_BYTES) > self.account.limit() {
            return Ok(false);
        }
        let mut tiles = Sparse::new(self.stepper.clone(), &self.account);
        match self.scan_all(host, &mut |word| tiles.paint(word, true)) {
            Err(error) if error.is_out_of_memory() => return Ok(false),
            outcome => outcome?,
        }
        tiles.finish_painting(host)?;
        (self.tiles, self.safe_steps) = (Some(tiles), 0);
        Ok(true)
    }
}
