//! A request's description of a board, and the rule and shape that follow from it.

use std::num::Saturating;

use bytes::Bytes;

use super::rule::FileRule;
use super::{Format, ImageOptions, Points, Soup, Symmetry, parse_grid, spell_grid};
use crate::engine::{Automaton, Axis, Join, Shape, Size};
use crate::error::{Error, Result};
use crate::proto::{self, board::Cells};
use crate::work::{Cost, UNKNOWN_COST};

#[derive(Default, Hash)]
pub struct BoardSpec {
    pub source: Source,
    pub topology: Option<Topology>,
    pub size: Option<Size>,
    pub rule: Option<String>,
    /// The text of a `.rule` file.
    pub rule_file: Option<String>,
    pub generation: Option<u64>,
    pub options: ReadOptions,
    /// It was found in a file, and so may not hold another message itself.
    pub is_from_file: bool,
}

/// What a request says about a file or a pattern, where that would be ambiguous.
#[derive(Clone, Copy, Default, Hash)]
pub struct ReadOptions {
    /// None means by content.
    pub format: Option<Format>,
    pub image: ImageOptions,
}

impl ReadOptions {
    /// From the fields of a `Board` or a `Stamp`. `names` are what the request calls the first two.
    pub fn new(names: [&'static str; 2], format: i32, alive: i32, cell_size: u32) -> Result<Self> {
        Ok(Self {
            format: Some(known(names[0], format)?).filter(|&format| format != Format::Unspecified),
            image: ImageOptions {
                alive: known(names[1], alive)?,
                cell_size: (cell_size > 0).then_some(cell_size),
            },
        })
    }
}

#[derive(Default, Hash)]
pub enum Source {
    #[default]
    Nothing,
    Text(String),
    File(Bytes),
    Grid {
        corner: (i64, i64),
        rows: Vec<String>,
    },
    Bitmap {
        corner: (i64, i64),
        size: Size,
        bits: Bytes,
    },
    States {
        corner: (i64, i64),
        size: Size,
        cells: Bytes,
    },
    Points(Points),
    Soup(Soup),
    HashSoup {
        seed: String,
        symmetry: Symmetry,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topology {
    Bounded,
    Torus,
    Infinite,
    /// Whatever the suffix says.
    Other,
}

/// A rectangle's far corner, which is the size of board that it implies.
pub type Extent = (i128, i128);

impl Source {
    pub(super) fn field(&self) -> &'static str {
        match self {
            Self::Nothing => "board",
            Self::Text(_) => "board.pattern",
            Self::File(_) => "board.file",
            Self::Grid { .. } => "board.grid",
            Self::Bitmap { .. } => "board.bitmap",
            Self::States { .. } => "board.states",
            Self::Points(_) => "board.points",
            Self::Soup(_) => "board.soup",
            Self::HashSoup { .. } => "board.hash_soup",
        }
    }
}

impl BoardSpec {
    /// What loading it costs. A few bytes of a pattern or of a rule's grid can name any number of cells.
    pub fn cost(&self) -> Cost {
        let own_size = match self.source {
            Source::Soup(Soup { size, .. }) | Source::Bitmap { corner: (0, 0), size, .. } => size,
            _ => return UNKNOWN_COST,
        };
        let area = Saturating(own_size.area()) + Saturating(self.size.map_or(0, Size::area));
        if self.rule.is_none() && self.rule_file.is_none() {
            area + Saturating(64 * u64::from(own_size.height))
        } else {
            UNKNOWN_COST
        }
    }

