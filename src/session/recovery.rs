//! Rebuilding a session's board from what is stored.

use super::Sessions;
use super::history::Head;
use super::horizon::Horizon;
use super::record::Position;
use super::replay::Replay;
use crate::engine::Board;
use crate::error::{Error, Reason, Result};
use crate::work::{Account, Turn, Work};

impl Sessions {
    /// An account for a board that is being rebuilt. What was stored must open whatever the limit
    /// is now, so the limit applies only after [`Self::tidy`], to growth.
    pub(super) fn roomy_account(&self, work: &Work) -> Account {
        let account = self.session_account(work);
        let roomy_bytes = self.limits.max_session_bytes.saturating_mul(4);
        account.set_limit(self.resources.max_board_bytes.max(roomy_bytes));
        account
    }

    /// Readies a board on a roomy account to be stepped within a session's limit.
    pub(super) async fn tidy(&self, work: &Work, mut board: Board) -> Result<Board> {
        let (limit, account) = (self.limits.max_session_bytes, board.setup().account.clone());
        account.set_limit(limit.saturating_mul(3));
        let board = work.run(move |turn| board.tidy(limit, turn).map(|()| board)).await?;
        account.set_limit(limit);
        Ok(board)
    }

    /// The board at `target`, on a roomy account.
    pub(super) async fn replay(&self, work: &Work, head: &Head, target: Position) -> Result<Board> {
        let mut replay = Replay::begin(self, work, head, target, self.roomy_account(work)).await?;
        replay.run_to(self, work, head, target, &mut None).await?;
        Ok(replay.into_board())
    }

    /// The board at `target`, ready to run.
    pub(super) async fn rebuild(
        &self,
        work: &Work,
        head: &Head,
        target: Position,
    ) -> Result<Board> {
        self.tidy(work, self.replay(work, head, target).await?).await
    }

    /// The board at or after every generation that the last owner may have shown.
    pub(super) async fn recover(&self, work: &Work, head: &Head) -> Result<Board> {
        let (stored, horizon) = (head.status.position, head.horizon);
        let at = |generation| Position { generation, ..stored };
        if horizon.cell_steps.is_none() {
            match self.rebuild(work, head, at(horizon.generation)).await {
                Err(error) if error.reason() == Reason::Overflow => {}
                outcome => return outcome,
            }
        }
        let board = self.replay(work, head, stored).await?;
        match work.run(move |turn| step_to(horizon, board, turn)).await? {
            Reached::Horizon(board) => self.tidy(work, *board).await,
            // The last owner met the same overflow, so it showed nothing beyond it.
            Reached::OverflowAfter(last) => self.rebuild(work, head, at(last)).await,
        }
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
