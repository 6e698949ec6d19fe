//! The shortest logic for Life, and for HighLife, the most used rule after it.

use fearless_simd::Simd;

use super::bits::{Bits, Vector, gate};
use super::circuit::{Block, Circuit, Mark, Row, mark_pairs};

/// B3/S23, or B36/S23 if `B6`.
#[derive(Clone, Copy)]
pub struct Life<const B6: bool>;

impl<const B6: bool> Circuit for Life<B6> {
    #[inline(always)]
    fn is_slow(&self) -> bool {
        false
    }

    #[inline(always)]
    fn wire<S: Simd, V: Vector<S>>(&self, _: S) -> impl Mark<V> {
        Self
    }
}

impl<const B6: bool> Life<B6> {
    /// A cell lives on if its block of nine has three, or has four and the cell is one of them.
    /// So the block needs one two and some ones, or two twos and no ones.
    #[inline(always)]
    fn flips<V: Bits>([ones, twos, fours]: [V; 3], outer: &Row<V>, alive: V) -> V {
        let Row { ones: more_ones, twos: more_twos, .. } = *outer;
        if alive.prefers_ternary() && !B6 {
            // Four gates is the minimum: an exhaustive search found no circuit of three.
            let some_ones =
                gate!(ones, more_ones, alive => (ones ^ more_ones) | (more_ones & alive));
            let odd_twos = gate!(twos, more_twos, fours => (twos ^ more_twos) | (twos & fours));
            let fits =
                gate!(some_ones, odd_twos, alive => !(some_ones ^ odd_twos) & (some_ones | alive));
            return gate!(fits, odd_twos, fours => fits & !(odd_twos & fours)) ^ alive;
        }
        let (some_ones, odd_or_alive) = (ones | more_ones, (ones ^ more_ones) | alive);
        let (misfits, crowded) = (twos ^ more_twos ^ some_ones, fours & (some_ones | more_twos));
        let lives_on = odd_or_alive & !misfits & !crowded;
        let has_six = misfits & !odd_or_alive & (fours | (twos & more_twos));
        (if B6 { lives_on | has_six } else { lives_on }) ^ alive
    }
}

impl<V: Bits, const B6: bool> Mark<V> for Life<B6> {
    #[inline(always)]
    fn mark(&mut self, block: &mut impl Block<V>) {
        mark_pairs(
            block,
            #[inline(always)]
            |[above, upper, lower, below]| {
                // Two rows have six cells of their blocks in common, and add those up once.
                let shared = upper.plus([lower.ones, lower.twos]);
                [Self::flips(shared, above, upper.centre), Self::flips(shared, below, lower.centre)]
            },
        );
    }
}
