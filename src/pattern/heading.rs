//! The lines above a board that has no header of its own: titles, settings and bare numbers.

use super::points::Columns;
use super::rule::FileRule;
use super::symbols::{is_dead, is_live};
use super::text::Line;
use super::value::Value;

/// What programs write for a value that they do not have. A line with one is a faulty row.
const MISSING_VALUES: [&str; 7] = ["na", "n/a", "nan", "null", "none", "nil", "inf"];

const DELIMITERS: [char; 3] = [',', ';', '\t'];

/// The fields at the start of a line, parted by delimiters if it has any, and else by spaces.
pub fn first_fields(line: Line<'_>) -> Vec<&str> {
    let text = line.start().text;
    let fields: Vec<&str> = match text.contains(DELIMITERS) {
        true => text.split(DELIMITERS).collect(),
        false => text.split_whitespace().collect(),
    };
    fields.into_iter().map(|field| field.trim().trim_matches('"')).collect()
}

fn filled_fields(line: Line<'_>) -> Vec<&str> {
    first_fields(line).into_iter().filter(|field| !field.is_empty()).collect()
}

fn is_symbol(character: char) -> bool {
    is_dead(character) || is_live(character)
}

fn is_cell(field: &str) -> bool {
    match Value::of(field) {
        Value::Symbol(symbol) => is_symbol(symbol),
        value => matches!(value, Value::Number(0 | 1)),
    }
}

fn is_number(field: &str) -> bool {
    matches!(Value::of(field), Value::Number(_)) || field.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn looks_like_row(line: Line) -> bool {
    line.start().text.chars().all(|c| is_symbol(c) || DELIMITERS.contains(&c))
}

/// Whether a line is words, and not a row. A row with a mistake in it must not pass for a title,
/// or the rest would be read as the whole board. So a line that is half cells is a row.
pub fn is_title(line: Line, next: Line) -> bool {
    let (own, below, text) = (filled_fields(line), filled_fields(next), line.trim().start().text);
    let count = |test: fn(&str) -> bool| own.iter().filter(|field| test(field)).count();
    let is_name = |field: &str| field.starts_with(char::is_alphabetic);
    let is_setting = is_name(text) && text.contains(['=', ':']) && count(is_cell) <= 2;
    if is_setting || Columns::named(&own).is_some() {
        return true;
    }
    let is_row = if looks_like_row(line) {
        true
    } else if let [only] = own[..] {
        2 * only.chars().filter(|&c| is_symbol(c)).count() >= only.chars().count()
            && (only.starts_with(is_symbol) || line.text.len() == next.text.len())
    } else {
        // As in "steps 30" above a list of coordinates.
        let names_a_number = is_name(text)
            && !text.contains(DELIMITERS)
            && !below.iter().all(|field| is_cell(field));
        let values = count(|field| is_cell(field) || is_number(field));
        let is_half_values = 2 * values >= own.len();
        2 * if text.contains(DELIMITERS) { values } else { count(is_cell) } > own.len()
            || (is_half_values && own.len() == below.len() && !names_a_number)
    };
    let words = || own.iter().filter(|field| !is_cell(field));
    let mut letters =
        words().flat_map(|word| word.chars()).filter(|&c| c.is_alphabetic() && !is_live(c));
    let has_a_word = letters.next().is_some_and(|first| letters.any(|letter| letter != first));
    let names_columns = own.len() > 1
        && own.iter().all(|field| is_name(field))
        && words().take(64).any(|word| !below.contains(word));
    let lacks_a_value = words().any(|word| MISSING_VALUES.contains(&&*word.to_lowercase()));
    !is_row && !lacks_a_value && (has_a_word || names_columns)
}

/// The numbers of a line such as `30`, `6 8` or `6x8`, unless they are all cells.
pub fn bare_numbers(line: Line) -> Option<Vec<u64>> {
    let fields = line.start().text.split([' ', '\t', ',', ';', 'x', '×']);
    let number = |field: &str| field.parse().ok().filter(|_| !field.starts_with('0'));
    let numbers: Vec<u64> =
        fields.filter(|field| !field.is_empty()).map(number).collect::<Option<_>>()?;
    (numbers.len() <= 4 && numbers.iter().any(|&number| number > 1)).then_some(numbers)
}

/// Whether a line of bare numbers could be a row of the board that has `row`.
pub fn is_shaped_like(line: Line, row: Line) -> bool {
    let (own, others) = (filled_fields(line), filled_fields(row));
    match (&own[..], &others[..]) {
        ([own], [other]) => own.len() == other.len() && (is_number(other) || looks_like_row(line)),
        _ => own.len() == others.len() && others.iter().all(|field| is_number(field)),
    }
}

/// A title sets no rule, so one that names a rule other than Life gets a warning.
pub fn title_warning(title: Line) -> Option<String> {
    let words = title.start().text.split(|c: char| c.is_whitespace() || "=,()\"':".contains(c));
    let mut rules = words.filter(|word| word.starts_with(['B', 'b']) && word.contains('/')).take(4);
    let rule = rules.find_map(|word| FileRule::new(word).rule.ok())?.to_string();
    (rule != "B3/S23").then(|| {
        format!(
            "line {} names the rule {rule}, but a title sets no rule; give it as the rule",
            title.number
        )
    })
}
