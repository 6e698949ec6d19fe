//! Logic for the least regular rules: their table, looked up by byte shuffles.
//!
//! Four neighbours of each cell are gathered into one nibble, and the other four into another.
//! The first chooses sixteen entries of the table, and the second one of those.

use fearless_simd::{Simd, SimdBase};

use super::bits::{Vector, xor_and};
use super::inputs::{Inputs, NEIGHBOURS, Neighbour};
use crate::engine::Rule;

/// Tables of sixteen bytes, repeated to fill the widest vector. The first four give the sixteen
/// entries, in two halves for dead cells and two for live ones. The last two pick one of those.
#[derive(Clone)]
pub struct Lookup([[u8; 64]; 6]);

/// Nibble n of vector i gets cell 4n + i of each plane, the first plane's in its lowest bit.
#[inline(always)]
fn nibbles<S: Simd, V: Vector<S>>(simd: S, mut planes: [V; 4]) -> [V; 4] {
    for (low, high, mask) in [(0, 1, 0x55), (2, 3, 0x55), (0, 2, 0x33), (1, 3, 0x33)] {
        let distance = (high - low) as u32;
        let swapped = ((planes[low] >> distance) ^ planes[high]) & V::from_byte(simd, mask);
        (planes[low], planes[high]) = (planes[low] ^ (swapped << distance), planes[high] ^ swapped);
    }
    planes
}

impl Lookup {
    pub fn new(rule: &Rule) -> Self {
        let entry = |table: usize, nibble: u8| {
            let (alive, half) = (table / 2 == 1, table as u8 % 2);
            let lives_on =
                |bit: u8| u8::from(rule.lives_on(alive, (8 * half + bit) << 4 | nibble)) << bit;
            match table {
                ..4 => (0..8).map(lives_on).sum(),
                _ => u8::from(nibble / 8 == half) << (nibble % 8),
            }
        };
        Self(std::array::from_fn(|table| {
            let entries: [u8; 16] = std::array::from_fn(|nibble| entry(table, nibble as u8));
            std::array::from_fn(|i| entries[i % 16])
        }))
    }

    #[inline(always)]
    fn look_up<S: Simd, V: Vector<S>>(&self, simd: S, table: usize, nibbles: V) -> V {
        let table = V::ByteVector::from_slice(simd, &self.0[table][..V::ByteVector::LEN]);
        V::from_bytes(table).swizzle_dyn_within_blocks(nibbles.to_bytes())
    }

    #[inline(always)]
    pub fn flips<S: Simd, V: Vector<S>>(&self, simd: S, inputs: &Inputs<V>) -> [V; 4] {
        let (zero, nibble) = (V::from_byte(simd, 0), V::from_byte(simd, 0x0f));
        let (low_bits, mut flips) = (V::from_byte(simd, 0x7f), [zero; 4]);
        for (y, flips) in flips.iter_mut().enumerate() {
            let cell = |bit: usize| inputs[NEIGHBOURS[bit] as usize + y];
            let rows = nibbles(simd, [cell(0), cell(1), cell(2), cell(3)]);
            let columns = nibbles(simd, [cell(4), cell(5), cell(6), cell(7)]);
            // What would live on if dead, and if alive. Each round does one bit of every byte.
            let mut futures = [zero; 2];
            for shift in [0, 4] {
                for (row, column) in rows.into_iter().zip(columns) {
                    let (row, column) = ((row >> shift) & nibble, (column >> shift) & nibble);
                    let picks = [self.look_up(simd, 4, column), self.look_up(simd, 5, column)];
                    for (state, future) in futures.iter_mut().enumerate() {
                        let entry = (self.look_up(simd, 2 * state, row) & picks[0])
                            | (self.look_up(simd, 2 * state + 1, row) & picks[1]);
                        // The sum carries the entry's one bit to the top of its byte.
                        *future = (*future >> 1) | ((entry + low_bits) & !low_bits);
                    }
                }
            }
            let alive = inputs[Neighbour::Middle as usize + y];
            *flips = xor_and(futures[0], alive, futures[0] ^ !futures[1]);
        }
        flips
    }
}
