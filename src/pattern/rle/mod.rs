//! Run-length encoding, with Golly's extensions for position and generation.

mod header;
mod write;

use super::heading::{is_title, looks_like_row};
use super::rule::{FileRule, Numbering};
use super::text::Line;
use super::{Format, Pattern, Placement, Reader};
use crate::engine::{Drawing, coordinate};
use crate::error::{Reason, Result};
use header::Preamble;
pub use write::{warning_about, write};

fn is_header(line: Line) -> bool {
    let value = line.start().after("x").and_then(|rest| rest.after("="));
    value
        .is_some_and(|value| !value.text.starts_with(['[', '(', '{']) && !value.text.contains("(["))
}

/// The header, if only titles come before it. Above a picture, `x = 8, y = 6` is a title too.
pub(super) fn find_header<'a>(reader: Reader<'a>) -> Option<Line<'a>> {
    let header = reader.data_lines().find(|&line| is_header(line))?;
    let is_prose = |line: Line| !line.text.contains('$') && is_title(line, header);
    let picture_rows = reader.after(header).data_lines().take_while(|&line| looks_like_row(line));
    let is_picture = picture_rows.count() >= 2
        && !reader.after(header).text.contains('$')
        && !reader.after(header).text.contains('!');
    (!is_picture && reader.before(header).data_lines().all(is_prose)).then_some(header)
}

/// Lines after the header, up to the closing `!`.
fn runs<'a>(lines: impl Iterator<Item = Line<'a>>) -> impl Iterator<Item = char> {
    let data = lines.filter(|line| !line.trim().starts_with("#"));
    data.flat_map(Line::chars)
        .map(|(_, c)| c)
        .take_while(|&c| c != '!')
        .filter(|c| !c.is_whitespace())
}

/// Without a header, the evidence must be strong: many words are made of RLE's letters.
pub(super) fn looks_like_runs(reader: Reader) -> bool {
    let plain = |c: char| matches!(c, '0'..='9' | 'b' | 'o' | '$' | '.' | 'A' | 'B' | 'O');
    let extended = |c: char| plain(c) || matches!(c, 'p'..='z' | 'A'..='X');
    let closed =
        reader.lines().any(|line| !line.trim().starts_with("#") && line.text.contains('!'));
    let has = |test: fn(char) -> bool| runs(reader.lines()).any(test);
    if reader.first_line().is_some_and(|line| line.starts_with("!")) {
        return false;
    }
    match has(|c| c == '$') {
        false if closed && reader.highest_state() > 1 => runs(reader.lines()).all(extended),
        true => {
            runs(reader.lines()).take_while(|&c| c != '$').all(extended)
                && has(|c| c != '$' && !c.is_ascii_digit())
        }
        // Rows of `b` and `o` alone are a picture.
        false => {
            runs(reader.lines()).all(plain)
                && (closed
                    || (has(|c| c == 'o')
                        && has(|c| c == 'b' || c.is_ascii_digit())
                        && reader.data_lines().nth(1).is_none()))
        }
    }
}

pub(super) fn read(reader: Reader) -> Result<Pattern> {
    let (header, mut preamble) = (find_header(reader.beginning()), Preamble::default());
    let mut cells_on_header = None;
    if let Some(header) = header {
        reader.before(header).lines().try_for_each(|line| preamble.read_comment(line.trim()))?;
        cells_on_header = preamble.read_header(header)?;
    }
    let rest = header.map_or(reader, |header| reader.after(header));
    let mut lines = cells_on_header.into_iter().chain(rest.lines().map(Line::trim)).peekable();
    while let Some(line) = lines.next_if(|line| line.is_blank() || line.starts_with("#")) {
        preamble.read_comment(line)?;
    }

    let rule = preamble.header_rule.or(preamble.comment_rule);
    let numbering = Numbering::new(rule.as_ref(), reader.rule);
    let capitals = numbering.has_two_states()
        && Numbering::new(rule.as_ref(), None).has_two_states()
        && runs(lines.clone()).filter(|c| c.is_alphabetic()).all(|c| matches!(c, 'B' | 'O'));
    let drawing = Drawing::new(reader.scratch);
    let (left, y) = preamble.position.map_or((0, 0), |(x, y)| (x.into(), y.into()));
    let mut pen = Pen { drawing, left, x: left, y, count: None, prefix: None, numbering, capitals };
    let mut lines = lines.filter(|line| !line.is_blank() && !line.starts_with("#"));
    let (end, rows) = (pen.read(&mut lines)?, pen.y - y + 1);
    let is_pattern = |line: &Line| {
        is_header(line.trim())
            || (line.text.ends_with('!')
                && line.start().text.contains(['o', '$'])
                && line.chars().all(|(_, c)| "0123456789bo$!".contains(c)))
    };
    let warning = match end {
        Some(rest) => [rest].into_iter().chain(lines).find(is_pattern).map(|line| {
            format!("a second pattern starts on line {}; only the first was read", line.number)
        }),
        None => (rows < preamble.size.1.into()).then(|| {
            format!(
                "the pattern has no '!', and ends after {rows} of its {} rows; was it cut short?",
                preamble.size.1
            )
        }),
    };

    let placement = match preamble.position {
        Some(_) => Placement::Golly,
        None => Placement::Centred { size: preamble.size, padded: preamble.size },
    };
    let pattern = Pattern::drawn(Format::Rle, pen.drawing, placement);
    Ok(Pattern {
        rule,
        generation: preamble.generation,
        warnings: warning.into_iter().collect(),
        ..pattern
    })
}

