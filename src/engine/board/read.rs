//! Reading a board's cells, and comparing them with an earlier board's.

use super::Board;
use crate::engine::cycle::CycleFinder;
use crate::engine::hashlife::{Tree, TreeBuilder};
use crate::engine::relatives::StateSink;
use crate::engine::scan::Scanner;
use crate::engine::{Drawing, Rect, Shape, Sink, Word};
use crate::error::Result;
use crate::work::{Account, Host, MeteredVec};

impl Board {
    pub fn bounds(&self, host: &dyn Host) -> Result<Option<Rect>> {
        self.cells.bounds(host)
    }

    /// Reports the live cells in `area`, whose unit is a square of side 2^`zoom`.
    pub fn scan(&self, area: Rect, zoom: u32, host: &dyn Host, sink: Sink) -> Result<()> {
        let cells =
            area.zoomed_in(zoom).and_then(|cells| cells.intersection(self.setup.shape.rect()));
        let Some(cells) = cells else { return Ok(()) };
        let mut scanner = Scanner::new(area, zoom, host, sink);
        self.cells.scan(cells, &mut scanner)?;
        scanner.flush()
    }

    /// Like [`Self::scan`], with each cell's state. A zoomed cell has the lowest under it that is not 0.
    pub fn scan_states(
        &self,
        area: Rect,
        zoom: u32,
        host: &dyn Host,
        sink: StateSink,
    ) -> Result<()> {
        let cells =
            area.zoomed_in(zoom).and_then(|cells| cells.intersection(self.setup.shape.rect()));
        cells.map_or(Ok(()), |cells| self.cells.scan_states(cells, zoom, host, sink))
    }

    /// The states in `area`, row by row.
    pub fn states(&self, area: Rect, zoom: u32, host: &dyn Host) -> Result<Vec<u8>> {
        let mut all = vec![0; (area.width() * area.height()) as usize];
        self.scan_states(area, zoom, host, &mut |(x, y), states| {
            let start = (y - area.top) as usize * area.width() as usize + (x - area.left) as usize;
            all[start..][..states.len()].copy_from_slice(states);
            Ok(())
        })?;
        Ok(all)
    }

    /// Adds to `list` the state of each cell that [`Self::scan`] reports.
    pub fn list_states(
        &self,
        area: Rect,
        zoom: u32,
        list: &mut MeteredVec<u8>,
        host: &dyn Host,
    ) -> Result<()> {
        self.scan_states(area, zoom, host, &mut |_, states| {
            Ok(states
                .iter()
                .filter(|&&state| state != 0)
                .try_for_each(|&state| list.push(state))?)
        })
    }

    pub fn drawing(&self, host: &dyn Host) -> Result<Drawing> {
        let mut drawing = Drawing::new(&self.setup.account.sibling());
        self.scan_states(Rect::PLANE, 0, host, &mut |cell, states| drawing.row(cell, states))?;
        Ok(drawing)
    }

    /// Every live cell, in row order.
    pub fn live_cells(&self, host: &dyn Host) -> Result<MeteredVec<(i64, i64)>> {
        let mut cells = MeteredVec::new(&self.setup.account.sibling());
        cells.make_room(self.population() as usize)?;
        let mut add = |word: Word| Ok(word.columns().try_for_each(|x| cells.push((x, word.y)))?);
        self.scan(Rect::PLANE, 0, host, &mut add)?;
        Ok(cells)
    }

    /// A finite board as rows padded to whole bytes, faster than a scan.
    pub fn whole_bitmap(&self) -> Option<Vec<u8>> {
        let (dense, size) = self.dense().zip(self.setup.shape.size())?;
        let mut bitmap = vec![0; size.bitmap_bytes() as usize];
        dense.write_bitmap(&mut bitmap);
        Some(bitmap)
    }

