//! From a request's description of a board to the board, with its cells in their place.

use std::path::Path;

use super::raw::{Bitmap, check_states, draw_grid};
use super::rule::FileRule;
use super::spec::Extent;
use super::text::{CancelCheck, gunzip};
use super::{
    BoardSpec, Content, Format, Pattern, Placement, ReadOptions, Reader, Source, fault,
    golly_origin, rule_file,
};
use crate::engine::hashlife::Tree;
use crate::engine::relatives::Relative;
use crate::engine::{
    Automaton, Axis, Board, Drawing, Kernel, Rect, Rule, Setup, Shape, check_generation,
};
use crate::error::{Error, Result};
use crate::work::{Account, Host};

/// What the cells came as, so that frames can answer in kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Grid,
    Bitmap,
    States,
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

pub struct Loader<'a> {
    pub kernel: Kernel,
    /// The board's own. Parsing uses a sibling.
    pub account: &'a Account,
    pub max_request_bytes: u64,
    /// The folder of `.rule` files.
    pub rules: Option<&'a Path>,
    pub host: &'a dyn Host,
}

impl Loader<'_> {
    pub fn load(&self, spec: &BoardSpec) -> Result<(Board, Reading)> {
        self.load_source(spec).map_err(|error| error.in_field(spec.source.field()))
    }

    /// The request's rule, if it has one.
    fn given_rule(&self, spec: &BoardSpec) -> Result<Option<Automaton>> {
        let named = spec.rule.as_deref().map(FileRule::new);
        let Some(text) = &spec.rule_file else {
            let rule = named.map(|named| self.look_up(&named)).transpose();
            return rule.map_err(|error| error.in_field("board.rule"));
        };
        let table = rule_file::read(text, &self.account.sibling(), self.host);
        let rule =
            Relative::Table(table.map_err(|error| error.in_field("board.rule_file"))?).into();
        if named.is_some_and(|named| !named.is_name_of(&rule)) {
            return Err(Error::invalid(
                "board.rule",
                format!("it is not {rule}, which the rule file defines"),
            ));
        }
        Ok(Some(rule))
    }

    /// A rule string that spells no rule may name a table.
    fn look_up(&self, named: &FileRule) -> Result<Automaton> {
        let Some(name) = named.name.as_ref().filter(|_| named.rule.is_err()) else {
            return named.rule.clone();
        };
        let table = rule_file::find(name, self.rules, &self.account.sibling(), self.host)?;
        table.map_or_else(|| named.rule.clone(), |table| Ok(Relative::Table(table).into()))
    }

    fn setup(
        &self,
        spec: &BoardSpec,
        given: Option<&Automaton>,
        file: Option<&FileRule>,
        extent: Option<Extent>,
    ) -> Result<Setup> {
        let rule = match (given, file) {
            (Some(rule), _) => rule.clone(),
            (None, Some(file)) => self.look_up(file)?,
            (None, None) => Rule::life().into(),
        };
        let shape = spec.shape_beside(&rule, file, extent)?;
        Ok(Setup { shape, rule, kernel: self.kernel, account: self.account.clone() })
    }

    pub(super) fn load_source(&self, spec: &BoardSpec) -> Result<(Board, Reading)> {
        let (scratch, host) = (self.account.sibling(), self.host);
        let far_corner = |(x, y): (i64, i64), width: u64, height: u64| {
            Some((i128::from(x) + i128::from(width), i128::from(y) + i128::from(height)))
        };
        let given = self.given_rule(spec)?;
        let setup = |extent| self.setup(spec, given.as_ref(), None, extent);
        let empty = |extent| self.empty(spec, setup(extent)?, None);
        let load_file = |bytes| {
            self.load_pattern(spec, given.as_ref(), self.read(bytes, spec.options, given.as_ref())?)
        };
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
            Source::Text(text) => load_file(text.as_bytes()),
            Source::File(bytes) => load_file(bytes),
            Source::Grid { corner, rows } => {
                let (drawing, width) = draw_grid(*corner, rows, &scratch, host)?;
                let setup = setup(far_corner(*corner, width, rows.len() as u64))?;
                Ok((self.painted(spec, setup, None, &drawing)?, Kind::Grid.into()))
            }
            Source::Points(points) => {
                let drawing = points.draw(|state| state, &scratch, host)?;
                Ok((self.painted(spec, setup(None)?, None, &drawing)?, Kind::Points.into()))
            }
            Source::States { corner, size, cells } => {
                check_states(*corner, *size, cells)?;
                let mut board = empty(far_corner(*corner, size.width.into(), size.height.into()))?;
                board.lay_states(*corner, size.width as usize, cells, host)?;
                Ok((board, Kind::States.into()))
            }
            Source::Bitmap { corner, size, bits } => {
                let bitmap = Bitmap::new(*corner, *size, bits)?;
                let mut board = empty(far_corner(*corner, size.width.into(), size.height.into()))?;
                board.fill(true, host, |sink| bitmap.words(sink))?;
                Ok((board, Kind::Bitmap.into()))
            }
            Source::HashSoup { seed, symmetry } => {
                let (mut drawing, setup) =
                    (Drawing::of_cells(&symmetry.soup(seed), &scratch)?, setup(None)?);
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

    pub(super) fn read(
        &self,
        bytes: &[u8],
        ReadOptions { format, image }: ReadOptions,
        rule: Option<&Automaton>,
    ) -> Result<Pattern> {
        let (scratch, account, host) = (&self.account.sibling(), self.account, self.host);
        let unpacked = gunzip(bytes, self.max_request_bytes, scratch, host)?;
        let check = &CancelCheck::new(host);
        let reader = Reader {
            text: "",
            lines_before: 0,
            format,
            image,
            rule,
            nesting: 0,
            scratch,
            account,
            host,
            check,
        };
        check.finish(reader.read_file(unpacked.as_deref().unwrap_or(bytes)))
    }

    fn load_pattern(
        &self,
        request: &BoardSpec,
        given: Option<&Automaton>,
        mut pattern: Pattern,
    ) -> Result<(Board, Reading)> {
        let (population, format) = (pattern.population, pattern.format);
        let mut spec = request.overriding(std::mem::take(&mut pattern.defaults));
        let (board, mut reading) = match pattern.content {
            Content::Message { .. } if request.is_from_file => {
                return Err(fault("the board lies too deep: it is in a message within a message"));
            }
            Content::Message { holds_dead_cells } => {
                spec.generation = request.generation.or(pattern.generation).or(spec.generation);
                let (mut board, inner) = self.load_source(&spec)?;
                if holds_dead_cells && !inner.format.is_some_and(Format::is_relative_to_background)
                {
                    board.xor_background(self.host)?;
                }
                let kind = if inner.kind == Kind::Matrix { Kind::Matrix } else { Kind::Other };
                (
                    board,
                    Reading {
                        kind,
                        format: inner.format.or(Some(format)),
                        warnings: [pattern.warnings, inner.warnings].concat(),
                    },
                )
            }
            _ if given.is_none() => self.place(&spec, self.given_rule(&spec)?.as_ref(), pattern)?,
            _ => self.place(&spec, given, pattern)?,
        };
        if let Some(stated) = population.filter(|&stated| stated != board.population()) {
            reading.warnings.push(format!(
                "the frame's population is {stated}, but it holds {} cells; was it cropped or zoomed out?", board.population()
            ));
        }
        Ok((board, reading))
    }

    /// Makes a board for a file's cells, and puts them where its format says.
    fn place(
        &self,
        spec: &BoardSpec,
        given: Option<&Automaton>,
        pattern: Pattern,
    ) -> Result<(Board, Reading)> {
        let Pattern { content, placement, rule, generation, format, warnings, .. } = pattern;
        let matrix = if let Placement::Matrix(size) = placement { Some(size) } else { None };
        let extent = matrix.map(|size| (size.width.into(), size.height.into()));
        let setup = self.setup(spec, given, rule.as_ref(), extent)?;
        let (dx, dy) = placement.offset(setup.shape);
        let kind = if matrix.is_some() && setup.shape.size().is_some() {
            Kind::Matrix
        } else {
            Kind::Other
        };
        let mut board = match content {
            Content::Message { .. } => unreachable!("its cells are loaded as a request's are"),
            Content::Drawing(mut drawing) => {
                drawing.shift(dx.into(), dy.into())?;
                self.painted(spec, setup, generation, &drawing)?
            }
            Content::Tree(tree) if tree.holds_states() != setup.rule.relative().is_some() => {
                return Err(fault(format!(
                    "the macrocell text is not for the rule {}",
                    setup.rule
                )));
            }
            Content::Tree(tree) if setup.shape == Shape::PLANE => {
                self.board_from_tree(*tree, setup.rule, Self::generation(spec, generation)?)?
            }
            Content::Tree(tree) if tree.holds_states() => {
                let bounds =
                    tree.bounds_of_states()?.map(|bounds| bounds.shifted(dx.into(), dy.into()));
                Board::check_on_board(setup.shape, bounds.transpose()?)?;
                let mut drawing = self.draw_states(&tree)?;
                drawing.shift(dx.into(), dy.into())?;
                self.painted(spec, setup, generation, &drawing)?
            }
            Content::Tree(tree) => {
                let cells = self.board_from_tree(*tree, setup.rule.clone(), 0)?;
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

    pub(super) fn draw_states(&self, tree: &Tree) -> Result<Drawing> {
        let mut drawing = Drawing::new(&self.account.sibling());
        if let Some(cells) = tree.bounds_of_states()? {
            tree.scan_states(cells, 0, self.host, &mut |cell, states| drawing.row(cell, states))?;
        }
        Ok(drawing)
    }

    pub(super) fn board_from_tree(
        &self,
        tree: Tree,
        rule: Automaton,
        generation: u64,
    ) -> Result<Board> {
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
