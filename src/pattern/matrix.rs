//! The 0/1 matrix of programming exercises, spreadsheets and `numpy.savetxt`.

use super::text::Line;
use super::{Pattern, Placement, Reader};
use crate::engine::{Drawing, Size};
use crate::error::{Error, Reason, Result};
use crate::work::Pulse;

/// Spreadsheets may quote each field.
pub fn is_matrix_character(character: char) -> bool {
    "01[](){},;\"".contains(character) || character.is_whitespace()
}

/// A row that starts with one of these would pass for a comment.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#REF!", "#N/A", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"];

fn fault(message: impl Into<String>) -> Error {
    Reason::ParseError.because(message)
}

struct Matrix {
    drawing: Drawing,
    bracketed: bool,
    /// The closing brackets that are due.
    open: Vec<char>,
    /// Whether the last bracket opened a pair, so that cells may follow.
    in_row: bool,
    /// The first row's cells, and the empty fields before them.
    first_row: Option<(u32, u32)>,
    height: u32,
    row: TableRow,
}

#[derive(Default)]
struct TableRow {
    cells: u32,
    leading_fields: u32,
    /// The commas, semicolons and tabs since the last cell.
    separators: [u32; 3],
    /// Whether cells have been divided by semicolons or quotes, and whether by anything else.
    divided: [bool; 2],
    /// Whether one of these has come since the last cell.
    quote: bool,
    line_break: bool,
}

pub fn read(reader: Reader) -> Result<Pattern> {
    let is_error = |line: &Line| SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error));
    if let Some(line) = reader.lines().map(Line::trim).find(is_error) {
        return Err(line.error(0, "this row starts with a spreadsheet's error, not a cell"));
    }
    let lines = || reader.lines().filter(|line| !line.is_blank() && !line.is_comment());
    let mut matrix = Matrix {
        drawing: Drawing::new(reader.scratch),
        bracketed: lines().any(|line| line.text.contains(['[', '(', '{'])),
        open: Vec::new(),
        in_row: false,
        first_row: None,
        height: 0,
        row: TableRow::default(),
    };
    let (mut pulse, mut last) = (Pulse::new(reader.host), None::<Line>);
    for line in lines() {
        for (offset, character) in line.text.char_indices() {
            pulse.beat()?;
            matrix.take(character).map_err(|error| line.locate(offset, error))?;
        }
        matrix.row.line_break = true;
        if !matrix.bracketed {
            matrix.end_row().map_err(|error| line.locate(0, error))?;
        }
        last = Some(line);
    }
    let at_end = |message| last.map_or(fault(message), |line| line.error(line.text.len(), message));
    match matrix.first_row {
        _ if !matrix.open.is_empty() => {
            Err(at_end("a bracket is still open; was the matrix cut short?"))
        }
        None => Err(at_end("the matrix is empty")),
        Some((width, _)) => Ok(Pattern::drawn(
            matrix.drawing,
            Placement::Matrix(Size { width, height: matrix.height }),
        )),
    }
}

impl Matrix {
    fn take(&mut self, character: char) -> Result<()> {
        match character {
            '0' | '1' => self.cell(character == '1')?,
            '"' => self.row.quote = true,
            ',' => self.row.separators[0] += 1,
            ';' => self.row.separators[1] += 1,
            '\t' if !self.bracketed => self.row.separators[2] += 1,
            '[' | '(' | '{' if self.row.cells > 0 => {
                return Err(fault("a row cannot hold another"));
            }
            '[' | '(' | '{' if self.open.len() == 8 => {
                return Err(fault("too many brackets are open"));
            }
            '[' | '(' | '{' => {
                self.open.push(if character == '(' { ')' } else { (character as u8 + 2).into() });
                (self.in_row, self.row) = (true, TableRow::default());
            }
            ']' | ')' | '}' if self.open.pop() != Some(character) => {
                return Err(fault(format!("{character:?} closes no bracket")));
            }
            ']' | ')' | '}' if std::mem::take(&mut self.in_row) => match self.row.cells {
                0 => return Err(fault("this row is empty")),
                _ => self.end_row()?,
            },
            _ if is_matrix_character(character) => {}
            _ => {
                return Err(fault(format!(
                    "{character:?} is not a cell; the matrix format has only 0 and 1"
                )));
            }
        }
        Ok(())
    }

    fn cell(&mut self, alive: bool) -> Result<()> {
        let row = &mut self.row;
        let separators = std::mem::take(&mut row.separators);
        let quoted = std::mem::take(&mut row.quote);
        let broken = std::mem::take(&mut row.line_break);
        if self.bracketed && !self.in_row {
            return Err(fault("this cell is outside the brackets of a row"));
        } else if row.cells == 0 {
            row.leading_fields = separators.iter().sum();
        } else if separators.iter().any(|&count| count > 1) {
            return Err(fault("there is an empty field before this cell; write 0 for a dead cell"));
        } else {
            // Semicolons start a new row in MATLAB's notation, and quotes in a list of strings.
            row.divided[usize::from(separators[1] == 0 && !quoted)] = true;
            if row.divided == [true, true] || (broken && self.open.len() == 1) {
                return Err(fault(
                    "it is unclear where rows end; give each its own line or brackets",
                ));
            }
        }
        if alive {
            self.drawing.cell(row.cells.into(), self.height.into())?;
        }
        row.cells += 1;
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        let TableRow { cells, leading_fields, .. } = std::mem::take(&mut self.row);
        if cells == 0 {
            return Ok(());
        }
        self.height += 1;
        let (width, margin) = *self.first_row.get_or_insert((cells, leading_fields));
        if cells != width {
            return Err(fault(format!(
                "row {} has {cells} cells, but row 1 has {width}",
                self.height
            )));
        }
        if leading_fields != margin {
            return Err(fault(
                "rows start with different numbers of empty fields; write 0 for a dead cell",
            ));
        }
        Ok(())
    }
}
