//! Cells that come as fields of a request, not as a file.

use std::hash::{Hash, Hasher};

use bytes::Bytes;

use crate::engine::{
    Board, Drawing, Kernel, RandomCells, Rect, Shape, Sink, Size, Word, coordinate,
};
use crate::error::{Error, Reason, Result};
use crate::proto;
use crate::work::{Account, Host, PeriodicCheck};

/// Cells as lists. Without `states`, each has state 1.
#[derive(Default, Hash)]
pub struct Points {
    pub x: Vec<i64>,
    pub y: Vec<i64>,
    pub states: Bytes,
}

impl From<proto::Points> for Points {
    fn from(proto::Points { x, y, states }: proto::Points) -> Self {
        Self { x, y, states }
    }
}

impl Points {
    /// Draws each point in the state that `map_state` makes of its own.
    pub fn draw(
        &self,
        map_state: fn(u8) -> u8,
        account: &Account,
        host: &dyn Host,
    ) -> Result<Drawing> {
        for (list, length) in [("y", self.y.len()), ("states", self.states.len())] {
            if length != self.x.len() && (list, length) != ("states", 0) {
                let message = format!("x has {} entries but {list} has {length}", self.x.len());
                return Err(Reason::InvalidField.because(message));
            }
        }
        let (mut drawing, mut checks) = (Drawing::new(account), PeriodicCheck::new(host));
        for (index, (&x, &y)) in self.x.iter().zip(&self.y).enumerate() {
            checks.tick()?;
            drawing.run_in_state(
                map_state(self.states.get(index).copied().unwrap_or(1)),
                x,
                y,
                1,
            )?;
        }
        Ok(drawing)
    }
}

/// Checks that a rectangle of cells lies on the plane.
fn check_corner((x, y): (i64, i64), Size { width, height }: Size) -> Result<()> {
    Rect::cell(x, y)
        .shifted(0, 0)?
        .shifted(width.saturating_sub(1).into(), height.saturating_sub(1).into())
        .map(drop)
}

/// Checks a rectangle with a byte a cell.
pub fn check_states(corner: (i64, i64), size: Size, cells: &[u8]) -> Result<()> {
    if cells.len() as u64 != size.area() {
        let message = format!(
            "{} rows of {} cells are {} bytes, not {}",
            size.height,
            size.width,
            size.area(),
            cells.len()
        );
        return Err(Error::invalid("board.states.cells", message));
    }
    check_corner(corner, size)
}

/// The drawing, and the width of its longest row.
pub fn draw_grid(
    (x, y): (i64, i64),
    rows: &[String],
    account: &Account,
    host: &dyn Host,
) -> Result<(Drawing, u64)> {
    let (mut drawing, mut checks) = (Drawing::new(account), PeriodicCheck::new(host));
    for (row, text) in rows.iter().enumerate() {
        for (column, character) in text.chars().enumerate() {
            checks.tick()?;
            match character {
                'O' | 'o' | '*' | 'X' | '#' | '1' => drawing.cell(column as i64, row as i64)?,
                '.' | '0' | ' ' => {}
                _ => {
                    let message = format!(
                        "{character:?} is not a cell; alive is one of Oo*X#1, and dead '.', '0' or a space"
                    );
                    return Err(Reason::ParseError.because(message).at(row + 1, column + 1));
                }
            }
        }
    }
    drawing.shift(coordinate(x.into())?.into(), coordinate(y.into())?.into())?;
    Ok((drawing, rows.iter().map(|row| row.len() as u64).max().unwrap_or(0)))
}

/// A bitmap whose length and padding have been checked.
pub struct Bitmap<'a> {
    corner: (i64, i64),
    row_bytes: usize,
    bits: &'a [u8],
}

impl<'a> Bitmap<'a> {
    pub fn new((x, y): (i64, i64), size: Size, bits: &'a [u8]) -> Result<Self> {
        let Size { width, height } = size;
        let row_bytes = width.div_ceil(8) as usize;
        let expected = size.bitmap_bytes();
        if bits.len() as u64 != expected {
            let message = format!(
                "{height} rows of {width} cells, each padded to whole bytes, are {expected} bytes, not {}",
                bits.len()
            );
            return Err(Error::invalid("board.bitmap.bits", message));
        }
        check_corner((x, y), size)?;
        Self::check_padding(width, bits).map_err(|error| error.in_field("board.bitmap.bits"))?;
        Ok(Self { corner: (x, y), row_bytes, bits })
    }

    pub(super) fn check_padding(width: u32, bits: &[u8]) -> Result<()> {
        let (row_bytes, padding) =
            (width.div_ceil(8) as usize, (1_u8 << (width.wrapping_neg() % 8)) - 1);
        match bits.chunks_exact(row_bytes.max(1)).position(|row| row[row_bytes - 1] & padding != 0)
        {
            None => Ok(()),
            Some(row) => Err(Reason::InvalidField.because(format!(
                "row {row} has padding bits set; the highest bit of a byte is its leftmost cell"
            ))),
        }
    }

    pub fn words(&self, sink: Sink) -> Result<()> {
        for (y, row) in (self.corner.1..).zip(self.bits.chunks_exact(self.row_bytes.max(1))) {
            let (whole, rest) = row.as_chunks();
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            for (index, &bytes) in whole.iter().chain([&padded]).enumerate() {
                if bytes != [0; 8] {
                    let x = self.corner.0 + 64 * index as i64;
                    sink(Word { y, x, bits: u64::from_be_bytes(bytes) })?;
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Soup {
    pub size: Size,
    pub seed: u64,
    pub density: f64,
}

impl Hash for Soup {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.size, self.seed, self.density.to_bits()).hash(hasher);
    }
}

impl Soup {
    pub const DEFAULT_DENSITY: f64 = 0.5;

    /// `fields` are what the request calls the soup and its density.
    pub fn check(&self, fields: [&'static str; 2]) -> Result<()> {
        if self.size.width == 0 || self.size.height == 0 {
            return Err(Error::invalid(fields[0], "width and height must be at least 1"));
        }
        if !(0.0..=1.0).contains(&self.density) {
            return Err(Error::invalid(fields[1], format!("{} is not from 0 to 1", self.density)));
        }
        Ok(())
    }

    /// Even a thin soup takes time for every cell, so its area is held to the board's limit.
    pub fn check_fits(&self, shape: Shape, account: &Account) -> Result<()> {
        let bits_a_cell = if shape.size().is_some() { 1 } else { 3 };
        let bytes = self.size.area() / 8 * bits_a_cell;
        if bytes > account.limit() { Err(account.exceeded(bytes).into()) } else { Ok(()) }
    }

    pub fn lay_on(&self, board: &mut Board, host: &dyn Host) -> Result<()> {
        let kernel = board.setup().kernel;
        board.fill(true, host, |sink| self.words(kernel, host, sink))
    }

    pub(super) fn words(&self, kernel: Kernel, host: &dyn Host, sink: Sink) -> Result<()> {
        let area = self.size.area();
        let mut cells = RandomCells::new(self.seed, self.density, area, kernel);
        for y in 0..self.size.height {
            for x in (0..self.size.width).step_by(64) {
                let bits = cells.take((self.size.width - x).min(64), host)?;
                if bits != 0 {
                    sink(Word { y: y.into(), x: x.into(), bits })?;
                }
            }
        }
        Ok(())
    }
}