    /// `inner`, which was found in this one's file, with all that this one says in its place.
    pub(super) fn overriding(&self, inner: Self) -> Self {
        let has_suffix = self.rule.as_ref().is_some_and(|rule| rule.contains(':'));
        let keeps_grid = !has_suffix && self.topology != Some(Topology::Infinite);
        let rule = match (&self.rule, inner.rule.as_ref().and_then(|rule| rule.split_once(':'))) {
            (Some(rule), Some((_, suffix))) if keeps_grid => Some(format!("{rule}:{suffix}")),
            _ => self.rule.clone().or(inner.rule),
        };
        let fits_size =
            |&topology: &Topology| topology != Topology::Infinite || self.size.is_none();
        Self {
            topology: self.topology.or(inner.topology.filter(|_| keeps_grid).filter(fits_size)),
            size: self.size.or(inner.size.filter(|_| keeps_grid)),
            rule,
            rule_file: self.rule_file.clone().or(inner.rule_file.filter(|_| self.rule.is_none())),
            generation: self.generation.or(inner.generation),
            is_from_file: true,
            ..inner
        }
    }

    /// The shape of a board whose cells came with `file`'s rule string, or imply this `extent`.
    pub(super) fn shape_beside(
        &self,
        rule: &Automaton,
        file: Option<&FileRule>,
        extent: Option<Extent>,
    ) -> Result<Shape> {
        let given = self.rule.as_deref().map(|rule| FileRule::new(rule).grid).transpose();
        let mut suffix = given.map_err(|error| error.in_field("board.rule"))?.flatten();
        let fields_suffice = self.topology.is_some_and(|t| {
            t == Topology::Infinite || (t != Topology::Other && self.size.is_some())
        });
        if let Some(file) = file.filter(|_| suffix.is_none() && !fields_suffice) {
            suffix = file.grid.clone()?;
        }
        let (shape, range) =
            (self.shape(rule, suffix, extent)?, rule.relative().map_or(1, |rule| rule.range()));
        let is_too_short =
            |axis: Axis| axis.length.is_none_or(|length| (length as usize) < 2 * range);
        // Golly would enlarge such a grid.
        if range > 1 && shape != Shape::PLANE && (is_too_short(shape.x) || is_too_short(shape.y)) {
            let cause = format!(
                "under a rule of range {range}, a grid is finite and at least {} cells each way",
                2 * range
            );
            return Err(Error::invalid("board.width", cause));
        }
        Ok(shape)
    }

    /// The grid of a suffix, with the size of the fields if they give one.
    fn resized(&self, suffix: Option<Shape>) -> Result<Shape> {
        let grid = suffix.ok_or_else(|| {
            Error::invalid(
                "board.topology",
                "OTHER needs a grid on the rule or in the file, as in B3/S23:K64*,32",
            )
        })?;
        let Some(Size { width, height }) = self.size else { return Ok(grid) };
        if grid.x.join == Join::Folded && width != height {
            return Err(Error::invalid("board.width", "a sphere's width and height must be equal"));
        }
        // An endless axis that is given a length is joined like the other.
        let axis = |own: Axis, other: Axis, length: u32| Axis {
            length: Some(length),
            join: own.length.map_or(other.join, |_| own.join),
        };
        // Reading it back checks it, and makes it canonical.
        let spelled =
            spell_grid(Shape { x: axis(grid.x, grid.y, width), y: axis(grid.y, grid.x, height) });
        parse_grid(&spelled).map_err(|error| error.in_field("board.width"))
    }

