//! Cells and how they evolve. Nothing here knows of tasks, protobuf or I/O.
//!
//! A [`Board`] holds its cells in one of three ways: [`dense`] if it is finite, and
//! on the plane [`sparse`] tiles or a [`hashlife`] tree, between which [`plane`]
//! chooses. All three step with the one [`kernel`], and all are read as [`Word`]s.

mod board;
mod dense;
mod drawing;
pub mod fate;
mod geometry;
pub mod hashlife;
mod kernel;
mod plane;
mod rule;
mod scan;
mod sparse;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

pub use board::{Board, MAX_GENERATION, Setup, check_generation};
pub use drawing::Drawing;
pub use geometry::{MAX_COORDINATE, Rect, Shape, Size, Word, coordinate};
pub use kernel::Kernel;
pub use rule::{Neighbourhoods, Rule};
pub use scan::Sink;

/// The step between the states of SplitMix64.
pub const SPLITMIX_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's first output from `seed`. It defines soups and checksums.
#[inline(always)]
pub fn mix(seed: u64) -> u64 {
    let z = seed.wrapping_add(SPLITMIX_STEP);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
