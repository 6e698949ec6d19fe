//! What people and programs put around a board: a Markdown fence, our own status line, titles.

use super::json::Depth;
use super::rule::FileRule;
use super::symbols::{is_dead, is_live};
use super::table::Value;
use super::text::Line;
use super::{Format, Pattern, Reader, several_boards};
use crate::error::Result;

fn inside_fence(reader: Reader) -> Result<Reader> {
    let mut fences = reader.lines().filter(|line| line.text.trim_start().starts_with("```"));
    match [fences.next(), fences.next(), fences.next()] {
        [_, _, Some(third)] => {
            Err(third.locate(0, several_boards("a second code block starts here")))
        }
        [Some(open), Some(close), _] => Ok(reader.before(close).after(open)),
        [Some(open), ..] => Err(open.error(0, "this code block is not closed; was it cut short?")),
        _ => Ok(reader),
    }
}

/// The generation and population, if it is the line that we print above a frame or a session.
fn status(line: Line) -> Option<(u64, u64)> {
    let (before, after) = line.text.split_once(", population ").filter(|_| !line.is_comment())?;
    let generation = before.rsplit_once("generation ")?.1.parse().ok()?;
    Some((generation, after.split(',').next()?.trim().parse().ok()?))
}

pub fn read(reader: Reader) -> Result<Pattern> {
    let mut reader = inside_fence(reader)?;
    let Some((line, (generation, population))) =
        reader.first_line().and_then(|line| Some((line, status(line)?)))
    else {
        return reader.read_bare(Depth::TOP);
    };
    reader = reader.after(line);
    if let Some(next) = reader.lines().find(|&line| status(line).is_some()) {
        return Err(next.locate(0, several_boards("another frame starts here")));
    }
    let is_point = |line: Line| {
        line.exactly::<2>("")
            .is_ok_and(|pair| pair.iter().all(|number| number.number::<i64>().is_ok()))
    };
    let is_empty = reader.first_line().is_none();
    if is_empty && population > 0 {
        return Err(line.error(0, "this frame was printed without its cells"));
    }
    if is_empty || reader.first_line().is_some_and(is_point) {
        reader.format = reader.format.or(Some(Format::Coordinates));
    }
    let pattern = if is_empty {
        super::life_1::read_coordinates(reader)
    } else {
        reader.read_bare(Depth::TOP)
    }?;
    Ok(Pattern { generation: pattern.generation.or(Some(generation)), ..pattern })
}

fn fields(line: &str) -> impl Iterator<Item = &str> + Clone {
    let is_delimited = line.contains([',', ';', '\t']);
    let separates =
        move |c: char| if is_delimited { matches!(c, ',' | ';' | '\t') } else { c == ' ' };
    line.split(separates)
        .map(|field| field.trim().trim_matches('"'))
        .filter(|field| !field.is_empty())
}

pub fn looks_like_row(line: Line) -> bool {
    line.text.chars().all(|c| is_dead(c) || is_live(c) || ",;\t".contains(c))
}

/// Whether a line is words, and not a row. A row with a mistake in it must not pass for a title,
/// or the rest would be read as the whole board.
pub fn is_title(line: Line, next: Line) -> bool {
    let is_cell = |field: &str| match Value::of(field) {
        Value::Symbol(symbol) => is_dead(symbol) || is_live(symbol),
        value => value != Value::Word,
    };
    let own = fields(line.text);
    let is_like_next = own.clone().count() == fields(next.text).count();
    let mut letters = line.text.chars().filter(|c| c.is_alphabetic() && !is_live(*c));
    let first_letter = letters.next();
    let is_wordy = letters.any(|letter| Some(letter) != first_letter);
    let is_names = own.clone().count() > 1
        && own.clone().all(|field| field.starts_with(char::is_alphabetic) || field.contains(": "));
    let cell_characters =
        line.text.chars().filter(|&c| c != ' ' && (is_dead(c) || is_live(c))).count();
    match own.clone().filter(|field| is_cell(field)).count() {
        cells if cells == own.clone().count() || looks_like_row(line) => false,
        _ if is_names => !own
            .clone()
            .all(|field| fields(next.text).take(64).any(|below| below == field) || is_cell(field)),
        0 if own.count() == 1 && line.text.len() == next.text.len() => {
            is_wordy && cell_characters == 0
        }
        0 => is_wordy,
        _ => is_wordy && !is_like_next && line.trim().text.starts_with(char::is_alphabetic),
    }
}

/// A title sets no rule, so one that names a rule other than Life gets a warning.
pub fn title_warning(title: Line) -> Option<String> {
    let words = title.text.split(|c: char| c.is_whitespace() || "=,()\"':".contains(c));
    let mut rules = words.filter(|word| word.starts_with(['B', 'b']) && word.contains('/'));
    let rule = rules.find_map(|word| FileRule::new(word).rule.ok())?.to_string();
    (rule != "B3/S23").then(|| {
        format!(
            "line {} names the rule {rule}, but a title sets no rule; give it as the rule",
            title.number
        )
    })
}
