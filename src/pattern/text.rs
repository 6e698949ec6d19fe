//! From bytes to numbered lines, which end early when the call is cancelled.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};
use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use bytesize::ByteSize;
use flate2::read::MultiGzDecoder;

use crate::error::{Error, Reason, Result, quote};
use crate::unpack::unpack;
use crate::work::{Account, Host, Interrupted, MeteredVec};

/// How many times the request limit a gzip file may unpack to.
const UNPACK_FACTOR: u64 = 4;

/// The format is decided from this many lines, and from this much of each.
pub const BEGINNING_LINES: usize = 64;
const LINE_START_BYTES: usize = 4096;

/// Unpacks `bytes` if they are gzip, whatever the file was called.
pub fn gunzip(
    bytes: &[u8],
    max_request_bytes: u64,
    account: &Account,
    host: &dyn Host,
) -> Result<Option<MeteredVec<u8>>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(None);
    }
    let limit = max_request_bytes.saturating_mul(UNPACK_FACTOR);
    let too_large = || {
        let message = format!(
            "the gzip file unpacks to more than {}, {UNPACK_FACTOR} times --max-request-bytes; \
             send it as macrocell, or raise that",
            ByteSize(limit)
        );
        Reason::LimitExceeded.because(message).with_limit(limit, "--max-request-bytes")
    };
    unpack(MultiGzDecoder::new(bytes), limit, account, host)?.ok_or_else(too_large).map(Some)
}

/// Lines, and the characters and fields in them, all come through this. Once the host interrupts,
/// they all seem to end, so a reader finishes at once, and [`Self::finish`] discards its result.
pub struct CancelCheck<'a> {
    host: &'a dyn Host,
    unchecked_bytes: Cell<usize>,
    is_cancelled: Cell<bool>,
}

impl<'a> CancelCheck<'a> {
    const BYTES_PER_CHECK: usize = if cfg!(test) { 64 } else { 8192 };

    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, unchecked_bytes: 0.into(), is_cancelled: false.into() }
    }

    /// Whether reading may go on, after `bytes` more.
    #[inline]
    pub fn allows(&self, bytes: usize) -> bool {
        self.unchecked_bytes.update(|unchecked| unchecked.saturating_add(bytes));
        if self.unchecked_bytes.get() >= Self::BYTES_PER_CHECK && !self.is_cancelled.get() {
            self.unchecked_bytes.set(0);
            self.is_cancelled.set(self.host.check().is_err());
        }
        !self.is_cancelled.get()
    }

    pub fn finish<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.is_cancelled.get() { Err(Interrupted.into()) } else { outcome }
    }
}

/// Gives a library's decoder its input, for as long as the closure accepts each piece.
pub struct CheckedRead<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(&[u8]) -> bool> Read for CheckedRead<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        if (self.1)(&buffer[..length]) { Ok(length) } else { Err(io::Error::other("stopped")) }
    }
}

impl<R: Seek, F> Seek for CheckedRead<R, F> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.0.seek(position)
    }
}

/// Part of a line, which knows where it stands so that errors can say.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    whole: &'a str,
    pub number: usize,
    check: &'a CancelCheck<'a>,
}

impl<'a> Line<'a> {
    /// `text` must be a slice of this line.
    pub fn part(self, text: &'a str) -> Self {
        Self { text, ..self }
    }

    /// Where this part starts in `text`, from which it came.
    pub fn offset_in(self, text: &str) -> usize {
        self.text.as_ptr().addr() - text.as_ptr().addr()
    }

    /// Where the whole line starts in `text`, from which it came.
    pub fn start_in(self, text: &str) -> usize {
        self.part(self.whole).offset_in(text)
    }

    pub fn trim(self) -> Self {
        // DOS programs end a file with Ctrl-Z.
        self.part(
            self.text
                .trim_matches(|c: char| (c.is_whitespace() || c == '\x1a') && self.check.allows(1)),
        )
    }

