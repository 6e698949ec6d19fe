//! Plaintext (`.cells`): a picture in which every line but a comment is a row.

use super::text::Line;
use super::{Pattern, Placement, Reader};
use crate::engine::Drawing;
use crate::error::Result;
use crate::work::Pulse;

pub fn is_picture_character(character: char) -> bool {
    matches!(character, '.' | 'O' | 'o' | '*' | 'X' | ' ')
}

/// Draws one row from (x, y).
pub fn draw_row(
    row: Line,
    (x, y): (i64, i64),
    drawing: &mut Drawing,
    pulse: &mut Pulse,
) -> Result<()> {
    for (offset, character) in row.text.char_indices() {
        pulse.beat()?;
        if !is_picture_character(character) {
            let message = format!(
                "{character:?} is not a cell; the format has '.' for dead and 'O' or '*' for alive"
            );
            return Err(row.error(offset, message));
        }
        if !matches!(character, '.' | ' ') {
            let cell = drawing.cell(x.saturating_add(offset as i64), y);
            cell.map_err(|error| row.locate(offset, error))?;
        }
    }
    Ok(())
}

pub fn read(reader: Reader) -> Result<Pattern> {
    let drawn_in_hashes =
        |line: &Line| line.starts_with("#") && line.text.chars().all(|c| "#. ".contains(c));
    if let Some(line) = reader.lines().map(Line::trim).find(drawn_in_hashes) {
        return Err(
            line.error(0, "this could be a comment or a row; draw live cells as 'O', not '#'")
        );
    }
    let rows = || reader.lines().filter(|line| !line.is_comment());
    // Where dots mark the dead cells, a margin that all rows share is only indentation.
    let margin = |row: Line| row.text.bytes().take_while(u8::is_ascii_whitespace).count();
    let dotted = rows().any(|row| row.text.contains('.'));
    let indent = rows().filter(|row| dotted && !row.is_blank()).map(margin).min().unwrap_or(0);

    let (mut drawing, mut pulse) = (Drawing::new(reader.scratch), Pulse::new(reader.host));
    let (mut size, mut padded) = ((0, 0), (0, 0));
    for (y, row) in (0..).zip(rows()) {
        pulse.beat()?;
        padded = (padded.0.max(row.text.len().saturating_sub(indent) as u64), y + 1);
        if !row.is_blank() {
            let cells = row.part(row.text[indent..].trim_end().trim_end_matches('\x1a'));
            size = (size.0.max(cells.text.len() as u64), y + 1);
            draw_row(cells, (0, y as i64), &mut drawing, &mut pulse)?;
        }
    }
    Ok(Pattern::drawn(drawing, Placement::Centred { size, padded }))
}
