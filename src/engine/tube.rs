//! Grids that are endless one way. A tube is held as the plane is, so its memory follows its life.
//! For each step, the cells beyond its edges are painted in, and afterwards wiped.

use super::cells::{Cells, WordSource};
use super::hashlife::Tree;
use super::plane::Plane;
use super::scan::Scanner;
use super::{Drawing, Join, Rect, Shape, Word, mix};
use crate::error::Result;
use crate::work::{Account, Halt, Host};

pub struct Tube {
    pub plane: Plane,
    pub shape: Shape,
    pub account: Account,
}

impl Tube {
    /// The live cells of each of `areas`, moved by its offset.
    fn cells_in(&self, areas: [(Rect, (i64, i64)); 2], host: &dyn Host) -> Result<Drawing> {
        let mut drawing = Drawing::new(&self.account.sibling());
        for (area, (dx, dy)) in areas {
            let mut add = |word: Word| drawing.word(word.shifted(dx, dy));
            let mut scanner = Scanner::new(area, 0, host, &mut add);
            self.plane.scan(area, &mut scanner)?;
            scanner.flush()?;
        }
        Ok(drawing)
    }
}

impl Cells for Tube {
    fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt> {
        let runs_across = self.shape.x.length.is_none();
        let axis = if runs_across { self.shape.y } else { self.shape.x };
        let girth = axis.length.map_or(0, i64::from);
        let lines = |first: i64, last: i64, shift: i64| match runs_across {
            true => (Rect { top: first, bottom: last, ..Rect::PLANE }, (0, shift)),
            false => (Rect { left: first, right: last, ..Rect::PLANE }, (shift, 0)),
        };
        if axis.join != Join::Dead {
            let border =
                self.cells_in([lines(0, 0, girth), lines(girth - 1, girth - 1, -girth)], host)?;
            self.plane.paint(&border, true, host)?;
        }
        let stepped = self.plane.step(generation, host);
        if !matches!(stepped, Err(Halt::Spoiled(_))) {
            let outside = self.cells_in([lines(-2, -1, 0), lines(girth, girth + 1, 0)], host)?;
            self.plane.paint(&outside, false, host)?;
        }
        stepped
    }

    /// HashLife knows no edges.
    fn jump(&mut self, _: u64, _: u64, _: u64, _: &dyn Host) -> Result<Option<u64>> {
        Ok(None)
    }

    fn fingerprint(&mut self, host: &dyn Host) -> Result<u64> {
        let pattern = self.plane.fingerprint(host)?;
        let across =
            |cells: Rect| if self.shape.x.length.is_some() { cells.left } else { cells.top };
        Ok(pattern ^ mix(self.bounds(host)?.map_or(0, across) as u64))
    }

    fn copy_to(&self, account: &Account, _: &dyn Host) -> Result<Box<dyn Cells>> {
        Ok(Box::new(Self { plane: self.plane.copy(account)?, account: account.clone(), ..*self }))
    }

    fn population(&self) -> u64 {
        self.plane.population()
    }

    fn words(&self) -> u64 {
        self.plane.words()
    }

    fn bounds(&self, host: &dyn Host) -> Result<Option<Rect>> {
        self.plane.bounds(host)
    }

    fn scan(&self, area: Rect, scanner: &mut Scanner) -> Result<()> {
        self.plane.scan(area, scanner)
    }

    fn fill(&mut self, source: WordSource, alive: bool, host: &dyn Host) -> Result<()> {
        self.plane.fill(source, alive, host)
    }

    fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        self.plane.paint(drawing, alive, host)
    }

    fn compact(&mut self, max_bytes: u64, host: &dyn Host) -> Result<()> {
        self.plane.compact(max_bytes, host)
    }

    fn as_tree(&self) -> Option<&Tree> {
        self.plane.as_tree()
    }
}
