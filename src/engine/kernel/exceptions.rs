//! Logic for rules that are close to counting, as most Hensel rules in use are.
//!
//! A *class* is the blocks with one state in the middle and one sum. Each class lives or dies as
//! a whole, with exceptions. Since the sum is known, an exception is recognised by a product of at
//! most four cells: its live neighbours, or its dead ones if those are fewer.

use fearless_simd::Simd;

use super::Row;
use super::bits::Vector;
use super::counting::block_sum;
use super::general::{FIRST_SPARE_PLACE, Places, neighbour, place_of};
use crate::engine::geometry::ones;
use crate::engine::{Arrangements, Neighbourhood, Rule};

/// The ones, twos and fours of the sums, for four rows each.
pub const PLACES: usize = 12;
const SUMS: usize = FIRST_SPARE_PLACE;
const ALIVE: usize = place_of((0, 0));

/// The places of four cells. One is repeated if fewer are enough.
type Product = [u8; 4];

#[derive(Clone)]
struct Class {
    /// The cell, and then the sum's three bits. The eights are left out, so 8 and 9 join 0 and 1.
    bits: [bool; 4],
    lives: bool,
    /// Exceptions that have all these cells alive, and those that have them all dead.
    if_alive: Vec<Product>,
    if_dead: Vec<Product>,
}

/// The classes of which anything lives.
#[derive(Clone)]
pub struct Exceptions(Vec<Class>);

/// Products that recognise just the `wanted` among the `class`: of live cells, and of dead ones.
fn cover(wanted: Arrangements, class: Arrangements) -> [Vec<Product>; 2] {
    let (mut left, mut products) = (wanted, [Vec::new(), Vec::new()]);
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
        let places: Vec<u8> = ones(cells.into()).map(|bit| neighbour(bit) as u8).collect();
        products[usize::from(by_dead)].push(std::array::from_fn(|i| places[i % places.len()]));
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
            let ways = [(false, cover(living, all)), (true, cover(all & !living, all))];
            let (lives, [if_alive, if_dead]) =
                ways.into_iter().min_by_key(|(_, [a, b])| a.len() + b.len())?;
            let bits = std::array::from_fn(|bit| index >> bit & 1 == 1);
            (!living.is_empty()).then_some(Class { bits, lives, if_alive, if_dead })
        };
        Self((0..16).filter_map(class).collect())
    }

    /// A measure of its cost.
    pub fn products(&self) -> usize {
        self.0.iter().map(|class| 1 + class.if_alive.len() + class.if_dead.len()).sum()
    }

    #[inline(always)]
    pub fn flips<S: Simd, V: Vector<S>>(&self, simd: S, places: &mut Places<V>) -> [V; 4] {
        add_up(places);
        let spread = |bit: bool| V::from_byte(simd, if bit { u8::MAX } else { 0 });
        let mut flips = at(places, ALIVE as u8);
        for class in &self.0 {
            let mut excepted = [spread(false); 4];
            for &[a, b, c, d] in &class.if_alive {
                let (a, b, c, d) = (at(places, a), at(places, b), at(places, c), at(places, d));
                for y in 0..4 {
                    excepted[y] |= a[y] & b[y] & c[y] & d[y];
                }
            }
            for &[a, b, c, d] in &class.if_dead {
                let (a, b, c, d) = (at(places, a), at(places, b), at(places, c), at(places, d));
                for y in 0..4 {
                    excepted[y] |= !(a[y] | b[y] | c[y] | d[y]);
                }
            }
            let [alive, ones, twos, fours] = class.bits;
            let (alive, ones, twos, fours) =
                (spread(alive), spread(ones), spread(twos), spread(fours));
            let lives = spread(class.lives);
            for y in 0..4 {
                let others = (places[ALIVE + y] ^ alive)
                    | (places[SUMS + y] ^ ones)
                    | (places[SUMS + 4 + y] ^ twos)
                    | (places[SUMS + 8 + y] ^ fours);
                flips[y] ^= !others & (excepted[y] ^ lives);
            }
        }
        flips
    }
}

#[inline(always)]
fn at<V: Copy>(places: &Places<V>, place: u8) -> [V; 4] {
    // The remainder changes nothing, and spares a bounds check.
    let place = usize::from(place % 16);
    [places[place], places[place + 1], places[place + 2], places[place + 3]]
}

#[inline(always)]
fn add_up<S: Simd, V: Vector<S>>(places: &mut Places<V>) {
    let mut rows = [Row::new(places[0], places[6], places[12]); 6];
    for (y, row) in rows.iter_mut().enumerate().skip(1) {
        *row = Row::new(places[y], places[6 + y], places[12 + y]);
    }
    for (y, outer) in [0, 3, 2, 5].into_iter().enumerate() {
        let (upper, lower) = (&rows[y / 2 * 2 + 1], &rows[y / 2 * 2 + 2]);
        let [ones, twos, fours, _] = block_sum(upper.plus([lower.ones, lower.twos]), &rows[outer]);
        (places[SUMS + y], places[SUMS + 4 + y], places[SUMS + 8 + y]) = (ones, twos, fours);
    }
}
