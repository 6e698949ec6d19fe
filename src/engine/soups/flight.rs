//! Ships that have been lifted off the arena. They would keep it awake for ever, so they are
//! followed by arithmetic, and put back before they can touch anything.

use std::sync::Arc;

use fearless_simd::{Simd, SimdBase, SimdInt, SimdMask, u32x8};

use super::arena::{Arena, LAP, TILE, Window};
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

#[inline(always)]
fn touches_rim<S: Simd>(square: Square<S>) -> bool {
    let (simd, all) = (square[0].simd, u32::MAX);
    let sides = (square[0] | square[1] | square[2] | square[3]) & (1 << 31 | 1);
    let top = square[0] & u32x8::from_slice(simd, &[all, 0, 0, 0, 0, 0, 0, 0]);
    let bottom = square[3] & u32x8::from_slice(simd, &[0, 0, 0, 0, 0, 0, 0, all]);
    !(sides | top | bottom).simd_eq(0).all_true()
}

/// A signature that a shift leaves unchanged: the population, and the occupied columns from the
/// first one on.
#[inline(always)]
fn outline<S: Simd>([a, b, c, d]: Square<S>) -> (u32, u32) {
    let columns = (a | b | c | d).as_slice().iter().fold(0, |all, rows| all | rows);
    let count = a.count_ones() + b.count_ones() + c.count_ones() + d.count_ones();
    (count.reduce_sum(), columns << (columns.leading_zeros() % 32))
}

/// A square's cells in row order.
#[inline(always)]
fn cells_of<S: Simd>(square: Square<S>, (x, band): Window) -> Vec<Cell> {
    let (left, top) = (x as i64 * TILE - LAP, 4 * band as i64 - LAP);
    let mut cells = Vec::with_capacity(MOST_CELLS as usize);
    for y in 0..32 {
        let row = ones(square[y % 4][y / 4].reverse_bits().into());
        cells.extend(row.map(|x| (left + x as i64, top + y as i64)));
    }
    cells
}

/// Finds small groups of cells that are alone in a square, and were elsewhere in it a lap ago.
pub struct FindMovers<'a>(pub &'a Arena, pub &'a mut Vec<Vec<Cell>>);

impl Job for FindMovers<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        let Self(arena, movers) = self;
        for window in arena.awake().windows() {
            let now = arena.square(simd, 0, window);
            if touches_rim(now) {
                continue;
            }
            let (before, shape) = (arena.square(simd, 1, window), outline(now));
            let changes = (now[0] ^ before[0]) | (now[1] ^ before[1]) | (now[2] ^ before[2]);
            if changes.simd_ne(0).any_true() && shape.0 <= MOST_CELLS && shape == outline(before) {
                let cells = cells_of(now, window);
                if relative(&cells).eq(relative(&cells_of(before, window))) {
                    movers.push(cells);
                }
            }
        }
    }
}
