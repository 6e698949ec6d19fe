//! Logic for vectors in which each bit follows a rule of its own.

use fearless_simd::Simd;

use super::bits::{Bits, CacheLine, Vector, xor_and};
use super::circuit::{Block, Circuit, Mark, Row, mark_pairs};
use super::counting::CountingByBit;
use super::{Job, Kernel, Stepper};
use crate::engine::Rule;

/// The quickest circuit for a list of rules, one for each bit. It steps true states.
pub enum Mixed {
    Same(Stepper),
    Counting(Kernel, Box<CountingByBit>),
    Table(Kernel, TableByBit),
}

impl Mixed {
    pub fn new(rules: &[Rule], kernel: Kernel) -> Self {
        if rules.iter().all(|rule| *rule == rules[0]) {
            return Self::Same(Stepper::for_true_states(&rules[0], kernel));
        }
        match CountingByBit::new(rules) {
            Some(circuit) => Self::Counting(kernel, circuit.into()),
            None => Self::Table(kernel, TableByBit::new(rules)),
        }
    }

    pub fn run<J: Job>(&self, job: J) -> J::Output {
        match self {
            Self::Same(stepper) => stepper.run(0, job),
            Self::Counting(kernel, circuit) => kernel.run(job, [&**circuit; 2]),
            Self::Table(kernel, circuit) => kernel.run(job, [circuit; 2]),
        }
    }
}

/// Whether a cell flips, as an XOR of products of its block's nine cells. Entry i says which bits
/// have the product of the cells in i, which is a ring and then the middle cell.
pub struct TableByBit(Box<[CacheLine; 512]>);

impl TableByBit {
    fn new(rules: &[Rule]) -> Self {
        let mut terms = Box::new([CacheLine::default(); 512]);
        for (bit, rule) in rules.iter().enumerate() {
            rule.birth.rings().for_each(|ring| terms[usize::from(ring)].set(bit));
            (!rule.survival).rings().for_each(|ring| terms[256 + usize::from(ring)].set(bit));
        }
        // The Möbius transform, from a truth table to a polynomial.
        for cell in (0..9).map(|cell| 1 << cell) {
            for term in (0..512).filter(|term| term & cell != 0) {
                let without = terms[term ^ cell].0;
                terms[term].0.iter_mut().zip(without).for_each(|(word, other)| *word ^= other);
            }
        }
        Self(terms)
    }
}

struct Evaluation<'a, S> {
    simd: S,
    terms: &'a [CacheLine; 512],
}

impl Circuit for TableByBit {
    #[inline(always)]
    fn wire<S: Simd, V: Vector<S>>(&self, simd: S) -> impl Mark<V> {
        Evaluation { simd, terms: &self.0 }
    }
}

/// A polynomial in three cells.
#[inline(always)]
fn eight_terms<V: Bits>(terms: [V; 8], [a, b, c]: [V; 3]) -> V {
    let low = xor_and(xor_and(terms[0], a, terms[1]), b, xor_and(terms[2], a, terms[3]));
    let high = xor_and(xor_and(terms[4], a, terms[5]), b, xor_and(terms[6], a, terms[7]));
    xor_and(low, c, high)
}

impl<S: Simd> Evaluation<'_, S> {
    #[inline(always)]
    fn flips<V: Vector<S>>(&self, above: &Row<V>, middle: &Row<V>, below: &Row<V>) -> V {
        let mut sums = [[middle.centre; 8]; 3];
        for (i, sixty_four) in self.terms.as_chunks::<64>().0.iter().enumerate() {
            for (j, eight) in sixty_four.as_chunks::<8>().0.iter().enumerate() {
                for (term, bits) in sums[0].iter_mut().zip(eight) {
                    *term = bits.vector(self.simd);
                }
                sums[1][j] = eight_terms(sums[0], [above.centre, above.east, middle.east]);
            }
            sums[2][i] = eight_terms(sums[1], [below.east, below.centre, below.west]);
        }
        eight_terms(sums[2], [middle.west, above.west, middle.centre])
    }
}

impl<S: Simd, V: Vector<S>> Mark<V> for Evaluation<'_, S> {
    #[inline(always)]
    fn mark(&mut self, block: &mut impl Block<V>) {
        mark_pairs(
            block,
            #[inline(always)]
            |[above, upper, lower, below]| {
                [self.flips(above, upper, lower), self.flips(upper, lower, below)]
            },
        );
    }
}
