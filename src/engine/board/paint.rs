//! Putting cells on a board.

use super::Board;
use crate::engine::relatives::StateSink;
use crate::engine::{Drawing, Rect, Shape, Sink, Word};
use crate::error::{Reason, Result};
use crate::work::{Host, PeriodicCheck};

impl Board {
    /// Refuses cells that a board of `shape` does not have.
    pub fn check_on_board(shape: Shape, cells: Option<Rect>) -> Result<()> {
        let Some(Rect { left, top, right, bottom }) =
            cells.filter(|&cells| !shape.rect().contains(cells))
        else {
            return Ok(());
        };
        let grid = match (shape.x.length, shape.y.length) {
            (Some(width), Some(height)) => format!("of {width} by {height} that starts at (0, 0)"),
            (Some(width), None) => format!("of {width} columns that starts at x = 0"),
            (None, Some(height)) => format!("of {height} rows that starts at y = 0"),
            (None, None) => return Ok(()),
        };
        Err(Reason::OffBoard.because(format!(
            "the cells reach from ({left}, {top}) to ({right}, {bottom}), off the grid {grid}; \
             move them, or use a larger board"
        )))
    }

    /// Gives the drawing's cells their states, or makes them dead.
    pub fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        Self::check_on_board(self.setup.shape, drawing.bounds())?;
        self.setup.rule.check_state(drawing.highest_state().into())?;
        self.cells.paint(drawing, alive, host)
    }

    /// Like [`Self::paint`], for words that `source` makes as it goes.
    pub fn fill(
        &mut self,
        alive: bool,
        host: &dyn Host,
        source: impl FnOnce(Sink) -> Result<()>,
    ) -> Result<()> {
        let (shape, grid, mut checks) =
            (self.setup.shape, self.setup.shape.rect(), PeriodicCheck::new(host));
        let checked_source = |sink: Sink| {
            source(&mut |word| {
                checks.tick()?;
                if !grid.contains(word.bounds()) {
                    Self::check_on_board(shape, Some(word.bounds()))?;
                }
                sink(word)
            })
        };
        self.cells.fill(Box::new(checked_source), alive, host)
    }

    /// Gives each word's cells its state. Where words overlap, the last wins.
    pub fn paint_in_order(&mut self, words: &[(Word, u8)], host: &dyn Host) -> Result<()> {
        Self::check_on_board(
            self.setup.shape,
            Rect::around(words.iter().map(|(word, _)| word.bounds())),
        )?;
        self.setup
            .rule
            .check_state(words.iter().map(|&(_, state)| state.into()).max().unwrap_or(0))?;
        if let Some(field) = self.field_mut() {
            return field.write_words(host, |sink| {
                words.iter().try_for_each(|&(word, state)| sink(word, state))
            });
        }
        words.chunk_by(|a, b| a.1 == b.1).try_for_each(|run| {
            self.fill(run[0].1 != 0, host, |sink| run.iter().try_for_each(|&(word, _)| sink(word)))
        })
    }

    /// Lays rows of `width` states on an empty board, from `corner` on.
    pub fn lay_states(
        &mut self,
        (left, top): (i64, i64),
        width: usize,
        states: &[u8],
        host: &dyn Host,
    ) -> Result<()> {
        self.setup.rule.check_state(states.iter().copied().max().unwrap_or(0).into())?;
        let living = |(y, row): (i64, &[u8])| {
            let (first, last) = (
                row.iter().position(|&state| state != 0)?,
                row.iter().rposition(|&state| state != 0)?,
            );
            Some(Rect { left: left + first as i64, right: left + last as i64, top: y, bottom: y })
        };
        let rows = || (top..).zip(states.chunks(width.max(1))).filter_map(living);
        let Some(area) = Rect::around(rows()) else { return Ok(()) };
        Self::check_on_board(self.setup.shape, Some(area))?;
        let states_of = |row: Rect| {
            &states[(row.top - top) as usize * width + (row.left - left) as usize..]
                [..row.width() as usize]
        };
        if let Some(field) = self.field_mut() {
            let source = |sink: StateSink| {
                rows().try_for_each(|row| sink((row.left, row.top), states_of(row)))
            };
            return field.write(area, states.len() as u64, host, source);
        }
        self.fill(true, host, |sink| {
            let words = rows().flat_map(|row| {
                (row.left..).step_by(64).zip(states_of(row).chunks(64)).map(move |(x, states)| {
                    Word {
                        x,
                        y: row.top,
                        bits: (0..)
                            .zip(states)
                            .map(|(i, &state)| u64::from(state) << (63 - i))
                            .sum(),
                    }
                })
            });
            words.filter(|word| word.bits != 0).try_for_each(sink)
        })
    }
}
