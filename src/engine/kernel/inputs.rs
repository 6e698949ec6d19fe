//! A copy of a block, as the circuits for arbitrary rules read it.

/// Where the sums start. Before them are the block's west, centre and east columns, each from the
/// row above to the row below.
pub const SUMS: usize = 18;

/// The cells, and then three bits of the neighbour count for each of the four rows.
pub const INPUT_COUNT: usize = SUMS + 12;

pub type Inputs<V> = [V; INPUT_COUNT];

/// A cell of the three by three neighbourhood. Its value is the index of four vectors in
/// [`Inputs`], one for each of the rows that are marked.
#[derive(Clone, Copy)]
pub enum Neighbour {
    NorthWest = 0,
    West = 1,
    SouthWest = 2,
    North = 6,
    Middle = 7,
    South = 8,
    NorthEast = 12,
    East = 13,
    SouthEast = 14,
}

/// In the order of a ring.
pub const NEIGHBOURS: [Neighbour; 8] = {
    use Neighbour::*;
    [North, NorthEast, East, SouthEast, South, SouthWest, West, NorthWest]
};
