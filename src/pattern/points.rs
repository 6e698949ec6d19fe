//! A list of coordinates, perhaps with other columns beside them.

use super::value::{Fields, Value};
use super::{Format, Pattern, Placement, Reader, fault, several_boards};
use crate::engine::Drawing;
use crate::error::{Result, quote};

/// More than this are a matrix's, whose lettered columns include an X and a Y.
pub const MAX_COLUMNS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    X,
    Y,
    /// It says whether the cell is alive.
    State,
    /// Rows that differ in it belong to different boards.
    Time,
    Other,
}

fn role_of(name: &str) -> Role {
    match &*name.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase() {
        "x" | "col" | "column" => Role::X,
        "y" | "row" => Role::Y,
        "alive" | "is_alive" | "isalive" | "live" | "state" | "status" | "value" => Role::State,
        "generation" | "gen" | "step" | "tick" | "time" | "t" | "frame" | "z" => Role::Time,
        _ => Role::Other,
    }
}

fn state_of(field: &str, reader: Reader) -> Option<u8> {
    match Value::of(field) {
        Value::Number(state) if (0..=reader.highest_state().into()).contains(&state) => {
            Some(state as u8)
        }
        _ if field.eq_ignore_ascii_case("alive") || field.eq_ignore_ascii_case("live") => Some(1),
        _ => field.eq_ignore_ascii_case("dead").then_some(0),
    }
}

/// What a column that is not read has held so far.
#[derive(Default)]
struct Seen {
    first: Option<String>,
    varies: bool,
    has_non_states: bool,
}

pub struct Columns(Vec<(Role, String)>);

impl Columns {
    /// None unless one name stands for x, and one for y.
    pub fn named(names: &[&str]) -> Option<Self> {
        if names.len() > MAX_COLUMNS {
            return None;
        }
        let columns = Vec::from_iter(names.iter().map(|name| (role_of(name), quote(name))));
        let is_once = |role| columns.iter().filter(|column| column.0 == role).count() == 1;
        (is_once(Role::X) && is_once(Role::Y)).then_some(Self(columns))
    }

    pub fn pair(is_y_first: bool) -> Self {
        let roles = if is_y_first { [Role::Y, Role::X] } else { [Role::X, Role::Y] };
        Self(roles.map(|role| (role, String::new())).into())
    }

    pub fn is_y_first(&self) -> bool {
        self.0.iter().map(|column| column.0).find(|role| matches!(role, Role::X | Role::Y))
            == Some(Role::Y)
    }

    pub fn read(&self, reader: Reader, fields: Fields) -> Result<Pattern> {
        let (mut drawing, mut rows) = (Drawing::new(reader.scratch), 0);
        let mut seen = Vec::from_iter(self.0.iter().map(|_| Seen::default()));
        let (mut column, mut is_blank, mut cell) = (0, true, (None, None, 1));
        let misshapen = || {
            fault(
                "each row of coordinates needs a whole number for x and one for y, and no unnamed column",
            )
        };
        fields(&mut |field| {
            let Some(field) = field else {
                match cell {
                    (Some(x), Some(y), state) => drawing.run_in_state(state, x, y, 1)?,
                    _ if is_blank => {}
                    _ => return Err(misshapen()),
                }
                (rows, column, is_blank, cell) = (rows + 1, 0, true, (None, None, 1));
                return Ok(());
            };
            let value = Value::of(field);
            is_blank &= value == Value::Blank;
            match (self.0.get(column), value) {
                (Some((Role::X, _)), Value::Number(x)) => cell.0 = Some(x),
                (Some((Role::Y, _)), Value::Number(y)) => cell.1 = Some(y),
                (Some((Role::State, name)), _) if !is_blank => {
                    let unclear = || {
                        fault(format!(
                            "{name} is {}, which is neither alive (1), dead (0) nor another state of the rule",
                            quote(field)
                        ))
                    };
                    cell.2 = state_of(field, reader).ok_or_else(unclear)?;
                }
                (_, Value::Blank) => {}
                (Some((Role::Time | Role::Other, _)), _) => {
                    let seen = &mut seen[column];
                    seen.varies |= seen.first.get_or_insert_with(|| field.into()) != field;
                    seen.has_non_states |= state_of(field, reader).is_none();
                }
                _ => return Err(misshapen()),
            }
            column += 1;
            Ok(())
        })?;
        for ((role, name), seen) in self.0.iter().zip(seen).filter(|(_, seen)| seen.varies) {
            if *role == Role::Time {
                return Err(several_boards(&format!("the column {name} has several values")));
            } else if !seen.has_non_states && rows > 2 {
                return Err(fault(format!(
                    "the column {name} could say which cells are alive, or be only a label; \
                     name it \"alive\", or remove it"
                )));
            }
        }
        Ok(Pattern::drawn(Format::Coordinates, drawing, Placement::Own))
    }
}
