//! Logic for any rule at all, by the quicker of two methods. Both are too long to inline into
//! every loop, so they work on a copy of the block.

use fearless_simd::Simd;

use super::bits::Vector;
use super::circuit::{Block, Circuit, Mark};
use super::exceptions::Exceptions;
use super::inputs::*;
use super::lookup::Lookup;
use crate::engine::Rule;

/// Above this many products, the lookup is quicker.
const MOST_PRODUCTS: usize = 28;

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
    fn flips<S: Simd, V: Vector<S>>(&self, simd: S, inputs: &mut Inputs<V>) -> [V; 4] {
        simd.vectorize(
            #[inline(always)]
            || match self {
                Self::Exceptions(exceptions) => exceptions.flips(simd, inputs),
                Self::Lookup(lookup) => lookup.flips(simd, inputs),
            },
        )
    }
}

struct Evaluation<'a, S, V> {
    simd: S,
    circuit: &'a General,
    inputs: Inputs<V>,
}

impl Circuit for General {
    #[inline(always)]
    fn wire<S: Simd, V: Vector<S>>(&self, simd: S) -> impl Mark<V> {
        Evaluation { simd, circuit: self, inputs: [V::from_byte(simd, 0); _] }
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
            (self.inputs[y], self.inputs[6 + y], self.inputs[12 + y]) =
                (row.west, row.centre, row.east);
        }
        let flips = self.circuit.flips(self.simd, &mut self.inputs);
        block.commit(1, self.inputs[7], flips[0]);
        block.commit(2, self.inputs[8], flips[1]);
        block.commit(3, self.inputs[9], flips[2]);
        block.commit(4, self.inputs[10], flips[3]);
    }
}
