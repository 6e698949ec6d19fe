//! From an edit in a request to an [`Edit`].

use bytes::Bytes;

use super::{Edit, save_layers, save_words};
use crate::engine::{Automaton, Board, Drawing, Orientation, Rect, Setup, Shape};
use crate::error::{Error, Result};
use crate::pattern::{Loader, Points, ReadOptions, Soup, Stamp, known};
use crate::proto;
use crate::work::{Account, Cost, Reservation, UNKNOWN_COST, cost_of};

const MAX_STAMPS: usize = 10_000;

/// An edit as it was requested.
pub struct EditSpec {
    pub clear_all: bool,
    pub clear: Points,
    pub soup: Option<Soup>,
    pub set: Points,
    stamps: Vec<StampSpec>,
    pub relative_to_background: bool,
}

struct StampSpec {
    /// The index in the request's `stamps`, or None for `stamp`.
    pub index: Option<usize>,
    pub file: Bytes,
    pub options: ReadOptions,
    pub corner: (i64, i64),
    pub orientation: Orientation,
    pub wraps: bool,
}

pub struct ParsedEdit {
    pub edit: Edit,
    /// The bounding box of each part's cells, and their highest state, to check that they fit the board.
    reach: Vec<(Part, Rect, u8)>,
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

impl ParsedEdit {
    /// An edit may have thousands of stamps, and its reply must stay small.
    pub const MAX_WARNINGS: usize = 10;

    pub fn check_fits(&self, setup: &Setup) -> Result<()> {
        for &(part, reach, state) in &self.reach {
            setup.rule.check_state(state.into()).map_err(|error| part.blame(error))?;
            Board::check_on_board(setup.shape, Some(reach)).map_err(|error| part.blame(error))?;
        }
        let Some(soup) = self.edit.soup.map(Soup::from) else { return Ok(()) };
        soup.check_fits(setup.shape, &setup.account).map_err(|error| error.in_field("soup"))
    }
}

/// Refuses more words than the board could hold, before they are expanded.
fn check_word_count(words: u64, board: &Account) -> Result<()> {
    if words > board.limit() / 4 {
        Err(board.exceeded(words.saturating_mul(8)).into())
    } else {
        Ok(())
    }
}

impl StampSpec {
    /// Parses the stamp, and moves its cells to their place on the board.
    fn read(
        &self,
        shape: Shape,
        rule: &Automaton,
        loader: &Loader,
        scratch: &Account,
    ) -> Result<Stamp> {
        let host = loader.host;
        let mut stamp = loader.stamp(&self.file, self.options, rule)?;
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
    /// Whether its cells depend on the shape of the board.
    pub fn wraps(&self) -> bool {
        self.stamps.iter().any(|stamp| stamp.wraps)
    }

    pub fn cost(&self) -> Cost {
        if self.stamps.is_empty() {
            cost_of(self.clear.x.len() + self.set.x.len(), 256)
        } else {
            UNKNOWN_COST
        }
    }

    /// The loader's account must have the board's memory limit, which bounds the edit's size.
    pub fn read(
        &self,
        shape: Shape,
        rule: &Automaton,
        loader: &Loader,
        scratch: &Account,
    ) -> Result<ParsedEdit> {
        let Self { clear_all, soup, .. } = *self;
        if let Some(soup) = soup {
            soup.check(["soup", "soup.density"])?;
        }
        let mut reach = Vec::from_iter(soup.map(|soup| (Part("soup", None), soup.size.rect(), 1)));
        let mut points = |field, points: &Points, map_state| {
            let cells = points
                .draw(map_state, scratch, loader.host)
                .and_then(|cells| {
                    check_word_count(cells.word_count(), loader.account).map(|()| cells)
                })
                .map_err(|error| error.in_field(field))?;
            reach.extend(
                cells.bounds().map(|bounds| (Part(field, None), bounds, cells.highest_state())),
            );
            Result::<_>::Ok(cells)
        };
        let clear = points("clear_cells", &self.clear, |_| 1)?;
        let erased = points("set_cells", &self.set, |state| (state == 0).into())?;
        let mut set = vec![points("set_cells", &self.set, |state| state)?];

        let (mut contrast, mut warnings, mut words) = (Vec::new(), Vec::new(), 0);
        for spec in &self.stamps {
            loader.host.check()?;
            let part = Part(if spec.index.is_some() { "stamps" } else { "stamp" }, spec.index);
            let stamp =
                spec.read(shape, rule, loader, scratch).map_err(|error| part.blame(error))?;
            words += stamp.cells.word_count();
            check_word_count(words, loader.account).map_err(|error| part.blame(error))?;
            reach.extend(
                stamp.cells.bounds().map(|bounds| (part, bounds, stamp.cells.highest_state())),
            );
            warnings.extend(stamp.warnings.iter().map(|warning| part.warn(warning)));
            warnings.truncate(ParsedEdit::MAX_WARNINGS);
            if stamp.is_relative_to_background && rule.states() == 2 {
                &mut contrast
            } else {
                &mut set
            }
            .push(stamp.cells);
        }

        // Where states differ, the order of the parts matters.
        let in_order = if rule.states() > 2 || erased.bounds().is_some() {
            std::mem::take(&mut set)
        } else {
            Vec::new()
        };
        let layers = [(0, &erased)].into_iter().chain(in_order.iter().flat_map(Drawing::layers));
        let with_states = save_layers(layers, scratch, loader.host)?;
        let save = |drawings: Vec<Drawing>| save_words(&drawings, scratch, loader.host);
        let (clear, set, contrast) = (save(vec![clear])?, save(set)?, save(contrast)?);
        let _memory = scratch
            .reserve((clear.len() + set.len() + with_states.len() + contrast.len()) as u64)?;
        let (soup, sets_true_states) = (soup.map(Into::into), !self.relative_to_background);
        let edit = Edit { clear_all, clear, soup, set, with_states, contrast, sets_true_states };
        Ok(ParsedEdit { edit, reach, warnings, _memory })
    }
}

impl TryFrom<proto::Edit> for EditSpec {
    type Error = Error;