    pub(super) fn shape(
        &self,
        rule: &Automaton,
        suffix: Option<Shape>,
        extent: Option<Extent>,
    ) -> Result<Shape> {
        let suffix_is_finite = suffix.is_some_and(|grid| grid != Shape::PLANE);
        let topology = self.topology.unwrap_or(match suffix {
            _ if suffix_is_finite => Topology::Other,
            None if self.size.is_some() || extent.is_some() => Topology::Bounded,
            _ => Topology::Infinite,
        });
        let shape = match topology {
            Topology::Bounded => Shape::bounded,
            Topology::Torus => Shape::torus,
            Topology::Other => return Ok(self.resized(suffix)?.as_in_golly(rule)),
            Topology::Infinite if self.size.is_none() => return Ok(Shape::PLANE),
            Topology::Infinite => {
                return Err(Error::invalid(
                    "board.width",
                    "an INFINITE board takes no width or height",
                ));
            }
        };
        if let Some(size) = self.size.or(suffix.and_then(Shape::size)) {
            return Ok(shape(size));
        }
        let Some((width, height)) = extent else {
            return Err(Error::invalid(
                "board.width",
                "a finite topology needs a width and a height",
            ));
        };
        let side = |side: i128| u32::try_from(side).ok().filter(|&side| side > 0);
        let size =
            side(width).zip(side(height)).map(|(width, height)| shape(Size { width, height }));
        size.ok_or_else(|| {
            let message = format!(
                "the cells imply a board of {width} by {height}, which cannot be; \
                 give a width and a height, or the INFINITE topology"
            );
            Error::invalid(self.source.field(), message)
        })
    }
}

/// The enum value with this number.
pub fn known<T: TryFrom<i32>>(field: &'static str, number: i32) -> Result<T> {
    T::try_from(number)
        .map_err(|_| Error::invalid(field, format!("{number} is no value that this server knows")))
}

impl TryFrom<proto::Board> for BoardSpec {
    type Error = Error;

    fn try_from(board: proto::Board) -> Result<Self> {
        let proto::Board {
            cells,
            topology,
            width,
            height,
            rule,
            rule_file,
            generation,
            format,
            alive,
            cell_size,
        } = board;
        let topology = match known("board.topology", topology)? {
            proto::Topology::Unspecified => None,
            proto::Topology::Bounded => Some(Topology::Bounded),
            proto::Topology::Torus => Some(Topology::Torus),
            proto::Topology::Infinite => Some(Topology::Infinite),
            proto::Topology::Other => Some(Topology::Other),
        };
        let options = ReadOptions::new(["board.format", "board.alive"], format, alive, cell_size)?;
        if options.format.is_some() && !matches!(cells, Some(Cells::Pattern(_) | Cells::File(_))) {
            return Err(Error::invalid("board.format", "it goes only with a pattern or a file"));
        }
        let size = match (width, height) {
            (0, 0) => None,
            // A tube is unbounded along one axis, whose size is given as 0.
            _ if topology == Some(Topology::Other) => Some(Size { width, height }),
            (0, _) | (_, 0) => {
                let missing = if width == 0 { "board.width" } else { "board.height" };
                return Err(Error::invalid(missing, "give both width and height, or neither"));
            }
            _ => Some(Size { width, height }),
        };
        let source = match cells {
            None => Source::Nothing,
            Some(Cells::Pattern(text)) => Source::Text(text),
            Some(Cells::File(bytes)) => Source::File(bytes),
            Some(Cells::Grid(proto::Grid { x, y, rows })) => Source::Grid { corner: (x, y), rows },
            Some(Cells::Points(points)) => Source::Points(points.into()),
            Some(Cells::States(proto::States { x, y, width, height, cells })) => {
                Source::States { corner: (x, y), size: Size { width, height }, cells }
            }
            Some(Cells::Bitmap(proto::Bitmap { x, y, width, height, bits })) => {
                Source::Bitmap { corner: (x, y), size: Size { width, height }, bits }
            }
            Some(Cells::Soup(message)) => Source::Soup(message.into()),
            Some(Cells::HashSoup(proto::HashSoup { seed, symmetry })) => Source::HashSoup {
                seed,
                symmetry: Symmetry::named(&symmetry, "board.hash_soup.symmetry")?,
            },
        };
        Ok(BoardSpec {
            source,
            topology,
            size,
            rule: (!rule.is_empty()).then_some(rule),
            rule_file: (!rule_file.is_empty()).then_some(rule_file),
            generation,
            options,
            is_from_file: false,
        })
    }
}

impl From<proto::Soup> for Soup {
    fn from(proto::Soup { width, height, seed, density }: proto::Soup) -> Self {
        Soup {
            size: Size { width, height },
            seed,
            density: density.unwrap_or(Soup::DEFAULT_DENSITY),
        }
    }
}
