//! A board in brackets: rows of values or of text, coordinates, or an object that holds one.

use super::heading::{is_title, title_warning};
use super::literal::Literal;
use super::points::{Columns, MAX_COLUMNS};
use super::symbols::{is_dead, is_live};
use super::table::{self, Hints};
use super::text::{BEGINNING_LINES, Line};
use super::value::{FieldSink, Value};
use super::{Format, Pattern, Reader, fault, message, rows, several_boards};
use crate::error::{Result, quote};
use crate::work::MeteredVec;

/// Objects and strings around a board. Each is another pass over the text, and a string a copy.
const MAX_NESTING: u32 = 10;

pub fn read(reader: Reader, start: Line) -> Result<Pattern> {
    let titles = || reader.before(start).data_lines();
    if let Some(stray) = titles().find(|&line| !is_title(line, start) && !line.text.ends_with('='))
    {
        return Err(stray.error(0, "this stands before a list in brackets, and is not a title"));
    }
    let all = Literal::all_from(reader, start)?;
    let mut pattern = match all.clone().take(2).collect::<Vec<_>>()[..] {
        [only] => read_value(reader, only),
        _ => read_list(reader, all),
    }?;
    pattern.warnings.extend(titles().find_map(title_warning));
    Ok(pattern)
}

fn read_value(reader: Reader, value: Literal) -> Result<Pattern> {
    let inner = Reader { nesting: reader.nesting + 1, ..reader };
    if value.is_list() {
        let mut items = value.items().take(BEGINNING_LINES);
        if items.any(|item| item.has_brackets() || is_text_row(item)) {
            return read_list(reader, value.items());
        } else if value.items().nth(1).is_some()
            && (value.text.contains(['\n', '\r']) || value.items().all(Literal::is_string))
        {
            return Err(fault(
                "the list could be one row or several; it is unclear where rows end, so give each its own brackets",
            ));
        }
        read_list(reader, [value].into_iter())
    } else if reader.nesting == MAX_NESTING {
        Err(fault("the board lies too deep in the JSON"))
    } else if value.is_object() {
        read_object(inner, value)
    } else {
        let _copy = reader.scratch.reserve(value.text.len() as u64)?;
        Reader { text: &value.scalar()?, lines_before: 0, ..inner }.read_text()
    }
}

/// The string or the run of bits that is a whole row, perhaps in brackets of its own.
fn is_text_row(item: Literal) -> bool {
    let text = only_item(item).text.trim_matches(['"', '\'']);
    let is_string =
        only_item(item).is_string() && (!item.has_brackets() || Value::of(text) == Value::Word);
    let is_bits = item.has_brackets() && text.bytes().all(|byte| matches!(byte, b'0' | b'1'));
    text.chars().nth(1).is_some() && (is_string || is_bits)
}

fn only_item(item: Literal) -> Literal {
    if let [only] = item.items().take(2).collect::<Vec<_>>()[..] { only } else { item }
}

/// The keys of an object that is one point.
fn point_keys(item: Literal<'_>) -> Option<(Vec<&str>, Columns)> {
    let entries = item.is_object().then(|| item.entries().take(MAX_COLUMNS + 1))?;
    let keys: Vec<&str> = entries
        .map(|(key, value)| (!value.has_brackets()).then_some(key))
        .collect::<Option<_>>()?;
    let columns =
        Columns::named(&keys).filter(|_| !keys.iter().any(|key| TEXT_KEYS.contains(key)))?;
    Some((keys, columns))
}

fn read_list<'a>(
    reader: Reader,
    items: impl Iterator<Item = Literal<'a>> + Clone,
) -> Result<Pattern> {
    let first = items.clone().next().ok_or_else(|| fault("the list is empty"))?;
    let each_row = |sink: FieldSink, send: &dyn Fn(Literal<'a>, FieldSink) -> Result<()>| {
        (1..).zip(items.clone()).try_for_each(|(number, item)| {
            send(item, sink)
                .and_then(|()| sink(None))
                .map_err(|error| error.in_item(format!("row {number}")))
        })
    };
    if let Some((keys, columns)) = point_keys(first) {
        let send = |point: Literal, sink: FieldSink| {
            let entries = Vec::from_iter(point.entries().take(keys.len() + 1));
            keys.iter().try_for_each(|key| {
                let found =
                    entries.iter().find(|entry| entry.0 == *key && entries.len() == keys.len());
                sink(Some(
                    &found
                        .ok_or_else(|| fault("this point has other keys than the first"))?
                        .1
                        .scalar()?,
                ))
            })
        };
        return columns.read(reader, &|sink| each_row(sink, &send));
    }
    let is_text_of_rows = |inner: Literal| {
        is_text_row(inner)
            && first.items().nth(1).is_some()
            && Value::of(inner.text.trim_matches(['"', '\''])) == Value::Word
    };
    if first.is_object()
        || first.items().next().is_some_and(|inner| inner.has_brackets() || is_text_of_rows(inner))
    {
        return match items.count() {
            1 => read_value(reader, first),
            count => Err(several_boards(&format!("the list has {count}"))),
        };
    }
    if items.clone().take(BEGINNING_LINES).any(is_text_row) {
        let mut lines = MeteredVec::new(reader.scratch);
        for item in items {
            lines.extend_from_slice(only_item(item).scalar()?.as_bytes())?;
            lines.push(b'\n')?;
        }
        return rows::read(Reader {
            text: &String::from_utf8_lossy(&lines),
            lines_before: 0,
            ..reader
        });
    }
    let send = |row: Literal, sink: FieldSink| {
        row.items().next().ok_or_else(|| fault(format!("{} is not a row", quote(row.text))))?;
        row.items().try_for_each(|field| sink(Some(&field.scalar()?)))
    };
    table::read(reader, &|sink| each_row(sink, &send), Hints::default())
}

