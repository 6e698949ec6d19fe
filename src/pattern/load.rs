//! From a request's description of a board to the board: its rule, its shape, and where
//! the cells go.

use std::num::Saturating;

use bytes::Bytes;

use super::raw::{Bitmap, Soup, draw_grid, draw_points};
use super::rule::FileRule;
use super::text::gunzip;
use super::{
    Content, Format, Pattern, Placement, Reader, Symmetry, golly_origin, parse_grid, spell_grid,
};
use crate::engine::hashlife::Tree;
use crate::engine::{
    Axis, Board, Drawing, Join, Kernel, Rect, Rule, Setup, Shape, Size, check_generation,
};
use crate::error::{Error, Result};
use crate::work::{Account, Cost, Host, UNKNOWN_COST};

#[derive(Default)]
pub struct BoardSpec {
    pub source: Source,
    pub topology: Option<Topology>,
    pub size: Option<Size>,
    pub rule: Option<String>,
    pub generation: Option<u64>,
    /// Of a file or a pattern. None means by content.
    pub format: Option<Format>,
}

#[derive(Default)]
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
    Points {
        x: Vec<i64>,
        y: Vec<i64>,
    },
    Soup(Soup),
    HashSoup {
        seed: String,
        symmetry: Symmetry,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    Bounded,
    Torus,
    Infinite,
    /// Whatever the suffix says.
    Other,
}

/// What the cells came as, so that frames can answer in kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Grid,
    Bitmap,
    Points,
    Matrix,
    Other,
}

/// How the cells were understood.
pub struct Reading {
    pub kind: Kind,
    /// None unless they came as a file or a pattern.
    pub format: Option<Format>,
    pub warnings: Vec<String>,
}

impl From<Kind> for Reading {
    fn from(kind: Kind) -> Self {
        Self { kind, format: None, warnings: Vec::new() }
    }
}

/// A pattern to draw on a board that exists already.
pub struct Stamp {
    /// Wherever its file puts them.
    pub cells: Drawing,
    /// Whether the cells are to differ from the background, instead of being alive.
    pub is_relative_to_background: bool,
    pub warnings: Vec<String>,
}

pub struct Loader<'a> {
    pub kernel: Kernel,
    /// The board's own. Parsing uses a sibling.
    pub account: &'a Account,
    pub max_request_bytes: u64,
    pub host: &'a dyn Host,
}

/// A rectangle's far corner, which is the size of board that it implies.
type Extent = (i128, i128);

impl Source {
    fn field(&self) -> &'static str {
        match self {
            Self::Nothing => "board",
            Self::Text(_) => "board.pattern",
            Self::File(_) => "board.file",
            Self::Grid { .. } => "board.grid",
            Self::Bitmap { .. } => "board.bitmap",
            Self::Points { .. } => "board.points",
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
        if self.rule.is_none() {
            area + Saturating(64 * u64::from(own_size.height))
        } else {
            UNKNOWN_COST
        }
    }

