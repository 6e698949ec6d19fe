//! Values in brackets, as JSON, Python, numpy, JavaScript and C write them. No JSON library takes
//! all of those, or can be stopped midway. Values are slices of the text, and are never copied.

use std::borrow::Cow;

use super::text::{CancelCheck, Line};
use super::{Reader, fault};
use crate::error::{Error, Result};

/// Far more than a board in an object needs. Each level is another pass over the text.
const MAX_DEPTH: usize = 12;

/// The line from a literal's first bracket on. A bracket that follows a name is not one.
pub fn find_in(line: Line<'_>) -> Option<Line<'_>> {
    let text = line.start().text;
    let starts = |&(at, bracket): &(usize, &str)| {
        let (before, after) = (text[..at].trim_end(), text[at + 1..].trim_start());
        let follows_name = text[..at].ends_with(char::is_alphanumeric);
        let opens_words = after.starts_with(|c: char| c.is_alphabetic() && !"TF".contains(c));
        match bracket {
            "(" => (before.is_empty() || before.ends_with('=')) && !opens_words,
            "{" => !follows_name,
            _ => {
                before.is_empty()
                    || before.ends_with(['=', ':', '(', '!'])
                    || (!follows_name && text[at..].starts_with("[["))
            }
        }
    };
    let (at, _) = text.match_indices(['[', '(', '{']).find(starts)?;
    Some(line.part(&line.text[at..]))
}

/// Words, quoted strings and marks, without spaces and comments.
#[derive(Clone)]
struct Tokens<'a> {
    rest: &'a str,
    check: &'a CancelCheck<'a>,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            let (rest, check) = (self.rest, self.check);
            let first = rest.chars().next().filter(|_| check.allows(1))?;
            let until = |start: usize, ends: &mut dyn FnMut(char) -> bool| {
                rest[start..]
                    .find(|c| ends(c) || !check.allows(1))
                    .map_or(rest.len(), |at| start + at)
            };
            let is_mark = |c: char| {
                c.is_whitespace()
                    || matches!(
                        c,
                        '[' | ']' | '(' | ')' | '{' | '}' | ',' | ';' | ':' | '=' | '"' | '\''
                    )
            };
            let (is_comment, mut is_escaped) = (first == '#' || rest.starts_with("//"), false);
            let length = match first {
                _ if is_comment => until(1, &mut |c| c == '\n' || c == '\r'),
                '"' | '\'' => {
                    let end = until(1, &mut |c| {
                        let ends = (c == first && !is_escaped) || c == '\n' || c == '\r';
                        is_escaped = c == '\\' && !is_escaped;
                        ends
                    });
                    end + usize::from(rest[end..].starts_with(first))
                }
                _ if is_mark(first) => first.len_utf8(),
                _ => until(first.len_utf8(), &mut |c| is_mark(c)),
            };
            self.rest = &rest[length..];
            if !is_comment && !first.is_whitespace() {
                return Some(&rest[..length]);
            }
        }
    }
}

/// A word, a quoted string, or brackets with all that is in them.
#[derive(Clone, Copy)]
pub struct Literal<'a> {
    pub text: &'a str,
    /// What lies between its brackets, if it has them.
    inside: Option<&'a str>,
    check: &'a CancelCheck<'a>,
}

