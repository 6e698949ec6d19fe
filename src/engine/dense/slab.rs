//! Some hundreds of whole rows, laid out for the kernel.
//!
//! A slab is cut into *strips*, one [woven](super::weave) word wide, and into as many *bands* of
//! rows as a vector has lanes. A strip is a list of vectors: vector `i` holds row `i` of every
//! band. So a cell's neighbours are always in its own lane, and the loop needs no shuffles however
//! narrow the board is. With 4 lanes and 14 rows, a strip holds rows:
//!
//! ```text
//! halo     (above)  (3)  (7)   (11)
//!             0      4    8     12
//!             1      5    9     13
//!             2      6   10   (below)
//!             3      7   11      -
//! halo       (4)    (8) (12)     -
//! ```
//!
//! Bracketed entries are copies, made for each step. Three spare strips at the end are the only
//! scratch that marking needs. Between steps, all that is off the board and not a halo is dead.

use std::hash::Hasher;
use std::ops::Range;

use fearless_simd::Simd;

use super::line::Line;
use super::weave::{groups_from, place_of_column, weave};
use crate::engine::Kernel;
use crate::engine::kernel::{CacheLine, Circuit, Circuits, Job, Lanes};

const SPARE_STRIPS: usize = 3;

#[derive(Clone)]
pub struct Slab {
    lines: Vec<CacheLine>,
    /// Its first row on the board.
    pub top: usize,
    pub width: usize,
    pub height: usize,
    pub lanes: usize,
    /// Rows in a band. The kernel takes four at a time.
    pub depth: usize,
    pub strips: usize,
    /// Words in a strip, halos included.
    pub stride: usize,
    /// Words are plain while they are painted. Dead ones are the same either way.
    is_woven: bool,
}

fn depth(height: usize, lanes: usize) -> usize {
    height.div_ceil(lanes).next_multiple_of(4)
}

impl Slab {
    pub fn bytes(width: usize, height: usize, lanes: usize) -> u64 {
        (width.div_ceil(64) + SPARE_STRIPS) as u64 * ((depth(height, lanes) + 2) * lanes * 8) as u64
            + 256
    }

    pub fn new(width: usize, rows: Range<usize>, lanes: usize) -> Self {
        let (top, height, depth) = (rows.start, rows.len(), depth(rows.len(), lanes));
        let (strips, stride) = (width.div_ceil(64), (depth + 2) * lanes);
        let lines = vec![CacheLine::default(); ((strips + SPARE_STRIPS) * stride).div_ceil(8)];
        Self { lines, top, width, height, lanes, depth, strips, stride, is_woven: true }
    }

    pub fn words(&self) -> &[u64] {
        &bytemuck::cast_slice(&self.lines)[..self.strips * self.stride]
    }

    /// The strips, and the spare ones.
    #[inline(always)]
    pub fn words_mut(&mut self) -> (&mut [u64], &mut [u64]) {
        bytemuck::cast_slice_mut(&mut self.lines).split_at_mut(self.strips * self.stride)
    }

    /// Where in a strip row `y` is.
    #[inline(always)]
    pub fn place(&self, y: usize) -> usize {
        let (band, row) = (y as u32 / self.depth as u32, y as u32 % self.depth as u32);
        (row as usize + 1) * self.lanes + band as usize
    }

    pub fn is_alive(&self, x: usize, y: usize) -> bool {
        let (strip, bit) = place_of_column(x, self.strips);
        self.words()[strip * self.stride + self.place(y)] >> bit & 1 == 1
    }

    /// The woven words of a row, from strip `first` on.
    #[inline(always)]
    pub fn row(&self, y: usize, first: usize) -> impl Iterator<Item = u64> {
        self.words()[first * self.stride + self.place(y)..].iter().step_by(self.stride).copied()
    }

    pub fn read_row(&self, y: usize, first: usize, row: &mut [u64]) {
        row.iter_mut().zip(self.row(y, first)).for_each(|(word, cells)| *word = cells);
    }

    pub fn write_row(&mut self, y: usize, row: &[u64]) {
        let (place, stride) = (self.place(y), self.stride);
        self.words_mut().0[place..]
            .iter_mut()
            .step_by(stride)
            .zip(row)
            .for_each(|(word, &cells)| *word = cells);
    }

    /// Adds its part of a column of the board to `column`.
    pub fn read_column(&self, x: usize, column: &mut Line, kernel: Kernel) {
        kernel.run_without_circuit(ReadColumn(self, x, column));
    }

    /// The word at a [`Self::place`] in a strip.
    #[inline]
    pub fn word_mut(&mut self, strip: usize, place: usize) -> &mut u64 {
        let at = strip * self.stride + place;
        &mut self.words_mut().0[at]
    }

    #[inline]
    pub fn set_woven(&mut self, is_woven: bool, kernel: Kernel) {
        if std::mem::replace(&mut self.is_woven, is_woven) != is_woven {
            for group in groups_from(0, self.strips) {
                let range = group.start * self.stride..group.end * self.stride;
                let words = &mut self.words_mut().0[range];
                if words.chunks(64).any(|run| run.iter().fold(0, |all, word| all | word) != 0) {
                    kernel.run_without_circuit(Weave(words, group.len()));
                }
            }
        }
    }

    /// A strip without its halos.
    pub fn body(&self, strip: usize) -> &[u64] {
        &self.words()[strip * self.stride + self.lanes..(strip + 1) * self.stride - self.lanes]
    }

    pub fn hash(&self, hasher: &mut impl Hasher) {
        (0..self.strips).for_each(|strip| hasher.write(bytemuck::cast_slice(self.body(strip))));
    }

    pub fn same_cells(&self, other: &Self) -> bool {
        (0..self.strips).all(|strip| self.body(strip) == other.body(strip))
    }
}

/// [`weave`], with vector instructions.
struct Weave<'a>(&'a mut [u64], usize);

impl Job for Weave<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, _: S, _: Circuits<impl Circuit>) {
        weave(self.0, self.1);
    }
}

struct ReadColumn<'a>(&'a Slab, usize, &'a mut Line);

impl Job for ReadColumn<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        let Self(slab, x, column) = self;
        let (strip, bit) = place_of_column(x, slab.strips);
        for (run, vectors) in slab.body(strip).chunks(64 * V::LEN).enumerate() {
            let mut bands = V::splat(simd, 0);
            for vector in vectors.chunks_exact(V::LEN) {
                bands = bands << 1 | (V::from_slice(simd, vector) >> bit) & 1;
            }
            for (band, &cells) in
                bands.as_slice().iter().enumerate().filter(|&(_, &cells)| cells != 0)
            {
                column.add(
                    slab.top + band * slab.depth + 64 * run,
                    cells << (64 - vectors.len() / V::LEN),
                );
            }
        }
    }
}
