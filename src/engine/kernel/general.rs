//! Logic for any rule at all, by the quicker of two methods. Both are too long to inline into
//! every loop, so they work on a copy of the block.

use fearless_simd::Simd;

use super::bits::Vector;
use super::exceptions::{self, Exceptions};
use super::lookup::Lookup;
use super::{Block, Circuit, Mark};
use crate::engine::Rule;
use crate::engine::arrangements::RING;

/// Above this many products, the lookup is quicker.
const MOST_PRODUCTS: usize = 28;

/// A block's columns: west, centre and east, each from the row above to the row below.
const CELL_PLACES: usize = 18;

/// The copy of the block, then what [`Exceptions`] works out. A *place* in it names four vectors,
/// one for each of the rows that are marked.
pub type Places<V> = [V; CELL_PLACES + exceptions::PLACES];

pub const fn place_of((dx, dy): (i64, i64)) -> usize {
    (6 * (dx + 1) + dy + 1) as usize
}

/// The place of the neighbour with this bit in a ring.
pub const fn neighbour(bit: usize) -> usize {
    place_of(RING[bit])
}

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
    fn mark(&mut self, block: &Block<V>) -> [V; 4] {
        for (y, row) in block.iter().enumerate() {
            (self.places[y], self.places[6 + y], self.places[12 + y]) =
                (row.west, row.centre, row.east);
        }
        self.circuit.flips(self.simd, &mut self.places)
    }
}
