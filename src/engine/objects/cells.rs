//! Lists of cells, and ways to group them.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};

use crate::engine::{Rect, Shape};
use crate::error::Result;
use crate::work::{Host, PeriodicCheck};

pub type Cell = (i64, i64);

pub fn sort_by_rows(cells: &mut [Cell]) {
    cells.sort_unstable_by_key(|&(x, y)| (y, x));
}

/// The cells, moved so that the first is at (0, 0).
pub fn relative(cells: &[Cell]) -> impl Iterator<Item = Cell> {
    cells.iter().map(|&(x, y)| (x - cells[0].0, y - cells[0].1))
}

pub fn shifted(cells: &[Cell], (dx, dy): Cell) -> impl Iterator<Item = Cell> {
    cells.iter().map(move |&(x, y)| (x + dx, y + dy))
}

pub fn bounds_of(cells: impl IntoIterator<Item = Cell>) -> Option<Rect> {
    Rect::around(cells.into_iter().map(|(x, y)| Rect::cell(x, y)))
}

/// The cells that are only in the earlier of two lists, in both, and only in the later.
#[derive(Default)]
pub struct Comparison {
    pub gone: Vec<Cell>,
    pub kept: Vec<Cell>,
    pub new: Vec<Cell>,
}

impl Comparison {
    /// Both lists must be in row order.
    pub fn of(mut before: &[Cell], mut after: &[Cell]) -> Self {
        let mut lists = Self::default();
        while let (Some(&old), Some(&new)) = (before.first(), after.first()) {
            let order = (old.1, old.0).cmp(&(new.1, new.0));
            match order {
                Ordering::Less => lists.gone.push(old),
                Ordering::Equal => lists.kept.push(old),
                Ordering::Greater => lists.new.push(new),
            }
            (before, after) = (&before[order.is_le().into()..], &after[order.is_ge().into()..]);
        }
        lists.gone.extend(before);
        lists.new.extend(after);
        lists
    }
}

/// Groups the `live` cells that are linked by steps of at most `reach`, through each other or
/// through the `links`. A group that crosses a joined edge is laid out flat, partly off the board.
pub fn groups(
    live: &[Cell],
    links: &HashSet<Cell>,
    reach: i64,
    shape: Shape,
    host: &dyn Host,
) -> Result<Vec<Vec<Cell>>> {
    // Whether each cell that is in no group yet is alive.
    let mut free: HashMap<Cell, bool> = links
        .iter()
        .map(|&cell| (cell, false))
        .chain(live.iter().map(|&cell| (cell, true)))
        .collect();
    let (mut groups, mut checks) = (Vec::new(), PeriodicCheck::new(host));
    for seed in live {
        let (mut group, mut frontier) =
            (Vec::new(), Vec::from_iter(free.remove(seed).map(|_| (*seed, true))));
        while let Some(((x, y), is_alive)) = frontier.pop() {
            checks.tick()?;
            group.extend(is_alive.then_some((x, y)));
            let near =
                (y - reach..=y + reach).flat_map(|y| (x - reach..=x + reach).map(move |x| (x, y)));
            frontier.extend(near.filter_map(|cell| Some((cell, free.remove(&shape.wrap(cell)?)?))));
        }
        sort_by_rows(&mut group);
        groups.extend((!group.is_empty()).then_some(group));
    }
    Ok(groups)
}

/// Groups cells on the plane by touching squares of side `reach`, so that cells within `reach` of
/// each other are always together. Each group is in row order.
pub fn clusters(cells: &[Cell], reach: i64, host: &dyn Host) -> Result<Vec<Vec<Cell>>> {
    let (mut squares, mut checks) =
        (HashMap::<Cell, Vec<Cell>>::default(), PeriodicCheck::new(host));
    for &(x, y) in cells {
        checks.tick()?;
        squares.entry((x.div_euclid(reach), y.div_euclid(reach))).or_default().push((x, y));
    }
    let mut places: Vec<Cell> = squares.keys().copied().collect();
    sort_by_rows(&mut places);
    let cells_of = |group: Vec<Cell>| {
        let mut cells: Vec<Cell> =
            group.iter().flat_map(|square| &squares[square]).copied().collect();
        sort_by_rows(&mut cells);
        cells
    };
    Ok(groups(&places, &HashSet::default(), 1, Shape::PLANE, host)?
        .into_iter()
        .map(cells_of)
        .collect())
}
