//! Pass one for Larger than Life, from sums that are carried from row to row.

use std::collections::VecDeque;
use std::num::Wrapping;
use std::ops::{Add, Sub};

use super::{Outline, Ranged, decayed};

/// Counts the cells of state 1 around each cell of a row. A whole neighbourhood's count fits in `T`.
pub struct Counter<'a, T> {
    rule: &'a Ranged,
    /// For a square, the count in each column of the rows within range.
    columns: Vec<Wrapping<T>>,
    /// For a square, two rows of scratch. Otherwise, the running count of each row within range,
    /// which may wrap, as only differences matter.
    rows: VecDeque<Vec<Wrapping<T>>>,
    /// How many of the rows within range the sums have already. Only the lowest is new to each
    /// row after the first.
    rows_held: usize,
    counts: Vec<Wrapping<T>>,
}

impl<'a, T> Counter<'a, T>
where
    T: Copy + Default + Ord + From<bool> + TryFrom<u32>,
    Wrapping<T>: Add<Output = Wrapping<T>> + Sub<Output = Wrapping<T>>,
{
    pub fn new(rule: &'a Ranged, width: usize) -> Self {
        let zeros = |length: usize| vec![Wrapping::default(); length];
        let rows = if rule.outline == Outline::Square { 2 } else { 2 * rule.range + 1 };
        let (columns, rows) =
            (zeros(width + 2 * rule.range), vec![zeros(width + 2 * rule.range + 1); rows].into());
        Self { rule, columns, rows, rows_held: 0, counts: zeros(width) }
    }

    #[inline(always)]
    pub fn mark(&mut self, cells: &[u8], stride: usize, marks: &mut [u8]) {
        let Ranged { range, outline, counts_middle, ref survival, ref birth, highest_state } =
            *self.rule;
        match outline {
            Outline::Square => self.count_squares(cells, stride),
            Outline::Diamond | Outline::Circle => self.count_by_rows(cells, stride),
        }
        self.rows_held = 2 * range;
        let uncounted = u32::from(!counts_middle);
        let limits = [
            *birth.start(),
            *birth.end(),
            survival.start() + uncounted,
            survival.end() + uncounted,
        ];
        let [fewest_born, most_born, fewest_kept, most_kept] =
            limits.map(|limit| T::try_from(limit).unwrap_or_default());
        let states = &cells[range * stride + range..];
        for ((mark, &state), &Wrapping(count)) in marks.iter_mut().zip(states).zip(&self.counts) {
            let is_born = (state == 0) & (fewest_born <= count) & (count <= most_born);
            let survives = (state == 1) & (fewest_kept <= count) & (count <= most_kept);
            let otherwise = if state == 0 { 0 } else { decayed(state, highest_state) };
            *mark = if is_born | survives { 1 } else { otherwise };
        }
    }

    #[inline(always)]
    fn count_squares(&mut self, cells: &[u8], stride: usize) {
        let (side, one_if_counted) =
            (2 * self.rule.range + 1, |state: u8| Wrapping(T::from(state == 1)));
        for y in self.rows_held..side {
            for (column, &state) in self.columns.iter_mut().zip(&cells[y * stride..]) {
                *column = *column + one_if_counted(state);
            }
        }
        // Sums of 1, 2, 4… columns each are made from the last, and those in `side` are added up. A
        // running sum would be less work, but cannot use vectors.
        let [sums, spare] = self.rows.make_contiguous() else { unreachable!("there are two") };
        let width = self.counts.len();
        self.counts.copy_from_slice(&self.columns[..width]);
        for half in (0..side.ilog2()).map(|power| 1 << power) {
            let halves = if half == 1 { &self.columns } else { &*sums };
            for ((sum, &left), &right) in spare.iter_mut().zip(halves).zip(&halves[half..]) {
                *sum = left + right;
            }
            std::mem::swap(sums, spare);
            if side & (2 * half) != 0 {
                for (count, &sum) in self.counts.iter_mut().zip(&sums[side % (2 * half)..]) {
                    *count = *count + sum;
                }
            }
        }
        for (column, &state) in self.columns.iter_mut().zip(cells) {
            *column = *column - one_if_counted(state);
        }
    }

    #[inline(always)]
    fn count_by_rows(&mut self, cells: &[u8], stride: usize) {
        let range = self.rule.range;
        for y in self.rows_held..=2 * range {
            self.rows.rotate_left(1);
            let mut total = Wrapping::default();
            for (sum, &state) in self.rows[2 * range][1..].iter_mut().zip(&cells[y * stride..]) {
                total = total + Wrapping(T::from(state == 1));
                *sum = total;
            }
        }
        self.counts.fill(Wrapping::default());
        for (y, sums) in self.rows.iter().enumerate() {
            let reach = self.rule.outline.half_width(range, y.abs_diff(range));
            let ends = sums[range - reach..].iter().zip(&sums[range + reach + 1..]);
            for (count, (&before, &after)) in self.counts.iter_mut().zip(ends) {
                *count = *count + (after - before);
            }
        }
    }
}
