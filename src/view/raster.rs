//! The encodings that cover a rectangle, dead cells included: bitmap, states, grid and matrix.

use super::Cells;
use crate::engine::{Rect, Sink};
use crate::error::Result;
use crate::pattern::TextSink;

/// Reports the live cells in a rectangle.
pub type Source<'a> = &'a dyn Fn(Rect, Sink) -> Result<()>;

pub fn bitmap_bytes(area: Rect) -> u64 {
    area.width().div_ceil(8).saturating_mul(area.height())
}

pub fn states_bytes(area: Rect) -> u64 {
    area.width().saturating_mul(area.height())
}

pub fn grid_bytes(area: Rect) -> u64 {
    // Each row is a field, with a tag and a length.
    let framing = 2 + u64::from(area.width().ilog2() / 7);
    (area.width() + framing).saturating_mul(area.height())
}

/// At the least: a state may have several digits.
pub fn matrix_bytes(area: Rect) -> u64 {
    (area.width() + 1).saturating_mul(2).saturating_mul(area.height()).saturating_add(1)
}

/// The largest part of `area` from `corner` on whose `size` is within `limit`: whole rows,
/// or a piece of one row if even that is too much.
pub fn next_part(area: Rect, (left, top): (i64, i64), size: fn(Rect) -> u64, limit: u64) -> Rect {
    let row = Rect { top, bottom: top, ..area };
    match limit / size(row) {
        0 => Rect { left, right: area.right.min(left + limit as i64 / 2 - 1), ..row },
        rows => Rect { bottom: area.bottom.min(top + rows as i64 - 1), ..row },
    }
}

/// Where the part after `part` starts.
pub fn corner_after(area: Rect, part: Rect) -> Option<(i64, i64)> {
    if part.right < area.right {
        return Some((part.right + 1, part.top));
    }
    (part.bottom < area.bottom).then(|| (area.left, part.bottom + 1))
}

pub fn bitmap_cells(area: Rect, bits: Vec<u8>) -> Cells {
    let (width, height) = (area.width() as u32, area.height() as u32);
    Cells::Bitmap { x: area.left, y: area.top, width, height, bits: bits.into() }
}

pub fn bitmap(area: Rect, source: Source) -> Result<Cells> {
    let row_bytes = area.width().div_ceil(8) as usize;
    let mut bits = vec![0; bitmap_bytes(area) as usize];
    source(area, &mut |word| {
        let word = word.shifted(-area.left, -area.top);
        let row = &mut bits[word.y as usize * row_bytes..][..row_bytes];
        for word in word.aligned() {
            let bytes = row[word.x as usize / 8..].iter_mut().zip(word.bits.to_be_bytes());
            bytes.for_each(|(byte, cells)| *byte |= cells);
        }
        Ok(())
    })?;
    Ok(bitmap_cells(area, bits))
}

pub fn states(area: Rect, cells: Vec<u8>) -> Cells {
    let (width, height) = (area.width() as u32, area.height() as u32);
    Cells::States { x: area.left, y: area.top, width, height, cells }
}

pub fn grid(area: Rect, mut cells: Vec<u8>) -> Cells {
    cells.iter_mut().for_each(|cell| *cell = if *cell == 0 { b'.' } else { b'O' });
    let rows =
        cells.chunks(area.width() as usize).map(|row| String::from_utf8_lossy(row).into_owned());
    Cells::Grid { x: area.left, y: area.top, rows: rows.collect() }
}

pub fn write_matrix(
    area: Option<Rect>,
    states: &dyn Fn(Rect) -> Result<Vec<u8>>,
    out: TextSink,
) -> Result<()> {
    out(b"[")?;
    let mut corner = area.map(|area| (area.left, area.top));
    while let Some((area, start)) = area.zip(corner) {
        let part = next_part(area, start, matrix_bytes, super::PART_BYTES);
        let cells = states(part)?;
        for (y, row) in (part.top..).zip(cells.chunks(part.width() as usize)) {
            let mut text = Vec::with_capacity(2 * row.len());
            for &state in row {
                let digits = [100, 10, 1].into_iter().filter(|&unit| state >= unit || unit == 1);
                text.push(b',');
                text.extend(digits.map(|unit| b'0' + state / unit % 10));
            }
            if part.left == area.left {
                out(if y == area.top { b"[" } else { b",[" })?;
            }
            out(&text[usize::from(part.left == area.left)..])?;
            if part.right == area.right {
                out(b"]")?;
            }
        }
        corner = corner_after(area, part);
    }
    out(b"]")
}
