//! One generation of a stack, in place: four rows at a time are marked, and then committed.

use fearless_simd::Simd;

use super::Layout;
use crate::engine::kernel::{Block, CacheLine, Circuit, Circuits, Job, Lanes, Mark, Row, commit};

pub struct Step<'a> {
    pub layout: &'a Layout,
    pub outside: &'a CacheLine,
    pub cells: &'a mut [u64],
    pub row_above: &'a mut [u64],
}

/// Four cells of one column. Those to the west and above have changed already, so their old
/// states are kept here.
struct Column<'a, S, V> {
    simd: S,
    x: usize,
    /// The first is the copy of the row above.
    rows: [&'a mut [u64]; 6],
    west: [V; 6],
}

impl<S: Simd, V: Lanes<S>> Block<V> for Column<'_, S, V> {
    #[inline(always)]
    fn read(&mut self, y: usize) -> Row<V> {
        let centre = V::load(self.simd, self.rows[y], self.x);
        let east = V::load(self.simd, self.rows[y], self.x + 1);
        Row::new(std::mem::replace(&mut self.west[y], centre), centre, east)
    }

    #[inline(always)]
    fn commit(&mut self, y: usize, cells: V, flips: V) {
        commit(cells, flips).store(self.rows[y], self.x);
        if y == 4 {
            cells.store(self.rows[0], self.x);
        }
    }
}

impl Job for Step<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuits: Circuits<impl Circuit>) {
        let Self { layout, outside, cells, row_above } = self;
        for &(place, source) in &layout.border {
            let copied = match source {
                Some(source) => V::load(simd, cells, source as usize),
                None => outside.vector(simd),
            };
            copied.store(cells, place as usize);
        }

        let (mut rule, row_words) = (circuits[0].wire(simd), layout.columns * V::LEN);
        let row_above = &mut row_above[..row_words];
        row_above.copy_from_slice(&cells[..row_words]);
        for top in (1..layout.rows - 1).step_by(4) {
            let (first, rest) = cells[top * row_words..].split_at_mut(row_words);
            let (second, rest) = rest.split_at_mut(row_words);
            let (third, rest) = rest.split_at_mut(row_words);
            let (fourth, rest) = rest.split_at_mut(row_words);
            let rows = [&mut *row_above, first, second, third, fourth, &mut rest[..row_words]];
            let mut column = Column { simd, x: 0, rows, west: [V::splat(simd, 0); 6] };
            for (west, row) in column.west.iter_mut().zip(&column.rows) {
                *west = V::load(simd, row, 0);
            }
            for x in 1..layout.columns - 1 {
                column.x = x;
                rule.mark(&mut column);
            }
            for border in [0, layout.columns - 1] {
                V::load(simd, column.rows[4], border).store(column.rows[0], border);
            }
        }
    }
}
