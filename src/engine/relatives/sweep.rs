//! One generation of a sheet, in place. Each row is marked, which works out its next states, and is
//! committed as soon as no row that is still to be marked needs its old ones.

use fearless_simd::{Simd, SimdBase, SimdMask, u8x32};

use super::Relative;
use super::marking::Marker;
use super::sheet::{Sheet, Span, VECTOR, hull};
use crate::engine::Rect;
use crate::engine::kernel::{Circuit, Circuits, Job, Lanes};
use crate::work::{Host, Interrupted};

pub struct Sweep<'a> {
    pub sheet: &'a mut Sheet,
    pub rule: &'a Relative,
    /// No cell outside it can change.
    pub active: Rect,
    /// Whether to mark only what is next to the last changes, row by row.
    pub follows_changes: bool,
    pub host: &'a dyn Host,
}

impl Job for Sweep<'_> {
    /// How many cells it marked.
    type Output = Result<u64, Interrupted>;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, _: Circuits<impl Circuit>) -> Self::Output {
        let Self { sheet, rule, active, follows_changes, host } = self;
        let Rect { left, top, .. } = sheet.area;
        let columns = (active.left - left) as u32..(active.right - left + 1) as u32;
        let rows = (active.top - top) as usize..(active.bottom - top + 1) as usize;
        let (lag, mut marked_cells) = (rule.range() + 1, 0);
        let mut marks = vec![(0..0, vec![0; columns.len() + VECTOR]); lag + 1];
        let mut marker = Marker::new(rule, columns.len());
        for y in rows.start..rows.end + lag {
            if y < rows.end {
                let (span, marks) = &mut marks[y % (lag + 1)];
                *span = if follows_changes { sheet.next_to_changes(y) } else { columns.clone() };
                if span.start < span.end {
                    host.check()?;
                    // From the top-left neighbour of its first cell.
                    let neighbours = &sheet.cells[y * sheet.stride() + span.start as usize..];
                    marker.mark(simd, neighbours, sheet.stride(), span.len(), marks);
                    marked_cells += span.len() as u64;
                }
            }
            if let Some(y) = y.checked_sub(lag).filter(|&y| y >= rows.start) {
                let (span, marks) = &marks[y % (lag + 1)];
                sheet.commit(simd, y, span, marks);
            }
        }
        Ok(marked_cells)
    }
}

impl Sheet {
    #[inline(always)]
    fn next_to_changes(&self, y: usize) -> Span {
        let rows = &self.changed[y.saturating_sub(1)..self.changed.len().min(y + 2)];
        match rows.iter().fold(0..0, |all, span| hull(&all, span)) {
            span if span.is_empty() => span,
            span => span.start.saturating_sub(1)..(span.end + 1).min(self.width() as u32),
        }
    }

    /// Pass two: the marked cells change.
    #[inline(always)]
    fn commit<S: Simd>(&mut self, simd: S, y: usize, span: &Span, marks: &[u8]) {
        let start = (y + self.border) * self.stride() + self.border + span.start as usize;
        let (cells, mut changed) = (&mut self.cells[start..], 0..0);
        for x in (0..span.len()).step_by(VECTOR) {
            let old = u8x32::from_slice(simd, &cells[x..x + VECTOR]);
            let new = u8x32::from_slice(simd, &marks[x..x + VECTOR]);
            let in_span = u64::MAX >> (64 - (span.len() - x).min(VECTOR));
            let flips = !old.simd_eq(new).to_bitmask() & in_span;
            if flips != 0 {
                let first = span.start + x as u32;
                changed =
                    hull(&changed, &(first + flips.trailing_zeros()..first + flips.ilog2() + 1));
                self.population += u64::from((old.simd_eq(0).to_bitmask() & flips).count_ones());
                self.population -= u64::from((new.simd_eq(0).to_bitmask() & flips).count_ones());
            }
        }
        cells[..span.len()].copy_from_slice(&marks[..span.len()]);
        self.changed[y] = changed;
    }
}
