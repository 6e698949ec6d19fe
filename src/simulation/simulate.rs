//! The script of a `Simulate` call: which generations it sends, at what pace, and when it ends.

use std::num::Saturating;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use super::outbox::{End, Sender};
use super::{Move, Pacer, Pause, Script, SentCheckpoints, Simulation, Timeline};
use crate::engine::fate::{Fate, RepeatFinder};
use crate::engine::{Board, check_generation};
use crate::error::{Error, Result};
use crate::view::Camera;
use crate::work::{Cost, INLINE_TURN, TaskState, Turn, UNKNOWN_COST, Work};

/// A turn can end after any frame, so an unpaced stream counts only this many. The tiniest frames
/// then stay on the network thread: one a message, they cost more to hand over than to compute.
const UNPACED_FRAMES_COUNTED: u64 = 32;

/// Which generations to send, and when.
pub struct Schedule {
    pub start: Option<u64>,
    pub end: Option<u64>,
    pub stride: u64,
    pub pacer: Option<Pacer>,
    pub stop_when_settled: bool,
    /// Whether a periodic pattern plus escaping spaceships counts as settled.
    pub stop_when_escaping: bool,
    pub checkpoints: Option<SentCheckpoints>,
}

impl Schedule {
    /// Validates the schedule against the board's generation, and returns the first one to send.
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

pub struct Simulate<H> {
    camera: Camera,
    schedule: Schedule,
    timeline: Timeline,
    /// The generation of the next frame.
    target: u64,
    /// Whether the pacer has allowed that frame.
    pacer_has_ticked: bool,
    /// Whether it is too late for a checkpoint before that frame.
    has_begun_frame: bool,
    finder: Option<Box<RepeatFinder>>,
    fate: Option<Fate>,
    outbox: Sender<H>,
}

impl<H: Send + 'static> Simulate<H> {
    pub fn simulation(
        board: Board,
        camera: Camera,
        schedule: Schedule,
        timeline: Timeline,
        outbox: Sender<H>,
    ) -> Result<Simulation<Self>> {
        let target = schedule.first_generation(board.generation())?;
        let script = Self {
            camera,
            schedule,
            timeline,
            target,
            pacer_has_ticked: false,
            has_begun_frame: false,
            finder: None,
            fate: None,
            outbox,
        };
        Ok(Simulation { board, script })
    }

    /// While this holds, every generation must be observed, sent or not, so none can be skipped.
    fn is_looking_for_fate(&self) -> bool {
        self.schedule.stop_when_settled && self.fate.is_none()
    }

    fn has_observed(&self, board: &Board) -> bool {
        self.finder.as_ref().is_some_and(|finder| finder.has_observed(board))
    }

    fn end(&self) -> Option<End> {
        let reached = (self.schedule.end == Some(self.target)).then_some(End::Reached);
        self.fate.map(End::Settled).or(reached)
    }
}

