//! Interleaving columns, so that the kernel seldom has to shift.
//!
//! In plain words, a cell's west and east neighbours are the next bits, and cost a shift each.
//! So a row's words are taken in *groups* of 1, 2, 4, 8 or 16, and woven: word j of a group of n
//! takes the columns j, n + j, 2n + j and so on. Then the neighbours are the same bit of the
//! words on either side, and only the first and the last word of a group need shifts.

use std::ops::Range;

use fearless_simd::Simd;

use crate::engine::kernel::Lanes;

pub const LARGEST_GROUP: usize = 16;

/// The group that has word `index` of a row of `words`. The large groups come first.
#[inline(always)]
pub fn group_of(index: usize, words: usize) -> Range<usize> {
    let size = (1 << (index ^ words).ilog2()).min(LARGEST_GROUP);
    let first = index & !(size - 1);
    first..first + size
}

/// The groups from the one that has word `index` to the end of the row.
#[inline(always)]
pub fn groups_from(index: usize, words: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(Some(group_of(index, words)), move |group| {
        (group.end < words).then(|| group_of(group.end, words))
    })
}

/// The word of a woven row that has column `x`, and its bit.
pub fn place_of_column(x: usize, words: usize) -> (usize, u32) {
    let group = group_of(x / 64, words);
    let low = group.len() - 1;
    (group.start + (x & low), 63 - ((x % 64) & !low | (x / 64) & low) as u32)
}

/// Weaves one group, or unweaves it: it transposes each square of `size` by `size` bits. Each of
/// the group's words is a run of `cells`, with an entry for each of any number of rows.
#[inline(always)]
pub fn weave(cells: &mut [u64], size: usize) {
    let rows = cells.len() >> size.ilog2();
    // Two stages to a pass over the memory, with their distances known to the compiler.
    if size == 2 {
        let (first, second) = cells.split_at_mut(rows);
        first.iter_mut().zip(second).for_each(|(first, second)| swap_bits(first, second, 1));
    } else if size >= 4 {
        two_stages(cells, rows, 1);
    }
    if size == 8 {
        let (first, second) = cells.split_at_mut(4 * rows);
        first.iter_mut().zip(second).for_each(|(first, second)| swap_bits(first, second, 4));
    } else if size == 16 {
        two_stages(cells, rows, 4);
    }
}

/// Trades every other run of `distance` bits for the run before it in the second word.
#[inline(always)]
fn swap_bits(first: &mut u64, second: &mut u64, distance: usize) {
    let swapped = (*first ^ *second >> distance) & (u64::MAX / ((1 << distance) + 1));
    (*first, *second) = (*first ^ swapped, *second ^ swapped << distance);
}

#[inline(always)]
fn two_stages(cells: &mut [u64], rows: usize, distance: usize) {
    for quarters in cells.chunks_exact_mut(4 * distance * rows) {
        let (front, back) = quarters.split_at_mut(2 * distance * rows);
        let ((a, b), (c, d)) =
            (front.split_at_mut(distance * rows), back.split_at_mut(distance * rows));
        for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
            swap_bits(a, b, distance);
            swap_bits(c, d, distance);
            swap_bits(a, c, 2 * distance);
            swap_bits(b, d, 2 * distance);
        }
    }
}

/// Weaves or unweaves the whole groups of a row of `words` that `row` holds, from word `first` on.
pub fn weave_row(row: &mut [u64], first: usize, words: usize) {
    let end = first + row.len();
    for group in groups_from(first, words).take_while(|group| group.start < end) {
        weave(&mut row[group.start - first..group.end - first], group.len());
    }
}

/// The west neighbours of a group's first word, from its `last`. The column before the group is
/// the lowest bit of `before`.
#[inline(always)]
pub fn west_of_first<S: Simd, V: Lanes<S>>(before: V, last: V, size: u32) -> V {
    (last >> size) | (((last >> 1) << (64 - size)) & (u64::MAX >> 1)) | (before << 63)
}

/// The east neighbours of a group's last word, from its `first`. The column after the group is
/// the highest bit of `after`.
#[inline(always)]
pub fn east_of_last<S: Simd, V: Lanes<S>>(first: V, after: V, size: u32) -> V {
    (first << size) | (((first << 1) >> (64 - size)) & (u64::MAX << 1)) | (after >> 63)
}
