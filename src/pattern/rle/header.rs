//! What comes before the runs in an RLE file.

use crate::error::{Result, quote};
use crate::pattern::rule::FileRule;
use crate::pattern::text::Line;

#[derive(Default)]
pub struct Preamble {
    pub size: (u64, u64),
    pub position: Option<(i64, i64)>,
    pub generation: Option<u64>,
    pub comment_rule: Option<FileRule>,
    pub header_rule: Option<FileRule>,
}

/// Splits `key = value, key = value` into pairs. A value may have commas and spaces in it.
fn pairs(line: Line<'_>) -> impl Iterator<Item = (Line<'_>, Line<'_>)> {
    let mut pieces = line.split(|c| c == '=').map(|piece| piece.text).peekable();
    let mut key = pieces.next().unwrap_or_default();
    std::iter::from_fn(move || {
        let piece = pieces.next()?.trim_end();
        let value = if pieces.peek().is_some() {
            piece.trim_end_matches(char::is_alphabetic)
        } else {
            piece
        };
        let this_key = std::mem::replace(&mut key, &piece[value.len()..]);
        Some((
            line.part(this_key).trim(),
            line.part(value.trim_end_matches([',', ';', ' ', '\t'])).trim(),
        ))
    })
}

/// Where runs start on the header's line, if they do.
fn start_of_runs(header: Line) -> Option<usize> {
    let end = header.start().text.find(['$', '!'])?;
    let value = header.text[..end].rfind('=')? + 1;
    let is_runs = |word: &Line| {
        word.text
            .split(['$', '!'])
            .next()
            .is_some_and(|start| start.chars().all(|c| "0123456789bo.A".contains(c)))
    };
    let word = header.part(&header.text[value..]).fields().skip(1).find(is_runs)?;
    Some(word.offset_in(header.text))
}

impl Preamble {
    pub fn read_comment(&mut self, line: Line) -> Result<()> {
        if let Some(keys) = line.after("#CXRLE") {
            for (key, value) in pairs(keys) {
                if key.text.eq_ignore_ascii_case("Pos") {
                    let (x, y) = value
                        .text
                        .split_once(',')
                        .ok_or_else(|| value.error(0, "expected Pos=x,y"))?;
                    let first_word =
                        |text| value.part(text).fields().next().unwrap_or(value).number();
                    self.position = Some((first_word(x)?, first_word(y)?));
                } else if key.text.eq_ignore_ascii_case("Gen") {
                    self.generation = Some(value.fields().next().unwrap_or(value).number()?);
                }
            }
        } else if let Some(rule) = FileRule::on_comment(line) {
            // A capital R gives a position in old files, which Golly ignores.
            if line.text.starts_with("#r") || line.text.contains('/') {
                self.comment_rule = Some(rule);
            }
        }
        Ok(())
    }

    /// Returns any runs that follow the header on its line.
    pub fn read_header<'a>(&mut self, line: Line<'a>) -> Result<Option<Line<'a>>> {
        let (header, runs) = line.text.split_at(start_of_runs(line).unwrap_or(line.text.len()));
        if let Some(offset) = line.part(header).start().text.find(['$', '!']) {
            return Err(line.error(
                offset,
                "it is unclear where the header ends; start the cells on the next line",
            ));
        }
        for (key, value) in pairs(line.part(header)) {
            let side = || {
                let digits = value.text.strip_prefix('-').unwrap_or(value.text);
                if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                    let (key, found) = (key.text, quote(value.text));
                    let message = format!("expected a size after \"{key} =\", found {found}");
                    return Err(value.error(0, message));
                }
                // The size only places the pattern, so one that is out of range is clamped.
                Ok(value.text.parse().unwrap_or(if digits == value.text { u64::MAX } else { 0 }))
            };
            match &*key.text.to_lowercase() {
                "x" => self.size.0 = side()?,
                "y" => self.size.1 = side()?,
                // A misspelt "rule" must not be passed over.
                name if name.starts_with('r') || value.text.contains('/') => {
                    self.header_rule = Some(FileRule::at(value))
                }
                _ => {}
            }
        }
        Ok((!runs.is_empty()).then(|| line.part(runs)))
    }
}
