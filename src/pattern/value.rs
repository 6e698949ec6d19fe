//! One field of a table, in whatever syntax.

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Blank,
    Number(i64),
    Symbol(char),
    /// Anything else.
    Word,
}

use Value::{Blank, Number, Symbol, Word};

/// Beyond this, a float no longer holds every whole number.
const LARGEST_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

impl Value {
    pub fn of(field: &str) -> Self {
        let field = field.trim().trim_end_matches(['\u{fe0e}', '\u{fe0f}']);
        let mut characters = field.chars();
        match (characters.next(), characters.next()) {
            (None, _) => Blank,
            (Some(only), None) => {
                only.to_digit(10).map_or(Symbol(only), |digit| Number(digit.into()))
            }
            (Some('0'), Some('0'..='9')) => Word,
            _ if field.len() > 64 => Word,
            _ if field.eq_ignore_ascii_case("true") => Number(1),
            _ if field.eq_ignore_ascii_case("false") => Number(0),
            _ => {
                let is_whole =
                    |number: &f64| number.fract() == 0.0 && number.abs() < LARGEST_EXACT_FLOAT;
                let float = || field.parse().ok().filter(is_whole).map(|number: f64| number as i64);
                field.parse().ok().or_else(float).map_or(Word, Number)
            }
        }
    }

    pub fn symbol(self) -> Option<char> {
        match self {
            Number(number @ 0..=9) => char::from_digit(number as u32, 10),
            Number(255) => Some('█'),
            Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }
}

/// Takes each field of a row, and then None.
pub type FieldSink<'a> = &'a mut dyn FnMut(Option<&str>) -> Result<()>;

/// Gives a whole table to the sink, and says where any error happened. It may be run several times.
pub type Fields<'a> = &'a dyn Fn(FieldSink) -> Result<()>;
