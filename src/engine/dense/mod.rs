//! Finite boards, a bit a cell: a stack of [`Slab`]s that step independently once
//! each knows the rows just above and below it.

mod slab;
mod sweep;

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use super::kernel::Stepper;
use super::scan::Scanner;
use super::{Rect, Size, Word};
use crate::error::Result;
use crate::work::{Account, Halt, Host, Interrupted, Reservation};
use slab::Slab;

/// Rows in a band: enough to make halos cheap, few enough that three strips stay in
/// the first-level cache. Tests use short ones, so that small boards have many slabs.
const BAND_ROWS: usize = if cfg!(test) { 8 } else { 128 };

pub struct Dense {
    size: Size,
    wraps: bool,
    stepper: Stepper,
    slabs: Vec<Slab>,
    /// Rows in every slab but the last.
    slab_rows: usize,
    /// Copies of the two rows at each seam between slabs, for the coming generations.
    seams: Vec<u64>,
    population: u64,
    /// Once proved, a number of generations after which the board repeats.
    cycle: Option<u64>,
    reservation: Reservation,
}

impl Dense {
    pub fn bytes(size: Size, lanes: usize) -> u64 {
        let (width, height) = (size.width as usize, size.height as usize);
        let slab_rows = Self::slab_rows(size, lanes);
        let seam_bytes = 16 * width.div_ceil(64) as u64;
        let slabs = height.div_ceil(slab_rows) as u64;
        slabs.saturating_mul(Slab::bytes(width, slab_rows, lanes) + seam_bytes) + seam_bytes
    }

    /// Shares the rows evenly, so that threads finish together.
    fn slab_rows(size: Size, lanes: usize) -> usize {
        let height = size.height as usize;
        // Threads share a large board more evenly in smaller pieces, and a very wide slab would
        // take too long between checks for cancellation.
        let most_rows = if size.width > 2048 { BAND_ROWS / 2 } else { BAND_ROWS };
        let band_rows = ((1 << 24) / size.width as usize).clamp(1, most_rows);
        height.div_ceil(height.div_ceil(band_rows * lanes))
    }

    pub fn new(
        size: Size,
        wraps: bool,
        stepper: Stepper,
        account: &Account,
        host: &dyn Host,
    ) -> Result<Self> {
        let (width, height) = (size.width as usize, size.height as usize);
        let lanes = stepper.kernel.lanes();
        let reservation = account.reserve(Self::bytes(size, lanes))?;
        let slab_rows = Self::slab_rows(size, lanes);
        let slab = |top: usize| {
            host.check_before_writing(Slab::bytes(width, slab_rows, lanes))?;
            Ok(Slab::new(width, slab_rows.min(height - top), wraps, lanes))
        };
        let slabs = (0..height).step_by(slab_rows).map(slab).collect::<Result<_>>()?;
        let (seams, population, cycle) = (Vec::new(), 0, None);
        Ok(Self { size, wraps, stepper, slabs, slab_rows, seams, population, cycle, reservation })
    }

    pub fn copy_to(&self, account: &Account, host: &dyn Host) -> Result<Self, Halt> {
        let reservation = account.reserve(self.reservation.bytes())?;
        let slabs = self.slabs.iter().map(|slab| host.check().map(|()| slab.clone()));
        let (slabs, stepper) = (slabs.collect::<Result<_, Interrupted>>()?, self.stepper.clone());
        Ok(Self { slabs, stepper, seams: Vec::new(), reservation, ..*self })
    }

    pub fn population(&self) -> u64 {
        self.population
    }

    /// Words in a row.
    fn strips(&self) -> usize {
        self.size.width.div_ceil(64) as usize
    }

    pub fn words(&self) -> u64 {
        self.strips() as u64 * u64::from(self.size.height)
    }

    fn locate(&self, y: usize) -> (&Slab, usize) {
        (&self.slabs[y / self.slab_rows], y % self.slab_rows)
    }

