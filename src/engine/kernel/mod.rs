//! The two-pass update on bits, and the choice of vector instructions.
//!
//! The classic in-place method gives each cell four states: dead, alive, about to be
//! born, about to die. Here they are a cell bit and a flip bit. [`Mark::mark`] works
//! out the flip bits from the old cells, hundreds at once, and [`commit`] XORs them in.
//!
//! Each way of holding cells writes its loop once, as a [`Job`], and
//! [`Stepper::run`] compiles it for every instruction set and kind of rule.

mod bits;
mod circuit;
mod counting;
mod exceptions;
mod general;
mod inputs;
mod instruction_set;
mod life;
mod lookup;
mod mixed;
mod square;
mod stepper;

pub use bits::{CacheLine, Lanes, Tally};
pub use circuit::{Block, Circuit, Circuits, Mark, Row, commit};
pub use instruction_set::{Job, Kernel};
pub use mixed::Mixed;
pub use square::{Square, SquareRows, step_square};
pub use stepper::Stepper;
