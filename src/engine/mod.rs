//! Cells and how they evolve. Nothing here knows of tasks, protobuf or I/O.
//!
//! A [`Board`] holds its [`cells`] as [`dense`] bits if it is finite, and else as a [`plane`] or a
//! [`tube`]. Those two use [`sparse`] tiles or a [`hashlife`] tree, whichever is winning the
//! [`race`]. All step with the one [`kernel`], and all are read as [`Word`]s.
//! A [`Stack`] steps hundreds of small boards at once on that kernel. Rules with more states or a
//! longer range have cells of their own, in [`relatives`].

pub mod arrangements;
mod automaton;
mod board;
mod cells;
mod cycle;
mod dense;
mod drawing;
pub mod fate;
mod geometry;
pub mod hashlife;
mod kernel;
pub mod objects;
mod plane;
mod race;
mod random;
pub mod relatives;
mod rule;
mod scan;
mod shape;
pub mod soups;
mod sparse;
mod stack;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod tube;

pub use arrangements::{Arrangements, Neighbourhood};
pub use automaton::Automaton;
pub use board::{Board, MAX_GENERATION, Setup, check_generation};
pub use drawing::Drawing;
pub use geometry::{MAX_COORDINATE, Orientation, Rect, Size, Word, coordinate, ones};
pub use kernel::Kernel;
pub use random::{RandomCells, mix};
pub use rule::Rule;
pub use scan::Sink;
pub use shape::{Axis, Join, Shape};
pub use stack::{Frames, Stack};
