//! Pattern files and rule strings: text to cells, and back. One file a format.

mod apgcode;
mod batch;
#[cfg(test)]
mod cost_tests;
mod grid_string;
mod hash_soup;
mod heading;
mod image;
mod json;
mod life_1;
mod literal;
mod load;
pub mod macrocell;
mod mcell;
mod message;
mod named;
mod picture;
mod points;
mod ranged_string;
mod raw;
mod recognise;
pub mod rle;
mod rows;
mod rule;
pub mod rule_file;
mod rule_string;
mod spec;
mod stamp;
#[cfg(test)]
mod style_tests;
mod symbols;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod value;

use crate::engine::hashlife::Tree;
use crate::engine::{Automaton, Drawing, Shape, Size};
use crate::error::{Error, Reason, Result};
pub use crate::proto::Format;
use crate::work::{Account, Host};
pub use batch::Boards;
pub use grid_string::spell as spell_grid;
pub use hash_soup::Symmetry;
pub use image::{CELL_SIZE_KEYWORD, ImageOptions, WIDTH_KEYWORD};
pub use load::{Kind, Loader, Reading};
pub use named::{named_pattern, object_name};
pub use raw::{Bitmap, Points, Soup};
use rule::FileRule;
pub use rule::{check_golly_form, parse_automaton, parse_grid, parse_rule, spell};
pub use spec::{BoardSpec, ReadOptions, Source, Topology, known};
pub use stamp::Stamp;
use text::{BEGINNING_LINES, CancelCheck, Line, Lines};

/// Takes written text piece by piece, and fails if it grows too long.
pub type TextSink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

impl Format {
    /// Whether its cells are those that differ from the background, as in Golly, even on a finite
    /// board.
    fn is_relative_to_background(self) -> bool {
        matches!(self, Self::Rle | Self::Macrocell | Self::Mcell | Self::Apgcode)
    }
}

/// What a file says.
struct Pattern {
    content: Content,
    placement: Placement,
    rule: Option<FileRule>,
    generation: Option<u64>,
    /// What one of our own messages says about the board. The request overrides it.
    defaults: BoardSpec,
    /// What a frame says its population is.
    population: Option<u64>,
    format: Format,
    /// What was accepted, but looks wrong.
    warnings: Vec<String>,
}

enum Content {
    Drawing(Drawing),
    Tree(Box<Tree>),
    /// The cells are in [`Pattern::defaults`], as a request would give them.
    Message {
        holds_dead_cells: bool,
    },
}

/// How a file's coordinates become a board's.
#[derive(Clone, Copy)]
enum Placement {
    /// Golly's coordinates, whose origin is the middle of a finite board.
    Golly,
    /// They start at (0, 0) in a box, as (width, height), that Golly centres on a finite
    /// board. `padded` includes blank space at the end, which may or may not be meant.
    Centred { size: (u64, u64), padded: (u64, u64) },
    /// The board's own coordinates.
    Own,
    /// The board's own coordinates, and the file gives the board's size.
    Matrix(Size),
}

impl Pattern {
    fn new(format: Format, content: Content, placement: Placement) -> Self {
        Self {
            content,
            placement,
            rule: None,
            generation: None,
            defaults: BoardSpec::default(),
            population: None,
            format,
            warnings: Vec::new(),
        }
    }

    fn set_rule(&mut self, text: &str) {
        match self.content {
            Content::Message { .. } => self.defaults.rule = Some(text.into()),
            _ => self.rule = Some(FileRule::new(text)),
        }
    }

    fn drawn(format: Format, drawing: Drawing, placement: Placement) -> Self {
        Self::new(format, Content::Drawing(drawing), placement)
    }

    /// A picture of this width and height.
    fn boxed(format: Format, drawing: Drawing, size: (u64, u64)) -> Self {
        Self::drawn(format, drawing, Placement::Centred { size, padded: size })
    }
}

fn fault(message: impl Into<String>) -> Error {
    Reason::ParseError.because(message)
}

/// `sign` is what shows that there are several.
fn several_boards(sign: &str) -> Error {
    fault(format!("there seems to be more than one board ({sign}); keep only the one to run"))
}

/// Where Golly's origin is on a board of this shape.
fn golly_origin(shape: Shape) -> (i64, i64) {
    [shape.x, shape.y].map(|axis| axis.length.map_or(0, |length| (length / 2).into())).into()
}

/// What the readers work with.
#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a str,
    /// The lines of the file that come before `text`.
    lines_before: usize,
    /// The format that the caller asked for. None means by content.
    format: Option<Format>,
    image: ImageOptions,
    /// The rule that will run, unless the file decides that.
    rule: Option<&'a Automaton>,
    /// How many JSON objects and strings are around `text`.
    nesting: u32,
    /// For drawings, which last only until the board is made.
    scratch: &'a Account,
    /// For a tree, which may become the board.
    account: &'a Account,
    host: &'a dyn Host,
    check: &'a CancelCheck<'a>,
}

impl<'a> Reader<'a> {
    /// For the formats that hold no rule.
    fn highest_state(self) -> u32 {
        self.rule.map_or(1, |rule| rule.states() - 1)
    }

    fn lines(self) -> Lines<'a> {
        Lines::new(self.text, self.lines_before, self.check)
    }

    fn first_line(self) -> Option<Line<'a>> {
        self.lines().map(Line::trim).find(|line| !line.is_blank())
    }

    /// The text from one of its lines on.
    fn starting_at(self, line: Line) -> Self {
        Self { text: &self.text[line.start_in(self.text)..], lines_before: line.number - 1, ..self }
    }

    /// The text after one of its lines.
    fn after(self, line: Line) -> Self {
        let rest = self.starting_at(line);
        rest.lines().nth(1).map_or(Self { text: "", ..self }, |next| rest.starting_at(next))
    }

    /// The text before one of its lines.
    fn before(self, line: Line) -> Self {
        Self { text: &self.text[..line.start_in(self.text)], ..self }
    }

    /// The text from which the format is decided. Blank lines and comments do not count.
    fn beginning(self) -> Self {
        let mut filled = self.lines().filter(|&line| {
            !line.is_blank() && (!line.is_comment() || symbols::could_be_hash_row(line))
        });
        filled.nth(BEGINNING_LINES).map_or(self, |line| self.before(line))
    }

    /// Lines that are neither blank nor comments, trimmed.
    fn data_lines(self) -> impl Iterator<Item = Line<'a>> {
        self.lines().map(Line::trim).filter(|line| !line.is_blank() && !line.is_comment())
    }
}
