//! The infinite plane, held as tiles or as a tree, whichever is winning the [`Race`].

use super::cells::{Cells, WordSource};
use super::hashlife::{Law, Measure, Tree, TreeBuilder};
use super::kernel::Stepper;
use super::race::Race;
use super::scan::{ScanError, Scanner};
use super::sparse::{Sparse, TILE_BYTES};
use super::{Drawing, MAX_COORDINATE, Rect, Sink};
use crate::error::Result;
use crate::work::{Account, Halt, Host, OutOfMemory, PeriodicCheck};

pub struct Plane {
    cells: Form,
    population: u64,
    race: Race,
    stepper: Stepper,
    account: Account,
}

enum Form {
    Tiles(Box<TiledCells>),
    Tree(Box<Tree>),
}

impl Form {
    /// The tree that holds the cells, or that last held them.
    fn tree_mut(&mut self) -> Option<&mut Tree> {
        match self {
            Self::Tiles(tiled) => tiled.old_tree.as_deref_mut(),
            Self::Tree(tree) => Some(tree),
        }
    }
}

struct TiledCells {
    tiles: Sparse,
    /// Steps for which no cell can leave the plane.
    safe_steps: u64,
    /// The tree that last held the cells. Its cells are stale, but the futures that it
    /// remembers may serve the next jump.
    old_tree: Option<Box<Tree>>,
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

/// What stepping one tile costs, in the units of the [`Race`].
fn tile_cost(stepper: &Stepper) -> f64 {
    (16 + 128 * stepper.slowness() / stepper.kernel.lanes() as u64) as f64
}

/// Separates running out of memory from other errors, for a caller that has a fallback.
fn shortage_of(outcome: Result<(), Halt>) -> Result<Option<OutOfMemory>> {
    match outcome {
        Ok(()) => Ok(None),
        Err(Halt::OutOfMemory(shortage)) => Ok(Some(shortage)),
        Err(Halt::Spoiled(error)) => Err(error),
    }
}

impl Plane {
    pub fn new(stepper: Stepper, account: &Account) -> Self {
        let cells = Form::Tiles(TiledCells::new(Sparse::new(stepper.clone(), account)));
        Self {
            cells,
            population: 0,
            race: Race::starting_on_tiles(tile_cost(&stepper)),
            stepper,
            account: account.clone(),
        }
    }

    pub fn from_tree(
        mut tree: Tree,
        stepper: Stepper,
        account: &Account,
        host: &dyn Host,
    ) -> Result<Self> {
        let Measure { population, tiles } = tree.measure(host)?;
        let race = Race::starting_on_tree(tile_cost(&stepper), tiles);
        let (cells, account) = (Form::Tree(tree.into()), account.clone());
        Ok(Self { cells, population, race, stepper, account })
    }

    pub fn copy(&self, account: &Account) -> Result<Self, OutOfMemory> {
        let cells = match &self.cells {
            Form::Tiles(tiled) => Form::Tiles(TiledCells::new(tiled.tiles.copy_to(account)?)),
            Form::Tree(tree) => Form::Tree(tree.copy_to(account)?.into()),
        };
        Ok(Self { cells, stepper: self.stepper.clone(), account: account.clone(), ..*self })
    }

    /// `cells` is unzoomed.
    fn scan_into<E: ScanError>(&self, cells: Rect, scanner: &mut Scanner<E>) -> Result<(), E> {
        match &self.cells {
            Form::Tiles(tiled) => tiled.tiles.scan(cells, scanner),
            Form::Tree(tree) => tree.scan(cells, scanner),
        }
    }

