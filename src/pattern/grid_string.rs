//! Golly's suffixes for grids, such as `T64,32` or `K64*,32`, without their colon.

use super::rule_string::{RuleError, malformed};
use crate::engine::{Axis, Join, Shape};
use crate::error::quote;

/// One of the two numbers. Its `*` and shift apply to the pair of edges that have this length.
#[derive(Clone, Copy)]
struct Side {
    length: u32,
    is_twisted: bool,
    shift: Option<i64>,
}

fn read_side(text: &str) -> Result<Side, RuleError> {
    let (length, shift) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let (length, is_twisted) =
        length.strip_suffix('*').map_or((length, false), |length| (length, true));
    let length =
        length.parse().map_err(|_| malformed(format!("{} is no grid size", quote(text))))?;
    let shift = (!shift.is_empty())
        .then(|| shift.parse())
        .transpose()
        .map_err(|_| malformed(format!("{} is no shift of a grid", quote(shift))))?;
    Ok(Side { length, is_twisted, shift })
}

/// `text` is in lower case, and has no spaces.
pub fn read(text: &str) -> Result<Shape, RuleError> {
    let Some(kind) = text.chars().next().filter(|&kind| "ptkcs".contains(kind)) else {
        return Err(malformed("the grid must start with P, T, K, C or S, as in :T64,32"));
    };
    let (width, height) = match text[1..].split_once(',') {
        Some(_) if kind == 's' => {
            return Err(malformed("a sphere grid is square, so it takes one size, as in :S64"));
        }
        Some((width, height)) => (read_side(width)?, read_side(height)?),
        None => read_side(&text[1..])
            .map(|side| (side, Side { is_twisted: false, shift: None, ..side }))?,
    };
    let (has_twist, has_shift) =
        (width.is_twisted || height.is_twisted, width.shift.or(height.shift).is_some());
    let is_endless = width.length == 0 || height.length == 0;
    let fault = match kind {
        _ if width.shift.and(height.shift).is_some() => {
            Some("only one pair of a grid's edges may have a shift")
        }
        'k' if width.is_twisted && height.is_twisted => {
            Some("a Klein bottle grid has one twist; with two it is a cross-surface, C")
        }
        'p' | 't' | 'c' | 's' if has_twist => Some("only a Klein bottle grid takes a *"),
        'p' | 'c' | 's' if has_shift => Some("only a torus or Klein bottle grid takes a shift"),
        'k' if has_shift && width.shift.is_some() != width.is_twisted => {
            Some("the shift of a Klein bottle grid must be on its twisted edges")
        }
        _ if is_endless && (has_shift || !"pt".contains(kind)) => {
            Some("only P and unshifted T grids may have the endless size 0")
        }
        _ => None,
    };
    if let Some(fault) = fault {
        return Err(malformed(fault));
    }
    let join = |edges: Side, is_twisted: bool| {
        let shift = edges.shift.map_or(0, |shift| shift % i64::from(edges.length));
        match kind {
            'p' => Join::Dead,
            's' => Join::Folded,
            'c' => Join::Twisted { shift: 0 },
            // Any other shift is one of these two, seen from another column.
            'k' if is_twisted => {
                Join::Twisted { shift: (shift != 0 && edges.length.is_multiple_of(2)).into() }
            }
            _ => Join::Wrapped { shift },
        }
    };
    let axis = |length: u32, join: Join| {
        if length == 0 { Axis::ENDLESS } else { Axis { length: Some(length), join } }
    };
    Ok(Shape {
        x: axis(width.length, join(height, !width.is_twisted)),
        y: axis(height.length, join(width, width.is_twisted)),
    })
}

/// The suffix for a shape, which is empty for the plane.
pub fn spell(shape: Shape) -> String {
    let Shape { x, y } = shape;
    let kind = match (x.join, y.join) {
        _ if shape == Shape::PLANE => return String::new(),
        (Join::Folded, _) => return format!("S{}", x.length.unwrap_or(0)),
        (Join::Twisted { .. }, Join::Twisted { .. }) => 'C',
        (Join::Twisted { .. }, _) | (_, Join::Twisted { .. }) => 'K',
        (Join::Dead, Join::Dead) | (Join::Background, _) => 'P',
        _ => 'T',
    };
    let side = |axis: Axis, edges: Join| {
        let length = axis.length.unwrap_or(0);
        let twist = if kind == 'K' && matches!(edges, Join::Twisted { .. }) { "*" } else { "" };
        match edges {
            Join::Wrapped { shift } | Join::Twisted { shift } if shift != 0 => {
                format!("{length}{twist}{shift:+}")
            }
            _ => format!("{length}{twist}"),
        }
    };
    format!("{kind}{},{}", side(x, y.join), side(y, x.join))
}