/// Keys whose value is a board, even if it does not look like one.
const TEXT_KEYS: [&str; 2] = ["pattern", "rle"];
const BOARD_KEYS: [&str; 8] =
    ["pattern", "rle", "rows", "cells", "board", "grid", "points", "bitmap"];

/// All the x in one list and all the y in another, if the object is that.
fn coordinate_lists(object: Literal<'_>) -> Option<([Literal<'_>; 2], Columns)> {
    let [(first, a), (second, b)] = object.entries().take(3).collect::<Vec<_>>()[..] else {
        return None;
    };
    Columns::named(&[first, second])
        .filter(|_| a.is_list() && b.is_list())
        .map(|columns| ([a, b], columns))
}

/// Whether an object's entry could be the board.
fn holds_cells((key, value): (&str, Literal)) -> bool {
    let is_known = BOARD_KEYS.contains(&key);
    if value.is_object() {
        return coordinate_lists(value).is_some()
            || (is_known && key != "board" && key != "grid")
            || value.entries().any(holds_cells);
    }
    match value.items().next() {
        Some(row) if row.is_string() => {
            let text = row.text.trim_matches(['"', '\'']);
            is_known
                || (is_text_row(row)
                    && text.chars().take(4096).all(|c| is_dead(c) || is_live(c))
                    && !["x", "y"].contains(&key))
        }
        Some(row) => row.has_brackets(),
        None => {
            value.is_string()
                && (TEXT_KEYS.contains(&key) || (is_known && value.text.contains("\\n")))
        }
    }
}

fn read_object(reader: Reader, object: Literal) -> Result<Pattern> {
    if let Some(pattern) = message::read_json(reader, object.text)? {
        return Ok(pattern);
    }
    if let Some(([a, b], columns)) = coordinate_lists(object) {
        if a.items().count() != b.items().count() {
            return Err(fault("the lists of x and of y differ in length"));
        }
        return columns.read(reader, &|sink| {
            a.items().zip(b.items()).try_for_each(|(a, b)| {
                sink(Some(&a.scalar()?))?;
                sink(Some(&b.scalar()?))?;
                sink(None)
            })
        });
    }
    let mut found = object.entries().filter(|&entry| holds_cells(entry));
    let (key, value) = match (found.next(), found.next()) {
        (Some((first, _)), Some((second, _))) => {
            return Err(several_boards(&format!("{} and {}", quote(first), quote(second))));
        }
        (Some(entry), None) => entry,
        (None, _) => {
            return Err(fault(
                "the JSON object has no board in it: no rows, coordinates or pattern",
            ));
        }
    };
    let says = |word: &str| quote(key).to_lowercase().contains(word);
    if says("dead") {
        return Err(fault(format!("{} seems to list dead cells, not live ones", quote(key))));
    }
    let is_pairs = || value.is_list() && value.items().all(|row| row.items().take(3).count() == 2);
    let names_points = ["live", "coord", "points"].into_iter().any(says) && is_pairs();
    let format = reader.format.or(names_points.then_some(Format::Coordinates));
    let mut pattern = read_value(Reader { format, ..reader }, value)?;
    for (name, setting) in object.entries() {
        let is_ours = match name {
            "delta" | "more" => setting.text == "true",
            "topology" => setting.text.contains("TOPOLOGY_"),
            "info" => setting.entries().any(|entry| entry.0 == "topology"),
            "x" | "y" => key == "rows",
            _ => false,
        };
        match (name, Value::of(setting.text.trim_matches('"'))) {
            _ if is_ours => {
                return Err(fault(format!(
                    "the object has {}, as our own messages do, but it is none of them; \
                 remove the fields that the API does not have",
                    quote(name)
                )));
            }
            ("rule", _) => pattern.set_rule(&setting.scalar()?),
            ("generation", Value::Number(number @ 0..)) => pattern.generation = Some(number as u64),
            ("generation", _) => {
                return Err(fault(format!(
                    "the generation {} is not a whole number that fits",
                    quote(setting.text)
                )));
            }
            _ => {}
        }
    }
    Ok(pattern)
}
