//! Text with a row on each line: takes off its heading, and tells a picture from a table.

use super::heading::{
    bare_numbers, first_fields, is_shaped_like, is_title, looks_like_row, title_warning,
};
use super::points::Columns;
use super::symbols::{could_be_hash_row, is_dead};
use super::table::{self, Hints};
use super::text::{BEGINNING_LINES, Line};
use super::value::{FieldSink, Value};
use super::{Content, Format, Pattern, Placement, Reader, picture, several_boards};
use crate::error::{Error, Reason, Result};

/// A row that starts with one of these would pass for a comment.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#REF!", "#N/A", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"];

/// The lines that hold cells.
#[derive(Clone, Copy)]
struct Body<'a> {
    reader: Reader<'a>,
    hashes_are_cells: bool,
    is_plaintext: bool,
    columns: Option<&'a Columns>,
    hints: Hints,
}

pub fn read(reader: Reader) -> Result<Pattern> {
    let is_error = |line: &Line| SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error));
    if let Some(line) = reader.lines().map(Line::trim).find(is_error) {
        return Err(line.error(0, "this row starts with a spreadsheet's error, not a cell"));
    }
    let is_plaintext = reader.first_line().is_some_and(|line| line.starts_with("!"));
    let mut body = Body {
        reader,
        hashes_are_cells: true,
        is_plaintext,
        columns: None,
        hints: Hints::default(),
    };
    // A spreadsheet writes an empty row as its separators.
    let has_text = |line: &Line| line.chars().any(|(_, c)| !",; \t".contains(c));
    let lines = Vec::from_iter(body.filled().filter(has_text).take(BEGINNING_LINES));
    let Some(&last) = lines.last().filter(|_| !is_plaintext) else { return body.read() };

    // Numbers that are shaped like a row may only come first, and with no title after them.
    let (mut titles, mut numbers, mut could_be_row) = (Vec::new(), Vec::new(), false);
    for pair in lines.windows(2) {
        let (line, is_like_a_row) = (pair[0], is_shaped_like(pair[0], last));
        if bare_numbers(line).is_some() && (numbers.is_empty() || !is_like_a_row) {
            could_be_row |= is_like_a_row;
            numbers.push(line);
        } else if !could_be_row && is_title(line, pair[1]) {
            titles.push(line);
            numbers.clear();
            if Columns::named(&first_fields(line)).is_some() && !line.text.contains('=') {
                break;
            }
        } else {
            break;
        }
    }
    if let Some(&title) = titles.last() {
        body = body.after(title);
        body.hints.has_corner =
            title.text.trim_start_matches("\"\"").starts_with([',', ';', '\t', ' ']);
    }
    let first_row =
        lines.iter().find(|line| line.number > titles.last().map_or(0, |title| title.number));
    let comment = first_row
        .and_then(|&row| reader.before(row).lines().filter(|line| line.is_comment()).last());
    let headers = [titles.last().copied(), comment];
    let columns =
        headers.into_iter().flatten().find_map(|header| columns_named_by(header, &lines, last));
    body.hints.is_y_first = headers.into_iter().flatten().any(says_y_first);
    body.columns =
        columns.as_ref().filter(|_| matches!(reader.format, None | Some(Format::Coordinates)));

    let is_lone_row = could_be_row && numbers.len() == 1;
    let settled = match is_lone_row
        && (body.columns.is_some() || reader.format == Some(Format::Coordinates))
    {
        true => None,
        false => body.read_below(&numbers, is_lone_row)?,
    };
    let mut pattern = match settled {
        Some(_) if is_lone_row && reader.format.is_none() => {
            let message = "this could be the board's size, or one of its cells; remove it, or give the format COORDINATES";
            return Err(numbers[0].error(0, message));
        }
        Some(pattern) => pattern,
        None => body.read()?,
    };
    pattern.warnings.extend(titles.into_iter().find_map(title_warning));
    Ok(pattern)
}

/// The columns of coordinates, if `header` has a name for each field of `row`.
fn columns_named_by(header: Line, lines: &[Line], row: Line) -> Option<Columns> {
    let count = |fields: &[&str]| {
        fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    };
    let names = first_fields(header.part(header.text.trim_start_matches(['#', '!', ' '])));
    let names = &names[..count(&names)];
    // "x by y" above a matrix is a remark.
    let is_remark = names.len() > 2
        && !header.start().text.contains([',', ';', '\t'])
        && lines.iter().skip(1).all(|&line| looks_like_row(line));
    let is_complete = names.len() == count(&first_fields(row))
        || !header.is_comment() && header.start().text.contains(',');
    Columns::named(names)
        .filter(|_| is_complete && !is_remark && !header.start().text.contains('='))
}

