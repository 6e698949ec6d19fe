//! Lists of [`Word`]s (64 cells of a row each) in row order: encoding them as points, diffing them,
//! and scanning them.

use std::cmp::Ordering;

use super::Cells;
use crate::engine::{Rect, Sink, Word};
use crate::error::Result;
use crate::work::{Host, MeteredVec, PeriodicCheck};

/// What a word's cells take on the wire as two packed lists.
pub fn wire_bytes(word: Word) -> u64 {
    let zigzag_bytes =
        |value: i64| u64::from((((value << 1) ^ (value >> 63)) as u64 | 1).ilog2() / 7 + 1);
    // A varint changes length only at a multiple of 64, so a word's x values are equally long.
    u64::from(word.bits.count_ones()) * (zigzag_bytes(word.x) + zigzag_bytes(word.y))
}

/// Encodes the first words that fit in `limit`, with their `states` unless that is empty. Also
/// returns how many words and cells those are, and their size.
pub fn encode(
    words: &[Word],
    states: &[u8],
    limit: u64,
    host: &dyn Host,
) -> Result<(Cells, (usize, usize), u64)> {
    let (mut taken, mut bytes, mut count) = (0, 0, 0);
    for &word in words {
        let cells = word.bits.count_ones() as usize;
        let size = wire_bytes(word) + cells.min(states.len()) as u64;
        if bytes + size > limit {
            break;
        }
        (taken, bytes, count) = (taken + 1, bytes + size, count + cells);
    }
    host.check()?;
    let (mut x, mut y) = (Vec::with_capacity(count), Vec::with_capacity(count));
    for word in &words[..taken] {
        x.extend(word.columns());
        y.resize(x.len(), word.y);
    }
    let states = states.get(..count).unwrap_or_default().into();
    Ok((Cells::Points { x: x.into(), y: y.into(), states }, (taken, count), bytes))
}

/// Puts in `flips` the cells that are in just one of the lists.
pub fn difference(
    mut old: &[Word],
    mut new: &[Word],
    flips: &mut MeteredVec<Word>,
    host: &dyn Host,
) -> Result<()> {
    flips.clear();
    let mut checks = PeriodicCheck::new(host);
    while let ([a, old_rest @ ..], [b, new_rest @ ..]) = (old, new) {
        checks.tick()?;
        let flipped;
        (flipped, old, new) = match (a.y, a.x).cmp(&(b.y, b.x)) {
            Ordering::Less => (*a, old_rest, new),
            Ordering::Greater => (*b, old, new_rest),
            Ordering::Equal => (Word { bits: a.bits ^ b.bits, ..*a }, old_rest, new_rest),
        };
        if flipped.bits != 0 {
            flips.push(flipped)?;
        }
    }
    flips.extend_from_slice(old)?;
    Ok(flips.extend_from_slice(new)?)
}

/// Reports the listed cells that are in `area`.
pub fn scan(words: &[Word], area: Rect, sink: Sink) -> Result<()> {
    let rows = words.partition_point(|word| word.y < area.top)
        ..words.partition_point(|word| word.y <= area.bottom);
    words[rows].iter().filter_map(|word| word.clipped(area)).try_for_each(sink)
}
