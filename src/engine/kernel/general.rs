//! Logic for any rule at all, by the quicker of two methods. Both are too long to inline into
//! every loop, so they work on a copy of the block.

use fearless_simd::Simd;

use super::bits::Vector;
use super::exceptions::{self, Exceptions};
use super::lookup::Lookup;
use super::{Block, Circuit, Mark};
use crate::engine::Rule;

/// Above this many products, the lookup is quicker.
const MOST_PRODUCTS: usize = 28;

/// A block's columns: west, centre and east, each from the row above to the row below.
const CELL_PLACES: usize = 18;

/// The copy of the block, then what [`Exceptions`] works out. A *place* in it names four vectors,
/// one for each of the rows that are marked.
pub type Places<V> = [V; CELL_PLACES + exceptions::PLACES];

/// Each cell of a block of nine, numbered by its place.
#[derive(Clone, Copy)]
pub enum Place {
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
pub const NEIGHBOURS: [Place; 8] = {
    use Place::*;
    [North, NorthEast, East, SouthEast, South, SouthWest, West, NorthWest]
};

pub const FIRST_SPARE_PLACE: usize = CELL_PLACES;

#[derive(Clone)]
pub enum General {
    Exceptions(Exceptions),
    Lookup(Box<Lookup>),
}

impl General {
    pub fn new(rule: &Rule) -> Self {
        match Exceptions::new(rule) {
            exceptions if exceptions.products() <= MOST_PRODUCTS => Self::Exceptions(exceptions),
            _ => Self::Lookup(Lookup::new(rule).into()),
        }
    }

    #[inline(never)]
    fn flips<S: Simd, V: Vector<S>>(&self, simd: S, places: &mut Places<V>) -> [V; 4] {
        simd.vectorize(
            #[inline(always)]
            || match self {
                Self::Exceptions(exceptions) => exceptions.flips(simd, places),
                Self::Lookup(lookup) => lookup.flips(simd, places),
            },
        )
    }
}

struct Evaluation<'a, S, V> {
    simd: S,
    circuit: &'a General,
    places: Places<V>,
}

impl Circuit for General {
    #[inline(always)]
    fn wire<S: Simd, V: Vector<S>>(&self, simd: S) -> impl Mark<V> {
        Evaluation { simd, circuit: self, places: [V::from_byte(simd, 0); _] }
    }
}

impl<S: Simd, V: Vector<S>> Mark<V> for Evaluation<'_, S, V> {
    #[inline(always)]
    fn mark(&mut self, block: &mut impl Block<V>) {
        // As loops, these are not unrolled, and then every row's number is tested as they run.
        let rows = [
            block.read(0),
            block.read(1),
            block.read(2),
            block.read(3),
            block.read(4),
            block.read(5),
        ];
        for (y, row) in rows.iter().enumerate() {
            (self.places[y], self.places[6 + y], self.places[12 + y]) =
                (row.west, row.centre, row.east);
        }
        let flips = self.circuit.flips(self.simd, &mut self.places);
        block.commit(1, self.places[7], flips[0]);
        block.commit(2, self.places[8], flips[1]);
        block.commit(3, self.places[9], flips[2]);
        block.commit(4, self.places[10], flips[3]);
    }
}
