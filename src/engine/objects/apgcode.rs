//! An object's name on Catagolue, such as `xq4_153`: the shortest spelling of any of its phases,
//! turned any way. `pattern::apgcode` reads them.

use super::{Cell, Object, bounds_of};
use crate::engine::Orientation;
use crate::error::Result;
use crate::work::Host;

/// A phase is not spelled if its box, with a margin of one, has over `LARGEST_AREA` cells, or its
/// spelling has over `LONGEST_SPELLING` characters.
const LARGEST_AREA: u64 = 40_000;
const LONGEST_SPELLING: usize = 1280;

const DIGITS: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// Strips five rows high, with a digit for each column.
fn spell(cells: &[Cell]) -> Option<String> {
    let bounds = bounds_of(cells.iter().copied())?;
    if (bounds.width() + 2).saturating_mul(bounds.height() + 2) > LARGEST_AREA {
        return None;
    }
    let width = bounds.width() as usize;
    let mut columns = vec![0; width * bounds.height().div_ceil(5) as usize];
    for &(x, y) in cells {
        let (x, y) = ((x - bounds.left) as usize, (y - bounds.top) as usize);
        columns[y / 5 * width + x] |= 1 << (y % 5);
    }
    let strip = |columns: &[usize]| {
        let mut text = String::new();
        for run in columns.split_inclusive(|&column| column != 0) {
            let Some((&last @ 1.., blanks)) = run.split_last() else { break };
            let long_gaps = blanks.len().saturating_sub(1) / 39;
            text += &"yz".repeat(long_gaps);
            match blanks.len() - 39 * long_gaps {
                gap @ ..4 => text += ["", "0", "w", "x"][gap],
                gap => text.extend(['y', DIGITS[gap - 4].into()]),
            }
            text.push(DIGITS[last].into());
        }
        text
    };
    Some(columns.chunks(width).map(strip).collect::<Vec<_>>().join("z"))
        .filter(|text| text.len() <= LONGEST_SPELLING)
}

impl Object {
    /// A code is read as generation 0, so only the phases that `is_like_the_first` can be spelled.
    pub fn apgcode(
        &self,
        is_like_the_first: impl Fn(usize) -> bool,
        host: &dyn Host,
    ) -> Result<String> {
        let mut best: Option<String> = None;
        for (_, cells) in
            self.phases.iter().enumerate().filter(|&(time, _)| is_like_the_first(time))
        {
            host.check()?;
            let turned = |turn: Orientation| {
                spell(&cells.iter().map(|&cell| turn.apply(cell)).collect::<Vec<_>>())
            };
            let spellings = Orientation::all().filter_map(turned).chain(best);
            best = spellings.min_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        }
        let (kind, number) = match self.phases.len() {
            period if self.is_ship() => ('q', period),
            1 => ('s', self.phases[0].len()),
            period => ('p', period),
        };
        Ok(best
            .map_or_else(|| format!("ov_{kind}{number}"), |best| format!("x{kind}{number}_{best}")))
    }
}
