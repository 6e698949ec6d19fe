//! The script of a `Play` call: a board with a clock, credit and a timeline, steered by commands.

use std::num::Saturating;
use std::ops::ControlFlow::{self, Break, Continue};

use super::outbox::Sender;
use super::{Move, Pacer, Pause, Script, Timeline};
use crate::engine::{Board, check_generation};
use crate::error::Result;
use crate::view::Camera;
use crate::work::{Cost, INLINE_TURN, Turn, UNKNOWN_COST};

pub struct Clock {
    pub paused: bool,
    pub stride: u64,
    /// None means as fast as the client takes frames.
    pub pacer: Option<Pacer>,
    pub pause_at: Option<u64>,
}

/// What the loop is to do until it pauses with [`Pause::Done`].
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Reach the target, and send nothing.
    Reach,
    /// Send the target's frame, which uses no credit.
    Answer,
    /// Follow the clock, for as long as it and the credit allow.
    Run,
}

pub struct Play<H> {
    pub timeline: Timeline,
    pub camera: Camera,
    pub clock: Clock,
    /// None means that frames need none.
    pub credit: Option<u64>,
    pub goal: Goal,
    /// The generation that the board is at or is going to.
    pub target: u64,
    /// The last target that it arrived at.
    pub reached: u64,
    /// The clock has brought the board to `reached`, and no frame has shown that.
    pub owes_frame: bool,
    /// It goes out with the next frame.
    pub header: Option<H>,
    pub outbox: Sender<H>,
}

impl<H> Play<H> {
    /// Whether a command may change the board or the view now.
    pub fn is_between_frames(&self, board: &Board) -> bool {
        self.timeline.is_at(board, self.target) && !self.camera.is_in_mid_frame()
    }

    pub fn has_credit(&self) -> bool {
        self.credit != Some(0)
    }
}

impl<H: Send + 'static> Script for Play<H> {
    fn cost_of_turn(&self, board: &Board) -> Cost {
        let Clock { paused, stride, pacer, .. } = self.clock;
        let due = match pacer {
            _ if paused || self.goal != Goal::Run => 0,
            Some(pacer) => pacer.events_within(INLINE_TURN).max(1),
            None => self.credit.unwrap_or(u64::MAX),
        };
        let strides = Saturating(due) * Saturating(stride);
        if !self.timeline.only_steps_to(board, (Saturating(self.target) + strides).0)
            || self.target < board.generation()
        {
            return UNKNOWN_COST;
        }
        let steps = Saturating(self.target - board.generation()) + strides;
        steps * board.step_cost() + Saturating(due.max(1)) * self.camera.frame_cost(board)
    }

    fn next_move(&mut self, board: &mut Board, turn: &Turn) -> Result<Move> {
        let has_frame_to_send = self.owes_frame && self.has_credit();
        if self.goal == Goal::Run && !has_frame_to_send && self.timeline.is_at(board, self.target) {
            let Clock { paused, stride, pacer, pause_at } = &mut self.clock;
            match pacer {
                _ if *paused => return Ok(Move::Pause(Pause::Done)),
                None if self.credit == Some(0) => return Ok(Move::Pause(Pause::Done)),
                None => {}
                Some(pacer) => match pacer.wait() {
                    Some(due) => return Ok(Move::Pause(Pause::Until(due))),
                    None => pacer.tick(),
                },
            }
            let next = u128::from(self.target) + u128::from(*stride);
            let stop = pause_at.filter(|&stop| stop > self.target);
            self.target = check_generation(stop.map_or(next, |stop| next.min(stop.into())))?;
        }
        Ok(match self.timeline.approach(board, self.target, turn)? {
            0 => Move::Stay,
            1 => Move::Step,
            unseen => Move::Skip(unseen),
        })
    }

    fn during_skip(&mut self, board: &Board, turn: &Turn) -> Result<()> {
        self.outbox.report_progress(board.generation());
        self.timeline.passing(board, turn)
    }

    fn send(&mut self, board: &mut Board, turn: &Turn) -> Result<ControlFlow<Pause>> {
        if !self.timeline.is_at(board, self.target) {
            self.outbox.report_progress(board.generation());
            return Ok(Continue(()));
        }
        if self.goal == Goal::Run && self.reached != self.target {
            self.owes_frame = true;
            self.clock.paused |= self.clock.pause_at == Some(self.target);
        }
        self.reached = self.target;
        self.timeline.keep_way_back_to(self.reached);
        match self.goal {
            Goal::Reach => return Ok(Break(Pause::Done)),
            Goal::Run if !(self.owes_frame && self.has_credit()) => return Ok(Continue(())),
            Goal::Run | Goal::Answer => {}
        }
        let is_in_parts = self.camera.is_in_mid_frame();
        let part = self.camera.next_part(board, turn)?;
        let is_whole = !part.more;
        self.header.take().into_iter().for_each(|header| self.outbox.announce(header));
        let has_room = self.outbox.push(part, None)?;
        self.owes_frame &= !is_whole;
        match (self.goal, &mut self.credit) {
            (Goal::Answer, _) if is_whole => return Ok(Break(Pause::Done)),
            (Goal::Run, Some(credit)) if is_whole => *credit -= 1,
            _ => {}
        }
        // Commands wait for the end of a frame, so a turn must not run on into the next one's parts.
        Ok(if has_room && !(is_in_parts && is_whole) { Continue(()) } else { Break(Pause::Yield) })
    }
}
