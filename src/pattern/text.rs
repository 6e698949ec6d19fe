//! From bytes to numbered lines.

use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use bytesize::ByteSize;
use flate2::read::MultiGzDecoder;

use crate::error::{Error, Reason, Result, quote};
use crate::unpack::unpack;
use crate::work::{Account, Host, MeteredVec};

/// How many times the request limit a gzip file may unpack to.
const UNPACK_FACTOR: u64 = 4;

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

/// Part of a line, which knows where it stands so that errors can say.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    whole: &'a str,
    pub number: usize,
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
        self.part(self.text.trim_matches(|c: char| c.is_whitespace() || c == '\x1a'))
    }

    pub fn is_blank(self) -> bool {
        self.trim().text.is_empty()
    }

    pub fn is_comment(self) -> bool {
        self.text.trim_start().starts_with(['#', '!'])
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
        self.text.split_whitespace().map(move |field| self.part(field))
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
        let column = self.whole.char_indices().take_while(|&(at, _)| at < start).count() + 1;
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
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str, lines_before: usize) -> Self {
        Self { rest: text, number: lines_before }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let end = self.rest.bytes().position(|byte| matches!(byte, b'\n' | b'\r'));
        let (text, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        // CR CR LF is a CRLF that was converted twice, not a blank row.
        let ending =
            ["\r\r\n", "\r\n", "\r", "\n"].into_iter().find_map(|end| rest.strip_prefix(end));
        (self.rest, self.number) = (ending.unwrap_or(rest), self.number + 1);
        Some(Line { text, whole: text, number: self.number })
    }
}
