//! Parsing an edit's cells. This runs in the caller's task, so that the session does not wait.

use bytes::Bytes;

use super::cells;
use super::permission::Right;
use super::record::Edit;
use super::status::Status;
use crate::engine::{Board, Drawing, Orientation, Rect, Size};
use crate::error::{Error, Result};
use crate::pattern::{Loader, ReadOptions, Soup, Stamp, draw_points};
use crate::work::{Account, Cost, Reservation, UNKNOWN_COST, cost_of};

/// An edit may have thousands of stamps, and its reply must stay small.
const MAX_WARNINGS: usize = 10;

/// An edit as it was requested. Cells are lists of x and of y.
pub struct EditSpec {
    pub clear_all: bool,
    pub clear: (Vec<i64>, Vec<i64>),
    pub soup: Option<Soup>,
    pub set: (Vec<i64>, Vec<i64>),
    pub stamps: Vec<StampSpec>,
    pub relative_to_background: bool,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
}

pub struct StampSpec {
    /// The index in the request's `stamps`, or None for `stamp`.
    pub index: Option<usize>,
    pub file: Bytes,
    pub options: ReadOptions,
    pub corner: (i64, i64),
    pub orientation: Orientation,
    pub wraps: bool,
}

/// A parsed edit, with its preconditions.
pub struct Change {
    pub edit: Edit,
    pub right: Right,
    /// The bounding box of each part's cells, to check that they fit the board.
    reach: Vec<(Part, Rect)>,
    pub expected_generation: Option<u64>,
    pub expected_revision: Option<u64>,
    /// Warnings from parsing the stamps.
    pub warnings: Vec<String>,
    _memory: Reservation,
}

/// A field of the request, with an index if the field is a list.
#[derive(Clone, Copy)]
struct Part(&'static str, Option<usize>);

impl Part {
    fn warn(self, warning: &str) -> String {
        match self {
            Self(field, None) => format!("{field}: {warning}"),
            Self(field, Some(index)) => format!("{field}: {warning} (in {field}[{index}])"),
        }
    }

    fn blame(self, error: Error) -> Error {
        match self {
            Self(field, None) => error.in_field(field),
            Self(field, Some(index)) => error.in_field(field).in_item(format!("{field}[{index}]")),
        }
    }
}

impl Edit {
    /// Replaces the whole of a finite board with a new soup.
    pub fn reseed(size: Size, density: Option<f64>) -> Self {
        let seed = uuid::Uuid::new_v4().as_u64_pair().1;
        let soup = Soup { size, seed, density: density.unwrap_or(Soup::DEFAULT_DENSITY) };
        Self { clear_all: true, soup: Some(soup.into()), sets_true_states: true, ..Self::default() }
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

/// Refuses more words than a session's board could hold, before they are expanded.
fn check_word_count(words: u64, session: &Account) -> Result<()> {
    if words > session.limit() / 4 {
        Err(session.exceeded(words.saturating_mul(8)).into())
    } else {
        Ok(())
    }
}

impl StampSpec {
    /// Parses the stamp, and moves its cells to their place on the session's board.
    fn read(&self, session: &Status, loader: &Loader, scratch: &Account) -> Result<Stamp> {
        let (shape, host) = (session.shape, loader.host);
        let mut stamp = loader.stamp(&self.file, self.options, &session.rule)?;
        let cells = &mut stamp.cells;
        check_word_count(cells.word_count(), loader.account)?;
        if self.orientation != Orientation::default() {
            *cells = cells.mapped(scratch, host, |cell| self.orientation.apply(cell))?;
        }
        cells.move_to(self.corner)?;
        if self.wraps && Board::check_on_board(shape, cells.bounds()).is_err() {
            *cells = cells.mapped(scratch, host, |cell| shape.wrap(cell).unwrap_or(cell))?;
        }
        Ok(stamp)
    }
}

impl EditSpec {
    pub fn cost(&self) -> Cost {
        if self.stamps.is_empty() {
            cost_of(self.clear.0.len() + self.set.0.len(), 256)
        } else {
            UNKNOWN_COST
        }
    }

    pub fn right(&self) -> Right {
        if self.clear_all || self.soup.is_some() { Right::Control } else { Right::Draw }
    }

    /// The loader's account must have a session's memory limit, which bounds the edit's size.
    pub fn read(&self, session: &Status, loader: &Loader, scratch: &Account) -> Result<Change> {
        let Self { clear_all, soup, expected_generation, expected_revision, .. } = *self;
        if let Some(soup) = soup {
            soup.check(["soup", "soup.density"])?;
        }
        let mut reach = Vec::from_iter(soup.map(|soup| (Part("soup", None), soup.size.rect())));
        let mut points = |field, (x, y): &(Vec<i64>, Vec<i64>)| {
            let cells = draw_points(x, y, scratch, loader.host)
                .and_then(|cells| {
                    check_word_count(cells.word_count(), loader.account).map(|()| cells)
                })
                .map_err(|error| error.in_field(field))?;
            reach.extend(cells.bounds().map(|bounds| (Part(field, None), bounds)));
            Result::<_>::Ok(vec![cells])
        };
        let (clear, mut set) =
            (points("clear_cells", &self.clear)?, points("set_cells", &self.set)?);

        let (mut contrast, mut warnings, mut words) = (Vec::new(), Vec::new(), 0);
        for spec in &self.stamps {
            loader.host.check()?;
            let part = Part(if spec.index.is_some() { "stamps" } else { "stamp" }, spec.index);
            let stamp = spec.read(session, loader, scratch).map_err(|error| part.blame(error))?;
            words += stamp.cells.word_count();
            check_word_count(words, loader.account).map_err(|error| part.blame(error))?;
            reach.extend(stamp.cells.bounds().map(|bounds| (part, bounds)));
            warnings.extend(stamp.warnings.iter().map(|warning| part.warn(warning)));
            warnings.truncate(MAX_WARNINGS);
            if stamp.is_relative_to_background { &mut contrast } else { &mut set }
                .push(stamp.cells);
        }

        let save = |drawings: Vec<Drawing>| cells::save_words(&drawings, scratch, loader.host);
        let (clear, set, contrast) = (save(clear)?, save(set)?, save(contrast)?);
        let _memory = scratch.reserve((clear.len() + set.len() + contrast.len()) as u64)?;
        let (soup, sets_true_states) = (soup.map(Into::into), !self.relative_to_background);
        let edit = Edit { clear_all, clear, soup, set, contrast, sets_true_states };
        let right = self.right();
        Ok(Change { edit, right, reach, expected_generation, expected_revision, warnings, _memory })
    }
}
