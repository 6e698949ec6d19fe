//! Life 1.05 (blocks of picture) and Life 1.06 (a cell a line).

use super::plaintext::draw_row;
use super::rule::FileRule;
use super::text::Line;
use super::{Pattern, Placement, Reader};
use crate::engine::Drawing;
use crate::error::Result;
use crate::work::Pulse;

fn position(line: Line) -> Result<(i64, i64)> {
    let [x, y] = line.exactly("two numbers, x and y")?;
    Ok((x.number()?, y.number()?))
}

pub fn read_blocks(reader: Reader) -> Result<Pattern> {
    let (mut drawing, mut pulse) = (Drawing::new(reader.scratch), Pulse::new(reader.host));
    let (mut rule, mut corner) = (None, (0, 0));
    for line in reader.lines().map(Line::trim).filter(|line| !line.is_blank()) {
        pulse.beat()?;
        if let Some(place) = line.after("#P") {
            corner = if place.is_blank() { (0, 0) } else { position(place)? };
        } else if let Some(text) = line.after("#R") {
            rule = Some(FileRule::at(text));
        } else if !line.is_comment() {
            draw_row(line, corner, &mut drawing, &mut pulse)?;
            corner.1 = corner.1.saturating_add(1);
        }
    }
    Ok(Pattern { rule, ..Pattern::drawn(drawing, Placement::Golly) })
}

pub fn read_coordinates(reader: Reader) -> Result<Pattern> {
    let (mut drawing, mut pulse) = (Drawing::new(reader.scratch), Pulse::new(reader.host));
    for line in reader.data_lines() {
        pulse.beat()?;
        let (x, y) = position(line)?;
        drawing.cell(x, y).map_err(|error| line.locate(0, error))?;
    }
    Ok(Pattern::drawn(drawing, Placement::Golly))
}
