//! A board in JSON, or in a literal that can be respelled as JSON: rows of values or of text,
//! coordinates, or an object with one of those in it, such as our own frames.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserializer;
use serde::de::{SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::raw::Bitmap;
use super::rule::FileRule;
use super::table::{self, Hints, RowBuffer, RowSink, Value};
use super::text::Line;
use super::wrapping::{is_title, title_warning};
use super::{Format, Pattern, Placement, Reader, fault, python, rows, several_boards};
use crate::engine::{Drawing, Size};
use crate::error::{Result, quote};
use crate::work::{MeteredVec, PeriodicCheck};

/// Each level of objects is another pass over the text.
const MAX_DEPTH: usize = 4;
/// An object's keys are held in a map, which takes at most this many bytes for each.
const BYTES_PER_KEY: u64 = 128;

/// How deep a value lies in the file.
#[derive(Clone, Copy)]
pub struct Depth {
    /// Arrays and objects around it, within the innermost string.
    brackets: usize,
    /// Strings around it. Each takes a copy of the text, and more of the stack.
    strings: usize,
}

impl Depth {
    pub const TOP: Self = Self { brackets: 0, strings: 0 };

    fn in_brackets(self) -> Self {
        Self { brackets: self.brackets + 1, ..self }
    }

    fn in_string(self) -> Self {
        Self { brackets: 0, strings: self.strings + 1 }
    }
}

type Object<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;
type ItemSink<'s, 'a> = &'s mut dyn FnMut(&'a RawValue) -> Result<()>;

fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| fault(format!("the JSON is not a board: {error}")))
}

/// Visits an array's items without holding them all.
fn each<'a>(array: &'a RawValue, sink: ItemSink<'_, 'a>) -> Result<()> {
    struct Items<'s, 'a>(ItemSink<'s, 'a>, &'s mut Result<()>);
    impl<'a> Visitor<'a> for Items<'_, 'a> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
            while self.1.is_ok()
                && let Some(item) = items.next_element()?
            {
                *self.1 = self.0(item);
            }
            Ok(())
        }
    }
    let mut outcome = Ok(());
    let walked =
        serde_json::Deserializer::from_str(array.get()).deserialize_seq(Items(sink, &mut outcome));
    outcome.and(walked.map_err(|_| fault(format!("expected a list, found {}", quote(array.get())))))
}

/// The text from the first item on, if it is an array.
fn first_inside(json: &str) -> Option<&str> {
    json.strip_prefix('[').map(str::trim_start)
}

fn scalar(json: &RawValue) -> Result<Cow<'_, str>> {
    match json.get() {
        text if text.contains('\\') => parse::<String>(text).map(Cow::from),
        "null" | "\"None\"" => Ok("".into()),
        text => Ok(text.trim_matches('"').into()),
    }
}

fn number<T: TryFrom<i64> + Default>(object: &Object, key: &str) -> Result<T> {
    let Some(json) = object.get(key) else { return Ok(T::default()) };
    let whole = if let Value::Number(number) = Value::of(&scalar(json)?) {
        number.try_into().ok()
    } else {
        None
    };
    whole.ok_or_else(|| {
        fault(format!("{key} is {}, which is not a whole number that fits", quote(json.get())))
    })
}

pub fn read(reader: Reader, start: Line, depth: Depth) -> Result<Pattern> {
    let titles = || reader.before(start).data_lines();
    if let Some(stray) = titles().find(|&line| !is_title(line, start) && !line.text.ends_with('='))
    {
        return Err(stray.error(0, "this stands before a list in brackets, and is not a title"));
    }
    let text = &reader.text[start.offset_in(reader.text)..];
    let _keys = reader.scratch.reserve(BYTES_PER_KEY * text.matches(':').count() as u64)?;
    reader.host.check()?;
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut pattern = match (values.next(), values.next()) {
        (Some(Ok(json)), None) => read_value(reader, json, depth),
        (Some(Ok(first)), Some(Ok(_)))
            if first.get().starts_with('{') && first.get().contains("\"population\"") =>
        {
            Err(several_boards("a second frame follows the first"))
        }
        _ => {
            let json = python::to_json(reader, start)?;
            read_value(reader, parse(&String::from_utf8_lossy(&json))?, depth)
        }
    }?;
    pattern.warnings.extend(titles().find_map(title_warning));
    Ok(pattern)
}

