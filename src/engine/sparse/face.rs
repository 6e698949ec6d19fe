//! What a tile shows to its neighbours.

use fearless_simd::{Simd, u64x4};

use super::tile::{BandMask, Body, Layout, SIDE, highest_bits, lanes_with_life};
use crate::engine::kernel::{Lanes, Tally};

/// The eight neighbours, as (dx, dy). Direction `7 - d` is opposite to `d`.
pub const DIRECTIONS: [(i64, i64); 8] =
    [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

/// A tile's edges and population at one generation.
#[derive(Clone, Copy, Default)]
pub struct Face {
    /// The top and the bottom are rows. In the west and the east, row 0 of each band comes
    /// first, from the lowest bit, and then row 1 of each.
    pub edges: [u64; 4],
    /// Sixteen bits for each tier.
    pub populations: u64,
}

pub const WEST: usize = 0;
pub const EAST: usize = 1;
pub const TOP: usize = 2;
pub const BOTTOM: usize = 3;

/// The westmost and the eastmost cell of a row.
const ROW_ENDS: u64 = 1 << 63 | 1;

/// The cells just outside a tile.
pub struct Border {
    pub north: u64,
    pub south: u64,
    /// West and east, laid out as in a [`Face`].
    pub sides: [u64; 2],
    /// West and east of the row above each band, and 16 bits up, of the row below.
    pub outer: [u64; 2],
}

impl Border {
    /// Takes the neighbours' faces in the order of [`DIRECTIONS`].
    #[inline(always)]
    pub fn of([nw, n, ne, w, e, sw, s, se]: [&Face; 8], bands: usize) -> Self {
        let all_but_first = (1 << bands) - 2;
        let outer = |above: u64, side: u64, below: u64| {
            above >> 63
                | (side >> (63 - bands)) & all_but_first
                | (side & all_but_first) << 15
                | (below & 1) << (15 + bands)
        };
        Self {
            north: n.edges[BOTTOM],
            south: s.edges[TOP],
            sides: [w.edges[EAST], e.edges[WEST]],
            outer: [
                outer(nw.edges[EAST], w.edges[EAST], sw.edges[EAST]),
                outer(ne.edges[WEST], e.edges[WEST], se.edges[WEST]),
            ],
        }
    }
}

impl Face {
    pub fn of(body: &Body, odd: bool, layout: Layout) -> Self {
        let mut face =
            Self { edges: [0, 0, body.row(0, odd), body.row(SIDE - 1, odd)], populations: 0 };
        for (y, row) in
            (0..SIDE).map(|y| (y, body.row(layout.place(y), odd))).filter(|&(_, row)| row != 0)
        {
            let (band, in_band) = layout.locate(y);
            let bit = in_band * layout.bands() + band;
            face.edges[WEST] |= row >> 63 << bit;
            face.edges[EAST] |= (row & 1) << bit;
            face.populations +=
                u64::from(row.count_ones()) << (16 * (band >> layout.lanes.ilog2()));
        }
        face
    }

    /// Brings one tier's part of the face up to date.
    #[inline(always)]
    pub fn redraw<S: Simd, V: Lanes<S>>(
        &mut self,
        simd: S,
        body: &Body,
        odd: bool,
        layout: Layout,
        tier: usize,
    ) {
        let (depth, bands, band) = (layout.depth, layout.bands() as u32, tier * V::LEN);
        let (zero, lanes) = (V::splat(simd, 0), V::from_fn(simd, |lane| lane as u64));
        // The cells at both ends of the rows are rotated to their places. Even and odd rows are
        // gathered apart, since rotating by whole bytes is one instruction.
        let (mut tally, mut ends) = (Tally::new(zero), [zero; 2]);
        for first in (0..depth / 4).map(|block| tier * depth + 4 * block) {
            for row in 0..4 {
                let cells: V = body.vector(simd, first + row, odd);
                ends[row % 2] = rotate_left(ends[row % 2] | cells & ROW_ENDS, 64 - 2 * bands);
                tally.add(row + 1, cells);
            }
        }
        let ends = ends[0] | rotate_left(ends[1], bands);
        let first_band = u64::MAX / ((1 << bands) - 1);
        let own = (first_band * ((1 << V::LEN) - 1)) << band;
        for (side, cells) in [(WEST, rotate_left(ends, 1)), (EAST, ends)] {
            let cells = ((cells & first_band) << lanes).reduce_sum();
            self.edges[side] = self.edges[side] & !own | cells << band;
        }
        // Whole vectors, because reading part of one that was just stored can stall.
        if tier == 0 {
            self.edges[TOP] = body.vector::<S, V>(simd, 0, odd)[0];
        }
        if band + V::LEN == layout.bands() {
            let last: V = body.vector(simd, SIDE / V::LEN - 1, odd);
            self.edges[BOTTOM] = last.after(last)[0];
        }
        let others = if layout.bands() == V::LEN { 0 } else { !(0xffff << (16 * tier)) };
        self.populations = self.populations & others | tally.total().reduce_sum() << (16 * tier);
    }

    /// Whether a live cell lies next to the neighbour in one of the [`DIRECTIONS`].
    pub fn touches(&self, (dx, dy): (i64, i64)) -> bool {
        let row = self.edges[if dy < 0 { TOP } else { BOTTOM }];
        0 != match (dx, dy) {
            (-1, 0) => self.edges[WEST],
            (1, 0) => self.edges[EAST],
            (-1, _) => row >> 63,
            (1, _) => row & 1,
            _ => row,
        }
    }

    #[inline(always)]
    pub fn population(&self) -> u64 {
        // The product adds up the four quarters in its highest.
        self.populations.wrapping_mul(0x0001_0001_0001_0001) >> 48
    }
}

#[inline(always)]
fn rotate_left<S: Simd, V: Lanes<S>>(cells: V, distance: u32) -> V {
    cells << distance | cells >> (64 - distance)
}

/// For each bit of [`reached_by`], its place in [`DIRECTIONS`].
pub const REACHED_DIRECTIONS: [usize; 8] = [3, 4, 1, 6, 0, 5, 2, 7];

/// A bit for each neighbour that these cells of the four edges touch: those across the edges,
/// then those at the west corners, and then those at the east corners.
#[inline(always)]
pub fn reached_by<S: Simd>(edges: u64x4<S>) -> u8 {
    let [west, east] = [highest_bits(edges) >> TOP, highest_bits(edges << 63) >> TOP];
    (lanes_with_life(edges) | west << 4 | east << 6) as u8
}

/// The bands that these cells of the four edges touch, in the neighbour at a `bit` of
/// [`reached_by`].
#[inline(always)]
pub fn bands_reached(edges: &[u64; 4], bit: usize) -> BandMask {
    let [first, second, third, last] = [0, 16, 32, 48].map(|at| (edges[bit % 2] >> at) as BandMask);
    let beside = first >> 1 | first | second | third | last | last << 1;
    let above_or_below = [1 << 15, 1][bit % 2];
    if bit < TOP { beside } else { above_or_below }
}
