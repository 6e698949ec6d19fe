//! Reading an edit's cells. The caller does this, so that the session does not wait for it.

use std::sync::Arc;

use super::record::Edit;
use super::{Sessions, cells};
use crate::engine::Rect;
use crate::error::{Error, Result};
use crate::pattern::{Loader, draw_points};
use crate::work::{Account, Reservation, Turn, Work};

/// An edit as it was requested. Cells are lists of x and of y.
pub struct EditSpec {
    pub clear_all: bool,
    pub clear: (Vec<i64>, Vec<i64>),
    pub set: (Vec<i64>, Vec<i64>),
    pub stamp: Option<(String, (i64, i64))>,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
}

/// An edit whose cells have been read, and what it expects to find.
pub struct Change {
    pub edit: Edit,
    /// How far the cells of each field reach.
    pub reach: Vec<(&'static str, Rect)>,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
    _memory: Reservation,
}

impl Sessions {
    pub async fn prepare(
        &self,
        spec: EditSpec,
        work: &Work,
        may_be_light: bool,
    ) -> Result<Arc<Change>> {
        let (resources, account) = (self.resources.clone(), self.session_account(work));
        let scratch = resources.board_account(work);
        let read = move |turn: &Turn| spec.read(&resources.loader(&account, turn), &scratch);
        work.attempt(may_be_light, read).await.map(Arc::new)
    }
}

impl EditSpec {
    /// The loader's account has a session's limit.
    fn read(&self, loader: &Loader, scratch: &Account) -> Result<Change> {
        let points = |(x, y): &(Vec<i64>, Vec<i64>)| draw_points(x, y, scratch, loader.host);
        let mut drawn =
            vec![("clear_cells", points(&self.clear)), ("set_cells", points(&self.set))];
        drawn.extend(self.stamp.iter().map(|(text, at)| ("stamp", loader.stamp(text, *at))));
        let (mut drawings, mut reach) = (Vec::new(), Vec::new());
        for (field, drawing) in drawn {
            let drawing = drawing.map_err(|error| error.in_field(field))?;
            if drawing.word_count() > loader.account.limit() / 4 {
                let too_large = loader.account.exceeded(drawing.word_count().saturating_mul(8));
                return Err(Error::from(too_large).in_field(field));
            }
            reach.extend(drawing.bounds().map(|bounds| (field, bounds)));
            drawings.push(drawing);
        }
        let (clear, set) = drawings.split_at(1);
        let clear = cells::save_words(clear, scratch, loader.host)?;
        let set = cells::save_words(set, scratch, loader.host)?;
        let Self { clear_all, expected_generation, expected_revision, .. } = *self;
        Ok(Change {
            _memory: scratch.reserve((clear.len() + set.len()) as u64)?,
            edit: Edit { clear_all, clear, set },
            reach,
            expected_generation,
            expected_revision,
        })
    }
}
