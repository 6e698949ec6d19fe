//! One tile of 64 by 64 cells, and its step.

use fearless_simd::{Simd, SimdMask};

use crate::engine::Word;
use crate::engine::kernel::{Lanes, Mark, Row, commit};

pub const SIDE: usize = 64;

/// A word a row. `cells ^ flips` is the generation before `cells`.
#[derive(Clone)]
#[repr(align(64))]
pub struct Body {
    pub cells: [u64; SIDE],
    pub flips: [u64; SIDE],
}

/// All that neighbours and counters need of one generation of a tile. In `west`,
/// `east` and `occupied`, bit n stands for row n.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Face {
    pub top: u64,
    pub bottom: u64,
    pub west: u64,
    pub east: u64,
    pub occupied: u64,
    pub population: u64,
}

/// The eight neighbours, as (dx, dy). Direction `7 - d` is opposite to `d`.
pub const DIRECTIONS: [(i64, i64); 8] =
    [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

impl Face {
    pub fn of(cells: &[u64; SIDE]) -> Self {
        let mut face = Self { top: cells[0], bottom: cells[SIDE - 1], ..Self::default() };
        for (y, &row) in cells.iter().enumerate() {
            face.west |= (row >> 63) << y;
            face.east |= (row & 1) << y;
            face.occupied |= u64::from(row != 0) << y;
            face.population += u64::from(row.count_ones());
        }
        face
    }

    /// A bit for each of [`DIRECTIONS`] from which the two faces look different.
    #[inline(always)]
    pub fn differences(&self, other: &Self) -> u64 {
        let (top, bottom) = (self.top ^ other.top, self.bottom ^ other.bottom);
        let along = |edge: u64| edge >> 63 | u64::from(edge != 0) << 1 | (edge & 1) << 2;
        let sides = u64::from(self.west != other.west) | u64::from(self.east != other.east) << 1;
        along(top) | sides << 3 | along(bottom) << 5
    }
}

/// The rows of `first` and then `second`, starting `shift` lanes in.
#[inline(always)]
fn slide<S: Simd, V: Lanes<S>>(first: Row<V>, second: Row<V>, shift: usize) -> Row<V> {
    first.zip(
        second,
        #[inline(always)]
        |first, second| match shift {
            1 => first.slide::<1>(second),
            3 => first.slide::<3>(second),
            _ => first.slide::<7>(second),
        },
    )
}

/// The row just outside the tile, in every lane.
#[inline(always)]
fn halo<S: Simd, V: Lanes<S>>(simd: S, [left, centre, right]: [u64; 3]) -> Row<V> {
    let (west, east) = (centre >> 1 | left << 63, centre << 1 | right >> 63);
    Row::new(V::splat(simd, west), V::splat(simd, centre), V::splat(simd, east))
}

/// Rows of the tile, given the columns beside it with each lane's row in bit 0.
#[inline(always)]
fn rows<S: Simd, V: Lanes<S>>(simd: S, cells: &[u64], west: V, east: V) -> Row<V> {
    let cells = V::from_slice(simd, cells);
    Row::new(cells >> 1 | west << 63, cells, cells << 1 | east & 1)
}

impl Body {
    pub const EMPTY: Self = Self { cells: [0; SIDE], flips: [0; SIDE] };

    /// Moves a sleeping tile to its other phase.
    #[inline(always)]
    pub fn commit_again(&mut self) {
        for (cells, &flips) in self.cells.iter_mut().zip(&self.flips) {
            *cells = commit(*cells, flips);
        }
    }

    /// Marks and commits one generation. `occupied` is the rows with life now or a
    /// generation ago; only the span around them is visited, so a lone glider is cheap.
    /// Returns the new face, and whether the tile differs from two generations ago.
    #[inline(always)]
    pub fn step<S: Simd, V: Lanes<S>>(
        &mut self,
        simd: S,
        rule: &mut impl Mark<V>,
        occupied: u64,
        [nw, n, ne, w, e, sw, s, se]: [&Face; 8],
    ) -> (Face, bool) {
        let (over, under) = ([nw.bottom, n.bottom, ne.bottom], [sw.top, s.top, se.top]);
        let touches =
            |[left, centre, right]: [u64; 3]| u64::from(left & 1 | centre | right >> 63 != 0);
        let near = occupied | w.east | e.west;
        let span = near | near << 1 | near >> 1 | touches(over) | touches(under) << 63;
        if span == 0 {
            return (Face::default(), false);
        }
        let mut y = span.trailing_zeros() as usize / V::LEN * V::LEN;
        let end = SIDE - span.leading_zeros() as usize;

        let lane_rows = V::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7][..V::LEN]);
        let mut west = V::splat(simd, w.east >> y) >> lane_rows;
        let mut east = V::splat(simd, e.west >> y) >> lane_rows;
        let zero = V::splat(simd, 0);
        let (mut population, mut changed, mut face) = (zero, zero, Face::default());

        // Rows outside the span are dead, and so is a halo that the span does not reach.
        let mut previous = halo::<S, V>(simd, over);
        let mut middle = rows(simd, &self.cells[y..y + V::LEN], west, east);
        while y < end {
            (west, east) = (west >> V::LEN as u32, east >> V::LEN as u32);
            let next = match self.cells.get(y + V::LEN..y + 2 * V::LEN) {
                Some(cells) => rows(simd, cells, west, east),
                None => halo(simd, under),
            };
            let (above, below) = (slide(previous, middle, V::LEN - 1), slide(middle, next, 1));
            let flips = rule.mark(&above, &middle, &below);
            let cells = commit(middle.centre, flips);

            changed |= flips ^ V::from_slice(simd, &self.flips[y..y + V::LEN]);
            flips.store_slice(&mut self.flips[y..y + V::LEN]);
            cells.store_slice(&mut self.cells[y..y + V::LEN]);
            population += cells.count_ones();
            face.west |= cells.simd_ge(V::splat(simd, Word::LEFTMOST)).to_bitmask() << y;
            face.east |= (cells << 63).simd_ge(V::splat(simd, Word::LEFTMOST)).to_bitmask() << y;
            face.occupied |= cells.simd_ne(zero).to_bitmask() << y;
            (previous, middle, y) = (middle, next, y + V::LEN);
        }
        (face.top, face.bottom) = (self.cells[0], self.cells[SIDE - 1]);
        face.population = population.reduce_sum();
        (face, changed.simd_ne(zero).any_true())
    }
}
