//! Live cells that have been read but not yet put on a board.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{Rect, Word, coordinate};
use crate::error::Result;
use crate::work::{Account, Host, MeteredVec, PeriodicCheck};

/// A drawing's size follows the text that it came from, not the cells: a run of a billion is one
/// entry. So it can be measured, and refused, before it is expanded.
pub struct Drawing {
    strokes: MeteredVec<Word>,
    /// Runs of whole words: the first, and how many.
    bars: MeteredVec<(Word, u64)>,
    bounds: Option<Rect>,
    /// Added to every stroke and bar. It may wrap; the sums do not.
    offset: (i64, i64),
    /// The cells of states above 1. `bounds` includes them.
    higher: BTreeMap<u8, Drawing>,
    account: Account,
}

impl Drawing {
    pub fn new(account: &Account) -> Self {
        let (strokes, bars) = (MeteredVec::new(account), MeteredVec::new(account));
        Self {
            strokes,
            bars,
            bounds: None,
            offset: (0, 0),
            higher: BTreeMap::new(),
            account: account.clone(),
        }
    }

    pub fn of_cells(cells: &[(i64, i64)], account: &Account) -> Result<Self> {
        let mut drawing = Self::new(account);
        cells.iter().try_for_each(|&(x, y)| drawing.cell(x, y))?;
        Ok(drawing)
    }

    pub fn cell(&mut self, x: i64, y: i64) -> Result<()> {
        self.run(x, y, 1)
    }

    /// Adds `length` live cells from (x, y) to the right. Call it before any shift.
    #[inline]
    pub fn run(&mut self, x: i64, y: i64, length: u64) -> Result<()> {
        if length == 0 {
            return Ok(());
        }
        let (left, y) = (coordinate(x.into())?, coordinate(y.into())?);
        let right = coordinate(i128::from(x) + i128::from(length) - 1)?;
        let run = Rect { left, top: y, right, bottom: y };
        self.bounds = Some(self.bounds.map_or(run, |bounds| bounds.union(run)));

        if length >= 64 {
            self.bars.push((Word { y, x, bits: u64::MAX }, length / 64))?;
        }
        let rest = length % 64;
        if rest == 0 {
            return Ok(());
        }
        let (x, bits) = (right - (rest as i64 - 1), u64::MAX << (64 - rest));
        match self.strokes.last_mut() {
            Some(last) if last.y == y && last.x <= x && right < last.x + 64 => {
                last.bits |= bits >> (x - last.x);
                Ok(())
            }
            _ => Ok(self.strokes.push(Word { y, x, bits })?),
        }
    }

    /// Like [`Self::run`], for cells of any state. Those of 0 are not drawn.
    #[inline]
    pub fn run_in_state(&mut self, state: u8, x: i64, y: i64, length: u64) -> Result<()> {
        if state < 2 {
            return self.run(x, y, length * u64::from(state));
        }
        let layer = self.higher.entry(state).or_insert_with(|| Self::new(&self.account));
        layer.run(x, y, length)?;
        self.bounds = Rect::around(self.bounds.into_iter().chain(layer.bounds));
        Ok(())
    }

    /// Adds cells from (x, y) to the right.
    pub fn row(&mut self, (mut x, y): (i64, i64), states: &[u8]) -> Result<()> {
        for run in states.chunk_by(u8::eq) {
            self.run_in_state(run[0], x, y, run.len() as u64)?;
            x += run.len() as i64;
        }
        Ok(())
    }

    /// The drawings whose [`Self::words`] are the cells of each state, from state 1 up.
    pub fn layers(&self) -> impl Iterator<Item = (u8, &Self)> {
        [(1, self)].into_iter().chain(self.higher.iter().map(|(&state, layer)| (state, layer)))
    }

    pub fn highest_state(&self) -> u8 {
        self.higher.last_key_value().map_or(1, |(&state, _)| state)
    }

    /// Adds a word as a board reports it. Call it before any shift.
    pub fn word(&mut self, word: Word) -> Result<()> {
        self.bounds = Rect::around(self.bounds.into_iter().chain([word.bounds()]));
        Ok(self.strokes.push(word)?)
    }

    pub fn bounds(&self) -> Option<Rect> {
        self.bounds
    }

    pub fn shift(&mut self, dx: i128, dy: i128) -> Result<()> {
        self.bounds = self.bounds.map(|bounds| bounds.shifted(dx, dy)).transpose()?;
        self.offset =
            (self.offset.0.wrapping_add(dx as i64), self.offset.1.wrapping_add(dy as i64));
        self.higher.values_mut().try_for_each(|layer| layer.shift(dx, dy))
    }

    /// Puts the corner of its bounding box at (x, y).
    pub fn move_to(&mut self, (x, y): (i64, i64)) -> Result<()> {
        let Rect { left, top, .. } = self.bounds.unwrap_or(Rect::cell(0, 0));
        self.shift(i128::from(x) - i128::from(left), i128::from(y) - i128::from(top))
    }

    /// A drawing of each cell's image. It takes time for every cell.
    pub fn mapped(
        &self,
        account: &Account,
        host: &dyn Host,
        image: impl Fn((i64, i64)) -> (i64, i64),
    ) -> Result<Self> {
        let (mut mapped, mut checks) = (Self::new(account), PeriodicCheck::new(host));
        for (state, layer) in self.layers() {
            let cells = layer.words().flat_map(|word| word.columns().map(move |x| (x, word.y)));
            for (x, y) in cells.map(&image) {
                checks.tick()?;
                mapped.run_in_state(state, x, y, 1)?;
            }
        }
        Ok(mapped)
    }

    /// About how many words its layers have.
    pub fn word_count(&self) -> u64 {
        let lengths = self
            .bars
            .iter()
            .map(|&(_, words)| words)
            .chain(self.higher.values().map(Self::word_count));
        lengths.fold(self.strokes.len() as u64, u64::saturating_add)
    }

    /// The cells of state 1, as aligned words in no order and perhaps overlapping.
    pub fn words(&self) -> impl Iterator<Item = Word> {
        let bars = self
            .bars
            .iter()
            .flat_map(|&(first, words)| (0..words as i64).map(move |i| first.shifted(i << 6, 0)));
        let (dx, dy) = self.offset;
        self.strokes
            .iter()
            .copied()
            .chain(bars)
            .flat_map(move |word| word.shifted(dx, dy).aligned())
    }

    /// Fails if the 64 by 64 tiles under the drawing, at `tile_bytes` each, could
    /// never fit in `account`.
    pub(super) fn check_fits(
        &self,
        tile_bytes: u64,
        account: &Account,
        host: &dyn Host,
    ) -> Result<()> {
        let most = account.limit() / tile_bytes;
        let Some(tiles) = self.bounds.map(|bounds| bounds.zoomed_out(6)) else { return Ok(()) };
        if tiles.width().saturating_mul(tiles.height()) <= most {
            return Ok(());
        }
        let longest_bar = self.bars.iter().map(|&(_, words)| words).max().unwrap_or(0);
        let mut needed = longest_bar.max(self.word_count() / 128);
        let (mut seen, mut checks) = (HashSet::default(), PeriodicCheck::new(host));
        let mut words = self.words();
        while let Some(word) = words.next().filter(|_| needed <= most) {
            checks.tick()?;
            seen.insert((word.x, word.y >> 6));
            needed = needed.max(seen.len() as u64);
        }
        if needed > most {
            Err(account.exceeded(needed.saturating_mul(tile_bytes)).into())
        } else {
            Ok(())
        }
    }
}
