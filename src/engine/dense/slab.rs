//! Some hundreds of whole rows, laid out for the kernel.
//!
//! A slab is cut into *strips*, one word wide, and into as many *bands* of rows as a
//! vector has lanes. A strip is a list of vectors: vector `i` holds row `i` of every
//! band. So a cell's neighbours are always in its own lane, and the loop needs no
//! shuffles however narrow the board is. With 4 lanes and 10 rows, a strip holds rows:
//!
//! ```text
//! halo     (above)  (1)  (4)   (6)
//!             0      2    5     7
//!             1      3    6     8
//!            (2)     4   (7)    9
//! halo       (3)    (5)  (8) (below)
//! ```
//!
//! Bracketed entries are copies, refreshed before each step. Two spare strips at the
//! end are the only scratch that marking needs.

use std::hash::Hasher;

use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;

use crate::engine::Word;
use crate::engine::kernel::{Circuit, Job, Lanes, Mark, Row, Stepper, Tally, commit};

/// Keeps vectors from straddling cache lines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u64; 8]);

#[derive(Clone)]
pub struct Slab {
    lines: Vec<CacheLine>,
    width: usize,
    wraps: bool,
    lanes: usize,
    strips: usize,
    /// Words in a strip, halos included.
    stride: usize,
    /// Where in a strip each row is.
    places: Vec<u16>,
    /// Where in a strip each copy is, and what it copies. The rows above and below the slab
    /// are first put in the strip's first and last word.
    copies: Vec<(u16, u16)>,
}

impl Slab {
    pub fn bytes(width: usize, height: usize, lanes: usize) -> u64 {
        let stride = (height.div_ceil(lanes) + 2) * lanes;
        (width.div_ceil(64) as u64 + 2) * stride as u64 * 8 + 2 * height as u64 + 256
    }

    /// `wraps` joins the left edge to the right.
    pub fn new(width: usize, height: usize, wraps: bool, lanes: usize) -> Self {
        let band_rows = height.div_ceil(lanes);
        let (strips, stride) = (width.div_ceil(64), (band_rows + 2) * lanes);
        let (mut places, mut copies) = (Vec::with_capacity(height), Vec::new());
        for lane in 0..lanes {
            let (first, end) = (lane * height / lanes, (lane + 1) * height / lanes);
            let place = |vector: usize| (vector * lanes + lane) as u16;
            places.extend((1..=end - first).map(place));
            let copied = std::iter::once(0).chain(end - first + 1..band_rows + 2);
            copies.extend(copied.map(|vector| (place(vector), (first + vector) as i16 - 1)));
        }
        let source = |y: i16| match places.get(y as usize) {
            Some(&place) => place,
            None if y < 0 => 0,
            None => stride as u16 - 1,
        };
        let copies = copies.into_iter().map(|(at, y)| (at, source(y))).collect();
        let lines = vec![CacheLine::zeroed(); ((strips + 2) * stride).div_ceil(8)];
        Self { lines, width, wraps, lanes, strips, stride, places, copies }
    }

    pub fn height(&self) -> usize {
        self.places.len()
    }

    fn words(&self) -> &[u64] {
        &bytemuck::cast_slice(&self.lines)[..self.strips * self.stride]
    }

    pub fn word(&self, strip: usize, y: usize) -> u64 {
        self.words()[strip * self.stride + usize::from(self.places[y])]
    }

    pub fn word_mut(&mut self, strip: usize, y: usize) -> &mut u64 {
        let words: &mut [u64] = bytemuck::cast_slice_mut(&mut self.lines);
        &mut words[strip * self.stride + usize::from(self.places[y])]
    }

    pub fn read_row(&self, y: usize, row: &mut [u64]) {
        row.iter_mut().enumerate().for_each(|(strip, word)| *word = self.word(strip, y));
    }

    pub fn write_row(&mut self, y: usize, row: &[u64]) {
        row.iter().enumerate().for_each(|(strip, &word)| *self.word_mut(strip, y) = word);
    }

