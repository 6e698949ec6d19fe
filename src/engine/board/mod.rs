//! A board of any shape, with its rule and its generation, and how it moves on.

mod paint;
mod read;

use std::any::Any;
use std::num::Saturating;

use super::cells::Cells;
use super::cycle::CycleFinder;
use super::dense::Dense;
use super::hashlife::Tree;
use super::kernel::Stepper;
use super::plane::Plane;
use super::relatives::Field;
use super::tube::Tube;
use super::{Automaton, Join, Kernel, Rule, Shape};
use crate::error::{Reason, Result};
use crate::work::{Account, Cost, Halt, Host};

pub const MAX_GENERATION: u64 = i64::MAX as u64;

/// Generations between looks for a cycle, to keep the looking cheap.
const LAP: u64 = 64;

pub fn check_generation(generation: u128) -> Result<u64> {
    if generation > MAX_GENERATION.into() {
        return Err(Reason::Overflow.because(format!("generation {generation} is not below 2^63")));
    }
    Ok(generation as u64)
}

/// Everything that defines a board except its cells and generation.
#[derive(Clone)]
pub struct Setup {
    pub shape: Shape,
    pub rule: Automaton,
    pub kernel: Kernel,
    pub account: Account,
}

/// After an [`Error`](crate::Error) from a method that changes it, a board must be thrown away.
pub struct Board {
    cells: Box<dyn Cells>,
    generation: u64,
    setup: Setup,
    /// Unused under one of Life's relatives.
    stepper: Stepper,
}

pub type Visit<'a> = &'a mut dyn FnMut(&Board) -> Result<()>;

fn endless(plane: Plane, Setup { shape, account, .. }: &Setup) -> Box<dyn Cells> {
    match shape.is_tube() {
        true => Box::new(Tube { plane, shape: *shape, account: account.clone() }),
        false => Box::new(plane),
    }
}

impl Board {
    pub fn empty(setup: Setup, generation: u64, host: &dyn Host) -> Result<Self> {
        let rule = setup.rule.life_like().copied().unwrap_or_else(Rule::life);
        let stepper = match setup.shape.size() {
            Some(_) => Stepper::for_true_states(&rule, setup.kernel),
            None => Stepper::new(&rule, setup.kernel),
        };
        Self::with_stepper(stepper, setup, generation, host)
    }

    /// An empty plane with this board's rule, reusing the compiled rule where possible.
    pub(super) fn empty_plane(&self, generation: u64, host: &dyn Host) -> Result<Self> {
        let setup = Setup { shape: Shape::PLANE, ..self.setup.clone() };
        match self.stepper.has_b0 {
            true => Self::empty(setup, generation, host),
            false => Self::with_stepper(self.stepper.clone(), setup, generation, host),
        }
    }

    fn with_stepper(
        stepper: Stepper,
        setup: Setup,
        generation: u64,
        host: &dyn Host,
    ) -> Result<Self> {
        let cells: Box<dyn Cells> = match (setup.rule.relative(), setup.shape.size()) {
            (Some(relative), _) => Box::new(Field::new(relative, &setup)?),
            (None, Some(size)) => Box::new(Dense::new(size, &setup, stepper.clone(), host)?),
            (None, None) => endless(Plane::new(stepper.clone(), &setup.account), &setup),
        };
        Ok(Self { cells, generation: check_generation(generation.into())?, setup, stepper })
    }

    /// `setup` is not finite, and `tree` is on its account and within its shape. It holds states just
    /// if the rule is one of Life's relatives.
    pub fn from_tree(setup: Setup, generation: u64, tree: Tree, host: &dyn Host) -> Result<Self> {
        let mut board = Self::empty(setup, generation, host)?;
        if tree.holds_states() {
            board.setup.rule.check_state(tree.highest_state(host)?.map_or(u32::MAX, u32::from))?;
        }
        if let Some(field) = board.field_mut() {
            return field.adopt(tree, host).map(|()| board);
        }
        let plane = Plane::from_tree(tree, board.stepper.clone(), &board.setup.account, host)?;
        Ok(Self { cells: endless(plane, &board.setup), ..board })
    }

    pub fn try_clone(&self, host: &dyn Host) -> Result<Self> {
        self.copy_to(&self.setup.account, host)
    }

