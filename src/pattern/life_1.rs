//! Life 1.05 (blocks of picture) and Life 1.06 (a cell a line).

use super::rule::FileRule;
use super::text::Line;
use super::{Format, Pattern, Placement, Reader};
use crate::engine::Drawing;
use crate::error::{Result, quote};

const CELLS: &str = ". Oo*X";

pub fn is_heading(line: Line, version: &str) -> bool {
    line.trim()
        .after("#")
        .and_then(|rest| rest.after("Life"))
        .is_some_and(|rest| rest.starts_with(version))
}

/// A picture with a position or a rule, but no heading.
pub fn looks_like_blocks(reader: Reader) -> bool {
    let is_directive = |line: Line| line.directive("#P").or(line.directive("#R")).is_some();
    reader.first_line().is_some_and(|line| !line.starts_with("!"))
        && reader.data_lines().next().is_some()
        && reader.data_lines().all(|line| line.chars().all(|(_, c)| CELLS.contains(c)))
        && reader.lines().map(Line::trim).any(is_directive)
}

fn position(line: Line) -> Result<(i64, i64)> {
    let mut numbers =
        line.split(|c| c == ',' || c.is_whitespace()).filter(|field| !field.text.is_empty());
    match [numbers.next(), numbers.next(), numbers.next()] {
        [Some(x), Some(y), None] => Ok((x.number()?, y.number()?)),
        _ => {
            Err(line.error(0, format!("expected two numbers, x and y, found {}", quote(line.text))))
        }
    }
}

/// The last `#R`, unless a `#N` for the normal rule comes after it.
fn rule(reader: Reader) -> Option<FileRule> {
    let is_normal = |line: Line| line.text.eq_ignore_ascii_case("#N");
    let lines = reader.lines().map(Line::trim);
    lines.fold(None, |rule, line| FileRule::on_comment(line).or(rule.filter(|_| !is_normal(line))))
}

pub fn read_blocks(reader: Reader) -> Result<Pattern> {
    let mut drawing = Drawing::new(reader.scratch);
    let mut corner = (0_i64, 0_i64);
    for line in reader.lines().map(Line::trim).filter(|line| !line.is_blank()) {
        if let Some(place) = line.after("#P") {
            corner = if place.is_blank() { (0, 0) } else { position(place)? };
        } else if !line.is_comment() {
            for (offset, cell) in line.chars() {
                match CELLS.find(cell) {
                    Some(0 | 1) => {}
                    Some(_) => drawing
                        .cell(corner.0.saturating_add(offset as i64), corner.1)
                        .map_err(|error| line.locate(offset, error))?,
                    None => {
                        let message = format!(
                            "{cell:?} is not a cell; Life 1.05 has '.' for dead and '*' for alive"
                        );
                        return Err(line.error(offset, message));
                    }
                }
            }
            corner.1 = corner.1.saturating_add(1);
        }
    }
    Ok(Pattern { rule: rule(reader), ..Pattern::drawn(Format::Life105, drawing, Placement::Golly) })
}

pub fn read_coordinates(reader: Reader) -> Result<Pattern> {
    let mut drawing = Drawing::new(reader.scratch);
    for line in reader.data_lines() {
        let (x, y) = position(line)?;
        drawing.cell(x, y).map_err(|error| line.locate(0, error))?;
    }
    Ok(Pattern { rule: rule(reader), ..Pattern::drawn(Format::Life106, drawing, Placement::Golly) })
}