    /// Writes every row, padded to whole bytes.
    pub fn write_bitmap(&self, bitmap: &mut [u8]) {
        let row_bytes = self.width.div_ceil(8);
        // Eight strips fill a cache line of the bitmap, and stay in the cache together.
        for (group, strips) in self.words().chunks(8 * self.stride).enumerate() {
            for (row, &place) in bitmap.chunks_exact_mut(row_bytes).zip(&self.places) {
                let mut at = usize::from(place);
                let (whole, rest) = row[group * 64..row_bytes.min(group * 64 + 64)].as_chunks_mut();
                for bytes in whole {
                    *bytes = strips[at].to_be_bytes();
                    at += self.stride;
                }
                if !rest.is_empty() {
                    rest.copy_from_slice(&strips[at].to_be_bytes()[..rest.len()]);
                }
            }
        }
    }

    /// Each strip without its halos. A step leaves the copies in it up to date.
    fn bodies(&self) -> impl Iterator<Item = &[u64]> {
        let strips = self.words().chunks_exact(self.stride);
        strips.map(|strip| &strip[self.lanes..self.stride - self.lanes])
    }

    /// Where a band that is short of a row is filled up with the next band's first.
    fn repeats(&self) -> impl Iterator<Item = usize> {
        let body = self.lanes..self.stride - self.lanes;
        self.copies.iter().map(|&(at, _)| usize::from(at)).filter(move |at| body.contains(at))
    }

    /// Brings the copies up to date, as hashing and comparing need after an edit.
    pub fn refresh(&mut self, above: &[u64], below: &[u64]) {
        let words: &mut [u64] = bytemuck::cast_slice_mut(&mut self.lines);
        let outside = above.iter().zip(below);
        for (strip, (&above, &below)) in words.chunks_exact_mut(self.stride).zip(outside) {
            (strip[0], strip[self.stride - 1]) = (above, below);
            for &(at, source) in &self.copies {
                strip[usize::from(at)] = strip[usize::from(source)];
            }
        }
    }

    pub fn hash(&self, hasher: &mut impl Hasher) {
        self.bodies().for_each(|body| hasher.write(bytemuck::cast_slice(body)));
    }

    pub fn same_cells(&self, other: &Self) -> bool {
        self.bodies().eq(other.bodies())
    }

    /// One generation, between the given rows. Returns the new population if `COUNT`.
    pub fn step<const COUNT: bool>(
        &mut self,
        stepper: &Stepper,
        above: &[u64],
        below: &[u64],
    ) -> u64 {
        self.refresh(above, below);
        let counted = stepper.run(Step::<COUNT>(self));
        if !COUNT || self.height().is_multiple_of(self.lanes) {
            return counted;
        }
        let repeated = self.repeats().flat_map(|at| self.words()[at..].iter().step_by(self.stride));
        counted - repeated.map(|word| u64::from(word.count_ones())).sum::<u64>()
    }
}

struct Step<'a, const COUNT: bool>(&'a mut Slab);

impl<const COUNT: bool> Job for Step<'_, COUNT> {
    type Output = u64;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuit: &impl Circuit) -> u64 {
        let Slab { width, wraps, strips, stride, .. } = *self.0;
        let words: &mut [u64] = bytemuck::cast_slice_mut(&mut self.0.lines);
        let (mut cells, scratch) = words.split_at_mut(strips * stride);
        let (west, beyond) = scratch[..2 * stride].split_at_mut(stride);
        let padding = (strips * 64 - width) as u32;
        if wraps {
            let (first, last) = (&cells[..stride], &cells[(strips - 1) * stride..]);
            for (((west, beyond), first), last) in
                west.iter_mut().zip(&mut *beyond).zip(first).zip(last)
            {
                *west = last >> padding;
                *beyond = (first & Word::LEFTMOST) >> (63 - padding);
            }
        } else {
            west.fill(0);
        }

        let mut rule = circuit.wire(V::splat(simd, 0));
        let mut population = V::splat(simd, 0);
        while cells.len() > stride {
            let (centre, rest) = cells.split_at_mut(stride);
            let strip = Strip::<false> { west, centre, east: &rest[..stride], padding };
            population += strip.step::<S, V, COUNT>(simd, &mut rule);
            cells = rest;
        }
        let strip = Strip::<true> { west, centre: cells, east: beyond, padding };
        (population + strip.step::<S, V, COUNT>(simd, &mut rule)).reduce_sum()
    }
}

