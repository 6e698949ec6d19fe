//! Finite boards, a bit a cell: a stack of [`Slab`]s that step independently once
//! each knows the rows just above and below it.

mod bitmap;
mod border;
mod line;
mod slab;
mod step;
mod sweep;
mod weave;

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use super::cells::{Cells, WordSource};
use super::cycle::CycleFinder;
use super::kernel::Stepper;
use super::scan::Scanner;
use super::{Join, Rect, Setup, Shape, Size, Word};
use crate::error::Result;
use crate::work::{Account, Halt, Host, Interrupted, PeriodicCheck, Reservation};
use slab::Slab;
use weave::{group_of, groups_from, weave, weave_row};

/// Rows in a band: enough to make halos cheap, few enough that three strips stay in
/// the first-level cache. Tests use short ones, so that small boards have many slabs.
const BAND_ROWS: usize = if cfg!(test) { 8 } else { 128 };

pub struct Dense {
    size: Size,
    shape: Shape,
    /// Whether the cells beyond the edges are alive, in even and in odd generations.
    outside: [bool; 2],
    stepper: Stepper,
    slabs: Vec<Slab>,
    /// Rows in every slab but the last.
    slab_rows: usize,
    /// Copies of the two rows at each seam between slabs, for the coming generations.
    seams: Vec<u64>,
    /// Each slab's first and last row, as the threads noted them in the last step. It is empty if
    /// they did not, or if cells have been painted since.
    edge_rows: Vec<u64>,
    population: u64,
    /// Once proved, a number of generations after which the board repeats.
    cycle: Option<u64>,
    /// The fingerprints of the present jump, and how many laps it has taken.
    cycle_search: (CycleFinder<u64>, u64),
    /// The row that was painted last, with its slab and its place there.
    painted_row: Option<(i64, (usize, usize))>,
    reservation: Reservation,
}

impl Dense {
    pub fn bytes(size: Size, lanes: usize) -> u64 {
        let (width, height) = (size.width as usize, size.height as usize);
        let slab_rows = Self::slab_rows(size, lanes);
        let seam_bytes = 32 * width.div_ceil(64) as u64;
        let slabs = height.div_ceil(slab_rows) as u64;
        slabs.saturating_mul(Slab::bytes(width, slab_rows, lanes) + seam_bytes) + seam_bytes
    }

    /// Shares the rows evenly, so that threads finish together.
    fn slab_rows(size: Size, lanes: usize) -> usize {
        let height = size.height as usize;
        // Threads share a middling board more evenly in smaller pieces, and a slab of over a
        // mebibyte may not stay in the second-level cache.
        let is_middling = size.width > 2048 && height < 8192;
        let is_large = size.width as usize / 8 * lanes * BAND_ROWS > 1 << 20;
        let most_rows = if is_middling || is_large { BAND_ROWS / 2 } else { BAND_ROWS };
        // A very wide slab would take too long between checks for cancellation.
        let band_rows = ((1 << 24) / size.width as usize).clamp(4, most_rows);
        // Only the last slab may have unused rows.
        height.div_ceil(height.div_ceil(band_rows * lanes)).next_multiple_of(4 * lanes)
    }

    pub fn new(size: Size, setup: &Setup, stepper: Stepper, host: &dyn Host) -> Result<Self> {
        let Setup { shape, ref rule, ref account, .. } = *setup;
        let is_outside_alive =
            |generation| shape.x.join == Join::Background && rule.is_background_alive(generation);
        let (width, height) = (size.width as usize, size.height as usize);
        let lanes = stepper.kernel.lanes();
        let reservation = account.reserve(Self::bytes(size, lanes))?;
        let slab_rows = Self::slab_rows(size, lanes);
        let slab = |top: usize| {
            host.check()?;
            Ok(Slab::new(width, top..height.min(top + slab_rows), lanes))
        };
        let slabs = (0..height).step_by(slab_rows).map(slab).collect::<Result<_>>()?;
        let (seams, population, cycle) = (Vec::new(), 0, None);
        Ok(Self {
            size,
            shape,
            outside: [0, 1].map(is_outside_alive),
            stepper,
            slabs,
            slab_rows,
            seams,
            edge_rows: Vec::new(),
            population,
            cycle,
            cycle_search: (CycleFinder::new(), 0),
            painted_row: None,
            reservation,
        })
    }

    fn copy(&self, account: &Account, host: &dyn Host) -> Result<Self, Halt> {
        let reservation = account.reserve(self.reservation.bytes())?;
        let slabs = self.slabs.iter().map(|slab| host.check().map(|()| slab.clone()));
        let (slabs, stepper) = (slabs.collect::<Result<_, Interrupted>>()?, self.stepper.clone());
        Ok(Self {
            slabs,
            stepper,
            seams: Vec::new(),
            edge_rows: Vec::new(),
            cycle_search: (CycleFinder::new(), 0),
            reservation,
            ..*self
        })
    }

    /// Words in a row.
    fn strips(&self) -> usize {
        self.size.width.div_ceil(64) as usize
    }

    fn locate(&self, y: usize) -> (&Slab, usize) {
        (&self.slabs[y / self.slab_rows], y % self.slab_rows)
    }

    /// Takes an aligned word that lies on the board. Call [`Self::finish_painting`] after the last.
    #[inline]
    fn paint_word(&mut self, word: Word, alive: bool) {
        let (slab, place) = match self.painted_row {
            Some((y, found)) if y == word.y => found,
            _ => {
                let (slab, y) =
                    (word.y as usize / self.slab_rows, word.y as usize % self.slab_rows);
                self.slabs[slab].set_woven(false, self.stepper.kernel);
                self.painted_row.insert((word.y, (slab, self.slabs[slab].place(y)))).1
            }
        };
        let cells = self.slabs[slab].word_mut(word.x as usize / 64, place);
        let flips = word.bits & if alive { !*cells } else { *cells };
        *cells ^= flips;
        let count = u64::from(flips.count_ones());
        self.population = if alive { self.population + count } else { self.population - count };
    }

