//! Logic for rules that only count neighbours.
//!
//! Both circuits count the whole block of nine, the cell included. Two rows that are marked
//! together have six cells of their blocks in common, and add those up once.

use super::bits::{Bits, add, choose, gate};
use super::{Circuit, Mark, Row};

/// Adds a row's three cells to a number of two bits. Gives the ones, twos and fours.
#[inline(always)]
fn add_row<V: Bits>([ones, twos]: [V; 2], row: &Row<V>) -> [V; 3] {
    let (twos, fours) = add(twos, row.twos, ones & row.ones);
    [ones ^ row.ones, twos, fours]
}

/// B3/S23.
#[derive(Clone, Copy)]
pub struct Life;

impl Circuit for Life {
    #[inline(always)]
    fn wire<V: Bits>(&self, _dead: V) -> impl Mark<V> {
        Life
    }
}

impl Life {
    /// A cell lives on if its block has three, or has four and the cell is one of them. So
    /// the block needs one two and some ones, or two twos and no ones.
    #[inline(always)]
    fn flips<V: Bits>([ones, twos, fours]: [V; 3], outer: &Row<V>, alive: V) -> V {
        let Row { ones: more_ones, twos: more_twos, .. } = *outer;
        let lives_on = if V::PREFERS_TERNARY {
            // A search of all circuits of three gates on these inputs finds none.
            let some_ones =
                gate!(ones, more_ones, alive => (ones ^ more_ones) | (more_ones & alive));
            let odd_twos = gate!(twos, more_twos, fours => (twos ^ more_twos) | (twos & fours));
            let fits =
                gate!(some_ones, odd_twos, alive => !(some_ones ^ odd_twos) & (some_ones | alive));
            gate!(fits, odd_twos, fours => fits & !(odd_twos & fours))
        } else {
            let some_ones = ones | more_ones;
            let (misfits, crowded) =
                (twos ^ more_twos ^ some_ones, fours & (some_ones | more_twos));
            ((ones ^ more_ones) | alive) & !misfits & !crowded
        };
        lives_on ^ alive
    }
}

impl<V: Bits> Mark<V> for Life {
    #[inline(always)]
    fn mark(&mut self, [above, upper, lower, below]: [&Row<V>; 4]) -> [V; 2] {
        let shared = add_row([upper.ones, upper.twos], lower);
        [Self::flips(shared, above, upper.centre), Self::flips(shared, below, lower.centre)]
    }
}

/// Any birth/survival rule. Bit n of each list stands for n neighbours.
#[derive(Clone, Copy)]
pub struct Counting {
    pub birth: u16,
    pub survival: u16,
}

/// For each count of a block, whether a dead cell flips, and whether a live one does otherwise.
struct CountTable<V>([(V, V); 10]);

impl Circuit for Counting {
    #[inline(always)]
    fn wire<V: Bits>(&self, dead: V) -> impl Mark<V> {
        let spread = |list: u16, count: usize| if list >> count & 1 == 1 { !dead } else { dead };
        let (mut table, death) = ([(dead, dead); 10], !(self.survival << 1));
        for (count, entry) in table.iter_mut().enumerate() {
            *entry = (spread(self.birth, count), spread(self.birth ^ death, count));
        }
        CountTable(table)
    }
}

impl<V: Bits> CountTable<V> {
    #[inline(always)]
    fn flips_at(&self, count: usize, alive: V) -> V {
        let (when_dead, differs) = self.0[count];
        gate!(alive, when_dead, differs => when_dead ^ (alive & differs))
    }

    #[inline(always)]
    fn flips_from(&self, even_count: usize, odd: V, alive: V) -> V {
        choose(odd, self.flips_at(even_count, alive), self.flips_at(even_count + 1, alive))
    }

    #[inline(always)]
    fn flips(&self, [ones, twos, fours]: [V; 3], outer: &Row<V>, alive: V) -> V {
        let [odd, twos, carry] = add_row([ones, twos], outer);
        let low = choose(twos, self.flips_from(0, odd, alive), self.flips_from(2, odd, alive));
        let high = choose(twos, self.flips_from(4, odd, alive), self.flips_from(6, odd, alive));
        choose(fours & carry, choose(fours ^ carry, low, high), self.flips_from(8, odd, alive))
    }
}

impl<V: Bits> Mark<V> for CountTable<V> {
    #[inline(always)]
    fn mark(&mut self, [above, upper, lower, below]: [&Row<V>; 4]) -> [V; 2] {
        let shared = add_row([upper.ones, upper.twos], lower);
        [self.flips(shared, above, upper.centre), self.flips(shared, below, lower.centre)]
    }
}
