//! Where an image's cells are, and noticing that they are larger than a pixel.

use std::collections::BTreeSet;

use super::pixels::Pixels;
use crate::error::Result;
use crate::pattern::fault;
use crate::pattern::text::CancelCheck;

/// Grid lines are looked for up to this far apart.
const LARGEST_CELL: usize = 256;

/// Edges after this many on an axis are not looked at.
const MAX_EDGES: usize = 1024;

pub struct CellGrid {
    /// Pixels a cell.
    pub size: usize,
    /// The pixel in the middle of the first cell.
    pub first_middle: (usize, usize),
    pub columns: usize,
    pub rows: usize,
}

/// With no `stated` size, a pixel is a cell, and an image that seems enlarged is refused.
pub fn cell_grid(pixels: &Pixels, stated: Option<usize>, check: &CancelCheck) -> Result<CellGrid> {
    let (size, sides) = (stated.unwrap_or(1), [pixels.width, pixels.height]);
    // What is left over may be the closing grid line. Any more means a margin, or a cut cell.
    let is_aligned = |side: usize| side % size <= size / 4;
    let edges = match stated.is_some() && sides.into_iter().all(is_aligned) {
        true => Default::default(),
        false => edges(pixels, check),
    };
    if let Some(size) = apparent_size(&edges, sides).filter(|_| stated.is_none()) {
        return Err(fault(format!(
            "the image seems enlarged, to about {size} pixels a cell; give that as cell_size \
             (--input-cell-size), or 1 if each pixel is a cell"
        )));
    }
    let [(left, columns), (top, rows)] = [0, 1].map(|axis| {
        let start = edges[axis].first().filter(|_| !is_aligned(sides[axis])).unwrap_or(&0);
        let middle = (start + size / 2) % size;
        (middle, sides[axis].saturating_sub(middle).div_ceil(size))
    });
    if columns == 0 || rows == 0 {
        return Err(fault(format!("the image is smaller than one cell of {size} pixels")));
    }
    Ok(CellGrid { size, first_middle: (left, top), columns, rows })
}

/// The columns that differ anywhere from the one before, and likewise the rows.
fn edges(pixels: &Pixels, check: &CancelCheck) -> [Vec<usize>; 2] {
    let mut edges = [BTreeSet::new(), BTreeSet::new()];
    for y in 0..pixels.height {
        for x in (0..pixels.width).take_while(|_| check.allows(1)) {
            let shade = pixels.shade(x, y);
            if x > 0 && edges[0].len() < MAX_EDGES && shade != pixels.shade(x - 1, y) {
                edges[0].insert(x);
            }
            if y > 0 && edges[1].len() < MAX_EDGES && shade != pixels.shade(x, y - 1) {
                edges[1].insert(y);
            }
        }
        if !check.allows(1) || edges.iter().all(|found| found.len() == MAX_EDGES) {
            break;
        }
    }
    edges.map(Vec::from_iter)
}

/// The cell size that the edges suggest, if it is over 1.
fn apparent_size(edges: &[Vec<usize>; 2], sides: [usize; 2]) -> Option<usize> {
    let gaps = |edges: &[usize]| Vec::from_iter(edges.windows(2).map(|pair| pair[1] - pair[0]));
    let mut all_gaps = [gaps(&edges[0]), gaps(&edges[1])].concat();
    if all_gaps.is_empty() && edges.iter().any(|found| !found.is_empty()) {
        all_gaps = (0..2)
            .flat_map(|axis| gaps(&[&[0][..], &edges[axis], &[sides[axis]]].concat()))
            .collect();
    }
    let narrowest = *all_gaps.iter().min()?;
    let divides = |size: &usize| all_gaps.iter().all(|gap| gap % size == 0);
    match (2..=narrowest).rev().find(divides) {
        // Blocks are two cells wide. Doubled cells would all start at even pixels.
        Some(2) if edges.iter().flatten().chain(&sides).any(|edge| edge % 2 == 1) => None,
        Some(size) => Some(size),
        None => {
            let mut sizes = (4..=LARGEST_CELL).rev();
            let lined = sizes.find(|&size| edges.iter().all(|found| fits_grid_lines(found, size)));
            // With no detail under three pixels, it was scaled by a fraction.
            lined.filter(|_| all_gaps.len() >= 6).or((narrowest >= 3).then_some(narrowest))
        }
    }
}

/// Whether every edge is on one side or the other of thin lines that are `size` apart.
fn fits_grid_lines(edges: &[usize], size: usize) -> bool {
    let offsets = BTreeSet::from_iter(edges.iter().map(|edge| edge % size));
    let [a, b] = Vec::from_iter(offsets)[..] else { return false };
    let line_width = (b - a).min(size - (b - a));
    line_width <= size / 4 && edges.windows(2).any(|pair| pair[1] - pair[0] == size - line_width)
}
