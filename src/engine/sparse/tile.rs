//! One tile of 64 by 64 cells, and its step.
//!
//! A word is a row. Rows are stored in *groups* of four vectors: lane `l` of vector `i` is
//! the group's row `4l + i`, so that most rows have their neighbours in the same lane. With
//! four lanes, a group is stored as rows 0 4 8 12, 1 5 9 13, 2 6 10 14, 3 7 11 15. Masks of
//! rows are in this order too. A group's first and last rows keep their places, so shifting
//! a mask by one still reaches the neighbouring group just when it should.

use fearless_simd::{Simd, SimdMask};

use crate::engine::Word;
use crate::engine::kernel::{Lanes, Mark, Row, add, commit};

pub const SIDE: usize = 64;

/// Where row `y` is stored.
pub fn place(y: usize, lanes: usize) -> usize {
    let within = y & (4 * lanes - 1);
    y - within + within % 4 * lanes + within / 4
}

/// The cells at the latest even generation, and the flips between it and the latest odd
/// one. So rows that repeat every two generations need no writing at all.
#[derive(Clone)]
#[repr(align(64))]
pub struct Body {
    even: [u64; SIDE],
    flips: [u64; SIDE],
}

/// All that neighbours and counters need of one generation of a tile.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Face {
    top: u64,
    bottom: u64,
    /// Masks of the rows whose outermost cell is alive.
    west: u64,
    east: u64,
    /// Each group's population, in the 16 bits at its first row's number.
    counts: u64,
}

