//! What a [`Board`](super::Board) needs from each way of holding cells.

use std::any::Any;

use super::hashlife::Tree;
use super::relatives::StateSink;
use super::scan::Scanner;
use super::{Drawing, Rect, Sink, Word};
use crate::error::Result;
use crate::work::{Account, Halt, Host};

/// Gives its words to a sink, in any order.
pub type WordSource<'a> = Box<dyn FnOnce(Sink) -> Result<()> + 'a>;

/// The board keeps the generation, and checks that the cells it paints are on its grid.
pub trait Cells: Any + Send + Sync {
    fn copy_to(&self, account: &Account, host: &dyn Host) -> Result<Box<dyn Cells>>;

    fn population(&self) -> u64;

    /// What a step or a scan costs at worst, counted in words of 64 two-state cells.
    fn words(&self) -> u64;

    fn bounds(&self, host: &dyn Host) -> Result<Option<Rect>>;

    /// Reports the live cells in `area`, which is unzoomed and on the grid.
    fn scan(&self, area: Rect, scanner: &mut Scanner) -> Result<()>;

    /// Like [`Self::scan`], with each zoomed cell's lowest state that is not 0.
    fn scan_states(&self, area: Rect, zoom: u32, host: &dyn Host, sink: StateSink) -> Result<()> {
        let mut add = |word: Word| {
            word.runs().try_for_each(|run| {
                sink((run.start, word.y), &[1; 64][..(run.end - run.start) as usize])
            })
        };
        let mut scanner = Scanner::new(area.zoomed_out(zoom), zoom, host, &mut add);
        self.scan(area, &mut scanner)?;
        scanner.flush()
    }

    /// Makes the source's cells alive or dead.
    fn fill(&mut self, source: WordSource, alive: bool, host: &dyn Host) -> Result<()>;

    fn paint(&mut self, drawing: &Drawing, alive: bool, host: &dyn Host) -> Result<()> {
        self.fill(Box::new(|sink| drawing.words().try_for_each(sink)), alive, host)
    }

    /// One mark and one commit, from `generation`.
    fn step(&mut self, generation: u64, host: &dyn Host) -> Result<(), Halt>;

    /// Goes on from generation `now`, in a jump that has `done` generations behind it and `left`
    /// to go. Returns how far it got before the cells were next whole, or None if it knows no
    /// quicker way than stepping.
    fn jump(&mut self, now: u64, done: u64, left: u64, host: &dyn Host) -> Result<Option<u64>>;

    /// A hash that stays the same when the cells move along an endless axis.
    fn fingerprint(&mut self, host: &dyn Host) -> Result<u64>;

    /// Lets go of what jumps have left behind, so as to fit in `max_bytes`.
    fn compact(&mut self, _max_bytes: u64, _host: &dyn Host) -> Result<()> {
        Ok(())
    }

    /// The cells, if they are held as a tree just now.
    fn as_tree(&self) -> Option<&Tree> {
        None
    }
}
