//! Logic for rules that only count neighbours.

use super::{Bits, Circuit, Mark, Row, add};

/// The neighbour count as `ones + 2 * (the four twos added up)`.
#[inline(always)]
fn count<V: Bits>(above: &Row<V>, middle: &Row<V>, below: &Row<V>) -> (V, [V; 4]) {
    let (ones, carry) = add(above.ones, below.ones, middle.west ^ middle.east);
    (ones, [above.twos, below.twos, middle.west & middle.east, carry])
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

impl<V: Bits> Mark<V> for Life {
    #[inline(always)]
    fn mark(&mut self, above: &Row<V>, middle: &Row<V>, below: &Row<V>) -> V {
        let (odd, [a, b, c, d]) = count(above, middle, below);
        // An odd number of twos, all from one pair, is exactly one.
        let two_or_three = ((a ^ b) ^ (c ^ d)) & ((a | b) ^ (c | d));
        (two_or_three & (odd | middle.centre)) ^ middle.centre
    }
}

/// Any birth/survival rule. Bit n of each list stands for n neighbours.
#[derive(Clone, Copy)]
pub struct Counting {
    pub birth: u16,
    pub survival: u16,
}

/// For each count, whether a dead cell flips, and whether a live one does otherwise.
struct CountTable<V>([(V, V); 9]);

impl Circuit for Counting {
    #[inline(always)]
    fn wire<V: Bits>(&self, dead: V) -> impl Mark<V> {
        let spread = |list: u16, count: usize| if list >> count & 1 == 1 { !dead } else { dead };
        let mut table = [(dead, dead); 9];
        for (count, entry) in table.iter_mut().enumerate() {
            *entry = (spread(self.birth, count), spread(self.birth ^ !self.survival, count));
        }
        CountTable(table)
    }
}

impl<V: Bits> CountTable<V> {
    #[inline(always)]
    fn flips(&self, count: usize, alive: V) -> V {
        let (when_dead, differs) = self.0[count];
        when_dead ^ (alive & differs)
    }

    #[inline(always)]
    fn flips_from(&self, even_count: usize, odd: V, alive: V) -> V {
        choose(odd, self.flips(even_count, alive), self.flips(even_count + 1, alive))
    }
}

impl<V: Bits> Mark<V> for CountTable<V> {
    #[inline(always)]
    fn mark(&mut self, above: &Row<V>, middle: &Row<V>, below: &Row<V>) -> V {
        let (odd, [a, b, c, d]) = count(above, middle, below);
        let (partial, carry) = add(a, b, c);
        let (twos, fours, eights) = (partial ^ d, carry ^ (partial & d), carry & partial & d);
        let alive = middle.centre;
        let low = choose(twos, self.flips_from(0, odd, alive), self.flips_from(2, odd, alive));
        let high = choose(twos, self.flips_from(4, odd, alive), self.flips_from(6, odd, alive));
        choose(eights, choose(fours, low, high), self.flips(8, alive))
    }
}

#[inline(always)]
pub fn choose<V: Bits>(test: V, when_clear: V, when_set: V) -> V {
    when_clear ^ (test & (when_clear ^ when_set))
}
