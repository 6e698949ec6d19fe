//! The heart of Lifestream: one task holds a board, and for each frame it marks the cells that
//! change, commits the changes in place, and sends the result.
//!
//! Streams, sessions and the replay of a session's history all run this loop. They differ only
//! in their [`Script`], which says how far away the next frame is and where it goes.

use std::ops::ControlFlow::{self, Break};
use std::time::Instant;

use crate::engine::Board;
use crate::error::Result;
use crate::work::{Cost, Halt, OutOfMemory, TaskState, Turn, Work};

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
                // Pass one marks the cells that flip, and pass two commits the flips. Both are
                // in `mark_pairs`, in `engine/kernel/circuit.rs`.
                Move::Step => board.step(turn),
                Move::Skip(count) => {
                    let visit = &mut |board: &Board| script.during_skip(board, turn);
                    Ok(board.advance_through(count, turn, visit)?)
                }
            };
            match stepped {
                Ok(()) => {}
                Err(Halt::OutOfMemory(shortage)) => return Ok(Pause::OutOfMemory(shortage)),
                Err(Halt::Spoiled(error)) => return Err(error),
            }

            if let Break(pause) = script.send(board, turn)? {
                return Ok(pause);
            }
            if script.should_yield(turn) {
                return Ok(Pause::Yield);
            }
        }
    }
}

impl<S: Script> TaskState<Simulation<S>> {
    /// Waits to be scheduled, and runs the loop for one turn.
    pub async fn take_turn(&mut self, work: &Work) -> Result<Pause> {
        let cost = self.script.cost_of_turn(&self.board);
        self.compute(work, cost, |simulation, turn| {
            let pause = simulation.step_loop(turn);
            simulation.script.end_turn();
            pause
        })
        .await
    }
}

/// What a simulation shows, when, and to whom.
pub trait Script: Send + 'static {
    /// An upper bound on the work until the turn can end, which decides its thread.
    fn cost_of_turn(&self, board: &Board) -> Cost;

    fn next_move(&mut self, board: &mut Board, turn: &Turn) -> Result<Move>;

    /// Called now and then during a skip, to save a checkpoint or tell of progress.
    fn during_skip(&mut self, _board: &Board, _turn: &Turn) -> Result<()> {
        Ok(())
    }

    /// Called after each move. It sends the board, or one part of it, if a frame is due.
    fn send(&mut self, board: &mut Board, turn: &Turn) -> Result<ControlFlow<Pause>>;

    /// Whether to end the turn before the next move.
    fn should_yield(&self, turn: &Turn) -> bool {
        turn.is_over()
    }

    /// Called at the end of `take_turn`, even if the turn failed.
    fn end_turn(&mut self) {}
}

pub enum Move {
    /// The board as it stands has not been sent yet.
    Stay,
    /// One generation, by mark and commit.
    Step,
    /// Advance this many generations by the fastest exact method, sending none in between.
    Skip(u64),
    Pause(Pause),
}

/// Why a turn ended. In every case the board is intact.
pub enum Pause {
    /// There is more to do, once others have had the thread and the client has made room.
    Yield,
    /// The next frame is not due yet.
    Until(Instant),
    /// The next generation does not fit in memory.
    OutOfMemory(OutOfMemory),
    Done,
}
