//! One tile of 64 by 64 cells, and its step.
//!
//! A word is a row. As in a slab, each lane of a vector has a band of rows, so that nearly
//! every row has its neighbours in its own lane. With four lanes, the rows are stored in the
//! order 0 16 32 48, 1 17 33 49, and so on.

use fearless_simd::{Simd, SimdMask};

use crate::engine::kernel::{Lanes, Mark, Row, commit};

pub const SIDE: usize = 64;

/// Where row `y` is stored.
pub fn place(y: usize, lanes: usize) -> usize {
    y * lanes % SIDE + y * lanes / SIDE
}

/// The cells at the latest even generation, and the flips between it and the latest odd one.
#[derive(Clone)]
#[repr(align(64))]
pub struct Body {
    even: [u64; SIDE],
    flips: [u64; SIDE],
}

/// The cells just outside a tile.
pub struct Border<V> {
    /// In every lane.
    pub north: Row<V>,
    pub south: Row<V>,
    /// Beside each band: in the west from the lowest bit up, in the east from the highest down.
    pub sides: [V; 2],
}

/// The sides as they are this many rows further down.
#[inline(always)]
fn descend<S: Simd, V: Lanes<S>>([west, east]: [V; 2], rows: usize) -> [V; 2] {
    [west >> rows as u32, east << rows as u32]
}

impl Body {
    pub const EMPTY: Self = Self { even: [0; SIDE], flips: [0; SIDE] };

    #[inline(always)]
    pub fn row(&self, place: usize, odd: bool) -> u64 {
        if odd { commit(self.even[place], self.flips[place]) } else { self.even[place] }
    }

    /// Row `depth` of every band.
    #[inline(always)]
    pub fn rows<S: Simd, V: Lanes<S>>(&self, simd: S, depth: usize, odd: bool) -> V {
        let even = V::load(simd, &self.even, depth);
        if odd { commit(even, V::load(simd, &self.flips, depth)) } else { even }
    }

    /// Flips cells of one generation, and leaves the other as it was.
    pub fn edit(&mut self, place: usize, odd: bool, change: u64) {
        self.flips[place] ^= change;
        self.even[place] ^= if odd { 0 } else { change };
    }

    #[inline(always)]
    fn summed<S: Simd, V: Lanes<S>>(
        &self,
        simd: S,
        depth: usize,
        odd: bool,
        sides: [V; 2],
    ) -> Row<V> {
        Row::between(sides[0], self.rows(simd, depth, odd), sides[1])
    }

    /// One generation on from an `odd` or even one. Returns whether the cells then differ from
    /// two generations before.
    #[inline(always)]
    pub fn step<S: Simd, V: Lanes<S>>(
        &mut self,
        simd: S,
        rule: &mut impl Mark<V>,
        odd: bool,
        Border { north, south, mut sides }: Border<V>,
    ) -> bool {
        let depths = SIDE / V::LEN;
        let mut upper = self.summed(simd, 0, odd, sides);
        // Above a band is the last row of the lane before, and below it the first of the next.
        let last = self.summed(simd, depths - 1, odd, descend(sides, depths - 1));
        let mut above = last.zip(north, V::after);
        let beneath = upper.zip(
            south,
            #[inline(always)]
            |first, south| first.slide::<1>(south),
        );

        let mut changes = V::splat(simd, 0);
        for depth in (0..depths / 4).map(|block| 4 * block) {
            let block = [
                above,
                upper,
                self.summed(simd, depth + 1, odd, descend(sides, 1)),
                self.summed(simd, depth + 2, odd, descend(sides, 2)),
                if depth + 4 < depths {
                    self.summed(simd, depth + 3, odd, descend(sides, 3))
                } else {
                    last
                },
                if depth + 4 < depths {
                    self.summed(simd, depth + 4, odd, descend(sides, 4))
                } else {
                    beneath
                },
            ];
            for (row, flips) in rule.mark(&block).into_iter().enumerate() {
                changes |= flips ^ V::load(simd, &self.flips, depth + row);
                flips.store(&mut self.flips, depth + row);
                if odd {
                    commit(block[row + 1].centre, flips).store(&mut self.even, depth + row);
                }
            }
            (above, upper, sides) = (block[4], block[5], descend(sides, 4));
        }
        changes.simd_ne(0).any_true()
    }
}
