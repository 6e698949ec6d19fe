//! Noticing that a running session's board has died out or repeats.

use std::time::Duration;

use crate::engine::Board;
use crate::engine::fate::RepeatFinder;
use crate::error::Result;
use crate::work::{Account, Host};

/// A repeat is proved by replaying, while the session's calls wait. So the search starts over
/// after this much computing, and a period that takes longer than this goes unnoticed.
const LONGEST_SEARCH: Duration = Duration::from_secs(2);

/// The search for a repeat since the last edit, manual step or change of settings.
pub struct Settling {
    pub has_settled: bool,
    finder: Option<Box<RepeatFinder>>,
    /// For copies of the board.
    account: Account,
    computed: Duration,
}

impl Settling {
    pub fn new(account: Account) -> Self {
        Self { has_settled: false, finder: None, account, computed: Duration::ZERO }
    }

    /// Takes each generation in turn, and says whether the board has settled.
    pub fn observe(&mut self, board: &mut Board, host: &dyn Host) -> Result<bool> {
        let finder = match &mut self.finder {
            Some(finder) => finder,
            none => none.insert(RepeatFinder::new(board, &self.account, host)?.into()),
        };
        if !finder.has_observed(board) {
            self.has_settled = finder.observe(board, host)?.is_some();
        }
        Ok(self.has_settled)
    }

    pub fn add_computing_time(&mut self, time: Duration) {
        self.computed += time;
        if self.computed > LONGEST_SEARCH {
            (self.finder, self.computed) = (None, Duration::ZERO);
        }
    }
}
