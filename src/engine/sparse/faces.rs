//! What a tile shows to its neighbours.

use fearless_simd::{Simd, SimdMask};

use super::tile::{Body, Border, SIDE};
use crate::engine::kernel::{Lanes, Row, Tally};

/// The eight neighbours, as (dx, dy). Direction `7 - d` is opposite to `d`.
pub const DIRECTIONS: [(i64, i64); 8] =
    [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

/// A tile's edges and population, at the even and the odd generation.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Faces {
    /// A word for each band, which is left in its lane because gathering is slow. It holds the
    /// band's leftmost cells from the highest bit down, its rightmost from the lowest bit up,
    /// and its population between them.
    bands: [[u64; 8]; 2],
    top: [u64; 2],
    bottom: [u64; 2],
}

const WEST_CELLS: u64 = 0xffff << 48;
const EAST_CELLS: u64 = 0xffff;
const COUNT_SHIFT: u32 = 16;

/// A bit for each of [`DIRECTIONS`] that these edges touch.
#[inline(always)]
fn directions(top: u64, west: bool, east: bool, bottom: u64) -> u64 {
    let along = |row: u64| row >> 63 | u64::from(row != 0) << 1 | (row & 1) << 2;
    along(top) | u64::from(west) << 3 | u64::from(east) << 4 | along(bottom) << 5
}

#[inline(always)]
fn in_every_lane<S: Simd, V: Lanes<S>>(simd: S, [left, centre, right]: [u64; 3]) -> Row<V> {
    Row::between(V::splat(simd, left), V::splat(simd, centre), V::splat(simd, right))
}

impl Faces {
    pub fn population(&self, parity: usize) -> u64 {
        self.bands[parity].iter().map(|band| (band & !WEST_CELLS) >> COUNT_SHIFT).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.bands == [[0; 8]; 2]
    }

    /// A bit for each of [`DIRECTIONS`] that life touches, at either generation.
    pub fn touched(&self) -> u64 {
        let sides = self.bands.as_flattened().iter().fold(0, |all, band| all | band);
        let (top, bottom) = (self.top[0] | self.top[1], self.bottom[0] | self.bottom[1]);
        directions(top, sides & WEST_CELLS != 0, sides & EAST_CELLS != 0, bottom)
    }

    /// The border that a tile's neighbours make, in the order of [`DIRECTIONS`].
    #[inline(always)]
    pub fn border<S: Simd, V: Lanes<S>>(
        simd: S,
        parity: usize,
        [nw, n, ne, w, e, sw, s, se]: [&Self; 8],
    ) -> Border<V> {
        Border {
            north: in_every_lane(simd, [nw.bottom[parity], n.bottom[parity], ne.bottom[parity]]),
            south: in_every_lane(simd, [sw.top[parity], s.top[parity], se.top[parity]]),
            sides: [
                V::from_slice(simd, &w.bands[parity][..V::LEN]),
                V::from_slice(simd, &e.bands[parity][..V::LEN]),
            ],
        }
    }

    /// Brings one generation's face up to date. Returns what each band has gained in population,
    /// and a bit for each of [`DIRECTIONS`] in which the edge has changed.
    #[inline(always)]
    pub fn redraw<S: Simd, V: Lanes<S>>(
        &mut self,
        simd: S,
        parity: usize,
        body: &Body,
    ) -> (V, u64) {
        let (odd, depths, zero) = (parity == 1, SIDE / V::LEN, V::splat(simd, 0));
        let (mut west, mut east, mut tally) = (zero, zero, Tally::new(zero));
        for depth in (0..depths / 4).map(|block| 4 * block) {
            let mut rows = [zero; 4];
            for (row, cells) in rows.iter_mut().enumerate() {
                *cells = body.rows(simd, depth + row, odd);
                (west, east) = (west << 1 | *cells >> 63, east >> 1 | *cells << 63);
            }
            tally.add(rows);
        }
        let unused = (64 - depths) as u32;
        let bands = west << unused | tally.total() << COUNT_SHIFT | east >> unused;

        let before = V::from_slice(simd, &self.bands[parity][..V::LEN]);
        bands.store_slice(&mut self.bands[parity][..V::LEN]);
        let (top, bottom) = (body.row(0, odd), body.row(SIDE - 1, odd));
        let changed = directions(
            top ^ std::mem::replace(&mut self.top[parity], top),
            ((bands ^ before) & WEST_CELLS).simd_ne(0).any_true(),
            ((bands ^ before) & EAST_CELLS).simd_ne(0).any_true(),
            bottom ^ std::mem::replace(&mut self.bottom[parity], bottom),
        );
        let count = !WEST_CELLS >> COUNT_SHIFT;
        ((bands >> COUNT_SHIFT & count) - (before >> COUNT_SHIFT & count), changed)
    }
}
