//! A square of 32 by 32 cells that is stepped in registers. Nothing is known beyond its rim, so
//! errors creep in from there at one cell a generation.

use fearless_simd::{Simd, SimdBase, u32x8};

use super::{Mark, Row, commit};

/// Lane l of vector i is row 4l + i, with its leftmost cell in the highest bit.
pub type Square<S> = [u32x8<S>; 4];

#[inline(always)]
fn summed<S: Simd>(cells: u32x8<S>) -> Row<u32x8<S>> {
    Row::new(cells >> 1, cells, cells << 1)
}

#[inline(always)]
pub fn step_square<S: Simd>([a, b, c, d]: Square<S>, rule: &mut impl Mark<u32x8<S>>) -> Square<S> {
    let (first, last) = (summed(a), summed(d));
    let above = last.zip(
        last,
        #[inline(always)]
        |rows, same| rows.slide::<7>(same),
    );
    let below = first.zip(
        first,
        #[inline(always)]
        |rows, same| rows.slide::<1>(same),
    );
    let flips = rule.mark(&[above, first, summed(b), summed(c), last, below]);
    [commit(a, flips[0]), commit(b, flips[1]), commit(c, flips[2]), commit(d, flips[3])]
}
