//! A set of tile indices that is cheap to add to and is visited in memory order.

/// A bitset with a list of its words that are in use, so that sleeping tiles cost nothing.
#[derive(Clone, Default)]
pub struct TileBitset {
    words: Vec<u64>,
    used: Vec<u32>,
}

impl TileBitset {
    pub fn fit(&mut self, tiles: usize) {
        self.words.resize(tiles.div_ceil(64).max(self.words.len()), 0);
    }

    #[inline(always)]
    pub fn add(&mut self, index: u32) {
        self.add_group(index / 64 * 64, 1 << (index % 64));
    }

    /// The inverse of [`Self::pop_group`].
    #[inline(always)]
    pub fn add_group(&mut self, first: u32, group: u64) {
        let word = &mut self.words[first as usize / 64];
        if *word == 0 && group != 0 {
            self.used.push(first / 64);
        }
        *word |= group;
    }

    #[inline(always)]
    pub fn contains(&self, index: u32) -> bool {
        self.words[index as usize / 64] >> (index % 64) & 1 == 1
    }

    pub fn remove(&mut self, index: u32) -> bool {
        let present = self.contains(index);
        self.words[index as usize / 64] &= !(1 << (index % 64));
        present
    }

    /// Removes one word of the set, and returns the index of its bit 0 and its bits.
    #[inline(always)]
    pub fn pop_group(&mut self) -> Option<(u32, u64)> {
        let word = self.used.pop()?;
        Some((word * 64, std::mem::take(&mut self.words[word as usize])))
    }
}
