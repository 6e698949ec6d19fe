//! Which of an image's colours is alive. The background is dead, whatever its colour.

use super::cell_size::CellGrid;
use super::pixels::{CLEAR, Pixels, Shade, WHITE};
use crate::engine::Drawing;
use crate::error::Result;
use crate::pattern::{Reader, fault};
use crate::proto::Alive;

const HOW_TO_CHOOSE: &str = "say which is alive, with alive (--alive) as dark or light";

/// The live cells, and any warnings.
pub fn live_cells(
    pixels: &Pixels,
    grid: &CellGrid,
    alive: Alive,
    reader: Reader,
) -> Result<(Drawing, Vec<String>)> {
    let CellGrid { size, first_middle: (left, top), columns, rows } = *grid;
    let cells = || {
        let all = (0..rows).flat_map(|y| (0..columns).map(move |x| (x, y)));
        all.take_while(|_| reader.check.allows(1))
            .map(|(x, y)| (x, y, pixels.shade(left + x * size, top + y * size)))
    };
    let (darkest, lightest) =
        cells().fold((CLEAR, 0), |(low, high), (.., shade)| (shade.min(low), shade.max(high)));
    let range = lightest.saturating_sub(darkest);
    let threshold = if range == 0 { WHITE / 2 } else { darkest + range.div_ceil(2) };

    // Each count is of the dark cells and of the light ones.
    let (mut counts, mut on_border, mut furthest_from_both) = ([0_u64; 2], [0_u64; 2], 0);
    for (x, y, shade) in cells() {
        let is_light = usize::from(shade >= threshold);
        counts[is_light] += 1;
        on_border[is_light] += u64::from(x == 0 || y == 0 || x + 1 == columns || y + 1 == rows);
        furthest_from_both =
            Shade::max(furthest_from_both, (shade - darkest).min(lightest - shade));
    }
    let is_background = |side: usize| {
        let (own, other) = (counts[side], counts[1 - side]);
        (own >= 2 * other && on_border[side] > on_border[1 - side])
            || (own >= other && on_border[1 - side] == 0)
    };
    let mut warnings = Vec::new();
    let is_dark_alive = match alive {
        _ if lightest == CLEAR && furthest_from_both == 0 => true,
        Alive::Dark | Alive::Light => alive == Alive::Dark,
        _ if furthest_from_both > range / 4 => {
            return Err(fault(format!("the image has more than two colours; {HOW_TO_CHOOSE}")));
        }
        _ if (darkest, lightest) == (0, pixels.shade_of_one()) => false,
        _ if is_background(0) || is_background(1) => is_background(1),
        _ => {
            return Err(fault(format!(
                "neither of the image's colours is clearly the background; {HOW_TO_CHOOSE}"
            )));
        }
    };
    if furthest_from_both > 0 {
        let which = if is_dark_alive { "darker" } else { "lighter" };
        warnings.push(format!(
            "the image has more than two shades; the {which} ones were taken as alive"
        ));
    } else if range == 0 && alive == Alive::Unspecified {
        warnings.push("the image has only one colour, which was taken as dead".into());
    }

    let (mut drawing, reach) = (Drawing::new(reader.scratch), size / 5);
    for (x, y, shade) in cells() {
        let (middle_x, middle_y, is_dark) = (left + x * size, top + y * size, shade < threshold);
        let corners = [
            (middle_x.saturating_sub(reach), middle_y.saturating_sub(reach)),
            ((middle_x + reach).min(pixels.width - 1), (middle_y + reach).min(pixels.height - 1)),
        ];
        if reach > 0 && corners.iter().any(|&(x, y)| (pixels.shade(x, y) < threshold) != is_dark) {
            return Err(fault(format!(
                "cells of {size} pixels do not line up with the image, near pixel ({middle_x}, {middle_y})"
            )));
        }
        if is_dark == is_dark_alive {
            drawing.cell(x as i64, y as i64)?;
        }
    }
    Ok((drawing, warnings))
}
