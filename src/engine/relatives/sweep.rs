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
                let (span, marks) = &mut marks[y % (lag + 1)];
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
    fn commit<S: Simd>(&mut self, simd: S, y: usize, span: &Span, marks: &mut [u8]) {
        let start = (y + self.border) * self.stride() + self.border + span.start as usize;
        let (cells, width) = (&mut self.cells[start..], span.len());
        // The last vector reaches past the span, and must change nothing there.
        marks[width..][..VECTOR].copy_from_slice(&cells[width..][..VECTOR]);
        let vectors = width.div_ceil(VECTOR);
        let (cells, marks) = (
            &mut cells.as_chunks_mut::<VECTOR>().0[..vectors],
            &marks.as_chunks::<VECTOR>().0[..vectors],
        );
        let flips = |i: usize| {
            let (old, new) =
                (u8x32::from_slice(simd, &cells[i]), u8x32::from_slice(simd, &marks[i]));
            Some((span.start + (i * VECTOR) as u32, !(old.simd_eq(new).to_bitmask() as u32)))
                .filter(|&(_, flips)| flips != 0)
        };
        let Some((first, last)) =
            (0..vectors).find_map(flips).zip((0..vectors).rev().find_map(flips))
        else {
            self.changed[y] = 0..0;
            return;
        };
        self.changed[y] = first.0 + first.1.trailing_zeros()..last.0 + last.1.ilog2() + 1;
        let (mut dead_before, mut dead_after) = (0, 0);
        for (cells, marks) in cells.iter_mut().zip(marks) {
            dead_before += u8x32::from_slice(simd, cells).simd_eq(0).to_bitmask().count_ones();
            dead_after += u8x32::from_slice(simd, marks).simd_eq(0).to_bitmask().count_ones();
            *cells = *marks;
        }
        self.population = self.population + u64::from(dead_before) - u64::from(dead_after);
    }
}
