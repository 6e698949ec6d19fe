//! Ships that have been lifted off the arena. They would keep tiles awake for ever, so they are
//! followed by arithmetic, and put back before they can touch anything.

use std::sync::Arc;

use fearless_simd::{Simd, SimdBase, SimdInt, SimdMask};

use super::arena::{Arena, LAP, TILE};
use crate::engine::Rect;
use crate::engine::geometry::ones;
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes, Square};
use crate::engine::objects::{Cell, Entry, Path, bounds_of, relative};

/// The most cells that a ship, or a few that fly together, are looked for among.
const MOST_CELLS: u32 = 40;

/// Cells further than this from a ship's box cannot affect it during a lap.
const CLEARANCE: i64 = LAP + 2;

const MOST_FORESIGHT: i64 = 64;

pub struct Flight {
    pub entry: Arc<Entry>,
    /// Where its first cell was, and the generation then.
    origin: Cell,
    lifted_at: i64,
    /// Where it goes from then on, with a lap for its period.
    path: Path,
    /// Until this generation nothing can touch it, unless another ship lands.
    pub safe_until: i64,
    /// How many laps ahead to look next. It doubles while the way is clear.
    foresight: i64,
}

impl Flight {
    /// None unless it is a ship whose period divides a lap.
    pub fn new(entry: &Arc<Entry>, origin: Cell, generation: i64) -> Option<Self> {
        let ship =
            Some(&entry.whole).filter(|whole| whole.is_ship() && LAP % whole.period() == 0)?;
        let cells = (0..=LAP).flat_map(|time| ship.cells_at(time));
        let envelope = bounds_of(cells.map(|(x, y)| (x + origin.0, y + origin.1)))?;
        let laps = LAP / ship.period();
        let path =
            Path { envelope, period: LAP, shift: (laps * ship.shift.0, laps * ship.shift.1) };
        Some(Self {
            entry: entry.clone(),
            origin,
            lifted_at: generation,
            path,
            safe_until: generation,
            foresight: 2,
        })
    }

    pub fn cells_at(&self, generation: i64) -> impl Iterator<Item = Cell> + Clone {
        self.entry
            .whole
            .cells_at(generation - self.lifted_at)
            .map(|(x, y)| (x + self.origin.0, y + self.origin.1))
    }

    pub fn path_from(&self, generation: i64) -> Path {
        let laps = (generation - self.lifted_at) / LAP;
        let (Rect { left, top, right, bottom }, (dx, dy)) =
            (self.path.envelope, (laps * self.path.shift.0, laps * self.path.shift.1));
        Path {
            envelope: Rect {
                left: left + dx,
                top: top + dy,
                right: right + dx,
                bottom: bottom + dy,
            },
            ..self.path
        }
    }

    /// How many live cells of the arena could touch it during the next lap.
    pub fn cells_nearby(&self, arena: &Arena) -> u32 {
        arena.population_in(self.path_from(arena.generation()).envelope.widened(CLEARANCE))
    }

    /// Moves `safe_until` past the next lap, unless something could touch it by then.
    pub fn look_ahead(&mut self, arena: &Arena) {
        let is_clear = self.is_out_of_reach(arena, self.foresight);
        let laps = if is_clear { self.foresight } else { (self.cells_nearby(arena) == 0).into() };
        self.safe_until = arena.generation() + laps * LAP;
        self.foresight = if is_clear {
            (2 * self.foresight).min(MOST_FORESIGHT)
        } else {
            (self.foresight / 2).max(2)
        };
    }

    /// Whether nothing can reach it for this many laps. Life spreads a cell a generation at most,
    /// and not at all if it sleeps.
    fn is_out_of_reach(&self, arena: &Arena, laps: i64) -> bool {
        let [now, then] =
            [0, laps - 1].map(|laps| self.path_from(arena.generation() + laps * LAP).envelope);
        let spread = if arena.awake().is_empty() { LAP } else { laps * LAP };
        !arena.has_life_near(now.union(then).widened(spread + 2))
    }

    /// Whether it has left all the occupied tiles behind for good.
    pub fn is_away(&self, arena: &Arena) -> bool {
        arena.extent().is_none_or(|ash| {
            !self.path_from(arena.generation()).may_meet(Path::fixed(ash.widened(LAP)))
        })
    }
}

/// The columns that have life, from the first of them on. None unless all lies clear of the rim.
#[inline(always)]
fn outline<S: Simd>(square: Square<S>) -> Option<u32> {
    let columns = (square[0] | square[1] | square[2] | square[3])
        .as_slice()
        .iter()
        .fold(0, |all, rows| all | rows);
    let is_inside =
        columns != 0 && columns & (1 << 31 | 1) == 0 && square[0][0] | square[3][7] == 0;
    is_inside.then(|| columns << columns.leading_zeros())
}

/// A square's cells in row order, if there are few.
#[inline(always)]
fn few_cells<S: Simd>(square: Square<S>, (x, y): (usize, usize)) -> Option<Vec<Cell>> {
    let count = square[0].count_ones()
        + square[1].count_ones()
        + square[2].count_ones()
        + square[3].count_ones();
    let (left, top) = (x as i64 * TILE - LAP, y as i64 * TILE - LAP);
    let row = |y: usize| {
        ones(square[y % 4][y / 4].reverse_bits().into())
            .map(move |x| (left + x as i64, top + y as i64))
    };
    (count.reduce_sum() <= MOST_CELLS).then(|| (0..32).flat_map(row).collect())
}

/// Finds small groups of cells that are alone in a square, and were elsewhere in it a lap ago.
pub struct FindMovers<'a>(pub &'a Arena, pub &'a mut Vec<Vec<Cell>>);

impl Job for FindMovers<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        let Self(arena, movers) = self;
        for tile in arena.awake().iter().filter(|&tile| arena.occupied.contains(tile)) {
            let (now, before) = (arena.square(simd, 0, tile), arena.square(simd, 1, tile));
            let shape = outline(now);
            let has_changed = ((now[0] ^ before[0]) | (now[1] ^ before[1]) | (now[2] ^ before[2]))
                .simd_ne(0)
                .any_true();
            if has_changed
                && shape.is_some()
                && shape == outline(before)
                && let Some((cells, old)) = few_cells(now, tile).zip(few_cells(before, tile))
                && relative(&cells).eq(relative(&old))
            {
                movers.push(cells);
            }
        }
    }
}
