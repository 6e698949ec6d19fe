//! Grids that are endless one way. A tube is held as the plane is, so its memory follows its life.
//! For each step, the cells beyond its edges are painted in, and afterwards wiped.

use super::cycle::CycleFinder;
use super::plane::Plane;
use super::scan::Scanner;
use super::{Board, Drawing, Join, Rect, Setup, Word};
use crate::error::Result;
use crate::work::{Halt, Host};

/// Generations between looks for a cycle, to keep the looking cheap.
const LAP: u64 = 64;

/// The live cells of each of `areas`, moved by its offset.
fn copy(
    plane: &Plane,
    areas: [(Rect, (i64, i64)); 2],
    setup: &Setup,
    host: &dyn Host,
) -> Result<Drawing> {
    let mut drawing = Drawing::new(&setup.account.sibling());
    for (area, (dx, dy)) in areas {
        let mut add = |word: Word| drawing.word(word.shifted(dx, dy));
        let mut scanner = Scanner::new(area, 0, host, &mut add);
        plane.scan(area, &mut scanner)?;
        scanner.flush()?;
    }
    Ok(drawing)
}

pub fn step(
    plane: &mut Plane,
    setup: &Setup,
    generation: u64,
    host: &dyn Host,
) -> Result<(), Halt> {
    let (shape, runs_across) = (setup.shape, setup.shape.x.length.is_none());
    let axis = if runs_across { shape.y } else { shape.x };
    let girth = axis.length.map_or(0, i64::from);
    let lines = |first: i64, last: i64, shift: i64| match runs_across {
        true => (Rect { top: first, bottom: last, ..Rect::PLANE }, (0, shift)),
        false => (Rect { left: first, right: last, ..Rect::PLANE }, (shift, 0)),
    };
    if axis.join != Join::Dead {
        let border =
            copy(plane, [lines(0, 0, girth), lines(girth - 1, girth - 1, -girth)], setup, host)?;
        plane.paint(&border, true, host)?;
    }
    let stepped = plane.step(generation, host);
    if !matches!(stepped, Err(Halt::Spoiled(_))) {
        let outside = copy(plane, [lines(-2, -1, 0), lines(girth, girth + 1, 0)], setup, host)?;
        plane.paint(&outside, false, host)?;
    }
    stepped
}

/// Like `generations` steps, but skips whole cycles once one is proved, even a moving one.
pub fn advance(board: &mut Board, generations: u64, host: &dyn Host) -> Result<()> {
    let (end, mut finder) = (board.generation_after(generations)?, Some(CycleFinder::new()));
    for age in 1.. {
        if board.generation() == end {
            break;
        }
        board.step(host)?;
        let Some(looking) = finder.as_mut().filter(|_| age % LAP == 0) else { continue };
        match looking.observe_board(age / LAP, board, host) {
            Ok(None) => continue,
            Ok(Some(laps)) => {
                let anchor = looking.anchor().expect("a cycle ends at the anchor");
                let (dx, dy) = board.shift_from(anchor, host)?.unwrap_or_default();
                let cycles = (end - board.generation()) / (laps * LAP);
                let far = |shift: i64| i128::from(shift) * i128::from(cycles);
                board.carry((far(dx), far(dy)), cycles * laps * LAP, host)?;
            }
            // Without room for a copy, every generation is stepped.
            Err(error) if error.is_too_large() => {}
            Err(error) => return Err(error),
        }
        finder = None;
    }
    Ok(())
}
