//! Moving a finite board on: by one generation, by several to a sweep, or by whole cycles.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Dense;
use super::slab::Slab;
use crate::engine::cycle::CycleFinder;
use crate::error::Result;
use crate::work::{Halt, Host};

/// Unseen generations that a slab runs while it is in the cache.
const SWEEP_DEPTH: usize = 8;

/// Smaller boards stay in the cache anyway.
const DEEP_SWEEP_WORDS: u64 = if cfg!(test) { 1 } else { 1 << 20 };

/// Smaller boards are done before another thread could wake.
const SHARED_SWEEP_WORDS: u64 = if cfg!(test) { 1 } else { 1 << 16 };

/// Generations between looks for a cycle, to keep the looking cheap.
const LAP: u64 = 64;

impl Dense {
    pub fn step(&mut self, host: &dyn Host) -> Result<()> {
        self.sweep(1, true, host)
    }

    /// Like `generations` steps, but skips whole cycles once one is proved.
    pub fn advance(&mut self, generations: u64, host: &dyn Host) -> Result<()> {
        let (mut left, mut laps, mut finder) = (generations, 0, CycleFinder::new());
        while self.cycle.is_none() && left > 2 * LAP {
            self.run(LAP, host)?;
            (left, laps) = (left - LAP, laps + 1);
            let fingerprint = self.fingerprint(host)?;
            let matches = |&anchor: &u64| Result::<_>::Ok(anchor == fingerprint);
            if let Some(length) = finder.observe(laps, matches, || Ok(fingerprint))? {
                if left > length * LAP {
                    left -= self.prove_cycle(length * LAP, host)?;
                }
                finder = CycleFinder::new();
            }
        }
        self.run(self.cycle.map_or(left, |cycle| left % cycle), host)
    }

    /// Tests a suspected cycle on the cells. Returns how far that moved the board.
    fn prove_cycle(&mut self, length: u64, host: &dyn Host) -> Result<u64> {
        let before = match self.copy_to(self.reservation.account(), host) {
            Err(Halt::OutOfMemory(_)) => return Ok(0),
            copy => copy?,
        };
        self.run(length, host)?;
        self.cycle = self.same_cells(&before, host)?.then_some(length);
        Ok(length)
    }

    fn run(&mut self, mut generations: u64, host: &dyn Host) -> Result<()> {
        let seam_rows = (self.slabs.len() + 1) * 2 * SWEEP_DEPTH + 8 * SWEEP_DEPTH;
        let deep = generations > 1
            && self.words() >= DEEP_SWEEP_WORDS
            && self.slab_rows >= 2 * SWEEP_DEPTH
            && self.slabs.len() > 1;
        let account = self.reservation.account();
        let room = deep.then(|| account.reserve((seam_rows * self.strips() * 8) as u64).ok());
        let depth = if let Some(Some(_)) = room { SWEEP_DEPTH as u64 } else { 1 };
        while generations > 0 {
            let now = generations.min(depth);
            generations -= now;
            self.sweep(now as usize, generations == 0, host)?;
        }
        if depth > 1 {
            self.seams = Vec::new();
        }
        Ok(())
    }

    /// Takes each slab in turn through `depth` generations.
    fn sweep(&mut self, depth: usize, count: bool, host: &dyn Host) -> Result<()> {
        self.foresee_seams(depth, host)?;
        let (strips, shared) = (self.strips(), self.words() >= SHARED_SWEEP_WORDS);
        let (seams, stepper) = (&self.seams, &self.stepper);
        let sweep_slab = |(index, slab): (usize, &mut Slab)| {
            let mut population = 0;
            for generation in 0..depth {
                let row = |seam: usize, side: usize| {
                    &seams[((seam * depth + generation) * 2 + side) * strips..][..strips]
                };
                let (above, below) = (row(index, 0), row(index + 1, 1));
                population = match count && generation + 1 == depth {
                    true => slab.step::<true>(stepper, above, below),
                    false => slab.step::<false>(stepper, above, below),
                };
            }
            population
        };

        let slabs = self.slabs.iter_mut().enumerate();
        if !shared {
            self.population = slabs.map(sweep_slab).sum();
            return Ok(host.check()?);
        }
        let (slabs, population) = (Mutex::new(slabs), AtomicU64::new(0));
        host.share(&|is_caller| {
            // From opposite ends, so that a slab tends to stay in one core's cache.
            let slab = if is_caller { slabs.lock().next() } else { slabs.lock().next_back() };
            slab.map(|slab| population.fetch_add(sweep_slab(slab), Relaxed)).is_some()
        })?;
        self.population = population.into_inner();
        Ok(())
    }

    /// Records the rows on either side of each seam, now and for `depth - 1` more
    /// generations. Their future depends only on the `depth` rows each way, so a
    /// small slab of those works it out.
    fn foresee_seams(&mut self, depth: usize, host: &dyn Host) -> Result<()> {
        let (strips, height) = (self.strips(), self.size.height as usize);
        let mut seams = std::mem::take(&mut self.seams);
        seams.resize((self.slabs.len() + 1) * depth * 2 * strips, 0);
        for (index, seam) in seams.chunks_exact_mut(depth * 2 * strips).enumerate() {
            let y = (index * self.slab_rows).min(height);
            if !self.wraps && (y == 0 || y == height) {
                seam.fill(0);
            } else if depth == 1 {
                let (upper, lower) = seam.split_at_mut(strips);
                let (above, below) = match y == 0 || y == height {
                    true => (&self.slabs[self.slabs.len() - 1], &self.slabs[0]),
                    false => (&self.slabs[index - 1], &self.slabs[index]),
                };
                above.read_row(above.height() - 1, upper);
                below.read_row(0, lower);
            } else {
                host.check()?;
                self.foresee_seam(y, depth, seam);
            }
        }
        self.seams = seams;
        Ok(())
    }

    fn foresee_seam(&self, y: usize, depth: usize, seam: &mut [u64]) {
        let (strips, height) = (self.strips(), self.size.height as usize);
        // A bounded board's short last slab may end within reach of the seam.
        let rows = if self.wraps { 2 * depth } else { depth + depth.min(height - y) };
        let lanes = self.stepper.kernel.lanes();
        let mut near = Slab::new(self.size.width as usize, rows, self.wraps, lanes);
        let mut row = vec![0; strips];
        for offset in 0..rows {
            let (slab, source) = self.locate((y + height - depth + offset) % height);
            slab.read_row(source, &mut row);
            near.write_row(offset, &row);
        }
        row.fill(0);
        for (generation, pair) in seam.chunks_exact_mut(2 * strips).enumerate() {
            if generation > 0 {
                near.step::<false>(&self.stepper, &row, &row);
            }
            near.read_row(depth - 1, &mut pair[..strips]);
            near.read_row(depth, &mut pair[strips..]);
        }
    }
}
