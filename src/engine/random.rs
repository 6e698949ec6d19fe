//! SplitMix64, which defines soups and checksums.

use fearless_simd::Simd;
use parking_lot::Mutex;

use super::Kernel;
use super::kernel::{Circuit, Circuits, Job, Lanes};
use crate::work::{Host, Interrupted};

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

/// Words that are made ahead, by all the cores that are idle.
const BATCH_WORDS: u64 = if cfg!(test) { 24 } else { 1 << 14 };

/// Words that one core makes at a time. Both sizes are whole vectors on every kernel.
const PIECE_WORDS: usize = if cfg!(test) { 16 } else { 512 };

/// Endless cells: cell i is alive if the top 53 bits of output i are below a threshold.
pub struct RandomCells {
    kernel: Kernel,
    /// The generator's state before the next batch.
    state: u64,
    threshold: u64,
    /// Those before `next` are used.
    batch: Vec<u64>,
    next: usize,
    /// Cells left over from the last word, at the high end, and their number.
    spare: (u128, u32),
}

impl RandomCells {
    /// `density` is from 0 to 1. About `count` cells will be taken.
    pub fn new(seed: u64, density: f64, count: u64, kernel: Kernel) -> Self {
        // For a whole number n, n / 2^53 < density just when n is below this.
        let threshold = (density * (1_u64 << 53) as f64).ceil() as u64;
        let next = count.div_ceil(64).clamp(1, BATCH_WORDS).next_multiple_of(8) as usize;
        Self { kernel, state: seed, threshold, batch: vec![0; next], next, spare: (0, 0) }
    }

    /// The next 1 to 64 cells, from the highest bit.
    #[inline]
    pub fn take(&mut self, count: u32, host: &dyn Host) -> Result<u64, Interrupted> {
        let (mut bits, mut length) = self.spare;
        if length < count {
            if self.next == self.batch.len() {
                self.make_batch(host)?;
            }
            (bits, length) =
                (bits | u128::from(self.batch[self.next]) << (64 - length), length + 64);
            self.next += 1;
        }
        self.spare = (bits << count, length - count);
        Ok((bits >> 64) as u64 & u64::MAX << (64 - count))
    }

    fn make_batch(&mut self, host: &dyn Host) -> Result<(), Interrupted> {
        let Self { kernel, state, threshold, .. } = *self;
        (self.state, self.next) = (skip_words(state, self.batch.len()), 0);
        let pieces = Mutex::new(self.batch.chunks_mut(PIECE_WORDS).enumerate());
        host.share(&|_| {
            let Some((index, words)) = pieces.lock().next() else { return false };
            let state = skip_words(state, index * PIECE_WORDS);
            kernel.run_without_circuit(MakeWords { state, threshold, words });
            true
        })
    }
}

/// The generator's state after the outputs for this many words of cells.
#[inline(always)]
fn skip_words(state: u64, words: usize) -> u64 {
    state.wrapping_add(STEP.wrapping_mul(64 * words as u64))
}

struct MakeWords<'a> {
    state: u64,
    threshold: u64,
    words: &'a mut [u64],
}

impl Job for MakeWords<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        for (index, words) in self.words.chunks_exact_mut(V::LEN).enumerate() {
            let mut state = V::from_fn(simd, |lane| skip_words(self.state, index * V::LEN + lane));
            let mut cells = V::splat(simd, 0);
            for _ in 0..64 {
                state += STEP;
                let z = (state ^ (state >> 30)) * MULTIPLIERS[0];
                let z = (z ^ (z >> 27)) * MULTIPLIERS[1];
                cells = cells << 1 | (((z ^ (z >> 31)) >> 11) - self.threshold) >> 63;
            }
            cells.store_slice(words);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::{Threads, kernels};

    #[test]
    fn every_kernel_follows_the_formula() {
        for (kernel, density) in
            kernels().flat_map(|kernel| [0.0, 0.3, 1.0].map(|density| (kernel, density)))
        {
            let (mut cells, mut outputs) = (
                RandomCells::new(7, density, 2080, kernel),
                (0..).map(|i| mix(STEP.wrapping_mul(i).wrapping_add(7))),
            );
            for count in 1..=64 {
                let alive = |z: u64| u64::from(((z >> 11) as f64 / (1_u64 << 53) as f64) < density);
                let expected =
                    outputs.by_ref().take(count as usize).fold(0, |bits, z| bits << 1 | alive(z));
                assert_eq!(cells.take(count, &Threads(2)).unwrap(), expected << (64 - count));
            }
        }
    }
}
