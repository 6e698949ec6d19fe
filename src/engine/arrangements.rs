//! The ways in which a cell's neighbours can be alive. One arrangement is a *ring*: a byte with a
//! bit for each neighbour.

use std::ops::{BitAnd, BitOr, Not};
use std::sync::LazyLock;

// Clockwise, so that a quarter turn is a rotation by two.
pub const N: u8 = 1;
pub const NE: u8 = 2;
pub const E: u8 = 4;
pub const SE: u8 = 8;
pub const S: u8 = 16;
pub const SW: u8 = 32;
pub const W: u8 = 64;
pub const NW: u8 = 128;

/// Where each bit's neighbour is, as (dx, dy).
pub const RING: [(i64, i64); 8] =
    [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)];

/// One arrangement for each of Hensel's letters, for up to four neighbours.
#[rustfmt::skip]
const LETTERS: [&[(char, u8)]; 5] = [
    &[],
    &[('c', NE), ('e', N)],
    &[('a', N|NE), ('c', NE|SE), ('e', N|E), ('i', N|S), ('k', N|SE), ('n', NE|SW)],
    &[('a', N|NE|E), ('c', NE|SE|SW), ('e', N|E|S), ('i', NW|N|NE), ('j', N|NE|W),
      ('k', N|E|SW), ('n', N|NE|SE), ('q', N|NE|SW), ('r', N|NE|S), ('y', N|SE|SW)],
    &[('a', N|NE|E|SE), ('c', NW|NE|SE|SW), ('e', N|E|S|W), ('i', N|NE|SE|S), ('j', N|NE|S|W),
      ('k', N|NE|SE|W), ('n', NW|N|NE|SE), ('q', N|NE|E|SW), ('r', N|NE|E|S), ('t', NW|N|NE|S),
      ('w', N|NE|SW|W), ('y', N|NE|SE|SW), ('z', N|NE|S|SW)],
];

/// Each letter of a count, with one of its arrangements. Above four, the letters
/// describe the dead neighbours.
pub fn letters(count: u32) -> impl Iterator<Item = (char, u8)> {
    let listed = LETTERS[count.min(8 - count) as usize].iter();
    listed.map(move |&(letter, ring)| (letter, if count > 4 { !ring } else { ring }))
}

/// The ring's turns and mirror images.
pub fn images(ring: u8) -> impl Iterator<Item = u8> {
    let turns = |ring: u8| [0, 2, 4, 6].map(|places| ring.rotate_left(places));
    turns(ring).into_iter().chain(turns(ring.reverse_bits().rotate_left(1)))
}

/// The neighbours that a rule looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighbourhood {
    Moore,
    /// Hexagons, with each row shifted half a cell to the left of the one above.
    Hexagonal,
    VonNeumann,
}

impl Neighbourhood {
    pub fn ring(self) -> u8 {
        match self {
            Self::Moore => u8::MAX,
            Self::Hexagonal => !(NE | SW),
            Self::VonNeumann => N | E | S | W,
        }
    }

    pub fn size(self) -> u32 {
        self.ring().count_ones()
    }

    /// Every arrangement in which `count` of these neighbours are alive. `count` is at most 8.
    pub fn with_count(self, count: u32) -> Arrangements {
        use Neighbourhood::{Hexagonal, Moore, VonNeumann};
        static BY_COUNT: LazyLock<[[Arrangements; 9]; 3]> = LazyLock::new(|| {
            [Moore, Hexagonal, VonNeumann].map(|cells| {
                std::array::from_fn(|count| {
                    Arrangements::such_that(|ring| {
                        (ring & cells.ring()).count_ones() == count as u32
                    })
                })
            })
        });
        BY_COUNT[self as usize][count as usize]
    }
}

/// A set of rings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arrangements([u64; 4]);

impl Arrangements {
    pub fn such_that(is_member: impl Fn(u8) -> bool) -> Self {
        (0..=u8::MAX).filter(|&ring| is_member(ring)).collect()
    }

    /// The turns and mirror images that a Hensel letter names, if `count` has that letter.
    pub fn with_letter(count: u32, letter: char) -> Option<Self> {
        letters(count).find(|&(name, _)| name == letter).map(|(_, ring)| images(ring).collect())
    }

    pub fn contains(self, ring: u8) -> bool {
        self.0[usize::from(ring / 64)] >> (ring % 64) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn rings(self) -> impl Iterator<Item = u8> {
        let quarters =
            (0..4).flat_map(move |i| super::geometry::ones(self.0[i]).map(move |bit| 64 * i + bit));
        quarters.map(|ring| ring as u8)
    }

    /// Bit n says whether the set has n neighbours, if their places never matter.
    pub fn counts(self, neighbourhood: Neighbourhood) -> Option<u16> {
        (0..=neighbourhood.size()).try_fold(0, |counts, count| {
            let all = neighbourhood.with_count(count);
            match self & all {
                part if part == all => Some(counts | 1 << count),
                part => part.is_empty().then_some(counts),
            }
        })
    }
}

impl FromIterator<u8> for Arrangements {
    fn from_iter<I: IntoIterator<Item = u8>>(rings: I) -> Self {
        let mut set = Self::default();
        rings.into_iter().for_each(|ring| set.0[usize::from(ring / 64)] |= 1 << (ring % 64));
        set
    }
}

impl BitAnd for Arrangements {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }
}

impl BitOr for Arrangements {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }
}

impl Not for Arrangements {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(u64::not))
    }
}
