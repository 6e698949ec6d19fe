//! Rows of values, from whatever syntax, as a matrix or as a list of coordinates.

use super::points::Columns;
use super::symbols::Symbols;
use super::value::Fields;
use super::value::Value::{self, Blank, Number, Word};
use super::{Format, Pattern, Placement, Reader, fault};
use crate::engine::{Automaton, Drawing, Size};
use crate::error::{Error, Result, quote};
use crate::work::MeteredVec;

type RowSink<'a> = &'a mut dyn FnMut(&[Value]) -> Result<()>;
type Rows<'a> = &'a dyn Fn(RowSink) -> Result<()>;

fn each_row(reader: Reader, fields: Fields, sink: RowSink) -> Result<()> {
    let mut row = MeteredVec::new(reader.scratch);
    fields(&mut |field| match field.map(|text| (text, Value::of(text))) {
        Some((text, Word)) => Err(fault(format!(
            "{} in column {} is neither a cell nor a whole number",
            quote(text.trim()),
            row.len() + 1
        ))),
        Some((_, value)) => Ok(row.push(value)?),
        None => sink(&row).map(|()| row.clear()),
    })
}

/// What is known from around the rows.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    /// If the rows are coordinates, y comes before x.
    pub is_y_first: bool,
    /// The names of the columns have an empty corner, as above an index.
    pub has_corner: bool,
    /// Only white space parts the cells, so other symbols than 0 and 1 make it a picture.
    pub is_spaced: bool,
}

fn without_trailing_blanks(row: &[Value]) -> &[Value] {
    &row[..row.iter().rposition(|&value| value != Blank).map_or(0, |last| last + 1)]
}

/// Whether the values count up from 0 or 1.
fn counts_up(values: &[Value]) -> bool {
    (0..2).any(|start| values.iter().zip(start..).all(|(&value, number)| value == Number(number)))
}

/// A first look at the rows.
#[derive(Default)]
struct Survey {
    height: usize,
    width: usize,
    /// Some if the first row counts up, and then whether it starts with an empty corner.
    counting_row: Option<bool>,
    first_row: [Option<Value>; 2],
    first_width: usize,
    first_column: Vec<Value>,
    /// Whether the first column fails to count up, from the third row on.
    stops_counting: bool,
    all_numbers: bool,
    has_non_bits: bool,
    /// The largest number, counting a negative one as huge.
    largest: u64,
}

impl Survey {
    fn of(rows: Rows) -> Result<Self> {
        let mut survey = Self { all_numbers: true, ..Self::default() };
        rows(&mut |row| {
            let row = without_trailing_blanks(row);
            let Some(&first) = row.first() else { return Ok(()) };
            if survey.height == 0 {
                let names = &row[usize::from(first == Blank)..];
                survey.counting_row = counts_up(names).then_some(first == Blank);
                survey.first_width = row.len();
                survey.first_row = [Some(first), row.get(1).copied()];
            }
            if survey.height < 2 {
                survey.first_column.push(first);
            } else if let Number(second) = survey.first_column[1] {
                survey.stops_counting |=
                    first != Number(second.saturating_add(survey.height as i64 - 1));
            }
            survey.all_numbers &= row.iter().all(|value| matches!(value, Number(_)));
            survey.has_non_bits |= row.iter().any(|value| !matches!(value, Number(0 | 1) | Blank));
            let numbers =
                row.iter().map(|&value| if let Number(number) = value { number as u64 } else { 0 });
            survey.largest = numbers.fold(survey.largest, u64::max);
            (survey.height, survey.width) = (survey.height + 1, survey.width.max(row.len()));
            Ok(())
        })?;
        Ok(survey)
    }

    /// How many rows and columns are labels: 0 or 1 of each.
    fn labels(&self, hints: Hints) -> (usize, usize) {
        let counts_from = |row| {
            self.first_column.len() > row
                && counts_up(&self.first_column[row..])
                && !self.stops_counting
        };
        match self.counting_row.filter(|_| self.first_width == self.width) {
            _ if hints.has_corner && counts_from(0) => (0, 1),
            // Without a number above 1, it takes a 0 in the corner's row to tell labels from cells.
            Some(true)
                if counts_from(1)
                    && (self.has_non_bits || self.first_row[1] == Some(Number(0))) =>
            {
                (1, 1)
            }
            Some(false) if self.width > 2 && self.height > 1 => (1, 0),
            _ if self.width > 3 && self.height > 2 && counts_from(0) => (0, 1),
            _ => (0, 0),
        }
    }
}

