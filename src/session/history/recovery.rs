//! Rebuilding a session's board from what is stored.

use super::head::Head;
use super::horizon::Horizon;
use super::replay::Replay;
use crate::engine::Board;
use crate::error::{Error, Reason, Result};
use crate::session::backend::Backend;
use crate::session::state::Position;
use crate::work::{Turn, UNKNOWN_COST, Work};

/// Shrinks a board built on a [`Backend::recovery_account`], then restores the usual session limit.
pub async fn compact(backend: &Backend, work: &Work, mut board: Board) -> Result<Board> {
    let (limit, account) = (backend.limits.max_session_bytes, board.setup().account.clone());
    account.set_limit(limit.saturating_mul(3));
    let board =
        work.run(UNKNOWN_COST, move |turn| board.compact(limit, turn).map(|()| board)).await?;
    account.set_limit(limit);
    Ok(board)
}

/// The board at `target`, on a [`Backend::recovery_account`].
pub async fn replay(
    backend: &Backend,
    work: &Work,
    head: &Head,
    target: Position,
) -> Result<Board> {
    let mut replay =
        Replay::begin(backend, work, head, target, backend.recovery_account(work)).await?;
    replay.run_to(backend, work, head, target, &mut None).await?;
    Ok(replay.into_board())
}

/// The board at `target`, ready to run.
pub async fn rebuild(
    backend: &Backend,
    work: &Work,
    head: &Head,
    target: Position,
) -> Result<Board> {
    compact(backend, work, replay(backend, work, head, target).await?).await
}

/// The board at the stored horizon, so at or past every generation that the last owner showed.
pub async fn recover(backend: &Backend, work: &Work, head: &Head) -> Result<Board> {
    let (stored, horizon) = (head.status.position, head.horizon);
    let at = |generation| Position { generation, ..stored };
    if horizon.cell_steps.is_none() {
        match rebuild(backend, work, head, at(horizon.generation)).await {
            Err(error) if error.reason() == Reason::Overflow => {}
            outcome => return outcome,
        }
    }
    let board = replay(backend, work, head, stored).await?;
    match work.run(UNKNOWN_COST, move |turn| step_to(horizon, board, turn)).await? {
        Reached::Horizon(board) => compact(backend, work, *board).await,
        // The last owner met the same overflow, so it showed nothing beyond it.
        Reached::OverflowAfter(last) => rebuild(backend, work, head, at(last)).await,
    }
}

enum Reached {
    Horizon(Box<Board>),
    /// After this generation, the board leaves the plane or the generations run out.
    OverflowAfter(u64),
}

fn step_to(mut horizon: Horizon, mut board: Board, turn: &Turn) -> Result<Reached> {
    while horizon.allows_step(&board) {
        horizon.count_step(&board);
        let generation = board.generation();
        match board.step(turn).map_err(Error::from) {
            Err(error) if error.reason() == Reason::Overflow => {
                return Ok(Reached::OverflowAfter(generation));
            }
            outcome => outcome?,
        }
    }
    Ok(Reached::Horizon(board.into()))
}