struct Strip<'a, const LAST: bool> {
    /// The strip to the left as it was before its commit. It takes `centre`'s old cells.
    west: &'a mut [u64],
    centre: &'a mut [u64],
    /// For the last strip, the cell beyond the edge, already moved to the last cell's bit.
    east: &'a [u64],
    /// The last strip's unused bits.
    padding: u32,
}

impl<const LAST: bool> Strip<'_, LAST> {
    #[inline(always)]
    fn row<S: Simd, V: Lanes<S>>(
        simd: S,
        west: &mut [u64],
        centre: &[u64],
        east: &[u64],
    ) -> Row<V> {
        let (left, cells) = (V::from_slice(simd, west), V::from_slice(simd, centre));
        let right = V::from_slice(simd, east);
        cells.store_slice(west);
        Row::new(
            cells >> 1 | left << 63,
            cells,
            cells << 1 | if LAST { right } else { right >> 63 },
        )
    }

    /// Two rows at a time are marked and then committed, so the flips never leave the registers.
    #[inline(always)]
    fn step<S: Simd, V: Lanes<S>, const COUNT: bool>(self, simd: S, rule: &mut impl Mark<V>) -> V {
        let on_board = V::splat(simd, if LAST { u64::MAX << self.padding } else { u64::MAX });
        let (lanes, zero) = (V::LEN, V::splat(simd, 0));
        let (west, centre, east) = (self.west, self.centre, self.east);
        let (west_head, west) = west.split_at_mut(2 * lanes);
        let (head, centre) = centre.split_at_mut(2 * lanes);
        let (halo, mut target) = head.split_at_mut(lanes);
        let mut above = Self::row::<S, V>(simd, &mut west_head[..lanes], halo, &east[..lanes]);
        let mut middle = Self::row(simd, &mut west_head[lanes..], target, &east[lanes..2 * lanes]);

        let mut tally = Tally::new(zero);
        let paired = centre.len() / (2 * lanes) * (2 * lanes);
        let (centre, odd_row) = centre.split_at_mut(paired);
        let east = &east[2 * lanes..];
        let turns = west.chunks_exact_mut(2 * lanes).zip(centre.chunks_exact_mut(2 * lanes));
        for ((west, centre), east) in turns.zip(east.chunks_exact(2 * lanes)) {
            let (first, second) = centre.split_at_mut(lanes);
            let below = Self::row(simd, &mut west[..lanes], first, &east[..lanes]);
            let lowest = Self::row(simd, &mut west[lanes..], second, &east[lanes..]);
            let flips = rule.mark([&above, &middle, &below, &lowest]);
            let upper = commit(middle.centre, flips[0]) & on_board;
            let lower = commit(below.centre, flips[1]) & on_board;
            upper.store_slice(target);
            lower.store_slice(first);
            if COUNT {
                tally.add([upper, lower]);
            }
            (above, middle, target) = (below, lowest, second);
        }
        let mut last = zero;
        if !odd_row.is_empty() {
            let below = Self::row(simd, &mut west[paired..], odd_row, &east[paired..]);
            last =
                commit(middle.centre, rule.mark([&above, &middle, &below, &below])[0]) & on_board;
            last.store_slice(target);
        }
        if COUNT { tally.total() + last.count_ones() } else { zero }
    }
}