/// The eight neighbours, as (dx, dy). Direction `7 - d` is opposite to `d`.
pub const DIRECTIONS: [(i64, i64); 8] =
    [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

impl Face {
    #[inline(always)]
    pub fn population(&self) -> u64 {
        self.counts.wrapping_mul(0x0001_0001_0001_0001) >> 48
    }

    /// A bit for each of [`DIRECTIONS`] from which the two faces look different.
    #[inline(always)]
    pub fn differences(&self, other: &Self) -> u64 {
        let (top, bottom) = (self.top ^ other.top, self.bottom ^ other.bottom);
        let along = |edge: u64| edge >> 63 | u64::from(edge != 0) << 1 | (edge & 1) << 2;
        let sides = u64::from(self.west != other.west) | u64::from(self.east != other.east) << 1;
        along(top) | sides << 3 | along(bottom) << 5
    }

    /// For each direction, the rows of that neighbour that touch such a difference.
    #[inline(always)]
    pub fn disturbances(&self, other: &Self) -> [u64; 8] {
        let (first, last) = (1, 1 << 63);
        [last, last, last, self.west ^ other.west, self.east ^ other.east, first, first, first]
    }
}

/// The rows of `first` and then `second`, starting `shift` lanes in.
#[inline(always)]
fn slide<S: Simd, V: Lanes<S>>(first: Row<V>, second: Row<V>, shift: usize) -> Row<V> {
    first.zip(
        second,
        #[inline(always)]
        |first, second| match shift {
            1 => first.slide::<1>(second),
            3 => first.slide::<3>(second),
            _ => first.slide::<7>(second),
        },
    )
}

/// The row just outside the tile, in every lane.
#[inline(always)]
fn halo<S: Simd, V: Lanes<S>>(simd: S, [left, centre, right]: [u64; 3]) -> Row<V> {
    let (west, east) = (centre >> 1 | left << 63, centre << 1 | right >> 63);
    Row::new(V::splat(simd, west), V::splat(simd, centre), V::splat(simd, east))
}

impl Body {
    pub const EMPTY: Self = Self { even: [0; SIDE], flips: [0; SIDE] };

    #[inline(always)]
    pub fn row(&self, place: usize, odd: bool) -> u64 {
        if odd { commit(self.even[place], self.flips[place]) } else { self.even[place] }
    }

    /// Flips cells of one generation, and leaves the other as it was.
    pub fn edit(&mut self, place: usize, odd: bool, change: u64) {
        self.flips[place] ^= change;
        self.even[place] ^= if odd { 0 } else { change };
    }

    pub fn face(&self, odd: bool, lanes: usize) -> Face {
        let mut face =
            Face { top: self.row(0, odd), bottom: self.row(SIDE - 1, odd), ..Face::default() };
        for (place, row) in (0..SIDE).map(|place| (place, self.row(place, odd))) {
            face.west |= (row >> 63) << place;
            face.east |= (row & 1) << place;
            face.counts += u64::from(row.count_ones()) << (place & !(4 * lanes - 1));
        }
        face
    }

    /// The vector at `place`, between the columns on either side of the tile.
    #[inline(always)]
    fn rows<S: Simd, V: Lanes<S>, const ODD: bool>(
        &self,
        simd: S,
        place: usize,
        [west, east]: [V; 2],
    ) -> Row<V> {
        let mut cells = V::from_slice(simd, &self.even[place..place + V::LEN]);
        if ODD {
            cells = commit(cells, V::from_slice(simd, &self.flips[place..place + V::LEN]));
        }
        let (west, east) = (west >> place as u32, east >> place as u32);
        Row::new(cells >> 1 | west << 63, cells, cells << 1 | east & 1)
    }

    /// Commits the vector at `place`. Returns its new cells, and how they differ from two
    /// generations ago.
    #[inline(always)]
    fn commit<S: Simd, V: Lanes<S>, const ODD: bool>(
        &mut self,
        simd: S,
        place: usize,
        old: V,
        flips: V,
    ) -> (V, V) {
        let cells = commit(old, flips);
        let change = flips ^ V::from_slice(simd, &self.flips[place..place + V::LEN]);
        flips.store_slice(&mut self.flips[place..place + V::LEN]);
        if ODD {
            cells.store_slice(&mut self.even[place..place + V::LEN]);
        }
        (cells, change)
    }

    /// One generation on from an `ODD` or even one, for the groups around the `disturbed`
    /// rows. It brings `face` on from two generations before, and returns the rows that
    /// differ from then.
    #[inline(always)]
    pub fn step<S: Simd, V: Lanes<S>, const ODD: bool>(
        &mut self,
        simd: S,
        rule: &mut impl Mark<V>,
        disturbed: u64,
        [nw, n, ne, w, e, sw, s, se]: [&Face; 8],
        face: &mut Face,
    ) -> u64 {
        let (lanes, group) = (V::LEN, 4 * V::LEN);
        let span = disturbed | disturbed << 1 | disturbed >> 1;
        let (first, last) =
            (span.trailing_zeros() as usize / group, (63 - span.leading_zeros()) as usize / group);
        let lane_numbers = V::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7][..lanes]);
        let sides =
            [V::splat(simd, w.east) >> lane_numbers, V::splat(simd, e.west) >> lane_numbers];
        let (zero, leftmost) = (V::splat(simd, 0), V::splat(simd, Word::LEFTMOST));

        let start = first * group % SIDE;
        let mut previous = match start.checked_sub(lanes) {
            Some(place) => self.rows::<S, V, ODD>(simd, place, sides),
            None => halo(simd, [nw.bottom, n.bottom, ne.bottom]),
        };
        let (mut a, mut changed) = (self.rows::<S, V, ODD>(simd, start, sides), 0);
        for start in (first..last + 1).map(|index| index * group % SIDE) {
            let places = [start, start + lanes, start + 2 * lanes, start + 3 * lanes];
            let b = self.rows::<S, V, ODD>(simd, places[1], sides);
            let c = self.rows::<S, V, ODD>(simd, places[2], sides);
            let d = self.rows::<S, V, ODD>(simd, places[3], sides);
            let flips = rule.mark([&slide(previous, d, lanes - 1), &a, &b, &c]);
            let top = self.commit::<S, V, ODD>(simd, places[0], a.centre, flips[0]);
            let second = self.commit::<S, V, ODD>(simd, places[1], b.centre, flips[1]);
            let next = match places[3] + lanes {
                SIDE => halo(simd, [sw.top, s.top, se.top]),
                place => self.rows::<S, V, ODD>(simd, place, sides),
            };
            let flips = rule.mark([&b, &c, &d, &slide(a, next, 1)]);
            let third = self.commit::<S, V, ODD>(simd, places[2], c.centre, flips[0]);
            let bottom = self.commit::<S, V, ODD>(simd, places[3], d.centre, flips[1]);
            (previous, a) = (d, next);

            let others = !((u64::MAX >> (64 - group)) << places[0]);
            (face.west, face.east, face.counts) =
                (face.west & others, face.east & others, face.counts & others);
            for (place, (cells, _)) in places.into_iter().zip([top, second, third, bottom]) {
                face.west |= cells.simd_ge(leftmost).to_bitmask() << place;
                face.east |= (cells << 63).simd_ge(leftmost).to_bitmask() << place;
            }
            let (ones, twos) = add(top.0, second.0, third.0);
            let counts = ones.count_ones() + bottom.0.count_ones() + (twos.count_ones() << 1);
            face.counts |= counts.reduce_sum() << places[0];
            changed |= top.1.simd_ne(zero).to_bitmask() << places[0]
                | (second.1 | third.1).simd_ne(zero).to_bitmask() << places[1]
                | bottom.1.simd_ne(zero).to_bitmask() << places[3];
        }
        (face.top, face.bottom) = (self.row(0, !ODD), self.row(SIDE - 1, !ODD));
        changed
    }
}