    fn setup(
        &self,
        loader: &Loader,
        file: Option<&FileRule>,
        extent: Option<Extent>,
    ) -> Result<Setup> {
        let given = self.rule.as_deref().map(FileRule::new);
        let in_rule = |error: Error| error.in_field("board.rule");
        let rule = match (&given, file) {
            (Some(given), _) => given.rule.clone().map_err(in_rule)?,
            (None, Some(file)) => file.rule.clone()?,
            (None, None) => Rule::life(),
        };
        let mut suffix = given.map(|given| given.grid).transpose().map_err(in_rule)?.flatten();
        let fields_suffice = self.topology.is_some_and(|t| {
            t == Topology::Infinite || (t != Topology::Other && self.size.is_some())
        });
        if let Some(file) = file.filter(|_| suffix.is_none() && !fields_suffice) {
            suffix = file.grid.clone()?;
        }
        let shape = self.shape(&rule, suffix, extent)?;
        Ok(Setup { shape, rule, kernel: loader.kernel, account: loader.account.clone() })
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

    fn shape(&self, rule: &Rule, suffix: Option<Shape>, extent: Option<Extent>) -> Result<Shape> {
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

impl Loader<'_> {
    pub fn load(&self, spec: &BoardSpec) -> Result<(Board, Reading)> {
        self.load_source(spec).map_err(|error| error.in_field(spec.source.field()))
    }

    /// Reads a pattern that is to be drawn on a board under `rule`.
    pub fn stamp(&self, file: &[u8], format: Option<Format>, rule: &Rule) -> Result<Stamp> {
        let Pattern { content, rule: own_rule, format, mut warnings, .. } =
            self.read(file, format)?;
        let advice = match own_rule.map(|own| own.rule) {
            Some(Ok(own)) if own != *rule => Some(format!("the pattern is for the rule {own}")),
            Some(Err(error)) => Some(format!("the pattern is for another rule ({error})")),
            _ => None,
        };
        warnings.extend(advice.map(|advice| format!("{advice}, but will run under {rule}")));
        let cells = match content {
            Content::Drawing(drawing) => drawing,
            Content::Tree(tree) => {
                let cells = self.board_from_tree(*tree, Rule::life(), 0)?;
                let mut drawing = Drawing::new(&self.account.sibling());
                cells.scan(Rect::PLANE, 0, self.host, &mut |word| drawing.word(word))?;
                drawing
            }
        };
        Ok(Stamp { cells, is_relative_to_background: format.is_relative_to_background(), warnings })
    }

    fn load_source(&self, spec: &BoardSpec) -> Result<(Board, Reading)> {
        let (scratch, host) = (self.account.sibling(), self.host);
        let far_corner = |(x, y): (i64, i64), width: u64, height: u64| {
            Some((i128::from(x) + i128::from(width), i128::from(y) + i128::from(height)))
        };
        let empty = |extent| self.empty(spec, spec.setup(self, None, extent)?, None);
        match &spec.source {
            Source::Nothing => {
                let has_suffix = spec.rule.as_ref().is_some_and(|rule| rule.contains(':'));
                if spec.size.is_none() && spec.topology.is_none() && !has_suffix {
                    return Err(Error::invalid(
                        "board",
                        "it is empty; give cells, a size or a topology",
                    ));
                }
                Ok((empty(None)?, Kind::Other.into()))
            }
            Source::Text(text) => self.load_pattern(spec, self.read(text.as_bytes(), spec.format)?),
            Source::File(bytes) => self.load_pattern(spec, self.read(bytes, spec.format)?),
            Source::Grid { corner, rows } => {
                let (drawing, width) = draw_grid(*corner, rows, &scratch, host)?;
                let setup =
                    spec.setup(self, None, far_corner(*corner, width, rows.len() as u64))?;
                Ok((self.painted(spec, setup, None, &drawing)?, Kind::Grid.into()))
            }
            Source::Points { x, y } => {
                let drawing = draw_points(x, y, &scratch, host)?;
                Ok((
                    self.painted(spec, spec.setup(self, None, None)?, None, &drawing)?,
                    Kind::Points.into(),
                ))
            }
            Source::Bitmap { corner, size, bits } => {
                let bitmap = Bitmap::new(*corner, *size, bits)?;
                let mut board = empty(far_corner(*corner, size.width.into(), size.height.into()))?;
                board.fill(true, host, |sink| bitmap.words(sink))?;
                Ok((board, Kind::Bitmap.into()))
            }
            Source::HashSoup { seed, symmetry } => {
                let (mut drawing, setup) = (
                    Drawing::of_cells(&symmetry.soup(seed), &scratch)?,
                    spec.setup(self, None, None)?,
                );
                let cells = drawing.bounds().unwrap_or(Rect::cell(0, 0));
                let centred = |axis: Axis, first: i64, length: u64| {
                    axis.length.map_or(first, |room| (i64::from(room) - length as i64) / 2)
                };
                drawing.move_to((
                    centred(setup.shape.x, cells.left, cells.width()),
                    centred(setup.shape.y, cells.top, cells.height()),
                ))?;
                Ok((self.painted(spec, setup, None, &drawing)?, Kind::Other.into()))
            }
            Source::Soup(soup) => {
                soup.check(["board.soup", "board.soup.density"])?;
                let (width, height) = (u64::from(soup.size.width), u64::from(soup.size.height));
                let mut board = empty(far_corner((0, 0), width, height))?;
                soup.check_fits(board.setup().shape, self.account)?;
                soup.lay_on(&mut board, host)?;
                Ok((board, Kind::Bitmap.into()))
            }
        }
    }

    fn read(&self, bytes: &[u8], format: Option<Format>) -> Result<Pattern> {
        let (scratch, account, host) = (&self.account.sibling(), self.account, self.host);
        let unpacked = gunzip(bytes, self.max_request_bytes, scratch, host)?;
        let reader = Reader { text: "", lines_before: 0, format, scratch, account, host };
        reader.read_file(unpacked.as_deref().unwrap_or(bytes))
    }

    fn load_pattern(&self, spec: &BoardSpec, pattern: Pattern) -> Result<(Board, Reading)> {
        let Pattern { content, placement, rule, generation, format, warnings } = pattern;
        let matrix = if let Placement::Matrix(size) = placement { Some(size) } else { None };
        let extent = matrix.map(|size| (size.width.into(), size.height.into()));
        let setup = spec.setup(self, rule.as_ref(), extent)?;
        let (dx, dy) = placement.offset(setup.shape);
        let kind = if matrix.is_some() && setup.shape.size().is_some() {
            Kind::Matrix
        } else {
            Kind::Other
        };
        let mut board = match content {
            Content::Drawing(mut drawing) => {
                drawing.shift(dx.into(), dy.into())?;
                self.painted(spec, setup, generation, &drawing)?
            }
            Content::Tree(tree) if setup.shape == Shape::PLANE => {
                self.board_from_tree(*tree, setup.rule, Self::generation(spec, generation)?)?
            }
            Content::Tree(tree) => {
                let cells = self.board_from_tree(*tree, setup.rule, 0)?;
                let bounds =
                    cells.bounds(self.host)?.map(|bounds| bounds.shifted(dx.into(), dy.into()));
                Board::check_on_board(setup.shape, bounds.transpose()?)?;
                let mut board = self.empty(spec, setup, generation)?;
                board.fill(true, self.host, |sink| {
                    cells.scan(Rect::PLANE, 0, self.host, &mut |word| sink(word.shifted(dx, dy)))
                })?;
                board
            }
        };
        if format.is_relative_to_background() {
            board.xor_background(self.host)?;
        }
        Ok((board, Reading { kind, format: Some(format), warnings }))
    }

    fn generation(spec: &BoardSpec, file_generation: Option<u64>) -> Result<u64> {
        let given = spec.generation.map(|number| check_generation(number.into())).transpose();
        Ok(given
            .map_err(|error| error.in_field("board.generation"))?
            .or(file_generation)
            .unwrap_or(0))
    }

    fn empty(&self, spec: &BoardSpec, setup: Setup, file_generation: Option<u64>) -> Result<Board> {
        Board::empty(setup, Self::generation(spec, file_generation)?, self.host)
    }

    fn painted(
        &self,
        spec: &BoardSpec,
        setup: Setup,
        generation: Option<u64>,
        cells: &Drawing,
    ) -> Result<Board> {
        Board::check_on_board(setup.shape, cells.bounds())?;
        let mut board = self.empty(spec, setup, generation)?;
        board.paint(cells, true, self.host)?;
        Ok(board)
    }

    fn board_from_tree(&self, tree: Tree, rule: Rule, generation: u64) -> Result<Board> {
        let setup =
            Setup { shape: Shape::PLANE, rule, kernel: self.kernel, account: self.account.clone() };
        Board::from_tree(setup, generation, tree, self.host)
    }
}

impl Placement {
    /// What to add to a file's coordinates.
    fn offset(self, shape: Shape) -> (i64, i64) {
        let (x, y) = golly_origin(shape);
        match self {
            Self::Golly => (x, y),
            Self::Centred { size: (width, height), padded } if shape != Shape::PLANE => {
                let board =
                    [shape.x, shape.y].map(|axis| axis.length.map_or(u64::MAX, u64::from)).into();
                let (columns, rows) = board;
                let fits = (1..=columns).contains(&width) && (1..=rows).contains(&height);
                if fits && padded != board {
                    (x - (width / 2) as i64, y - (height / 2) as i64)
                } else {
                    (0, 0)
                }
            }
            _ => (0, 0),
        }
    }
}
