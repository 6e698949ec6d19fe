//! The two passes, mark and commit, and what a rule must provide for them.

use fearless_simd::Simd;

use super::bits::{Bits, Vector, add};

/// Cells with their neighbours on either side, and the sum of each three. A row is
/// summed once and serves three rows. Fields that a rule ignores are compiled away.
#[derive(Clone, Copy)]
pub struct Row<V> {
    pub(super) west: V,
    pub centre: V,
    pub(super) east: V,
    pub(super) ones: V,
    pub(super) twos: V,
}

impl<V: Bits> Row<V> {
    #[inline(always)]
    pub fn new(west: V, centre: V, east: V) -> Self {
        let (ones, twos) = add(west, east, centre);
        Self { west, centre, east, ones, twos }
    }

    /// Its sum added to a number of two bits: the ones, twos and fours.
    #[inline(always)]
    pub(super) fn plus(&self, [ones, twos]: [V; 2]) -> [V; 3] {
        let (twos, fours) = add(twos, self.twos, ones & self.ones);
        [ones ^ self.ones, twos, fours]
    }

    /// Changes every field alike, which is how rows move between lanes.
    #[inline(always)]
    pub(super) fn map(self, change: impl Fn(V) -> V) -> Self {
        let Self { west, centre, east, ones, twos } = self;
        Self {
            west: change(west),
            centre: change(centre),
            east: change(east),
            ones: change(ones),
            twos: change(twos),
        }
    }
}

/// Four rows of cells, numbered 1 to 4, between rows 0 and 5. Rows are read and committed as late
/// and as soon as can be, because more than a few do not fit in the registers.
pub trait Block<V> {
    /// Each row is read once, in order, and before the one above it is committed.
    fn read(&mut self, y: usize) -> Row<V>;

    /// Takes a row's old cells and its flips, in order.
    fn commit(&mut self, y: usize, cells: V, flips: V);
}

/// A rule as logic, for any width of vector.
pub trait Circuit {
    /// Whether [`Stepper::slowness`](super::Stepper::slowness) is above 1.
    #[inline(always)]
    fn is_slow(&self) -> bool {
        true
    }

    fn wire<S: Simd, V: Vector<S>>(&self, simd: S) -> impl Mark<V>;
}

pub trait Mark<V> {
    /// Pass one: works out which cells of the block will change, and hands that to its commit.
    fn mark(&mut self, block: &mut impl Block<V>);
}

/// Marks a block two rows at a time. `flips` gets those with the rows above and below them.
#[inline(always)]
pub(super) fn mark_pairs<V: Bits>(
    block: &mut impl Block<V>,
    flips: impl Fn([&Row<V>; 4]) -> [V; 2],
) {
    let [above, first, second, third] =
        [block.read(0), block.read(1), block.read(2), block.read(3)];
    let upper = flips([&above, &first, &second, &third]);
    block.commit(1, first.centre, upper[0]);
    block.commit(2, second.centre, upper[1]);
    let [fourth, below] = [block.read(4), block.read(5)];
    let lower = flips([&second, &third, &fourth, &below]);
    block.commit(3, third.centre, lower[0]);
    block.commit(4, fourth.centre, lower[1]);
}

/// The circuits for the next step and the one after. They differ only if the background blinks.
pub type Circuits<'a, C> = [&'a C; 2];

/// Pass two: the marked cells change.
#[inline(always)]
pub fn commit<V: Bits>(cells: V, flips: V) -> V {
    cells ^ flips
}
