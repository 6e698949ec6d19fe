//! Running groups of cells on planes of their own, to see whether they repeat.

use foldhash::HashMap;

use super::separation::separate;
use super::{Cell, Object, clusters, relative};
use crate::engine::cycle::CycleFinder;
use crate::engine::{Board, Drawing};
use crate::error::Result;
use crate::work::{Account, Host, Reservation};

/// A rough allowance for each cell in the lists and maps that objects are found with.
const CELL_BYTES: u64 = 128;

/// Objects are sought among clusters of each reach in turn. Coarse comes first, so that a
/// large ship is tried whole before its escorts are mistaken for ships of their own.
const REACHES: [i64; 4] = [32, 8, 4, 2];

/// How some cells come back when left alone.
#[derive(Clone, Copy)]
pub struct Cycle {
    pub period: u64,
    pub shift: Cell,
}

/// A board's cells, by what each cluster does alone.
#[derive(Default)]
pub struct Classified {
    /// Ships that travel together, and are known not to disturb each other.
    pub convoys: Vec<Vec<Object>>,
    /// Clusters that repeat where they are.
    pub fixed: Vec<Vec<Cell>>,
    pub unknown: Vec<Cell>,
}

pub struct Laboratory {
    /// An empty plane with the rule and the background that every experiment starts on.
    blank: Board,
    /// A cache of each shape's result and the `max_period` tried, since a few shapes recur often.
    known: HashMap<Vec<Cell>, (Option<Cycle>, u64)>,
    memory: Reservation,
}

impl Laboratory {
    /// For cells of `board` as it is now, or a whole number of background periods later.
    pub fn new(board: &Board, host: &dyn Host) -> Result<Self> {
        let blank = board.empty_plane(board.generation() % 2, host)?;
        Ok(Self {
            blank,
            known: HashMap::default(),
            memory: board.setup().account.sibling().empty_reservation(),
        })
    }

    pub fn blank(&self) -> &Board {
        &self.blank
    }

    /// Reserves memory for the lists of this many more cells.
    pub fn charge(&mut self, cells: usize) -> Result<()> {
        let more = (cells as u64).saturating_mul(CELL_BYTES);
        Ok(self.memory.grow_to(self.memory.bytes().saturating_add(more))?)
    }

    pub fn could_hold(cells: u64, account: &Account) -> bool {
        cells.saturating_mul(CELL_BYTES) <= account.limit()
    }

    pub fn charged_bytes(&self) -> u64 {
        self.memory.bytes()
    }

    /// A plane with these cells alone.
    pub fn board(&self, cells: &[Cell], host: &dyn Host) -> Result<Board> {
        self.board_at(cells, self.blank.generation(), host)
    }

    pub fn board_at(&self, cells: &[Cell], generation: u64, host: &dyn Host) -> Result<Board> {
        let mut board = self.blank.empty_plane(generation, host)?;
        board.paint(&Drawing::of_cells(cells, &self.blank.setup().account)?, true, host)?;
        Ok(board)
    }

    /// Whether the cells come back within `max_period` generations.
    pub fn cycle(&self, cells: &[Cell], max_period: u64, host: &dyn Host) -> Result<Option<Cycle>> {
        let (start, mut board) = (self.board(cells, host)?, self.board(cells, host)?);
        // Cells that settle into something else would be watched to the end for nothing.
        let mut settling = CycleFinder::new();
        for period in 1..=max_period {
            board.step(host)?;
            if let Some(shift) = board.shift_from(&start, host)? {
                return Ok(Some(Cycle { period, shift }));
            }
            if settling.observe_board(period, &board, &board.setup().account, host)?.is_some() {
                break;
            }
        }
        Ok(None)
    }

    /// Like [`Self::cycle`], for [`relative`] cells in row order that may have been seen before.
    pub fn cycle_of_shape(
        &mut self,
        shape: &[Cell],
        max_period: u64,
        host: &dyn Host,
    ) -> Result<Option<Cycle>> {
        match self.known.get(shape) {
            Some(&(cycle, tried)) if cycle.is_some() || tried >= max_period => {
                return Ok(cycle.filter(|cycle| cycle.period <= max_period));
            }
            Some(_) => {}
            // A plain list takes far less than a cell's allowance.
            None => self.charge(1 + shape.len() / 4)?,
        }
        let cycle = self.cycle(shape, max_period, host)?;
        self.known.insert(shape.to_vec(), (cycle, max_period));
        Ok(cycle)
    }

    /// The cells through their cycle, as one object.
    pub fn record(&mut self, cells: &[Cell], cycle: Cycle, host: &dyn Host) -> Result<Object> {
        let (mut board, mut phases) = (self.board(cells, host)?, Vec::new());
        for _ in 0..cycle.period {
            self.charge(board.population() as usize + 1)?;
            phases.push(board.live_cells(host)?.to_vec());
            board.step(host)?;
        }
        Ok(Object { phases, shift: cycle.shift })
    }

    /// The smallest groups of its cells that each go through their cycle alone.
    pub fn separate(&self, whole: &Object, host: &dyn Host) -> Result<Vec<Object>> {
        let rule =
            self.blank.setup().rule.life_like().expect("objects are sought only under such rules");
        separate(whole, rule, self.blank.generation(), host)
    }

    /// The cells as objects, if each cluster of them repeats within `max_period` generations.
    pub fn objects(
        &mut self,
        cells: &[Cell],
        max_period: u64,
        host: &dyn Host,
    ) -> Result<Option<Vec<Object>>> {
        let Classified { convoys, fixed, unknown } = self.classify(cells, max_period, host)?;
        if !unknown.is_empty() {
            return Ok(None);
        }
        let mut objects = Vec::from_iter(convoys.into_iter().flatten());
        for cells in fixed {
            let Some(cycle) = self.cycle(&cells, max_period, host)? else { return Ok(None) };
            let whole = self.record(&cells, cycle, host)?;
            objects.extend(self.separate(&whole, host)?);
        }
        Ok(Some(objects))
    }

    /// Clusters the cells, and runs each cluster alone for at most `max_period` generations.
    pub fn classify(
        &mut self,
        cells: &[Cell],
        max_period: u64,
        host: &dyn Host,
    ) -> Result<Classified> {
        let mut classified = Classified { unknown: cells.to_vec(), ..Classified::default() };
        for reach in REACHES {
            for cells in clusters(&std::mem::take(&mut classified.unknown), reach, host)? {
                match self.cycle_of_shape(&Vec::from_iter(relative(&cells)), max_period, host)? {
                    None => classified.unknown.extend(cells),
                    Some(cycle) if cycle.shift == (0, 0) => classified.fixed.push(cells),
                    Some(cycle) => {
                        let convoy = self.record(&cells, cycle, host)?;
                        classified.convoys.push(self.separate(&convoy, host)?);
                    }
                }
            }
        }
        Ok(classified)
    }
}
