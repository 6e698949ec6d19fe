//! Text with a row on each line: tells titles, sizes and comments from rows, and a picture from a
//! table.

use super::symbols::is_dead;
use super::table::{self, Hints, RowBuffer, RowSink, Value};
use super::text::Line;
use super::wrapping::{is_title, looks_like_row, title_warning};
use super::{Content, Format, Pattern, Placement, Reader, picture, several_boards};
use crate::error::{Reason, Result};
use crate::work::{MeteredVec, PeriodicCheck};

/// More lines of words than this are a document, and not a title.
const MAX_TITLES: usize = 12;

/// A row that starts with one of these would pass for a comment.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#REF!", "#N/A", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"];

/// Whether it is made of '#', dead cells and separators alone.
fn could_be_hash_row(line: Line) -> bool {
    line.text.chars().all(|c| is_dead(c) || "#,;\t\"\x1a".contains(c))
}

/// The lines that hold cells.
#[derive(Clone, Copy)]
struct Body<'a> {
    reader: Reader<'a>,
    hashes_are_cells: bool,
    is_plaintext: bool,
    hints: Hints,
}

pub fn read(reader: Reader) -> Result<Pattern> {
    let is_error = |line: &Line| SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error));
    if let Some(line) = reader.lines().map(Line::trim).find(is_error) {
        return Err(line.error(0, "this row starts with a spreadsheet's error, not a cell"));
    }
    let is_plaintext = reader.first_line().is_some_and(|line| line.starts_with("!"));
    let mut body = Body { reader, hashes_are_cells: true, is_plaintext, hints: Hints::default() };
    let mut warnings = Vec::new();
    for _ in 0..MAX_TITLES {
        // A spreadsheet writes an empty row as its separators.
        let mut lines = body.filled().filter(|line| line.text.contains(|c| !",; \t".contains(c)));
        let Some((title, next)) = lines.next().zip(lines.next()) else { break };
        if is_plaintext || !is_title(title, next) {
            break;
        }
        let mut names = title
            .text
            .split([',', ';', '\t', ' '])
            .filter(|name| !name.trim_matches('"').is_empty());
        let (first, second, third) = (names.next(), names.next(), names.next());
        body.hints.axes =
            first.zip(second).filter(|_| third.is_none()).and_then(|pair| table::axes(pair.into()));
        body.hints.has_corner =
            title.text.trim_start_matches("\"\"").starts_with([',', ';', '\t', ' ']);
        warnings.extend(title_warning(title));
        body.reader = body.reader.after(title);
        body.reader = body.reader.starting_at(body.filled().next().unwrap_or(next));
    }
    let mut pattern = body.read_after_any_size()?;
    pattern.warnings.extend(warnings);
    Ok(pattern)
}

/// The numbers of a line such as `8`, `6 8` or `6x8`.
fn size_on(line: Line) -> Option<Vec<u64>> {
    let numbers =
        line.text.split([' ', '\t', ',', ';', 'x', '×']).filter(|field| !field.is_empty());
    let numbers: Vec<u64> = numbers
        .take(3)
        .map(|field| field.parse().ok().filter(|_| !field.starts_with('0')))
        .collect::<Option<_>>()?;
    (matches!(numbers.len(), 1 | 2)).then_some(numbers)
}

