//! Which parts of the arena must be stepped, and the windows that cover them.

use super::{BANDS, SIDE, Window};
use crate::engine::geometry::ones;

/// A column's bands are kept in words that start this far apart, and the same word of every column
/// makes a *strip*. The words overlap, so that any eight adjacent bands fit in one. A band that is
/// in two words is stepped twice, which is harmless.
const STRIDE: usize = 64 - 7;
const STRIPS: usize = (BANDS * SIDE).div_ceil(STRIDE);

/// A set of bands.
#[derive(Clone, Copy)]
pub struct Awake {
    words: [[u64; SIDE]; STRIPS],
    /// For each strip, the columns whose word has any.
    columns: [u64; STRIPS],
    /// The strips that have any.
    strips: u64,
}

impl Awake {
    pub const EMPTY: Self = Self { words: [[0; _]; _], columns: [0; _], strips: 0 };

    pub fn is_empty(&self) -> bool {
        self.strips == 0
    }

    /// Takes a byte for each column from `x` on, whose bits stand for the bands from `band` on.
    #[inline(always)]
    pub fn add<const N: usize>(&mut self, (x, band): Window, bands: [u8; N]) {
        let (strip, mut columns) = (band / STRIDE, 0);
        for (index, word) in self.words[strip][x..x + N].iter_mut().enumerate() {
            *word |= u64::from(bands[index]) << (band % STRIDE);
            columns |= u64::from(bands[index] != 0) << index;
        }
        self.columns[strip] |= columns << x;
        self.strips |= u64::from(columns != 0) << strip;
    }

    /// Takes out the window that starts at the first band, without a branch that the processor
    /// could guess wrong.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Window> {
        let strip = ones(self.strips).next()?;
        let x = self.columns[strip].trailing_zeros() as usize;
        let first = self.words[strip][x].trailing_zeros();
        self.words[strip][x] &= u64::MAX << BANDS << first;
        self.columns[strip] ^= u64::from(self.words[strip][x] == 0) << x;
        self.strips ^= u64::from(self.columns[strip] == 0) << strip;
        Some((x, strip * STRIDE + first as usize))
    }

    /// The windows that `pop` would give.
    #[inline(always)]
    pub fn windows(&self) -> impl Iterator<Item = Window> {
        let words =
            ones(self.strips).flat_map(|strip| ones(self.columns[strip]).map(move |x| (strip, x)));
        words.flat_map(|(strip, x)| {
            let mut word = self.words[strip][x];
            std::iter::from_fn(move || {
                let first = ones(word).next()?;
                word &= u64::MAX << BANDS << first;
                Some((x, strip * STRIDE + first))
            })
        })
    }
}
