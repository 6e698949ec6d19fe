//! Finding the groups of cells that travel alone.

use foldhash::HashMap;

use crate::engine::cycle::CycleFinder;
use crate::engine::{Board, Drawing, Rect, Setup};
use crate::error::Result;
use crate::work::{Host, Pulse, Reservation};

pub type Cell = (i64, i64);

/// A rough allowance for each cell in the lists and maps of this module.
pub const CELL_BYTES: u64 = 128;

/// Cells that repeat, shifted, when nothing else is near.
pub struct Ship {
    /// The cells at each generation of one period, from now.
    phases: Vec<Vec<Cell>>,
    pub shift: Cell,
}

impl Ship {
    pub fn period(&self) -> i64 {
        self.phases.len() as i64
    }

    /// `time` counts from now, and may be negative.
    pub fn cells_at(&self, time: i64) -> impl ExactSizeIterator<Item = Cell> {
        let laps = time.div_euclid(self.period());
        let phase = self.phases[time.rem_euclid(self.period()) as usize].iter();
        phase.map(move |&(x, y)| (x + laps * self.shift.0, y + laps * self.shift.1))
    }

    /// The box around its first period and the generation after.
    pub fn envelope(&self) -> Rect {
        let cells = (0..=self.period()).flat_map(|time| self.cells_at(time));
        Rect::around(cells.map(|(x, y)| Rect::cell(x, y))).unwrap_or(Rect::cell(0, 0))
    }
}

/// How some cells come back when left alone.
#[derive(Clone, Copy)]
pub struct Cycle {
    pub period: u64,
    pub shift: Cell,
}

/// Runs groups of cells on boards of their own.
pub struct Laboratory<'a> {
    setup: &'a Setup,
    host: &'a dyn Host,
    /// Most groups are one of a few shapes.
    known: HashMap<Vec<Cell>, Option<Cycle>>,
    memory: Reservation,
}

impl<'a> Laboratory<'a> {
    pub fn new(setup: &'a Setup, host: &'a dyn Host) -> Self {
        Self { setup, host, known: HashMap::default(), memory: setup.account.sibling().nothing() }
    }

    pub fn charge(&mut self, cells: usize) -> Result<()> {
        let more = (cells as u64).saturating_mul(CELL_BYTES);
        Ok(self.memory.grow_to(self.memory.bytes().saturating_add(more))?)
    }

    pub fn board(&self, cells: &[Cell]) -> Result<Board> {
        let mut drawing = Drawing::new(&self.setup.account);
        cells.iter().try_for_each(|&(x, y)| drawing.cell(x, y))?;
        let mut board = Board::empty(self.setup.clone(), 0, self.host)?;
        board.paint(&drawing, true, self.host)?;
        Ok(board)
    }

    /// Whether the cells come back within `patience` generations.
    pub fn cycle(&self, cells: &[Cell], patience: u64) -> Result<Option<Cycle>> {
        let (start, mut board) = (self.board(cells)?, self.board(cells)?);
        // Cells that settle into something else would be watched to the end for nothing.
        let mut settling = CycleFinder::new();
        for period in 1..=patience {
            board.step(self.host)?;
            if let Some(shift) = board.shift_from(&start, self.host)? {
                return Ok(Some(Cycle { period, shift }));
            }
            if settling.observe_board(period, &board, self.host)?.is_some() {
                break;
            }
        }
        Ok(None)
    }

    /// Like [`Self::cycle`], for groups in row order that may have been seen before.
    pub fn cycle_of_shape(&mut self, cells: &[Cell], patience: u64) -> Result<Option<Cycle>> {
        let shape: Vec<Cell> =
            cells.iter().map(|&(x, y)| (x - cells[0].0, y - cells[0].1)).collect();
        if let Some(&cycle) = self.known.get(&shape) {
            return Ok(cycle);
        }
        let cycle = self.cycle(&shape, patience)?;
        self.known.insert(shape, cycle);
        Ok(cycle)
    }

    /// The cells at generations 0 to `generations`.
    fn film(&self, cells: &[Cell], generations: u64) -> Result<Vec<Vec<Cell>>> {
        let mut board = self.board(cells)?;
        let mut frames = vec![cells.to_vec()];
        for _ in 0..generations {
            board.step(self.host)?;
            frames.push(board.live_cells(self.host)?.to_vec());
        }
        Ok(frames)
    }