    /// Lets the engine that holds the cells run for a while, and returns the generations gained.
    fn run_stint(&mut self, now: u64, left: u64, alignment: u32, host: &dyn Host) -> Result<u64> {
        let race = &mut self.race;
        match &mut self.cells {
            Form::Tiles(tiled)
                if race.switches_to_tree(tiled.tiles.tile_count(), left, alignment) =>
            {
                let old_tree = tiled.old_tree.take();
                let tree = old_tree.unwrap_or_else(|| Tree::new(&self.account).into());
                shortage_of(self.move_into(tree, host))?;
                Ok(0)
            }
            Form::Tiles(tiled) => {
                let (steps, before) =
                    (left.min(1 << alignment.min(3)), tiled.tiles.tiles_stepped());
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
                race.record_steps(steps, tiled.tiles.tiles_stepped() - before);
                Ok(steps)
            }
            Form::Tree(tree) => {
                let most = left.min(1 << alignment.min(63));
                let gained = match race.run_tree(tree, now, most, Law::Bits(&self.stepper), host) {
                    Ok(gained) => gained,
                    Err(Halt::OutOfMemory(shortage)) => {
                        return self.fall_back_to_tiles(now, shortage, host);
                    }
                    Err(Halt::Spoiled(error)) => return Err(error),
                };
                if race.is_tree_out_of_credit() && shortage_of(self.unpack(host))?.is_some() {
                    self.race.extend_credit();
                }
                Ok(gained)
            }
        }
    }

    /// After a jump has run out of memory. Tiles must gain a generation at once, or the two
    /// engines would trade places for ever.
    fn fall_back_to_tiles(
        &mut self,
        now: u64,
        shortage: OutOfMemory,
        host: &dyn Host,
    ) -> Result<u64> {
        self.hold_as_smallest_tree(host)?;
        match self.hold_as_tiles(host) {
            Ok(tiled) => Ok(tiled.step(now, host).map(|()| 1)?),
            Err(Halt::OutOfMemory(_)) => Err(shortage.into()),
            Err(Halt::Spoiled(error)) => Err(error),
        }
    }

    fn count(&mut self, host: &dyn Host) -> Result<()> {
        self.population = match &mut self.cells {
            Form::Tiles(tiled) => tiled.tiles.population(),
            Form::Tree(tree) => tree.measure(host)?.population,
        };
        Ok(())
    }

    fn scan_all(&self, host: &dyn Host, sink: Sink<Halt>) -> Result<(), Halt> {
        let mut scanner = Scanner::new(Rect::PLANE, 0, host, sink);
        self.scan_into(Rect::PLANE, &mut scanner)?;
        scanner.flush()
    }

    /// Replaces the cells of `tree` with ours, and makes it their holder.
    fn move_into(&mut self, mut tree: Box<Tree>, host: &dyn Host) -> Result<(), Halt> {
        let mut builder = TreeBuilder::new(&mut tree, host);
        self.scan_all(host, &mut |word| builder.add(word))?;
        builder.finish()?;
        self.cells = Form::Tree(tree);
        Ok(())
    }

    /// The account may be full, so the tree is built beside it and then moved in.
    fn hold_as_smallest_tree(&mut self, host: &dyn Host) -> Result<(), Halt> {
        let beside = self.account.sibling();
        match &mut self.cells {
            Form::Tiles(_) => self.move_into(Tree::new(&beside).into(), host)?,
            Form::Tree(tree) => **tree = tree.compact_copy(&beside, host)?,
        }
        if let Form::Tree(tree) = &mut self.cells {
            tree.move_to(&self.account);
        }
        Ok(())
    }

    /// Like [`Self::unpack`], and then lets go of the tree's memory.
    fn hold_as_tiles(&mut self, host: &dyn Host) -> Result<&mut TiledCells, Halt> {
        self.unpack(host)?;
        let Form::Tiles(tiled) = &mut self.cells else { unreachable!("they were just unpacked") };
        tiled.old_tree = None;
        Ok(tiled)
    }

    /// Moves the cells to tiles, if they fit with room to grow.
    fn unpack(&mut self, host: &dyn Host) -> Result<(), Halt> {
        let Form::Tree(tree) = &mut self.cells else { return Ok(()) };
        let bytes = tree.measure(host)?.tiles.saturating_mul(2 * TILE_BYTES);
        if bytes > self.account.limit() {
            return Err(self.account.exceeded(bytes).into());
        }
        let mut tiles = Sparse::new(self.stepper.clone(), &self.account);
        self.scan_all(host, &mut |word| Ok(tiles.paint(word, true)?))?;
        tiles.finish_painting(host)?;
        let before = std::mem::replace(&mut self.cells, Form::Tiles(TiledCells::new(tiles)));
        if let (Form::Tree(tree), Form::Tiles(tiled)) = (before, &mut self.cells) {
            tiled.old_tree = Some(tree);
        }
        Ok(())
    }
}

impl Cells for Plane {
    fn copy_to(&self, account: &Account, _: &dyn Host) -> Result<Box<dyn Cells>> {
        Ok(Box::new(self.copy(account)?))
    }

