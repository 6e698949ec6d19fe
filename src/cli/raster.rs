//! The rectangle of cells in a frame, whether it came as bits or as bytes.

use crate::proto::{BoardInfo, Encoding, Frame, frame::Cells};

#[derive(Clone, Copy)]
pub struct Raster<'a> {
    pub x: i64,
    pub y: i64,
    pub width: u32,
    pub height: u32,
    bytes: &'a [u8],
    is_bitmap: bool,
}

impl<'a> Raster<'a> {
    /// The smallest encoding that shows all the states of a board.
    pub fn encoding(info: &BoardInfo) -> Encoding {
        if info.states > 2 { Encoding::States } else { Encoding::Bitmap }
    }

    pub fn of(frame: &'a Frame) -> Option<Self> {
        match frame.cells.as_ref()? {
            Cells::Bitmap(cells) => Some(Self {
                x: cells.x,
                y: cells.y,
                width: cells.width,
                height: cells.height,
                bytes: &cells.bits,
                is_bitmap: true,
            }),
            Cells::States(cells) => Some(Self {
                x: cells.x,
                y: cells.y,
                width: cells.width,
                height: cells.height,
                bytes: &cells.cells,
                is_bitmap: false,
            }),
            _ => None,
        }
    }

    pub fn is_blank(self) -> bool {
        self.bytes.iter().all(|&byte| byte == 0)
    }

    /// It is 0 outside the rectangle.
    pub fn state(self, column: u32, row: u32) -> u8 {
        let byte = |width: u32, column: u32| {
            self.bytes.get(row as usize * width as usize + column as usize).copied().unwrap_or(0)
        };
        match self.is_bitmap {
            _ if column >= self.width => 0,
            true => byte(self.width.div_ceil(8), column / 8) << (column % 8) >> 7,
            false => byte(self.width, column),
        }
    }
}
