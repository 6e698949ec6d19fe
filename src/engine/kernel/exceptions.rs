//! Logic for rules that are close to counting, as most Hensel rules in use are.
//!
//! A *class* is the blocks with one state in the middle and one sum. Each class lives or dies as
//! a whole, with exceptions. Since the sum is known, an exception is recognised by a product of at
//! most four cells: its live neighbours, or its dead ones if those are fewer.

use fearless_simd::Simd;

use super::bits::Vector;
use super::circuit::Row;
use super::counting::block_sum;
use super::inputs::{Inputs, NEIGHBOURS, Neighbour, SUMS};
use crate::engine::geometry::ones;
use crate::engine::{Arrangements, Neighbourhood, Rule};

const ALIVE: usize = Neighbour::Middle as usize;

/// Products of cells. In those of four, one is repeated if three are enough.
#[derive(Clone, Default)]
struct Products {
    live_pairs: Vec<[Neighbour; 2]>,
    live: Vec<[Neighbour; 4]>,
    dead: Vec<[Neighbour; 4]>,
}

#[derive(Clone)]
struct Class {
    /// The cell, and then the sum's three bits, as bytes of all ones or none. The eights are left
    /// out, so 8 and 9 join 0 and 1.
    bits: [u8; 4],
    /// Likewise, whether it lives.
    lives: u8,
    exceptions: Products,
}

/// The classes of which anything lives.
#[derive(Clone)]
pub struct Exceptions(Vec<Class>);

impl Products {
    fn len(&self) -> usize {
        self.live_pairs.len() + self.live.len() + self.dead.len()
    }
}

/// Products that recognise just the `wanted` among the `class`.
fn cover(wanted: Arrangements, class: Arrangements) -> Products {
    let (mut left, mut products) = (wanted, Products::default());
    while let Some(ring) = left.rings().next() {
        let by_dead = ring.count_ones() > 4 || ring == 0;
        let seen = |ring: u8| if by_dead { !ring } else { ring };
        let matching = |cells: u8| {
            class.rings().filter(|&other| seen(other) & cells == cells).collect::<Arrangements>()
        };
        // Each cell that can be left out widens the product to more of the exceptions.
        let mut cells = if ring == u8::MAX { 0 } else { seen(ring) };
        for fewer in ones(cells.into()).map(|bit| !(1 << bit)) {
            if cells & fewer != 0 && (matching(cells & fewer) & !wanted).is_empty() {
                cells &= fewer;
            }
        }
        // A full ring shares its class with the empty one alone, so any neighbour tells them apart.
        let (cells, by_dead, matched) = if cells == 0 {
            (1, false, [ring].into_iter().collect())
        } else {
            (cells, by_dead, matching(cells))
        };
        let neighbours: Vec<Neighbour> = ones(cells.into()).map(|bit| NEIGHBOURS[bit]).collect();
        let four = std::array::from_fn(|i| neighbours[i % neighbours.len()]);
        match neighbours.len() {
            _ if by_dead => products.dead.push(four),
            ..=2 => products.live_pairs.push([four[0], four[1]]),
            _ => products.live.push(four),
        }
        left = left & !matched;
    }
    products
}

impl Exceptions {
    pub fn new(rule: &Rule) -> Self {
        let class = |index: u32| {
            let (alive, sum) = (index % 2 == 1, index / 2);
            let counts = (0..=8).filter(|count| (count + u32::from(alive)) % 8 == sum);
            let all = counts.fold(Arrangements::default(), |all, count| {
                all | Neighbourhood::Moore.with_count(count)
            });
            let living = all & if alive { rule.survival } else { rule.birth };
            let ways = [(0, cover(living, all)), (u8::MAX, cover(all & !living, all))];
            let (lives, exceptions) =
                ways.into_iter().min_by_key(|(_, products)| products.len())?;
            let bits = std::array::from_fn(|bit| if index >> bit & 1 == 1 { u8::MAX } else { 0 });
            (!living.is_empty()).then_some(Class { bits, lives, exceptions })
        };
        Self((0..16).filter_map(class).collect())
    }

    /// A measure of its cost.
    pub fn products(&self) -> usize {
        self.0.iter().map(|class| 1 + class.exceptions.len()).sum()
    }

    #[inline(always)]
    pub fn flips<S: Simd, V: Vector<S>>(&self, simd: S, inputs: &mut Inputs<V>) -> [V; 4] {
        add_up(inputs);
        let spread = |byte: u8| V::from_byte(simd, byte);
        let mut flips = at(inputs, Neighbour::Middle);
        for class in &self.0 {
            let mut excepted = [spread(0); 4];
            for &[a, b] in &class.exceptions.live_pairs {
                let (a, b) = (at(inputs, a), at(inputs, b));
                for y in 0..4 {
                    excepted[y] |= a[y] & b[y];
                }
            }
            for &[a, b, c, d] in &class.exceptions.live {
                let (a, b, c, d) = (at(inputs, a), at(inputs, b), at(inputs, c), at(inputs, d));
                for y in 0..4 {
                    excepted[y] |= a[y] & b[y] & c[y] & d[y];
                }
            }
            for &[a, b, c, d] in &class.exceptions.dead {
                let (a, b, c, d) = (at(inputs, a), at(inputs, b), at(inputs, c), at(inputs, d));
                for y in 0..4 {
                    excepted[y] |= !(a[y] | b[y] | c[y] | d[y]);
                }
            }
            let [alive, ones, twos, fours] = class.bits;
            let (alive, ones, twos, fours) =
                (spread(alive), spread(ones), spread(twos), spread(fours));
            let lives = spread(class.lives);
            for y in 0..4 {
                let others = (inputs[ALIVE + y] ^ alive)
                    | (inputs[SUMS + y] ^ ones)
                    | (inputs[SUMS + 4 + y] ^ twos)
                    | (inputs[SUMS + 8 + y] ^ fours);
                flips[y] ^= !others & (excepted[y] ^ lives);
            }
        }
        flips
    }
}

#[inline(always)]
fn at<V: Copy>(inputs: &Inputs<V>, first: Neighbour) -> [V; 4] {
    let first = first as usize;
    [inputs[first], inputs[first + 1], inputs[first + 2], inputs[first + 3]]
}

#[inline(always)]
fn add_up<S: Simd, V: Vector<S>>(inputs: &mut Inputs<V>) {
    let mut rows = [Row::new(inputs[0], inputs[6], inputs[12]); 6];
    for (y, row) in rows.iter_mut().enumerate().skip(1) {
        *row = Row::new(inputs[y], inputs[6 + y], inputs[12 + y]);
    }
    for (y, outer) in [0, 3, 2, 5].into_iter().enumerate() {
        let (upper, lower) = (&rows[y / 2 * 2 + 1], &rows[y / 2 * 2 + 2]);
        let [ones, twos, fours, _] = block_sum(upper.plus([lower.ones, lower.twos]), &rows[outer]);
        (inputs[SUMS + y], inputs[SUMS + 4 + y], inputs[SUMS + 8 + y]) = (ones, twos, fours);
    }
}
