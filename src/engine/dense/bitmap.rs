//! A slab as plain rows of bytes. A stream of bitmaps spends more on this than on stepping.

use fearless_simd::Simd;

use super::slab::Slab;
use super::weave::{groups_from, weave};
use crate::engine::Kernel;
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes};

const MOST_LANES: usize = 8;

impl Slab {
    /// Writes every row, padded to whole bytes.
    pub fn write_bitmap(&self, bitmap: &mut [u8], kernel: Kernel) {
        kernel.run_without_circuit(WriteBitmap { slab: self, bitmap });
    }
}

struct WriteBitmap<'a> {
    slab: &'a Slab,
    bitmap: &'a mut [u8],
}

impl Job for WriteBitmap<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(mut self, simd: S, _: Circuits<impl Circuit>) {
        let (slab, stride, mut copy) = (self.slab, self.slab.stride, Vec::new());
        for group in groups_from(0, slab.strips) {
            let mut plain = &slab.words()[group.start * stride..group.end * stride];
            if group.len() > 1 {
                plain.clone_into(&mut copy);
                weave(&mut copy, group.len());
                plain = &copy;
            }
            for (first, strips) in group.step_by(V::LEN).zip(plain.chunks(V::LEN * stride)) {
                if 8 * (first + V::LEN) <= slab.width.div_ceil(8) {
                    self.write_vectors::<S, V>(simd, first, strips);
                } else {
                    for (index, strip) in (first..).zip(strips.chunks(stride)) {
                        self.write_words::<S, V>(index, strip);
                    }
                }
            }
        }
    }
}

impl WriteBitmap<'_> {
    /// Takes as many plain `strips` as there are lanes, so that a transposition gives whole vectors
    /// of one row.
    #[inline(always)]
    fn write_vectors<S: Simd, V: Lanes<S>>(&mut self, simd: S, first: usize, strips: &[u64]) {
        let Slab { width, height, depth, stride, .. } = *self.slab;
        let (row_bytes, mut square) = (width.div_ceil(8), [V::splat(simd, 0); MOST_LANES]);
        for row in 0..depth {
            for strip in 0..V::LEN {
                square[strip] = V::load(simd, &strips[strip * stride..], row + 1);
            }
            for (band, &cells) in transposed(square)[..V::LEN].iter().enumerate() {
                let y = band * depth + row;
                if y < height {
                    let cells =
                        if cfg!(target_endian = "big") { cells } else { cells.swap_bytes() };
                    self.bitmap[y * row_bytes + 8 * first..][..8 * V::LEN]
                        .copy_from_slice(bytemuck::cast_slice(cells.as_slice()));
                }
            }
        }
    }

    /// For the end of a row, which is too short for a vector.
    #[inline(always)]
    fn write_words<S: Simd, V: Lanes<S>>(&mut self, index: usize, strip: &[u64]) {
        let Slab { width, depth, .. } = *self.slab;
        let row_bytes = width.div_ceil(8);
        let length = (row_bytes - 8 * index).min(8);
        for (row, words) in strip[V::LEN..].chunks_exact(V::LEN).take(depth).enumerate() {
            for (band, word) in words.iter().enumerate() {
                let start = (band * depth + row) * row_bytes + 8 * index;
                match self.bitmap.get_mut(start..start + length) {
                    // A length that the compiler knows makes the copy one instruction.
                    Some(bytes) if length == 8 => bytes.copy_from_slice(&word.to_be_bytes()),
                    Some(bytes) => {
                        bytes.iter_mut().zip(word.to_be_bytes()).for_each(|(to, from)| *to = from)
                    }
                    None => {}
                }
            }
        }
    }
}

/// Swaps lanes with vectors, in the first `V::LEN` vectors.
#[inline(always)]
fn transposed<S: Simd, V: Lanes<S>>(mut square: [V; MOST_LANES]) -> [V; MOST_LANES] {
    for _ in 0..V::LEN.ilog2() {
        let before = square;
        for pair in 0..V::LEN / 2 {
            (square[2 * pair], square[2 * pair + 1]) =
                before[pair].interleave(before[pair + V::LEN / 2]);
        }
    }
    square
}
