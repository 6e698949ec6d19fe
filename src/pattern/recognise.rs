//! Which reader gets a file. `docs/formats.md` has the same order as a table.

use super::message::StatusLine;
use super::{
    Format, Pattern, Reader, apgcode, fault, image, json, life_1, literal, macrocell, mcell,
    named_pattern, rle, rows, several_boards,
};
use crate::error::{Reason, Result};

/// Files that people mistake for patterns: how each starts, what it is, and what to do.
const FOREIGN: [(&[u8], &str, &str); 11] = [
    (b"PK\x03\x04", "a zip archive or a spreadsheet", "unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Office document", "save it as CSV or text"),
    (b"7z\xbc\xaf", "a 7z archive", "unpack it"),
    (b"\xfd7zXZ", "packed with xz", "unpack it"),
    (b"BZh9", "packed with bzip2", "unpack it"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd", "unpack it"),
    (b"\x93NUMPY", "a numpy file", "write it with numpy.savetxt"),
    (b"%PDF", "a PDF document", "copy the board out as text"),
    (b"{\\rtf", "rich text", "save it as plain text"),
    (b"@RULE", "a rule file", "give it as the rule file, beside a pattern"),
    (b"lifestream sessions ", "a backup of sessions", "use `lifestream session import`"),
];

impl Reader<'_> {
    /// `self` has no text yet.
    pub(super) fn read_file(self, bytes: &[u8]) -> Result<Pattern> {
        if let Some(format @ (Format::Png | Format::Pbm | Format::Gif | Format::Bmp)) =
            image::format_of(bytes)?.or(self.format)
        {
            return image::read(self, format, bytes);
        }
        if bytes.get(4..8) == Some(b"ftyp") {
            return Err(Reason::Unsupported.because(
                "the file is a HEIF image or a video, which is not supported; save it as PNG",
            ));
        }
        if let Some((_, what, remedy)) = FOREIGN.iter().find(|(start, ..)| bytes.starts_with(start))
        {
            return Err(Reason::Unsupported
                .because(format!("the file is {what}, which is not supported; {remedy}")));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let _decoded =
            self.scratch.reserve(if text.len() == bytes.len() { 0 } else { text.len() as u64 })?;
        if text.bytes().take(512).any(|byte| byte == 0) {
            return Err(fault(
                "the file is binary, or UTF-16 with no byte order mark; save it as UTF-8 text",
            ));
        }
        let reader = Reader { text: &text, ..self }.inside_fence()?;
        match reader.first_line().and_then(StatusLine::of) {
            Some(status) => status.read_frame(reader),
            None => reader.read_text(),
        }
    }

    /// The text in its Markdown code block, if it has one.
    fn inside_fence(self) -> Result<Self> {
        let mut fences = self.lines().filter(|line| line.trim().text.starts_with("```"));
        match [fences.next(), fences.next(), fences.next()] {
            [_, _, Some(third)] => {
                Err(third.locate(0, several_boards("a second code block starts here")))
            }
            [Some(open), Some(close), _] => Ok(self.before(close).after(open)),
            [Some(open), ..] => {
                Err(open.error(0, "this code block is not closed; was it cut short?"))
            }
            _ => Ok(self),
        }
    }

    /// Decides the format from the beginning of the text alone.
    pub(super) fn read_text(self) -> Result<Pattern> {
        let first = self.first_line().ok_or_else(|| fault("the pattern is empty"))?;
        if let Some(text) =
            named_pattern(first.text).filter(|_| self.after(first).first_line().is_none())
        {
            return rle::read(Reader { text, ..self });
        }
        let beginning = self.beginning();
        // People put comments above these headings, and without them the cells would be misread.
        let is_headed = |version| beginning.lines().any(|line| life_1::is_heading(line, version));
        let literal = beginning.data_lines().find_map(literal::find_in);
        let by_content = || match () {
            () if first.starts_with("[M2]") => Some(Format::Macrocell),
            () if first.starts_with("#MCell") => Some(Format::Mcell),
            () if apgcode::is_code(first.text) => Some(Format::Apgcode),
            () if rle::find_header(beginning).is_some() => Some(Format::Rle),
            () if is_headed("1.05") => Some(Format::Life105),
            () if is_headed("1.06") => Some(Format::Life106),
            () if literal.is_some() => None,
            () if life_1::looks_like_blocks(beginning) => Some(Format::Life105),
            () if rle::looks_like_runs(beginning) => Some(Format::Rle),
            () => None,
        };
        match (self.format.or_else(by_content), literal) {
            (Some(Format::Macrocell), _) if first.starts_with("[M2]") => macrocell::read(self),
            (Some(Format::Macrocell), _) => Err(first.error(0, "a macrocell file starts with [M2]")),
            (Some(Format::Mcell), _) => mcell::read(self),
            (Some(Format::Life105), _) => life_1::read_blocks(self),
            (Some(Format::Life106), _) => life_1::read_coordinates(self),
            (Some(Format::Apgcode), _) => apgcode::read(self, first),
            (Some(Format::Rle), _) => rle::read(self),
            _ if first.starts_with("<") => Err(first.error(0, "this is a web page, SVG or other XML, in no known format; save the pattern's own text, or a PNG")),
            (_, Some(start)) => json::read(self, start),
            (_, None) => rows::read(self),
        }
    }
}