impl<'a> Body<'a> {
    fn lines(self) -> impl Iterator<Item = Line<'a>> + Clone {
        self.reader.lines().filter(move |&line| {
            !line.is_comment() || (self.hashes_are_cells && could_be_hash_row(line))
        })
    }

    fn filled(self) -> impl Iterator<Item = Line<'a>> + Clone {
        self.lines().filter(|line| !line.is_blank())
    }

    /// Leading numbers are a size if the rest is a board of that size.
    fn read_after_any_size(self) -> Result<Pattern> {
        let (mut sides, mut rest) = (Vec::new(), self);
        for line in
            self.filled().take(2).filter(|_| self.reader.format != Some(Format::Coordinates))
        {
            let Some(numbers) = size_on(line).filter(|numbers| sides.len() + numbers.len() <= 2)
            else {
                break;
            };
            sides.extend(numbers);
            rest.reader = rest.reader.after(line);
            let Some(next) = rest.lines().find(|line| !line.text.is_empty()) else { break };
            rest.reader = rest.reader.starting_at(next);
            let pattern = match rest.read() {
                Err(error) if error.reason() == Reason::ParseError => continue,
                outcome => outcome?,
            };
            let is_count =
                pattern.format == Format::Coordinates && sides == [rest.filled().count() as u64];
            let is_size = fits(&pattern, &sides);
            // It reads as a row too if the board is two wide.
            let is_row = (is_size || is_count)
                && self.read().is_ok_and(|whole| whole.format != Format::Picture);
            if sides.iter().all(|&side| side == 1) {
                break;
            } else if is_row && self.reader.format.is_none() {
                let message = "this could be the board's size, or one of its cells; \
                               remove it, or give the format COORDINATES";
                return Err(line.error(0, message));
            } else if is_size || is_count {
                return Ok(pattern);
            }
        }
        self.read()
    }

    /// Whether the lines that are made of '#' are rows, and not comments.
    fn hashes_are_cells(self) -> Result<bool> {
        let is_hashed = |line: &Line| line.trim().starts_with("#");
        let Some(hashed) = self.filled().find(is_hashed) else { return Ok(true) };
        let has_comments =
            self.reader.lines().any(|line| is_hashed(&line) && !could_be_hash_row(line));
        let is_only_hashes =
            self.filled().all(|line| line.text.trim().chars().all(|c| c == '#' || c == ' '));
        let are_cells = self.filled().all(could_be_hash_row);
        // A few such lines around a matrix are decoration.
        let is_decoration =
            match self.filled().any(|line| line.text.contains(|c: char| c.is_ascii_digit())) {
                true => 2 * self.filled().filter(is_hashed).count() < self.filled().count(),
                false => !self.filled().filter(is_hashed).any(|line| line.text.contains('.')),
            };
        if (has_comments && is_only_hashes) || !(are_cells || is_decoration) {
            return Err(
                hashed.error(0, "this could be a comment or a row; draw all live cells as 'O'")
            );
        }
        Ok(are_cells)
    }

    /// What parts the fields, unless it is spaces or nothing.
    fn delimiter(self) -> Option<u8> {
        let has = |delimiter| self.filled().any(|line| line.text.contains(delimiter));
        let has_inside = |delimiter| {
            self.filled().any(|line| line.text.trim().trim_end_matches(';').contains(delimiter))
        };
        let is_one_column = || self.filled().all(|line| line.text.trim().chars().count() == 1);
        if has_inside(';') {
            Some(b';')
        } else if has(',') || (has('"') && !has_inside('\t') && !has(';')) {
            Some(b',')
        } else if has(';') {
            Some(b';')
        } else {
            (has_inside('\t') || (has('\t') && is_one_column())).then_some(b'\t')
        }
    }

    fn read(mut self) -> Result<Pattern> {
        self.hashes_are_cells = self.hashes_are_cells()?;
        let Some(first) = self.lines().find(|line| !line.is_blank() || line.text.contains('\t'))
        else {
            return match self.reader.first_line().filter(|_| !self.is_plaintext) {
                Some(line) => Err(line.error(0, "the pattern is empty: it has only comments")),
                None => picture::read(self.reader, self.lines(), true),
            };
        };
        let delimiter = self.delimiter();
        self.hints.is_spaced = !matches!(delimiter, Some(b';' | b','));
        let outcome = match delimiter {
            Some(delimiter) => {
                table::read(self.reader, &|sink| self.delimited(delimiter, sink), self.hints)
            }
            None if self.is_spaced_table(first) => {
                table::read(self.reader, &|sink| self.spaced(sink), self.hints)
            }
            None => picture::read(self.reader, self.lines(), self.is_plaintext),
        };
        outcome.map_err(|error| match self.second_title() {
            Some(title) if error.reason() == Reason::ParseError => {
                title.locate(0, several_boards("another title stands here"))
            }
            _ => error,
        })
    }

    fn second_title(self) -> Option<Line<'a>> {
        let pairs = self.filled().zip(self.filled().skip(1));
        pairs
            .skip(1)
            .find(|&(line, next)| is_title(line, next) && looks_like_row(next))
            .map(|(title, _)| title)
            .filter(|_| self.filled().next().is_some_and(looks_like_row))
    }

    /// Whether spaces part values, and are not dead cells or gaps between groups of bits.
    fn is_spaced_table(self, first: Line) -> bool {
        if self.reader.format == Some(Format::Coordinates) || self.hints.axes.is_some() {
            return true;
        }
        let fields = || self.filled().flat_map(Line::fields).map(|field| field.text);
        let is_made_of =
            |allowed: &str| fields().all(|field| field.chars().all(|c| allowed.contains(c)));
        let has_values =
            |line: Line| line.fields().all(|field| Value::of(field.text) != Value::Word);
        let symbol = first.trim().text.chars().next().unwrap_or('0');
        let has_one_symbol = is_made_of(&symbol.to_string());
        let has_runs = fields().any(|field| field.len() > 1);
        let is_pairs = self.filled().all(|line| line.fields().count() == 2 && has_values(line));

        if has_one_symbol && !has_runs {
            // "1 1 1" in every row is a full table. In only some rows, the blanks are dead cells.
            let is_like_first = |line: Line| line.text.trim_end() == first.text.trim_end();
            symbol.is_ascii_digit() && self.filled().all(is_like_first)
        } else if has_runs && is_made_of("01") {
            // "10 11" is a point, if the blanks stand as they do between numbers.
            let is_tidy =
                |line: Line| !line.text.trim_end().contains("  ") && !line.text.starts_with(' ');
            is_pairs && self.reader.format.is_none() && self.filled().all(is_tidy)
        } else if has_one_symbol || (has_runs && is_made_of(".Oo*X")) {
            // "22 2" is a point, and "OO O" is a picture.
            is_pairs && symbol.is_ascii_digit()
        } else {
            // A single column is a table only if its values could not be rows of a picture.
            self.filled().any(|line| line.fields().nth(1).is_some())
                || (fields().take(64).any(is_spelled_out) && self.filled().all(has_values))
                || fields().all(|field| field == "0.0")
        }
    }

    /// Whether every row is followed by an empty line, as some programs write them.
    fn is_double_spaced(self) -> bool {
        let lines = self.lines().skip_while(|line| line.text.is_empty());
        // In a single column, the empty lines could be dead cells.
        let is_wide = |line: Line| line.text.contains([',', ';', '\t', ' ']);
        self.filled().nth(2).is_some_and(is_wide)
            && lines.skip(1).step_by(2).all(|line| line.text.is_empty())
    }

    fn table_lines(self) -> impl Iterator<Item = Line<'a>> + Clone {
        let is_double_spaced = self.is_double_spaced();
        let last = self.lines().filter(|line| !line.is_blank() || line.text.contains('\t')).last();
        let lines = self.lines().skip_while(|line| line.text.is_empty());
        lines
            .take_while(move |line| last.is_some_and(|last| line.number <= last.number))
            .filter(move |line| !is_double_spaced || !line.text.is_empty())
    }

    fn spaced(self, sink: RowSink) -> Result<()> {
        let mut row = RowBuffer(MeteredVec::new(self.reader.scratch));
        let mut checks = PeriodicCheck::new(self.reader.host);
        for line in self.table_lines().map(Line::trim) {
            row.0.clear();
            for field in line.fields() {
                checks.tick()?;
                row.push(field.text).map_err(|error| field.locate(0, error))?;
            }
            sink(&row.0).map_err(|error| line.locate(0, error))?;
        }
        Ok(())
    }

    fn delimited(self, delimiter: u8, sink: RowSink) -> Result<()> {
        let mut row = RowBuffer(MeteredVec::new(self.reader.scratch));
        let mut checks = PeriodicCheck::new(self.reader.host);
        // One line of "0,1;1,0" is more likely two rows than two decimal fractions.
        let has_decimal_commas = delimiter == b';' && self.filled().nth(1).is_some();
        let mut csv = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        let mut output = [0; 64];
        for line in self.table_lines() {
            row.0.clear();
            csv.reset();
            let whole = line.text.trim_end_matches('\x1a');
            let mut rest =
                if delimiter == b';' { whole } else { whole.trim_end_matches(';') }.as_bytes();
            let mut length = 0;
            loop {
                checks.tick()?;
                let (outcome, read, written) = csv.read_field(rest, &mut output[length..]);
                (rest, length) = (&rest[read..], length + written);
                match outcome {
                    csv_core::ReadFieldResult::InputEmpty => {}
                    csv_core::ReadFieldResult::End => break,
                    csv_core::ReadFieldResult::OutputFull => {
                        return Err(line.error(0, "a field is too long to be a cell"));
                    }
                    csv_core::ReadFieldResult::Field { .. } => {
                        let field = &mut output[..std::mem::take(&mut length)];
                        field
                            .iter_mut()
                            .filter(|byte| has_decimal_commas && **byte == b',')
                            .for_each(|byte| *byte = b'.');
                        let text = String::from_utf8_lossy(field);
                        row.push(text.trim().trim_matches('"'))
                            .map_err(|error| line.locate(0, error))?;
                    }
                }
            }
            sink(&row.0).map_err(|error| line.locate(0, error))?;
        }
        Ok(())
    }
}

