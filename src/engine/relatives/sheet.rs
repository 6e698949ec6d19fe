//! A rectangle of cells, a byte each, with a border as wide as the rule's range.

use std::ops::Range;

use super::{Relative, StateSink};
use crate::engine::{Join, Rect, Shape};
use crate::error::Result;
use crate::work::{Account, Host, OutOfMemory, Reservation};

/// Vectors of this many cells may read and write past the end of a row.
pub const VECTOR: usize = 32;

/// Some columns of a row, counted from the sheet's left.
pub type Span = Range<u32>;

pub fn hull(a: &Span, b: &Span) -> Span {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

pub struct Sheet {
    pub area: Rect,
    pub border: usize,
    /// Row by row, border included.
    pub cells: Vec<u8>,
    /// For each row, a span with all the cells that changed in the last step. Only cells within
    /// range of those can change in the next.
    pub changed: Vec<Span>,
    pub population: u64,
    reservation: Reservation,
}

impl Sheet {
    /// What a sheet takes, with a sweep's scratch.
    pub fn bytes(area: Rect, rule: &Relative) -> u64 {
        let border = rule.range() as u64;
        // A sweep has a row of marks for each row in range, and two of 32-bit counts.
        let (stride, scratch_rows) = (area.width().saturating_add(2 * border), 9 * border + 24);
        let scratch = stride.saturating_add(VECTOR as u64).saturating_mul(scratch_rows);
        let rows = stride
            .saturating_add(size_of::<Span>() as u64)
            .saturating_mul(area.height().saturating_add(2 * border));
        rows.saturating_add(scratch)
    }

    /// Its cells are 0, and count as just changed.
    pub fn new(area: Rect, rule: &Relative, account: &Account) -> Result<Self, OutOfMemory> {
        let (reservation, border) = (account.reserve(Self::bytes(area, rule))?, rule.range());
        let cells = (area.width() as usize + 2 * border) * (area.height() as usize + 2 * border);
        let width = u32::try_from(area.width()).map_err(|_| account.exceeded(u64::MAX))?;
        Ok(Self {
            reservation,
            area,
            border,
            cells: vec![0; cells + VECTOR],
            changed: vec![0..width; area.height() as usize],
            population: 0,
        })
    }

    pub fn copy_to(&self, account: &Account) -> Result<Self, OutOfMemory> {
        let reservation = account.reserve(self.reservation.bytes())?;
        Ok(Self { reservation, cells: self.cells.clone(), changed: self.changed.clone(), ..*self })
    }

    pub fn move_to(&mut self, sibling: &Account) {
        self.reservation.move_to(sibling);
    }

    pub fn width(&self) -> usize {
        self.area.width() as usize
    }

    pub fn stride(&self) -> usize {
        self.width() + 2 * self.border
    }

    /// Where a cell of the area or of its border is.
    pub fn index(&self, (x, y): (i64, i64)) -> usize {
        let border = self.border as i64;
        (y - self.area.top + border) as usize * self.stride()
            + (x - self.area.left + border) as usize
    }

    fn row(&self, y: i64, area: Rect) -> &[u8] {
        &self.cells[self.index((area.left, y))..][..area.width() as usize]
    }

    /// Sets cells of the area, from (x, y) to the right.
    pub fn write(&mut self, (x, y): (i64, i64), states: &[u8]) {
        let (start, column) = (self.index((x, y)), (x - self.area.left) as u32);
        let cells = &mut self.cells[start..][..states.len()];
        self.population = self.population + population(states) - population(cells);
        cells.copy_from_slice(states);
        let changed = &mut self.changed[(y - self.area.top) as usize];
        *changed = hull(changed, &(column..column + states.len() as u32));
    }

    /// Around the cells that changed in the last step.
    pub fn changes(&self) -> Option<Rect> {
        let Rect { left, top, .. } = self.area;
        let rows = (top..).zip(&self.changed).filter(|(_, span)| !span.is_empty());
        Rect::around(rows.map(|(y, span)| Rect {
            left: left + i64::from(span.start),
            right: left + i64::from(span.end) - 1,
            top: y,
            bottom: y,
        }))
    }

    pub fn bounds(&self, host: &dyn Host) -> Result<Option<Rect>> {
        let (Rect { left, top, bottom, .. }, mut bounds) = (self.area, None);
        for y in top..=bottom {
            host.check()?;
            let row = self.row(y, self.area);
            if row.iter().fold(0, |any, state| any | state) != 0 {
                let ends = [
                    row.iter().position(|&state| state != 0),
                    row.iter().rposition(|&state| state != 0),
                ];
                let ends =
                    ends.into_iter().flatten().map(|column| Rect::cell(left + column as i64, y));
                bounds = Rect::around(ends.chain(bounds));
            }
        }
        Ok(bounds)
    }

    /// Reports the unzoomed `cells`, each square of side 2^`zoom` as its lowest state that is not 0.
    pub fn scan(&self, cells: Rect, zoom: u32, host: &dyn Host, sink: StateSink) -> Result<()> {
        let Some(cells) = cells.intersection(self.area) else { return Ok(()) };
        let zoomed = cells.zoomed_out(zoom);
        let mut merged = vec![0_u8; if zoom == 0 { 0 } else { zoomed.width() as usize }];
        for y in cells.top..=cells.bottom {
            host.check()?;
            if zoom == 0 {
                sink((cells.left, y), self.row(y, cells))?;
                continue;
            }
            for (x, &state) in (cells.left..).zip(self.row(y, cells)) {
                let lowest = &mut merged[((x >> zoom) - zoomed.left) as usize];
                *lowest = lower_state(*lowest, state);
            }
            if y == cells.bottom || (y + 1) >> zoom != y >> zoom {
                sink((zoomed.left, y >> zoom), &merged)?;
                merged.fill(0);
            }
        }
        Ok(())
    }

    /// Copies into the border the cells that lie beyond joined edges.
    pub fn fill_border(&mut self, shape: Shape) {
        let (border, stride, width, height) =
            (self.border, self.stride(), self.width(), self.changed.len());
        if shape.size().is_some_and(|size| shape == Shape::torus(size))
            && border <= width.min(height)
        {
            for row in self.cells[border * stride..].chunks_exact_mut(stride).take(height) {
                row.copy_within(width..width + border, 0);
                row.copy_within(border..2 * border, width + border);
            }
            self.cells.copy_within(height * stride..(height + border) * stride, 0);
            self.cells
                .copy_within(border * stride..2 * border * stride, (height + border) * stride);
            return;
        }
        let (area, outer) = (self.area, self.area.widened(border as i64));
        for y in outer.top..=outer.bottom {
            let inside =
                if (area.top..=area.bottom).contains(&y) { area.right + 1 } else { area.left };
            for x in (outer.left..area.left).chain(inside..=outer.right) {
                let source = shape.wrap((x, y)).filter(|&(x, y)| area.contains(Rect::cell(x, y)));
                let (place, state) =
                    (self.index((x, y)), source.map_or(0, |source| self.cells[self.index(source)]));
                self.cells[place] = state;
            }
        }
    }
}

pub fn has_joined_edges(shape: Shape) -> bool {
    [shape.x, shape.y].iter().any(|axis| !matches!(axis.join, Join::Dead | Join::Background))
}

/// The lower of two states, unless that is 0.
pub fn lower_state(a: u8, b: u8) -> u8 {
    a.wrapping_sub(1).min(b.wrapping_sub(1)).wrapping_add(1)
}

fn population(states: &[u8]) -> u64 {
    let count = |chunk: &[u8]| chunk.iter().map(|&state| u8::from(state != 0)).sum::<u8>();
    // Sums of bytes take far fewer vector operations than wider ones.
    states.chunks(128).map(|chunk| u64::from(count(chunk))).sum()
}
