//! SplitMix64, which defines soups and checksums.

use fearless_simd::Simd;

use super::Kernel;
use super::kernel::{Circuit, Circuits, Job, Lanes};

const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
const MULTIPLIERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// The first output from `seed`.
#[inline(always)]
pub fn mix(seed: u64) -> u64 {
    let z = seed.wrapping_add(STEP);
    let z = (z ^ (z >> 30)).wrapping_mul(MULTIPLIERS[0]);
    let z = (z ^ (z >> 27)).wrapping_mul(MULTIPLIERS[1]);
    z ^ (z >> 31)
}

/// Endless cells: cell i is alive if the top 53 bits of output i are below a threshold.
pub struct RandomCells {
    kernel: Kernel,
    state: u64,
    threshold: u64,
    /// Made together, a word to a lane. Those before `next` are used.
    words: [u64; 8],
    next: usize,
    /// Cells left over from the last word, at the high end, and their number.
    spare: (u128, u32),
}

impl RandomCells {
    /// `density` is from 0 to 1.
    pub fn new(seed: u64, density: f64, kernel: Kernel) -> Self {
        // For a whole number n, n / 2^53 < density just when n is below this.
        let threshold = (density * (1_u64 << 53) as f64).ceil() as u64;
        Self { kernel, state: seed, threshold, words: [0; 8], next: 8, spare: (0, 0) }
    }

    /// The next 1 to 64 cells, from the highest bit.
    #[inline]
    pub fn take(&mut self, count: u32) -> u64 {
        let (mut bits, mut length) = self.spare;
        if length < count {
            if self.next == self.words.len() {
                self.kernel.run_without_rule(&mut *self);
            }
            (bits, length) =
                (bits | u128::from(self.words[self.next]) << (64 - length), length + 64);
            self.next += 1;
        }
        self.spare = (bits << count, length - count);
        (bits >> 64) as u64 & u64::MAX << (64 - count)
    }
}

impl Job for &mut RandomCells {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        for word in &mut self.words {
            (*word, self.state) = (self.state, self.state.wrapping_add(STEP.wrapping_mul(64)));
        }
        for words in self.words.chunks_exact_mut(V::LEN) {
            let (mut state, mut cells) = (V::from_slice(simd, words), V::splat(simd, 0));
            for _ in 0..64 {
                state += STEP;
                let z = (state ^ (state >> 30)) * MULTIPLIERS[0];
                let z = (z ^ (z >> 27)) * MULTIPLIERS[1];
                cells = cells << 1 | (((z ^ (z >> 31)) >> 11) - self.threshold) >> 63;
            }
            cells.store_slice(words);
        }
        self.next = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::kernels;

    #[test]
    fn every_kernel_follows_the_formula() {
        for (kernel, density) in
            kernels().flat_map(|kernel| [0.0, 0.3, 1.0].map(|density| (kernel, density)))
        {
            let (mut cells, mut outputs) = (
                RandomCells::new(7, density, kernel),
                (0..).map(|i| mix(STEP.wrapping_mul(i).wrapping_add(7))),
            );
            for count in 1..=64 {
                let alive = |z: u64| u64::from(((z >> 11) as f64 / (1_u64 << 53) as f64) < density);
                let expected =
                    outputs.by_ref().take(count as usize).fold(0, |bits, z| bits << 1 | alive(z));
                assert_eq!(cells.take(count), expected << (64 - count));
            }
        }
    }
}
