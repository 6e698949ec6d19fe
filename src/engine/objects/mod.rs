//! Objects: groups of cells that repeat when left alone. The proofs of a board's fate and the
//! census of what it leaves both find them here.

mod apgcode;
mod catalogue;
mod cells;
mod laboratory;
mod path;
mod separation;

use super::Rect;
pub use catalogue::{Catalogue, Census, Code, Entry};
pub use cells::{Cell, Comparison, bounds_of, clusters, groups, relative, shifted, sort_by_rows};
pub use laboratory::{Cycle, Laboratory};
pub use path::{Fan, Path};

/// Cells that repeat, perhaps shifted, when nothing else is near.
pub struct Object {
    /// The cells at each generation of one period, from now, each in row order.
    pub phases: Vec<Vec<Cell>>,
    pub shift: Cell,
}

impl Object {
    pub fn period(&self) -> i64 {
        self.phases.len() as i64
    }

    pub fn is_ship(&self) -> bool {
        self.shift != (0, 0)
    }

    /// `time` counts from now, and may be negative.
    pub fn cells_at(&self, time: i64) -> impl ExactSizeIterator<Item = Cell> + Clone {
        let laps = time.div_euclid(self.period());
        let phase = self.phases[time.rem_euclid(self.period()) as usize].iter();
        phase.map(move |&(x, y)| (x + laps * self.shift.0, y + laps * self.shift.1))
    }

    /// Where it goes from `time` on.
    pub fn path_from(&self, time: i64) -> Path {
        let cells = (time..=time + self.period()).flat_map(|time| self.cells_at(time));
        Path {
            envelope: bounds_of(cells).unwrap_or(Rect::cell(0, 0)),
            period: self.period(),
            shift: self.shift,
        }
    }
}
