//! Loading the board of a `LifeService` call.

use std::sync::Arc;

use super::{Call, reply};
use crate::engine::Board;
use crate::error::Result;
use crate::pattern::{BoardSpec, Kind, spell};
use crate::proto::BoardInfo;
use crate::resources::Resources;
use crate::simulation::{Cache, CacheKey};
use crate::view::{View, ViewSpec};
use crate::work::Turn;

/// A request's board and view, before the pattern is parsed.
pub struct Input {
    pub resources: Arc<Resources>,
    pub cache: Option<Arc<Cache>>,
    pub call: Arc<Call>,
    pub board: BoardSpec,
    pub view: ViewSpec,
}

pub struct Loaded {
    pub board: Board,
    pub view: View,
    pub kind: Kind,
    pub info: BoardInfo,
    pub cache_key: Option<CacheKey>,
}

impl Input {
    pub fn load(self, turn: &Turn) -> Result<Loaded> {
        let account = self.resources.board_account(&self.call.work);
        let (board, reading) = self.resources.loader(&account, turn).load(&self.board)?;
        let setup = board.setup();
        let future = (&self.board, spell(&setup.rule, setup.shape), setup.rule.table());
        let cache_key =
            self.cache.as_ref().map(|cache| cache.key(&self.call.work.caller.id, future));
        drop(self.board);
        self.call.request_memory().shrink_to(0);
        let view = self.view.resolve(reading.kind, setup.shape, &setup.rule)?;
        let info = reply::info(setup.shape, &setup.rule, view.encoding);
        let format = reading.format.unwrap_or_default().into();
        let info = BoardInfo { format, warnings: reading.warnings, ..info };
        Ok(Loaded { board, view, kind: reading.kind, info, cache_key })
    }
}