pub fn read(reader: Reader, fields: Fields, hints: Hints) -> Result<Pattern> {
    let read_pairs = || Columns::pair(hints.is_y_first).read(reader, fields);
    if reader.format == Some(Format::Coordinates) {
        return read_pairs();
    }
    let rows = &|sink: RowSink| each_row(reader, fields, sink);
    let survey = Survey::of(rows)?;
    let are_states = reader.highest_state() > 1
        && survey.all_numbers
        && survey.largest <= reader.highest_state().into();
    let (top, left) = survey.labels(hints);
    if are_states && (top, left) != (0, 0) && !hints.has_corner {
        if reader.format.is_some() {
            return read_matrix(reader, rows, hints);
        }
        return Err(fault(
            "the first row or column counts up, and could be labels or states; remove labels, or give the format as matrix",
        ));
    }
    let inner = |sink: RowSink| {
        let mut labels = top;
        rows(&mut |row| match labels > 0 {
            true => {
                labels -= usize::from(!without_trailing_blanks(row).is_empty());
                Ok(())
            }
            false => sink(row.get(left..).unwrap_or_default()),
        })
    };
    let is_pairs =
        survey.width == 2 && survey.all_numbers && survey.has_non_bits && (top, left) == (0, 0);
    match reader.format {
        None if is_pairs && are_states => Err(fault(
            "two columns of small numbers could be coordinates, or a matrix of states; give the format",
        )),
        None if is_pairs => read_pairs(),
        _ => read_matrix(reader, &inner, hints),
    }
}

fn read_matrix(reader: Reader, rows: Rows, hints: Hints) -> Result<Pattern> {
    let (mut symbols, mut has_blanks, mut widest) = (Symbols::default(), false, 0);
    let highest_state = reader.highest_state();
    // Such a number is a state, and does not count among the symbols for dead and alive.
    let state_above_one = |value: Value| match value {
        Number(number @ 2..) if highest_state > 1 => Some(Automaton::check_state_within(
            number.try_into().unwrap_or(u32::MAX),
            highest_state,
        )),
        _ => None,
    };
    rows(&mut |row| {
        (has_blanks, widest) = (has_blanks || row.contains(&Blank), widest.max(row.len()));
        let mut cells = row
            .iter()
            .enumerate()
            .filter(|(_, value)| **value != Blank && state_above_one(**value).is_none());
        match cells.find(|(_, value)| !value.symbol().is_some_and(|symbol| symbols.add(symbol))) {
            Some((column, value)) => Err(not_a_cell(column, *value, &symbols)),
            None => Ok(()),
        }
    })?;
    symbols.refuse_state_symbols(highest_state)?;
    let dead = match symbols.dead(false) {
        Err(_) if has_blanks => symbols.dead(true),
        outcome => outcome,
    }?;

    let (mut drawing, mut height) = (Drawing::new(reader.scratch), 0);
    // With a symbol for dead cells, blanks are only a margin. `frame` is the first row's margin
    // and width.
    let (mut frame, mut has_ended) = (None, false);
    rows(&mut |mut row| {
        if dead.is_some() || !has_blanks {
            row = without_trailing_blanks(row);
            let Some(margin) = row.iter().position(|&value| value != Blank) else {
                has_ended = frame.is_some();
                return Ok(());
            };
            row = &row[margin..];
            check_row(row, margin, *frame.get_or_insert((margin, row.len())), has_ended)?;
        }
        for (x, value) in (0..).zip(row) {
            if let Some(state) = state_above_one(*value) {
                drawing.run_in_state(state?, x, height, 1)?;
            } else if value.symbol().is_some_and(|symbol| Some(symbol) != dead) {
                drawing.cell(x, height)?;
            }
        }
        height += 1;
        Ok(())
    })?;
    let size =
        Size { width: frame.map_or(widest, |(_, width)| width) as u32, height: height as u32 };
    let pattern = if size.width == 0 {
        return Err(fault("the table is empty"));
    } else if hints.is_spaced && !symbols.are_bits() {
        Pattern::boxed(Format::Picture, drawing, (size.width.into(), size.height.into()))
    } else {
        Pattern::drawn(Format::Matrix, drawing, Placement::Matrix(size))
    };
    Ok(Pattern { warnings: symbols.warning().into_iter().collect(), ..pattern })
}

fn not_a_cell(column: usize, value: Value, symbols: &Symbols) -> Error {
    let found = match (value, value.symbol()) {
        (Number(number), None) => format!("{number}"),
        _ => symbols.listed(),
    };
    fault(format!(
        "by column {} the table has {found}, but a matrix has one value for dead \
         and one for alive, unless a rule with more states is given, and coordinates have two columns",
        column + 1
    ))
}

fn check_row(row: &[Value], margin: usize, first: (usize, usize), has_ended: bool) -> Result<()> {
    if has_ended {
        Err(super::several_boards("an empty row parts them"))
    } else if row.contains(&Blank) || margin != first.0 {
        Err(fault(
            "there is an empty field among written dead cells; write every dead cell, or none",
        ))
    } else if row.len() != first.1 {
        Err(fault(format!("this row has {} cells, but the first has {}", row.len(), first.1)))
    } else {
        Ok(())
    }
}
