//! One row or column of cells, such as an edge of the board.

/// A bit a cell, from the highest bit of the first word. Cells beyond either end read as dead.
#[derive(Clone, Default)]
pub struct Line {
    pub words: Vec<u64>,
    pub length: usize,
}

impl Line {
    pub fn dead(length: usize) -> Self {
        Self { words: vec![0; length.div_ceil(64)], length }
    }

    pub fn filled(length: usize, alive: bool) -> Self {
        Self::from_fn(length, |_| if alive { u64::MAX } else { 0 })
    }

    /// `cells` gives the 64 cells from a position on.
    fn from_fn(length: usize, cells: impl Fn(i64) -> u64) -> Self {
        let word = |first: usize| {
            cells(first as i64) & !u64::MAX.unbounded_shr((length - first).min(64) as u32)
        };
        Self { words: (0..length).step_by(64).map(word).collect(), length }
    }

    /// The 64 cells from `first` on.
    #[inline(always)]
    pub fn cells(&self, first: i64) -> u64 {
        let word = |index: i64| self.words.get(index as usize).copied().unwrap_or(0);
        let pair = u128::from(word(first >> 6)) << 64 | u128::from(word((first >> 6) + 1));
        (pair << (first & 63) >> 64) as u64
    }

    /// Brings to life those of the 64 cells from `first` on that are set in `cells`.
    pub fn add(&mut self, first: usize, cells: u64) {
        let pair = u128::from(cells) << 64 >> (first % 64);
        for (word, half) in self.words[first / 64..].iter_mut().zip([pair >> 64, pair]) {
            *word |= half as u64;
        }
    }

    pub fn reversed(&self) -> Self {
        Self::from_fn(self.length, |first| {
            self.cells(self.length as i64 - 64 - first).reverse_bits()
        })
    }

    /// Cell i of the result is cell i + `offset`, counting round.
    pub fn rotated(&self, offset: i64) -> Self {
        let (length, offset) = (self.length as i64, offset.rem_euclid(self.length as i64));
        Self::from_fn(self.length, |first| {
            self.cells(first + offset) | self.cells(first + offset - length)
        })
    }

    /// With one more cell at each end.
    pub fn between(&self, [before, after]: [bool; 2]) -> Self {
        let mut longer = Self::from_fn(self.length + 2, |first| self.cells(first - 1));
        longer.add(0, u64::from(before) << 63);
        longer.add(self.length + 1, u64::from(after) << 63);
        longer
    }
}
