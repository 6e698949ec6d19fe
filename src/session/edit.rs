//! Reading an edit's cells. The caller does this, so that the session does not wait for it.

use std::sync::Arc;

use super::record::Edit;
use super::{Action, Refusal, Sessions, Status, Target, Ticket, cells};
use crate::engine::{Board, Drawing, Orientation, Rect, Shape, Size};
use crate::error::{Error, Result};
use crate::pattern::{Format, Loader, Soup, draw_points};
use crate::work::{Account, Reservation, Turn, Work};

/// An edit as it was requested. Cells are lists of x and of y.
pub struct EditSpec {
    pub clear_all: bool,
    pub clear: (Vec<i64>, Vec<i64>),
    pub soup: Option<Soup>,
    pub set: (Vec<i64>, Vec<i64>),
    pub stamps: Vec<StampSpec>,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
}

pub struct StampSpec {
    /// Its place in the request's `stamps`, or None for `stamp`.
    pub index: Option<usize>,
    pub pattern: String,
    pub format: Option<Format>,
    pub corner: (i64, i64),
    pub orientation: Orientation,
    pub wraps: bool,
}

/// An edit whose cells have been read, and what it expects to find.
pub struct Change {
    pub edit: Edit,
    /// How far the cells of each part reach.
    reach: Vec<(Part, Rect)>,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
    _memory: Reservation,
}

/// A field of the request, and a place in it if it is a list.
#[derive(Clone, Copy)]
struct Part(&'static str, Option<usize>);

impl Part {
    fn blame(self, error: Error) -> Error {
        match self {
            Self(field, None) => error.in_field(field),
            Self(field, Some(index)) => error.in_field(field).in_item(format!("{field}[{index}]")),
        }
    }
}

impl Edit {
    /// Whether it only sets, clears or stamps cells.
    pub fn is_drawing(&self) -> bool {
        !self.clear_all && self.soup.is_none()
    }

    /// Replaces the whole of a finite board with a new soup.
    pub fn reseed(size: Size) -> Self {
        let soup = Soup { size, seed: uuid::Uuid::new_v4().as_u64_pair().1, density: 0.5 };
        Self { clear_all: true, soup: Some(soup.into()), ..Self::default() }
    }
}

impl Change {
    pub fn check_fits(&self, board: &Board) -> Result<()> {
        let setup = board.setup();
        for &(part, reach) in &self.reach {
            Board::check_on_board(setup.shape, Some(reach)).map_err(|error| part.blame(error))?;
        }
        let Some(soup) = self.edit.soup.map(Soup::from) else { return Ok(()) };
        soup.check_fits(setup.shape, &setup.account).map_err(|error| error.in_field("soup"))
    }
}

impl Sessions {
    pub async fn edit(
        self: &Arc<Self>,
        mut target: Target,
        spec: EditSpec,
        ticket: Option<Ticket>,
        (work, may_be_light): (&Work, bool),
    ) -> Result<Status, Refusal> {
        let mut shape = Shape::PLANE;
        if spec.stamps.iter().any(|stamp| stamp.wraps) {
            let status = self.perform(&target, Action::Describe).await?;
            (shape, target.expected_uid) = (status.shape, Some(status.uid));
        }
        let (resources, account) = (self.resources.clone(), self.session_account(work));
        let scratch = resources.board_account(work);
        let read = move |turn: &Turn| spec.read(shape, &resources.loader(&account, turn), &scratch);
        let change = Arc::new(work.attempt(may_be_light, read).await?);
        let edit = |reply| Action::Edit { change: change.clone(), ticket: ticket.clone(), reply };
        self.perform(&target, edit).await
    }
}

/// Refuses more words than a session's board could hold, before they are expanded.
fn check_word_count(words: u64, session: &Account) -> Result<()> {
    if words > session.limit() / 4 {
        Err(session.exceeded(words.saturating_mul(8)).into())
    } else {
        Ok(())
    }
}

impl StampSpec {
    fn draw(&self, shape: Shape, loader: &Loader, scratch: &Account) -> Result<Drawing> {
        let mut drawing = loader.drawing(&self.pattern, self.format)?;
        check_word_count(drawing.word_count(), loader.account)?;
        if self.orientation != Orientation::default() {
            drawing = drawing.mapped(scratch, loader.host, |cell| self.orientation.apply(cell))?;
        }
        drawing.move_to(self.corner)?;
        if self.wraps && Board::check_on_board(shape, drawing.bounds()).is_err() {
            drawing =
                drawing.mapped(scratch, loader.host, |cell| shape.wrap(cell).unwrap_or(cell))?;
        }
        Ok(drawing)
    }
}

impl EditSpec {
    /// The loader's account has a session's limit.
    fn read(&self, shape: Shape, loader: &Loader, scratch: &Account) -> Result<Change> {
        if let Some(soup) = self.soup {
            soup.check(["soup", "soup.density"])?;
        }
        let points = [("clear_cells", &self.clear), ("set_cells", &self.set)].into_iter();
        let points = points
            .map(|(field, (x, y))| (Part(field, None), draw_points(x, y, scratch, loader.host)));
        let stamps = self.stamps.iter().map(|stamp| {
            let field = if stamp.index.is_some() { "stamps" } else { "stamp" };
            (Part(field, stamp.index), stamp.draw(shape, loader, scratch))
        });
        let mut reach =
            Vec::from_iter(self.soup.map(|soup| (Part("soup", None), soup.size.rect())));
        let (mut drawings, mut stamped_words) = (Vec::new(), 0);
        for (part, drawing) in points.chain(stamps) {
            loader.host.check()?;
            let drawing = drawing.map_err(|error| part.blame(error))?;
            check_word_count(stamped_words + drawing.word_count(), loader.account)
                .map_err(|error| part.blame(error))?;
            stamped_words += part.1.map_or(0, |_| drawing.word_count());
            reach.extend(drawing.bounds().map(|bounds| (part, bounds)));
            drawings.push(drawing);
        }
        let (clear, set) = drawings.split_at(1);
        let clear = cells::save_words(clear, scratch, loader.host)?;
        let set = cells::save_words(set, scratch, loader.host)?;
        let Self { clear_all, soup, expected_generation, expected_revision, .. } = *self;
        Ok(Change {
            _memory: scratch.reserve((clear.len() + set.len()) as u64)?,
            edit: Edit { clear_all, clear, soup: soup.map(Into::into), set },
            reach,
            expected_generation,
            expected_revision,
        })
    }
}
