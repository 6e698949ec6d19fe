//! Many small finite boards of one shape, stepped together. Each cell is a vector, with a bit for
//! each board, so a cell's neighbours are simply the vectors around it and nothing is shifted.

mod step;
#[cfg(test)]
mod tests;
mod transpose;

use super::cycle::CycleFinder;
use super::kernel::{CacheLine, Mixed};
use super::{Join, Kernel, Rule, Shape, Size};
use crate::work::{Host, Interrupted};
use step::Step;
pub use transpose::Frames;
use transpose::{Pack, Unpack};

/// Generations between looks for a cycle. It is even, as the background's period may be 2.
const LAP: u64 = 64;

/// The caller reserves its memory, which is [`Self::bytes`].
pub struct Stack {
    layout: Layout,
    cells: Vec<CacheLine>,
    /// Scratch for a step: the old cells of the last row that was committed.
    row_above: Vec<CacheLine>,
    /// The boards whose unjoined edges are alive, in even and in odd generations.
    outside: [CacheLine; 2],
    logic: Mixed,
    kernel: Kernel,
    boards: usize,
    generation: u64,
}

/// Where the vectors are. They lie row by row, with a border around the board, and with spare rows
/// that fill the last block of four. After those comes one that is always dead.
struct Layout {
    columns: usize,
    rows: usize,
    /// Each vector outside the board, and the cell that it copies if its edge is joined.
    border: Vec<(u32, Option<u32>)>,
    /// The vector for each bit of a bitmap, in whole words. Padding has the dead one.
    bitmap: Vec<u32>,
}

impl Layout {
    fn extent(size: Size) -> (usize, usize) {
        (size.width as usize + 2, size.height.next_multiple_of(4) as usize + 2)
    }

    fn new(shape: Shape, size: Size) -> Self {
        let (columns, rows) = Self::extent(size);
        let (width, height) = (i64::from(size.width), i64::from(size.height));
        let index = |(x, y): (i64, i64)| ((y + 1) * columns as i64 + x + 1) as u32;
        let border = (-1..rows as i64 - 1)
            .flat_map(|y| (-1..=width).map(move |x| (x, y)))
            .filter(|(x, y)| !(0..width).contains(x) || !(0..height).contains(y))
            .map(|cell| (index(cell), shape.wrap(cell).filter(|_| cell.1 <= height).map(index)))
            .collect();
        let (dead, row_bits) = ((columns * rows) as u32, i64::from(size.width.next_multiple_of(8)));
        let mut bitmap: Vec<u32> = (0..height)
            .flat_map(|y| (0..row_bits).map(move |x| if x < width { index((x, y)) } else { dead }))
            .collect();
        bitmap.resize(bitmap.len().next_multiple_of(64), dead);
        Self { columns, rows, border, bitmap }
    }
}

impl Stack {
    /// How many boards a stack holds.
    pub fn capacity(kernel: Kernel) -> usize {
        64 * kernel.lanes()
    }

    /// The most memory that one takes: its cells, their copy for finding cycles, and its tables.
    pub fn bytes(size: Size, kernel: Kernel) -> u64 {
        let (columns, rows) = Layout::extent(size);
        let vector_bytes = 2 * 8 * kernel.lanes() as u64 + 32;
        (columns as u64).saturating_mul(rows as u64 + 1).saturating_mul(vector_bytes) + (64 << 10)
    }

    /// `boards` gives each one's rule and shape. The shapes are finite, and differ at most in
    /// whether their edges show the background. `bitmaps` has their cells, back to back.
    pub fn new(boards: &[(Rule, Shape)], bitmaps: &[u8], kernel: Kernel) -> Self {
        let shape = boards[0].1;
        let layout = Layout::new(shape, shape.size().expect("the boards are finite"));
        let vectors =
            |count: usize| vec![CacheLine::default(); (count * kernel.lanes()).div_ceil(8)];
        let (mut cells, row_above) =
            (vectors(layout.columns * layout.rows + 1), vectors(layout.columns));
        kernel.run_without_circuit(Unpack {
            bitmaps,
            frame_bytes: bitmaps.len() / boards.len(),
            places: &layout.bitmap,
            cells: bytemuck::cast_slice_mut(&mut cells),
        });
        let mut outside = [CacheLine::default(); 2];
        for (bit, (rule, shape)) in boards.iter().enumerate() {
            for (generation, outside) in (0..).zip(&mut outside) {
                if shape.x.join == Join::Background && rule.is_background_alive(generation) {
                    outside.set(bit);
                }
            }
        }
        let rules: Vec<Rule> = boards.iter().map(|&(rule, _)| rule).collect();
        let (logic, boards) = (Mixed::new(&rules, kernel), boards.len());
        Self { layout, cells, row_above, outside, logic, kernel, boards, generation: 0 }
    }

    fn step(&mut self, host: &dyn Host) -> Result<(), Interrupted> {
        self.logic.run(Step {
            layout: &self.layout,
            outside: &self.outside[self.generation as usize % 2],
            cells: bytemuck::cast_slice_mut(&mut self.cells),
            row_above: bytemuck::cast_slice_mut(&mut self.row_above),
        });
        self.generation += 1;
        host.check()
    }

    /// Goes on to generation `end`, and skips whole cycles once all the boards repeat.
    pub fn advance_to(&mut self, end: u64, host: &dyn Host) -> Result<(), Interrupted> {
        let (mut finder, start) = (CycleFinder::new(), self.generation);
        while self.generation < end {
            self.step(host)?;
            let (age, left) = (self.generation - start, end - self.generation);
            if age.is_multiple_of(LAP) && left > LAP {
                let cells = &self.cells;
                let matches = |anchor: &Vec<CacheLine>| Ok(anchor == cells);
                let found = finder.observe(age / LAP, matches, || Ok(cells.clone()));
                if let Some(period) = found?.map(|laps| laps * LAP) {
                    self.generation += left - left % period;
                    break;
                }
            }
        }
        (self.generation..end).try_for_each(|_| self.step(host))
    }

    /// Writes every board as its frame number `frame`.
    pub fn write(&self, frames: &mut Frames, frame: usize) {
        self.kernel.run_without_circuit(Pack {
            cells: bytemuck::cast_slice(&self.cells),
            places: &self.layout.bitmap,
            boards: self.boards,
            frames,
            frame,
        });
    }
}
