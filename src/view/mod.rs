//! From a board to frames: viewport, zoom, deltas, checksum and parts. No I/O.

mod camera;
mod points;
mod raster;
#[cfg(test)]
mod tests;

use bytes::Bytes;

use crate::engine::{Automaton, Rect, Shape};
use crate::error::{Error, Result};
use crate::pattern::{Kind, check_golly_form};
pub use camera::Camera;

/// The most bytes that a message's frames may take. Clients refuse messages over 4 MiB by default,
/// and the message has other fields.
pub const MAX_MESSAGE_BYTES: u64 = (4 << 20) - (4 << 10);

/// The size of the parts of a larger frame.
const PART_BYTES: u64 = 1 << 20;

/// An upper bound on the wire size of a frame's fields other than its cells.
const FRAME_FIELD_BYTES: u64 = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Grid,
    Bitmap,
    States,
    Points,
    Rle,
    Macrocell,
    Matrix,
    None,
}

impl Encoding {
    /// The default where the input suggests none.
    pub fn for_any_board(shape: Shape, rule: &Automaton) -> Self {
        let is_raster =
            !shape.has_golly_form(rule) || (rule.states() > 2 && shape.size().is_some());
        if is_raster { Self::raster(rule) } else { Self::Rle }
    }

    /// The smallest encoding of a rectangle that loses nothing.
    pub fn raster(rule: &Automaton) -> Self {
        if rule.states() > 2 { Self::States } else { Self::Bitmap }
    }
}

/// A view as requested. The default encoding depends on the board.
pub type ViewSpec = View<Option<Encoding>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct View<E = Encoding> {
    pub encoding: E,
    /// In zoomed units.
    pub viewport: Option<Rect>,
    pub zoom: u32,
    pub deltas: bool,
    pub allow_parts: bool,
    pub bounds: bool,
    pub checksum: bool,
    pub relative_to_background: bool,
}

impl View {
    /// The whole board, in parts if it is large.
    pub fn whole(encoding: Encoding) -> Self {
        Self {
            encoding,
            viewport: None,
            zoom: 0,
            deltas: false,
            allow_parts: true,
            bounds: false,
            checksum: false,
            relative_to_background: false,
        }
    }
}

impl ViewSpec {
    /// The checks that need no board.
    pub fn check(self) -> Result<Self> {
        match self.encoding {
            _ if self.zoom > 62 => Err(Error::invalid("view.zoom", "it is at most 62")),
            Some(Encoding::Rle | Encoding::Macrocell) if self.zoom > 0 => {
                Err(Error::invalid("view.zoom", "RLE and MACROCELL cannot be zoomed"))
            }
            None | Some(Encoding::Bitmap | Encoding::Points) => Ok(self),
            _ if self.deltas => {
                Err(Error::invalid("view.deltas", "only BITMAP and POINTS have deltas"))
            }
            _ => Ok(self),
        }
    }

    pub fn resolve(self, input: Kind, shape: Shape, rule: &Automaton) -> Result<View> {
        let encoding = self.encoding.unwrap_or(match input {
            _ if self.deltas => Encoding::Points,
            _ if self.zoom > 0 => Encoding::raster(rule),
            _ if rule.states() > 2 && shape.size().is_some() => Encoding::States,
            Kind::Grid | Kind::Bitmap if rule.states() > 2 => Encoding::States,
            Kind::States => Encoding::States,
            Kind::Grid => Encoding::Grid,
            Kind::Bitmap => Encoding::Bitmap,
            Kind::Points => Encoding::Points,
            Kind::Matrix => Encoding::Matrix,
            Kind::Other => Encoding::for_any_board(shape, rule),
        });
        if let Encoding::Rle | Encoding::Macrocell = encoding {
            check_golly_form(shape, rule).map_err(|error| error.in_field("view.encoding"))?;
        }
        if encoding == Encoding::Matrix && shape.size().is_none() && self.viewport.is_none() {
            let message = "a MATRIX has no position, so on an endless grid it needs a viewport";
            return Err(Error::invalid("view.viewport", message));
        }
        let Self {
            viewport,
            zoom,
            deltas,
            allow_parts,
            bounds,
            checksum,
            relative_to_background,
            ..
        } = self;
        Ok(View {
            encoding,
            viewport,
            zoom,
            deltas,
            allow_parts,
            bounds,
            checksum,
            relative_to_background,
        })
    }
}

/// A frame, or one part of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub generation: u64,
    pub population: u64,
    pub revision: Option<u64>,
    pub cells: Option<Cells>,
    pub delta: bool,
    pub more: bool,
    /// Boxed to keep a frame within 128 bytes, which move without a call to `memcpy`.
    pub bounds: Option<Box<Rect>>,
    pub checksum: Option<u64>,
    pub checkpoint: bool,
    /// A checkpoint was due before this frame, and was too large.
    pub lacks_checkpoint: bool,
    pub background_alive: bool,
    /// An upper bound on the wire size of the cells.
    cell_bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    Grid { x: i64, y: i64, rows: Vec<String> },
    Bitmap { x: i64, y: i64, width: u32, height: u32, bits: Bytes },
    States { x: i64, y: i64, width: u32, height: u32, cells: Vec<u8> },
    Points { x: Box<[i64]>, y: Box<[i64]>, states: Box<[u8]> },
    Text(String),
}

impl Frame {
    pub fn wire_bytes(&self) -> u64 {
        self.cell_bytes + FRAME_FIELD_BYTES
    }

    pub fn memory_bytes(&self) -> u64 {
        self.wire_bytes()
            + match &self.cells {
                Some(Cells::Grid { rows, .. }) => 48 * rows.len() as u64,
                Some(Cells::Points { x, .. }) => 16 * x.len() as u64,
                _ => 0,
            }
    }
}
