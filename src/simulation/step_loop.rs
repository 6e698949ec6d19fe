//! The heart of Lifestream: one task holds a board, and for each frame it marks the cells that
//! change, commits the changes in place, and sends the result.
//!
//! Streams, sessions and the replay of a session's history all run this loop. They differ only
//! in their [`Script`], which says how far away the next frame is and where it goes.

use std::ops::ControlFlow::{self, Break};
use std::time::Instant;

use crate::engine::Board;
use crate::error::Result;
use crate::work::{Halt, OutOfMemory, Owned, Turn, Work};

/// A light turn goes one step at a time, so that it can stop. Longer skips have faster means.
const LONGEST_LIGHT_SKIP: u64 = 256;

pub struct Simulation<S> {
    pub board: Board,
    pub script: S,
}

impl<S: Script> Simulation<S> {
    /// Steps and sends for one turn.
    pub fn step_loop(&mut self, turn: &Turn) -> Result<Pause> {
        let Self { board, script } = self;
        loop {
            let stepped = match script.next_move(board, turn)? {
                Move::Pause(pause) => return Ok(pause),
                Move::Stay => Ok(()),
                // Pass one marks the cells that flip, and pass two commits the flips.
                Move::Step => board.step(turn.patient_host()),
                Move::Skip(count) if !turn.is_light() => Ok(board.advance(count, turn)?),
                Move::Skip(..=LONGEST_LIGHT_SKIP) => board.step(turn.patient_host()),
                Move::Skip(_) => return Err(turn.move_to_worker().into()),
            };
            match stepped {
                Ok(()) => {}
                Err(Halt::OutOfMemory(shortage)) => return Ok(Pause::OutOfMemory(shortage)),
                Err(Halt::Spoiled(error)) => return Err(error),
            }

            if let Break(pause) = script.send(board, turn)? {
                return Ok(pause);
            }
            if script.should_yield(turn) || (turn.is_light() && !board.is_small()) {
                return Ok(Pause::Yield);
            }
        }
    }
}

impl<S: Script> Owned<Simulation<S>> {
    /// Runs the loop for one turn: right here while its turns are brief, and else on a worker
    /// thread. A step cannot start over, so only small boards are stepped here.
    pub async fn take_turn(&mut self, work: &Work) -> Result<Pause> {
        let may_be_light = S::MAY_BE_LIGHT && self.board.is_small();
        self.resume(work, may_be_light, |simulation, turn| {
            let pause = simulation.step_loop(turn);
            simulation.script.end_turn();
            pause
        })
        .await
    }
}

/// What a simulation shows, when, and to whom.
pub trait Script: Send + 'static {
    /// Whether its methods can be interrupted, and then called again on a worker thread.
    const MAY_BE_LIGHT: bool;

    fn next_move(&mut self, board: &mut Board, turn: &Turn) -> Result<Move>;

    /// Called after each move. It sends the board, or one part of it, if a frame is due.
    fn send(&mut self, board: &mut Board, turn: &Turn) -> Result<ControlFlow<Pause>>;

    /// Whether to end the turn before the next move.
    fn should_yield(&self, turn: &Turn) -> bool {
        turn.is_over()
    }

    /// Called after each turn, even one that failed.
    fn end_turn(&mut self) {}
}

pub enum Move {
    /// The board as it stands has not been sent yet.
    Stay,
    /// One generation, by mark and commit.
    Step,
    /// Generations that nobody will see, by the fastest exact means.
    Skip(u64),
    Pause(Pause),
}

/// Why a turn ended. In every case the board is whole.
pub enum Pause {
    /// There is more to do, once others have had the thread and the client has made room.
    Yield,
    /// The next frame is not due yet.
    Until(Instant),
    /// The next generation does not fit in memory.
    OutOfMemory(OutOfMemory),
    Done,
}