    /// The same board, charged to `account`.
    pub fn copy_to(&self, account: &Account, host: &dyn Host) -> Result<Self> {
        Ok(Self {
            cells: self.cells.copy_to(account, host)?,
            setup: Setup { account: account.clone(), ..self.setup.clone() },
            stepper: self.stepper.clone(),
            ..*self
        })
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn generation_after(&self, generations: u64) -> Result<u64> {
        check_generation(u128::from(self.generation) + u128::from(generations))
    }

    pub fn population(&self) -> u64 {
        self.cells.population()
    }

    /// One generation: one mark and one commit, in place.
    pub fn step(&mut self, host: &dyn Host) -> Result<(), Halt> {
        let next = self.generation_after(1)?;
        self.cells.step(self.generation, host)?;
        self.generation = next;
        Ok(())
    }

    /// Advances without producing the generations between, by the fastest exact means.
    pub fn advance(&mut self, generations: u64, host: &dyn Host) -> Result<()> {
        self.advance_through(generations, host, &mut |_| Ok(()))
    }

    /// Like [`Self::advance`], and now and then shows `visit` a board on the way. Only its cells and
    /// its generation are up to date, and not its population.
    pub fn advance_through(
        &mut self,
        generations: u64,
        host: &dyn Host,
        visit: Visit,
    ) -> Result<()> {
        let (start, end) = (self.generation, self.generation_after(generations)?);
        while self.generation < end {
            let now = self.generation;
            let Some(gained) = self.cells.jump(now, now - start, end - now, host)? else {
                return self.step_skipping_cycles(end, host, visit);
            };
            self.generation += gained;
            if self.generation < end {
                visit(self)?;
            }
        }
        Ok(())
    }

    /// Steps to generation `end`, but skips whole cycles once one is proved, even a moving one.
    fn step_skipping_cycles(&mut self, end: u64, host: &dyn Host, visit: Visit) -> Result<()> {
        let mut finder = Some(CycleFinder::new());
        for age in 1.. {
            if self.generation == end {
                break;
            }
            self.step(host)?;
            if age % LAP == 0 {
                visit(self)?;
            }
            let Some(looking) = finder.as_mut().filter(|_| age % LAP == 0) else { continue };
            match looking.observe_board(age / LAP, self, &self.setup.account, host) {
                Ok(None) => continue,
                Ok(Some(laps)) => {
                    let anchor = looking.anchor().expect("a cycle ends at the anchor");
                    let (dx, dy) = self.shift_from(anchor, host)?.unwrap_or_default();
                    let cycles = (end - self.generation) / (laps * LAP);
                    let far = |shift: i64| i128::from(shift) * i128::from(cycles);
                    self.carry((far(dx), far(dy)), cycles * laps * LAP, host)?;
                }
                // Without room for a copy, every generation is stepped.
                Err(error) if error.is_too_large() => {}
                Err(error) => return Err(error),
            }
            finder = None;
        }
        Ok(())
    }

    /// Skips `generations` that are known only to shift every cell by (dx, dy).
    fn carry(&mut self, (dx, dy): (i128, i128), generations: u64, host: &dyn Host) -> Result<()> {
        let mut cells = self.drawing(host)?;
        cells.shift(dx, dy)?;
        self.generation = self.generation_after(generations)?;
        self.clear(host)?;
        self.paint(&cells, true, host)
    }

    pub fn is_background_alive(&self) -> bool {
        self.setup.rule.is_background_alive(self.generation)
    }

    /// Whether the stored cells are the dead ones, as on the plane when the background is alive.
    pub fn holds_dead_cells(&self) -> bool {
        self.is_background_alive() && !self.stepper.has_b0
    }

    /// Whether the board is empty and will stay so.
    pub(super) fn is_extinct(&self) -> bool {
        self.population() == 0
            && !self.stepper.has_b0
            && !self.setup.rule.relative().is_some_and(|rule| rule.fills_empty_space())
    }

    /// Whether the background is alive and the board stores true states, not differences from it.
    pub fn hides_background(&self) -> bool {
        self.is_background_alive() && self.stepper.has_b0
    }

    /// Converts between true states and the cells that differ from the background, either way. That
    /// changes only a finite board whose background is alive.
    pub fn xor_background(&mut self, host: &dyn Host) -> Result<()> {
        let must_invert = self.hides_background();
        self.dense_mut().filter(|_| must_invert).map_or(Ok(()), |dense| dense.invert(host))
    }

    /// For the few operations that only make sense on a finite array of bits.
    fn dense(&self) -> Option<&Dense> {
        (&*self.cells as &dyn Any).downcast_ref()
    }

    fn dense_mut(&mut self) -> Option<&mut Dense> {
        (&mut *self.cells as &mut dyn Any).downcast_mut()
    }

    fn field_mut(&mut self) -> Option<&mut Field> {
        (&mut *self.cells as &mut dyn Any).downcast_mut()
    }

    /// A copy that holds the cells which differ from the background, as the plane does. None if
    /// this board holds those already. Dead edges become edges that show the background.
    pub fn relative_to_background(
        &self,
        account: &Account,
        host: &dyn Host,
    ) -> Result<Option<Self>> {
        let Some(rule) = self.setup.rule.life_like().filter(|_| self.stepper.has_b0) else {
            return Ok(None);
        };
        let mut copy = self.copy_to(account, host)?;
        copy.xor_background(host)?;
        let stepper = Stepper::new(rule, self.setup.kernel);
        copy.stepper = stepper.clone();
        if let Some(dense) = copy.dense_mut() {
            dense.set_stepper(stepper);
        }
        Ok(Some(copy))
    }

    /// Whether the background is alive, if the board's future depends on that.
    fn background_in_play(&self) -> bool {
        self.holds_dead_cells()
            || (self.setup.shape.x.join == Join::Background && self.is_background_alive())
    }

    /// The most that one step costs.
    pub fn step_cost(&self) -> Cost {
        const OVERHEAD: Cost = Saturating(128);
        Saturating(self.words()) * Saturating(self.stepper.slowness()) + OVERHEAD
    }

    /// How many words a scan of the whole board goes through at worst.
    pub fn words(&self) -> u64 {
        self.cells.words()
    }

    /// How many tiles of 64 by 64 cells its life takes, or would take.
    pub(super) fn tile_count(&self) -> u64 {
        self.cells
            .as_tree()
            .and_then(Tree::measured)
            .map_or(self.words() / 64, |measure| measure.tiles)
    }

    /// Frees what HashLife jumps left behind, so that the board can be stepped within `max_bytes`.
    pub fn compact(&mut self, max_bytes: u64, host: &dyn Host) -> Result<()> {
        self.cells.compact(max_bytes, host)
    }

    /// Frees the cells of a board that is about to be replaced, so that there need not be room for both.
    pub fn discard_cells(&mut self) {
        self.cells = Box::new(Plane::new(self.stepper.clone(), &self.setup.account));
    }

    pub fn clear(&mut self, host: &dyn Host) -> Result<()> {
        self.discard_cells();
        *self =
            Self::with_stepper(self.stepper.clone(), self.setup.clone(), self.generation, host)?;
        Ok(())
    }
}
