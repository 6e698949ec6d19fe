//! Life's relatives: rules with more states, or with a longer range.
//!
//! A [`Field`] holds their cells on a [`sheet`], a byte a cell, which a [`sweep`] steps in place.
//! On the plane, rules of range 1 may instead hold them in a HashLife tree.

mod counter;
mod field;
mod marking;
mod sheet;
mod sweep;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use super::{Automaton, Rule};
use crate::error::Result;
pub use field::Field;
pub use sheet::lower_state;

/// Takes the states of cells from (x, y) to the right. The pieces come in row order, and the cells
/// between them are 0.
pub type StateSink<'a> = &'a mut dyn FnMut((i64, i64), &[u8]) -> Result<()>;

/// A cell with its neighbours, row by row.
pub type Block = [u8; 9];

#[derive(Debug, PartialEq)]
pub enum Relative {
    /// Cells of state 1 follow `rule`. One that does not survive counts up to `highest_state`, and
    /// only then is dead.
    Generations {
        rule: Rule,
        highest_state: u8,
    },
    /// Larger than Life. Its cells decay likewise.
    Ranged(Ranged),
    Table(Table),
}

#[derive(Debug, PartialEq)]
pub struct Ranged {
    /// At least 2.
    pub range: usize,
    pub outline: Outline,
    pub counts_middle: bool,
    pub survival: RangeInclusive<u32>,
    pub birth: RangeInclusive<u32>,
    pub highest_state: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outline {
    Square,
    Diamond,
    Circle,
}

impl Outline {
    /// How far a neighbourhood reaches to either side, `rows` above or below the cell.
    pub fn half_width(self, range: usize, rows: usize) -> usize {
        match self {
            Self::Square => range,
            Self::Diamond => range - rows,
            Self::Circle => (range * (range + 1) - rows * rows).isqrt(),
        }
    }
}

/// Any rule of range 1, as Golly's decision tree.
#[derive(Debug, PartialEq, Hash)]
pub struct Table {
    pub name: String,
    pub colours: Vec<u32>,
    pub has_corners: bool,
    /// A node has an entry for each state. That is where a lower node starts, or on the lowest
    /// level the next state. The root is the last.
    pub entries: Vec<u32>,
}

impl Table {
    /// The places in a [`Block`] by which the levels choose, from the root down. A tree with no
    /// corners has the last five.
    pub const ORDER: [usize; 9] = [0, 2, 6, 8, 1, 3, 5, 7, 4];

    /// Enough to describe a board, and not to step it.
    pub fn without_tree(name: String, colours: Vec<u32>) -> Automaton {
        Relative::Table(Self { name, colours, has_corners: false, entries: Vec::new() }).into()
    }

    #[inline(always)]
    fn next(&self, block: Block) -> u8 {
        let choose =
            |node: usize, &place: &usize| self.entries[node + usize::from(block[place])] as usize;
        let root = self.entries.len() - self.colours.len();
        let node = if self.has_corners { Self::ORDER[..4].iter().fold(root, choose) } else { root };
        Self::ORDER[4..].iter().fold(node, choose) as u8
    }
}

/// The place in a [`Block`] of each neighbour, in the order of a ring.
const RING_PLACES: [usize; 8] = [1, 2, 5, 8, 7, 6, 3, 0];

/// What becomes of a cell that is not 0, unless it survives.
#[inline(always)]
fn decayed(state: u8, highest_state: u8) -> u8 {
    if state == highest_state { 0 } else { state.wrapping_add(1) }
}

impl Relative {
    pub fn highest_state(&self) -> u8 {
        match self {
            Self::Generations { highest_state, .. }
            | Self::Ranged(Ranged { highest_state, .. }) => *highest_state,
            Self::Table(table) => (table.colours.len() - 1) as u8,
        }
    }

    pub fn range(&self) -> usize {
        if let Self::Ranged(ranged) = self { ranged.range } else { 1 }
    }

    pub fn fills_empty_space(&self) -> bool {
        match self {
            Self::Ranged(ranged) => ranged.birth.contains(&0),
            _ => self.next([0; 9]) != 0,
        }
    }

    /// The next state of a block's middle, under a rule of range 1.
    #[inline(always)]
    pub fn next(&self, block: Block) -> u8 {
        match self {
            Self::Table(table) => table.next(block),
            Self::Generations { rule, highest_state } => {
                let ring = (0..8).map(|bit| u8::from(block[RING_PLACES[bit]] == 1) << bit).sum();
                match block[4] {
                    0 => rule.birth.contains(ring).into(),
                    1 if rule.survival.contains(ring) => 1,
                    state => decayed(state, *highest_state),
                }
            }
            Self::Ranged(_) => unreachable!("its neighbourhood is more than a block"),
        }
    }
}

/// Decaying cells fade from gold to violet.
pub fn default_colours(states: u32) -> Vec<u32> {
    let (first, last) = if states == 2 { (0xffffff, 0xffffff) } else { (0xffe066, 0x6a2c91) };
    [0].into_iter().chain(gradient(first, last, states - 1)).collect()
}

/// `count` colours, evenly spaced from the `first` to the `last`.
pub fn gradient(first: u32, last: u32, count: u32) -> impl Iterator<Item = u32> {
    let steps = count.max(2) - 1;
    (0..count).map(move |step| {
        let channel = |shift: u32| {
            let sum = (first >> shift & 0xff) * (steps - step) + (last >> shift & 0xff) * step;
            (sum / steps) << shift
        };
        channel(0) | channel(8) | channel(16)
    })
}
