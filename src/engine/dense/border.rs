//! The cells just outside a finite board. This is the only part of stepping that knows of grids.

use super::Dense;
use super::line::Line;
use super::weave::weave_row;
use crate::engine::Join;

/// The columns beside the board.
pub enum Sides {
    Dead,
    /// Each row's other end, which the kernel reads for itself.
    Wrapped,
    /// West and east, from the row above the board to the row below.
    Given([Line; 2]),
}

/// What lies beyond the near and the far end of an axis. `own` gives the edge at each of its
/// ends, and `other` those of the other axis.
fn beyond(
    join: Join,
    is_outside_alive: bool,
    own: impl Fn() -> [Line; 2],
    other: impl Fn() -> [Line; 2],
) -> [Line; 2] {
    if join == Join::Folded {
        return other();
    }
    let [near, far] = own();
    match join {
        Join::Wrapped { shift } => [far.rotated(-shift), near.rotated(shift)],
        Join::Twisted { shift } => [far, near].map(|edge| edge.reversed().rotated(shift)),
        Join::Dead | Join::Background | Join::Folded => {
            [near, far].map(|edge| Line::filled(edge.length, is_outside_alive))
        }
    }
}

impl Dense {
    /// The state, at `generation`, of the cells beyond an edge that is not joined.
    fn is_outside_alive(&self, generation: u64) -> bool {
        self.outside[generation as usize % 2]
    }

    fn top_and_bottom(&self) -> [Line; 2] {
        [0, self.size.height as usize - 1].map(|y| {
            let ((slab, y), mut line) = (self.locate(y), Line::dead(self.size.width as usize));
            slab.read_row(y, 0, &mut line.words);
            weave_row(&mut line.words, 0, self.strips());
            line
        })
    }

    fn left_and_right(&self) -> [Line; 2] {
        [0, self.size.width as usize - 1].map(|x| {
            let mut line = Line::dead(self.size.height as usize);
            self.slabs.iter().for_each(|slab| slab.read_column(x, &mut line, self.stepper.kernel));
            line
        })
    }

    /// Writes the woven rows that lie above and below the board.
    pub(super) fn fill_ends(&self, generation: u64, above: &mut [u64], below: &mut [u64]) {
        match self.shape.y.join {
            Join::Dead => [above, below].into_iter().for_each(|row| row.fill(0)),
            Join::PLAIN => {
                let last = &self.slabs[self.slabs.len() - 1];
                last.read_row(last.height - 1, 0, above);
                self.slabs[0].read_row(0, 0, below);
            }
            join => {
                let lines = beyond(
                    join,
                    self.is_outside_alive(generation),
                    || self.top_and_bottom(),
                    || self.left_and_right(),
                );
                for (row, line) in [above, below].into_iter().zip(lines) {
                    row.copy_from_slice(&line.words);
                    weave_row(row, 0, self.strips());
                }
            }
        }
    }

    pub(super) fn sides(&self, generation: u64) -> Sides {
        let is_outside_alive = self.is_outside_alive(generation);
        let [west, east] = match self.shape.x.join {
            Join::Dead => return Sides::Dead,
            Join::PLAIN => return Sides::Wrapped,
            join => {
                beyond(join, is_outside_alive, || self.left_and_right(), || self.top_and_bottom())
            }
        };
        let is_alive = |(x, y): (i64, i64)| {
            let (slab, y) = self.locate(y as usize);
            slab.is_alive(x as usize, y)
        };
        let corners = |x: i64| {
            [-1, self.size.height.into()]
                .map(|y| self.shape.wrap((x, y)).map_or(is_outside_alive, is_alive))
        };
        Sides::Given([west.between(corners(-1)), east.between(corners(self.size.width.into()))])
    }
}
