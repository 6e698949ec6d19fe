//! Pass one for each of Life's relatives: the next states of part of a row.

use std::collections::VecDeque;

use fearless_simd::{Select, Simd, SimdBase, u8x32};

use super::sheet::VECTOR;
use super::{Outline, RING_PLACES, Ranged, Relative, Table, decayed};
use crate::engine::Rule;

pub enum Marker<'a> {
    Generations(Rings),
    Ranged(Counter<'a>),
    Table(&'a Table),
}

impl<'a> Marker<'a> {
    pub fn new(rule: &'a Relative, width: usize) -> Self {
        match rule {
            Relative::Generations { rule, highest_state } => {
                Self::Generations(Rings::new(rule, *highest_state))
            }
            Relative::Ranged(rule) => Self::Ranged(Counter::new(rule, width)),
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
            Self::Ranged(counter) => counter.mark(cells, stride, &mut marks[..width]),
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
        for x in (0..width).step_by(VECTOR) {
            let mut block = [zero; 9];
            for (place, vector) in block.iter_mut().enumerate() {
                *vector =
                    u8x32::from_slice(simd, &cells[place / 3 * stride + place % 3 + x..][..VECTOR]);
            }
            let mut ring = zero;
            for (bit, place) in RING_PLACES.into_iter().enumerate() {
                ring |= block[place].simd_eq(one).select(u8x32::splat(simd, 1 << bit), zero);
            }
            let (state, byte, mut entries) = (block[4], (ring >> 3) & 15, [zero; 2]);
            for (entry, [low, high]) in entries.iter_mut().zip(&self.tables) {
                let low = u8x32::from_slice(simd, low).swizzle_dyn_within_blocks(byte);
                let high = u8x32::from_slice(simd, high).swizzle_dyn_within_blocks(byte);
                *entry = (ring & 128).simd_eq(zero).select(low, high);
            }
            let entry =
                state.simd_eq(zero).select(entries[0], state.simd_eq(one).select(entries[1], zero));
            let fails = (entry & bits.swizzle_dyn_within_blocks(ring & 7)).simd_eq(zero);
            let is_over = state.simd_eq(zero) | state.simd_eq(self.highest_state);
            fails
                .select(is_over.select(zero, state + one), one)
                .store_slice(&mut marks[x..x + VECTOR]);
        }
    }
}

/// Counts the cells of state 1 in wide neighbourhoods, from sums that it carries from row to row.
pub struct Counter<'a> {
    rule: &'a Ranged,
    /// For a square, the count in each column of the rows within range.
    columns: Vec<u16>,
    /// Otherwise, each of those rows' running count. It may wrap, as only differences matter.
    rows: VecDeque<Vec<u16>>,
    /// How many rows the sums hold. It is 0 at first, and then all but the lowest.
    rows_held: usize,
    counts: Vec<u32>,
}

impl<'a> Counter<'a> {
    fn new(rule: &'a Ranged, width: usize) -> Self {
        let columns = vec![0; width + 2 * rule.range];
        Self { rule, columns, rows: VecDeque::new(), rows_held: 0, counts: vec![0; width] }
    }

    #[inline(always)]
    fn mark(&mut self, cells: &[u8], stride: usize, marks: &mut [u8]) {
        let Ranged { range, outline, counts_middle, ref survival, ref birth, highest_state } =
            *self.rule;
        match outline {
            Outline::Square => self.count_squares(cells, stride),
            Outline::Diamond | Outline::Circle => self.count_by_rows(cells, stride),
        }
        self.rows_held = 2 * range;
        let uncounted = u32::from(!counts_middle);
        let (fewest_born, most_born) = (*birth.start(), *birth.end());
        let (fewest_kept, most_kept) = (survival.start() + uncounted, survival.end() + uncounted);
        let states = &cells[range * stride + range..];
        for ((mark, &state), &count) in marks.iter_mut().zip(states).zip(&self.counts) {
            let is_born = (state == 0) & (fewest_born <= count) & (count <= most_born);
            let survives = (state == 1) & (fewest_kept <= count) & (count <= most_kept);
            let otherwise = if state == 0 { 0 } else { decayed(state, highest_state) };
            *mark = if is_born | survives { 1 } else { otherwise };
        }
    }

    #[inline(always)]
    fn count_squares(&mut self, cells: &[u8], stride: usize) {
        let side = 2 * self.rule.range + 1;
        for y in self.rows_held..side {
            for (column, &state) in self.columns.iter_mut().zip(&cells[y * stride..]) {
                *column += u16::from(state == 1);
            }
        }
        if side <= 32 {
            // Adding whole rows of columns is quicker than a running sum, which is one at a time.
            let width = self.counts.len();
            for (counts, x) in self.counts.chunks_mut(VECTOR).zip((0..width).step_by(VECTOR)) {
                let mut sums = [0; VECTOR];
                for columns in self.columns[x..].windows(counts.len()).take(side) {
                    match columns.first_chunk::<VECTOR>() {
                        Some(whole) => (0..VECTOR).for_each(|i| sums[i] += whole[i]),
                        None => {
                            sums.iter_mut().zip(columns).for_each(|(sum, column)| *sum += column)
                        }
                    }
                }
                counts.iter_mut().zip(sums).for_each(|(count, sum)| *count = sum.into());
            }
        } else {
            let mut sum: u32 = self.columns[..side - 1].iter().copied().map(u32::from).sum();
            for (count, window) in self.counts.iter_mut().zip(self.columns.windows(side)) {
                *count = sum + u32::from(window[side - 1]);
                sum = *count - u32::from(window[0]);
            }
        }
        for (column, &state) in self.columns.iter_mut().zip(cells) {
            *column -= u16::from(state == 1);
        }
    }

    #[inline(always)]
    fn count_by_rows(&mut self, cells: &[u8], stride: usize) {
        let range = self.rule.range;
        for y in self.rows_held..=2 * range {
            let mut sums = if self.rows_held > 0 {
                self.rows.pop_front().unwrap_or_default()
            } else {
                Vec::new()
            };
            sums.resize(self.columns.len() + 1, 0);
            let mut total = 0_u16;
            for (sum, &state) in sums[1..].iter_mut().zip(&cells[y * stride..]) {
                total = total.wrapping_add((state == 1).into());
                *sum = total;
            }
            self.rows.push_back(sums);
        }
        self.counts.fill(0);
        for (y, sums) in self.rows.iter().enumerate() {
            let reach = self.rule.outline.half_width(range, y.abs_diff(range));
            let ends = sums[range - reach..].iter().zip(&sums[range + reach + 1..]);
            for (count, (before, after)) in self.counts.iter_mut().zip(ends) {
                *count += u32::from(after.wrapping_sub(*before));
            }
        }
    }
}
