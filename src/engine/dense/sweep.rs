//! Moving a finite board on: by one generation, by several to a sweep, or by whole cycles.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Dense;
use super::slab::Slab;
use super::step::Surroundings;
use crate::engine::Join;
use crate::engine::cells::Cells;
use crate::engine::cycle::CycleFinder;
use crate::error::Result;
use crate::work::{Halt, Host};

/// Unseen generations that a slab runs while it is in the cache.
const SWEEP_DEPTH: usize = 8;

/// Smaller boards stay in the cache anyway.
const DEEP_SWEEP_WORDS: u64 = if cfg!(test) { 1 } else { 1 << 20 };

/// Smaller boards are done before another thread could wake.
const SHARED_SWEEP_WORDS: u64 = if cfg!(test) { 1 } else { 1 << 16 };

/// Generations between looks for a cycle, to keep the looking cheap. It is even, so every lap
/// starts on the same background.
const LAP: u64 = 64;

impl Dense {
    /// Takes one lap of the `left` generations from `now`, or skips whole cycles once one is proved.
    /// Returns how far it got.
    pub(super) fn advance(&mut self, now: u64, left: u64, host: &dyn Host) -> Result<u64> {
        if let Some(cycle) = self.cycle.filter(|&cycle| left >= cycle) {
            return Ok(left - left % cycle);
        } else if left <= 2 * LAP {
            return self.run(now, left, host).map(|()| left);
        }
        self.run(now, LAP, host)?;
        let fingerprint = self.fingerprint(host)?;
        let (finder, laps) = &mut self.cycle_search;
        *laps += 1;
        let matches = |&anchor: &u64| Result::<_>::Ok(anchor == fingerprint);
        let Some(length) = finder.observe(*laps, matches, || Ok(fingerprint))? else {
            return Ok(LAP);
        };
        *finder = CycleFinder::new();
        Ok(LAP
            + if left - LAP > length * LAP {
                self.prove_cycle(now, length * LAP, host)?
            } else {
                0
            })
    }

    /// Tests a suspected cycle on the cells. Returns how far that moved the board.
    fn prove_cycle(&mut self, start: u64, length: u64, host: &dyn Host) -> Result<u64> {
        let before = match self.copy(self.reservation.account(), host) {
            Err(Halt::OutOfMemory(_)) => return Ok(0),
            copy => copy?,
        };
        self.run(start, length, host)?;
        self.cycle = self.same_cells(&before, host)?.then_some(length);
        Ok(length)
    }

    fn run(&mut self, start: u64, generations: u64, host: &dyn Host) -> Result<()> {
        let seam_rows = (self.slabs.len() + 1) * 2 * SWEEP_DEPTH + 8 * SWEEP_DEPTH;
        let deep = generations > 1
            && self.words() >= DEEP_SWEEP_WORDS
            && self.slab_rows >= 2 * SWEEP_DEPTH
            && self.slabs.len() > 1
            && self.shape.has_plain_edges();
        let account = self.reservation.account();
        let room = deep.then(|| account.reserve((seam_rows * self.strips() * 8) as u64).ok());
        let depth = if let Some(Some(_)) = room { SWEEP_DEPTH as u64 } else { 1 };
        for done in (0..generations).step_by(depth as usize) {
            let now = depth.min(generations - done);
            self.sweep(start + done, now as usize, done + now == generations, host)?;
        }
        if depth > 1 {
            self.seams = Vec::new();
        }
        Ok(())
    }

