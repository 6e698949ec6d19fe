//! Rules as sets of neighbourhoods. `pattern::rule` reads their spellings.

use std::fmt;
use std::sync::LazyLock;

// One bit a neighbour, clockwise, so that a quarter turn is a rotation by two.
const N: u8 = 1;
const NE: u8 = 2;
const E: u8 = 4;
const SE: u8 = 8;
const S: u8 = 16;
const SW: u8 = 32;
const W: u8 = 64;
const NW: u8 = 128;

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
fn letters(count: u32) -> impl Iterator<Item = (char, u8)> {
    let listed = LETTERS[count.min(8 - count) as usize].iter();
    listed.map(move |&(letter, ring)| (letter, if count > 4 { !ring } else { ring }))
}

/// A set of arrangements of a cell's eight neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Neighbourhoods([u64; 4]);

impl Neighbourhoods {
    /// Every arrangement of `count` live neighbours, which is at most 8.
    pub fn with_count(count: u32) -> Self {
        static BY_COUNT: LazyLock<[Neighbourhoods; 9]> = LazyLock::new(|| {
            let rings = |count| (0..=u8::MAX).filter(move |ring| ring.count_ones() == count);
            std::array::from_fn(|count| Neighbourhoods::of(rings(count as u32)))
        });
        BY_COUNT[count as usize]
    }

    /// The turns and mirror images that a Hensel letter names, if `count` has that letter.
    pub fn with_letter(count: u32, letter: char) -> Option<Self> {
        let (_, ring) = letters(count).find(|&(name, _)| name == letter)?;
        let mirrored = ring.reverse_bits().rotate_left(1);
        let turns = |ring: u8| [0, 2, 4, 6].map(|places| ring.rotate_left(places));
        Some(Self::of(turns(ring).into_iter().chain(turns(mirrored))))
    }

    fn of(rings: impl Iterator<Item = u8>) -> Self {
        let mut set = Self::default();
        rings.for_each(|ring| set.0[usize::from(ring / 64)] |= 1 << (ring % 64));
        set
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }

    pub fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & !other.0[i]))
    }

    /// `ring` has a bit for each neighbour, clockwise from north at bit 0.
    pub fn contains(self, ring: u8) -> bool {
        self.0[usize::from(ring / 64)] >> (ring % 64) & 1 == 1
    }

    fn has_all(self, count: u32) -> bool {
        Self::with_count(count).without(self) == Self::default()
    }

    /// Bit n says whether the set has n neighbours, if their places never matter.
    pub(super) fn counts(self) -> Option<u16> {
        let whole = (0..=8).filter(|&count| self.has_all(count));
        let rest = whole.clone().map(Self::with_count).fold(self, Self::without);
        (rest == Self::default()).then(|| whole.map(|count| 1 << count).sum())
    }
}

impl fmt::Display for Neighbourhoods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for count in 0..=8 {
            let spelled = |wanted: bool| -> String {
                let chosen = letters(count).filter(|&(_, ring)| self.contains(ring) == wanted);
                chosen.map(|(letter, _)| letter).collect()
            };
            if self.has_all(count) {
                write!(f, "{count}")?;
                continue;
            }
            match (spelled(true), spelled(false)) {
                (present, _) if present.is_empty() => {}
                (present, absent) if present.len() > absent.len() + 1 => {
                    write!(f, "{count}-{absent}")?;
                }
                (present, _) => write!(f, "{count}{present}")?,
            }
        }
        Ok(())
    }
}

/// When cells are born and when they survive. Empty space must stay empty (no B0).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub birth: Neighbourhoods,
    pub survival: Neighbourhoods,
}

impl Rule {
    pub fn life() -> Self {
        let [two, three] = [2, 3].map(Neighbourhoods::with_count);
        Self { birth: three, survival: two.union(three) }
    }

    pub(super) fn lives_on(&self, alive: bool, ring: u8) -> bool {
        if alive { self.survival.contains(ring) } else { self.birth.contains(ring) }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "B{}/S{}", self.birth, self.survival)
    }
}