    fn try_from(message: proto::Edit) -> Result<EditSpec> {
        if message.stamps.len() > MAX_STAMPS {
            let count = message.stamps.len();
            let cause = format!("there are {count}, and an edit takes at most {MAX_STAMPS}");
            return Err(Error::invalid("stamps", cause));
        }
        let lists = |points: Option<proto::Points>| points.map(Points::from).unwrap_or_default();
        let listed =
            message.stamps.into_iter().enumerate().map(|(index, item)| stamp(Some(index), item));
        let stamps = message.stamp.into_iter().map(|single| stamp(None, single)).chain(listed);
        Ok(EditSpec {
            clear_all: message.clear_all,
            clear: lists(message.clear_cells),
            soup: message.soup.map(Into::into),
            set: lists(message.set_cells),
            stamps: stamps.collect::<Result<_>>()?,
            relative_to_background: message.relative_to_background,
        })
    }
}

fn stamp(index: Option<usize>, message: proto::Stamp) -> Result<StampSpec> {
    use proto::Orientation::*;
    let (orientation_field, option_fields) = match index {
        Some(_) => ("stamps.orientation", ["stamps.format", "stamps.alive"]),
        None => ("stamp.orientation", ["stamp.format", "stamp.alive"]),
    };
    let (swaps_axes, negates_x, negates_y) = match known(orientation_field, message.orientation)? {
        Unspecified | Identity => (false, false, false),
        Rotate90 => (true, true, false),
        Rotate180 => (false, true, true),
        Rotate270 => (true, false, true),
        FlipLeftRight => (false, true, false),
        FlipTopBottom => (false, false, true),
        FlipDiagonal => (true, false, false),
        FlipAntidiagonal => (true, true, true),
    };
    if !message.pattern.is_empty() && !message.file.is_empty() {
        let field = if index.is_some() { "stamps.file" } else { "stamp.file" };
        return Err(Error::invalid(field, "give a pattern or a file, not both"));
    }
    Ok(StampSpec {
        index,
        file: if message.file.is_empty() { message.pattern.into() } else { message.file },
        options: ReadOptions::new(option_fields, message.format, message.alive, message.cell_size)?,
        corner: (message.x, message.y),
        orientation: Orientation { swaps_axes, negates_x, negates_y },
        wraps: message.wrap,
    })
}
