//! Ships that have been lifted off the arena. They would keep tiles awake for ever, so they are
//! followed by arithmetic, and put back before they can touch anything.

use std::sync::Arc;

use fearless_simd::{Simd, SimdBase, SimdMask};

use super::arena::{Arena, LAP, TILE};
use crate::engine::Rect;
use crate::engine::geometry::ones;
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes, Square};
use crate::engine::objects::{Cell, Entry, Path, bounds_of};

/// The most cells across or down that a ship is looked for in.
const LARGEST_SHIP: u32 = 8;

/// In a lap, other cells can come this close from beyond it, and still not touch.
const CLEARANCE: i64 = LAP + 2;

pub struct Flight {
    pub entry: Arc<Entry>,
    /// Where its first cell was, and the generation then.
    origin: Cell,
    lifted_at: i64,
    /// Where it goes from then on, with a lap for its period.
    path: Path,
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
        Some(Self { entry: entry.clone(), origin, lifted_at: generation, path })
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

    /// The live cells of the arena that could touch it during the next lap.
    pub fn company(&self, arena: &Arena) -> u32 {
        arena.population_in(self.path_from(arena.generation()).envelope.widened(CLEARANCE))
    }

    /// Whether nothing can reach it for this many laps. Life spreads a cell a generation at most.
    pub fn is_beyond(&self, arena: &Arena, laps: i64) -> bool {
        let [now, then] =
            [0, laps - 1].map(|laps| self.path_from(arena.generation() + laps * LAP).envelope);
        !arena.has_life_near(now.union(then).widened(laps * LAP + 2))
    }

    /// Whether it has left all the occupied tiles behind for good.
    pub fn is_away(&self, arena: &Arena) -> bool {
        arena.extent().is_none_or(|ash| {
            !self.path_from(arena.generation()).may_meet(Path::fixed(ash.widened(LAP)))
        })
    }
}

/// A square's cells, a byte a row, and their corner, if they fit in eight by eight.
#[inline(always)]
fn small_shape<S: Simd>(square: Square<S>) -> Option<(u64, (u32, u32))> {
    let merged = square[0] | square[1] | square[2] | square[3];
    let lanes = !merged.simd_eq(0).to_bitmask() as u8;
    let columns = merged.as_slice().iter().fold(0, |all, rows| all | rows);
    if lanes == 0
        || lanes >> lanes.trailing_zeros() > 7
        || columns >> columns.trailing_zeros() >> LARGEST_SHIP != 0
    {
        return None;
    }
    let (first, left) = (4 * lanes.trailing_zeros(), columns.leading_zeros());
    let row = |y: u32| {
        u128::from(square[y as usize % 4][y as usize / 4] << left >> 24) << (8 * (y - first))
    };
    let rows: u128 = (first..32.min(first + 12)).map(row).sum();
    let blank = rows.trailing_zeros() / 8;
    Some((u64::try_from(rows >> (8 * blank)).ok()?, (left, first + blank)))
}

/// Finds small groups of cells that are alone in a square, and were elsewhere in it a lap ago.
pub struct FindMovers<'a>(pub &'a Arena, pub &'a mut Vec<Vec<Cell>>);

impl Job for FindMovers<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        let Self(arena, movers) = self;
        for tile in arena.awake.iter() {
            if arena.occupied.contains(tile)
                && let Some((shape, corner)) = small_shape(arena.square(simd, 0, tile))
                && let Some((old_shape, old_corner)) = small_shape(arena.square(simd, 1, tile))
                && shape == old_shape
                && corner != old_corner
            {
                let (left, top) = (
                    tile.0 as i64 * TILE - LAP + i64::from(corner.0),
                    tile.1 as i64 * TILE - LAP + i64::from(corner.1),
                );
                let in_row_order = shape.reverse_bits().swap_bytes();
                movers.push(
                    ones(in_row_order)
                        .map(|bit| (left + bit as i64 % 8, top + bit as i64 / 8))
                        .collect(),
                );
            }
        }
    }
}