    /// The cells in `area`, moved by `offset`, as a tree on `account`. A whole board
    /// that is a tree already is copied without being expanded.
    pub fn to_tree(
        &self,
        area: Rect,
        (dx, dy): (i64, i64),
        account: &Account,
        host: &dyn Host,
    ) -> Result<Tree> {
        if let Some(tree) = self.cells.as_tree()
            && (dx, dy) == (0, 0)
            && self.bounds(host)?.is_none_or(|bounds| area.contains(bounds))
        {
            return Ok(tree.compact_copy(account, host)?);
        } else if self.setup.rule.relative().is_some() {
            let mut tree = Tree::of_states(account);
            tree.replace_states(host, |sink| {
                self.scan_states(area, 0, host, &mut |(x, y), states| {
                    sink((x + dx, y + dy), states)
                })
            })?;
            return Ok(tree);
        }
        let mut tree = Tree::new(account);
        let mut builder = TreeBuilder::new(&mut tree, host);
        let mut add = |word: Word| Ok(builder.add(word.shifted(dx, dy))?);
        self.scan(area, 0, host, &mut add)?;
        builder.finish()?;
        Ok(tree)
    }

    /// A hash that is equal for boards that [`Self::shift_from`] would match.
    pub(in crate::engine) fn fingerprint(&mut self, host: &dyn Host) -> Result<u64> {
        Ok(self.cells.fingerprint(host)? ^ u64::from(self.background_in_play()))
    }

    /// How far these cells have moved from `earlier`'s, if they are the same cells on the same
    /// background. They must not have moved along an axis that ends.
    pub(in crate::engine) fn shift_from(
        &self,
        earlier: &Self,
        host: &dyn Host,
    ) -> Result<Option<(i64, i64)>> {
        if self.population() != earlier.population()
            || self.background_in_play() != earlier.background_in_play()
        {
            return Ok(None);
        }
        if let Some((now, before)) = self.dense().zip(earlier.dense()) {
            return Ok(now.same_cells(before, host)?.then_some((0, 0)));
        }
        let (Some(now), Some(before)) = (self.bounds(host)?, earlier.bounds(host)?) else {
            return Ok(Some((0, 0)));
        };
        if (now.width(), now.height()) != (before.width(), before.height()) {
            return Ok(None);
        }
        let (dx, dy) = (now.left.wrapping_sub(before.left), now.top.wrapping_sub(before.top));
        let Shape { x, y } = self.setup.shape;
        if (x.length.is_some() && dx != 0) || (y.length.is_some() && dy != 0) {
            return Ok(None);
        }
        // In ever taller bands, since boards that differ mostly do so within a few rows.
        let (mut top, mut height) = (now.top, 64_i64);
        while top <= now.bottom {
            let band = Rect { top, bottom: top.saturating_add(height).min(now.bottom), ..now };
            let same_before = Rect {
                top: band.top.wrapping_sub(dy),
                bottom: band.bottom.wrapping_sub(dy),
                ..before
            };
            let ((cells, states), (old_cells, old_states)) = (
                self.contents(band, (0, 0), host)?,
                earlier.contents(same_before, (dx, dy), host)?,
            );
            if *cells != *old_cells || *states != *old_states {
                return Ok(None);
            }
            (top, height) = (band.bottom + 1, height.saturating_mul(8));
        }
        Ok(Some((dx, dy)))
    }

    /// The live cells in `area`, shifted, and their states if there are more than two.
    fn contents(
        &self,
        area: Rect,
        (dx, dy): (i64, i64),
        host: &dyn Host,
    ) -> Result<(MeteredVec<Word>, MeteredVec<u8>)> {
        let scratch = self.setup.account.sibling();
        let (mut cells, mut states) =
            (MeteredVec::<Word>::new(&scratch), MeteredVec::new(&scratch));
        if self.setup.rule.states() > 2 {
            self.list_states(area, 0, &mut states, host)?;
        }
        self.scan(area, 0, host, &mut |word| {
            for word in word.shifted(dx, dy).aligned() {
                match cells.last_mut().filter(|last| (last.x, last.y) == (word.x, word.y)) {
                    Some(last) => last.bits |= word.bits,
                    None => cells.push(word)?,
                }
            }
            Ok(())
        })?;
        Ok((cells, states))
    }
}

impl CycleFinder<Board> {
    /// Gives the least period, once `board` is the anchor again, wherever it has moved to. The
    /// anchor is a copy on `account`.
    pub(in crate::engine) fn observe_board(
        &mut self,
        age: u64,
        board: &Board,
        account: &Account,
        host: &dyn Host,
    ) -> Result<Option<u64>> {
        let matches = |anchor: &Board| Ok(board.shift_from(anchor, host)?.is_some());
        self.observe(age, matches, || board.copy_to(account, host))
    }
}
