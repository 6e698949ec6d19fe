//! One tile of 64 by 64 cells.
//!
//! A word is a row. As in a slab, each lane of a vector has a *band* of rows, so that most rows
//! have their neighbours in their own lane. The bands that share vectors are a *tier*, which can
//! sleep by itself. With four lanes and bands of four, the rows are stored in the order 0 4 8 12,
//! 1 5 9 13, 2 6 10 14, 3 7 11 15, and then the next tier from 16.

use fearless_simd::{Simd, SimdMask};

use crate::engine::kernel::{Lanes, commit};

pub const SIDE: usize = 64;

/// A bit for each band of four rows. A tile of one tier ignores which are set.
pub type BandMask = u16;

#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub lanes: usize,
    /// Rows in a band.
    pub depth: usize,
}

impl Layout {
    /// Each tier costs about as much again as Life's logic, so only slower rules gain by several.
    #[inline(always)]
    pub fn new(lanes: usize, is_rule_slow: bool) -> Self {
        Self { lanes, depth: if is_rule_slow { 4 } else { SIDE / lanes } }
    }

    #[inline(always)]
    pub fn bands(self) -> usize {
        SIDE >> self.depth.trailing_zeros()
    }

    /// The band of row `y`, and its row in that.
    #[inline(always)]
    pub fn locate(self, y: usize) -> (usize, usize) {
        (y >> self.depth.trailing_zeros(), y & (self.depth - 1))
    }

    /// Where row `y` is stored.
    #[inline(always)]
    pub fn place(self, y: usize) -> usize {
        let (band, row) = self.locate(y);
        let lane = band & (self.lanes - 1);
        (band - lane) * self.depth + row * self.lanes + lane
    }
}

/// The cells at the latest even generation, and the flips between it and the latest odd one.
#[derive(Clone)]
#[repr(align(64))]
pub struct Body {
    pub even: [u64; SIDE],
    pub flips: [u64; SIDE],
}

#[inline(always)]
pub fn lanes_with_life<S: Simd, V: Lanes<S>>(cells: V) -> u64 {
    cells.simd_eq(0).to_bitmask() ^ ((1 << V::LEN) - 1)
}

#[inline(always)]
pub fn highest_bits<S: Simd, V: Lanes<S>>(cells: V) -> u64 {
    cells.simd_gt(u64::MAX >> 1).to_bitmask()
}

impl Body {
    pub const EMPTY: Self = Self { even: [0; SIDE], flips: [0; SIDE] };

    #[inline(always)]
    pub fn row(&self, place: usize, odd: bool) -> u64 {
        if odd { commit(self.even[place], self.flips[place]) } else { self.even[place] }
    }

    #[inline(always)]
    pub fn vector<S: Simd, V: Lanes<S>>(&self, simd: S, index: usize, odd: bool) -> V {
        let even = V::load(simd, &self.even, index);
        if odd { commit(even, V::load(simd, &self.flips, index)) } else { even }
    }

    /// Flips cells of one generation, and leaves the other as it was.
    pub fn edit(&mut self, place: usize, odd: bool, change: u64) {
        self.flips[place] ^= change;
        self.even[place] ^= if odd { 0 } else { change };
    }
}
