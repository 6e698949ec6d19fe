//! Literals of Python, numpy, JavaScript and C, respelled as JSON.

use super::table::Value;
use super::text::Line;
use super::{Reader, fault};
use crate::error::Result;
use crate::work::{MeteredVec, PeriodicCheck};

/// Far more than a board in an object needs. It bounds the passes over the text.
const MAX_DEPTH: usize = 12;

/// The text from a literal's first bracket on. A bracket that follows a name is not one.
pub fn find_literal<'a>(reader: Reader<'a>) -> Option<Line<'a>> {
    reader.data_lines().find_map(|line| {
        let starts = |&(at, bracket): &(usize, &str)| {
            let before = line.text[..at].trim_end();
            let follows_name = line.text[..at].ends_with(|c: char| c.is_alphanumeric());
            let opens_values = line.text[at + 1..]
                .trim_start()
                .starts_with(|c: char| !c.is_alphabetic() || "TF".contains(c))
                || line.text.len() == at + 1;
            match bracket {
                "(" => (before.is_empty() || before.ends_with('=')) && opens_values,
                "{" => !follows_name,
                _ => {
                    before.is_empty()
                        || before.ends_with(['=', ':', '(', '!'])
                        || (!follows_name && line.text[at..].starts_with("[["))
                }
            }
        };
        let (at, _) = line.text.match_indices(['[', '(', '{']).take(64).find(starts)?;
        Some(line.part(&line.text[at..]))
    })
}

struct JsonWriter {
    json: MeteredVec<u8>,
    /// For each open bracket: what closes it, and where its JSON bracket stands.
    open: Vec<(char, usize)>,
    needs_comma: bool,
}

impl JsonWriter {
    fn start_value(&mut self, text: &[&str]) -> Result<()> {
        if std::mem::replace(&mut self.needs_comma, true) {
            self.json.push(b',')?;
        }
        text.iter().try_for_each(|piece| Ok(self.json.extend_from_slice(piece.as_bytes())?))
    }

    /// Takes one token from the start of `rest`, and returns its length.
    fn take(&mut self, rest: &str, first: char) -> Result<usize> {
        let ends_word = |c: char| c.is_whitespace() || "[](){},;:\"'=".contains(c);
        match first {
            '#' => return Ok(rest.len()),
            '/' if rest.starts_with("//") => return Ok(rest.len()),
            '[' | '(' | '{' if self.open.len() == MAX_DEPTH => {
                return Err(fault("too many brackets are open"));
            }
            '[' | '(' | '{' => {
                self.start_value(&["["])?;
                self.needs_comma = false;
                // In ASCII, `]` and `}` come two after their opening brackets.
                let closer = if first == '(' { ')' } else { (first as u8 + 2).into() };
                self.open.push((closer, self.json.len() - 1));
            }
            // It ends a call around the literal.
            ')' if self.open.is_empty() => {}
            ']' | ')' | '}' => {
                let (_, start) = self
                    .open
                    .pop()
                    .filter(|open| open.0 == first)
                    .ok_or_else(|| fault(format!("{first:?} closes no bracket")))?;
                self.json.push(self.json[start] + 2)?;
                self.needs_comma = true;
            }
            ':' if matches!(self.open.last(), Some(('}', _))) => {
                let (_, start) = self.open[self.open.len() - 1];
                (self.json[start], self.needs_comma) = (b'{', false);
                self.json.push(b':')?;
            }
            ';' if !self.open.is_empty() => {
                return Err(fault(
                    "it is unclear where rows end; give each its own line or brackets",
                ));
            }
            ',' if !self.open.is_empty() && rest[1..].trim_start().starts_with(',') => {
                return Err(fault("there is an empty field; write every dead cell"));
            }
            '"' | '\'' => {
                let length = rest[1..].find(first).ok_or_else(|| fault("a quote is not closed"))?;
                if !self.open.is_empty() {
                    self.start_value(&["\"", &rest[1..=length].replace('\t', "\\t"), "\""])?;
                }
                return Ok(length + 2);
            }
            _ if ends_word(first) => {}
            _ => {
                let word = &rest[..rest.find(ends_word).unwrap_or(rest.len())];
                match self.open.is_empty() {
                    true if first.is_ascii_digit() => {
                        return Err(fault("this cell is outside the brackets of a row"));
                    }
                    true => {}
                    false if word == "..." => {
                        return Err(fault(
                            "\"...\" stands for cells that were left out; print the whole array",
                        ));
                    }
                    false => match Value::of(word) {
                        Value::Number(number) => self.start_value(&[&number.to_string()])?,
                        _ => self.start_value(&["\"", word, "\""])?,
                    },
                }
                return Ok(word.len());
            }
        }
        Ok(first.len_utf8())
    }
}

/// A JSON array of all the literals from `start` on.
pub fn to_json(reader: Reader, start: Line) -> Result<MeteredVec<u8>> {
    let mut writer =
        JsonWriter { json: MeteredVec::new(reader.scratch), open: Vec::new(), needs_comma: false };
    writer.json.push(b'[')?;
    let (mut checks, mut last) = (PeriodicCheck::new(reader.host), start);
    for line in [start].into_iter().chain(reader.after(start).data_lines()) {
        let mut offset = 0;
        // In MATLAB's notation, a new line starts a new row.
        if writer.open.len() == 1
            && writer.json.ends_with(b"\"")
            && line.text.starts_with(|c: char| c.is_ascii_digit())
        {
            return Err(line.error(0, "it is unclear where rows end; give each its own brackets"));
        }
        while let Some(first) = line.text[offset..].chars().next() {
            checks.tick()?;
            offset += writer
                .take(&line.text[offset..], first)
                .map_err(|error| line.locate(offset, error))?;
        }
        last = line;
    }
    if !writer.open.is_empty() {
        return Err(
            last.error(last.text.len(), "a bracket is still open; was the board cut short?")
        );
    }
    writer.json.push(b']')?;
    Ok(writer.json)
}
