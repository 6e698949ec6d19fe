//! Interleaving columns, so that the kernel seldom has to shift.
//!
//! In plain words, a cell's west and east neighbours are the next bits, and cost a shift each.
//! So a row's words are taken in *groups* of 1, 2, 4, 8 or 16, and woven: word j of a group of n
//! takes the columns j, n + j, 2n + j and so on. Then the neighbours are the same bit of the
//! words on either side, and only the first and the last word of a group need shifts.

use std::ops::Range;

use crate::engine::kernel::Lanes;
use fearless_simd::Simd;

const LARGEST_GROUP: usize = 16;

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
    const MASKS: [u64; 4] = [u64::MAX / 3, u64::MAX / 5, u64::MAX / 17, u64::MAX / 257];
    let rows = cells.len() >> size.ilog2();
    for (stage, mask) in MASKS.into_iter().enumerate().take(size.ilog2() as usize) {
        let distance = 1 << stage;
        for pair in cells.chunks_exact_mut(2 * distance * rows) {
            let (first, second) = pair.split_at_mut(distance * rows);
            for (first, second) in first.iter_mut().zip(second) {
                let swapped = (*first ^ *second >> distance) & mask;
                (*first, *second) = (*first ^ swapped, *second ^ swapped << distance);
            }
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