impl<'a> Literal<'a> {
    /// The bracketed values from `start` on, after checking that they are well formed. Words between
    /// them, such as `dtype=int`, are passed over.
    pub fn all_from(
        reader: Reader<'a>,
        start: Line,
    ) -> Result<impl Iterator<Item = Self> + Clone + use<'a>> {
        let (text, check) = (&reader.text[start.offset_in(reader.text)..], reader.check);
        let (mut closers, mut last) = (Vec::new(), &text[..0]);
        for token in (Tokens { rest: text, check }) {
            let refuse = |message: &str| Err(locate(reader, token, fault(message)));
            match (token, closers.last().copied()) {
                ("[" | "(" | "{", _) if closers.len() == MAX_DEPTH => {
                    return refuse("too many brackets are open");
                }
                ("[", _) => closers.push("]"),
                ("(", _) => closers.push(")"),
                ("{", _) => closers.push("}"),
                (_, Some(closer)) if token == closer => drop(closers.pop()),
                // It ends a call around the literal.
                (")", None) => {}
                ("]" | ")" | "}", _) => return refuse(&format!("{token:?} closes no bracket")),
                (_, None) if token.starts_with(|c: char| c.is_ascii_digit()) => {
                    return refuse("this cell is outside the brackets of a row");
                }
                (_, None) => {}
                (";", _) => {
                    return refuse(
                        "it is unclear where rows end; give each its own line or brackets",
                    );
                }
                (",", _) if last == "," => {
                    return refuse("there is an empty field; write every dead cell");
                }
                ("...", _) => {
                    return refuse(
                        "\"...\" stands for cells that were left out; print the whole array",
                    );
                }
                _ if token.starts_with(['"', '\'']) && !token[1..].ends_with(&token[..1]) => {
                    return refuse("a quote is not closed");
                }
                _ => {}
            }
            last = token;
        }
        if !closers.is_empty() {
            return Err(locate(
                reader,
                last,
                fault("a bracket is still open; was the board cut short?"),
            ));
        }
        Ok(Self { text, inside: Some(text), check }.items().filter(|item| item.has_brackets()))
    }

    pub fn has_brackets(self) -> bool {
        self.inside.is_some()
    }

    pub fn is_string(self) -> bool {
        self.text.starts_with(['"', '\''])
    }

    pub fn is_object(self) -> bool {
        let second = || Tokens { rest: self.inside.unwrap_or_default(), check: self.check }.nth(1);
        self.text.starts_with('{') && matches!(second(), Some(":" | "="))
    }

    pub fn is_list(self) -> bool {
        self.has_brackets() && !self.is_object()
    }

    /// What is in its brackets. In an object, keys and values take turns.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        let (whole, check) = (self.inside.unwrap_or_default(), self.check);
        let offset = move |token: &str| token.as_ptr().addr() - whole.as_ptr().addr();
        let mut tokens = Tokens { rest: whole, check };
        std::iter::from_fn(move || {
            let first = tokens.find(|&token| !matches!(token, "," | ":" | "="))?;
            if !matches!(first, "[" | "(" | "{") {
                return Some(Self { text: first, inside: None, check });
            }
            let mut depth = 1;
            let last = tokens.find(|&token| {
                depth += i32::from(matches!(token, "[" | "(" | "{"))
                    - i32::from(matches!(token, "]" | ")" | "}"));
                depth == 0
            })?;
            let (start, end) = (offset(first), offset(last));
            Some(Self { text: &whole[start..=end], inside: Some(&whole[start + 1..end]), check })
        })
    }

    /// An object's keys and values.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut items = self.items();
        std::iter::from_fn(move || {
            Some((items.next()?.text.trim_matches(['"', '\'']), items.next()?))
        })
    }

    /// Its text without quotes or escapes. A null has none.
    pub fn scalar(self) -> Result<Cow<'a, str>> {
        match self.text {
            "null" | "None" => Ok("".into()),
            text if text.starts_with('"') && text.contains('\\') => {
                serde_json::from_str::<String>(text)
                    .map(Cow::from)
                    .map_err(|error| fault(format!("a string cannot be read: {error}")))
            }
            text if text.starts_with('\'') && text.contains('\\') => {
                Ok(text.trim_matches('\'').replace("\\n", "\n").into())
            }
            text => Ok(text.trim_matches(['"', '\'']).into()),
        }
    }
}

/// Places `error` at `token`, which is a slice of the reader's text.
fn locate(reader: Reader, token: &str, error: Error) -> Error {
    let offset = token.as_ptr().addr() - reader.text.as_ptr().addr();
    match reader.lines().take_while(|line| line.start_in(reader.text) <= offset).last() {
        Some(line) => line.locate(offset - line.start_in(reader.text), error),
        None => error,
    }
}