/// Whether a remark such as "(row, col) of each cell" names y before x.
fn says_y_first(remark: Line) -> bool {
    let words =
        remark.start().text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    Columns::named(&Vec::from_iter(words.take(16))).is_some_and(|columns| columns.is_y_first())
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

    /// The starts of the first rows, from which the kind of board is decided.
    fn sample(self) -> Vec<Line<'a>> {
        self.filled().take(BEGINNING_LINES).map(Line::start).collect()
    }

    fn after(self, line: Line) -> Self {
        let rest = Self { reader: self.reader.after(line), ..self };
        let next = rest.lines().find(|line| !line.text.is_empty());
        Self { reader: next.map_or(rest.reader, |next| rest.reader.starting_at(next)), ..self }
    }

    /// The board below lines of bare numbers, if that shows them to be settings: they hold its size
    /// or its count of cells, or else they cannot be a damaged row of it.
    fn read_below(self, lines: &[Line], could_be_row: bool) -> Result<Option<Pattern>> {
        let Some(&last) = lines.last() else { return Ok(None) };
        let (rest, numbers) = (
            self.after(last),
            Vec::from_iter(lines.iter().filter_map(|&line| bare_numbers(line)).flatten()),
        );
        let are_bits = lines.iter().any(|&line| looks_like_row(line))
            && rest.sample().iter().any(|row| row.text.contains('1'));
        let pattern = match rest.read() {
            Err(error) if error.reason() == Reason::ParseError && (could_be_row || are_bits) => {
                return Ok(None);
            }
            outcome => outcome?,
        };
        let is_other_setting = !could_be_row
            && match pattern.format {
                Format::Coordinates => numbers.last() == Some(&(rest.filled().count() as u64)),
                format => !are_bits && (format == Format::Picture || numbers.len() == 1),
            };
        let has_size =
            numbers.windows(numbers.len().min(2)).any(|sides| fits(&pattern, sides, are_bits));
        if !(has_size || is_other_setting || could_be_row || are_bits) {
            return Err(lines[0].error(0, "this is neither a row, nor the size of the board below it; was the file cut short?"));
        }
        Ok((has_size || is_other_setting).then_some(pattern))
    }

    /// Whether the lines that are made of '#' are rows, and not comments.
    fn hashes_are_cells(self) -> Result<bool> {
        let (sample, is_hashed) = (self.sample(), |line: &Line| line.trim().starts_with("#"));
        let hashed = Vec::from_iter(sample.iter().copied().filter(is_hashed));
        let Some(first) = hashed.first() else { return Ok(true) };
        let has_comments = self
            .reader
            .beginning()
            .lines()
            .any(|line| is_hashed(&line) && !could_be_hash_row(line));
        let is_only_hashes =
            sample.iter().all(|line| line.text.trim().chars().all(|c| c == '#' || c == ' '));
        let are_cells = sample.iter().all(|&line| could_be_hash_row(line));
        // A few such lines around a matrix are decoration.
        let is_decoration =
            match sample.iter().any(|line| line.text.contains(|c: char| c.is_ascii_digit())) {
                true => 2 * hashed.len() < sample.len(),
                false => !hashed.iter().any(|line| line.text.contains('.')),
            };
        if (has_comments && is_only_hashes) || !(are_cells || is_decoration) {
            return Err(
                first.error(0, "this could be a comment or a row; draw all live cells as 'O'")
            );
        }
        Ok(are_cells)
    }

    fn read(mut self) -> Result<Pattern> {
        self.hashes_are_cells = self.hashes_are_cells()?;
        let Some(last) =
            self.lines().filter(|line| !line.is_blank() || line.text.contains('\t')).last()
        else {
            return match self.reader.first_line().filter(|_| !self.is_plaintext) {
                Some(line) => Err(line.error(0, "the pattern is empty: it has only comments")),
                None => picture::read(self.reader, self.lines(), true),
            };
        };
        let sample = self.sample();
        let delimiter = delimiter(&sample);
        self.hints.is_spaced = !matches!(delimiter, Some(';' | ','));
        let fields = |sink: FieldSink| self.send_fields(delimiter, last, sink);
        let outcome = match self.columns {
            Some(columns) => columns.read(self.reader, &fields),
            None if delimiter.is_some() || is_spaced_table(&sample, self.reader.format) => {
                table::read(self.reader, &fields, self.hints)
            }
            None => picture::read(self.reader, self.lines(), self.is_plaintext),
        };
        outcome.map_err(|error| {
            self.second_title(&error)
                .map_or(error, |title| title.locate(0, several_boards("another title stands here")))
        })
    }

    /// The line at fault, if it is a title above more rows.
    fn second_title(self, error: &Error) -> Option<Line<'a>> {
        let (number, _) = error.details().place?;
        let mut rest = self.filled().skip(1).skip_while(|line| line.number < number);
        let (title, next) = rest.next().zip(rest.next())?;
        (title.number == number && is_title(title, next) && looks_like_row(next)).then_some(title)
    }

    /// Whether every row is followed by an empty line, as some programs write them.
    fn is_double_spaced(self) -> bool {
        let lines = self.lines().skip_while(|line| line.text.is_empty());
        // In a single column, the empty lines could be dead cells.
        let is_wide = |line: Line| line.start().text.contains([',', ';', '\t', ' ']);
        self.filled().nth(2).is_some_and(is_wide)
            && lines.skip(1).step_by(2).all(|line| line.text.is_empty())
    }

    /// The rows up to `last`. With no delimiter, white space parts the fields.
    fn send_fields(self, delimiter: Option<char>, last: Line, sink: FieldSink) -> Result<()> {
        // One line of "0,1;1,0" is more likely two rows than two decimal fractions.
        let has_decimal_commas = delimiter == Some(';') && self.filled().nth(1).is_some();
        let is_double_spaced = self.is_double_spaced();
        let lines = self
            .lines()
            .skip_while(|line| line.text.is_empty())
            .take_while(|line| line.number <= last.number);
        for line in lines.filter(|line| !is_double_spaced || !line.text.is_empty()) {
            let row = line.part(
                line.text.trim_end_matches(|c| c == '\x1a' || (c == ';' && delimiter != Some(c))),
            );
            let mut is_quoted = false;
            let parts_fields = |c: char| {
                is_quoted ^= c == '"';
                !is_quoted && delimiter.map_or(c.is_whitespace(), |delimiter| c == delimiter)
            };
            for field in row.split(parts_fields).filter(|field| {
                !row.text.is_empty() && (delimiter.is_some() || !field.text.is_empty())
            }) {
                let text = field.trim().text.trim_matches('"');
                let sent = match has_decimal_commas && text.contains(',') {
                    true => sink(Some(&text.replacen(',', ".", 1))),
                    false => sink(Some(text)),
                };
                sent.map_err(|error| field.locate(0, error))?;
            }
            sink(None).map_err(|error| line.trim().locate(0, error))?;
        }
        Ok(())
    }
}