/// MCell's runs have no end mark, and `a` to `j` where RLE has the prefixes `p` to `y`.
pub(super) fn read_mcell_runs<'a>(
    lines: impl Iterator<Item = Line<'a>>,
    rule: &FileRule,
    reader: Reader,
) -> Result<Drawing> {
    let (drawing, numbering) =
        (Drawing::new(reader.scratch), Numbering::new(Some(rule), reader.rule));
    // MCell also uses the states of a two-state board to show the cells' ages.
    let shows_ages = Numbering::new(Some(rule), None).has_two_states();
    let mut pen =
        Pen { drawing, left: 0, x: 0, y: 0, count: None, prefix: None, numbering, capitals: false };
    for line in lines {
        for (offset, character) in line.chars() {
            let character = match character {
                'a'..='j' if shows_ages => continue,
                'A'..='X' if shows_ages => 'A',
                'a'..='j' => char::from(character as u8 - b'a' + b'p'),
                'A'..='X' | '0'..='9' | '.' | '$' | ' ' => character,
                _ => {
                    return Err(line
                        .error(offset, format!("{character:?} is not part of the MCell format")));
                }
            };
            pen.take(character).map_err(|error| line.locate(offset, error))?;
        }
    }
    match (pen.count, pen.prefix) {
        (None, None) => Ok(pen.drawing),
        _ => Err(Reason::ParseError
            .because("the pattern ends in the middle of a run; was it cut short?")),
    }
}

/// Follows the runs. It may stray off the plane as long as it draws nothing there.
struct Pen<'a> {
    drawing: Drawing,
    left: i128,
    x: i128,
    y: i128,
    count: Option<u64>,
    /// A letter from `p` to `y`: half of a state if a capital follows, else a live cell.
    prefix: Option<u8>,
    numbering: Numbering<'a>,
    /// `B` and `O` stand for `b` and `o`.
    capitals: bool,
}

impl Pen<'_> {
    /// Returns what follows the `!` on its line, if there is one.
    fn read<'a>(&mut self, lines: impl Iterator<Item = Line<'a>>) -> Result<Option<Line<'a>>> {
        let mut last = None;
        for line in lines {
            for (offset, character) in line.chars() {
                if character == '!' {
                    return self
                        .settle_prefix()
                        .map(|()| Some(line.part(&line.text[offset + 1..]).trim()));
                }
                self.take(character).map_err(|error| line.locate(offset, error))?;
            }
            last = Some(line);
        }
        self.settle_prefix()?;
        match last.filter(|_| self.count.is_some()) {
            Some(line) => {
                Err(line.error(line.text.len(), "the pattern ends in a count; was it cut short?"))
            }
            None => Ok(None),
        }
    }

    #[inline]
    fn take(&mut self, character: char) -> Result<()> {
        if self.prefix.is_some() && !character.is_whitespace() && !matches!(character, 'A'..='X') {
            self.settle_prefix()?;
        }
        match character {
            '0'..='9' => {
                let tens = self.count.unwrap_or(0).checked_mul(10);
                let count =
                    tens.and_then(|tens| tens.checked_add(u64::from(character as u8 - b'0')));
                self.count =
                    Some(count.ok_or_else(|| Reason::Overflow.because("the count is too large"))?);
            }
            'b' | '.' => self.cells(0)?,
            'o' | 'z' => self.cells(1)?,
            'B' | 'O' if self.capitals => self.cells((character == 'O').into())?,
            '$' => (self.x, self.y) = (self.left, self.y + i128::from(self.length()?)),
            'p'..='y' => self.prefix = Some(character as u8 - b'o'),
            'A'..='X' => {
                let state = 24 * u32::from(self.prefix.take().unwrap_or(0)) + character as u32 - 64;
                self.cells(self.numbering.state(state)?)?;
            }
            _ if character.is_whitespace() => {}
            _ => {
                return Err(Reason::ParseError
                    .because(format!("{character:?} is not part of the RLE format")));
            }
        }
        Ok(())
    }

    fn settle_prefix(&mut self) -> Result<()> {
        self.prefix.take().map_or(Ok(()), |_| self.cells(1))
    }

    #[inline]
    fn length(&mut self) -> Result<u64> {
        match self.count.take() {
            Some(0) => {
                Err(Reason::ParseError.because("a count of 0 is ambiguous: Golly reads it as 1"))
            }
            count => Ok(count.unwrap_or(1)),
        }
    }

    #[inline]
    fn cells(&mut self, state: u8) -> Result<()> {
        let length = self.length()?;
        if state != 0 {
            self.drawing.run_in_state(state, coordinate(self.x)?, coordinate(self.y)?, length)?;
        }
        self.x += i128::from(length);
        Ok(())
    }
}
