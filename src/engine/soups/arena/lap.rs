//! Stepping the arena's windows, and waking the bands that their changes reach.

use fearless_simd::{Simd, SimdBase, SimdMask, SimdSplit, u32x8, u32x16};

use super::{Arena, BANDS, LAP, OWN, SIDE, square};
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes, Mark, SquareRows, step_square};

/// Of a window's own cells, those in the squares of the column to the west, its own, and the east.
const SEEN_FROM: [u32; 3] = [0x0f00_0000, OWN, 0x0000_00f0];

/// By which of a square's lanes are empty: the lanes that its own cells can reach in a lap.
const REACHED: [u8; 256] = {
    let (mut table, mut empty) = ([0; 256], 0);
    while empty < 256 {
        let own_lanes = !empty as u8 & 0x7e;
        table[empty] = own_lanes << 1 | own_lanes | own_lanes >> 1;
        empty += 1;
    }
    table
};

/// This many laps, or fewer if the last band falls asleep or the arena is full.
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
        // In registers, these keep one window from waiting for the last one's stores.
        let (mut all_rows, mut all_columns) = (0_u64, 0_u64);
        // The next window is found before this one is stepped, so that the two overlap in time.
        let mut coming = awake.pop();
        while let Some(first) = coming {
            // A window left without a partner fills both halves of the vector, which is harmless.
            let windows =
                [first, if V::SQUARES == 2 { awake.pop().unwrap_or(first) } else { first }];
            coming = awake.pop();
            let squares = [square(simd, buffer, windows[0]), square(simd, buffer, windows[1])];
            let mut before = [V::splat(simd, 0); 4];
            for (list, rows) in before.iter_mut().enumerate() {
                *rows = V::join([squares[0][list], squares[1][list]]);
            }
            let mut after = before;
            for _ in 0..LAP / 2 {
                after = step_square(step_square(after, even), odd);
            }

            let mut changes = V::splat(simd, 0);
            for list in 0..4 {
                changes |= before[list] ^ after[list];
                for (index, &(x, band)) in windows[..V::SQUARES].iter().enumerate() {
                    store_own_lanes(
                        after[list] & OWN,
                        index,
                        &mut next[x][list][band + 1..][..BANDS],
                    );
                }
            }
            for (index, &(x, band)) in windows[..V::SQUARES].iter().enumerate() {
                let mut bands = [0; 3];
                for (column, cells) in bands.iter_mut().zip(SEEN_FROM) {
                    *column = reached(changes & cells, index);
                }
                woken.add((x - 1, band - 1), bands);
                let tiles = 1 << (band / BANDS) | 1 << band.div_ceil(BANDS);
                self.occupied.columns[x] |= tiles;
                (all_rows, all_columns) = (all_rows | tiles, all_columns | 1 << x);
            }
        }
        self.occupied.used |= all_columns;
        self.is_full = (all_rows | all_columns) & (3 | 3 << (SIDE - 2)) != 0;
        self.laps += 1;
    }
}

#[inline(always)]
fn reached<S: Simd, V: SquareRows<S>>(cells: V, index: usize) -> u8 {
    REACHED[usize::from((cells.simd_eq(0).to_bitmask() >> (8 * index)) as u8)]
}

/// Stores a square's lanes 1 to 6, as two halves that overlap.
#[inline(always)]
fn store_own_lanes<S: Simd, V: SquareRows<S>>(cells: V, index: usize, rows: &mut [u32]) {
    let (upper, lower) = cells.part(index).split();
    upper.slide::<1>(lower).store_slice(&mut rows[..4]);
    upper.slide::<3>(lower).store_slice(&mut rows[2..]);
}
