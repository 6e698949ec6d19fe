//! A picture: a line a row, and a character a cell. Plaintext (`.cells`) is one.

use super::symbols::Symbols;
use super::text::Line;
use super::{Format, Pattern, Placement, Reader, fault, several_boards};
use crate::engine::{Drawing, Size};
use crate::error::{Error, Result, quote};

/// Emoji may be followed by a mark that chooses their style, and DOS ends a file with Ctrl-Z.
fn characters(row: Line) -> impl Iterator<Item = (usize, char)> {
    row.chars().filter(|(_, character)| !matches!(character, '\u{fe0e}' | '\u{fe0f}' | '\x1a'))
}

fn unknown(row: Line, offset: usize, is_first: bool, symbols: &Symbols) -> Error {
    if is_first {
        let message = format!(
            "{} is in no known format (RLE, a picture, a table, coordinates, Life 1.05 or 1.06, \
             macrocell, apgcode)",
            quote(row.trim().text)
        );
        row.error(0, message)
    } else {
        let message = format!(
            "a picture has one symbol for dead and one for alive, and this has {}",
            symbols.listed()
        );
        row.error(offset, message)
    }
}

/// `rows` has no comments. Bits may be written in groups, and then a gap is no cell.
pub fn read<'a>(
    reader: Reader,
    rows: impl Iterator<Item = Line<'a>> + Clone,
    is_plaintext: bool,
) -> Result<Pattern> {
    let (mut symbols, mut has_gaps) = (Symbols::default(), false);
    let filled = || rows.clone().filter(|row| !row.is_blank());
    for (index, row) in filled().map(Line::trim).enumerate() {
        for (offset, character) in characters(row) {
            if character.is_whitespace() {
                has_gaps = true;
            } else if !symbols.add(character) {
                return Err(unknown(row, offset, index == 0, &symbols));
            }
        }
    }
    let margin = |row: Line| row.chars().take_while(|(_, c)| c.is_ascii_whitespace()).count();
    let shared_margin = filled().map(margin).min().unwrap_or(0);
    let is_staggered = filled().any(|row| margin(row) != shared_margin);
    symbols.refuse_state_symbols(reader.highest_state())?;
    let dead = symbols.dead(has_gaps || is_staggered)?;
    let is_matrix = symbols.are_bits()
        && filled().next().is_some()
        && (dead.is_some() || !(has_gaps || is_staggered));
    let is_chosen = is_plaintext || reader.format == Some(Format::Picture);
    let width_of =
        |row: Line| characters(row).filter(|(_, character)| !character.is_whitespace()).count();
    let width = filled().next().map_or(0, width_of);
    let uneven = filled().find(|&row| width_of(row) != width);
    if let Some(row) =
        uneven.filter(|_| (is_matrix || dead.is_some()) && !symbols.are_classic() && !is_chosen)
    {
        let message = format!(
            "this row has {} cells, but the first has {width}; \
             if rows may end early, give the format PICTURE",
            width_of(row)
        );
        return Err(row.error(0, message));
    }
    if !is_chosen {
        check_one_reading(
            rows.clone(),
            dead.is_some() || is_matrix,
            uneven.is_none(),
            has_gaps && !is_matrix,
        )?;
        if !symbols.are_classic() && !is_matrix && is_doubled(filled(), dead) {
            return Err(fault(
                "each cell could be one character wide, or two; write each cell once, or give the format PICTURE if they are",
            ));
        }
    }

    // Where a symbol marks the dead cells, a margin that all rows share is only indentation.
    let indent = if dead.is_some() { shared_margin } else { 0 };
    let is_matrix = is_matrix && uneven.is_none();
    let (mut drawing, mut size, mut padded) = (Drawing::new(reader.scratch), (0, 0), (0, 0));
    for (y, row) in (0..).zip(rows.filter(|row| !is_matrix || !row.is_blank())) {
        let cells = characters(row.part(row.text.get(indent..).unwrap_or(&row.text[..0])));
        for (x, (offset, cell)) in
            (0..).zip(cells.filter(|(_, cell)| !is_matrix || !cell.is_whitespace()))
        {
            padded.0 = padded.0.max(x + 1);
            if !cell.is_whitespace() {
                size = (size.0.max(x + 1), y + 1);
                if Some(cell) != dead {
                    drawing
                        .cell(x as i64, y as i64)
                        .map_err(|error| row.locate(indent + offset, error))?;
                }
            }
        }
        padded.1 = y + 1;
    }
    let pattern = match is_matrix {
        true => Pattern::drawn(
            Format::Matrix,
            drawing,
            Placement::Matrix(Size { width: size.0 as u32, height: size.1 as u32 }),
        ),
        false => Pattern::drawn(Format::Picture, drawing, Placement::Centred { size, padded }),
    };
    Ok(Pattern { warnings: symbols.warning().into_iter().collect(), ..pattern })
}

/// Whether every character is written twice, as terminal programs do to make cells square. One
/// block alone is taken as it stands.
fn is_doubled<'a>(rows: impl Iterator<Item = Line<'a>>, dead: Option<char>) -> bool {
    let mut live_pairs = 0;
    for row in rows {
        let mut cells =
            characters(if dead.is_some() { row.trim() } else { row }).map(|(_, cell)| cell);
        while let Some(cell) = cells.next() {
            if cells.next().unwrap_or(' ') != cell {
                return false;
            }
            live_pairs += usize::from(Some(cell) != dead && cell != ' ');
        }
    }
    live_pairs > 2
}

/// Refuses blanks that could be either dead cells or mere spacing.
fn check_one_reading<'a>(
    rows: impl Iterator<Item = Line<'a>> + Clone,
    has_dead_symbol: bool,
    is_rectangle: bool,
    has_gaps: bool,
) -> Result<()> {
    let filled = rows.clone().filter(|row| !row.is_blank());
    if has_dead_symbol {
        let mut after_gap = rows.skip_while(|row| row.is_blank()).skip_while(|row| !row.is_blank());
        let row = after_gap.find(|row| !row.is_blank()).filter(|_| is_rectangle);
        let sign = "an empty line parts them; if that is a dead row, give the format PICTURE";
        row.map_or(Ok(()), |row| Err(row.locate(0, several_boards(sign))))?;
    }
    let mut parities = filled.flat_map(|row| {
        characters(row)
            .enumerate()
            .filter(|(_, (_, cell))| !cell.is_whitespace())
            .map(|(x, _)| x % 2)
    });
    let first = parities.next();
    if has_gaps && parities.all(|parity| Some(parity) == first) {
        return Err(fault(
            "the spaces could be dead cells, or only part the cells; \
             write dead cells as '.', or give the format PICTURE if the spaces are dead",
        ));
    }
    Ok(())
}