/// Whether it is a value such as `1.0` or `True`, which is no row of a picture.
fn is_spelled_out(field: &str) -> bool {
    let is_made_of = |allowed: &str| field.chars().all(|c| allowed.contains(c));
    field.len() > 2
        && Value::of(field) != Value::Word
        && ![".0", ".1-", "0123456789-"].into_iter().any(is_made_of)
}

/// Whether `sides` can be the size of the pattern's board, in either order.
fn fits(pattern: &Pattern, sides: &[u64]) -> bool {
    let (first, last) = (sides[0], sides[sides.len() - 1]);
    let is_bits = format!("{first}{last}").chars().all(|digit| digit < '2');
    let is_size = |(width, height): (u64, u64)| match (pattern.placement, &pattern.content) {
        (Placement::Matrix(size), _) => (width, height) == (size.width.into(), size.height.into()),
        // Blanks at the edges may be missing, but a line of 0 and 1 could be a row.
        (Placement::Centred { size, .. }, _) if !is_bits => size.0 <= width && size.1 <= height,
        (Placement::Centred { size, padded }, _) => [size, padded].contains(&(width, height)),
        (_, Content::Drawing(cells)) => cells.bounds().is_some_and(|cells| {
            cells.left.min(cells.top) >= 0
                && (cells.right as u64) < width
                && (cells.bottom as u64) < height
        }),
        _ => false,
    };
    is_size((first, last)) || is_size((last, first))
}