    fn finish_painting(&mut self, host: &dyn Host) -> Result<()> {
        (self.cycle, self.painted_row) = (None, None);
        self.edge_rows.clear();
        self.slabs.iter_mut().try_for_each(|slab| {
            Ok(host.check().map(|()| slab.set_woven(true, self.stepper.kernel))?)
        })
    }

    /// Flips every cell.
    pub fn invert(&mut self, host: &dyn Host) -> Result<()> {
        for slab in &mut self.slabs {
            host.check()?;
            slab.words_mut().0.iter_mut().for_each(|word| *word = !*word);
            slab.clear_outside(usize::MAX);
        }
        self.population = self.size.area() - self.population;
        self.finish_painting(host)
    }

    /// From now on `stepper` steps the cells, with nothing alive beyond the edges.
    pub fn set_stepper(&mut self, stepper: Stepper) {
        (self.stepper, self.outside, self.cycle) = (stepper, [false; 2], None);
    }

    /// The whole board, each row padded to whole bytes.
    pub fn write_bitmap(&self, bitmap: &mut [u8]) {
        let slab_bytes = self.slab_rows * self.size.width.div_ceil(8) as usize;
        for (slab, part) in self.slabs.iter().zip(bitmap.chunks_mut(slab_bytes)) {
            slab.write_bitmap(part, self.stepper.kernel);
        }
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

impl Cells for Dense {
    fn copy_to(&self, account: &Account, host: &dyn Host) -> Result<Box<dyn Cells>> {
        Ok(Box::new(self.copy(account, host)?))
    }

    fn population(&self) -> u64 {
        self.population
    }

    fn words(&self) -> u64 {
        self.strips() as u64 * u64::from(self.size.height)
    }

    fn bounds(&self, host: &dyn Host) -> Result<Option<Rect>> {
        if self.population == 0 {
            return Ok(None);
        }
        // Searches inward from each edge, so a full board answers at once.
        let rows = 0..self.size.height as usize;
        let row = |y: usize| {
            let (slab, row) = self.locate(y);
            slab.row(row, 0).any(|word| word != 0).then(|| Rect::cell(0, y as i64))
        };
        let groups: Vec<_> = groups_from(0, self.strips()).collect();
        let group = |index: usize| {
            let merged = |strip| {
                self.slabs.iter().flat_map(|slab| slab.body(strip)).fold(0, |all, word| all | word)
            };
            let mut words: Vec<u64> = groups[index].clone().map(merged).collect();
            weave(&mut words, groups[index].len());
            let words = groups[index].clone().zip(words).filter(|&(_, bits)| bits != 0);
            Rect::around(
                words.map(|(strip, bits)| Word { y: 0, x: strip as i64 * 64, bits }.bounds()),
            )
        };
        let first = |lines: &mut dyn Iterator<Item = usize>,
                     life_in: &dyn Fn(usize) -> Option<Rect>| {
            let found =
                lines.map(|line| host.check().map(|()| life_in(line))).find_map(Result::transpose);
            found.unwrap_or(Ok(Rect::cell(0, 0)))
        };
        Ok(Some(Rect {
            top: first(&mut rows.clone(), &row)?.top,
            bottom: first(&mut rows.rev(), &row)?.bottom,
            left: first(&mut (0..groups.len()), &group)?.left,
            right: first(&mut (0..groups.len()).rev(), &group)?.right,
        }))
    }

    fn scan(&self, cells: Rect, scanner: &mut Scanner) -> Result<()> {
        let (left, right) = (cells.left as usize / 64, cells.right as usize / 64);
        let first = group_of(left, self.strips()).start;
        let mut merged = vec![0; group_of(right, self.strips()).end - first];
        for y in cells.top..=cells.bottom {
            let (slab, row) = self.locate(y as usize);
            for (bits, word) in merged.iter_mut().zip(slab.row(row, first)) {
                scanner.checks.tick()?;
                *bits |= word;
            }
            let zoomed_y = y >> scanner.zoom;
            let ends_row = y == cells.bottom || (y + 1) >> scanner.zoom != zoomed_y;
            if ends_row && merged.iter().any(|&bits| bits != 0) {
                weave_row(&mut merged, first, self.strips());
                for strip in left..=right {
                    scanner.push(strip as i64 * 64, zoomed_y, merged[strip - first])?;
                }
                merged.fill(0);
            }
        }
        Ok(())
    }

    fn fingerprint(&mut self, host: &dyn Host) -> Result<u64> {
        let mut hasher = FixedState::default().build_hasher();
        for slab in &self.slabs {
            host.check()?;
            slab.hash(&mut hasher);
        }
        Ok(hasher.finish())
    }

    fn fill(&mut self, source: WordSource, alive: bool, host: &dyn Host) -> Result<()> {
        let mut checks = PeriodicCheck::new(host);
        source(&mut |word| {
            word.aligned().for_each(|word| self.paint_word(word, alive));
            Ok(checks.tick()?)
        })?;
        self.finish_painting(host)
    }

    fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt> {
        Ok(self.sweep(generation, 1, true, host)?)
    }

    fn jump(&mut self, now: u64, done: u64, left: u64, host: &dyn Host) -> Result<Option<u64>> {
        if done == 0 {
            self.cycle_search = (CycleFinder::new(), 0);
        }
        self.advance(now, left, host).map(Some)
    }
}