    /// Takes each slab in turn through `depth` generations.
    pub(super) fn sweep(
        &mut self,
        start: u64,
        depth: usize,
        count: bool,
        host: &dyn Host,
    ) -> Result<()> {
        self.foresee_seams(start, depth, host)?;
        let (strips, shared) = (self.strips(), self.words() >= SHARED_SWEEP_WORDS);
        let (seams, stepper, sides) = (&self.seams, &self.stepper, &self.sides(start));
        let sweep_slab = |(index, slab): (usize, &mut Slab)| {
            let mut population = 0;
            for step in 0..depth {
                let row = |seam: usize, side: usize| {
                    &seams[((seam * depth + step) * 2 + side) * strips..][..strips]
                };
                let around = Surroundings { above: row(index, 0), below: row(index + 1, 1), sides };
                population = match count && step + 1 == depth {
                    true => slab.step::<true>(stepper, start + step as u64, around),
                    false => slab.step::<false>(stepper, start + step as u64, around),
                };
            }
            population
        };

        if !shared {
            self.population = self.slabs.iter_mut().enumerate().map(sweep_slab).sum();
            return Ok(host.check()?);
        }
        self.edge_rows.resize(self.slabs.len() * 2 * strips, 0);
        let slabs = self.slabs.iter_mut().enumerate();
        let slabs = Mutex::new(slabs.zip(self.edge_rows.chunks_exact_mut(2 * strips)));
        let population = AtomicU64::new(0);
        host.share(&|is_caller| {
            // From opposite ends, so that a slab tends to stay in one core's cache.
            let piece = if is_caller { slabs.lock().next() } else { slabs.lock().next_back() };
            let Some(((index, slab), edge_rows)) = piece else { return false };
            population.fetch_add(sweep_slab((index, slab)), Relaxed);
            // Copy the edge rows now, while they are in this core's cache.
            slab.read_row(0, 0, &mut edge_rows[..strips]);
            slab.read_row(slab.height - 1, 0, &mut edge_rows[strips..]);
            true
        })?;
        self.population = population.into_inner();
        Ok(())
    }

    /// Records the rows on either side of each seam, now and for `depth - 1` more
    /// generations. Their future depends only on the `depth` rows each way, so a
    /// small slab of those works it out.
    fn foresee_seams(&mut self, start: u64, depth: usize, host: &dyn Host) -> Result<()> {
        let (strips, height) = (self.strips(), self.size.height as usize);
        let mut seams = std::mem::take(&mut self.seams);
        seams.resize((self.slabs.len() + 1) * depth * 2 * strips, 0);
        if depth == 1 {
            let (above, rest) = seams.split_at_mut(strips);
            let (inner, below) = rest.split_at_mut(2 * self.slabs.len() * strips);
            self.fill_ends(start, above, below);
            if self.edge_rows.is_empty() {
                let between = inner[strips..].chunks_exact_mut(2 * strips);
                for (pair, seam) in self.slabs.windows(2).zip(between) {
                    let (upper, lower) = seam.split_at_mut(strips);
                    pair[0].read_row(pair[0].height - 1, 0, upper);
                    pair[1].read_row(0, 0, lower);
                }
            } else {
                inner.copy_from_slice(&self.edge_rows);
            }
        } else {
            for (index, seam) in seams.chunks_exact_mut(depth * 2 * strips).enumerate() {
                host.check()?;
                self.foresee_seam(start, (index * self.slab_rows).min(height), depth, seam);
            }
        }
        self.seams = seams;
        Ok(())
    }

    fn foresee_seam(&self, start: u64, y: usize, depth: usize, seam: &mut [u64]) {
        let (strips, height) = (self.strips(), self.size.height as usize);
        let wraps = self.shape.y.join != Join::Dead;
        if !wraps && (y == 0 || y == height) {
            return seam.fill(0);
        }
        // A bounded board's short last slab may end within reach of the seam.
        let rows = if wraps { 2 * depth } else { depth + depth.min(height - y) };
        let mut near = Slab::new(self.size.width as usize, 0..rows, self.stepper.kernel.lanes());
        let mut row = vec![0; strips];
        for offset in 0..rows {
            let (slab, source) = self.locate((y + height - depth + offset) % height);
            slab.read_row(source, 0, &mut row);
            near.write_row(offset, &row);
        }
        row.fill(0);
        let around = Surroundings { above: &row, below: &row, sides: &self.sides(start) };
        for (step, pair) in (0..).zip(seam.chunks_exact_mut(2 * strips)) {
            if step > 0 {
                near.step::<false>(&self.stepper, start + step - 1, around);
            }
            near.read_row(depth - 1, 0, &mut pair[..strips]);
            near.read_row(depth, 0, &mut pair[strips..]);
        }
    }
}
