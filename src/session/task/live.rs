//! The script of a running session: step by its clock, up to the horizon, and show each
//! generation to its feeds.

use std::num::Saturating;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::{Arc, Weak};

use tokio::sync::watch;

use super::feeds::Feeds;
use super::picture::{FrameCache, Picture, Snapshot};
use super::settling::Settling;
use crate::engine::Board;
use crate::error::Result;
use crate::session::history::Horizon;
use crate::session::state::{Position, Status};
use crate::simulation::{Move, Pacer, Pause, Script, Simulation};
use crate::view::View;
use crate::work::{Account, Cost, Host, INLINE_TURN, Turn, UNKNOWN_COST};

/// A turn ends once any feed has this many bytes of unsent frames.
const BATCH_BYTES: u64 = 64 << 10;

pub struct Live {
    pub revision: u64,
    pub pacer: Pacer,
    /// What is left of the stored horizon.
    pub horizon: Horizon,
    pub feeds: Feeds,
    /// None unless the session is to act when its board settles.
    pub settling: Option<Settling>,
    /// The last position that was shown, and its population. The board is ahead of it only
    /// while a change is being saved.
    shown: (Position, u64),
    status: watch::Sender<Status>,
    /// `cache` and `snapshot` are both of the shown position.
    cache: Option<FrameCache>,
    snapshot: Weak<Snapshot>,
}

impl Simulation<Live> {
    /// The starting board counts as already shown, so no frame is sent for it.
    pub fn live(board: Board, revision: u64, status: watch::Sender<Status>) -> Self {
        let position = Position { generation: board.generation(), revision };
        let pacer = Pacer::after_one_interval(status.borrow().settings.generations_per_second);
        let script = Live {
            revision,
            pacer,
            horizon: Horizon::default(),
            feeds: Feeds::new(),
            settling: None,
            shown: (position, board.population()),
            status,
            cache: None,
            snapshot: Weak::new(),
        };
        Self { board, script }
    }

    pub fn position(&self) -> Position {
        self.script.position(&self.board)
    }

    pub fn cache(&mut self) -> &FrameCache {
        self.script.cache.get_or_insert_default()
    }

    /// A cached frame for this view, or else a copy of the board that another caller still holds.
    pub fn shared_picture(&mut self, view: View) -> Option<Picture> {
        let drawn = self.cache().get(&view).map(Picture::Drawn);
        drawn.or_else(|| self.script.snapshot.upgrade().map(Picture::ToDraw))
    }

    /// A picture from a new copy of the board, which `account` pays for.
    pub fn new_picture(&mut self, account: &Account, host: &dyn Host) -> Result<Picture> {
        let (board, cache) = (self.board.copy_to(account, host)?, self.cache().clone());
        let snapshot = Arc::new(Snapshot { board, revision: self.script.revision, cache });
        self.script.snapshot = Arc::downgrade(&snapshot);
        Ok(Picture::ToDraw(snapshot))
    }
}

impl Live {
    fn position(&self, board: &Board) -> Position {
        Position { generation: board.generation(), revision: self.revision }
    }
}

impl Script for Live {
    fn cost_of_turn(&self, board: &Board) -> Cost {
        let due = Saturating(self.pacer.events_within(INLINE_TURN).max(1));
        match self.settling {
            Some(_) => UNKNOWN_COST,
            None => due * (board.step_cost() + self.feeds.frame_cost(board)),
        }
    }

    fn next_move(&mut self, board: &mut Board, turn: &Turn) -> Result<Move> {
        Ok(if self.shown.0 != self.position(board) {
            Move::Stay
        } else if !self.horizon.allows_step(board) {
            Move::Pause(Pause::Done)
        } else if let Some(due) = self.pacer.wait() {
            Move::Pause(Pause::Until(due))
        } else if let Some(settling) = &mut self.settling
            && settling.observe(board, turn)?
        {
            Move::Pause(Pause::Done)
        } else {
            self.pacer.tick();
            self.horizon.count_step(board);
            Move::Step
        })
    }

    fn send(&mut self, board: &mut Board, turn: &Turn) -> Result<ControlFlow<Pause>> {
        self.shown = (self.position(board), board.population());
        (self.cache, self.snapshot) = (None, Weak::new());
        let batch_bytes = self.feeds.add_frame(board, self.revision, turn);
        Ok(if batch_bytes < BATCH_BYTES { Continue(()) } else { Break(Pause::Yield) })
    }

    fn end_turn(&mut self) {
        self.status.send_if_modified(|status| {
            let has_moved = status.position != self.shown.0;
            (status.position, status.population) = self.shown;
            has_moved
        });
        self.feeds.publish();
    }
}
