//! A square of 32 by 32 cells that is stepped in registers. Nothing is known beyond its rim, so
//! errors creep in from there at one cell a generation.

use fearless_simd::{Simd, SimdBase, SimdCombine, SimdSplit, u32x8, u32x16};

use super::bits::Vector;
use super::circuit::{Block, Mark, Row, commit};

/// Lane l of vector i is row 4l + i, with its leftmost cell in the highest bit.
pub type Square<S> = [u32x8<S>; 4];

/// A vector with eight lanes for each of one or two squares. They do not disturb each other any
/// more than the unknown does.
pub trait SquareRows<S: Simd>: Vector<S, Element = u32> {
    const SQUARES: usize = Self::LEN / 8;

    /// With room for one square, it takes the first.
    fn join(parts: [u32x8<S>; 2]) -> Self;

    fn part(self, index: usize) -> u32x8<S>;

    /// Each lane takes the row of the one before it. The first gets zeros, since on AVX2 that is
    /// quicker than a rotation.
    fn lower(self) -> Self;
}

impl<S: Simd> SquareRows<S> for u32x8<S> {
    #[inline(always)]
    fn join([first, _]: [Self; 2]) -> Self {
        first
    }

    #[inline(always)]
    fn part(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn lower(self) -> Self {
        Self::splat(self.simd, 0).slide::<7>(self)
    }
}

impl<S: Simd> SquareRows<S> for u32x16<S> {
    #[inline(always)]
    fn join([first, second]: [u32x8<S>; 2]) -> Self {
        first.combine(second)
    }

    #[inline(always)]
    fn part(self, index: usize) -> u32x8<S> {
        if index == 0 { self.split().0 } else { self.split().1 }
    }

    #[inline(always)]
    fn lower(self) -> Self {
        Self::splat(self.simd, 0).slide::<15>(self)
    }
}

struct Rows<S, V> {
    simd: S,
    cells: [V; 4],
    /// The old rows 1 and 4. Each is also, a lane away, the row beyond the other.
    ends: [Row<V>; 2],
}

#[inline(always)]
fn summed<S: Simd, V: SquareRows<S>>(cells: V) -> Row<V> {
    Row::new(cells >> 1, cells, cells << 1)
}

impl<S: Simd, V: SquareRows<S>> Block<V> for Rows<S, V> {
    #[inline(always)]
    fn read(&mut self, y: usize) -> Row<V> {
        let [first, last] = self.ends;
        match y {
            0 => last.map(
                #[inline(always)]
                |rows| rows.lower(),
            ),
            1 => first,
            4 => last,
            5 => first.map(
                #[inline(always)]
                |rows| rows.slide::<1>(V::splat(self.simd, 0)),
            ),
            _ => summed(self.cells[y - 1]),
        }
    }

    #[inline(always)]
    fn commit(&mut self, y: usize, cells: V, flips: V) {
        self.cells[y - 1] = commit(cells, flips);
    }
}

#[inline(always)]
pub fn step_square<S: Simd, V: SquareRows<S>>(cells: [V; 4], rule: &mut impl Mark<V>) -> [V; 4] {
    let mut rows =
        Rows { simd: cells[0].token(), cells, ends: [summed(cells[0]), summed(cells[3])] };
    rule.mark(&mut rows);
    rows.cells
}