    /// Takes an aligned word that lies on the board. Call [`Self::finish_painting`] after the last.
    pub fn paint(&mut self, word: Word, alive: bool) {
        let (strip, y) = (word.x as usize / 64, word.y as usize);
        let cells = self.slabs[y / self.slab_rows].word_mut(strip, y % self.slab_rows);
        let flips = word.bits & if alive { !*cells } else { *cells };
        *cells ^= flips;
        let count = u64::from(flips.count_ones());
        self.population = if alive { self.population + count } else { self.population - count };
    }

    pub fn finish_painting(&mut self) {
        let dead = vec![0; self.strips()];
        self.slabs.iter_mut().for_each(|slab| slab.refresh(&dead, &dead));
        self.cycle = None;
    }

    pub fn bounds(&self, host: &dyn Host) -> Result<Option<Rect>> {
        if self.population == 0 {
            return Ok(None);
        }
        // Searches inward from each edge, so a full board answers at once.
        let (rows, strips) = (0..self.size.height as usize, 0..self.strips());
        let word = |strip: usize, y: usize| {
            let (slab, y) = self.locate(y);
            slab.word(strip, y)
        };
        let across = |y: usize| strips.clone().fold(0, |bits, strip| bits | word(strip, y));
        let down = |strip: usize| rows.clone().fold(0, |bits, y| bits | word(strip, y));
        let first = |lines: &mut dyn Iterator<Item = usize>, merge: &dyn Fn(usize) -> u64| {
            let mut found = (0, 0);
            while let Some(line) = lines.next().filter(|_| found.1 == 0) {
                host.check()?;
                found = (line as i64, merge(line));
            }
            Result::<_>::Ok(found)
        };
        let (top, _) = first(&mut rows.clone(), &across)?;
        let (bottom, _) = first(&mut rows.clone().rev(), &across)?;
        let edge = |(strip, bits), y| Word { y, x: strip * 64, bits }.bounds();
        let left = edge(first(&mut strips.clone(), &down)?, top);
        Ok(Some(left.union(edge(first(&mut strips.clone().rev(), &down)?, bottom))))
    }

    /// `cells` is unzoomed, and on the board.
    pub fn scan(&self, cells: Rect, scanner: &mut Scanner) -> Result<()> {
        let first_strip = cells.left as usize / 64;
        let mut merged = vec![0; cells.right as usize / 64 + 1 - first_strip];
        for y in cells.top..=cells.bottom {
            let (slab, row) = self.locate(y as usize);
            for (strip, bits) in (first_strip..).zip(&mut merged) {
                scanner.pulse.beat()?;
                *bits |= slab.word(strip, row);
            }
            let zoomed_y = y >> scanner.zoom;
            if y == cells.bottom || (y + 1) >> scanner.zoom != zoomed_y {
                for (strip, bits) in (first_strip as i64..).zip(&mut merged) {
                    scanner.push(strip * 64, zoomed_y, std::mem::take(bits))?;
                }
            }
        }
        Ok(())
    }

    /// The whole board, each row padded to whole bytes.
    pub fn write_bitmap(&self, bitmap: &mut [u8]) {
        let slab_bytes = self.slab_rows * self.size.width.div_ceil(8) as usize;
        for (slab, part) in self.slabs.iter().zip(bitmap.chunks_mut(slab_bytes)) {
            slab.write_bitmap(part);
        }
    }

    pub fn fingerprint(&self, host: &dyn Host) -> Result<u64> {
        let mut hasher = FixedState::default().build_hasher();
        for slab in &self.slabs {
            host.check()?;
            slab.hash(&mut hasher);
        }
        Ok(hasher.finish())
    }

    pub fn same_cells(&self, other: &Self, host: &dyn Host) -> Result<bool> {
        for (ours, theirs) in self.slabs.iter().zip(&other.slabs) {
            host.check()?;
            if !ours.same_cells(theirs) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
