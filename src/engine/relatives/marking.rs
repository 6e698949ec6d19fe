//! Pass one for each of Life's relatives: the next states of part of a row.

use fearless_simd::{Select, Simd, SimdBase, u8x32};

use super::counter::Counter;
use super::sheet::VECTOR;
use super::{RING_PLACES, Relative, Table};
use crate::engine::Rule;

pub enum Marker<'a> {
    Generations(Rings),
    /// The narrower the counts, the more of them fit in a vector.
    Ranged8(Counter<'a, u8>),
    Ranged16(Counter<'a, u16>),
    Ranged32(Counter<'a, u32>),
    Table(&'a Table),
}

impl<'a> Marker<'a> {
    pub fn new(rule: &'a Relative, width: usize) -> Self {
        match rule {
            Relative::Generations { rule, highest_state } => {
                Self::Generations(Rings::new(rule, *highest_state))
            }
            Relative::Ranged(rule) => match (2 * rule.range + 1).pow(2) {
                ..0xff => Self::Ranged8(Counter::new(rule, width)),
                0xff..0xffff => Self::Ranged16(Counter::new(rule, width)),
                _ => Self::Ranged32(Counter::new(rule, width)),
            },
            Relative::Table(table) => Self::Table(table),
        }
    }

    /// `cells` starts at the top-left corner of the first cell's neighbourhood. A longer range needs
    /// the same columns of one row after another.
    #[inline(always)]
    pub fn mark<S: Simd>(
        &mut self,
        simd: S,
        cells: &[u8],
        stride: usize,
        width: usize,
        marks: &mut [u8],
    ) {
        match self {
            Self::Generations(rings) => rings.mark(simd, cells, stride, width, marks),
            Self::Ranged8(counter) => counter.mark(cells, stride, &mut marks[..width]),
            Self::Ranged16(counter) => counter.mark(cells, stride, &mut marks[..width]),
            Self::Ranged32(counter) => counter.mark(cells, stride, &mut marks[..width]),
            Self::Table(table) => {
                let [above, middle, below] =
                    [0, 1, 2].map(|y| cells[y * stride..][..width + 2].windows(3));
                for (mark, ((a, b), c)) in marks.iter_mut().zip(above.zip(middle).zip(below)) {
                    *mark = table.next([a[0], a[1], a[2], b[0], b[1], b[2], c[0], c[1], c[2]]);
                }
            }
        }
    }
}

/// A Generations rule as tables for byte shuffles, which look up 32 rings at once.
#[derive(Clone, Copy)]
pub struct Rings {
    /// For birth and for survival, the bits for the rings below 128 and for the rest. Each is
    /// sixteen bytes, twice over.
    tables: [[[u8; VECTOR]; 2]; 2],
    highest_state: u8,
}

impl Rings {
    fn new(rule: &Rule, highest_state: u8) -> Self {
        let mut tables = [[[0; VECTOR]; 2]; 2];
        for (table, set) in tables.iter_mut().zip([rule.birth, rule.survival]) {
            for ring in set.rings().map(usize::from) {
                [0, 16]
                    .iter()
                    .for_each(|copy| table[ring / 128][copy + ring / 8 % 16] |= 1 << (ring % 8));
            }
        }
        Self { tables, highest_state }
    }

    #[inline(always)]
    fn mark<S: Simd>(&self, simd: S, cells: &[u8], stride: usize, width: usize, marks: &mut [u8]) {
        let (zero, one) = (u8x32::splat(simd, 0), u8x32::splat(simd, 1));
        let bits = u8x32::from_fn(simd, |lane| 1 << (lane % 8));
        let (vectors, Self { tables, highest_state }) = (width.div_ceil(VECTOR), *self);
        let mut neighbours: [&[[u8; VECTOR]]; 9] = [&[]; 9];
        for (place, row) in neighbours.iter_mut().enumerate() {
            *row = &cells[place / 3 * stride + place % 3..].as_chunks().0[..vectors];
        }
        for (i, marks) in (0..vectors).zip(marks.as_chunks_mut::<VECTOR>().0) {
            let mut block = [zero; 9];
            for (vector, row) in block.iter_mut().zip(neighbours) {
                *vector = u8x32::from_slice(simd, &row[i]);
            }
            let mut ring = zero;
            for (bit, place) in RING_PLACES.into_iter().enumerate() {
                ring |= block[place].simd_eq(one).select(u8x32::splat(simd, 1 << bit), zero);
            }
            let (state, byte, mut entries) = (block[4], (ring >> 3) & 15, [zero; 2]);
            for (entry, [low, high]) in entries.iter_mut().zip(&tables) {
                let low = u8x32::from_slice(simd, low).swizzle_dyn_within_blocks(byte);
                let high = u8x32::from_slice(simd, high).swizzle_dyn_within_blocks(byte);
                *entry = (ring & 128).simd_eq(zero).select(low, high);
            }
            let entry =
                state.simd_eq(zero).select(entries[0], state.simd_eq(one).select(entries[1], zero));
            let fails = (entry & bits.swizzle_dyn_within_blocks(ring & 7)).simd_eq(zero);
            let is_over = state.simd_eq(zero) | state.simd_eq(highest_state);
            fails.select(is_over.select(zero, state + one), one).store_slice(marks);
        }
    }
}
