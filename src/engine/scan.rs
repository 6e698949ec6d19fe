//! The one way in which boards are read: aligned words in row order, zoomed and clipped.

use super::{Rect, Word};
use crate::error::{Error, Result};
use crate::work::{Host, Interrupted, OutOfMemory, PeriodicCheck};

/// Takes words in row order. Each `x` is a multiple of 64 and comes once a row.
pub type Sink<'a, E = Error> = &'a mut dyn FnMut(Word) -> Result<(), E>;

/// The error of a sink, which must also be able to say why the scan itself stopped.
pub trait ScanError: From<Interrupted> + From<OutOfMemory> {}

impl<E: From<Interrupted> + From<OutOfMemory>> ScanError for E {}

/// Turns the fragments of rows that an engine holds into words for a [`Sink`].
pub struct Scanner<'a, E = Error> {
    /// What to report, in zoomed units.
    area: Rect,
    pub zoom: u32,
    pending: Word,
    sink: Sink<'a, E>,
    pub checks: PeriodicCheck<'a>,
}

impl<'a, E: ScanError> Scanner<'a, E> {
    pub fn new(area: Rect, zoom: u32, host: &'a dyn Host, sink: Sink<'a, E>) -> Self {
        Self {
            area,
            zoom,
            pending: Word { y: 0, x: 0, bits: 0 },
            sink,
            checks: PeriodicCheck::new(host),
        }
    }

    /// Takes unzoomed cells from `x` on, which must not cross a multiple of 64, for
    /// the zoomed row `y`. Fragments come in row order.
    #[inline]
    pub fn push(&mut self, x: i64, y: i64, bits: u64) -> Result<(), E> {
        self.checks.tick()?;
        if bits == 0 {
            return Ok(());
        }
        let x = x >> self.zoom;
        if (y, x & !63) != (self.pending.y, self.pending.x) {
            self.flush()?;
            self.pending = Word { y, x: x & !63, bits: 0 };
        }
        self.pending.bits |= squeeze(bits, self.zoom) >> (x & 63);
        Ok(())
    }

    /// Takes squares of `SIDE` cells that all start on row `top`, from left to right.
    /// `row` reads one row of a square, leftmost cell in the highest bit.
    pub fn push_squares<T, const SIDE: usize>(
        &mut self,
        top: i64,
        squares: &[(i64, T)],
        row: impl Fn(&T, usize) -> u64,
    ) -> Result<(), E> {
        let merged_rows = 1 << self.zoom.min(SIDE.ilog2());
        for first in (0..SIDE).step_by(merged_rows) {
            let y = (top + first as i64) >> self.zoom;
            if y < self.area.top || y > self.area.bottom {
                continue;
            }
            for (x, square) in squares {
                let bits = (first..first + merged_rows).fold(0, |bits, y| bits | row(square, y));
                self.push(*x, y, bits)?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), E> {
        let word = self.pending.clipped(self.area);
        self.pending.bits = 0;
        word.map_or(Ok(()), &mut self.sink)
    }
}

/// ORs each group of 2^`zoom` bits into one, keeping the results at the high end.
#[inline]
fn squeeze(mut bits: u64, zoom: u32) -> u64 {
    if zoom >= 6 {
        return Word::LEFTMOST;
    }
    for _ in 0..zoom {
        bits = (bits | bits << 1) & 0xaaaa_aaaa_aaaa_aaaa;
        bits = (bits | bits << 1) & 0xcccc_cccc_cccc_cccc;
        bits = (bits | bits << 2) & 0xf0f0_f0f0_f0f0_f0f0;
        bits = (bits | bits << 4) & 0xff00_ff00_ff00_ff00;
        bits = (bits | bits << 8) & 0xffff_0000_ffff_0000;
        bits = (bits | bits << 16) & 0xffff_ffff_0000_0000;
    }
    bits
}
