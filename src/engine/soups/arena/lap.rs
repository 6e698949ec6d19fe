//! Stepping the arena's tiles, and waking those that their changes reach.

use fearless_simd::{Simd, SimdBase, SimdMask, SimdSplit, u32x8, u32x16};

use super::{Arena, LAP, OWN, SIDE, square};
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes, Mark, SquareRows, step_square};

/// Of a tile's own cells, those in the squares of the column to the west, its own, and the east.
const SEEN_FROM: [u32; 3] = [0x0f00_0000, OWN, 0x0000_00f0];

/// By which of a square's lanes are empty: a bit each for the tile above, this one and the tile
/// below, if its square has any of this tile's cells.
const REACHED: [u8; 256] = {
    let (mut table, mut empty) = ([0; 256], 0);
    while empty < 256 {
        let own_lanes = !empty as u8 >> 1 & 0x3f;
        table[empty] = own_lanes & 1 | ((own_lanes != 0) as u8) << 1 | own_lanes >> 5 << 2;
        empty += 1;
    }
    table
};

/// This many laps, or fewer if the last tile falls asleep or the arena is full.
pub struct Laps<'a>(pub &'a mut Arena, pub usize);

impl Job for Laps<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuits: Circuits<impl Circuit>) {
        let Self(arena, count) = self;
        if arena.awake().is_empty() {
            // Both buffers are the same.
            arena.laps += count;
        } else if const { V::LEN == 8 } {
            arena.run::<S, u32x16<S>>(simd, circuits, count);
        } else {
            arena.run::<S, u32x8<S>>(simd, circuits, count);
        }
    }
}

impl Arena {
    #[inline(always)]
    fn run<S: Simd, V: SquareRows<S>>(
        &mut self,
        simd: S,
        circuits: Circuits<impl Circuit>,
        count: usize,
    ) {
        let mut rules = [circuits[0].wire::<S, V>(simd), circuits[1].wire(simd)];
        for _ in 0..count {
            self.lap(simd, &mut rules);
            if self.is_full || self.awake().is_empty() {
                break;
            }
        }
    }

    #[inline(always)]
    fn lap<S: Simd, V: SquareRows<S>>(&mut self, simd: S, [even, odd]: &mut [impl Mark<V>; 2]) {
        let (mut buffers, mut sets) = (self.buffers.each_mut(), self.awake.each_mut());
        if self.laps % 2 == 1 {
            buffers.reverse();
            sets.reverse();
        }
        let ([buffer, next], [awake, woken]) = (buffers.map(|buffer| &mut buffer[..SIDE]), sets);
        self.touched.used |= awake.used;
        // In registers, these keep one tile from waiting for the last one's stores.
        let (mut all_rows, mut all_columns) = (0, 0);
        while let Some(first) = awake.pop() {
            // A tile left without a partner fills both halves of the vector, which is harmless.
            let tiles = [first, if V::SQUARES == 2 { awake.pop().unwrap_or(first) } else { first }];
            let squares = [square(simd, buffer, tiles[0]), square(simd, buffer, tiles[1])];
            let mut before = [V::splat(simd, 0); 4];
            for (list, rows) in before.iter_mut().enumerate() {
                *rows = V::join([squares[0][list], squares[1][list]]);
            }
            let mut after = before;
            for _ in 0..LAP / 2 {
                after = step_square(step_square(after, even), odd);
            }

            let (mut changes, mut life) = (V::splat(simd, 0), V::splat(simd, 0));
            for list in 0..4 {
                let own = after[list] & OWN;
                (changes, life) = (changes | (before[list] ^ after[list]), life | own);
                for (index, &(x, y)) in tiles[..V::SQUARES].iter().enumerate() {
                    store_own_lanes(own, index, &mut next[x][list][6 * y + 1..][..6]);
                }
            }
            for (index, &(x, y)) in tiles[..V::SQUARES].iter().enumerate() {
                for (side, cells) in SEEN_FROM.into_iter().enumerate() {
                    let rows = reached(changes & cells, index) << (y - 1);
                    woken.columns[x - 1 + side] |= rows;
                    all_columns |= u64::from(rows != 0) << (x - 1 + side);
                    all_rows |= rows;
                }
                self.touched.columns[x] |= 1 << y;
                self.occupied.columns[x] &= !(1 << y);
                self.occupied.add(x, (reached(life, index) >> 1 & 1) << y);
            }
        }
        woken.used = all_columns;
        self.is_full = (all_rows | all_columns) & (1 | 1 << (SIDE - 1)) != 0;
        self.laps += 1;
    }
}

#[inline(always)]
fn reached<S: Simd, V: SquareRows<S>>(cells: V, index: usize) -> u64 {
    REACHED[usize::from((cells.simd_eq(0).to_bitmask() >> (8 * index)) as u8)].into()
}

/// Stores a square's lanes 1 to 6, as two halves that overlap.
#[inline(always)]
fn store_own_lanes<S: Simd, V: SquareRows<S>>(cells: V, index: usize, rows: &mut [u32]) {
    cells.slide::<1>(cells).part(index).split().0.store_slice(&mut rows[..4]);
    cells.lower().part(index).split().1.store_slice(&mut rows[2..]);
}
