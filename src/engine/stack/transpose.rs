//! Between bitmaps, which have a word for 64 cells of one board, and a stack, which has a word for
//! one cell of 64 boards.

use fearless_simd::Simd;

use crate::engine::kernel::{Circuit, Circuits, Job, Lanes};

/// The frames of several boards, in order of board and then of frame.
pub struct Frames {
    pub bits: Vec<u8>,
    pub populations: Vec<u64>,
    /// 0 if only populations are wanted.
    pub frame_bytes: usize,
}

/// Transposes each lane's square of 64 by 64 bits, by trading ever smaller corners.
#[inline(always)]
fn transpose<S: Simd, V: Lanes<S>>(words: &mut [V; 64]) {
    // Three stages to a pass, which keeps eight vectors in registers.
    for (spacing, starts) in [(8, 1), (1, 8)] {
        for first in (0..8).map(|first| first * starts) {
            let mut eight = [words[0]; 8];
            for (i, word) in eight.iter_mut().enumerate() {
                *word = words[first + i * spacing];
            }
            trade_corners(&mut eight, [0, 1, 2, 3], 4, spacing);
            trade_corners(&mut eight, [0, 1, 4, 5], 2, spacing);
            trade_corners(&mut eight, [0, 2, 4, 6], 1, spacing);
            for (i, &word) in eight.iter().enumerate() {
                words[first + i * spacing] = word;
            }
        }
    }
}

#[inline(always)]
fn trade_corners<S: Simd, V: Lanes<S>>(
    words: &mut [V; 8],
    upper: [usize; 4],
    apart: usize,
    spacing: usize,
) {
    let distance = (apart * spacing) as u32;
    for upper in upper {
        let (first, second) = (words[upper], words[upper + apart]);
        let traded = (first ^ (second >> distance)) & (u64::MAX / ((1 << distance) + 1));
        (words[upper], words[upper + apart]) = (first ^ traded, second ^ (traded << distance));
    }
}

pub struct Unpack<'a> {
    pub bitmaps: &'a [u8],
    pub frame_bytes: usize,
    pub places: &'a [u32],
    pub cells: &'a mut [u64],
}

impl Job for Unpack<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        for (word, places) in self.places.chunks_exact(64).enumerate() {
            let mut vectors = [V::splat(simd, 0); 64];
            for (board, bitmap) in self.bitmaps.chunks_exact(self.frame_bytes).enumerate() {
                let (rest, mut bytes) = (&bitmap[8 * word..], [0; 8]);
                match rest.first_chunk() {
                    Some(whole) => bytes = *whole,
                    None => bytes[..rest.len()].copy_from_slice(rest),
                }
                vectors[board % 64][board / 64] = u64::from_be_bytes(bytes);
            }
            transpose(&mut vectors);
            for (vector, &place) in vectors.iter().zip(places) {
                vector.store(self.cells, place as usize);
            }
        }
    }
}

pub struct Pack<'a> {
    pub cells: &'a [u64],
    pub places: &'a [u32],
    pub boards: usize,
    pub frames: &'a mut Frames,
    pub frame: usize,
}

impl Job for Pack<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) {
        let Frames { bits, populations, frame_bytes } = self.frames;
        let (frames_each, zero) = (populations.len() / self.boards, V::splat(simd, 0));
        let (mut vectors, mut counts) = ([zero; 64], [zero; 64]);
        for (word, places) in self.places.chunks_exact(64).enumerate() {
            for (vector, &place) in vectors.iter_mut().zip(places) {
                *vector = V::load(simd, self.cells, place as usize);
            }
            transpose(&mut vectors);
            for (count, vector) in counts.iter_mut().zip(&vectors) {
                *count += vector.count_ones();
            }
            if *frame_bytes == 0 {
                continue;
            }
            let (start, length) =
                (self.frame * *frame_bytes + 8 * word, (*frame_bytes - 8 * word).min(8));
            for (board, bits) in bits.chunks_exact_mut(frames_each * *frame_bytes).enumerate() {
                let bytes = vectors[board % 64][board / 64].to_be_bytes();
                match length {
                    8 => bits[start..start + 8].copy_from_slice(&bytes),
                    _ => bits[start..start + length].copy_from_slice(&bytes[..length]),
                }
            }
        }
        for (board, populations) in populations.chunks_exact_mut(frames_each).enumerate() {
            populations[self.frame] = counts[board % 64][board / 64];
        }
    }
}