    /// Splits cells that travel together into the smallest groups that each travel alone:
    /// from touching cells, it merges groups that affect each other until none does.
    pub fn split_convoy(&mut self, convoy: &[Cell], cycle: Cycle) -> Result<Vec<Ship>> {
        self.charge(convoy.len().saturating_mul(cycle.period as usize))?;
        let whole = self.film(convoy, cycle.period)?;
        let mut groups = clusters(convoy, 1, self.host)?;
        loop {
            let films = groups.iter().map(|group| self.film(group, cycle.period));
            let mut films = films.collect::<Result<Vec<_>>>()?;
            let links = entanglements(&whole, &films, cycle.shift);
            if links.is_empty() {
                films.iter_mut().for_each(|film| drop(film.pop()));
                return Ok(films
                    .into_iter()
                    .map(|phases| Ship { phases, shift: cycle.shift })
                    .collect());
            }
            let mut partition = Partition::new(groups.len());
            links.into_iter().for_each(|(a, b)| partition.join(a, b));
            groups = partition.gather(groups.into_iter().enumerate());
        }
    }
}

/// Pairs of groups that cannot be separate ships, from the first generation that shows any.
fn entanglements(
    whole: &[Vec<Cell>],
    films: &[Vec<Vec<Cell>>],
    shift: Cell,
) -> Vec<(usize, usize)> {
    let cells_at = |time: usize| {
        let groups = films.iter().enumerate();
        groups.flat_map(move |(group, film)| film[time].iter().map(move |&cell| (cell, group)))
    };
    let mut links = Vec::new();
    let first_owners: HashMap<Cell, usize> = cells_at(0).collect();
    let mut owners = first_owners.clone();
    for (time, expected) in whole.iter().enumerate().skip(1) {
        let mut balance: HashMap<Cell, i32> = expected.iter().map(|&cell| (cell, -1)).collect();
        cells_at(time).for_each(|(cell, _)| *balance.entry(cell).or_default() += 1);
        for (&(x, y), _) in balance.iter().filter(|&(_, &surplus)| surplus != 0) {
            let block = (0..9).map(|i| (x + i % 3 - 1, y + i / 3 - 1));
            let causes: Vec<usize> = block.filter_map(|cell| owners.get(&cell).copied()).collect();
            links.extend(causes.windows(2).map(|pair| (pair[0], pair[1])));
        }
        if !links.is_empty() {
            return links;
        }
        owners = cells_at(time).collect();
    }
    // A spark dies alone and harms nothing, but another group makes it again.
    let successors = first_owners.iter().filter_map(|(&(x, y), &group)| {
        owners.get(&(x + shift.0, y + shift.1)).map(|&maker| (group, maker))
    });
    successors.filter(|(group, maker)| group != maker).collect()
}

/// Groups cells by touching squares of side `reach`, so that cells within `reach` of each
/// other are always together. Each group is in row order.
pub fn clusters(cells: &[Cell], reach: i64, host: &dyn Host) -> Result<Vec<Vec<Cell>>> {
    let square = |&(x, y): &Cell| (x.div_euclid(reach), y.div_euclid(reach));
    let (mut squares, mut pulse) = (HashMap::default(), Pulse::new(host));
    for cell in cells {
        pulse.beat()?;
        let next = squares.len();
        squares.entry(square(cell)).or_insert(next);
    }
    let mut partition = Partition::new(squares.len());
    for (&(x, y), &index) in &squares {
        pulse.beat()?;
        for neighbour in [(x + 1, y), (x - 1, y + 1), (x, y + 1), (x + 1, y + 1)] {
            squares.get(&neighbour).into_iter().for_each(|&other| partition.join(index, other));
        }
    }
    Ok(partition.gather(cells.iter().map(|cell| (squares[&square(cell)], [*cell]))))
}

/// Union-find.
struct Partition(Vec<usize>);

impl Partition {
    fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    fn leader(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.0[a] = b;
    }

    /// Pools the members' cells by group, each in row order.
    fn gather<C: IntoIterator<Item = Cell>>(
        mut self,
        members: impl Iterator<Item = (usize, C)>,
    ) -> Vec<Vec<Cell>> {
        let mut groups = vec![Vec::new(); self.0.len()];
        members.for_each(|(member, cells)| groups[self.leader(member)].extend(cells));
        groups.retain(|group| !group.is_empty());
        groups.iter_mut().for_each(|group| group.sort_unstable_by_key(|&(x, y)| (y, x)));
        groups
    }
}
