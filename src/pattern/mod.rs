//! Pattern files and rule strings: text to cells, and back. One file a format.

mod apgcode;
mod life_1;
mod load;
pub mod macrocell;
mod matrix;
mod plaintext;
mod raw;
pub mod rle;
mod rule;
#[cfg(test)]
mod tests;
mod text;

use crate::engine::hashlife::Tree;
use crate::engine::{Drawing, Shape, Size};
use crate::error::{Error, Reason, Result, quote};
use crate::work::{Account, Host};
pub use load::{BoardSpec, Kind, Loader, Source, Topology};
pub use raw::{Bitmap, Soup, draw_points};
use rule::FileRule;
pub use rule::{parse_grid, parse_rule, spell_grid};
use text::{Line, Lines};

/// The text chunk in which our PNG files say how many pixels wide a cell is.
pub const CELL_SIZE_KEYWORD: &str = "Pixels per cell";

/// Takes written text piece by piece, and fails if it grows too long.
pub type TextSink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// What a file says.
struct Pattern {
    content: Content,
    placement: Placement,
    rule: Option<FileRule>,
    generation: Option<u64>,
}

enum Content {
    Drawing(Drawing),
    Tree(Box<Tree>),
}

/// How a file's coordinates become a board's.
#[derive(Clone, Copy)]
enum Placement {
    /// They are Golly's, whose origin is the middle of a finite board.
    Golly,
    /// They start at (0, 0) in a box, as (width, height), that Golly centres on a finite
    /// board. `padded` includes blank space at the end, which may or may not be meant.
    Centred { size: (u64, u64), padded: (u64, u64) },
    /// They are ours already, and the file gives a size.
    Matrix(Size),
}

impl Pattern {
    fn drawn(drawing: Drawing, placement: Placement) -> Self {
        Self { content: Content::Drawing(drawing), placement, rule: None, generation: None }
    }
}

/// Where Golly's origin is on a board of this shape.
fn golly_origin(shape: Shape) -> (i64, i64) {
    shape.size().map_or((0, 0), |size| ((size.width / 2).into(), (size.height / 2).into()))
}

/// What the readers work with.
#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a str,
    /// For drawings, which last only until the board is made.
    scratch: &'a Account,
    /// For a tree, which may become the board.
    account: &'a Account,
    host: &'a dyn Host,
}

impl<'a> Reader<'a> {
    fn lines(self) -> Lines<'a> {
        Lines::new(self.text)
    }

    /// Lines that are neither blank nor comments, trimmed.
    fn data_lines(self) -> impl Iterator<Item = Line<'a>> {
        self.lines().map(Line::trim).filter(|line| !line.is_blank() && !line.is_comment())
    }

    /// Recognises the format by content, and reads it.
    fn read(self) -> Result<Pattern> {
        let Some(first) = self.lines().map(Line::trim).find(|line| !line.is_blank()) else {
            return Err(Reason::ParseError.because("the pattern is empty"));
        };
        let data_is =
            |allowed: fn(char) -> bool| self.data_lines().all(|l| l.text.chars().all(allowed));
        let first_data = self.data_lines().next();
        let comments = || self.lines().map(Line::trim).filter(|line| line.starts_with("#"));
        let is_rle = first_data.is_some_and(rle::is_header);
        // People put comments above these headings, and without them the cells would be misread.
        let is_headed = |heading| !is_rle && comments().any(|line| line.starts_with(heading));

        if first.starts_with("[M2]") {
            macrocell::read(self)
        } else if is_headed("#Life 1.05") {
            life_1::read_blocks(self)
        } else if is_headed("#Life 1.06") {
            life_1::read_coordinates(self)
        } else if first.starts_with("#MCell") {
            Err(first.unsupported(0, "the MCell format is not supported; save the pattern as RLE"))
        } else if apgcode::is_code(first.text) {
            apgcode::read(self, first)
        } else if is_rle {
            rle::read(self)
        } else if first_data.is_some() && data_is(matrix::is_matrix_character) {
            matrix::read(self)
        } else if first.starts_with("!") {
            plaintext::read(self)
        } else if first_data.is_some() && data_is(plaintext::is_picture_character) {
            if comments().any(|line| line.directive("#P").or(line.directive("#R")).is_some()) {
                life_1::read_blocks(self)
            } else {
                plaintext::read(self)
            }
        } else if rle::looks_like_runs(self) {
            rle::read(self)
        } else {
            Err(self.unrecognised(first_data.unwrap_or(first)))
        }
    }

    /// A file that starts as a picture or a matrix gets that reader's exact complaint.
    fn unrecognised(self, line: Line) -> Error {
        let all = |allowed: fn(char) -> bool| line.text.chars().all(allowed);
        let attempt = if line.is_comment() {
            return line.error(0, "the pattern is empty: it has only comments");
        } else if all(matrix::is_matrix_character) || line.starts_with("[[") {
            matrix::read(self).err()
        } else if all(|character| plaintext::is_picture_character(character) || character == '#') {
            plaintext::read(self).err()
        } else if line.text.contains(['0', '1'])
            && line.text.contains([',', ' ', '\t', ';'])
            && !line.text.contains('<')
        {
            matrix::read(self).err()
        } else {
            None
        };
        attempt.unwrap_or_else(|| {
            let message = format!(
                "{} is in no known format (RLE, plaintext, a 0/1 matrix, Life 1.05 or 1.06, \
                 macrocell, apgcode)",
                quote(line.text)
            );
            line.error(0, message)
        })
    }
}
