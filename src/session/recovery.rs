//! Rebuilding a session's board from what is stored.

use super::Sessions;
use super::history::Head;
use super::record::Position;
use super::replay::Replay;
use crate::engine::Board;
use crate::error::{Error, Reason, Result};
use crate::work::{Turn, Work};

impl Sessions {
    /// The board at `target`.
    pub(super) async fn rebuild(
        &self,
        work: &Work,
        head: &Head,
        target: Position,
    ) -> Result<Board> {
        // What was stored must open whatever the limit is now. The limit applies to growth.
        let limit = self.limits.max_session_bytes;
        let account = self.session_account(work);
        account.set_limit(self.resources.max_board_bytes.max(4 * limit));
        let mut replay = Replay::begin(self, work, head, target, account.clone()).await?;
        replay.run_to(self, work, head, target, &mut None).await?;
        account.set_limit(3 * limit);
        let mut board = replay.into_board();
        let board = work.run(move |turn| board.tidy(limit, turn).map(|()| board)).await?;
        account.set_limit(limit);
        Ok(board)
    }

    /// The board at or after every generation that the last owner may have shown.
    pub(super) async fn recover(&self, work: &Work, head: &Head) -> Result<Board> {
        let at = |generation| Position { generation, ..head.status.position };
        match self.rebuild(work, head, at(head.horizon)).await {
            // The last owner met the same overflow, so it showed nothing beyond it.
            Err(error) if error.reason() == Reason::Overflow => {
                let board = self.rebuild(work, head, head.status.position).await?;
                let horizon = head.horizon;
                let last = work.run(move |turn| last_before_overflow(board, horizon, turn)).await?;
                self.rebuild(work, head, at(last)).await
            }
            outcome => outcome,
        }
    }
}

/// The last generation before the board leaves the plane or the generations run out.
fn last_before_overflow(mut board: Board, horizon: u64, turn: &Turn) -> Result<u64> {
    while board.generation() < horizon {
        match board.step(turn).map_err(Error::from) {
            Err(error) if error.reason() == Reason::Overflow => break,
            outcome => outcome?,
        }
    }
    Ok(board.generation())
}