    fn population(&self) -> u64 {
        self.population
    }

    fn words(&self) -> u64 {
        match &self.cells {
            Form::Tiles(tiled) => 64 * tiled.tiles.tile_count(),
            Form::Tree(_) => u64::MAX,
        }
    }

    fn bounds(&self, _: &dyn Host) -> Result<Option<Rect>> {
        match &self.cells {
            Form::Tiles(tiled) => Ok(tiled.tiles.bounds()),
            Form::Tree(tree) => tree.bounds(),
        }
    }

    fn scan(&self, area: Rect, scanner: &mut Scanner) -> Result<()> {
        self.scan_into(area, scanner)
    }

    fn fill(&mut self, source: WordSource, alive: bool, host: &dyn Host) -> Result<()> {
        let mut drawing = Drawing::new(&self.account.sibling());
        source(&mut |word| drawing.word(word))?;
        self.paint(&drawing, alive, host)
    }

    fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        if alive {
            drawing.check_fits(TILE_BYTES, &self.account, host)?;
        }
        let mut checks = PeriodicCheck::new(host);
        for word in drawing.words() {
            checks.tick()?;
            match &mut self.cells {
                Form::Tiles(tiled) => tiled.tiles.paint(word, alive)?,
                Form::Tree(tree) => tree.paint(word, alive, host)?,
            }
        }
        if let Form::Tiles(tiled) = &mut self.cells {
            tiled.tiles.finish_painting(host)?;
            tiled.safe_steps = 0;
        }
        self.count(host)
    }

    /// One generation by mark and commit, unless the cells are too many for tiles.
    fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt> {
        shortage_of(self.hold_as_tiles(host).map(drop))?;
        match &mut self.cells {
            Form::Tiles(tiled) => tiled.step(generation, host)?,
            Form::Tree(tree) => tree.step(generation, Law::Bits(&self.stepper), host)?,
        }
        Ok(self.count(host)?)
    }

    fn jump(&mut self, now: u64, done: u64, left: u64, host: &dyn Host) -> Result<Option<u64>> {
        if done == 0
            && let Some(tree) = self.cells.tree_mut()
        {
            tree.collect_if_stale(host)?;
        }
        // A tree can only jump from a generation whose background is dead. From there, its jumps
        // start at multiples of their length, as they would inside one long jump. Patterns that
        // are alike at every scale are far cheaper that way.
        let aligned = done.checked_sub(self.stepper.phase(now - done) as u64);
        let gained = self.run_stint(now, left, aligned.map_or(0, u64::trailing_zeros), host)?;
        if gained == left {
            self.count(host)?;
        }
        Ok(Some(gained))
    }

    fn fingerprint(&mut self, host: &dyn Host) -> Result<u64> {
        self.hold_as_tiles(host)?.tiles.fingerprint(host)
    }

    /// Holds the cells as tiles if those fit in `max_bytes`, and else as the smallest tree.
    fn compact(&mut self, max_bytes: u64, host: &dyn Host) -> Result<()> {
        let tile_count = match &mut self.cells {
            Form::Tiles(tiled) => tiled.tiles.tile_count(),
            Form::Tree(tree) => tree.measure(host)?.tiles,
        };
        if tile_count.saturating_mul(TILE_BYTES) <= max_bytes {
            return shortage_of(self.hold_as_tiles(host).map(drop)).map(drop);
        }
        Ok(self.hold_as_smallest_tree(host)?)
    }

    fn as_tree(&self) -> Option<&Tree> {
        match &self.cells {
            Form::Tiles(_) => None,
            Form::Tree(tree) => Some(tree),
        }
    }
}
