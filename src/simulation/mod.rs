//! The task that owns a board for one stream: schedule, pacing, and slices of work.

pub mod outbox;
mod pacer;

use std::time::Instant;

use crate::engine::fate::{Fate, RepeatFinder};
use crate::engine::{Board, check_generation};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::resources::{Load, Owned, Resources};
use crate::view::Camera;
use outbox::{End, Sender};
pub use pacer::Pacer;

/// Which generations to send, and when.
pub struct Schedule {
    pub start: Option<u64>,
    pub end: Option<u64>,
    pub stride: u64,
    pub pacer: Option<Pacer>,
    pub stop_when_settled: bool,
}

impl Schedule {
    /// Checks it against the board's generation, and returns the first to send.
    pub fn first_generation(&self, board: u64) -> Result<u64> {
        let checked = |field, generation: u64| {
            check_generation(generation.into()).map_err(|e| e.in_field(field))
        };
        let start = checked("start_generation", self.start.unwrap_or(board))?;
        if start < board {
            let message = format!("{start} is before the board, which is generation {board}");
            return Err(Error::invalid("start_generation", message));
        }
        match self.end.map(|end| checked("end_generation", end)).transpose()? {
            Some(end) if end < start => Err(Error::invalid(
                "end_generation",
                format!("{end} is before the start, generation {start}"),
            )),
            _ => Ok(start),
        }
    }
}

pub struct Simulation<H> {
    board: Board,
    camera: Camera,
    schedule: Schedule,
    origin: u64,
    /// The generation of the next frame.
    target: u64,
    finder: Option<Box<RepeatFinder>>,
    fate: Option<Fate>,
    outbox: Sender<H>,
}

/// Why a slice of work ended.
enum Pause {
    /// Others may want the thread, or the outbox is full.
    Yield,
    Until(Instant),
    Done,
}

impl<H: Send + 'static> Simulation<H> {
    pub fn new(
        board: Board,
        camera: Camera,
        schedule: Schedule,
        outbox: Sender<H>,
    ) -> Result<Self> {
        let (origin, target) = (board.generation(), schedule.first_generation(board.generation())?);
        Ok(Self { board, camera, schedule, origin, target, finder: None, fate: None, outbox })
    }

    /// Sends every frame. Dropping the future stops the work within a few milliseconds.
    pub async fn run(self, resources: &Resources) -> Result<()> {
        let mut this = Owned::new(self);
        loop {
            let load = this.load();
            let before = this.board.generation();
            let pause =
                this.work(&resources.cores, load, move |this, host| this.slice(load, host)).await?;
            metrics::counter!("lifestream_generations_total")
                .increment(this.board.generation() - before);
            match pause {
                Pause::Done => return Ok(()),
                Pause::Until(due) => tokio::time::sleep_until(due.into()).await,
                Pause::Yield if load == Load::Light && this.outbox.has_room() => {
                    tokio::task::yield_now().await
                }
                Pause::Yield => {}
            }
            this.outbox.room(resources.stall_timeout).await?;
        }
    }

    /// How heavy the next frame may be.
    fn load(&self) -> Load {
        let generations = self.target - self.board.generation();
        let mut cost =
            self.board.stepping_cost(generations).saturating_add(self.camera.cost(&self.board));
        if self.schedule.stop_when_settled {
            // Proving a repeat may replay everything so far.
            let replay = self.board.words().saturating_mul(self.target - self.origin + 1);
            cost = cost.saturating_add(replay);
        }
        if generations > 0 && self.schedule.pacer.is_none() {
            // Flat out, a batch is one piece of work, and long slices serve it better.
            cost = cost.saturating_mul(self.outbox.batch().min(64) as u64);
        }
        Load::of(cost)
    }

    fn slice(&mut self, load: Load, host: &dyn Host) -> Result<Pause> {
        let deadline = Instant::now() + load.slice();
        loop {
            if !self.camera.is_in_mid_frame() {
                let may_grow = self.target != self.board.generation()
                    && self.board.setup().shape.size().is_none();
                self.reach_target(host)?;
                if let Some(due) = self.schedule.pacer.as_ref().and_then(Pacer::wait) {
                    return Ok(Pause::Until(due));
                }
                if may_grow && load == Load::Light && self.load() == Load::Heavy {
                    return Ok(Pause::Yield);
                }
                self.schedule.pacer.iter_mut().for_each(Pacer::tick);
            }
            let part = self.camera.next_part(&self.board, host)?;
            let is_last_part = !part.more;
            let end = self.end().filter(|_| is_last_part);
            let has_room = self.outbox.push(part, end)?;
            if end.is_some() {
                return Ok(Pause::Done);
            }
            if is_last_part {
                let next = u128::from(self.target) + u128::from(self.schedule.stride);
                self.target =
                    check_generation(next.min(self.schedule.end.map_or(next, u128::from)))?;
            }
            if !has_room
                || Instant::now() >= deadline
                || (load == Load::Light && self.load() == Load::Heavy)
            {
                return Ok(Pause::Yield);
            }
        }
    }

    fn reach_target(&mut self, host: &dyn Host) -> Result<()> {
        if self.schedule.stop_when_settled && self.fate.is_none() {
            self.watch_for_repeats(host)?;
        }
        match self.target - self.board.generation() {
            0 => Ok(()),
            1 if self.schedule.stride == 1 => self.board.step(host),
            unseen => self.board.advance(unseen, host),
        }
    }

    /// Steps to the target, or until the fate is known.
    fn watch_for_repeats(&mut self, host: &dyn Host) -> Result<()> {
        let finder = match &mut self.finder {
            Some(finder) => finder,
            none => {
                let finder = none.insert(RepeatFinder::new(&self.board, host)?.into());
                self.fate = finder.observe(&mut self.board, host)?;
                finder
            }
        };
        while self.fate.is_none() && self.board.generation() < self.target {
            self.board.step(host)?;
            self.fate = finder.observe(&mut self.board, host)?;
        }
        Ok(())
    }

    fn end(&self) -> Option<End> {
        let reached = (self.schedule.end == Some(self.target)).then_some(End::Reached);
        self.fate.map(End::Settled).or(reached)
    }
}
