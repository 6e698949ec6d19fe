//! A square of 32 by 32 cells that is stepped in registers. Nothing is known beyond its rim, so
//! errors creep in from there at one cell a generation.

use fearless_simd::{Simd, SimdBase, u32x8};

use super::{Block, Mark, Row, commit};

/// Lane l of vector i is row 4l + i, with its leftmost cell in the highest bit.
pub type Square<S> = [u32x8<S>; 4];

struct Rows<S: Simd> {
    cells: Square<S>,
    /// The old rows 1 and 4. Each is also, a lane away, the row beyond the other.
    ends: [Row<u32x8<S>>; 2],
}

#[inline(always)]
fn summed<S: Simd>(cells: u32x8<S>) -> Row<u32x8<S>> {
    Row::new(cells >> 1, cells, cells << 1)
}

impl<S: Simd> Block<u32x8<S>> for Rows<S> {
    #[inline(always)]
    fn read(&mut self, y: usize) -> Row<u32x8<S>> {
        let [first, last] = self.ends;
        match y {
            0 => last.map(
                #[inline(always)]
                |rows| rows.slide::<7>(rows),
            ),
            1 => first,
            4 => last,
            5 => first.map(
                #[inline(always)]
                |rows| rows.slide::<1>(rows),
            ),
            _ => summed(self.cells[y - 1]),
        }
    }

    #[inline(always)]
    fn commit(&mut self, y: usize, cells: u32x8<S>, flips: u32x8<S>) {
        self.cells[y - 1] = commit(cells, flips);
    }
}

#[inline(always)]
pub fn step_square<S: Simd>(cells: Square<S>, rule: &mut impl Mark<u32x8<S>>) -> Square<S> {
    let mut rows = Rows { cells, ends: [summed(cells[0]), summed(cells[3])] };
    rule.mark(&mut rows);
    rows.cells
}
