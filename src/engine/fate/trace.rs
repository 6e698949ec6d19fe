//! What a board does through one period.

use foldhash::HashSet;

use crate::engine::Board;
use crate::engine::objects::{Cell, Comparison};
use crate::error::Result;
use crate::work::{Host, MeteredVec, Reservation};

/// What a cell takes in a hash set that has just grown.
const SET_BYTES: u64 = 64;

pub struct Trace {
    /// The live cells at the start.
    pub first: MeteredVec<Cell>,
    /// The cells that ever change.
    pub rotor: HashSet<Cell>,
    pub flips: u64,
    pub min_population: u64,
    pub max_population: u64,
    memory: Reservation,
}

impl Trace {
    /// Takes `board` through `period` generations.
    pub fn of(board: &mut Board, period: u64, host: &dyn Host) -> Result<Self> {
        let (first, population) = (board.live_cells(host)?, board.population());
        let (mut before, memory) =
            (board.live_cells(host)?, board.setup().account.sibling().empty_reservation());
        let mut trace = Self {
            first,
            rotor: HashSet::default(),
            flips: 0,
            min_population: population,
            max_population: population,
            memory,
        };
        for _ in 0..period {
            board.step(host)?;
            let after = board.live_cells(host)?;
            trace
                .memory
                .grow_to(SET_BYTES * (trace.rotor.len() + before.len() + after.len()) as u64)?;
            let Comparison { gone, new, .. } = Comparison::of(&before, &after);
            trace.flips += (gone.len() + new.len()) as u64;
            trace.rotor.extend(gone.into_iter().chain(new));
            trace.min_population = trace.min_population.min(board.population());
            trace.max_population = trace.max_population.max(board.population());
            before = after;
        }
        Ok(trace)
    }

    /// Every cell that ever lives.
    pub fn envelope(&self) -> Vec<Cell> {
        self.first
            .iter()
            .filter(|cell| !self.rotor.contains(cell))
            .chain(&self.rotor)
            .copied()
            .collect()
    }
}
