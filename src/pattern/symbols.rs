//! Which of the symbols in a picture or a table stand for live cells.

use super::fault;
use super::text::Line;
use crate::error::Result;

/// Beside a dead symbol, these may be mixed, as they are in plaintext files.
const CLASSIC: &str = "Oo*X";

/// Dead beside anything else.
pub fn is_dead(symbol: char) -> bool {
    ".-_0 ·□◻▢☐○░⬜⚪".contains(symbol)
}

/// Alive even when it is the only symbol.
pub fn is_live(symbol: char) -> bool {
    CLASSIC.contains(symbol) || "x#1@+█■◼●▓⬛⚫".contains(symbol)
}

/// Whether it is made of '#', dead cells and separators alone, and so may be no comment.
pub fn could_be_hash_row(line: Line) -> bool {
    line.chars().all(|(_, c)| is_dead(c) || "#,;\t\"\x1a".contains(c))
}

/// The different symbols that have been seen, blanks apart.
#[derive(Default)]
pub struct Symbols(Vec<char>);

impl Symbols {
    /// False once there are more than any board has.
    #[inline]
    pub fn add(&mut self, symbol: char) -> bool {
        if self.0.contains(&symbol) {
            return true;
        }
        self.0.push(symbol);
        self.0.len() <= 2 || self.are_classic()
    }

    /// Live cells get state 1, so under a rule with more, no symbol may look like another state.
    pub fn refuse_state_symbols(&self, highest_state: u32) -> Result<()> {
        match self
            .0
            .iter()
            .find(|symbol| highest_state > 1 && matches!(symbol, '2'..='9' | 'B'..='N' | 'P'..='W'))
        {
            Some(symbol) => Err(fault(format!(
                "{symbol:?} looks like a state, but a picture has only dead and live cells; use RLE, or numbers with commas"
            ))),
            None => Ok(()),
        }
    }

    pub fn are_bits(&self) -> bool {
        self.0.iter().all(|symbol| matches!(symbol, '0' | '1'))
    }

    pub fn are_classic(&self) -> bool {
        self.0.iter().all(|&symbol| symbol == '.' || CLASSIC.contains(symbol))
    }

    pub fn listed(&self) -> String {
        self.0.iter().map(|symbol| format!("{symbol:?}")).collect::<Vec<_>>().join(" and ")
    }

    /// The one that is dead, if it is not the blank. All others are alive.
    pub fn dead(&self, has_blanks: bool) -> Result<Option<char>> {
        let dead: Vec<char> = self.0.iter().copied().filter(|&symbol| is_dead(symbol)).collect();
        match (&dead[..], &self.0[..]) {
            (['0'], ['0']) if has_blanks => Err(fault(
                "the zeros could be live cells among blanks, or dead ones; \
                 write live cells as '1' or 'O'",
            )),
            (&[dead], _) | (&[dead, '0'] | &['0', dead], _) => Ok(Some(dead)),
            (_, ['b', 'o'] | ['o', 'b']) => Ok(Some('b')),
            ([], []) => Ok(None),
            ([], &[only]) if has_blanks || is_live(only) => Ok(None),
            (_, &[first, second, ..]) => Err(fault(format!(
                "either {first:?} or {second:?} could be the live cells; \
                 write the dead ones as '.' and the live ones as 'O'"
            ))),
            _ => Err(fault(format!("{} is in no known format", self.listed()))),
        }
    }

    pub fn warning(&self) -> Option<String> {
        (self.0.len() > 2)
            .then(|| format!("the picture has {}; all but '.' were taken as alive", self.listed()))
    }
}