impl<H: Send + 'static> Script for Simulate<H> {
    fn cost_of_turn(&self, board: &Board) -> Cost {
        let Schedule { end, stride, pacer, ref checkpoints, .. } = self.schedule;
        if self.is_looking_for_fate()
            || checkpoints.is_some()
            || !self.timeline.only_steps_to(board, self.target)
        {
            return UNKNOWN_COST;
        }
        let left = end.map_or(u64::MAX, |end| (end - self.target).div_ceil(stride) + 1);
        let unpaced = if self.outbox.is_batched() { u64::MAX } else { UNPACED_FRAMES_COUNTED };
        let due = pacer.map_or(unpaced, |pacer| pacer.events_within(INLINE_TURN).max(1));
        // After its last frame that is due, a stream steps to the next one, and only then pauses.
        let strides = Saturating(due.min(left - 1)) * Saturating(stride);
        let steps = Saturating(self.target - board.generation()) + strides;
        steps * board.step_cost() + Saturating(due.min(left)) * self.camera.frame_cost(board)
    }

    fn next_move(&mut self, board: &mut Board, turn: &Turn) -> Result<Move> {
        Ok(match self.timeline.approach(board, self.target, turn)? {
            0 => Move::Stay,
            _ if self.is_looking_for_fate() && !self.has_observed(board) => Move::Stay,
            _ if self.is_looking_for_fate() => Move::Step,
            1 if self.schedule.stride == 1 => Move::Step,
            unseen => Move::Skip(unseen),
        })
    }

    fn during_skip(&mut self, board: &Board, turn: &Turn) -> Result<()> {
        self.outbox.report_progress(board.generation());
        self.timeline.passing(board, turn)
    }

    fn send(&mut self, board: &mut Board, turn: &Turn) -> Result<ControlFlow<Pause>> {
        if self.is_looking_for_fate() && !self.has_observed(board) {
            let finder = match &mut self.finder {
                Some(finder) => finder,
                none => {
                    let finder = RepeatFinder::new(board, &board.setup().account, turn)?;
                    none.insert(finder.noticing_escape(self.schedule.stop_when_escaping).into())
                }
            };
            self.fate = finder.observe(board, turn)?;
        }
        if board.generation() < self.target {
            self.outbox.report_progress(board.generation());
            return Ok(Continue(()));
        }
        if let Some(pacer) = self.schedule.pacer.as_mut().filter(|_| !self.pacer_has_ticked) {
            if let Some(due) = pacer.wait() {
                return Ok(Break(Pause::Until(due)));
            }
            pacer.tick();
            self.pacer_has_ticked = true;
        }

        let is_end = self.end().is_some();
        if let Some(checkpoints) =
            self.schedule.checkpoints.as_mut().filter(|_| !self.has_begun_frame)
        {
            let part = checkpoints.next_part(board, is_end, turn)?;
            self.has_begun_frame = part.as_ref().is_none_or(|part| !part.more);
            if let Some(part) = part {
                return self.outbox.push(part, None).map(|_| Break(Pause::Yield));
            }
        }

        let mut part = self.camera.next_part(board, turn)?;
        part.lacks_checkpoint =
            self.schedule.checkpoints.as_mut().is_some_and(SentCheckpoints::take_warning);
        let is_last_part = !part.more;
        let end = self.end().filter(|_| is_last_part);
        let has_room = self.outbox.push(part, end)?;
        if end.is_some() {
            return Ok(Break(Pause::Done));
        }
        if is_last_part {
            let next = u128::from(self.target) + u128::from(self.schedule.stride);
            self.target = check_generation(next.min(self.schedule.end.map_or(next, u128::from)))?;
            (self.pacer_has_ticked, self.has_begun_frame) = (false, false);
        }
        Ok(if has_room { Continue(()) } else { Break(Pause::Yield) })
    }

    fn should_yield(&self, turn: &Turn) -> bool {
        turn.is_needed_by_others()
    }
}

impl<H: Send + 'static> Simulation<Simulate<H>> {
    /// Sends every frame. Dropping the future stops the work within a few milliseconds.
    pub async fn run(self, work: Work, stall_timeout: Duration) -> Result<()> {
        let generations = metrics::counter!("lifestream_generations_total");
        let mut simulation = TaskState::new(self);
        loop {
            let before = simulation.board.generation();
            let pause = simulation.take_turn(&work).await?;
            work.mark_begun();
            generations.increment(simulation.board.generation() - before);
            let computed = std::mem::take(&mut simulation.busy);
            simulation.script.timeline.add_computing_time(computed);
            simulation
                .script
                .schedule
                .checkpoints
                .iter_mut()
                .for_each(|due| due.end_turn(computed));
            match pause {
                Pause::Yield => {}
                Pause::Until(due) => tokio::time::sleep_until(due.into()).await,
                // Fail rather than wait: streams waiting for each other's memory could deadlock.
                Pause::OutOfMemory(shortage) => return Err(shortage.into()),
                Pause::Done => return Ok(()),
            }
            simulation.script.outbox.room(stall_timeout).await?;
        }
    }
}