    /// As much as is needed to tell what kind of line it is.
    pub fn start(self) -> Self {
        self.part(&self.text[..self.text.floor_char_boundary(LINE_START_BYTES)])
    }

    /// Each character, with its byte offset.
    pub fn chars(self) -> impl Iterator<Item = (usize, char)> {
        self.text.char_indices().take_while(move |_| self.check.allows(1))
    }

    pub fn split(self, mut is_separator: impl FnMut(char) -> bool) -> impl Iterator<Item = Self> {
        let pieces = self.text.split(move |c| is_separator(c) || !self.check.allows(1));
        pieces.take_while(move |_| self.check.allows(1)).map(move |piece| self.part(piece))
    }

    pub fn is_blank(self) -> bool {
        self.trim().text.is_empty()
    }

    pub fn is_comment(self) -> bool {
        self.trim().text.starts_with(['#', '!'])
    }

    /// What follows `prefix`, in any letter case, trimmed.
    pub fn after(self, prefix: &str) -> Option<Self> {
        let (start, rest) = self.text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then(|| self.part(rest).trim())
    }

    /// What follows `tag`, if that is the whole first word.
    pub fn directive(self, tag: &str) -> Option<Self> {
        self.after(tag)
            .filter(|_| self.fields().next().is_some_and(|word| word.text.len() == tag.len()))
    }

    pub fn starts_with(self, prefix: &str) -> bool {
        self.after(prefix).is_some()
    }

    pub fn fields(self) -> impl Iterator<Item = Self> {
        self.split(char::is_whitespace).filter(|field| !field.text.is_empty())
    }

    /// Exactly `N` fields. `expected` describes them.
    pub fn exactly<const N: usize>(self, expected: &str) -> Result<[Self; N]> {
        let fields: Vec<Self> = self.fields().take(N + 1).collect();
        let complain =
            |_| self.error(0, format!("expected {expected}, found {}", quote(self.text)));
        fields.try_into().map_err(complain)
    }

    pub fn number<T: FromStr<Err = ParseIntError>>(self) -> Result<T> {
        self.text.parse().map_err(|error: ParseIntError| match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => self
                .locate(0, Reason::Overflow.because(format!("{} is too large", quote(self.text)))),
            _ => self.error(0, format!("expected a whole number, found {}", quote(self.text))),
        })
    }

    /// Places `error` at byte `offset` of this part.
    pub fn locate(self, offset: usize, error: Error) -> Error {
        let start = self.offset_in(self.whole) + offset;
        let column = self.whole[..self.whole.floor_char_boundary(start)].chars().count() + 1;
        error.at(self.number, column)
    }

    pub fn error(self, offset: usize, message: impl Into<String>) -> Error {
        self.locate(offset, Reason::ParseError.because(message))
    }

    pub fn unsupported(self, offset: usize, message: impl Into<String>) -> Error {
        self.locate(offset, Reason::Unsupported.because(message))
    }
}

/// Lines that end in LF, CRLF or CR alone.
#[derive(Clone)]
pub struct Lines<'a> {
    rest: &'a str,
    number: usize,
    check: &'a CancelCheck<'a>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str, lines_before: usize, check: &'a CancelCheck<'a>) -> Self {
        Self { rest: text, number: lines_before, check }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        // Even an empty line takes some work.
        if self.rest.is_empty() || !self.check.allows(32) {
            return None;
        }
        let mut end = 0;
        for chunk in self.rest.as_bytes().chunks(1 << 16) {
            let found = chunk.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            end += found.unwrap_or(chunk.len());
            self.check.allows(found.unwrap_or(chunk.len())).then_some(())?;
            if found.is_some() {
                break;
            }
        }
        let (text, rest) = self.rest.split_at(end);
        // CR CR LF is a CRLF that was converted twice, not a blank row.
        let ending =
            ["\r\r\n", "\r\n", "\r", "\n"].into_iter().find_map(|end| rest.strip_prefix(end));
        (self.rest, self.number) = (ending.unwrap_or(rest), self.number + 1);
        Some(Line { text, whole: text, number: self.number, check: self.check })
    }
}