fn read_value(reader: Reader, json: &RawValue, depth: Depth) -> Result<Pattern> {
    reader.host.check()?;
    let text = json.get();
    let too_deep = || fault("the board lies too deep in the JSON");
    match text.as_bytes()[0] {
        _ if depth.brackets > 2 * MAX_DEPTH || depth.strings > MAX_DEPTH => Err(too_deep()),
        b'{' => read_object(reader, &parse(text)?, depth.in_brackets()),
        b'"' => {
            let inner = scalar(json)?;
            let inner = Reader { text: &inner, lines_before: 0, ..reader };
            match python::find_literal(inner).filter(|line| line.starts_with("{")) {
                Some(_) => Err(too_deep()),
                None => inner.read_bare(depth.in_string()),
            }
        }
        _ => read_array(reader, json, depth),
    }
}

fn read_array(reader: Reader, array: &RawValue, depth: Depth) -> Result<Pattern> {
    let (mut first, mut count) = (None, 0_u64);
    each(array, &mut |item| {
        (first, count) = (first.or(Some(item)), count + 1);
        Ok(())
    })?;
    let first = first.ok_or_else(|| fault("the list is empty"))?;
    let point = first
        .get()
        .starts_with('{')
        .then(|| parse(first.get()))
        .transpose()?
        .as_ref()
        .and_then(axes_of);
    let is_board = match first_inside(first.get()) {
        Some(inner) => inner.starts_with(['[', '{']) || (count == 1 && depth.brackets == 0),
        None => first.get().starts_with('{') && point.is_none(),
    };
    match count {
        1 if is_board => read_value(reader, first, depth.in_brackets()),
        _ if is_board => Err(several_boards(&format!("the list has {count}"))),
        _ if point.is_some() => read_points(reader, array),
        _ => read_rows(reader, array, first),
    }
}

/// The values of x and y, if it has those alone.
fn axes_of<'a>(object: &Object<'a>) -> Option<[&'a RawValue; 2]> {
    let [(first, a), (second, b)] = object.iter().take(3).collect::<Vec<_>>()[..] else {
        return None;
    };
    table::axes([first, second]).map(|y_first| if y_first { [*b, *a] } else { [*a, *b] })
}

fn coordinate(json: &RawValue) -> Result<i64> {
    match Value::of(&scalar(json)?) {
        Value::Number(number) => Ok(number),
        _ => Err(fault(format!("the coordinate {} is not a whole number", quote(json.get())))),
    }
}

fn read_points(reader: Reader, array: &RawValue) -> Result<Pattern> {
    let (mut drawing, mut checks) = (Drawing::new(reader.scratch), PeriodicCheck::new(reader.host));
    each(array, &mut |item| {
        checks.tick()?;
        let [x, y] = axes_of(&parse(item.get())?)
            .ok_or_else(|| fault(format!("{} is not an x and a y", quote(item.get()))))?;
        drawing.cell(coordinate(x)?, coordinate(y)?)
    })?;
    Ok(Pattern::drawn(Format::Coordinates, drawing, Placement::Own))
}

/// Whether a row is one piece of text, perhaps in brackets of its own.
fn is_text_row(item: &RawValue) -> bool {
    let only = parse::<[&RawValue; 1]>(item.get()).ok().map(|[only]| only);
    let (json, is_bracketed) = (only.unwrap_or(item), only.is_some());
    let Ok(text) = scalar(json) else { return false };
    let is_bits = text.chars().all(|c| c == '0' || c == '1');
    let is_string =
        json.get().starts_with('"') && (!is_bracketed || Value::of(&text) == Value::Word);
    text.chars().nth(1).is_some() && (is_string || (is_bits && is_bracketed))
}

fn read_rows(reader: Reader, array: &RawValue, first: &RawValue) -> Result<Pattern> {
    let mut has_text = false;
    each(array, &mut |item| {
        has_text = has_text || is_text_row(item);
        Ok(())
    })?;
    if has_text {
        let mut lines = MeteredVec::new(reader.scratch);
        each(array, &mut |item| {
            let only = parse::<[&RawValue; 1]>(item.get()).map_or(item, |[only]| only);
            lines.extend_from_slice(scalar(only)?.as_bytes())?;
            Ok(lines.push(b'\n')?)
        })?;
        return rows::read(Reader {
            text: &String::from_utf8_lossy(&lines),
            lines_before: 0,
            ..reader
        });
    }
    let rows = |sink: RowSink| {
        let (mut row, mut checks, mut count) =
            (RowBuffer(MeteredVec::new(reader.scratch)), PeriodicCheck::new(reader.host), 0);
        let mut send = |item: &RawValue| {
            count += 1;
            row.0.clear();
            let filled = each(item, &mut |field| {
                checks.tick()?;
                row.push(&scalar(field)?)
            });
            let checked = filled.and_then(|()| {
                if row.0.is_empty() { Err(fault("it is empty")) } else { sink(&row.0) }
            });
            checked.map_err(|error| error.in_item(format!("row {count}")))
        };
        if first.get().starts_with('[') { each(array, &mut send) } else { send(array) }
    };
    table::read(reader, &rows, Hints::default())
}