/// What parts the fields, unless it is spaces or nothing.
fn delimiter(sample: &[Line]) -> Option<char> {
    let has = |delimiter| sample.iter().any(|line| line.text.contains(delimiter));
    let has_inside = |delimiter| {
        sample.iter().any(|line| line.text.trim().trim_end_matches(';').contains(delimiter))
    };
    let is_one_column = sample.iter().all(|line| line.text.trim().chars().count() <= 1);
    match () {
        () if has_inside(';') => Some(';'),
        () if has(',') || (has('"') && !has_inside('\t') && !has_inside(' ') && !has(';')) => {
            Some(',')
        }
        () if has(';') => Some(';'),
        () => {
            (has_inside('\t') || (has('\t') && is_one_column) || sample.is_empty()).then_some('\t')
        }
    }
}

/// Whether spaces part values, and are not dead cells or gaps between groups of bits.
fn is_spaced_table(sample: &[Line], format: Option<Format>) -> bool {
    if format == Some(Format::Coordinates) {
        return true;
    }
    let (first, rows) = (sample[0], || sample.iter().copied());
    let fields = || rows().flat_map(Line::fields).map(|field| field.text);
    let is_made_of =
        |allowed: &str| fields().all(|field| field.chars().all(|c| allowed.contains(c)));
    let has_values = |line: Line| line.fields().all(|field| Value::of(field.text) != Value::Word);
    let symbol = first.trim().text.chars().next().unwrap_or('0');
    let has_one_symbol = is_made_of(&symbol.to_string());
    let has_runs = fields().any(|field| field.len() > 1);
    let is_pairs = rows().all(|line| line.fields().count() == 2 && has_values(line));

    if has_one_symbol && !has_runs {
        // "1 1 1" in every row is a full table. In only some rows, the blanks are dead cells.
        let is_like_first = |line: Line| line.text.trim_end() == first.text.trim_end();
        (symbol.is_ascii_digit() || is_dead(symbol)) && rows().all(is_like_first)
    } else if has_runs && is_made_of("01") {
        // "10 11" is a point, if the blanks stand as they do between numbers.
        let is_tidy =
            |line: Line| !line.text.trim_end().contains("  ") && !line.text.starts_with(' ');
        is_pairs && format.is_none() && rows().all(is_tidy)
    } else if has_one_symbol || (has_runs && is_made_of(".Oo*X")) {
        // "22 2" is a point, and "OO O" is a picture.
        is_pairs && symbol.is_ascii_digit()
    } else {
        // A single column is a table only if its values could not be rows of a picture.
        rows().any(|line| line.fields().nth(1).is_some())
            || (fields().take(64).any(is_spelled_out) && rows().all(has_values))
            || fields().all(|field| field == "0.0")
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
fn fits(pattern: &Pattern, sides: &[u64], are_bits: bool) -> bool {
    let (first, last) = (sides[0], sides[sides.len() - 1]);
    let is_size = |(width, height): (u64, u64)| match (pattern.placement, &pattern.content) {
        (Placement::Matrix(size), _) => (width, height) == (size.width.into(), size.height.into()),
        // Blanks at the edges may be missing, but a line of 0 and 1 could be a row.
        (Placement::Centred { size, .. }, _) if !are_bits => size.0 <= width && size.1 <= height,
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
