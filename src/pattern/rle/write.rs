//! Writing RLE.

use crate::engine::{Board, Rect};
use crate::error::Result;
use crate::pattern::rule::{in_golly_form, spell};
use crate::pattern::{TextSink, golly_origin};
use crate::work::Host;

const MAX_LINE_LENGTH: usize = 70;

/// Writes the cells in `area` so that the text alone restores them, here and in Golly.
pub fn write(board: &Board, area: Rect, host: &dyn Host, out: TextSink) -> Result<()> {
    let converted = in_golly_form(board, host)?;
    let board = converted.as_ref().unwrap_or(board);
    let mut bounds = board.bounds(host)?;
    if bounds.is_some_and(|bounds| !area.contains(bounds)) {
        bounds = None;
        // A tree can put more in the area than could ever be written, so the scan has a limit.
        let (account, mut bytes) = (&board.setup().account, 0);
        board.scan(area, 0, host, &mut |word| {
            bytes += 8;
            if bytes > account.limit() {
                return Err(account.exceeded(bytes).into());
            }
            bounds = Rect::around(bounds.into_iter().chain([word.bounds()]));
            Ok(())
        })?;
    }
    let setup = board.setup();
    let origin = golly_origin(setup.shape);
    let (left, top) = bounds.map_or(origin, |bounds| (bounds.left, bounds.top));
    let (width, height) = bounds.map_or((0, 0), |bounds| (bounds.width(), bounds.height()));
    let (x, y, generation) = (left - origin.0, top - origin.1, board.generation());
    let rule = spell(&setup.rule, setup.shape);
    let header =
        format!("#CXRLE Pos={x},{y} Gen={generation}\nx = {width}, y = {height}, rule = {rule}\n");
    out(header.as_bytes())?;

    let letters = if setup.rule.states() > 2 { *b".A" } else { *b"bo" };
    let mut writer =
        Writer { out, letters, line: Vec::new(), left, x: left, y: top, open_run: (0, 0) };
    if setup.rule.states() > 2 {
        board.scan_states(area, 0, host, &mut |cell, states| writer.row(cell, states))?;
    } else {
        board.scan(area, 0, host, &mut |word| {
            word.runs()
                .try_for_each(|run| writer.run((run.start, word.y), 1, run.end.abs_diff(run.start)))
        })?;
    }
    writer.end_run()?;
    writer.item(1, b"!")?;
    writer.end_line()
}

/// What to tell the reader of text that [`write()`] made, if Golly would misread it.
pub fn warning_about(written: &str) -> Option<&'static str> {
    let (position, header) = written.strip_prefix("#CXRLE Pos=")?.split_once(" Gen=")?;
    let size = header.split(", rule").next()?.split(" = ").skip(1);
    let numbers =
        position.split(',').chain(size).map(|number| number.trim_end_matches(", y").parse().ok());
    let [x, y, width, height]: [i128; 4] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let numbers = [x, y, width, height, x + width - 1, y + height - 1];
    // Golly reads counts and positions into 32 bits.
    numbers.into_iter().any(|number| i32::try_from(number).is_err()).then_some(
        "this RLE has a count or a position past 32 bits, which Golly wraps around; \
         macrocell (.mc) has no such limit",
    )
}

struct Writer<'a> {
    out: TextSink<'a>,
    /// For the states 0 and 1.
    letters: [u8; 2],
    line: Vec<u8>,
    left: i64,
    /// The cell after the open run.
    x: i64,
    y: i64,
    /// Its state and its length.
    open_run: (u8, u64),
}

impl Writer<'_> {
    fn row(&mut self, (mut x, y): (i64, i64), states: &[u8]) -> Result<()> {
        for run in states.chunk_by(u8::eq) {
            if run[0] != 0 {
                self.run((x, y), run[0], run.len() as u64)?;
            }
            x += run.len() as i64;
        }
        Ok(())
    }

    #[inline]
    fn run(&mut self, (x, y): (i64, i64), state: u8, length: u64) -> Result<()> {
        if (x, y, state) != (self.x, self.y, self.open_run.0) {
            self.end_run()?;
        }
        if y != self.y {
            self.item(y.abs_diff(self.y), b"$")?;
            (self.x, self.y) = (self.left, y);
        }
        if x != self.x {
            self.item(x.abs_diff(self.x), &[self.letters[0]])?;
        }
        (self.x, self.open_run) = (x + length as i64, (state, self.open_run.1 + length));
        Ok(())
    }

    fn end_run(&mut self) -> Result<()> {
        match std::mem::take(&mut self.open_run) {
            (0, _) => Ok(()),
            (state @ ..=24, count) => self.item(count, &[self.letters[1] + (state - 1)]),
            (state, count) => self.item(count, &[b'o' + (state - 1) / 24, b'A' + (state - 1) % 24]),
        }
    }

    #[inline]
    fn item(&mut self, count: u64, tag: &[u8]) -> Result<()> {
        let digits = if count == 1 { 0 } else { count.ilog10() + 1 };
        if self.line.len() + digits as usize + tag.len() > MAX_LINE_LENGTH {
            self.end_line()?;
        }
        self.line
            .extend((0..digits).rev().map(|place| b'0' + (count / 10_u64.pow(place) % 10) as u8));
        self.line.extend_from_slice(tag);
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        self.line.push(b'\n');
        (self.out)(&self.line)?;
        self.line.clear();
        Ok(())
    }
}
