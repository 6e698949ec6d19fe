//! Logic for any rule that only counts its neighbours. It adds up each cell's block, the cell
//! included, and evaluates the rule as a polynomial in the bits of that sum.

use fearless_simd::Simd;

use super::bits::{Bits, CacheLine, Vector, add, xor_and};
use super::circuit::{Block, Circuit, Mark, Row, mark_pairs};
use crate::engine::{Neighbourhood, Rule, ones};

/// Whether a cell flips is the XOR of products of five bits: the cell, and the sum's ones, twos,
/// fours and eights. Bit i of `terms` says whether the product of the bits in i is among them.
#[derive(Clone, Copy)]
pub struct Counting {
    terms: u32,
    neighbourhood: Neighbourhood,
}

impl Counting {
    pub fn new(rule: &Rule) -> Option<Self> {
        let (birth, survival) = rule.counts()?;
        // A live cell's sum is never 0, so that entry can serve the sum 8, which
        // looks the same in three bits.
        let death = !(survival << 1 | survival >> 7 & 1);
        let flips =
            |index: u32| u32::from(if index % 2 == 1 { death } else { birth }) >> (index / 2) & 1;
        // The Möbius transform, from a truth table to a polynomial.
        let coefficient = |term: u32| {
            (0..=term).filter(|index| index & !term == 0).fold(0, |sum, index| sum ^ flips(index))
        };
        let terms = (0..20).map(|term| coefficient(term) << term).sum::<u32>();
        let possible = if rule.neighbourhood == Neighbourhood::Moore { u32::MAX } else { 0xffff };
        // Most rules treat eight neighbours like none, and need no terms with the eights.
        let is_nine_like_one = flips(19) == flips(3) && flips(16) == flips(0);
        Some(Self {
            terms: terms & if is_nine_like_one { 0xffff } else { possible },
            neighbourhood: rule.neighbourhood,
        })
    }
}

/// Each coefficient fills a vector.
struct Polynomial<V> {
    circuit: Counting,
    coefficients: [V; 20],
}

impl Circuit for Counting {
    #[inline(always)]
    fn wire<S: Simd, V: Vector<S>>(&self, simd: S) -> impl Mark<V> {
        let mut coefficients = [V::from_byte(simd, 0); 20];
        for (term, coefficient) in coefficients.iter_mut().enumerate() {
            *coefficient =
                V::from_byte(simd, if self.terms >> term & 1 == 1 { u8::MAX } else { 0 });
        }
        Polynomial { circuit: *self, coefficients }
    }
}

/// A polynomial for each bit of a vector, all on one neighbourhood.
pub struct CountingByBit {
    /// It has the terms that any of them has.
    union: Counting,
    coefficients: [CacheLine; 20],
}

impl CountingByBit {
    pub fn new(rules: &[Rule]) -> Option<Self> {
        let neighbourhood = rules.first()?.neighbourhood;
        let (mut terms, mut coefficients) = (0, [CacheLine::default(); 20]);
        for (bit, rule) in rules.iter().enumerate() {
            let own = Counting::new(rule).filter(|own| own.neighbourhood == neighbourhood)?;
            ones(own.terms.into()).for_each(|term| coefficients[term].set(bit));
            terms |= own.terms;
        }
        Some(Self { union: Counting { terms, neighbourhood }, coefficients })
    }
}

impl Circuit for CountingByBit {
    #[inline(always)]
    fn wire<S: Simd, V: Vector<S>>(&self, simd: S) -> impl Mark<V> {
        let mut coefficients = [V::from_byte(simd, 0); 20];
        for (coefficient, bits) in coefficients.iter_mut().zip(&self.coefficients) {
            *coefficient = bits.vector(simd);
        }
        Polynomial { circuit: self.union, coefficients }
    }
}

/// The bits of the sum of nine cells, from the sum of two rows and the third row.
#[inline(always)]
pub fn block_sum<V: Bits>([ones, twos, fours]: [V; 3], outer: &Row<V>) -> [V; 4] {
    let [ones, twos, carry] = outer.plus([ones, twos]);
    [ones, twos, fours ^ carry, fours & carry]
}

impl<V: Bits> Polynomial<V> {
    /// The four terms from `first`, without the factors that they share.
    #[inline(always)]
    fn four_terms(&self, first: usize, alive: V, ones: V) -> V {
        let terms = &self.coefficients[first..first + 4];
        xor_and(xor_and(terms[0], alive, terms[1]), ones, xor_and(terms[2], alive, terms[3]))
    }

    #[inline(always)]
    fn flips(&self, [ones, twos, fours]: [V; 3], alive: V) -> V {
        let low = xor_and(self.four_terms(0, alive, ones), twos, self.four_terms(4, alive, ones));
        let high = xor_and(self.four_terms(8, alive, ones), twos, self.four_terms(12, alive, ones));
        xor_and(low, fours, high)
    }

    #[inline(always)]
    fn moore(&self, shared: [V; 3], outer: &Row<V>, alive: V) -> V {
        let [ones, twos, fours, eights] = block_sum(shared, outer);
        let flips = self.flips([ones, twos, fours], alive);
        if self.circuit.terms >> 16 == 0 {
            flips
        } else {
            xor_and(flips, eights, self.four_terms(16, alive, ones))
        }
    }

    #[inline(always)]
    fn hexagonal(&self, above: &Row<V>, middle: &Row<V>, below: &Row<V>) -> V {
        let (ones, upper) = add(above.west, above.centre, middle.ones);
        let (ones, lower) = add(below.centre, below.east, ones);
        let (twos, fours) = add(upper, lower, middle.twos);
        self.flips([ones, twos, fours], middle.centre)
    }

    #[inline(always)]
    fn von_neumann(&self, above: &Row<V>, middle: &Row<V>, below: &Row<V>) -> V {
        let (ones, carry) = add(above.centre, below.centre, middle.ones);
        self.flips([ones, carry ^ middle.twos, carry & middle.twos], middle.centre)
    }
}

impl<V: Bits> Mark<V> for Polynomial<V> {
    #[inline(always)]
    fn mark(&mut self, block: &mut impl Block<V>) {
        mark_pairs(
            block,
            #[inline(always)]
            |[above, upper, lower, below]| match self.circuit.neighbourhood {
                Neighbourhood::Moore => {
                    let shared = upper.plus([lower.ones, lower.twos]);
                    [
                        self.moore(shared, above, upper.centre),
                        self.moore(shared, below, lower.centre),
                    ]
                }
                Neighbourhood::Hexagonal => {
                    [self.hexagonal(above, upper, lower), self.hexagonal(upper, lower, below)]
                }
                Neighbourhood::VonNeumann => {
                    [self.von_neumann(above, upper, lower), self.von_neumann(upper, lower, below)]
                }
            },
        );
    }
}