/// Whether an object's entry could be the board.
fn holds_cells(key: &str, json: &RawValue, depth: usize) -> bool {
    let text = json.get();
    let is_known =
        ["pattern", "rle", "rows", "cells", "board", "grid", "points", "bitmap"].contains(&key);
    match first_inside(text) {
        Some(inner) if inner.starts_with('"') => {
            is_known
                || text.chars().all(|c| !c.is_alphabetic() || super::symbols::is_live(c))
                    && !["x", "y"].contains(&key)
                    && text.len() > 16
        }
        Some(inner) => inner.starts_with(['[', '{']),
        None if text.starts_with('{') => {
            let inside = |object: Object| {
                object.iter().any(|(key, json)| holds_cells(key, json, depth + 1))
                    || axes_of(&object).is_some_and(|[x, _]| x.get().starts_with('['))
            };
            is_known && key != "board" && key != "grid"
                || depth < MAX_DEPTH && parse(text).is_ok_and(inside)
        }
        None => {
            is_known
                && text.starts_with('"')
                && (key == "pattern" || key == "rle" || text.contains("\\n"))
        }
    }
}

fn read_object(reader: Reader, object: &Object, depth: Depth) -> Result<Pattern> {
    if let Some(key) = ["delta", "more"]
        .into_iter()
        .find(|&key| object.get(key).is_some_and(|json| json.get() == "true"))
    {
        return Err(fault(format!("this frame has \"{key}\", so it is not a whole board")));
    }
    let mut found = object.iter().filter(|(key, json)| holds_cells(key, json, depth.brackets));
    let mut pattern = match (found.next(), found.next()) {
        (Some((first, _)), Some((second, _))) => {
            return Err(several_boards(&format!("{} and {}", quote(first), quote(second))));
        }
        (Some((key, _)), None) if key.to_lowercase().contains("dead") => {
            return Err(fault(format!("{} seems to list dead cells, not live ones", quote(key))));
        }
        (Some((key, json)), None) if key == "bitmap" => read_bitmap(reader, &parse(json.get())?)?,
        (Some((_, json)), None) if json.get() == "{}" => {
            Pattern::drawn(Format::Coordinates, Drawing::new(reader.scratch), Placement::Own)
        }
        (Some((key, json)), None) => {
            let names_points = ["alive", "live", "coord", "points"]
                .iter()
                .any(|word| key.to_lowercase().contains(word));
            let is_pairs = || parse::<Vec<[serde::de::IgnoredAny; 2]>>(json.get()).is_ok();
            let format =
                reader.format.or((names_points && is_pairs()).then_some(Format::Coordinates));
            read_value(Reader { format, ..reader }, json, depth)?
        }
        (None, _) => match axes_of(object) {
            Some(lists) => read_lists(reader, lists)?,
            None => {
                return Err(fault(
                    "the JSON object has no board in it: no rows, coordinates or pattern",
                ));
            }
        },
    };
    if let Some(rule) = object.get("rule") {
        pattern.rule = Some(FileRule::new(&scalar(rule)?));
    }
    if object.contains_key("generation") {
        pattern.generation = Some(number(object, "generation")?);
    }
    Ok(pattern)
}

/// All the x in one list, and all the y in another.
fn read_lists(reader: Reader, lists: [&RawValue; 2]) -> Result<Pattern> {
    let [x, y] = lists.map(|list| {
        let mut numbers = MeteredVec::new(reader.scratch);
        each(list, &mut |item| Ok(numbers.push(coordinate(item)?)?)).map(|()| numbers)
    });
    let drawing = super::draw_points(&x?, &y?, reader.scratch, reader.host)?;
    Ok(Pattern::drawn(Format::Coordinates, drawing, Placement::Own))
}

fn read_bitmap(reader: Reader, object: &Object) -> Result<Pattern> {
    let encoded = object.get("bits").map(|json| scalar(json)).transpose()?.unwrap_or_default();
    let _decoded = reader.scratch.reserve(encoded.len() as u64)?;
    let bits = BASE64_STANDARD
        .decode(&*encoded)
        .map_err(|error| fault(format!("the bitmap's bits: {error}")))?;
    let size = Size { width: number(object, "width")?, height: number(object, "height")? };
    let mut drawing = Drawing::new(reader.scratch);
    Bitmap::new((number(object, "x")?, number(object, "y")?), size, &bits)?
        .words(&mut |word| drawing.word(word))?;
    Ok(Pattern::drawn(Format::Picture, drawing, Placement::Own))
}
