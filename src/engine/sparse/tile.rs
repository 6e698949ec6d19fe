//! One tile of 64 by 64 cells, and its step.
//!
//! A word is a row, and each lane of a vector has a *quad* of four rows, so that most rows have
//! their neighbours in their own lane. Four vectors make a *block*, which can sleep by itself. With
//! four lanes, the rows are stored in the order 0 4 8 12, 1 5 9 13, 2 6 10 14, 3 7 11 15, 16 20…

use fearless_simd::{Simd, SimdMask};

use super::face::{BOTTOM, Border, EACH_QUARTER, EAST, Face, TOP, WEST};
use crate::engine::geometry::ones;
use crate::engine::kernel::{Block, Lanes, Mark, Row, commit, count};

pub const SIDE: usize = 64;

/// A bit for each quad.
pub type Quads = u16;

/// Where row `y` is stored.
#[inline(always)]
pub fn place(y: usize, lanes: usize) -> usize {
    let in_block = y & (4 * lanes - 1);
    y - in_block + y % 4 * lanes + in_block / 4
}

/// The cells at the latest even generation, and the flips between it and the latest odd one.
#[derive(Clone)]
#[repr(align(64))]
pub struct Body {
    even: [u64; SIDE],
    flips: [u64; SIDE],
}

#[inline(always)]
pub fn lanes_with_life<S: Simd, V: Lanes<S>>(cells: V) -> u64 {
    cells.simd_eq(0).to_bitmask() ^ ((1 << V::LEN) - 1)
}

#[inline(always)]
fn highest_bits<S: Simd, V: Lanes<S>>(cells: V) -> u64 {
    cells.simd_gt(u64::MAX >> 1).to_bitmask()
}

impl Body {
    pub const EMPTY: Self = Self { even: [0; SIDE], flips: [0; SIDE] };

    #[inline(always)]
    pub fn row(&self, place: usize, odd: bool) -> u64 {
        if odd { commit(self.even[place], self.flips[place]) } else { self.even[place] }
    }

    #[inline(always)]
    fn vector<S: Simd, V: Lanes<S>>(&self, simd: S, index: usize, odd: bool) -> V {
        let even = V::load(simd, &self.even, index);
        if odd { commit(even, V::load(simd, &self.flips, index)) } else { even }
    }

    /// Flips cells of one generation, and leaves the other as it was.
    pub fn edit(&mut self, place: usize, odd: bool, change: u64) {
        self.flips[place] ^= change;
        self.even[place] ^= if odd { 0 } else { change };
    }

    /// Takes the blocks that have an `awake` quad one generation on from an `odd` or even one, and
    /// draws the result on `face`. Returns the quads that have a row in or beside those that now
    /// differ from two generations before.
    #[inline(always)]
    pub fn step<S: Simd, V: Lanes<S>>(
        &mut self,
        simd: S,
        rule: &mut impl Mark<V>,
        odd: bool,
        awake: Quads,
        border: &Border,
        face: &mut Face,
    ) -> Quads {
        let (lanes, mut stirred) = ((1 << V::LEN) - 1, 0);
        // Each block's quads are gathered into the bit of its first.
        let awake =
            (0..V::LEN.ilog2()).fold(u64::from(awake), |quads, step| quads | quads >> (1 << step));
        for quad in ones(awake & (0xffff / lanes)) {
            let (index, zero) = (quad / V::LEN % (SIDE / 4 / V::LEN), V::splat(simd, 0));
            let mut block = TileBlock {
                simd,
                body: self,
                index,
                odd,
                border,
                top: zero,
                rows: [zero; 4],
                changes: zero,
                sides: [0; 2],
                stirred: 0,
            };
            rule.mark(&mut block);
            let ([west, east], others) = (block.sides, !((lanes * EACH_QUARTER) << quad));
            face.edges[WEST] = face.edges[WEST] & others | west << quad;
            face.edges[EAST] = face.edges[EAST] & others | east << quad;
            face.populations = face.populations & !(0xffff << (16 * index))
                | count(block.rows).reduce_sum() << (16 * index);
            stirred |= (block.stirred | lanes_with_life(block.changes) << 1) << quad;
        }
        (face.edges[TOP], face.edges[BOTTOM]) = (self.row(0, !odd), self.row(SIDE - 1, !odd));
        (stirred >> 1) as Quads
    }
}

struct TileBlock<'a, S, V> {
    simd: S,
    body: &'a mut Body,
    index: usize,
    odd: bool,
    border: &'a Border,
    /// The old row 1. A lane further on, it is row 5.
    top: V,
    /// The new cells.
    rows: [V; 4],
    /// Where any row differs from two generations before.
    changes: V,
    /// The new west and east edges, as the first block's would be in a [`Face`].
    sides: [u64; 2],
    /// From the quad before the block, those that a change lies just beyond.
    stirred: u64,
}

impl<S: Simd, V: Lanes<S>> Block<V> for TileBlock<'_, S, V> {
    #[inline(always)]
    fn read(&mut self, y: usize) -> Row<V> {
        let Self { simd, index, odd, border, .. } = *self;
        let (first, end) = (4 * V::LEN * index, 4 * V::LEN * (index + 1));
        let vector: V = self.body.vector(simd, 4 * index + (y + 3) % 4, odd);
        let (cells, sides, place) = match y {
            0 => {
                let before = self.body.row(first.wrapping_sub(1) % SIDE, odd);
                (
                    vector.after(V::splat(simd, if first == 0 { border.north } else { before })),
                    border.outer,
                    0,
                )
            }
            5 => {
                let after = self.body.row(end % SIDE, odd);
                (
                    self.top
                        .slide::<1>(V::splat(simd, if end == SIDE { border.south } else { after })),
                    border.outer,
                    16,
                )
            }
            _ => (vector, border.sides, 16 * (y - 1)),
        };
        if y == 1 {
            self.top = cells;
        }
        // Each lane takes the bit of its own quad.
        let lanes = V::from_fn(simd, |lane| (place + lane) as u64);
        let (west, east) = (
            V::splat(simd, sides[0] >> (V::LEN * index)),
            V::splat(simd, sides[1] >> (V::LEN * index)),
        );
        Row::new(cells >> 1 | (west >> lanes) << 63, cells, cells << 1 | (east >> lanes) & 1)
    }

    #[inline(always)]
    fn commit(&mut self, y: usize, cells: V, flips: V) {
        let at = 4 * self.index + y - 1;
        let (changes, cells) =
            (flips ^ V::load(self.simd, &self.body.flips, at), commit(cells, flips));
        flips.store(&mut self.body.flips, at);
        if self.odd {
            cells.store(&mut self.body.even, at);
        }
        self.changes |= changes;
        self.stirred |= match y {
            1 => lanes_with_life(changes),
            4 => lanes_with_life(changes) << 2,
            _ => 0,
        };
        self.sides[0] |= highest_bits(cells) << (16 * (y - 1));
        self.sides[1] |= highest_bits(cells << 63) << (16 * (y - 1));
        self.rows[y - 1] = cells;
    }
}
